//! The CSV: its rows, and how they reach the disk.

mod cell;
mod file;
mod row;

pub use cell::{Real, Text};
pub use file::{CreateError, ResultFile};
pub use row::Row;
