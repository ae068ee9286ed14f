//! The arguments of a built-in kernel, as a plan stores them: the bytes of each struct, with gaps for the values that
//! are known only at launch, such as addresses, alpha and beta.

use serde::{Deserialize, Serialize};

use crate::cuda::compile::Assertion;
use crate::problem::{Bytes, DType, Role, Storage};

/// A symbolic device address. The worker resolves it at launch, when the memory has been allocated.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Pointer {
    Null,
    /// A null pointer in place of a buffer that only a beta other than 0 needs. A call with such a beta is refused.
    UnusedWithoutBeta,
    /// A byte offset into one of the problem's tensors.
    Tensor {
        role: Role,
        offset: usize,
    },
    /// A byte offset into one of the plan's workspace buffers.
    Buffer {
        index: usize,
        offset: usize,
    },
}

impl Pointer {
    pub fn tensor(role: Role) -> Self {
        Self::Tensor { role, offset: 0 }
    }

    /// This pointer, advanced by `bytes` within the same tensor or workspace buffer.
    pub fn after(mut self, bytes: Bytes) -> Self {
        let (Self::Tensor { offset, .. } | Self::Buffer { offset, .. }) = &mut self else {
            unreachable!("a null pointer is not shared out")
        };
        *offset = offset.saturating_add(bytes.length());
        self
    }
}

/// A value that is known only when a launch is queued.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum LateValue {
    Address(Pointer),
    Alpha(DType),
    Beta(DType),
    /// The start and the end of the range of tiles that a launch computes. A kernel may take several launches.
    FirstTile,
    EndTile,
    /// The path of `cuda-split` or `cuda-ozaki` that the checks force, or -1 to let the inputs decide.
    ForcedPath,
}

/// A field of a kernel's struct.
pub enum Field {
    I32(usize),
    I64(usize),
    Real(DType, f64),
    Pointer(Pointer),
    /// A value that is filled in at launch, and its size in bytes.
    Late(LateValue, usize),
    Struct(Struct),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gap {
    pub offset: usize,
    pub bytes: usize,
    pub value: LateValue,
}

/// A CUDA C++ struct, laid out by the C rules. Static assertions in the kernel's build check that the
/// compiler's layout is the same.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Struct {
    pub bytes: Vec<u8>,
    pub gaps: Vec<Gap>,
    #[serde(skip)]
    alignment: usize,
    #[serde(skip)]
    pub assertions: Vec<Assertion>,
}

impl Struct {
    /// `name` and the names of the fields must be spelled as in the kernel's source.
    pub fn new(name: &'static str, fields: impl IntoIterator<Item = (&'static str, Field)>) -> Self {
        let mut whole = Self { alignment: 1, ..Self::default() };
        for (field_name, field) in fields {
            let part = Self::of_field(field);
            let (offset, bytes) = (whole.bytes.len().next_multiple_of(part.alignment), part.bytes.len());
            whole.bytes.resize(offset, 0);
            whole.bytes.extend(part.bytes);
            whole.gaps.extend(part.gaps.into_iter().map(|gap| Gap { offset: offset + gap.offset, ..gap }));
            whole.alignment = whole.alignment.max(part.alignment);
            whole.assertions.extend(part.assertions);
            whole.assertions.push(Assertion::Field { of: name.into(), name: field_name.into(), offset, bytes });
        }
        whole.bytes.resize(whole.bytes.len().next_multiple_of(whole.alignment), 0);
        whole.assertions.push(Assertion::Size { of: name.into(), bytes: whole.bytes.len() });
        whole
    }

    fn of_field(field: Field) -> Self {
        let scalar = |bytes: Vec<u8>| Self { alignment: bytes.len(), bytes, ..Self::default() };
        match field {
            Field::I32(value) => scalar((value as u32).to_le_bytes().into()),
            Field::I64(value) => scalar((value as u64).to_le_bytes().into()),
            Field::Real(dtype, value) => {
                let mut bytes = vec![0; dtype.bytes(1)];
                dtype.set(&mut bytes, 0, value.into());
                scalar(bytes)
            }
            Field::Pointer(pointer) => Self::of_field(Field::Late(LateValue::Address(pointer), 8)),
            Field::Late(value, bytes) => Self { gaps: vec![Gap { offset: 0, bytes, value }], ..scalar(vec![0; bytes]) },
            Field::Struct(inner) => inner,
        }
    }
}

/// One parameter of a kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Argument {
    Struct(Struct),
    /// A TMA descriptor of a matrix, for boxes that have `sides[1]` lines of `sides[0]` elements.
    TensorMap {
        at: Pointer,
        storage: Storage,
        sides: [usize; 2],
        rounds_to_tf32: bool,
    },
    /// A placeholder for a TMA descriptor that the kernel will not use.
    UnusedTensorMap,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_aligned_as_in_c_and_gaps_move_with_their_struct() {
        let inner = Struct::new("Inner", [("x", Field::I32(7)), ("p", Field::Pointer(Pointer::Null))]);
        let outer = Struct::new("Outer", [("y", Field::I32(1)), ("inner", Field::Struct(inner)), ("z", Field::I32(2))]);
        assert_eq!(bytemuck::pod_collect_to_vec::<u8, u32>(&outer.bytes), [1, 0, 7, 0, 0, 0, 2, 0]);
        assert_eq!(outer.gaps.iter().map(|gap| (gap.offset, gap.bytes)).collect::<Vec<_>>(), [(16, 8)]);
    }
}
