//! The memory layout of a matrix: leading dimension, padding and batch stride.
//!
//! Memory is a sequence of lines. A line is a row or a column, whichever is contiguous. Each line is followed by `pad`
//! elements of padding, and the matrices of a batch follow each other without a further gap.

use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Bytes, DType, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Storage {
    pub dtype: DType,
    pub rows: usize,
    pub cols: usize,
    pub batch: usize,
    pub pad: usize,
    /// Whether a line is a row.
    pub by_rows: bool,
    /// Whether memory holds the conjugates of the elements.
    pub conjugated: bool,
}

/// The position of an element in op(A), op(B) or C, counted from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub batch: usize,
    pub row: usize,
    pub col: usize,
}

impl Place {
    pub fn transposed(self) -> Self {
        Self { row: self.col, col: self.row, ..self }
    }
}

/// Consecutive elements of one line. Either all of them belong to the matrix, or all of them are padding.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub batch: usize,
    pub line: usize,
    /// The first element's position in its line.
    pub start: usize,
    pub len: usize,
    pub is_padding: bool,
    by_rows: bool,
}

impl Run {
    /// The most elements in a run: few enough for buffers on the stack.
    pub const LONGEST: usize = 512;

    #[inline(always)]
    pub fn place(&self, i: usize) -> Place {
        let (row, col) = if self.by_rows { (self.line, self.start + i) } else { (self.start + i, self.line) };
        Place { batch: self.batch, row, col }
    }

    /// Translates a run of a submatrix to the coordinates of the full matrix, in which the submatrix begins at
    /// `corner`.
    pub fn moved(&self, corner: Place) -> Self {
        let (line, start) = if self.by_rows { (corner.row, corner.col) } else { (corner.col, corner.row) };
        Self { batch: self.batch + corner.batch, line: self.line + line, start: self.start + start, ..*self }
    }
}

impl Storage {
    /// Elements that one thread handles at a time.
    pub const BLOCK: usize = 1 << 15;

    /// One row, without padding.
    pub fn row(dtype: DType, cols: usize) -> Self {
        Self { dtype, rows: 1, cols, batch: 1, pad: 0, by_rows: true, conjugated: false }
    }

    /// Lines per matrix.
    pub fn lines(&self) -> usize {
        if self.by_rows { self.rows } else { self.cols }
    }

    pub fn line_len(&self) -> usize {
        if self.by_rows { self.cols } else { self.rows }
    }

    /// The leading dimension: elements from one line to the next.
    pub fn ld(&self) -> usize {
        self.line_len() + self.pad
    }

    /// Elements from one matrix of the batch to the next.
    pub fn stride(&self) -> usize {
        self.lines() * self.ld()
    }

    /// Elements from one row to the next, and from one column to the next.
    pub fn steps(&self) -> [usize; 2] {
        if self.by_rows { [self.ld(), 1] } else { [1, self.ld()] }
    }

    /// Bytes from one line to the next.
    pub fn line_bytes(&self) -> usize {
        self.dtype.bytes(self.ld())
    }

    pub fn bytes(&self) -> Bytes {
        Bytes::from(self.line_bytes()) * self.lines() * self.batch
    }

    /// The same memory, read as the transposed matrix.
    pub fn transposed(&self) -> Self {
        Self { rows: self.cols, cols: self.rows, by_rows: !self.by_rows, ..*self }
    }

    #[inline(always)]
    pub fn index(&self, place: Place) -> usize {
        let [row_step, col_step] = self.steps();
        place.batch * self.stride() + place.row * row_step + place.col * col_step
    }

    /// The element at a position `along` a line.
    pub fn place(&self, batch: usize, line: usize, along: usize) -> Place {
        if self.by_rows { Place { batch, row: line, col: along } } else { Place { batch, row: along, col: line } }
    }

    /// The line of an element, and its position along that line.
    pub fn line_and_position(&self, place: Place) -> [usize; 2] {
        if self.by_rows { [place.row, place.col] } else { [place.col, place.row] }
    }

    pub fn get(&self, bytes: &[u8], place: Place) -> Value {
        self.as_stored(self.dtype.get(bytes, self.index(place)))
    }

    /// Conjugates `value` if memory holds conjugates. This converts an element to its stored form, and back.
    #[inline(always)]
    pub fn as_stored(&self, value: Value) -> Value {
        if self.conjugated { value.conj() } else { value }
    }

    /// Splits `len` bytes that begin with element `first` into runs, each with its range in those bytes.
    pub fn runs(&self, first: usize, len: usize) -> impl Iterator<Item = (Run, Range<usize>)> + use<> {
        let (dtype, ld, lines, line_len) = (self.dtype, self.ld(), self.lines(), self.line_len());
        let by_rows = self.by_rows;
        let (mut batch, mut line, mut start) = (first / self.stride(), first / ld % lines, first % ld);
        let (mut done, count) = (0, dtype.count_in(len));
        std::iter::from_fn(move || {
            let is_padding = start >= line_len;
            let len = (if is_padding { ld } else { line_len } - start).min(count - done).min(Run::LONGEST);
            let item =
                (Run { batch, line, start, len, is_padding, by_rows }, dtype.bytes(done)..dtype.bytes(done + len));
            (done, start) = (done + len, start + len);
            if start == ld {
                (start, line) = (0, line + 1);
                if line == lines {
                    (line, batch) = (0, batch + 1);
                }
            }
            (len > 0).then_some(item)
        })
    }

    /// The position of every element, in row-major order, for one matrix of the batch after another.
    pub fn places(&self) -> impl Iterator<Item = Place> + use<> {
        let (rows, cols) = (self.rows, self.cols);
        (0..self.batch)
            .flat_map(move |batch| (0..rows).flat_map(move |row| (0..cols).map(move |col| Place { batch, row, col })))
    }

    /// Fills `bytes`, which begin with element `first`, in parallel. Padding gets poison.
    pub fn fill(&self, first: usize, bytes: &mut [u8], element: impl Fn(Place) -> Value + Sync) {
        self.fill_runs(first, bytes, |run, bytes| self.dtype.encode(bytes, |i| self.as_stored(element(run.place(i)))));
    }

    /// Like [`Self::fill`], but calls `write` to store a whole run of elements at a time.
    pub fn fill_runs(&self, first: usize, bytes: &mut [u8], write: impl Fn(&Run, &mut [u8]) + Sync) {
        let fill_block = |(i, block): (usize, &mut [u8])| {
            for (run, range) in self.runs(first + i * Self::BLOCK, block.len()) {
                if run.is_padding {
                    self.dtype.fill_poison(&mut block[range]);
                } else {
                    write(&run, &mut block[range]);
                }
            }
        };
        let block = self.dtype.bytes(Self::BLOCK);
        if bytes.len() <= block {
            fill_block((0, bytes))
        } else {
            bytes.par_chunks_mut(block).enumerate().for_each(fill_block)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_matrix_filled_in_pieces_has_each_element_in_its_place_and_poison_between() {
        let value = |p: Place| Value::new((p.batch * 10_000 + p.col) as f64, p.row as f64);
        for by_rows in [true, false] {
            let storage =
                Storage { dtype: DType::Cf32, rows: 3, cols: 700, batch: 2, pad: 2, by_rows, conjugated: true };
            let mut bytes = vec![0; storage.bytes().length()];
            for (i, piece) in bytes.chunks_mut(8 * 333).enumerate() {
                storage.fill(i * 333, piece, value);
            }
            let place = Place { batch: 1, row: 2, col: 600 };
            let index = if by_rows { 3 * 702 + 2 * 702 + 600 } else { 700 * 5 + 600 * 5 + 2 };
            assert_eq!(DType::Cf32.get(&bytes, index), Value::new(10_600.0, -2.0));
            assert_eq!(storage.get(&bytes, place), value(place));
            let poisoned = bytes.chunks(8).filter(|element| DType::Cf32.is_poison(element)).count();
            assert_eq!(poisoned, 2 * 2 * storage.lines());
        }
    }
}
