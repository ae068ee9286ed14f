//! Input files whose elements a test chooses.

use gemm_runner::problem::random::Key;

use crate::common::Sandbox;

pub fn normal(seed: u64, row: usize, col: usize) -> f64 {
    Key::new(seed).at(row).at(col).normal()
}

/// A magnitude from 1 to 2, with a full mantissa.
pub fn level(seed: u64, row: usize, col: usize) -> f64 {
    let key = Key::new(seed).at(row).at(col);
    key.sign() * (1.0 + key.unit())
}

/// The value at a row and a column.
pub type Elements<'a> = &'a dyn Fn(usize, usize) -> f64;

pub fn write_square(sandbox: &Sandbox, name: &str, side: usize, element: Elements) {
    write_matrix(sandbox, name, [side, side], element);
}

pub fn write_matrix(sandbox: &Sandbox, name: &str, [rows, cols]: [usize; 2], element: Elements) {
    let line = |row| (0..cols).map(|col| format!("{:e}", element(row, col))).collect::<Vec<_>>().join(",") + "\n";
    sandbox.write(name, &(0..rows).map(line).collect::<String>());
}
