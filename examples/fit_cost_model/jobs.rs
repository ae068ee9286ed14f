//! Draws random shapes, and writes the jobs that time them.

use std::collections::HashSet;

use gemm_runner::backend::wgmma_fitting::{Choice, FITTED};
use gemm_runner::problem::random::Key;
use gemm_runner::problem::{Op, Precision, Problem, Role, Size, Transpose, Variant};

/// The least and the most of m, n and k.
type Ranges = [(f64, f64); 3];

const ANY: Ranges = [(1.0, 16384.0); 3];
const LARGE: Ranges = [(256.0, 8192.0); 3];
const FEW_ROWS: Ranges = [(1.0, 256.0), (512.0, 16384.0), (512.0, 16384.0)];
const DEEP: Ranges = [(4.0, 1024.0), (64.0, 1024.0), (16384.0, 262_144.0)];
const SHALLOW: Ranges = [(2048.0, 16384.0), (256.0, 16384.0), (8.0, 1024.0)];
const BATCHED: Ranges = [(8.0, 1024.0); 3];

/// The sweep times the few best choices, and the best of some other families that are estimated to take at most
/// `REACH` times as long.
const BEST: usize = 3;
const FAMILIES: usize = 9;
const REACH: f64 = 1.4;

fn log_uniform(key: Key, (least, most): (f64, f64)) -> usize {
    (least * (most / least).powf(key.unit())).round() as usize
}

/// A row-major problem with any transposes. The sides that are contiguous in memory are multiples of `step`.
fn draw(key: Key, ranges: Ranges, precision: Precision, step: usize) -> Problem {
    let [a, b] = [3, 4].map(|i| [Op::N, Op::T][key.at(i).below(2)]);
    let is_contiguous = [a == Op::T, true, a == Op::N || b == Op::T];
    let side = |i: usize| log_uniform(key.at(i), ranges[i]).next_multiple_of(if is_contiguous[i] { step } else { 1 });
    Problem { transpose: Transpose { a, b }, ..Problem::new(Size::new(side(0), side(1), side(2)), precision) }
}

fn axes(problem: &Problem) -> String {
    let Problem { size: Size { m, n, k }, precision, transpose, batch, .. } = problem;
    format!("sizes: {m}x{n}x{k}, precisions: {precision}, transposes: {transpose}, batch: {batch}")
}

pub fn print_comparison(seed: u64, shapes: usize) {
    println!(
        "defaults: {{backends: [cuda-auto, cublas], timing: {{warmup: 5ms, min_time: 15ms, max_time: 40ms}}}}\njobs:"
    );
    for index in 0..shapes {
        let precision = [Precision::Bf16, Precision::F16][index % 2];
        println!("  - {{{}}}", axes(&draw(Key::new(seed).at(index), ANY, precision, 8)));
    }
}

/// Besides shapes of any kind, the sweep has more of the kinds in which the choice matters most.
fn draw_for_sweep(key: Key) -> Problem {
    use Precision::{Bf16, E4m3, F32, I8, Tf32};
    let kind =
        [ANY, ANY, ANY, LARGE, LARGE, LARGE, FEW_ROWS, FEW_ROWS, FEW_ROWS, FEW_ROWS, DEEP, DEEP, SHALLOW, BATCHED]
            [key.at(5).below(14)];
    let others: &[Precision] = if kind == LARGE { &[E4m3, I8, Tf32, F32, F32] } else { &[E4m3, I8, Tf32] };
    let precision = others.get(key.at(6).below(14)).copied().unwrap_or(Bf16);
    let step = precision.input().count_in([16, 128][key.at(7).below(2)]);
    let mut problem = draw(key, kind, precision, if kind == ANY { precision.input().count_in(16) } else { step });
    if kind == BATCHED {
        problem.batch = log_uniform(key.at(8), (2.0, 512.0));
    }
    // Repacking would hide the kernel's own time.
    if precision == Tf32 && problem.transpose.a == Op::T {
        problem.transpose.b = Op::T;
        problem.size.k = problem.size.k.next_multiple_of(4);
    }
    if problem.storage(Role::A).dtype.bits() == 8 {
        problem.transpose = Transpose { a: Op::N, b: Op::T };
        problem.size.k = problem.size.k.next_multiple_of(16);
    }
    problem
}

fn sample(key: Key, mut choices: Vec<Choice>) -> Vec<Choice> {
    let time = |choice: &Choice| choice.workload.nanoseconds(&FITTED);
    choices.sort_by_cached_key(|choice| time(choice) as u64);
    let (longest, mut others) = (REACH * time(&choices[0]), choices.split_off(BEST.min(choices.len())));
    let mut families: HashSet<_> = choices.iter().map(|choice| choice.family.clone()).collect();
    others.retain(|choice| time(choice) <= longest && families.insert(choice.family.clone()));
    for turn in 0..FAMILIES.min(others.len()) {
        // The square favours the faster families.
        choices.push(others.remove((key.at(turn).unit().powi(2) * others.len() as f64) as usize));
    }
    choices
}

pub fn print_sweep(seed: u64, shapes: usize) -> Result<(), String> {
    println!("defaults: {{timing: {{warmup: 0, min_time: 7ms, max_time: 7ms}}}}\njobs:");
    for index in 0..shapes {
        let key = Key::new(seed).at(index);
        let problem = draw_for_sweep(key);
        println!("  - {{{}, backends: [", axes(&problem));
        let name = if problem.precision == Precision::F32 { "cuda-split" } else { "cuda-wgmma" };
        for Choice { variant, .. } in sample(key.at(9), crate::choices(&problem, &Variant::of(name))?) {
            let params: Vec<_> = variant.params.0.iter().map(|(name, value)| format!("{name}: {value}")).collect();
            let tile = variant.tile.ok_or("a choice has no tile")?;
            println!("      {{name: {name}, tiles: {tile}, params: {{{}}}}},", params.join(", "));
        }
        println!("    ]}}");
    }
    Ok(())
}
