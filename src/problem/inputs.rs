//! Input distributions, and the seeded generation of A, B and C.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::random::Key;
use super::{DType, Matrix, Op, Place, Precision, Problem, Role, Run, Storage, Value, Weights, pow2};
use crate::text::{number, rounded};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Distribution {
    Normal,
    Uniform {
        low: f64,
        high: f64,
    },
    /// Both ends included.
    Integers {
        low: i64,
        high: i64,
    },
    /// Random signs, and magnitudes over as many orders of magnitude as the data type and its products allow.
    Wide,
    Ones,
    Identity,
    /// A matrix from a file: A or B as stored, before any transpose, or the initial C.
    File(Arc<Matrix>),
}

impl Distribution {
    pub fn is_file(&self) -> bool {
        matches!(self, Self::File(_))
    }

    /// The number of different matrices in a file, and 1 for any other distribution.
    pub fn matrices(&self) -> usize {
        if let Self::File(matrix) = self { matrix.shape[0] } else { 1 }
    }

    /// The text that stands for this distribution in a point's id. It must never change.
    fn id(&self) -> String {
        match self {
            Self::Normal => "normal".to_owned(),
            Self::Uniform { low, high } => format!("uniform {} {}", low.to_bits(), high.to_bits()),
            Self::Integers { low, high } => format!("integers {low} {high}"),
            Self::Wide => "wide".to_owned(),
            Self::Ones => "ones".to_owned(),
            Self::Identity => "identity".to_owned(),
            Self::File(matrix) => format!("file {:032x}", matrix.hash),
        }
    }

    /// Explains why `dtype` cannot hold this distribution's values, or returns None if it can.
    pub(super) fn skip_reason(&self, dtype: DType) -> Option<String> {
        let (low, high) = match *self {
            Self::Uniform { low, high } => (low, high),
            Self::Integers { low, high } => (low as f64, high as f64),
            Self::File(ref matrix) => return matrix.skip_reason(dtype),
            _ => return None,
        };
        let largest = low.abs().max(high.abs());
        if largest > 0.0 && dtype.round(largest.into()) == Value::ZERO {
            return Some(format!("the inputs `{self}` all round to 0 in {dtype}. Widen the range"));
        }
        (low < dtype.min() || high > dtype.max()).then(|| {
            let (min, max) = (rounded(dtype.min(), 10), rounded(dtype.max(), 10));
            format!("the inputs `{self}` do not fit {dtype}, which holds {min}..{max}. Narrow the range")
        })
    }

    /// No real or imaginary part lies outside this range.
    pub fn range(&self, dtype: DType) -> [f64; 2] {
        match *self {
            Self::Normal => [-Key::LARGEST_NORMAL, Key::LARGEST_NORMAL],
            Self::Uniform { low, high } => [low, high],
            Self::Integers { low, high } => [low as f64, high as f64],
            Self::Wide => [-1.0, 1.0].map(|sign| sign * pow2(Self::wide_exponents(dtype).end)),
            Self::Ones => [1.0, 1.0],
            Self::Identity => [0.0, 1.0],
            Self::File(ref matrix) => matrix.range,
        }
    }

    /// The binary exponents of `wide` inputs.
    pub fn wide_exponents(dtype: DType) -> Range<i32> {
        match dtype {
            DType::F16 | DType::E5m2 => -14..4,
            DType::E4m3 => -6..7,
            DType::I8 | DType::I32 => 0..6,
            _ => -20..20,
        }
    }

    fn draw(&self, key: Key, dtype: DType) -> f64 {
        match *self {
            Self::Normal => key.normal(),
            Self::Uniform { low, high } => low * (1.0 - key.unit()) + high * key.unit(),
            Self::Integers { low, high } => {
                low.wrapping_add(key.below((high.abs_diff(low) as usize).saturating_add(1)) as i64) as f64
            }
            Self::Wide => {
                let exponents = Self::wide_exponents(dtype);
                let exponent = exponents.start + key.at(0).below(exponents.len()) as i32;
                key.sign() * (1.0 + key.unit()) * pow2(exponent)
            }
            Self::Ones | Self::Identity | Self::File(_) => 1.0,
        }
    }
}

impl fmt::Display for Distribution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Normal => f.write_str("normal"),
            Self::Uniform { low, high } => write!(f, "uniform {}..{}", number(low), number(high)),
            Self::Integers { low, high } => write!(f, "integers {low}..{high}"),
            Self::Wide => f.write_str("wide"),
            Self::Ones => f.write_str("ones"),
            Self::Identity => f.write_str("identity"),
            Self::File(ref matrix) => f.write_str(&matrix.name),
        }
    }
}

/// The distributions of op(A), op(B) and the initial C. C is filled only when beta is not 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inputs {
    pub a: Distribution,
    pub b: Distribution,
    pub c: Distribution,
}

impl Inputs {
    pub fn all(distribution: Distribution) -> Self {
        Self { a: distribution.clone(), b: distribution.clone(), c: distribution }
    }

    pub fn default_for(precision: Precision) -> Self {
        Self::all(match precision {
            Precision::I8 => Distribution::Integers { low: -128, high: 127 },
            _ => Distribution::Normal,
        })
    }

    /// The lines of a point's id, for the matrices that differ from `default`.
    pub(super) fn id_lines(&self, default: &Self) -> String {
        let Self { a, b, c } = self;
        let all = [("a", a, &default.a), ("b", b, &default.b), ("c", c, &default.c)];
        all.into_iter()
            .filter(|(_, own, default)| own != default)
            .map(|(key, own, _)| format!("{key}={}\n", own.id()))
            .collect()
    }

    pub fn has_files(&self) -> bool {
        [&self.a, &self.b, &self.c].into_iter().any(Distribution::is_file)
    }
}

impl fmt::Display for Inputs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { a, b, c } = self;
        if a == b && b == c { a.fmt(f) } else { write!(f, "a: {a}; b: {b}; c: {c}") }
    }
}

impl Problem {
    /// The distribution of A, B, C or the bias.
    pub fn distribution(&self, role: Role) -> &Distribution {
        static WHOLE_BIAS: Distribution = Distribution::Integers { low: -1000, high: 1000 };
        static REAL_BIAS: Distribution = Distribution::Normal;
        match role {
            Role::A => &self.inputs.a,
            Role::B => &self.inputs.b,
            Role::C => &self.inputs.c,
            _ if self.output.is_integer() => &WHOLE_BIAS,
            _ => &REAL_BIAS,
        }
    }

    /// The key from which a tensor's elements are drawn, by matrix, row and column.
    pub fn input_key(&self, role: Role) -> Key {
        Key::new(self.seed).at(role.seed_branch())
    }

    /// Fills `bytes` with an operand in its stored layout. A generated element depends only on the seed and on the
    /// element's position, so layouts, transposes, padding and thread counts do not change the matrix.
    pub fn generate(&self, role: Role, bytes: &mut [u8]) {
        self.generate_from(role, 0, bytes);
    }

    /// Like [`Self::generate`], for a part of the operand that begins at element `first`.
    pub fn generate_from(&self, role: Role, first: usize, bytes: &mut [u8]) {
        let (storage, root) = (self.storage(role), self.input_key(role));
        match (role, self.weights) {
            (Role::Offsets, _) => {
                let offsets = self.offsets();
                storage.fill(first, bytes, |place| f64::from(offsets[place.col]).into())
            }
            (Role::ScaleA | Role::ScaleB | Role::ZeroB | Role::GlobalScaleB, _) => {
                storage.fill(first, bytes, |place| self.generated_scale(role, role.by_vectors(place)).into())
            }
            (Role::B, Some(Weights { format, .. })) => {
                let spread = if self.inputs.b == Distribution::Normal { format.spread() } else { 1.0 };
                let zeros = self.scale_grid(Role::ZeroB);
                self.fill_codes(first, bytes, |place| {
                    let zero = zeros.map_or(0.0, |it| self.generated_scale(Role::ZeroB, it.cell(place.transposed())));
                    format.encode(spread * self.element(role, &storage, root, place).re, zero)
                })
            }
            _ if *self.distribution(role) == Distribution::Normal => {
                storage.fill_runs(first, bytes, |run, bytes| draw_normal(&storage, root, run, bytes))
            }
            _ => storage.fill(first, bytes, |place| self.element(role, &storage, root, place)),
        }
    }

    /// An element of op(A), op(B), C or the bias, before it is rounded.
    #[inline(always)]
    fn element(&self, role: Role, storage: &Storage, root: Key, place: Place) -> Value {
        let dtype = storage.dtype;
        match self.distribution(role) {
            Distribution::File(matrix) if self.op(role) == Op::N => matrix.get(place),
            // The file holds the stored matrix, so the op is applied to it.
            Distribution::File(matrix) => storage.as_stored(matrix.get(place.transposed())),
            Distribution::Ones => Value::ONE,
            Distribution::Identity => f64::from(place.row == place.col).into(),
            distribution => {
                let key = root.at(place.batch).at(place.row).at(place.col);
                let imaginary = if dtype.is_complex() { distribution.draw(key.at(1), dtype) } else { 0.0 };
                Value::new(distribution.draw(key, dtype), imaginary)
            }
        }
    }
}

/// The commonest distribution has loops of its own, free of branches, which are compiled for each width of SIMD.
#[multiversion::multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn draw_normal(storage: &Storage, root: Key, run: &Run, bytes: &mut [u8]) {
    let (matrix, mut parts) = (root.at(run.batch), [[0.0; Run::LONGEST]; 2]);
    let (line, mut keys) = (matrix.at(run.line), [matrix; Run::LONGEST]);
    let keys = &mut keys[..run.len];
    for (i, key) in keys.iter_mut().enumerate() {
        *key = if storage.by_rows { line.at(run.start + i) } else { matrix.at(run.start + i).at(run.line) };
    }
    for (value, key) in parts[0].iter_mut().zip(&*keys) {
        *value = key.normal();
    }
    if storage.dtype.is_complex() {
        for (value, key) in parts[1].iter_mut().zip(&*keys) {
            *value = key.at(1).normal();
        }
    }
    storage.dtype.encode(bytes, |i| storage.as_stored(Value::new(parts[0][i], parts[1][i])));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::problem::{Layout, Op, Size, Transpose};

    fn element(problem: &Problem, place: Place) -> Value {
        let storage = problem.storage(Role::A);
        let mut bytes = vec![0; storage.bytes().length()];
        problem.generate(Role::A, &mut bytes);
        storage.get(&bytes, place)
    }

    #[test]
    fn layout_transposes_and_padding_do_not_change_the_matrix() {
        let plain = Problem { batch: 2, ..Problem::new(Size::new(5, 6, 7), Precision::Cf32) };
        let transpose = Transpose { a: Op::C, b: Op::T };
        let place = Place { batch: 1, row: 3, col: 6 };
        for layout in [Layout::Row, Layout::Col] {
            assert_eq!(element(&plain, place), element(&Problem { layout, transpose, pad: 3, ..plain.clone() }, place));
        }
        assert_ne!(element(&plain, place), element(&Problem { seed: 2, ..plain.clone() }, place));
    }

    #[test]
    fn a_seed_gives_the_same_values_in_every_release() {
        let kinds = [
            Distribution::Normal,
            Distribution::Uniform { low: 0.0, high: 10.0 },
            Distribution::Integers { low: -100, high: 100 },
            Distribution::Wide,
        ];
        let values = kinds.map(|kind| {
            let problem = Problem { inputs: Inputs::all(kind), ..Problem::new(Size::new(2, 2, 2), Precision::F64) };
            element(&problem, Place { batch: 0, row: 1, col: 1 }).re
        });
        assert_eq!(values, [-0.48292319324778266, 9.025946022655551, 81.0, -7.61037840906222]);
    }
}
