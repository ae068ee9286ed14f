//! Random problems for the property tests.

use gemm_runner::problem::{DType, Distribution, Inputs, Layout, Op, Precision, Problem, Size, Transpose};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

/// The same cases on every run. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` ask for more, or for others.
pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_global_rejects: u32::MAX,
        ..ProptestConfig::default()
    }
}

/// Small in every direction, or a few long sums.
pub fn small_sizes() -> impl Strategy<Value = Size> {
    prop_oneof![6 => (1..12usize, 1..12usize, 1..80usize), 1 => (1..4usize, 1..4usize, 80..3000usize)]
        .prop_map(|(m, n, k)| Size::new(m, n, k))
}

/// Magnitudes whose products lie anywhere from below the smallest number of `dtype` to beyond its largest.
fn scales(dtype: DType) -> impl Strategy<Value = f64> {
    prop_oneof![-1.1..1.0, -0.6..-0.45, 0.45..0.51].prop_map(move |power: f64| dtype.max().powf(power))
}

fn distributions(dtype: DType) -> impl Strategy<Value = Distribution> {
    let uniform = |low, high| Distribution::Uniform { low, high };
    let narrow = 1000f64.min(dtype.max() / 2.0);
    let usual = vec![
        Distribution::Normal,
        Distribution::Wide,
        Distribution::Ones,
        Distribution::Identity,
        Distribution::Integers { low: -3, high: 3 },
        Distribution::Integers { low: 0, high: 100 },
        Distribution::Integers { low: 0, high: 0 },
        uniform(-1.0, 1.0),
        uniform(0.0, 10.0),
        uniform(narrow, narrow + 0.001),
        uniform(0.1, 0.11),
    ];
    let scaled = (scales(dtype), select(&[-1.0, 0.0, 0.999])).prop_map(move |(top, low)| uniform(low * top, top));
    prop_oneof![3 => select(usual), 1 => scaled]
}

fn inputs(dtype: DType) -> impl Strategy<Value = Inputs> {
    let one = || distributions(dtype);
    prop_oneof![one().prop_map(Inputs::all), (one(), one(), one()).prop_map(|(a, b, c)| Inputs { a, b, c })]
}

fn scalars(precision: Precision, usual: f64) -> impl Strategy<Value = f64> {
    let others: &[f64] =
        if precision == Precision::I8 { &[0.0, 1.0, -1.0, 3.0] } else { &[0.0, 1.0, -1.0, 0.3, -2.5, 1e-9, 1e4] };
    prop_oneof![Just(usual), select(others)]
}

/// Every axis of a job file at once.
pub fn problems(sizes: impl Strategy<Value = Size>) -> impl Strategy<Value = Problem> {
    let ops = || select(&[Op::N, Op::T, Op::C]);
    let numbers = select(&Precision::ALL).prop_flat_map(|precision| {
        let wide = if precision.is_narrow_float() { DType::F32 } else { precision.default_output() };
        let outputs = select(vec![precision.default_output(), wide]);
        (Just(precision), outputs, scalars(precision, 1.0), scalars(precision, 0.0), inputs(precision.input()))
    });
    let arrangements = (select(&[Layout::Row, Layout::Col]), ops(), ops(), 1..4usize, 0..4usize);
    (sizes, numbers, arrangements, any::<u64>()).prop_map(
        |(size, (precision, output, alpha, beta, inputs), (layout, a, b, batch, pad), seed)| Problem {
            output,
            layout,
            transpose: Transpose { a, b },
            alpha,
            beta,
            batch,
            pad,
            inputs,
            seed,
            ..Problem::new(size, precision)
        },
    )
}
