//! Gathers the shapes of a file, adds up the calls of repeated ones, and keeps notes on what is not run as written.

use std::fmt::Write;

use indexmap::IndexMap;

use super::Shape;
use super::types::Types;
use crate::files::FileError;
use crate::job::file::POINT_LIMIT;
use crate::problem::{Layout, Size};

/// The most distinct notes, and the most line numbers in each.
const MOST_NOTES: usize = 40;
pub const MOST_LINES: usize = 5;

pub const NO_EPILOGUE: &str = "run without the fused bias or activation";
pub const UNEVEN_PADDING: &str = "run packed, because `pad` cannot express leading dimensions with unequal padding";

/// What was read from a file.
#[derive(Debug)]
pub struct ShapeList {
    pub format: &'static str,
    pub shapes: Vec<Shape>,
    pub ignored_columns: Vec<String>,
    /// What was left out, or is not run exactly as the file has it.
    pub notes: Vec<String>,
}

#[derive(Default)]
struct Occurrences {
    count: u64,
    first_lines: Vec<usize>,
}

#[derive(Default)]
pub struct Collector {
    /// The number of calls of each shape, in the order of the file. The keys have no calls of their own.
    calls: IndexMap<Shape, u64>,
    notes: IndexMap<String, Occurrences>,
}

impl Collector {
    /// The calls of a shape so far. A new shape takes its place in the order, with no calls.
    pub fn calls_of(&mut self, shape: Shape) -> Result<&mut u64, String> {
        let key = Shape { calls: 0, ..shape };
        if self.calls.len() as u128 >= POINT_LIMIT && !self.calls.contains_key(&key) {
            return Err(format!("there are more than {POINT_LIMIT} distinct shapes. Split the file"));
        }
        Ok(self.calls.entry(key).or_default())
    }

    pub fn add(&mut self, shape: Shape) -> Result<(), String> {
        let more = shape.calls;
        self.calls_of(shape).map(|calls| *calls = calls.saturating_add(more))
    }

    /// Adds a recorded call, whose matrices have these `leading` dimensions. A recording cannot be mended by hand, so a
    /// call that no backend could run is left out with a note. Returns whether the call was added.
    pub fn add_call(
        &mut self,
        mut shape: Shape,
        types: Types,
        leading: [Option<usize>; 3],
        line: Option<usize>,
    ) -> Result<bool, String> {
        let (Size { m, n, k }, batch) = (shape.size, shape.batch.unwrap_or(1));
        if let Some(extent) =
            [m, n, k, batch].into_iter().chain(leading.into_iter().flatten()).find(|&it| it > Size::LIMIT)
        {
            return Err(format!("this call has an extent of {extent}; the limit is {}. Remove it", Size::LIMIT));
        }
        let is_empty = [m, n, k, batch].contains(&0);
        if let Err(cause) = if is_empty { Err("a matrix is empty".into()) } else { types.apply(&mut shape) } {
            self.note(&format!("left out, because {cause}"), line);
            return Ok(false);
        }
        if let Some(compute) = types.unmet_compute(&shape) {
            self.note(&format!("run with the precision's own arithmetic, in place of {compute}"), line);
        }
        let paddings = shape.paddings(shape.layout.unwrap_or(Layout::Row), leading);
        let padded = paddings.and_then(|paddings| shape.with_paddings(&paddings));
        if padded.is_none() {
            self.note(UNEVEN_PADDING, line);
        }
        self.add(padded.unwrap_or(shape)).map(|()| true)
    }

    /// Notes that a row or a call is `what`, such as "left out as a total".
    pub fn note(&mut self, what: &str, line: Option<usize>) {
        let what = if self.notes.len() < MOST_NOTES || self.notes.contains_key(what) {
            what
        } else {
            "left out or changed for other reasons"
        };
        let at = self.notes.get_index_of(what);
        let at = at.unwrap_or_else(|| self.notes.insert_full(what.into(), Occurrences::default()).0);
        let Occurrences { count, first_lines } = &mut self.notes[at];
        *count += 1;
        first_lines.extend(line.filter(|_| first_lines.len() < MOST_LINES));
    }

    pub fn shapes(&self) -> impl Iterator<Item = Shape> {
        self.calls.iter().filter(|(_, calls)| **calls > 0).map(|(shape, &calls)| Shape { calls, ..shape.clone() })
    }

    /// Fails if there is no shape, with the notes as the cause.
    pub fn finish(self, format: &'static str, cure: &str) -> Result<ShapeList, FileError> {
        let described = |(what, Occurrences { count, first_lines }): (&String, &Occurrences)| {
            let (noun, ending) =
                (if first_lines.is_empty() { "call" } else { "line" }, if *count == 1 { " is" } else { "s are" });
            let mut note = format!("{count} {noun}{ending} {what}");
            if !first_lines.is_empty() {
                let lines: Vec<String> = first_lines.iter().map(usize::to_string).collect();
                let more = if *count > lines.len() as u64 { ", ..." } else { "" };
                let _ = write!(note, " (line {}{more})", lines.join(", "));
            }
            note
        };
        let (shapes, notes): (Vec<_>, Vec<_>) = (self.shapes().collect(), self.notes.iter().map(described).collect());
        if shapes.is_empty() {
            let why = if notes.is_empty() { String::new() } else { format!(": {}", notes.join("; ")) };
            return Err(FileError::new(format!("the file is {format} with no rows or calls to run{why}. {cure}")));
        }
        Ok(ShapeList { format, shapes, ignored_columns: Vec::new(), notes })
    }
}
