//! Reads and writes NumPy's .npy files.

use std::fs::File;
use std::io::{self, BufWriter, Read};
use std::path::Path;

use npyz::{AutoSerialize, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};
use num_complex::Complex32;

use super::FileError;
use super::array::{self, Array, Encoding};
use crate::problem::{Bytes, DType, Place, Storage, Value};

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// Writes a matrix with the shape of `storage`. NumPy has no 8-bit floats and no bf16, so all narrow floats are written
/// as f32. A batch is written as a 3-D array, with the batch index first.
pub fn write(path: &Path, storage: &Storage, element: impl Fn(Place) -> Value) -> io::Result<()> {
    let values = storage.places().map(element);
    match storage.dtype {
        DType::F64 => write_as(path, storage, values.map(|z| z.re)),
        DType::Cf64 => write_as(path, storage, values),
        DType::Cf32 => write_as(path, storage, values.map(|z| Complex32::new(z.re as f32, z.im as f32))),
        DType::I8 | DType::I32 => write_as(path, storage, values.map(|z| z.re as i32)),
        DType::U8 => write_as(path, storage, values.map(|z| z.re as u8)),
        _ => write_as(path, storage, values.map(|z| z.re as f32)),
    }
}

fn write_as<T: AutoSerialize>(path: &Path, storage: &Storage, values: impl Iterator<Item = T>) -> io::Result<()> {
    let shape = [storage.batch, storage.rows, storage.cols].map(|extent| extent as u64);
    let options = WriteOptions::new().default_dtype().shape(&shape[usize::from(storage.batch == 1)..]).order(Order::C);
    let mut writer = options.writer(BufWriter::new(File::create(path)?)).begin_nd()?;
    writer.extend(values)?;
    writer.finish()
}

fn damaged(what: &str) -> FileError {
    FileError::new(format!("{what}. Save it again with numpy.save"))
}

/// The longest header that is read. NumPy writes about 128 bytes for an array of numbers.
const LONGEST_HEADER: usize = 1 << 16;

struct Header {
    npy: NpyHeader,
    /// The number of bytes before the data.
    length: usize,
    /// Whether the type is `f1`, which is how the ml_dtypes package saves e5m2.
    is_e5m2: bool,
}

/// The `npyz` crate trusts a header's length, nesting depth and numbers, so they are validated here first.
fn header(file: &mut impl Read) -> Result<Header, FileError> {
    let mut take = |count: usize| {
        let mut bytes = vec![0; count];
        file.read_exact(&mut bytes).map(|()| bytes).map_err(|_| damaged("the file ends in its header"))
    };
    let mut start = take(8)?;
    start.extend(take(if start[6] == 1 { 2 } else { 4 })?);
    let length = start[8..].iter().rev().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
    let not_plain = || FileError::new("the array has named fields, or a damaged header. Save a plain array of numbers");
    if length > LONGEST_HEADER {
        return Err(not_plain());
    }
    let mut text = String::from_utf8(take(length)?).map_err(|_| not_plain())?;
    if text.matches(['(', '[', '{']).count() > 2 {
        return Err(not_plain());
    }
    // Python 2 wrote long integers as `4L`.
    let written = text.split_once('(').and_then(|(_, rest)| rest.split_once(')')).map_or("", |(shape, _)| shape);
    let shape = written.replace(['L', 'l'], " ");
    let extents: Result<Vec<f64>, _> =
        shape.split(',').map(str::trim).filter(|extent| !extent.is_empty()).map(str::parse).collect();
    match extents.map(|extents| extents.iter().map(|extent| extent.max(1.0)).product::<f64>()) {
        Ok(count) if count < 1e18 && !text.contains('[') => {}
        Ok(count) if count >= 1e18 => return Err(damaged(&format!("the header claims {count:e} elements"))),
        _ => return Err(damaged("the header's shape is not understood")),
    }
    // These replacements keep the header's length.
    let is_e5m2 = text.contains("f1'");
    text = text.replace(&format!("({written})"), &format!("({shape})")).replace("f1'", "V1'");
    let npy =
        NpyHeader::from_reader(start.chain(text.as_bytes())).map_err(|_| damaged("the header is not understood"))?;
    Ok(Header { npy, length: start.len() + length, is_e5m2 })
}

/// The encoding of NumPy's type `kind`. NumPy has no narrow floats but f16, so arrays of them are saved as raw bytes or
/// as integers, and `stated` says which float they hold.
fn encoding(kind: &npyz::TypeStr, stated: Option<DType>) -> Result<Encoding, String> {
    let size = kind.size_field() as usize;
    let plain = match (kind.type_char(), size) {
        (TypeChar::Int | TypeChar::Uint | TypeChar::RawData, _) if stated.is_some_and(|it| it.bytes(1) == size) => {
            stated.map(Encoding::of)
        }
        _ if stated.is_some() => {
            return Err(format!(
                "`dtype` names the type of raw bytes of its own width, but the array is {kind}. Remove it"
            ));
        }
        (TypeChar::Bool | TypeChar::Uint, _) => Encoding::unsigned(size),
        (TypeChar::Int, _) => Encoding::signed(size),
        (TypeChar::Float, 2) => Some(Encoding::of(DType::F16)),
        (TypeChar::Float, 4) => Some(Encoding::of(DType::F32)),
        (TypeChar::Float, 8) => Some(Encoding::of(DType::F64)),
        (TypeChar::Complex, 8) => Some(Encoding::of(DType::Cf32)),
        (TypeChar::Complex, 16) => Some(Encoding::of(DType::Cf64)),
        // This is how JAX and ml_dtypes save bf16, their only type of two bytes.
        (TypeChar::RawData, 2) => Some(Encoding::of(DType::Bf16)),
        (TypeChar::RawData, 1) => {
            let cure = "Name it, as in `{file: FILE, dtype: e4m3}`";
            return Err(format!("the array holds raw bytes, and NumPy has not saved their type. {cure}"));
        }
        _ => None,
    };
    plain.ok_or_else(|| format!("the type {kind} is not supported. Convert it with astype(float)"))
}

/// Reads a .npy file of `length` bytes.
pub(super) fn read(mut file: impl Read, length: u64, stated: Option<DType>, room: Bytes) -> Result<Array, FileError> {
    let Header { npy, length: header_length, is_e5m2 } = header(&mut file)?;
    let npyz::DType::Plain(kind) = npy.dtype() else { return Err(damaged("the array is not one of plain numbers")) };
    if kind.uses_pickled_array() {
        return Err(FileError::new(
            "the array holds pickled objects, which are never loaded. Save it as numbers, with astype(float)",
        ));
    }
    let encoding = encoding(&kind, stated.or(is_e5m2.then_some(DType::E5m2))).map_err(FileError::new)?;
    let shape = array::shape(&npy.shape().iter().map(|&extent| extent as usize).collect::<Vec<_>>())?;
    let claimed = shape.iter().fold(Bytes::from(encoding.size), |bytes, &extent| bytes * extent);
    let held = length.saturating_sub(header_length as u64);
    if claimed.0 != held.into() {
        return Err(damaged(&format!(
            "the header says {:?} of {kind}, which is {claimed} ({} bytes), but {held} bytes follow it",
            npy.shape(),
            claimed.0
        )));
    }
    let mut array = Array::read(&mut file, shape, encoding, room)?;
    // Reading past the end makes a zip archive verify its checksum.
    if file.read(&mut [0])? > 0 {
        return Err(damaged("the file goes on after its array"));
    }
    array.is_fortran_order = npy.order() == Order::Fortran;
    if kind.endianness() == Endianness::Big {
        let width = encoding.size / if kind.type_char() == TypeChar::Complex { 2 } else { 1 };
        array.bytes.chunks_exact_mut(width).for_each(<[u8]>::reverse);
    }
    Ok(array)
}
