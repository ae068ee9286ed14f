//! `cuda-ozaki`: its edges, and the path that its guard takes.

use crate::common::{Sandbox, number};
use crate::matrices::{Elements, level, normal, write_square};

const SIDE: usize = 520;
const EDGES: &str = include_str!("../../jobs/ozaki-edges.yaml");

#[derive(Clone, Copy, Debug, PartialEq)]
enum Path {
    Scheme,
    NativeTiles,
    Native,
}

fn path_of(kernel: &str) -> Path {
    match kernel.split(',').next().unwrap() {
        "ozaki" if kernel.contains(" recomputed") => Path::NativeTiles,
        "ozaki" => Path::Scheme,
        "native fallback" => Path::Native,
        _ => panic!("{kernel}"),
    }
}

/// The path of each pair of A and B. It must pass, and be the same, in both precisions and layouts.
fn paths<const N: usize>(pairs: [[Elements; 2]; N], options: &[&str]) -> [Path; N] {
    let (sandbox, mut jobs) = (Sandbox::new(), Vec::new());
    for (i, [a, b]) in pairs.into_iter().enumerate() {
        write_square(&sandbox, &format!("a{i}.csv"), SIDE, a);
        write_square(&sandbox, &format!("b{i}.csv"), SIDE, b);
        jobs.push(format!("{{name: pair-{i}, inputs: {{a: a{i}.csv, b: b{i}.csv}}}}"));
    }
    let defaults = "{precisions: [f64, cf64], layouts: [row, col], beta: 2, backends: cuda-ozaki, timing: {samples: 1, warmup: 0}}";
    let run = sandbox.run_job(&format!("{{defaults: {defaults}, jobs: [{}]}}", jobs.join(", ")), options).exits(0);
    assert_eq!(run.column("status"), vec!["pass"; 4 * N], "{run}");
    let found: Vec<Path> = run.column("kernel").into_iter().map(path_of).collect();
    std::array::from_fn(|i| {
        assert_eq!(found[4 * i..][..4], [found[4 * i]; 4], "pair {i} in {found:?}");
        found[4 * i]
    })
}

fn assert_edges_pass(options: &[&str]) {
    let run = Sandbox::new().run_job(EDGES, options).exits(0);
    assert!(!run.rows.is_empty());
    for row in &run.rows {
        assert_eq!(row["status"], "pass", "{row:?}");
        assert!(row["input"] != "normal" || path_of(&row["kernel"]) != Path::Native || row["k"].len() < 3, "{row:?}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn ozaki_is_right_on_the_edges() {
    assert_edges_pass(&[]);
}

#[test]
#[ignore = "needs a GPU"]
fn ozaki_is_right_as_a_turing_card() {
    assert_edges_pass(&["--arch", "sm_75", "--only", "job=inputs"]);
    assert_eq!(
        paths([[&one_faint_row, &|i, j| normal(2, i, j) * f64::from(i != 7 || j > 0)]], &["--arch", "sm_75"]),
        [Path::NativeTiles]
    );
}

#[test]
#[ignore = "needs a GPU"]
fn ozaki_takes_any_scale_of_a_vector_and_many_kinds_of_matrices() {
    let scale = |vector: usize| 10f64.powi(vector as i32 % 201 - 100);
    let whole_triangle = |seed| move |i, j| (1000.0 * normal(seed, i, j)).round() * f64::from(j <= i);
    let dense = |i, j| normal(2, i, j);
    let found = paths(
        [
            [&|i, j| normal(1, i, j) * scale(i), &|i, j| normal(2, i, j) * scale(j)],
            [&|i, j| normal(1, i, j) * f64::from(i % 3 > 0), &|i, j| normal(2, i, j) * f64::from(j % 2 > 0)],
            [&|i, j| normal(1, i, j).max(0.0), &dense],
            [&|i, j| normal(1, i, j).exp(), &dense],
            [&|i, j| normal(1, i, j) + f64::from(i == j) * 520.0, &dense],
            [&|_, _| 0.1, &|_, _| 0.3],
            [&whole_triangle(1), &whole_triangle(2)],
        ],
        &[],
    );
    assert_eq!(found, [Path::Scheme; 7]);
}

/// Row 3 has one large term, beside which the others would be rounded away.
fn one_faint_row(i: usize, j: usize) -> f64 {
    level(1, i, j) * if i == 3 && j != 7 { 1e-12 } else { 1.0 }
}

#[test]
#[ignore = "needs a GPU"]
fn what_ozaki_cannot_show_to_be_accurate_is_native() {
    let dense = |i, j| level(2, i, j);
    let found = paths(
        [
            [&one_faint_row, &|i, j| dense(i, j) * f64::from(i != 7 || j > 0)],
            [&|i, j| level(1, i, j) * if j == 7 { 1e12 } else { 1.0 }, &|i, j| dense(i, j) * f64::from(i != 7)],
            [&|i, j| level(1, i, j) * 1e300, &|i, j| dense(i, j) * 1e-300],
            [&|i, j| level(1, i, j) * if i == 500 { 1e-310 } else { 1.0 }, &dense],
        ],
        &[],
    );
    assert_eq!(found, [Path::NativeTiles, Path::Native, Path::Native, Path::Native]);
}

#[test]
#[ignore = "needs a GPU"]
fn ozaki_shrinks_its_workspace_to_a_memory_limit() {
    let job = "
defaults: {backends: cuda-ozaki, timing: {samples: 1, warmup: 0}}
jobs:
  - {sizes: 701x903x300, layouts: [row, col], transposes: [nn, tt], pad: [0, 1], beta: 2, precisions: f64, memory_limit: 24MB}
  - {sizes: 701x903x300, inputs: [normal, wide], precisions: cf64, memory_limit: 44MB}
  - {sizes: 131x67x200, batch: 7, inputs: [normal, wide], precisions: f64, memory_limit: 6MB}
  - {sizes: 701x903x300, precisions: f64, streamed: true, memory_limit: 4MB}
  - {sizes: 700x300x300, precisions: f64, in_place: true, memory_limit: 8MB}";
    let run = Sandbox::new().run_job(job, &[]).exits(0);
    for row in &run.rows {
        assert!(row["status"] == "pass" && number(row, "device_bytes") <= number(row, "memory_limit"), "{row:?}");
    }
    assert!(run.column("kernel")[..12].iter().all(|kernel| kernel.contains(" panels")), "{run}");
}

#[test]
#[ignore = "needs a GPU and compute-sanitizer"]
fn the_sanitizer_finds_nothing_in_ozaki() {
    let job = "{sizes: 67x35x300, precisions: [f64, cf64], inputs: {a: identity, b: normal}, backends: cuda-ozaki, timing: {samples: 1, warmup: 0}}";
    let run = Sandbox::new().run_job(job, &["--sanitize"]).exits(0);
    assert_eq!([run.column("status"), run.column("caveats")], [["pass"; 2], [""; 2]], "{run}");
}
