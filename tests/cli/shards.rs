//! `--shard` and `runner merge`.

use std::collections::BTreeSet;

use crate::common::{JOB, Row, Sandbox, column, number, read_csv, write_csv};
use crate::{quick, sandbox};

const SWEEP: &str =
    "jobs: [{name: a, sizes: 1..9, backends: [cpu-naive, cpu-tiled]}, {name: b, sizes: 5..12, backends: cpu-simd}]";

fn run_shards(sandbox: &Sandbox, count: usize) -> Vec<Vec<Row>> {
    let run = |index| {
        let out = format!("{index}.csv");
        sandbox.run(&[JOB, "--shard", &format!("{index}/{count}"), "--out", &out, "--force"]).exits(0);
        read_csv(&sandbox.path(&out))
    };
    (1..=count).map(run).collect()
}

#[test]
fn shards_keep_problems_whole_and_merge_to_the_rows_of_one_run() {
    let sandbox = sandbox();
    let whole = sandbox.run_job(&quick(SWEEP), &[]).exits(0).rows;
    let parts = run_shards(&sandbox, 3);
    let sizes: Vec<BTreeSet<&str>> = parts.iter().map(|rows| column(rows, "m").into_iter().collect()).collect();
    assert_eq!(sizes.iter().map(BTreeSet::len).sum::<usize>(), 12);
    assert!(parts.iter().all(|rows| (8..=10).contains(&rows.len())), "{sizes:?}");
    sandbox.run(&["merge", "3.csv", "1.csv", "2.csv", "--out", "all.csv"]).exits(0);
    let merged = read_csv(&sandbox.path("all.csv"));
    for name in ["point_id", "plan_index", "plan_points", "l2_error"] {
        assert_eq!(column(&merged, name), column(&whole, name));
    }
    sandbox.run(&["merge", "1.csv", "--out", "all.csv"]).exits(2);
}

#[test]
fn shards_are_balanced_by_work_and_may_be_empty() {
    let sandbox = sandbox();
    sandbox.write(JOB, "{sizes: [1..6, 100000], backends: cublas}");
    let rows = |shard: &str| {
        sandbox.run(&[JOB, "--shard", shard, "--out", "part.csv", "--force"]);
        read_csv(&sandbox.path("part.csv"))
    };
    assert_eq!((column(&rows("1/2"), "m"), rows("2/2").len()), (vec!["100000"], 6));
    sandbox.run(&[JOB, "--shard", "9/9", "--out", "empty.csv"]).exits(0);
    let sandbox = sandbox.env("SLURM_ARRAY_TASK_ID", "1");
    sandbox.run(&[JOB, "--shard", "auto/2", "--out", "auto.csv"]).exits(3);
    assert_eq!(number(&read_csv(&sandbox.path("auto.csv"))[0], "plan_index"), 7.0);
}

#[test]
fn merge_reports_gaps_and_duplicates_and_never_hides_a_failure() {
    let sandbox = sandbox();
    sandbox.write(JOB, &quick(SWEEP));
    let parts = run_shards(&sandbox, 2);
    let merge = |files: &[&str]| sandbox.run(&[&["merge", "--out", "all.csv", "--force"], files].concat());
    assert!(merge(&["1.csv"]).exits(3).stdout.contains(&format!("missing: {} points", parts[1].len())));
    assert!(
        merge(&["1.csv", "2.csv", "1.csv"]).exits(0).stdout.contains(&format!("{} duplicate rows", parts[0].len()))
    );

    let mut older = parts[0][..1].to_vec();
    older[0].extend([("status".into(), "fail".into()), ("started_at".into(), "2001".into())]);
    write_csv(&sandbox.path("older.csv"), &older);
    merge(&["1.csv", "older.csv", "2.csv"]).exits(1);
    assert_eq!(read_csv(&sandbox.path("all.csv")).len(), 26);

    sandbox.run(&[JOB, "--only", "size=10", "--only", "size=11", "--shard", "1/2", "--out", "first.csv"]);
    sandbox.run_job(&quick(SWEEP), &["--only", "size=11", "--only", "size=12", "--shard", "2/2"]);
    assert!(merge(&["first.csv", "out.csv"]).exits(2).stderr.contains("same --only"));
    sandbox.run_job(&quick("sizes: 2\nbackends: cpu-naive"), &[]);
    assert!(merge(&["1.csv", "out.csv"]).exits(2).stderr.contains("another job"));
}
