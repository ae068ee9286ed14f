//! `--only COLUMN=VALUE`: which points of a plan run.

use std::str::FromStr;

use super::{Plan, Point};
use crate::gemm::number;

/// A point's cell in a column, as the job asked for it.
type Cell = fn(&Plan, Point) -> String;

const COLUMNS: &[(&str, Cell)] = &[
    ("job", |plan, point| plan.jobs[point.job].name.clone()),
    ("backend", |plan, point| plan.variants[point.variant].backend.clone()),
    ("precision", |plan, point| plan.problems[point.problem].precision.to_string()),
    ("size", |plan, point| plan.problems[point.problem].size.to_string()),
    ("m", |plan, point| plan.problems[point.problem].size.m.to_string()),
    ("n", |plan, point| plan.problems[point.problem].size.n.to_string()),
    ("k", |plan, point| plan.problems[point.problem].size.k.to_string()),
    ("tile", |plan, point| plan.variants[point.variant].tile.map(|tile| tile.to_string()).unwrap_or_default()),
    ("layout", |plan, point| plan.problems[point.problem].layout.to_string()),
    ("transpose", |plan, point| plan.problems[point.problem].transpose.to_string()),
    ("alpha", |plan, point| number(plan.problems[point.problem].alpha)),
    ("beta", |plan, point| number(plan.problems[point.problem].beta)),
    ("batch", |plan, point| plan.problems[point.problem].batch.to_string()),
    ("pad", |plan, point| plan.problems[point.problem].pad.to_string()),
    ("output", |plan, point| plan.problems[point.problem].output.to_string()),
    ("input", |plan, point| plan.problems[point.problem].inputs.to_string()),
    ("seed", |plan, point| plan.problems[point.problem].seed.to_string()),
    ("in_place", |plan, point| plan.problems[point.problem].in_place.to_string()),
    ("params", |plan, point| plan.variants[point.variant].params.to_string()),
    ("point_id", |plan, point| plan.point_id(point)),
];

#[derive(Clone, Debug)]
pub struct Filter {
    /// An index into `COLUMNS`.
    column: usize,
    value: String,
}

impl FromStr for Filter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, value) = text.split_once('=').ok_or("write it as COLUMN=VALUE, such as backend=cublas")?;
        let (name, value) = (name.trim().to_lowercase(), value.trim());
        let is_named = |(known, _): &(&str, Cell)| name == *known || name.strip_suffix('s') == Some(known);
        let column = COLUMNS.iter().position(is_named).ok_or_else(|| {
            let known: Vec<_> = COLUMNS.iter().map(|(known, _)| *known).collect();
            format!("points are not chosen by `{name}`. Use one of {}", known.join(", "))
        })?;
        if value.contains(',') && !matches!(COLUMNS[column].0, "job" | "params" | "input") {
            return Err(format!("it takes one value. Repeat it for more: --only {name}=A --only {name}=B"));
        }
        let extents = || value.replace(' ', "").replace('×', "x").to_lowercase();
        let value = match COLUMNS[column].0 {
            "precision" => crate::job::precision(value)?.to_string(),
            "size" if !extents().contains('x') => format!("{value}x{value}x{value}"),
            "size" | "tile" => extents(),
            "alpha" | "beta" => value.parse().map_or(value.into(), number),
            _ => value.into(),
        };
        Ok(Self { column, value })
    }
}

impl Filter {
    fn admits(&self, plan: &Plan, point: Point) -> bool {
        let (name, cell) = COLUMNS[self.column];
        let cell = cell(plan, point);
        match name {
            "params" => self.value.split(' ').all(|wanted| format!(" {cell} ").contains(&format!(" {wanted} "))),
            _ => cell.eq_ignore_ascii_case(&self.value),
        }
    }
}

impl Plan {
    /// Keeps the points that, in each filtered column, have one of the values given for it.
    pub fn select(&mut self, filters: &[Filter]) -> Result<(), String> {
        for (column, (name, cell)) in COLUMNS.iter().enumerate() {
            let choices: Vec<&Filter> = filters.iter().filter(|filter| filter.column == column).collect();
            // A value that matches nothing is a typo, even beside one that does.
            if let Some(unmatched) =
                choices.iter().find(|filter| !self.points.iter().any(|&point| filter.admits(self, point)))
            {
                let mut present: Vec<String> = Vec::new();
                for value in self.points.iter().map(|&point| cell(self, point)).filter(|value| !value.is_empty()) {
                    if present.len() < 12 && !present.contains(&value) {
                        present.push(value);
                    }
                }
                let present =
                    if present.is_empty() { "The job sets none".into() } else { format!("Try {}", present.join(", ")) };
                return Err(format!("--only {name}={} leaves no point. {present}", unmatched.value));
            }
            if !choices.is_empty() {
                self.keep(|plan, point| choices.iter().any(|filter| filter.admits(plan, point)));
            }
        }
        self.renumber();
        Ok(())
    }
}
