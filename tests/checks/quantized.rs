//! Products with scales, 4-bit weights and groups: right kernels pass, and each usual mistake is named. The kernel here
//! indexes the tensors as the manual describes them, and not through the runner's own layouts.

use gemm_runner::outcome::{Diagnosis, PointError};
use gemm_runner::problem::{
    Activation, DType, Distribution, Epilogue, Fusion, Groups, Inputs, Layout, Op, Place, Precision, Problem, Role,
    Scales, Tolerance, Transpose, WeightFormat, Weights,
};
use gemm_runner::verify::HostMatrices;

use crate::harness::{Reference, Verdict, problem, uniform};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    None,
    IgnoresScale(Role),
    InvertsScale(Role),
    /// Only the last block of k, so that no hypothesis reproduces it.
    WrongLastScale,
    PreviousBlock(Role),
    NextRow(Role),
    ExchangesScales,
    ScaleAByRows,
    ScalesInBf16,
    /// Scales pass through f16.
    NarrowRangeOfScales,
    ScaleOfFirstMatrix,
    ScalesBias,
    /// The weights are taken in the order 0, 2, 1, 3.
    Interleaved,
    SwapsNibbles,
    Unsigned,
    ZeroPointPlusOne,
    /// One code of the 16 has the value of another.
    MisreadsOneCode,
    DropsLastTerm,
    /// A tile of 8 rows takes the group of its first row.
    GroupOfTile,
    OffsetsAsInclusive,
    KeepsOffsets,
    StopsAtEmptyGroup,
    /// A group has room for one and a half even shares of the rows.
    HasCapacity,
    /// Right, apart from the rounding of partial sums to C's type.
    AddsInC,
}

fn kernel(problem: &Problem, fault: Fault) -> impl Fn(&mut HostMatrices, Epilogue) {
    let ([m, n, k], kept_offsets) = ([problem.size.m, problem.size.n, problem.size.k], problem.offsets());
    move |matrices, epilogue| {
        let mut tensors = matrices.tensors();
        let c_bytes = std::mem::take(&mut tensors[Role::C]);
        let get = |role, index| problem.storage(role).dtype.get(tensors[role], index).re;
        let group_of = |row: usize| {
            let row = if fault == Fault::GroupOfTile { row / 8 * 8 } else { row };
            let end = |group| {
                if fault == Fault::KeepsOffsets {
                    kept_offsets[group] as usize
                } else {
                    get(Role::Offsets, group) as usize
                }
            };
            let start = |group: usize| group.checked_sub(1).map_or(0, end);
            let is_lost = |group| match fault {
                Fault::StopsAtEmptyGroup => (0..group).any(|earlier| start(earlier) == end(earlier)),
                Fault::HasCapacity => 2 * (row - start(group)) * kept_offsets.len() >= 3 * m,
                _ => false,
            };
            (0..kept_offsets.len())
                .find(|&group| row < end(group) + usize::from(fault == Fault::OffsetsAsInclusive))
                .filter(|&group| !is_lost(group))
        };
        let blocks = k.div_ceil(problem.group_size());
        let scale = |role: Role, matrix: usize, vector: usize, term: usize| {
            if !problem.has(role) || fault == Fault::IgnoresScale(role) {
                return 1.0;
            }
            let (vectors, block) = (if role == Role::ScaleA { m } else { n }, term / problem.group_size());
            let is_late = fault == Fault::PreviousBlock(role) || fault == Fault::WrongLastScale && block == blocks - 1;
            let block = block.saturating_sub(is_late.into());
            let vector = (vector + usize::from(fault == Fault::NextRow(role))).min(vectors - 1);
            let matrix = if fault == Fault::ScaleOfFirstMatrix { 0 } else { matrix };
            let index = match (role, problem.scales) {
                (Role::GlobalScaleB, _) | (_, Scales::Tensor) => matrix,
                (Role::ScaleA, Scales::Block) if fault != Fault::ScaleAByRows => (matrix * blocks + block) * m + vector,
                (Role::ScaleB, Scales::Block) => (matrix * n.div_ceil(128) + vector / 128) * blocks + block,
                _ => (matrix * vectors + vector) * blocks + block,
            };
            match fault {
                Fault::InvertsScale(inverted) if inverted == role => 1.0 / get(role, index),
                Fault::ExchangesScales => get(if role == Role::ScaleA { Role::ScaleB } else { Role::ScaleA }, index),
                Fault::ScalesInBf16 => DType::Bf16.round(get(role, index).into()).re,
                Fault::NarrowRangeOfScales => DType::F16.round(get(role, index).into()).re,
                _ => get(role, index),
            }
        };
        let weight = |format, matrix: usize, col: usize, term: usize| {
            let term = if fault == Fault::Interleaved { term / 4 * 4 + [0, 2, 1, 3][term % 4] } else { term };
            let byte = tensors[Role::B][(matrix * n + col) * (k / 2 + problem.pad) + term / 2];
            let code = if (term % 2 == 1) != (fault == Fault::SwapsNibbles) { byte >> 4 } else { byte & 15 };
            let code = if fault == Fault::MisreadsOneCode && code == 15 { 14 } else { code };
            match format {
                WeightFormat::I4 => f64::from(code) - if code < 8 || fault == Fault::Unsigned { 0.0 } else { 16.0 },
                WeightFormat::U4 => {
                    let zero = get(Role::ZeroB, (matrix * n + col) * blocks + term / problem.group_size());
                    f64::from(code) - zero - f64::from(fault == Fault::ZeroPointPlusOne)
                }
                _ => {
                    [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0][usize::from(code & 7)] * if code < 8 { 1.0 } else { -1.0 }
                }
            }
        };
        let (rows, cols, c) = (problem.storage(Role::A), problem.storage(Role::B), problem.storage(Role::C));
        let row_of_a = |batch, row| -> Vec<f32> {
            let element =
                |col| rows.get(tensors[Role::A], Place { batch, row, col }).re * scale(Role::ScaleA, batch, row, col);
            (0..k).map(|term| element(term) as f32).collect()
        };
        let column_of_b = |batch, col| -> Vec<f32> {
            let element = |row| match problem.weights {
                Some(weights) => weight(weights.format, batch, col, row) * scale(Role::GlobalScaleB, batch, col, row),
                None => cols.get(tensors[Role::B], Place { batch, row, col }).re,
            };
            (0..k).map(|term| (element(term) * scale(Role::ScaleB, batch, col, term)) as f32).collect()
        };
        let a: Vec<_> = (0..problem.batch * m).map(|i| row_of_a(i / m, i % m)).collect();
        let b: Vec<_> = (0..cols.batch * n).map(|i| column_of_b(i / n, i % n)).collect();
        for place @ Place { batch, row, col } in c.places() {
            let (a, b) = (&a[batch * m + row], &b[group_of(row).unwrap_or(batch) * n + col]);
            let terms = k - usize::from(fault == Fault::DropsLastTerm);
            let parts =
                a[..terms].chunks(64).zip(b.chunks(64)).map(|(a, b)| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>());
            let add = |sum: f32, part| {
                if fault == Fault::AddsInC { c.dtype.round(f64::from(sum + part).into()).re as f32 } else { sum + part }
            };
            let old = if epilogue.reads_c() { c.get(c_bytes, place) } else { 0.0.into() };
            let bias = if problem.fusion.has_bias { get(Role::Bias, col) } else { 0.0 };
            let scales = || scale(Role::ScaleA, batch, row, 0) * scale(Role::ScaleB, batch, col, 0);
            let bias = if fault == Fault::ScalesBias { bias * scales() } else { bias };
            let value = epilogue.apply(f64::from(parts.fold(0.0, add)).into(), old).re + bias;
            c.dtype.set(c_bytes, c.index(place), problem.fusion.activation.apply(value).into());
        }
    }
}

fn verify_with(problem: &Problem, fault: Fault, tolerance: Option<Tolerance>) -> Verdict {
    let reference = Reference::new(problem).unwrap();
    let mut harness = reference.harness();
    (harness.timed_calls, harness.options.tolerance) = (4, tolerance);
    harness.verify(kernel(problem, fault))
}

#[track_caller]
fn assert_fails(problem: &Problem, fault: Fault, diagnosis: Diagnosis, words: &str) {
    let verdict = verify_with(problem, fault, None);
    let is_as_expected =
        matches!(&verdict.result, Err(PointError::Fail(found, text)) if *found == diagnosis && text.contains(words));
    assert!(is_as_expected, "{fault:?} is not {diagnosis} with `{words}`: {verdict:?} in {problem:?}");
}

fn scaled(precision: Precision, scales: Scales, [m, n, k]: [usize; 3]) -> Problem {
    Problem { scales, output: DType::Bf16, ..problem(precision, m, n, k) }
}

fn weighted(precision: Precision, weights: &str, [m, n, k]: [usize; 3]) -> Problem {
    Problem { weights: Weights::parse(weights).unwrap(), ..problem(precision, m, n, k) }
}

fn grouped(groups: &str, problem: Problem) -> Problem {
    Problem { groups: Groups::parse(groups).unwrap(), ..problem }
}

#[test]
fn right_kernels_pass_in_every_form_with_every_other_axis() {
    use Precision::{Bf16, E4m3, E5m2, F16, F32, I8};
    let forms = |size| {
        let of_scales = [Scales::Tensor, Scales::Row, Scales::Block]
            .map(|it| [E4m3, E5m2, I8].map(|dtype| scaled(dtype, it, size)));
        let of_weights = ["i4", "u4", "i4/16", "u4/1024", "mxfp4", "nvfp4"]
            .map(|it| [F16, Bf16].map(|dtype| weighted(dtype, it, size)));
        [
            of_scales.concat(),
            of_weights.concat(),
            [F32, Bf16, I8].map(|it| problem(it, size[0], size[1], size[2])).into(),
        ]
        .concat()
    };
    let all = [[1, 1, 2], [5, 131, 38], [9, 7, 394]].into_iter().flat_map(forms);
    for (seed, (form, variation)) in (0..).zip(all.flat_map(|form| (0..5).map(move |it| (form.clone(), it)))) {
        let smooth = Fusion {
            has_bias: true,
            activation: if form.output.is_integer() { Activation::Relu } else { Activation::Gelu },
        };
        let problem = match variation {
            0 => form,
            1 => Problem { layout: Layout::Col, batch: 2, pad: 3, alpha: -2.0, beta: 3.0, ..form },
            2 => Problem { transpose: Transpose { a: Op::T, b: Op::T }, inputs: uniform(0.0, 5.0), ..form },
            3 => grouped("4", Problem { fusion: smooth, ..form }),
            _ => grouped(
                "3",
                Problem { output: if form.output.bits() == 16 { DType::F32 } else { form.output }, beta: 1.0, ..form },
            ),
        };
        let verdict = verify_with(&Problem { seed, ..problem.clone() }, Fault::None, None);
        assert!(verdict.result.is_ok(), "{problem:?}: {verdict:?}");
    }
}

#[test]
fn each_mistake_with_scales_is_named() {
    use Role::{GlobalScaleB, ScaleA, ScaleB};
    let [tensor, row, block] =
        [Scales::Tensor, Scales::Row, Scales::Block].map(|it| scaled(Precision::E4m3, it, [12, 140, 400]));
    let [i4, mxfp4, nvfp4] = ["i4/32", "mxfp4", "nvfp4"].map(|it| weighted(Precision::Bf16, it, [1, 40, 256]));
    let with_bias = Fusion { has_bias: true, activation: Activation::None };
    for (problem, fault, words) in [
        (&tensor, Fault::IgnoresScale(ScaleA), "scale_a is not applied"),
        (&tensor, Fault::InvertsScale(ScaleB), "scale_b is inverted"),
        (&row, Fault::IgnoresScale(ScaleB), "scale_b is not applied"),
        (&row, Fault::NextRow(ScaleA), "scale_a is taken from the next row"),
        (&scaled(Precision::I8, Scales::Row, [20, 20, 64]), Fault::ExchangesScales, "changed places"),
        (&block, Fault::PreviousBlock(ScaleB), "scale_b is taken from the previous block of k"),
        (&block, Fault::ScaleAByRows, "scale_a is read transposed"),
        (&block, Fault::WrongLastScale, "with scales of 1, and wrong with others"),
        (&Problem { batch: 2, ..row.clone() }, Fault::ScaleOfFirstMatrix, "taken from the first matrix"),
        (&Problem { fusion: with_bias, ..row.clone() }, Fault::ScalesBias, "also multiply the bias"),
        (&i4, Fault::PreviousBlock(ScaleB), "previous block of k"),
        (&mxfp4, Fault::InvertsScale(ScaleB), "scale_b is inverted"),
        (&nvfp4, Fault::IgnoresScale(GlobalScaleB), "global_scale_b is not applied"),
    ] {
        assert_fails(problem, fault, Diagnosis::WrongScale, words);
    }
}

#[test]
fn one_wrong_scale_or_one_lost_term_shows_at_a_k_where_the_bound_would_hide_it() {
    let of_scales = Problem { inputs: uniform(1.0, 2.0), ..scaled(Precision::E4m3, Scales::Block, [1, 9, 40_000]) };
    let of_weights = Problem { inputs: uniform(1.0, 5.0), ..weighted(Precision::Bf16, "i4/16", [1, 9, 40_000]) };
    for problem in [of_scales, of_weights] {
        assert_fails(&problem, Fault::WrongLastScale, Diagnosis::WrongScale, "powers of two as scales");
        assert_fails(&problem, Fault::DropsLastTerm, Diagnosis::MissingTerms, "the last 1 of 40000");
    }
}

#[test]
fn scales_that_lose_digits_fail() {
    let of_f32 = Problem { output: DType::F32, ..scaled(Precision::E4m3, Scales::Row, [4, 4, 512]) };
    assert_fails(
        &of_f32,
        Fault::ScalesInBf16,
        Diagnosis::LowPrecision,
        "scale_a and scale_b reach the result with about 9 bits",
    );
    assert_fails(
        &weighted(Precision::F16, "u4", [4, 8, 256]),
        Fault::ScalesInBf16,
        Diagnosis::LowPrecision,
        "where f16 has 11",
    );
    let (tensor, mxfp4) =
        (scaled(Precision::E4m3, Scales::Tensor, [4, 4, 512]), weighted(Precision::Bf16, "mxfp4", [4, 8, 64]));
    assert_fails(&tensor, Fault::NarrowRangeOfScales, Diagnosis::LowPrecision, "very small values of scale_");
    assert_fails(&mxfp4, Fault::NarrowRangeOfScales, Diagnosis::NotFinite, "a type with a narrower range");
}

#[test]
fn each_mistake_in_unpacking_is_named() {
    for precision in [Precision::F16, Precision::Bf16] {
        let [i4, u4, mxfp4] = ["i4", "u4", "mxfp4"].map(|it| weighted(precision, it, [3, 30, 256]));
        for problem in [&i4, &u4, &mxfp4] {
            assert_fails(problem, Fault::SwapsNibbles, Diagnosis::WrongUnpacking, "of each byte are swapped");
        }
        assert_fails(&i4, Fault::Unsigned, Diagnosis::WrongUnpacking, "read as 0 to 15");
        assert_fails(&u4, Fault::ZeroPointPlusOne, Diagnosis::WrongUnpacking, "too large by one");
        // These inputs have no such code.
        let ones = Problem { inputs: Inputs::all(Distribution::Ones), ..mxfp4 };
        assert_fails(
            &ones,
            Fault::MisreadsOneCode,
            Diagnosis::WrongUnpacking,
            "the code 15 is read as -4 and not as -6",
        );
        assert_fails(&i4, Fault::Interleaved, Diagnosis::WrongUnpacking, "term 1 of A is multiplied by weight 2");
    }
}

#[test]
fn each_mistake_with_groups_is_named() {
    let with = |groups| grouped(groups, problem(Precision::Bf16, 40, 12, 50));
    assert_fails(&with("13+10+17"), Fault::GroupOfTile, Diagnosis::WrongGroup, "the matrix of the previous group");
    assert_fails(&with("3+0+2+0+0+35"), Fault::GroupOfTile, Diagnosis::WrongGroup, "the matrix of the first group");
    assert_fails(&with("8+3+0+2+27"), Fault::GroupOfTile, Diagnosis::WrongGroup, "the matrix of an earlier group");
    assert_fails(&with("4"), Fault::OffsetsAsInclusive, Diagnosis::WrongGroup, "the matrix of the previous group");
    assert_fails(&with("4"), Fault::KeepsOffsets, Diagnosis::WrongGroup, "with groups of other sizes");
    for fault in [Fault::StopsAtEmptyGroup, Fault::HasCapacity] {
        assert_fails(&with("10+10+10+10"), fault, Diagnosis::WrongGroup, "with groups of other sizes");
    }
}

#[test]
fn partial_sums_in_a_16_bit_c_need_a_tolerance() {
    let problem = weighted(Precision::F16, "u4", [4, 16, 512]);
    assert_fails(&problem, Fault::AddsInC, Diagnosis::LowPrecision, "");
    let verdict = verify_with(&problem, Fault::AddsInC, Some(Tolerance { abs: 0.05, rel: 0.01 }));
    assert!(verdict.result.is_ok(), "{verdict:?}");
}

#[test]
fn a_form_that_makes_no_sense_is_explained() {
    let (bf16, size) = (|k| problem(Precision::Bf16, 8, 8, k), [8, 8, 8]);
    for (problem, words) in [
        (scaled(Precision::Bf16, Scales::Row, size), "`scales` are for e4m3, e5m2 and i8"),
        (weighted(Precision::F32, "i4", size), "go with an A of f16 or bf16"),
        (weighted(Precision::F16, "i4", [8, 8, 7]), "k must be even"),
        (Problem { inputs: uniform(0.0, 10.0), ..weighted(Precision::F16, "i4", size) }, "from -8 to 7"),
        (Problem { inputs: uniform(0.0, 0.1), ..weighted(Precision::F16, "u4", size) }, "does not suit that"),
        (scaled(Precision::I8, Scales::Row, [1, 1, 1 << 20]), "may overflow i32"),
        (grouped("3+4", bf16(8)), "the groups have 7 rows in all, and m is 8"),
        (grouped("2", Problem { batch: 2, ..bf16(8) }), "has no batch"),
        (grouped("2", Problem { layout: Layout::Col, ..bf16(8) }), "row-major"),
        (grouped("2", Problem { in_place: true, ..bf16(8) }), "cannot take the place of A"),
    ] {
        assert!(
            problem.skip_reason().is_some_and(|reason| reason.contains(words)),
            "{words}: {:?}",
            problem.skip_reason()
        );
    }
}
