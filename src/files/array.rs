//! What .npy, .npz and .safetensors files share: encodings of elements, arrays of them, and their names.

use std::io::Read;

use super::{FileError, check_size};
use crate::problem::{Bytes, DType, Decoder, Elements};
use crate::text::{count, quoted};

/// The most names that a message lists.
const MOST_NAMES: usize = 300;

/// How an element is stored, in little-endian byte order.
#[derive(Clone, Copy)]
pub struct Encoding {
    /// The number of bytes of an element.
    pub size: usize,
    pub decode: Decoder,
}

macro_rules! primitive {
    ($type:ty) => {
        Encoding {
            size: size_of::<$type>(),
            decode: |bytes| (bytemuck::pod_read_unaligned::<$type>(&bytes[..size_of::<$type>()]) as f64).into(),
        }
    };
}

impl Encoding {
    pub fn of(dtype: DType) -> Self {
        let decode: Decoder = match dtype {
            DType::F64 => return primitive!(f64),
            DType::F32 => return primitive!(f32),
            DType::I8 => return primitive!(i8),
            DType::U8 => return primitive!(u8),
            DType::I32 => return primitive!(i32),
            DType::E8m0 => |bytes| DType::E8m0.get(bytes, 0),
            DType::F16 => |bytes| DType::F16.get(bytes, 0),
            DType::Bf16 => |bytes| DType::Bf16.get(bytes, 0),
            DType::E4m3 => |bytes| DType::E4m3.get(bytes, 0),
            DType::E5m2 => |bytes| DType::E5m2.get(bytes, 0),
            DType::Cf32 => |bytes| DType::Cf32.get(bytes, 0),
            DType::Cf64 => |bytes| DType::Cf64.get(bytes, 0),
        };
        Self { size: dtype.bytes(1), decode }
    }

    pub fn signed(size: usize) -> Option<Self> {
        [primitive!(i8), primitive!(i16), primitive!(i32), primitive!(i64)].into_iter().find(|it| it.size == size)
    }

    pub fn unsigned(size: usize) -> Option<Self> {
        [primitive!(u8), primitive!(u16), primitive!(u32), primitive!(u64)].into_iter().find(|it| it.size == size)
    }
}

/// The elements of a matrix, or of a batch of matrices, as the file holds them.
pub struct Array {
    pub shape: [usize; 3],
    pub bytes: Vec<u8>,
    pub is_fortran_order: bool,
    encoding: Encoding,
}

impl Array {
    /// Reads the array's bytes, and no more, from `file`.
    pub fn read(file: impl Read, shape: [usize; 3], encoding: Encoding, room: Bytes) -> Result<Self, FileError> {
        check_size(shape, encoding.size, room).map_err(FileError::new)?;
        let length = shape.iter().product::<usize>() * encoding.size;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(length).map_err(|_| {
            FileError::new(format!("there is no memory for the array's {}. Use a smaller one", Bytes::from(length)))
        })?;
        let held = file.take(length as u64).read_to_end(&mut bytes)?;
        if held < length {
            return Err(FileError::new(format!("the array ends after {held} of {length} bytes. Copy the file again")));
        }
        Ok(Self { shape, bytes, is_fortran_order: false, encoding })
    }

    pub fn into_elements(self) -> Elements {
        let ([batch, rows, cols], Encoding { size, decode }) = (self.shape, self.encoding);
        let steps = if self.is_fortran_order { [1, batch, batch * rows] } else { [rows * cols, cols, 1] };
        Elements::Encoded { bytes: self.bytes, strides: steps.map(|step| step * size), decode }
    }
}

/// The batch, rows and columns of an array with these extents.
pub fn shape(extents: &[usize]) -> Result<[usize; 3], FileError> {
    match *extents {
        [rows, cols] => Ok([1, rows, cols]),
        [batch, rows, cols] => Ok([batch, rows, cols]),
        _ => Err(FileError::new(format!(
            "the array has the shape {extents:?}. Reshape it to two axes, or three for a batch"
        ))),
    }
}

/// Finds the array that the job asks for among a file's `names`. A file with only one array needs no name.
pub fn choose(wanted: Option<&str>, mut names: Vec<String>) -> Result<String, FileError> {
    if let Some(at) = names.iter().position(|name| wanted.map_or(names.len() == 1, |wanted| wanted == name)) {
        return Ok(names.swap_remove(at));
    }
    if names.is_empty() {
        return Err(FileError::new("the file holds no arrays. Name another one"));
    }
    names.sort_unstable();
    let cause = match wanted {
        Some(wanted) => {
            // The most similar names come first, because a long list is cut.
            let likeness = |name: &String| (strsim::sorensen_dice(wanted, name) * 1e6) as u32;
            names.sort_by_cached_key(|name| std::cmp::Reverse(likeness(name)));
            format!("no array is named {}", quoted(wanted))
        }
        None => format!("the file holds {}", count(names.len(), "array")),
    };
    let listed: Vec<String> = names.iter().take(MOST_NAMES).map(|name| name.escape_debug().to_string()).collect();
    let more = if names.len() > MOST_NAMES { format!(" and {} more", names.len() - MOST_NAMES) } else { String::new() };
    Err(FileError::new(format!("{cause}. Write FILE:NAME with one of: {}{more}", listed.join(", "))))
}
