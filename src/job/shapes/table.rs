//! Reads a table of shapes: one that a person wrote, or that of the CUTLASS profiler or of hipblaslt-bench.

use std::ops::ControlFlow::{Break, Continue};

use super::Shape;
use super::collector::{Collector, MOST_LINES, NO_EPILOGUE, ShapeList, UNEVEN_PADDING};
use super::columns::{Column, Header, Role, Source};
use super::row::{self, Row};
use super::totals::{Numbers, Sums};
use crate::files::{self, FileError, Line, Table, TotalLabel};
use crate::problem::{Layout, axes};
use crate::text::{count, quoted};

const TOTAL: &str = "left out as a total";
const NO_TOTAL: &str = "called a total, but run as a shape, because the numbers are not those of a total";

#[derive(Default)]
pub struct TableReader {
    header: Option<Header>,
    /// Whether the header was a comment, which a later header may replace.
    is_header_a_comment: bool,
    delimiter: Option<u8>,
    /// The first lines that are not blank, and the number of those above the header.
    first_lines: Vec<usize>,
    lines_above: usize,
    /// The rows since the start, without a first row that may be a total; the same with it; and those since a total.
    sums: [Sums; 3],
    /// A first row that may be the total of those below, with its line. It is judged at the end.
    top: Option<(TotalLabel, Numbers, Result<Shape, String>, usize)>,
    /// Whether the previous row had a label.
    was_labelled: bool,
    /// The previous row, as it is written.
    previous: String,
    /// Whether a row's leading dimensions fit only column-major matrices, in a table that gives no layout.
    is_column_major: bool,
}

/// The delimiter under which a line of the block is a header. A tool's output may have more prose than rows, so the
/// delimiter that most lines suggest is only the first candidate.
fn header_delimiter(block: &str) -> Option<Option<u8>> {
    let has_header = |delimiter: &Option<u8>| {
        let mut is_found = false;
        // An error in the text is reported when the table is read.
        let _ = Table::with_delimiter(block, *delimiter).read(|line| {
            is_found = Header::is_in(line.cells);
            Ok(if is_found { Break(()) } else { Continue(()) })
        });
        is_found
    };
    let has_names = ["mM", "nN", "kK"].iter().all(|letters| letters.chars().any(|letter| block.contains(letter)));
    let candidates = [Table::new(block).delimiter, Some(b','), Some(b';'), Some(b'\t'), Some(b'|')];
    candidates.into_iter().filter(|_| has_names).find(has_header)
}

impl TableReader {
    pub fn has_header(&self) -> bool {
        self.header.is_some()
    }

    pub fn read_block(&mut self, block: &str, lines_before: usize, shapes: &mut Collector) -> Result<(), FileError> {
        if self.header.is_none() {
            self.delimiter = header_delimiter(block).unwrap_or_else(|| Table::new(block).delimiter);
        }
        let read = Table::with_delimiter(block, self.delimiter).read(|line| {
            let read = self.read_line(&line, lines_before + line.number, shapes);
            read.map(Continue).map_err(|message| FileError::at(line.number, message))
        });
        read.map_err(|error| FileError { line: error.line.map(|line| lines_before + line), ..error })
    }

    fn read_line(&mut self, line: &Line, number: usize, shapes: &mut Collector) -> Result<(), String> {
        if self.first_lines.len() < MOST_LINES && !line.cells.is_empty() {
            self.first_lines.push(number);
        }
        let may_be_header =
            !line.is_comment || self.header.is_none() || self.is_header_a_comment && self.sums[1].is_empty();
        // A later header starts a second table that was appended to the first.
        if may_be_header && Header::is_in(line.cells) {
            (self.header, self.is_header_a_comment) = (Some(Header::new(line.cells)?), line.is_comment);
            self.sums[2] = Sums::default();
            for at in 0..std::mem::take(&mut self.lines_above) {
                shapes.note("left out as text above the header", self.first_lines.get(at).copied());
            }
            return Ok(());
        }
        self.lines_above += usize::from(self.header.is_none() && !line.cells.is_empty());
        let Some(header) = self.header.as_mut().filter(|_| !line.cells.is_empty()) else { return Ok(()) };
        // A Markdown table has a rule under its header.
        if line.text.contains("--") && line.text.chars().all(|c| "-|:+ ".contains(c)) {
            return Ok(());
        }
        let (cells, width) = (line.cells, header.columns.len());
        let size = row::size(header, cells);
        // A cell too many or too few would shift the others.
        let is_aligned = cells.len() <= width && line.width >= width;
        if line.is_comment {
            // The mark may begin a name, as in `#1` and `%matmul`, if no space follows it.
            let is_named =
                header.columns[0].role.is_unused() && !line.text.trim_start_matches(['#', '%', '/']).starts_with(' ');
            let has_numbers = extents(header, cells).filter(|cell| cell.parse::<u64>().is_ok()).count() >= 2;
            if !is_named || size.is_err() && !has_numbers {
                shapes.note(
                    if size.is_ok() { "left out as a shape that is commented out" } else { "left out as a comment" },
                    Some(number),
                );
                return Ok(());
            }
        }
        if header.source != Source::Anyone
            && size.is_err()
            && 2 * line.width <= width
            && cells[0].len() > 1
            && cells[0].parse::<u64>().is_err()
        {
            shapes.note("left out as the tool's other output", Some(number));
            return Ok(());
        }
        let total = total_label(cells, &self.previous);
        line.text.clone_into(&mut self.previous);
        let size = match size {
            Err(_) if total.is_some_and(|label| is_summary(label, header, cells)) => {
                shapes.note(TOTAL, Some(number));
                return Ok(());
            }
            size if is_aligned || total.is_some() && size.is_ok() => size?,
            _ => return Err(misaligned(line, width)),
        };
        let is_label = |(at, (column, cell)): (usize, (&Column, &&str))| {
            column.role.is_unused() && (cell.contains(char::is_alphabetic) || at == 0 && !cell.is_empty())
        };
        let is_labelled = header.columns.iter().zip(cells).enumerate().any(is_label);
        let has_lost_label = std::mem::replace(&mut self.was_labelled, is_labelled) && !is_labelled;
        let total = total.or(has_lost_label.then_some(TotalLabel::Possible));
        let calls = header.position(Role::Calls).and_then(|at| files::real(cells.get(at)?));
        let numbers = Numbers::new(size, calls.unwrap_or(0.0) as u64);
        if total.is_some_and(|label| self.sums.iter().any(|sums| sums.is_total(label, numbers))) {
            self.sums[2] = Sums::default();
            shapes.note(TOTAL, Some(number));
            return Ok(());
        }
        let (source, has_calls) = (header.source, header.position(Role::Calls).is_some());
        let decimal_mark = if self.delimiter == Some(b';') { ',' } else { '.' };
        let row = if is_aligned { row::parse(header, cells, size, decimal_mark) } else { Err(misaligned(line, width)) };
        let shape = match row {
            // A tool's report, like a recording, is not mended by hand.
            Ok(Row { unsupported: Some(cause), .. }) if source != Source::Anyone => {
                shapes.note(&format!("left out, because {cause}"), Some(number));
                return Ok(());
            }
            Ok(Row { unsupported: Some(cause), .. }) => Err(format!("{cause}. Change the type, or remove the row")),
            row => row.map(|row| self.shape(row, number, shapes)),
        };
        if let Some(label) = total.filter(|_| self.sums[1].is_empty()) {
            self.sums[1..].iter_mut().for_each(|sums| sums.add(numbers));
            // The shape takes its place in the order now, in case it is one.
            shape.iter().try_for_each(|shape| shapes.calls_of(shape.clone()).map(drop))?;
            self.top = Some((label, numbers, shape, number));
            return Ok(());
        }
        self.sums.iter_mut().for_each(|sums| sums.add(numbers));
        if total == Some(TotalLabel::Plain) {
            shapes.note(NO_TOTAL, Some(number));
        }
        match source {
            // A benchmark has a row for each kernel that it tried, and those are not calls.
            Source::Cutlass | Source::Hipblaslt if !has_calls => shapes.calls_of(shape?).map(|calls| *calls = 1),
            _ => shapes.add(shape?),
        }
    }

    /// Applies a row's leading dimensions, and notes what of the row is not run.
    fn shape(
        &mut self,
        Row { mut shape, leading, has_epilogue, .. }: Row,
        line: usize,
        shapes: &mut Collector,
    ) -> Shape {
        if has_epilogue {
            shapes.note(NO_EPILOGUE, Some(line));
        }
        if shape.turns_on(&axes::GROUPS) {
            shapes.note("run as a grouped GEMM, because of the column groups", Some(line));
        }
        if leading != [None; 3] {
            let layouts =
                [Layout::Row, Layout::Col].map(|it| Some(it).filter(|&it| shape.layout.is_none_or(|own| own == it)));
            let [by_rows, by_columns] = layouts.map(|layout| shape.paddings(layout?, leading));
            let pads = [by_rows, by_columns].map(|paddings| shape.with_paddings(&paddings?).map(|it| it.pad));
            self.is_column_major |=
                shape.layout.is_none() && shape.transpose.is_some() && matches!(pads, [None, Some(_)]);
            match pads {
                [Some(None), _] | [_, Some(None)] => {}
                [Some(pad), Some(other)] if pad == other => shape.pad = pad,
                // The padding is only that of the file in the layout that it was worked out for.
                [Some(pad), None] => (shape.pad, shape.layout) = (pad, Some(Layout::Row)),
                [None, Some(pad)] => (shape.pad, shape.layout) = (pad, Some(Layout::Col)),
                _ => shapes.note(UNEVEN_PADDING, Some(line)),
            }
        }
        shape
    }

    pub fn finish(self, mut shapes: Collector) -> Result<ShapeList, FileError> {
        let at_top = |message| FileError::at(self.first_lines.first().copied().unwrap_or(1), message);
        let Some(header) = self.header else {
            let others = "or name a cuBLASLt log, a PyTorch profiler trace or a TunableOp file";
            return Err(at_top(format!("no header names the columns m, n and k. Add one, {others}")));
        };
        match self.top {
            Some((label, numbers, _, line)) if self.sums[0].is_total(label, numbers) => shapes.note(TOTAL, Some(line)),
            Some((label, _, shape, line)) => {
                shape.and_then(|it| shapes.add(it)).map_err(|it| FileError::at(line, it))?;
                if label == TotalLabel::Plain {
                    shapes.note(NO_TOTAL, Some(line));
                }
            }
            None => {}
        }
        let format = match header.source {
            Source::Anyone => "a table",
            Source::Cutlass => "the CUTLASS profiler's table",
            Source::Hipblaslt => "hipblaslt-bench's table",
        };
        let mut list = shapes.finish(format, "Add a shape").map_err(|error| at_top(error.message))?;
        let ignored = header.columns.iter().filter(|it| it.role.is_unused());
        list.ignored_columns = ignored.filter(|it| !it.heading.is_empty()).map(|it| quoted(&it.heading)).collect();
        if self.is_column_major {
            list.shapes.iter_mut().for_each(|shape| shape.layout = shape.layout.or(Some(Layout::Col)));
            list.notes
                .push("the shapes are run column-major, because the leading dimensions fit no other layout".into());
        }
        Ok(list)
    }
}

/// The cells of a row's m, n and k.
fn extents<'a>(header: &Header, cells: &[&'a str]) -> impl Iterator<Item = &'a str> {
    (0..3).filter_map(|axis| cells.get(header.position(Role::Extent(axis))?).copied())
}

/// What a row's name says about its being a total. A later cell of text is a remark, unless it is plainly `Total`.
fn total_label(cells: &[&str], previous_row: &str) -> Option<TotalLabel> {
    let is_plain = |text: &str| TotalLabel::of(text) == Some(TotalLabel::Plain);
    let mut texts = cells.iter().filter(|cell| cell.contains(|c: char| c.is_alphabetic() || c == '∑'));
    let name = texts.next()?;
    // A spreadsheet names a subtotal after its group, as in `mlp Total`.
    let is_subtotal = name.rsplit_once(' ').is_some_and(|(group, last)| is_plain(last) && previous_row.contains(group));
    if is_subtotal || texts.any(|text| is_plain(text)) { Some(TotalLabel::Plain) } else { TotalLabel::of(name) }
}

/// Whether a row that has no valid size sums up the others. A layer named `sum` with one bad extent does not.
fn is_summary(label: TotalLabel, header: &Header, cells: &[&str]) -> bool {
    let wholes = extents(header, cells).filter(|cell| cell.parse::<u64>().is_ok()).count();
    let are_positive = extents(header, cells).all(|cell| files::real(cell).is_some_and(|mean| mean >= 1.0));
    label == TotalLabel::Plain || wholes < 2 || label == TotalLabel::Mean && are_positive
}

fn misaligned(line: &Line, width: usize) -> String {
    let cure = "Fill it up, remove thousands separators, or quote text that has the delimiter in it";
    format!("this row has {}, and the header {width}. {cure}", count(line.cells.len(), "cell"))
}
