//! Hypotheses about what a wrong kernel computed instead: a transposed, swapped or conjugated operand, a wrong leading
//! dimension, or a wrong alpha or beta. A hypothesis is accepted only if it reproduces every sampled wrong element.

use super::Finding;
use super::operands::Misreading;
use crate::outcome::Diagnosis;
use crate::problem::{DType, Epilogue, Layout, Place, Problem, Role, Storage, Value};
use crate::text::rounded;
use crate::verify::bound::Bound;
use crate::verify::compare::Miss;
use crate::verify::fused_bound::FusedBound;
use crate::verify::test_case::{Expected, TestCase, modulus};

/// The largest k for which hypotheses are tested. Recomputing longer sums would take too long.
const DEEPEST: usize = 1 << 20;

/// How a kernel may have read an operand: from which tensor, with which row and column strides, and
/// whether it conjugates.
#[derive(Clone, Copy)]
struct Reading {
    role: Role,
    steps: [usize; 2],
    conjugates: bool,
}

/// One hypothesis: how the kernel reads its two operands, and whether it stores C transposed.
#[derive(Clone, Copy)]
struct Guess {
    readings: [Reading; 2],
    stores_transposed: bool,
    misreading: Misreading,
}

/// The inputs of the epilogue and of the error bound for one element of C: the dot product, the sum of its terms'
/// magnitudes, and the old value of C.
pub(super) struct Parts {
    sum: Value,
    magnitude: f64,
    old: Value,
    /// 0 without a bias.
    pub bias: f64,
}

pub struct Hypotheses<'a> {
    pub problem: &'a Problem,
    pub case: &'a dyn TestCase,
    pub samples: &'a [Miss],
    pub accumulator: DType,
    /// Those of the test case.
    pub offsets: Vec<i32>,
}

fn flipped(storage: Storage) -> Storage {
    Storage { by_rows: !storage.by_rows, ..storage }
}

impl<'a> Hypotheses<'a> {
    pub fn new(problem: &'a Problem, case: &'a dyn TestCase, samples: &'a [Miss], accumulator: DType) -> Self {
        let mut offsets = problem.offsets();
        if problem.has(Role::Offsets) {
            case.fill(Role::Offsets, 0, bytemuck::cast_slice_mut(&mut offsets));
        }
        Self { problem, case, samples, accumulator, offsets }
    }

    fn plain(&self) -> Guess {
        let reading = |role| {
            let storage = self.problem.storage(role);
            Reading { role, steps: storage.steps(), conjugates: storage.conjugated }
        };
        Guess { readings: [Role::A, Role::B].map(reading), stores_transposed: false, misreading: Misreading::None }
    }

    /// The test case's value at element `index` of a tensor's memory. None if the index is beyond the tensor.
    pub(super) fn stored(&self, role: Role, index: usize) -> Option<Value> {
        let (storage, mut bytes) = (self.problem.storage(role), [0; size_of::<Value>()]);
        (index < storage.stride() * storage.batch).then(|| {
            self.case.fill(role, index, &mut bytes[..storage.dtype.bytes(1)]);
            storage.dtype.get(&bytes, 0)
        })
    }

    fn parts(&self, guess: Guess, at: Place) -> Option<Parts> {
        let (c, k) = (self.problem.storage(Role::C), self.problem.size.k);
        let (run, _) = flipped(c).runs(c.index(at), c.dtype.bytes(1)).next().filter(|_| k <= DEEPEST)?;
        let Place { batch, row, col } = if guess.stores_transposed { run.place(0) } else { at };
        let read = |operand, Reading { role, steps, conjugates }, place| {
            let stride = self.problem.storage(role).stride();
            let stored = |it: Place| self.stored(role, it.batch * stride + it.row * steps[0] + it.col * steps[1]);
            let value = self.operand((guess.misreading, operand), place, stored)?;
            Some(if conjugates { value.conj() } else { value })
        };
        let of_b = self.matrix_of_b(guess.misreading, Place { batch, row, col })?;
        let old = if !self.case.epilogue().reads_c() { Value::ZERO } else { self.stored(Role::C, c.index(at))? };
        let bias = if self.problem.fusion.has_bias { self.stored(Role::Bias, col)?.re } else { 0.0 };
        let vectors = [Place { batch, row, col: 0 }, Place { batch: of_b, row: col, col: 0 }];
        let [of_bias, of_old] = self.factors_of_addends(guess.misreading, vectors)?;
        let mut parts = Parts { sum: Value::ZERO, magnitude: 0.0, old: old * of_old, bias: bias * of_bias };
        for l in 0..k {
            let term = read(Role::A, guess.readings[0], Place { batch, row, col: l })?
                * read(Role::B, guess.readings[1], Place { batch: of_b, row: l, col })?;
            (parts.sum, parts.magnitude) = (parts.sum + term, parts.magnitude + modulus(term));
        }
        Some(parts)
    }

    /// The parts of each sample, as a right kernel has them.
    pub(super) fn plain_parts(&self) -> Option<Vec<Parts>> {
        self.samples.iter().map(|miss| self.parts(self.plain(), miss.place)).collect()
    }

    /// An element before any bias and activation, with its bound.
    pub(super) fn product(&self, epilogue: Epilogue, parts: &Parts) -> Expected {
        let Epilogue { alpha, beta } = epilogue;
        let bound = Bound::new(&Problem { alpha, beta, ..self.problem.clone() }, self.accumulator);
        let value = epilogue.apply(parts.sum, parts.old);
        Expected { value, bound: bound.of(parts.magnitude, epilogue.addend(parts.old), value) }
    }

    fn gives(&self, epilogue: Epilogue, parts: &Parts, actual: Value) -> bool {
        let fused = FusedBound::new(self.problem, self.accumulator);
        let Expected { value, bound } = fused.activate(fused.add_bias(self.product(epilogue, parts), parts.bias));
        modulus(actual - value) <= 2.0 * bound
    }

    fn reproduces(&self, guess: Guess, miss: &Miss) -> bool {
        self.parts(guess, miss.place).is_some_and(|parts| self.gives(self.case.epilogue(), &parts, miss.actual))
    }

    /// A guess proves nothing if the correct product also matches all the samples within the same doubled bound.
    fn fits_all(&self, fits: impl Fn(&Miss) -> bool) -> bool {
        self.samples.iter().all(fits) && !self.samples.iter().all(|miss| self.reproduces(self.plain(), miss))
    }

    fn fits(&self, guess: Guess) -> bool {
        self.fits_all(|miss| self.reproduces(guess, miss))
    }

    /// Whether each sample is reproduced by one of the misreadings.
    pub(super) fn fits_any(&self, misreadings: &[Misreading]) -> bool {
        self.fits_all(|miss| {
            misreadings.iter().any(|&misreading| self.reproduces(Guess { misreading, ..self.plain() }, miss))
        })
    }

    /// Whether every sampled element still holds the value that C had before the call.
    pub fn is_old_c(&self) -> bool {
        let c = self.problem.storage(Role::C);
        self.case.epilogue().reads_c()
            && self.samples.iter().all(|miss| self.stored(Role::C, c.index(miss.place)) == Some(miss.actual))
    }

    /// Tests the hypotheses that a matrix is transposed, swapped, conjugated or read with a wrong leading dimension.
    pub fn arrangement(&self) -> Option<Finding> {
        self.transposed().or_else(|| self.exchanged()).or_else(|| self.conjugated()).or_else(|| self.strided())
    }

    fn transposed(&self) -> Option<Finding> {
        let other = if self.problem.layout == Layout::Row { "column" } else { "row" };
        // Each entry is a set of matrices that the kernel may treat as transposed. The simplest
        // explanations come first.
        use Role::{A, B, C};
        [&[C][..], &[A], &[B], &[A, B, C], &[A, B], &[A, C], &[B, C]].into_iter().find_map(|roles| {
            let mut guess = Guess { stores_transposed: roles.contains(&C), ..self.plain() };
            for reading in guess.readings.iter_mut().filter(|reading| roles.contains(&reading.role)) {
                reading.steps = flipped(self.problem.storage(reading.role)).steps();
            }
            let names: Vec<String> = roles.iter().map(Role::to_string).collect();
            self.fits(guess).then(|| match roles {
                [C] => Finding::new(
                    Diagnosis::Transposed,
                    "C is stored transposed",
                    "row and column have changed places in the store",
                ),
                [A, B, C] => Finding::new(
                    Diagnosis::Transposed,
                    format!("the kernel is right for {other}-major matrices"),
                    format!(
                        "`layouts: {}` is missing from the kernel and the job, or a and b have changed places",
                        &other[..3]
                    ),
                ),
                _ => Finding::new(
                    Diagnosis::Transposed,
                    format!("the kernel takes {} as transposed", names.join(" and ")),
                    "row and column have changed places in an index, or the kernel's `transposes` are not stated",
                ),
            })
        })
    }

    fn exchanged(&self) -> Option<Finding> {
        let [a, b] = self.plain().readings;
        let guess =
            Guess { readings: [Reading { role: Role::B, ..a }, Reading { role: Role::A, ..b }], ..self.plain() };
        self.fits(guess).then(|| {
            let cause = "the kernel is for the other layout, or a and b have changed places in `args`";
            Finding::new(
                Diagnosis::Transposed,
                "the result is B times A, which is the product of the transposes, transposed",
                cause,
            )
        })
    }

    fn conjugated(&self) -> Option<Finding> {
        let choices = [("A", [true, false]), ("B", [false, true]), ("A and B", [true, true])];
        choices.into_iter().filter(|_| self.problem.precision.is_complex()).find_map(|(name, flips)| {
            let mut guess = self.plain();
            guess.readings.iter_mut().zip(flips).for_each(|(reading, flip)| reading.conjugates ^= flip);
            let what = format!("the imaginary parts of {name} have the wrong sign");
            self.fits(guess).then(|| Finding::new(Diagnosis::Conjugated, what, "a conjugation too many or too few"))
        })
    }

    fn strided(&self) -> Option<Finding> {
        let size = self.problem.size;
        let mut choices =
            (0..2).flat_map(|side| [("m", size.m), ("n", size.n), ("k", size.k)].map(|extent| (side, extent)));
        choices.find_map(|(side, (name, extent))| {
            let mut guess = self.plain();
            let (role, storage) = (guess.readings[side].role, self.problem.storage(guess.readings[side].role));
            guess.readings[side].steps[usize::from(!storage.by_rows)] = extent;
            let what = format!(
                "the kernel steps through {role} by {name} = {extent}, but its lines are {} apart",
                storage.ld()
            );
            self.fits(guess)
                .then(|| Finding::new(Diagnosis::WrongStride, what, "the wrong extent as a leading dimension"))
        })
    }

    /// Tests the hypothesis that the dot products are right, but are scaled with a wrong alpha or beta.
    pub fn scaled(&self) -> Option<Finding> {
        let parts = self.plain_parts()?;
        let Epilogue { alpha, beta } = self.case.epilogue();
        let usual =
            [[1.0, beta], [alpha, 0.0], [alpha, 1.0], [1.0, 0.0], [1.0, 1.0], [alpha, alpha * beta], [beta, alpha]];
        let fits = |&[alpha, beta]: &[f64; 2]| {
            parts.iter().zip(self.samples).all(|(parts, miss)| self.gives(Epilogue { alpha, beta }, parts, miss.actual))
        };
        let fitted = (parts.len() >= 4 && self.problem.fusion.is_none()).then(|| least_squares(&parts, self.samples));
        let factors = usual.into_iter().chain(fitted).find(fits).filter(|_| !fits(&[alpha, beta]))?;
        let show = |[x, y]: [f64; 2]| match (rounded(x, 5), rounded(y, 5)) {
            (x, _) if beta == 0.0 => format!("{x} A B"),
            (x, y) => format!("{x} A B + {y} C"),
        };
        let what = format!("the wrong elements hold {} where {} is due", show(factors), show([alpha, beta]));
        Some(Finding::new(
            Diagnosis::Scaled,
            what,
            "alpha or beta is ignored or applied twice, or each sum is added more than once",
        ))
    }
}

/// Fits the real x and y for which `x * sum + y * old` is nearest to the values that the kernel wrote.
fn least_squares(parts: &[Parts], samples: &[Miss]) -> [f64; 2] {
    let dot = |term: &dyn Fn(&Parts, Value) -> Value| {
        parts.iter().zip(samples).map(|(parts, miss)| term(parts, miss.actual).re).sum::<f64>()
    };
    let (ss, so, oo) =
        (dot(&|p, _| p.sum * p.sum.conj()), dot(&|p, _| p.sum * p.old.conj()), dot(&|p, _| p.old * p.old.conj()));
    let (sa, oa) = (dot(&|p, actual| actual * p.sum.conj()), dot(&|p, actual| actual * p.old.conj()));
    if oo == 0.0 { [sa / ss, 0.0] } else { [sa * oo - oa * so, oa * ss - sa * so].map(|x| x / (ss * oo - so * so)) }
}
