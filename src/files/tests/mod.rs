//! Tests of the readers of matrix files. This file has their helpers, and the properties of every format.

mod binary;
mod text;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::matrix_file::{Request, parse};
use super::*;
use crate::problem::{DType, Elements, Matrix, Storage, Value};

impl PartialEq for Values {
    fn eq(&self, other: &Self) -> bool {
        (self.shape, &self.real, &self.imaginary) == (other.shape, &other.real, &other.imaginary)
    }
}

fn read_with(bytes: &[u8], tensor: Option<&str>, options: ReadOptions) -> Result<Values, FileError> {
    let request = Request { name: "", extension: "", tensor, options, room: Bytes::mib(64) };
    let (matrix, note, warnings) = parse(io::Cursor::new(bytes), request)?;
    let values = || (0..matrix.shape.iter().product()).map(|index| matrix.get(Matrix::place(matrix.shape, index)));
    let is_complex = values().any(|z| z.im != 0.0);
    let imaginary = values().map(|z| z.im).filter(|_| is_complex).collect();
    Ok(Values { note, warnings, shape: matrix.shape, real: values().map(|z| z.re).collect(), imaginary })
}

fn read(bytes: impl AsRef<[u8]>) -> Result<Values, FileError> {
    read_with(bytes.as_ref(), None, ReadOptions::default())
}

fn sample(name: &str) -> Vec<u8> {
    fs::read(format!("{}/tests/samples/files/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn real(rows: usize, real: &[f64]) -> Result<Values, FileError> {
    Ok(Values { shape: [1, rows, real.len() / rows], real: real.into(), ..Values::default() })
}

fn npy_file(descr: &str, is_fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!(
        "{{'descr': '{descr}', 'fortran_order': {}, 'shape': ({shape}), }}\n",
        if is_fortran { "True" } else { "False" }
    );
    [npy::MAGIC, &[1, 0], &(header.len() as u16).to_le_bytes(), header.as_bytes(), data].concat()
}

/// One matrix as .npy, as both kinds of Matrix Market file, and as text in several dialects.
fn written(rows: usize, cols: usize, values: &[Value]) -> Vec<Vec<u8>> {
    let dtype = if values.iter().any(|z| z.im != 0.0) { DType::Cf64 } else { DType::F64 };
    let storage = Storage { dtype, rows, cols, batch: 1, pad: 0, by_rows: true, conjugated: false };
    let file = tempfile::NamedTempFile::new().unwrap();
    npy::write(file.path(), &storage, |place| values[storage.index(place)]).unwrap();
    let cell = |z: &Value| if z.im == 0.0 { format!("{:e}", z.re) } else { format!("{:e}{:+e}j", z.re, z.im) };
    let table = |delimiter| {
        values
            .chunks(cols)
            .map(|row| row.iter().map(cell).collect::<Vec<_>>().join(delimiter) + "\n")
            .collect::<String>()
    };
    let (field, parts) = if dtype.is_complex() { ("complex", 2) } else { ("real", 1) };
    let entry = |row: usize, col: usize| {
        [values[row * cols + col].re, values[row * cols + col].im][..parts]
            .iter()
            .map(|x| format!(" {x:e}"))
            .collect::<String>()
    };
    let by_columns = || (0..cols).flat_map(|col| (0..rows).map(move |row| (row, col)));
    let array: String = by_columns().map(|(row, col)| entry(row, col) + "\n").collect();
    let coordinates: String =
        by_columns().map(|(row, col)| format!("{} {}{}\n", row + 1, col + 1, entry(row, col))).collect();
    let texts = [
        table(","),
        table(" "),
        table("\t"),
        table(";").replace('.', ",").replace('\n', ";\r\n"),
        format!("%%MatrixMarket matrix array {field} general\n{rows} {cols}\n{array}"),
        format!("%%MatrixMarket matrix coordinate {field} general\n{rows} {cols} {}\n{coordinates}", values.len()),
    ];
    texts.map(String::into_bytes).into_iter().chain([std::fs::read(file.path()).unwrap()]).collect()
}

fn matrices() -> impl Strategy<Value = (usize, usize, Vec<Value>)> {
    let part = || {
        prop_oneof![
            -9.0..9.0,
            (-3..3).prop_map(f64::from),
            prop::num::f64::NORMAL | prop::num::f64::POSITIVE | prop::num::f64::NEGATIVE
        ]
    };
    (1..6usize, 1..6usize, any::<bool>()).prop_flat_map(move |(rows, cols, is_complex)| {
        let value = (part(), part()).prop_map(move |(re, im)| Value::new(re, if is_complex { im } else { 0.0 }));
        (Just(rows), Just(cols), prop::collection::vec(value, rows * cols))
    })
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn what_is_written_reads_back((rows, cols, values) in matrices()) {
        let parts = [values.iter().map(|z| z.re).collect(), values.iter().map(|z| z.im).collect()];
        let expected = Matrix::new("", [1, rows, cols], Elements::Parts(parts));
        for file in written(rows, cols, &values) {
            let Values { shape, real, imaginary, .. } = read(&file).unwrap();
            prop_assert_eq!(&Matrix::new("", shape, Elements::Parts([real, imaginary])), &expected, "{}", String::from_utf8_lossy(&file));
        }
    }

    #[test]
    fn a_damaged_archive_is_read_whole_or_refused(
        edits in prop::collection::vec((any::<prop::sample::Index>(), prop_oneof![any::<u8>(), b'0'..=b'9']), 1..4),
        length in prop::option::weighted(0.1, any::<prop::sample::Index>()),
    ) {
        for (name, tensor) in [("model.safetensors", Some("bf16")), ("arrays.npz", Some("f32")), ("compressed.npz", None)] {
            let mut file = sample(name);
            edits.iter().for_each(|(index, byte)| *index.get_mut(&mut file) = *byte);
            file.truncate(length.map_or(usize::MAX, |length| length.index(file.len())));
            match read_with(&file, tensor, ReadOptions::default()) {
                // An .npz file has checksums, so its values cannot change unnoticed.
                Ok(it) if name.ends_with("npz") => prop_assert_eq!(it.real, [1.5, -2.0, 3.0, 4.0, 0.5, 6.0]),
                Ok(it) => prop_assert!(it.real.len() == 6 && it.real.iter().all(|x| x.is_finite())),
                Err(error) => prop_assert!(!error.message.contains('\n'), "{error:?}"),
            }
        }
    }

    #[test]
    fn a_damaged_file_is_read_whole_or_refused(
        (rows, cols, values) in matrices(),
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..30usize, "[-+0-9ej,;. \n\r\t\"#(')é]{0,12}", any::<u8>()), 1..4),
    ) {
        for mut file in written(rows, cols, &values) {
            for (index, removed, scrap, byte) in &edits {
                let start = index.index(file.len() + 1);
                // Every other edit keeps the length, as damage to a binary file does.
                let end = file.len().min(start + if removed % 2 == 0 { *removed } else { scrap.len() });
                file.splice(start..end, scrap.bytes().chain((*removed == 0).then_some(*byte)));
            }
            match read(&file) {
                Ok(it) => prop_assert!(!it.real.is_empty() && it.real.len() == it.shape.iter().product::<usize>() && it.real.iter().all(|x| x.is_finite())),
                Err(error) => prop_assert!(!error.message.contains('\n')),
            }
        }
    }
}
