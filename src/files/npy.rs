//! NumPy's .npy files.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;

use npyz::{AutoSerialize, Order, WriteOptions, WriterBuilder};
use num_complex::Complex32;

use crate::gemm::{Format, Storage, Value};

/// Writes a matrix of this shape, whose `values` come line by line as in memory. NumPy has no 8-bit
/// floats and no bf16, so narrow floats become f32. A batch is the first of three axes.
pub fn write(path: &Path, storage: &Storage, values: &[Value]) -> io::Result<()> {
    match storage.format {
        Format::F64 => write_as(path, storage, values, |z| z.re),
        Format::Cf64 => write_as(path, storage, values, |z| z),
        Format::Cf32 => write_as(path, storage, values, |z| Complex32::new(z.re as f32, z.im as f32)),
        Format::I8 | Format::I32 => write_as(path, storage, values, |z| z.re as i32),
        _ => write_as(path, storage, values, |z| z.re as f32),
    }
}

fn write_as<T: AutoSerialize>(
    path: &Path,
    storage: &Storage,
    values: &[Value],
    convert: fn(Value) -> T,
) -> io::Result<()> {
    let dense = Storage { pad: 0, ..*storage };
    let shape = [dense.batch, dense.rows, dense.cols].map(|extent| extent as u64);
    let options = WriteOptions::new().default_dtype().shape(&shape[usize::from(dense.batch == 1)..]).order(Order::C);
    let mut writer = options.writer(BufWriter::new(File::create(path)?)).begin_nd()?;
    writer.extend(dense.places().map(|place| convert(values[dense.index(place)])))?;
    writer.finish()
}
