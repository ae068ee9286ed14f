//! The axes `scales`, `weights` and `groups` in job files, on the CPU backends.

use crate::{quick, sandbox};

#[test]
fn the_cpu_backends_pass_in_every_form() {
    let job = "defaults: {sizes: [1x1x2, 33x140x260], transposes: [nn, tt], alpha: -2, beta: 3, pad: 1, backends: [cpu-naive, cpu-tiled, cpu-simd],
           timing: {warmup: 0, samples: 2, cache: hot}}
jobs:
  - {name: scales, precisions: [e4m3, i8], scales: [tensor, row, block], layouts: [row, col], batch: 2, output: f32}
  - {name: weights, precisions: f16, weights: [i4/32, u4, mxfp4, nvfp4], layouts: [row, col], batch: 2, output: f32}
  - {name: groups, precisions: [f64, i8, cf32], groups: [3, 50]}
  - {name: experts, precisions: bf16, weights: nvfp4, groups: 3, epilogue: bias+silu, output: f32}";
    let run = sandbox().run_job(job, &[]).exits(0);
    assert_eq!(run.column("status"), ["pass"; 324], "{run}");
}

#[test]
fn each_axis_has_a_column_a_label_and_a_filter_and_none_changes_no_id() {
    let run = |job: &str, options: &[&str]| {
        sandbox().run_job(&quick(&format!("sizes: 8\nbackends: cpu-naive\n{job}")), options).exits(0)
    };
    for (precision, axis, written, cell, label) in [
        ("i8", "scales", "Per-Row", "row", "row scales"),
        ("bf16", "weights", "INT4/128", "i4", "i4 weights"),
        ("f32", "groups", "3 + 0 + 5", "3+0+5", "groups 3+0+5"),
    ] {
        let (plain, both) =
            (format!("precisions: {precision}"), format!("precisions: {precision}\n{axis}: [none, {written}]"));
        let [plain, none, set] = [(&plain, "none"), (&both, "none"), (&both, written)]
            .map(|(job, value)| run(job, &["--only", &format!("{axis}={value}")]));
        assert!(
            plain.column("point_id") == none.column("point_id") && plain.column("point_id") != set.column("point_id")
        );
        assert_eq!([plain.column(axis), set.column(axis)], [["none"], [cell]]);
        assert!(set.stdout.contains(label), "{set}");
    }
}

#[test]
fn a_value_that_means_nothing_is_refused_with_its_cure() {
    for (line, words) in [
        ("scales: blok", "Did you mean `block`?"),
        ("weights: i4/48", "must be a power of two"),
        ("weights: mxfp4/64", "only i4 and u4 take"),
        ("groups: 0", "from 1 to 65536"),
        ("groups: 3+-1", "128+7+0+900"),
        ("groups: 2.5", "128+7+0+900"),
    ] {
        let refused = sandbox().run_job(&format!("sizes: 8\nbackends: cpu-naive\n{line}"), &[]).exits(2);
        assert!(refused.stderr.contains(words), "{refused}");
    }
}
