//! Gathers evidence about a wrong result: which rows and columns are wrong, a map of the errors, and a sample of the
//! wrong elements.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64};

use rayon::prelude::*;

use super::describe::{against_tiles, indices, place, value};
use crate::outcome::PointError;
use crate::problem::random::Key;
use crate::problem::{Place, Problem, Role, Run, Storage};
use crate::verify::compare::{ErrorTally, Miss};
use crate::verify::kernel_under_test::Matrices;
use crate::verify::test_case::{Expected, TestCase, TestCaseKind};

/// The number of wrong elements that are sampled. A hypothesis must reproduce all of them.
const SAMPLES: usize = 16;

/// The largest number of cells along each side of the error map.
const MAP_SIDE: usize = 512;

/// What a cell of the error map shows. If its elements have different marks, the highest mark wins.
#[derive(Clone, Copy)]
pub enum Mark {
    Wrong = 1,
    NotFinite,
    Unwritten,
}

pub struct Evidence {
    pub tally: ErrorTally,
    /// A pseudo-random sample of the wrong elements.
    pub samples: Vec<Miss>,
    /// The evidence as text for a message: "784 of 10000 elements are wrong, within rows... The first, at..., is...".
    pub facts: String,
    /// The error map: C scaled down to a row-major grid of cells, each 0 or a [`Mark`]. All the matrices of a batch
    /// share the same cells.
    pub map: Vec<u8>,
    pub map_size: [usize; 2],
}

/// Keeps at most `SAMPLES` of the wrong elements. The choice is seeded, so that the message is the same on every run.
fn subsample(c: &Storage, misses: &mut Vec<Miss>) {
    misses.sort_by_cached_key(|miss| Key::new(0).at(c.index(miss.place)).bits());
    misses.truncate(SAMPLES);
}

impl Evidence {
    pub fn gather(
        matrices: &mut dyn Matrices,
        problem: &Problem,
        case: &dyn TestCase,
        tally: ErrorTally,
        tile_sides: &[usize],
    ) -> Result<Self, PointError> {
        case.job().map(|job| job.fetch_reference(matrices)).transpose()?;
        let c = problem.storage(Role::C);
        let (dtype, map_size) = (c.dtype, [c.rows.min(MAP_SIDE), c.cols.min(MAP_SIDE)]);
        let counts = [c.rows, c.cols].map(|extent| (0..extent).map(|_| AtomicU64::new(0)).collect::<Vec<_>>());
        let map: Vec<AtomicU8> = (0..map_size[0] * map_size[1]).map(|_| AtomicU8::new(0)).collect();
        let note = |Place { row, col, .. }: Place, mark: Mark| {
            counts[0][row].fetch_add(1, Relaxed);
            counts[1][col].fetch_add(1, Relaxed);
            let cell = &map[row * map_size[0] / c.rows * map_size[1] + col * map_size[1] / c.cols];
            if cell.load(Relaxed) < mark as u8 {
                cell.fetch_max(mark as u8, Relaxed);
            }
        };
        // About one in `sparseness` of the wrong elements becomes a candidate for the sample.
        let sparseness = (tally.misses as usize / (8 * SAMPLES)).max(1);
        let mut samples = Vec::new();
        matrices.read(Role::C, &mut |first, bytes| {
            samples.par_extend(bytes.par_chunks(dtype.bytes(Storage::BLOCK)).enumerate().flat_map_iter(
                |(block_index, block)| {
                    let (mut picked, mut answer) = (Vec::new(), [Expected::default(); Run::LONGEST]);
                    for (run, range) in
                        c.runs(first + block_index * Storage::BLOCK, block.len()).filter(|(run, _)| !run.is_padding)
                    {
                        case.expect(&run, &mut answer[..run.len]);
                        dtype.decode(&block[range.clone()], |i, actual| {
                            if !answer[i].admits(actual) {
                                let is_unwritten =
                                    dtype.is_poison(&block[range.start + dtype.bytes(i)..][..dtype.bytes(1)]);
                                let place = run.place(i);
                                note(
                                    place,
                                    if is_unwritten {
                                        Mark::Unwritten
                                    } else if actual.is_finite() {
                                        Mark::Wrong
                                    } else {
                                        Mark::NotFinite
                                    },
                                );
                                if Key::new(1).at(c.index(place)).below(sparseness) == 0 {
                                    picked.push(Miss { place, expected: answer[i], actual });
                                }
                            }
                        });
                    }
                    picked
                },
            ));
        })?;
        subsample(&c, &mut samples);
        let counts = counts.map(|counts| counts.into_iter().map(AtomicU64::into_inner).collect());
        let facts = facts(problem, case.kind(), &tally, &counts, tile_sides);
        Ok(Self { tally, samples, facts, map: map.into_iter().map(AtomicU8::into_inner).collect(), map_size })
    }
}

/// Describes where the wrong elements are. `counts` has the number of wrong elements in each row and in each column.
fn location(problem: &Problem, misses: u64, counts: &[Vec<u64>; 2], tile_sides: &[usize]) -> String {
    const NOUNS: [&str; 2] = ["row", "column"];
    let (extents, batch) = ([problem.size.m, problem.size.n], problem.batch);
    let having =
        |axis: usize, least: usize| (0..extents[axis]).filter(|&i| counts[axis][i] >= least as u64).collect::<Vec<_>>();
    let whole = [having(0, extents[1] * batch), having(1, extents[0] * batch)];
    let is_cross = (extents[0] * extents[1] - (extents[0] - whole[0].len()) * (extents[1] - whole[1].len())) * batch
        == misses as usize;
    let sets = if is_cross { whole } else { [having(0, 1), having(1, 1)] };
    let axes = || (0..2).filter(|&axis| (1..extents[axis]).contains(&sets[axis].len()));
    let named: Vec<String> = axes().map(|axis| indices(NOUNS[axis], &sets[axis])).collect();
    let mut tiles: Vec<String> =
        axes().filter_map(|axis| against_tiles(NOUNS[axis], &sets[axis], extents[axis], tile_sides)).collect();
    tiles.dedup();
    let tiles = if tiles.is_empty() { String::new() } else { format!(" ({})", tiles.join("; ")) };
    match () {
        () if misses == 1 || named.is_empty() => String::new(),
        () if is_cross => format!(": all of {}{tiles}", named.join(" and ")),
        () => format!(", within {}{tiles}", named.join(" and ")),
    }
}

fn facts(
    problem: &Problem,
    kind: TestCaseKind,
    tally: &ErrorTally,
    counts: &[Vec<u64>; 2],
    tile_sides: &[usize],
) -> String {
    let Some(Miss { place: at, expected, actual }) = tally.first else { return String::new() };
    let inputs = match kind {
        TestCaseKind::Exactness | TestCaseKind::MirroredExactness => {
            "On inputs of 1 and -1, where the answer is exact, ".into()
        }
        TestCaseKind::Precision(full) => format!("On inputs that copy elements of {full} to C, "),
        TestCaseKind::Range(full) => format!("On inputs that copy very large and very small elements of {full} to C, "),
        TestCaseKind::OneSign(_) => "On inputs of one sign, where every partial sum is exact, ".into(),
        TestCaseKind::Index(_) if problem.is_quantized() => {
            "On small whole numbers with powers of two as scales".to_owned()
                + if problem.groups.is_some() { " and groups of other sizes, " } else { ", " }
        }
        TestCaseKind::Index(_) => "On inputs of 1 and -1, with groups of other sizes, ".into(),
        TestCaseKind::Job => String::new(),
    };
    let digits = if problem.output.digits() > 31 { 17 } else { 9 };
    let actual =
        if tally.unwritten == tally.misses { "is not written".into() } else { format!("is {}", value(actual, digits)) };
    let expected =
        if expected.is_known() { format!(" and should be {}", value(expected.value, digits)) } else { String::new() };
    let (misses, all) = (
        tally.misses,
        if tally.first.is_some_and(|miss| miss.actual.is_finite()) { tally.checked as f64 } else { problem.outputs() },
    );
    let (location, at) = (location(problem, misses, counts, tile_sides), place(problem, at));
    match misses {
        1 => format!("{inputs}1 of {all} elements is wrong: {at} {actual}{expected}"),
        _ => format!("{inputs}{misses} of {all} elements are wrong{location}. The first, at {at}, {actual}{expected}"),
    }
}
