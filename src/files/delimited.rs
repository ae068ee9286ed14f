//! A matrix in delimited text. Titles, a header and an index column are left out where they can be
//! told from numbers; where they cannot, the file is refused.

use std::ops::ControlFlow::{Break, Continue};

use super::number::{self, may_group_thousands};
use super::{Flaw, Line, Table, Values, quoted};
use crate::gemm::Value;

/// Lines in which the numbers must begin.
const PREAMBLE: usize = 60;

/// What pandas, R and people call a column of row numbers.
const INDEX_NAMES: [&str; 6] = ["", "unnamed: 0", "index", "idx", "id", "row"];

type Cells = Vec<String>;

/// Where the numbers are.
struct Frame {
    first_line: usize,
    /// Columns to leave out on the left.
    margin: usize,
}

fn is_number(cell: &str) -> bool {
    number::parse(cell).is_some()
}

fn has_fraction(cell: &str) -> bool {
    cell.contains(['.', ',', 'e', 'E'])
}

/// Whether the cells are exactly `first`, `first + 1`, and so on.
fn counts_from<'a>(first: usize, cells: impl IntoIterator<Item = &'a String>) -> bool {
    cells.into_iter().zip(first..).all(|(cell, expected)| *cell == expected.to_string())
}

fn frame(table: &Table) -> Result<Frame, Flaw> {
    let mut lines: Vec<(usize, Cells)> = Vec::new();
    table.read(|line| {
        lines.extend((!line.is_comment).then(|| (line.number, line.cells.iter().map(|&cell| cell.into()).collect())));
        Ok(if lines.len() < PREAMBLE { Continue(()) } else { Break(()) })
    })?;
    // A spreadsheet's empty columns on the left.
    let indent = |(_, cells): &(usize, Cells)| cells.iter().take_while(|cell| cell.is_empty()).count();
    let blank = lines.iter().filter(|line| line.1.len() > 1).map(indent).min().unwrap_or(0);
    lines.iter_mut().for_each(|line| drop(line.1.drain(..blank.min(indent(line)))));

    // A line with a slip in it still counts as numbers, so that the slip is reported and not taken for a header.
    let is_numbers = |i: usize| {
        let (cells, next) = (&lines[i].1, lines.get(i + 1).map(|line| &line.1));
        let is_like_next = next.is_none_or(|next| next.len() == cells.len());
        let begins_as_number = |cell: &String| {
            is_number(cell) || cell.trim_start_matches(['-', '+', '.']).starts_with(|c: char| c.is_ascii_digit())
        };
        cells.iter().all(|cell| is_number(cell))
            || is_like_next && 2 * cells.iter().filter(|cell| begins_as_number(cell)).count() >= cells.len()
    };
    let start = (0..lines.len()).find(|&i| is_numbers(i));
    let start = start.ok_or_else(|| {
        Flaw::at(
            lines.first().map_or(1, |line| line.0),
            "no row of numbers was found. Write one row of the matrix on each line",
        )
    })?;
    let (header, rows) = (start.checked_sub(1).map(|i| &lines[i].1), &lines[start..]);
    let ((line, first), second) = (&rows[0], rows.get(1));
    let (width, is_index_name) = (first.len(), |cell: &str| INDEX_NAMES.contains(&cell.to_lowercase().as_str()));
    let frame = |first_line, margin| Ok(Frame { first_line, margin: blank + margin });

    if let Some((next_line, next)) =
        second.filter(|(_, next)| next.len() == width && header.is_none_or(|it| it.len() != width))
    {
        // pandas numbers the columns unless told not to.
        if width > 1 && is_index_name(&first[0]) && (counts_from(0, &first[1..]) || counts_from(1, &first[1..])) {
            return frame(*next_line, 1);
        }
        let is_all_fractions = next.iter().all(|cell| has_fraction(cell));
        if counts_from(0, first) && is_all_fractions && width >= 3 {
            return frame(*next_line, 0);
        }
        if counts_from(0, first) && !counts_from(width, next) && (width >= 3 || is_all_fractions) {
            return Err(Flaw::at(
                *line,
                "this row may be column numbers or values. Remove it (pandas: header=False), or write its 0 as 0.0",
            ));
        }
    }
    let labels = || rows.iter().map(|(_, cells)| &cells[0]);
    let is_counted = counts_from(0, labels()) || counts_from(1, labels());
    let has_index = match header {
        Some(names) if names.len() == width && is_index_name(&names[0]) => true,
        // R leaves out the index's heading.
        Some(names) if names.len() + 1 == width && width > 2 && is_counted => true,
        _ => {
            (rows.len() > 1 || header.is_some())
                && labels().all(|label| label.starts_with(char::is_alphabetic) && !is_number(label))
        }
    };
    if !has_index
        && is_counted
        && rows.len() >= 3
        && width > 1
        && rows.iter().all(|(_, cells)| cells[1..].iter().all(|cell| has_fraction(cell)))
    {
        return Err(Flaw::at(
            *line,
            format!(
                "the first column may be row numbers or values. Remove it (pandas: index=False), or write its {0} as {0}.0",
                first[0]
            ),
        ));
    }
    frame(*line, usize::from(has_index && width > 1))
}

/// How a point or a comma has been used in numbers.
#[derive(Default)]
struct Mark {
    first: Option<(usize, String)>,
    is_surely_decimal: bool,
}

impl Mark {
    fn note(&mut self, line: usize, cell: &str) {
        self.first.get_or_insert_with(|| (line, quoted(cell)));
        self.is_surely_decimal = self.is_surely_decimal || !may_group_thousands(cell);
    }
}

/// Refuses a file whose numbers have two readings. Semicolons go with decimal commas, and all else with points.
fn check_marks([point, comma]: [Mark; 2], delimiter: Option<u8>) -> Result<(), Flaw> {
    if let Some(((_, with_point), (line, with_comma))) = point.first.as_ref().zip(comma.first.as_ref()) {
        return Err(Flaw::at(
            *line,
            format!(
                "{with_comma} has a comma and {with_point} a point. Use one decimal mark, and no thousands separators"
            ),
        ));
    }
    match if delimiter == Some(b';') { point } else { comma } {
        Mark { first: Some((line, cell)), is_surely_decimal: false } => Err(Flaw::at(
            line,
            format!("{cell} may have decimals or thousands. Remove thousands separators, or add a fourth decimal"),
        )),
        _ => Ok(()),
    }
}

fn value(cell: &str, line: usize, row: usize, col: usize) -> Result<Value, Flaw> {
    let (what, cure) = match number::parse(cell) {
        Some(value) if value.is_finite() => return Ok(value),
        Some(_) => (format!("{}, which is not finite", quoted(cell)), "Replace it: a product of it cannot be checked"),
        None if cell.is_empty() => ("empty".into(), "Write 0 if that is meant"),
        None => (
            format!("{}, which is not a number", quoted(cell)),
            "Write one like -1.5, 2e-3 or 1+2j, with no thousands separators",
        ),
    };
    Err(Flaw::at(line, format!("row {}, column {} is {what}. {cure}", row + 1, col + 1)))
}

pub(super) fn read(table: &Table) -> Result<Values, Flaw> {
    let Frame { first_line, margin } = frame(table)?;
    let (mut values, mut marks) = (Values { shape: [1, 0, 0], ..Values::default() }, <[Mark; 2]>::default());
    table.read(|Line { number: line, cells, is_comment }| {
        if is_comment || line < first_line {
            return Ok(Continue(()));
        }
        let (cells, [_, row, cols]) = (cells.get(margin..).unwrap_or_default(), values.shape);
        if cells.is_empty() || row > 0 && cells.len() != cols {
            let message = format!(
                "this row has {} values, and the first, on line {first_line}, has {cols}. Make the rows equally long",
                cells.len()
            );
            return Err(Flaw::at(line, message));
        }
        for (col, cell) in cells.iter().enumerate() {
            let value = value(cell, line, row, col)?;
            if let Some(mark) = cell.bytes().find(|&c| c == b'.' || c == b',') {
                marks[usize::from(mark == b',')].note(line, cell);
            }
            if value.im != 0.0 {
                values.imaginary.resize(values.real.len(), 0.0);
                values.imaginary.push(value.im);
            }
            values.real.push(value.re);
        }
        values.shape = [1, row + 1, cells.len()];
        Ok(Continue(()))
    })?;
    if !values.imaginary.is_empty() {
        values.imaginary.resize(values.real.len(), 0.0);
    }
    check_marks(marks, table.delimiter).map(|()| values)
}
