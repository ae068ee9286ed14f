//! Users' matrices and lists of shapes.

use std::fs::File;

use num_complex::Complex64;

use crate::common::{Row, Sandbox, block_matrix, number};
use crate::{quick, sandbox};

fn with_files() -> Sandbox {
    let sandbox = sandbox();
    sandbox.write("a.csv", "1,2,3\n4,5,6\n");
    sandbox.write("b.csv", "1,0\n0.5,1\n0,70000\n");
    sandbox
}

fn saved<T: npyz::Deserialize>(sandbox: &Sandbox, row: &Row) -> Vec<T> {
    npyz::NpyFile::new(File::open(sandbox.path(&format!("c/{}.npy", row["point_id"]))).unwrap())
        .unwrap()
        .into_vec()
        .unwrap()
}

#[test]
fn the_block_matrix_has_its_exact_product() {
    block_matrix::assert_exact(&["cpu-naive", "cpu-simd"]);
}

#[test]
fn a_file_is_the_matrix_before_its_transpose_in_any_layout() {
    let sandbox = with_files();
    sandbox.write("z.csv", "1+2j,3\n");
    sandbox.write("c.csv", "1,1\n1,1j\n");
    let job = quick(
        "inputs: {a: z.csv, b: z.csv, c: c.csv}\ntransposes: cn\nbeta: 2\nlayouts: [row, col]\npad: 1\nprecision: cf64\nbackend: cpu-simd",
    );
    let run = sandbox.run_job(&job, &["--save-outputs", "c"]).exits(0);
    assert_eq!(run.column("k"), ["1"; 2]);
    for row in &run.rows {
        assert_eq!(
            saved::<Complex64>(&sandbox, row),
            [(7.0, 0.0), (5.0, -6.0), (5.0, 6.0), (9.0, 2.0)].map(|(re, im)| Complex64::new(re, im))
        );
    }
}

#[test]
fn the_job_gives_the_extents_that_no_file_does() {
    let sandbox = with_files();
    let run = sandbox
        .run_job(
            &quick("inputs: {a: a.csv, b: ones}\nn: [1, 2]\nbatch: 2\nbackend: cpu-naive"),
            &["--save-outputs", "c"],
        )
        .exits(0);
    assert_eq!((run.column("m"), run.column("n")), (vec!["2"; 2], vec!["1", "2"]));
    assert_eq!(saved::<f32>(&sandbox, &run.rows[0]), [6.0, 15.0, 6.0, 15.0]);
}

#[test]
fn a_mismatch_or_a_bad_file_is_refused_before_anything_runs() {
    let sandbox = with_files();
    sandbox.write("s.csv", "m,n,k,batch\n1,1,1,1\n");
    sandbox.write("ragged.csv", "1,2\n3\n");
    for (keys, words) in [
        ("inputs: {a: a.csv, b: b.csv}\ntransposes: nt", "a.csv (2 x 3) and b.csv (3 x 2) do not fit as nt"),
        ("inputs: {a: a.csv, b: b.csv}\nsizes: 2", "a.csv (2 x 3) makes k 3 as nn, but the job has the size 2x2x2"),
        ("inputs: {a: a.csv}", "no file gives n"),
        ("inputs: ragged.csv", "ragged.csv:2: this row has 1 values"),
        ("inputs: gone.npy", "gone.npy: No such file"),
        ("shapes_from: s.csv\nbatch: [1, 2]", "several batches"),
        ("shapes_from: a.csv", "a.csv:1: no header"),
    ] {
        let run = sandbox.run_job(&format!("{keys}\nbackend: cpu-simd"), &[]).exits(2);
        assert!(
            run.stderr.contains("job.yaml:1:") && run.stderr.contains(words) && !sandbox.path("out.csv").exists(),
            "{run}"
        );
    }
}

#[test]
fn a_value_that_a_precision_cannot_hold_skips_it_with_the_place() {
    let job = quick("inputs: {a: a.csv, b: b.csv}\nprecisions: [f32, f16, i8]\nbackend: cpu-simd");
    let run = with_files().run_job(&job, &[]).exits(0);
    assert_eq!(run.column("status"), ["pass", "skipped", "skipped"]);
    assert!(run.rows[1]["message"].starts_with("b.csv has 70000 at row 3, column 2"), "{run}");
    assert!(run.rows[2]["message"].starts_with("b.csv has 0.5 at row 2, column 1"), "{run}");
}

#[test]
fn a_points_id_follows_a_files_values_and_not_its_name_or_form() {
    let sandbox = with_files();
    let id = |name: &str, text: &str| {
        sandbox.write(name, text);
        sandbox.run_job(&quick(&format!("inputs: {name}\nbackend: cpu-simd")), &[]).exits(0).rows[0]["point_id"].clone()
    };
    let first = id("x.csv", "1.5,2\n3,4\n");
    assert_eq!(id("y.mtx", "%%MatrixMarket matrix array real general\n2 2\n1.5\n3\n2\n4\n"), first);
    assert_ne!(id("x.csv", "1.5,2\n3,5\n"), first);
}

#[test]
fn a_table_of_shapes_overrides_the_axes_and_its_calls_weigh_the_totals() {
    let sandbox = sandbox();
    sandbox.write("s.csv", "m,n,k,dtype,calls\n8,8,8,f64,1000000\n4,5,6,,2\n4,5,6,f32,3\n8,8,8,double,1\n");
    let run = sandbox.run_job(&quick("shapes_from: s.csv\nprecisions: [f32, float]\nbackend: cpu-naive"), &[]).exits(0);
    assert_eq!((run.column("precision"), run.column("calls")), (vec!["f64", "f32"], vec!["1000001", "5"]));
    let total: f64 = run.rows.iter().map(|row| number(row, "time_ms") * number(row, "calls")).sum();
    let mut lines = run.stdout.lines().skip_while(|line| !line.contains("all calls"));
    let shown: f64 = lines.nth(1).unwrap().split_whitespace().nth(1).unwrap().parse().unwrap();
    assert!((shown / total - 1.0).abs() < 1e-3, "{run}");
    assert!(lines.nth(2).unwrap().starts_with("f64 8x8x8"), "{run}");
}

#[test]
fn the_first_releases_file_keys_all_load() {
    let run =
        sandbox().run(&[concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/files-v1.yaml"), "--dry-run"]).exits(0);
    assert!(["32x16x16", "16x16x32", "2048x14336x4096"].iter().all(|size| run.stdout.contains(size)), "{run}");
}
