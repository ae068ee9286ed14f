//! jobs/block-matrix.yaml with its data, carried inside the test binary.

use std::fs::{self, File};

use super::{Sandbox, cases, number};

macro_rules! shipped {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("../../", $name)))),*] };
}

/// Asserts that on these backends the product's quarters are rows of 1, -1, 1 and -1.
pub fn assert_exact(backends: &[&str]) {
    let sandbox = Sandbox::new();
    ["jobs", "data"].into_iter().for_each(|folder| fs::create_dir(sandbox.path(folder)).unwrap());
    let files = shipped![
        "jobs/block-matrix.yaml",
        "data/block-32.mtx",
        "data/block-64.mtx",
        "data/block-128.mtx",
        "data/ones-16.csv",
        "data/ones-32.csv",
        "data/ones-64.csv",
    ];
    files.into_iter().for_each(|(name, text)| sandbox.write(name, text));
    for backend in backends {
        let run = cases::run(
            &sandbox,
            "jobs/block-matrix.yaml",
            &["--save-outputs", "c", "--only", &format!("backend={backend}")],
        )
        .exits(0);
        assert_eq!(run.column("m"), ["32", "32", "64", "64", "128", "128"]);
        assert_eq!(run.column("in_place"), ["false", "true"].repeat(3));
        for row in &run.rows {
            let n = number(row, "m") as usize;
            let product =
                npyz::NpyFile::new(File::open(sandbox.path(&format!("c/{}.npy", row["point_id"]))).unwrap()).unwrap();
            assert_eq!(product.shape(), [n as u64, n as u64 / 2]);
            let expected = [1.0, -1.0, 1.0, -1.0].map(|value| vec![value; n / 4 * n / 2]).concat();
            assert_eq!(product.into_vec::<f32>().unwrap(), expected, "{backend}");
        }
    }
}
