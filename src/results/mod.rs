//! The CSV: its rows, how they reach the disk and come back, and what is made of them.

mod cards;
mod cell;
mod columns;
mod comparison;
mod file;
mod names;
mod read;
mod row;

pub use cards::{Card, odd_cards};
pub use cell::{Real, Text};
pub use columns::{COLUMNS, Kind};
pub use comparison::{Change, Comparison, Pair};
pub use file::{CreateError, ResultFile};
pub use names::{count, words};
pub use read::read;
pub use row::Row;
