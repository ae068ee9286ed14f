//! The tensors of a problem, and the arguments of one call of a kernel.

use std::fmt;
use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

use super::{Epilogue, Op, Place, Problem, Storage};

/// Which operand of the product a tensor is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Role {
    A,
    B,
    C,
    Bias,
    ScaleA,
    ScaleB,
    /// The zero points of `u4`.
    ZeroB,
    /// The scale that `nvfp4` has for a whole matrix.
    GlobalScaleB,
    /// The row at which each group ends.
    Offsets,
}

impl Role {
    /// The tensors that every product has.
    pub const MATRICES: [Self; 3] = [Self::A, Self::B, Self::C];

    /// The tensors that only some products have.
    pub const EXTRAS: [Self; 6] =
        [Self::Bias, Self::ScaleA, Self::ScaleB, Self::ZeroB, Self::GlobalScaleB, Self::Offsets];

    /// The matrix that the tensor goes with. What goes with B is known before a call, as a model's weights are.
    pub fn operand(self) -> Self {
        match self {
            Self::A | Self::ScaleA | Self::Offsets => Self::A,
            Self::B | Self::Bias | Self::ScaleB | Self::ZeroB | Self::GlobalScaleB => Self::B,
            Self::C => Self::C,
        }
    }

    /// Restates a place in the tensor, so that its row stands for a row of op(A) or a column of op(B). Doing it twice
    /// gives the place back.
    #[inline(always)]
    pub fn by_vectors(self, place: Place) -> Place {
        if self.operand() == Self::B { place.transposed() } else { place }
    }

    /// The name that the tensor has in `args`, in Python and among saved files.
    pub fn name(self) -> String {
        self.to_string().to_lowercase()
    }

    /// Whether a kernel must leave the tensor as it is.
    pub fn is_input(self) -> bool {
        self != Self::C
    }

    /// The child of the seed's random key from which the tensor's values are drawn. Once released, these numbers must
    /// never change.
    pub fn seed_branch(self) -> usize {
        match self {
            Self::A => 0,
            Self::B => 1,
            Self::C => 2,
            // 3 to 6 are those of the sampled reference and of the probes.
            Self::Bias => 7,
            Self::ScaleA => 8,
            Self::ScaleB => 9,
            Self::ZeroB => 10,
            Self::GlobalScaleB => 11,
            Self::Offsets => 12,
            // 13 is that of the index probe.
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::A => "A",
            Self::B => "B",
            Self::C => "C",
            Self::Bias => "bias",
            Self::ScaleA => "scale_a",
            Self::ScaleB => "scale_b",
            Self::ZeroB => "zero_b",
            Self::GlobalScaleB => "global_scale_b",
            Self::Offsets => "offsets",
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Tensor {
    pub role: Role,
    /// The data type and the memory layout.
    pub storage: Storage,
}

impl Problem {
    /// Every tensor that a kernel receives. All code that allocates, fills, guards or checks memory follows this list.
    pub fn tensors(&self) -> impl DoubleEndedIterator<Item = Tensor> + use<> {
        let tensor = |role| Tensor { role, storage: self.storage(role) };
        let extras = Role::EXTRAS.map(|role| self.has(role).then(|| tensor(role)));
        Role::MATRICES.map(tensor).into_iter().chain(extras.into_iter().flatten())
    }

    pub fn has(&self, role: Role) -> bool {
        match role {
            Role::A | Role::B | Role::C => true,
            Role::Bias => self.fusion.has_bias,
            Role::Offsets => self.groups.is_some(),
            Role::ScaleA | Role::ScaleB | Role::ZeroB | Role::GlobalScaleB => self.scale_grid(role).is_some(),
        }
    }

    /// A tensor's memory, with a row for each row of op(A) or column of op(B).
    pub fn by_vectors(&self, role: Role) -> Storage {
        if role.operand() == Role::B { self.storage(role).transposed() } else { self.storage(role) }
    }

    /// A tensor as users see it, in Python and in saved files. The tensors of 4-bit weights have n rows.
    pub fn shown(&self, role: Role) -> Storage {
        if self.weights.is_some() && role != Role::Bias { self.by_vectors(role) } else { self.storage(role) }
    }

    /// The tensors that a kernel must not change.
    pub fn input_tensors(&self) -> impl DoubleEndedIterator<Item = Tensor> + use<> {
        self.tensors().filter(|tensor| tensor.role.is_input())
    }

    /// The tensors on which the answer depends, under this epilogue.
    pub fn tensors_read(&self, epilogue: Epilogue) -> impl Iterator<Item = Tensor> + use<> {
        self.tensors().filter(move |tensor| tensor.role.is_input() || epilogue.reads_c())
    }

    pub fn per_tensor<T>(&self, mut make: impl FnMut(Tensor) -> T) -> ByRole<T> {
        ByRole(self.tensors().map(|tensor| (tensor.role, make(tensor))).collect())
    }

    /// The transpose operation that is applied to a stored tensor before it is multiplied.
    pub fn op(&self, role: Role) -> Op {
        match role {
            Role::A => self.transpose.a,
            Role::B => self.transpose.b,
            _ => Op::N,
        }
    }
}

/// One value for each tensor of a problem. Asking for a role that the problem lacks is a bug, and panics.
#[derive(Clone, Debug, PartialEq)]
pub struct ByRole<T>(Vec<(Role, T)>);

impl<T> ByRole<T> {
    pub fn iter(&self) -> impl Iterator<Item = (Role, &T)> {
        self.0.iter().map(|(role, value)| (*role, value))
    }

    pub fn get(&self, role: Role) -> Option<&T> {
        self.iter().find(|(known, _)| *known == role).map(|(_, value)| value)
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.iter().map(|(_, value)| value)
    }

    pub fn map<U>(&self, convert: impl Fn(&T) -> U) -> ByRole<U> {
        ByRole(self.iter().map(|(role, value)| (role, convert(value))).collect())
    }

    pub fn map_mut<'a, U>(&'a mut self, convert: impl Fn(&'a mut T) -> U) -> ByRole<U> {
        ByRole(self.0.iter_mut().map(|(role, value)| (*role, convert(value))).collect())
    }

    /// Takes out the values of `roles`. No role may be listed twice.
    pub fn take<const N: usize>(mut self, roles: [Role; N]) -> [T; N] {
        roles.map(|role| self.0.swap_remove(self.position(role)).1)
    }

    fn position(&self, role: Role) -> usize {
        self.0.iter().position(|(known, _)| *known == role).expect("the problem has this tensor")
    }
}

impl<T, E> ByRole<Result<T, E>> {
    /// All the values, or the first error.
    pub fn transpose(self) -> Result<ByRole<T>, E> {
        self.0.into_iter().map(|(role, value)| Ok((role, value?))).collect::<Result<_, _>>().map(ByRole)
    }
}

impl<T> Index<Role> for ByRole<T> {
    type Output = T;

    fn index(&self, role: Role) -> &T {
        &self.0[self.position(role)].1
    }
}

impl<T> IndexMut<Role> for ByRole<T> {
    fn index_mut(&mut self, role: Role) -> &mut T {
        let position = self.position(role);
        &mut self.0[position].1
    }
}

/// The arguments of one call. A tensor is an address on a GPU, and a slice of bytes on the host.
#[derive(Clone, Debug)]
pub struct LaunchArgs<T> {
    pub tensors: ByRole<T>,
    /// Not always the problem's epilogue, because the probes use their own alpha and beta.
    pub epilogue: Epilogue,
}
