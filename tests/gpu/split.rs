//! `cuda-split` over the whole range of f32.

use crate::common::{Sandbox, number};
use crate::matrices::{Elements, level, normal, write_matrix, write_square};

const SIDE: usize = 200;
const ONCE: &str = "timing: {samples: 1, warmup: 0}";
const BOTH_KERNELS: &str = "[{name: cuda-split, params: {WGMMA: [0, 1]}}]";

/// What the `kernel` column says of a row.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Path {
    F16,
    /// The f16 split, with so many elements recomputed.
    Recomputed(usize),
    Tf32,
    Plain,
}

fn path_of(kernel: &str) -> Path {
    let recomputed = kernel.split("; ").find(|part| part.ends_with(" recomputed"));
    match (kernel.split(',').next().unwrap(), recomputed) {
        ("split", None) => Path::F16,
        ("split", Some(part)) => Path::Recomputed(part.split(' ').next().unwrap().parse().unwrap()),
        ("tf32 split", None) => Path::Tf32,
        ("plain fallback", None) => Path::Plain,
        _ => panic!("{kernel}"),
    }
}

/// The path of each pair of A and B. It must pass, and be the same, in both precisions and on both kinds of tensor core.
fn paths<const N: usize>(pairs: [[Elements; 2]; N]) -> [Path; N] {
    let (sandbox, mut inputs) = (Sandbox::new(), Vec::new());
    for (i, [a, b]) in pairs.into_iter().enumerate() {
        write_square(&sandbox, &format!("a{i}.csv"), SIDE, a);
        write_square(&sandbox, &format!("b{i}.csv"), SIDE, b);
        inputs.push(format!("{{name: pair-{i}, inputs: {{a: a{i}.csv, b: b{i}.csv}}}}"));
    }
    let defaults = format!("{{precisions: [f32, cf32], layouts: [row, col], backends: {BOTH_KERNELS}, {ONCE}}}");
    let run = sandbox.run_job(&format!("{{defaults: {defaults}, jobs: [{}]}}", inputs.join(", ")), &[]).exits(0);
    assert_eq!(run.column("status"), vec!["pass"; 8 * N], "{run}");
    let found: Vec<Path> = run.column("kernel").into_iter().map(path_of).collect();
    std::array::from_fn(|i| {
        assert_eq!(found[8 * i..][..8], [found[8 * i]; 8], "pair {i}");
        found[8 * i]
    })
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn split_takes_any_scale_of_a_row_or_column() {
    let scale = |vector: usize| 10f64.powi(vector as i32 % 29 - 14);
    let found = paths([
        [&|i, j| normal(1, i, j) * 1e-30, &|i, j| normal(2, i, j) * 1e30],
        [&|i, j| normal(1, i, j) * 1e30, &|i, j| normal(2, i, j) * 1e-30],
        [&|i, j| normal(1, i, j) * 1e-36, &|i, j| normal(2, i, j) * 1e36],
        [&|i, j| normal(1, i, j) * scale(i), &|i, j| normal(2, i, j) * scale(j)],
        // Near the top of the range, against subnormals.
        [&|i, j| level(1, i, j) * 1.5e38, &|i, j| normal(2, i, j) * 1e-40],
        // Zero vectors, and answers among the subnormals.
        [&|i, j| normal(1, i, j) * [0.0, 1e-30, 1.0][i % 3], &|i, j| normal(2, i, j) * [0.0, 1e-11][j % 2]],
    ]);
    assert_eq!(found, [Path::F16; 6]);
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn split_is_not_blinded_by_a_huge_element_that_meets_only_zeros() {
    let a = |huge: f64| move |i, j| if j == 7 { huge } else { level(1, i, j) * f64::from(j != 9) };
    let b = |i, j| if i == 9 { 30_000.0 } else { level(2, i, j) * f64::from(i != 7) };
    let found = paths([[&a(30_000.0), &b], [&a(1e9), &b], [&a(1e30), &b]]);
    assert_eq!(found, [Path::F16, Path::Tf32, Path::Tf32]);
}

/// All terms together outweigh these faint values, but the few that the guard looks at first do not.
#[test]
#[ignore = "needs a GPU from sm_80 on"]
fn long_sums_that_the_guard_would_be_slow_on_take_the_tf32_split() {
    let sandbox = Sandbox::new();
    write_matrix(&sandbox, "b.csv", [4096, 64], &|i, j| normal(2, i, j) * f64::from(i != 7));
    for (name, huge) in [("a0.csv", 3e4), ("a1.csv", 1e5)] {
        write_matrix(&sandbox, name, [64, 4096], &|i, j| if j == 7 { huge } else { normal(1, i, j) });
    }
    let inputs = "[{a: a0.csv, b: b.csv}, {a: a1.csv, b: b.csv}]";
    let job = format!("{{inputs: {inputs}, precisions: [f32, cf32], backends: cuda-split, {ONCE}}}");
    let run = sandbox.run_job(&job, &[]).exits(0);
    assert_eq!(run.column("kernel").into_iter().map(path_of).collect::<Vec<_>>(), [Path::Tf32; 4]);
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn split_keeps_a_tiny_element_that_is_the_whole_answer() {
    let a = |tiny_rows: usize| move |i, j| level(1, i, j) * if i == j && i < tiny_rows { 1e-9 } else { 1.0 };
    let identity = |i, j| f64::from(i == j);
    let found = paths([[&a(3), &identity], [&identity, &a(2)], [&a(SIDE), &|i, j| normal(2, i, j)]]);
    assert_eq!(found, [Path::Recomputed(3), Path::Recomputed(2), Path::F16]);
    let half_tiny = |i, j| level(1, i, j) * if j % 2 == 0 { 1e-9 } else { 1.0 };
    assert_eq!(paths([[&half_tiny, &identity]]), [Path::Tf32]);
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn zeros_and_faint_values_that_do_no_harm_leave_nothing_to_recompute() {
    let faint_below =
        |seed| move |i, j| level(seed, i, j) * f64::from(j <= i) * if j + 1 < i && j % 3 == 1 { 1e-9 } else { 1.0 };
    let found = paths([
        [&|i, j| (6.0 * normal(1, i, j)).exp(), &|i, j| level(2, i, j)],
        [&|i, j| normal(1, i, j).max(0.0).powi(4), &|i, j| normal(2, i, j).max(0.0)],
        [&faint_below(1), &|i, j| level(2, i, j) * f64::from(j <= i)],
    ]);
    assert_eq!(found, [Path::F16; 3]);
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn the_tf32_split_has_the_whole_range_of_f32() {
    // Each vector's largest value meets a zero, so the others are the whole answer.
    let a = |largest: f64, rest: f64| move |i, j| if j == 7 { largest } else { level(1, i, j) * rest };
    let b = |scale: f64| move |i, j| level(2, i, j) * scale * f64::from(i != 7);
    let found = paths([
        [&a(1.0, 1e-42), &b(1e25)],
        [&a(1.0, 1e-35), &b(1e25)],
        [&a(1.0, 1e-19), &b(1e-19)],
        [&a(3e38, 1.0), &b(1e-4)],
        [&a(1e30, 1e-42), &b(1e5)],
        [&a(1e30, 1.0), &b(1e10)],
    ]);
    assert_eq!(found, [Path::Tf32, Path::Tf32, Path::Tf32, Path::Tf32, Path::Plain, Path::Plain]);
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn elements_are_recomputed_in_every_form_and_to_the_same_bits() {
    let sandbox = Sandbox::new();
    write_square(&sandbox, "a.csv", 301, &|i, j| level(1, i, j) * if i == j && i % 100 == 0 { 1e-9 } else { 1.0 });
    let job = |name: &str| {
        format!(
            "{{name: {name}, inputs: {{a: a.csv, b: identity}}, sizes: 301, precisions: [f32, cf32], transposes: [nn, tt, cc],
               alpha: -2, beta: [0, 3], pad: 1, {ONCE},
               backends: [{{name: cuda-split, tiles: [64x64x32, 128x128x32], params: {{WGMMA: [0, 1], PARTS: [1, 3]}}}}]}}"
        )
    };
    let run = sandbox.run_job(&format!("jobs: [{}, {}]", job("first"), job("second")), &[]).exits(0);
    for row in &run.rows {
        assert!(row["status"] == "pass" && path_of(&row["kernel"]) == Path::Recomputed(4), "{row:?}");
    }
    let errors = run.column("sum_abs_error");
    assert_eq!(errors[..errors.len() / 2], errors[errors.len() / 2..]);
}

/// The probes of such a point flag a row and a column, which is more than the queue of so small a product holds.
#[test]
#[ignore = "needs a GPU from sm_80 on"]
fn elements_that_the_queue_has_no_room_for_are_recomputed_too() {
    let sandbox = Sandbox::new();
    write_square(&sandbox, "a.csv", 48, &|i, j| level(1, i, j) * if i + j == 0 { 1e-9 } else { 1.0 });
    let job = format!(
        "{{inputs: {{a: a.csv, b: identity}}, sizes: 48, precisions: [f32, cf32], beta: [0, 1], backends: cuda-split, {ONCE}}}"
    );
    let run = sandbox.run_job(&job, &[]).exits(0);
    assert_eq!(run.column("kernel").into_iter().map(path_of).collect::<Vec<_>>(), [Path::Recomputed(1); 4]);
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn wide_inputs_pass_on_every_path_in_batches_and_with_long_sums() {
    let job = format!(
        "{{sizes: [1x1x1, 33x65x2, 130x70x17, 257x300x100, 300x200x500, 70x40x20001], precisions: [f32, cf32], inputs: wide,
           layouts: [row, col], transposes: [nn, ct], beta: [0, 2], batch: 3, backends: {BOTH_KERNELS}, {ONCE}}}"
    );
    let run = Sandbox::new().run_job(&job, &[]).exits(0);
    assert!(run.column("status").iter().all(|&status| status == "pass"), "{run}");
    let found: Vec<Path> = run.column("kernel").into_iter().map(path_of).collect();
    assert!(found.contains(&Path::Tf32) && found.contains(&Path::F16) && !found.contains(&Path::Plain), "{found:?}");
    assert!(found.iter().any(|path| matches!(path, Path::Recomputed(_))), "{found:?}");
}

#[test]
#[ignore = "needs a GPU from sm_80 on"]
fn the_kernel_column_names_the_path_of_every_panel() {
    let sandbox = Sandbox::new();
    write_square(&sandbox, "a.csv", 512, &|i, j| if j == 7 && i >= 448 { 1e12 } else { level(1, i, j) });
    write_square(&sandbox, "b.csv", 512, &|i, j| level(2, i, j) * f64::from(i != 7));
    let job = format!(
        "{{defaults: {{inputs: {{a: a.csv, b: b.csv}}, backends: cuda-split, {ONCE}}},
           jobs: [{{streamed: true, memory_limit: 4MiB}}, {{in_place: true}}]}}"
    );
    let run = sandbox.run_job(&job, &[]).exits(0);
    assert_eq!(run.column("status"), ["pass"; 2], "{run}");
    for (row, all) in run.rows.iter().zip([number(&run.rows[0], "panels") as usize, 8]) {
        let parts: Vec<&str> = row["kernel"].split("; ").collect();
        let panels = |part: &str| -> usize {
            part.strip_suffix(&format!(" of {all} panels")).unwrap().rsplit(' ').next().unwrap().parse().unwrap()
        };
        assert_eq!([path_of(parts[0]), path_of(parts[1])], [Path::F16, Path::Tf32], "{parts:?}");
        assert_eq!(panels(parts[0]) + panels(parts[1]), all, "{parts:?}");
    }
}

#[test]
#[ignore = "needs a GPU from sm_80 on"]
fn split_has_no_more_error_than_cublas() {
    let job = format!(
        "{{sizes: [1536, 2048], precisions: [f32, cf32], inputs: [normal, uniform 0..10], layouts: col,
           backends: [cublas, cuda-split], {ONCE}}}"
    );
    let run = Sandbox::new().run_job(&job, &[]).exits(0);
    assert_eq!(run.column("status"), ["pass"; 16]);
    for pair in run.rows.chunks(2) {
        assert!(pair[1]["kernel"].starts_with("split"));
        assert!(number(&pair[1], "rel_l2_error") <= number(&pair[0], "rel_l2_error"), "{pair:?}");
    }
}
