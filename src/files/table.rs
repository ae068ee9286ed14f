//! Delimited text as people save it. This is the one reader of tables: it finds the delimiter and
//! gives the cells, and leaves their meaning to the caller.

use std::ops::ControlFlow;

use super::Flaw;

/// Lines that the delimiter is judged from.
const SAMPLE: usize = 200;

pub struct Table<'a> {
    text: &'a str,
    /// None for runs of spaces.
    pub delimiter: Option<u8>,
}

/// A line that is not blank.
pub struct Line<'a> {
    pub number: usize,
    /// Trimmed, and without the empty ones at the end.
    pub cells: &'a [&'a str],
    /// A comment comes without its mark: NumPy writes headers that way.
    pub is_comment: bool,
}

/// What follows the mark of a comment. A spreadsheet's error value is none.
fn comment(line: &str) -> Option<&str> {
    let is_error = ["#N/A", "#DIV/", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!", "#NV"]
        .iter()
        .any(|error| line.starts_with(error));
    ["#", "%", "//"].iter().find_map(|mark| line.strip_prefix(mark)).filter(|_| !is_error)
}

/// The delimiter that a line by itself suggests.
fn vote(line: &str) -> Option<u8> {
    let unquoted: String = line.split('"').step_by(2).collect::<Vec<_>>().join("x");
    let words = || unquoted.split_whitespace();
    // `1,5 2,5` is two numbers.
    let is_decimal =
        |word: &str| !word.ends_with(',') && !word.starts_with(',') && super::number::parse(word).is_some();
    let is_spaced = words().nth(1).is_some() && words().take(SAMPLE).all(is_decimal);
    let is_tab_padded = unquoted.contains(",\t") || unquoted.contains(";\t");
    [b'\t', b';', b'|', b',']
        .into_iter()
        .find(|&it| unquoted.as_bytes().contains(&it) && !(it == b',' && is_spaced || it == b'\t' && is_tab_padded))
}

impl<'a> Table<'a> {
    pub fn new(text: &'a str) -> Self {
        // Excel's way to name the delimiter.
        if let Some(&[delimiter]) = text.lines().next().and_then(|line| line.strip_prefix("sep=")).map(str::as_bytes) {
            return Self { text: &text[5..], delimiter: Some(delimiter) };
        }
        let lines = text
            .lines()
            .map(str::trim)
            .filter(|line| line.contains(|c: char| c.is_ascii_digit()) && comment(line).is_none());
        let votes: Vec<_> = lines.take(SAMPLE).map(vote).collect();
        // Of equals the last wins, since titles come first.
        let count = |candidate: &&Option<u8>| votes.iter().filter(|vote| vote == candidate).count();
        Self { text, delimiter: votes.iter().max_by_key(count).copied().flatten() }
    }

    /// Hands each line to `visit`, until it breaks off or fails.
    pub fn read(&self, mut visit: impl FnMut(Line) -> Result<ControlFlow<()>, Flaw>) -> Result<(), Flaw> {
        let mut lines = (1..).zip(self.text.lines());
        while let Some((number, line)) = lines.next() {
            let (line, is_comment) = comment(line.trim_start()).map_or((line, false), |rest| (rest, true));
            let (mut joined, record);
            let mut cells: Vec<&str> = match self.delimiter {
                _ if line.contains('"') && !is_comment => {
                    joined = line.to_owned();
                    let mut is_open = self.opens_quote(line);
                    while is_open {
                        let (_, more) = lines
                            .next()
                            .ok_or_else(|| Flaw::at(number, "a quote is never closed. Close it, or remove it"))?;
                        joined.extend([" ", more]);
                        is_open = more.matches('"').count() % 2 == 0;
                    }
                    record = self.unquote(&joined);
                    record.iter().map(str::trim).filter(|cell| self.delimiter.is_some() || !cell.is_empty()).collect()
                }
                Some(delimiter) => line.split(char::from(delimiter)).map(str::trim).collect(),
                None => line.split_whitespace().collect(),
            };
            cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
            if !cells.is_empty() && visit(Line { number, cells: &cells, is_comment })?.is_break() {
                break;
            }
        }
        Ok(())
    }

    /// Whether a quoted cell goes on in the next line. A quote inside a cell, as in `5" disk`, opens nothing.
    fn opens_quote(&self, line: &str) -> bool {
        let starts_cell =
            |at: usize| line[..at].bytes().next_back().is_none_or(|before| before == self.delimiter.unwrap_or(b' '));
        line.matches('"').count() % 2 == 1 && line.match_indices('"').any(|(at, _)| starts_cell(at))
    }

    fn unquote(&self, line: &str) -> csv::StringRecord {
        let delimiter = char::from(self.delimiter.unwrap_or(b' '));
        let line = line.replace(&format!("{delimiter} \""), &format!("{delimiter}\""));
        let mut reader =
            csv::ReaderBuilder::new().has_headers(false).delimiter(delimiter as u8).from_reader(line.as_bytes());
        reader.records().next().and_then(Result::ok).unwrap_or_default()
    }
}
