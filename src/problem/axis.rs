//! The `Axis` type, which describes one sweepable property of a problem. The axes themselves are in `axes.rs`.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::Problem;
use crate::text::Words;

pub struct Axis {
    /// The name of the axis's CSV column. `--only` and a point's id use the same name.
    pub column: &'static str,
    /// The keys that set the axis in a job file, the main spelling first.
    pub keys: &'static [&'static str],
    /// The plural noun that messages use for the axis's values, such as "layouts".
    pub plural: &'static str,
    /// The description in the JSON Schema, which an editor shows for the key.
    pub description: &'static str,
    pub domain: Domain,
    /// Formats a problem's value on this axis as a CSV cell.
    pub cell: fn(&Problem) -> String,
    pub(super) texts: AxisTexts,
}

/// How an axis appears in ids, tables and `--only`.
pub(super) struct AxisTexts {
    /// Returns the lines that the axis adds to the text from which a point's id is hashed. A new axis must add none at
    /// its default value, and the lines must never change once released.
    pub id: fn(&Problem, &Axis) -> String,
    /// Formats a non-default value for tables, given the column's name and the CSV cell.
    pub label: fn(&str, &str) -> String,
    /// Turns the value of an `--only` option into the cell that it must match.
    pub filter: fn(&str) -> Result<String, String>,
}

/// The values that a job file may give an axis, and how each is put into a problem.
pub enum Domain {
    /// Whole numbers, and ranges of them.
    Whole {
        limits: RangeInclusive<u64>,
        set: fn(&mut Problem, u64),
    },
    Real {
        set: fn(&mut Problem, f64),
    },
    Word {
        syntax: fn() -> Syntax,
        parse: fn(&str) -> Result<AxisValue, String>,
    },
    /// Distributions and files, which the job reader loads.
    Inputs,
}

/// How the JSON Schema describes the words that an axis accepts.
pub enum Syntax {
    OneOf(Vec<&'static str>),
    Pattern(&'static str),
    WholeOrPattern(&'static str),
    Boolean,
}

impl Syntax {
    pub fn one_of<T>(words: Words<T>) -> Self {
        Self::OneOf(words.iter().flat_map(|(_, spellings)| spellings.iter().copied()).collect())
    }
}

/// One value of an axis, stored as a function that sets the value in a problem.
#[derive(Clone)]
pub struct AxisValue(Arc<dyn Fn(&mut Problem) + Send + Sync>);

impl AxisValue {
    pub fn new<T: Clone + Send + Sync + 'static>(value: T, set: fn(&mut Problem, T)) -> Self {
        Self(Arc::new(move |problem| set(problem, value.clone())))
    }

    /// Returns a copy of `problem` with this value set.
    pub fn applied_to(&self, problem: &Problem) -> Problem {
        let mut changed = problem.clone();
        self.0(&mut changed);
        changed
    }
}

impl fmt::Debug for AxisValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("AxisValue")
    }
}

impl PartialEq for Axis {
    fn eq(&self, other: &Self) -> bool {
        self.column == other.column
    }
}

impl AxisTexts {
    pub const DEFAULT: Self = Self {
        id: |problem, axis| axis.id_line(problem, axis.cell),
        label: |column, cell| format!("{column} {cell}"),
        filter: |text| Ok(text.into()),
    };
}

impl Axis {
    /// Turns the value of an `--only` option into the cell that it must match.
    pub fn filter(&self, text: &str) -> Result<String, String> {
        (self.texts.filter)(text)
    }

    /// Parses a value of an axis whose values are words.
    pub fn parse(&self, text: &str) -> Result<AxisValue, String> {
        let Domain::Word { parse, .. } = self.domain else { return Err(format!("{} takes no words", self.column)) };
        parse(text)
    }

    /// Whether the problem has the value that it would have if its job did not name this axis.
    pub fn is_default(&self, problem: &Problem) -> bool {
        (self.cell)(problem) == (self.cell)(&problem.plain())
    }

    pub fn id_lines(&self, problem: &Problem) -> String {
        (self.texts.id)(problem, self)
    }

    /// Returns the id line `column=value`, or an empty string if the problem has the default value.
    pub(super) fn id_line<T: fmt::Display + PartialEq>(&self, problem: &Problem, value: fn(&Problem) -> T) -> String {
        let own = value(problem);
        if own == value(&problem.plain()) { String::new() } else { format!("{}={own}\n", self.column) }
    }

    /// Returns the label that tables show for `cell`. Returns None if the default problem `plain` has the same value,
    /// or if the cell is empty, as it is in a CSV that was written before the axis existed.
    pub fn label(&self, cell: &str, plain: &Problem) -> Option<String> {
        (!cell.is_empty() && cell != (self.cell)(plain)).then(|| (self.texts.label)(self.column, cell))
    }
}
