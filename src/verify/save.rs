//! `--save-outputs` and `--keep-failures`: matrices as .npy files, and a picture of the errors.

use std::path::Path;
use std::{fs, io};

use super::diagnose::Evidence;
use crate::files::{npy, picture};
use crate::outcome::PointError;
use crate::problem::{DType, Epilogue, Problem, Role, Storage, Tensor};
use crate::verify::kernel_under_test::Matrices;
use crate::verify::test_case::{Expected, TestCase};

/// Elements of the largest matrix that is saved: 8192 squared.
const LARGEST: usize = 1 << 26;

/// Right is pale grey; then each `Mark`: wrong is red, not finite is black, unwritten is blue.
const PALETTE: [[u8; 3]; 4] = [[232, 232, 232], [213, 62, 36], [0, 0, 0], [33, 113, 181]];

/// The files that a failure's folder may hold.
pub const FAILURE_FILES: [&str; 13] = [
    "a.npy",
    "b.npy",
    "c.npy",
    "bias.npy",
    "scale_a.npy",
    "scale_b.npy",
    "zero_b.npy",
    "global_scale_b.npy",
    "offsets.npy",
    "expected.npy",
    "actual.npy",
    "errors.png",
    "failure.txt",
];

/// Saves a failure whole or not at all. Files of an earlier run are removed, since they would pass for this run's.
pub fn failure(
    folder: &Path,
    matrices: &mut dyn Matrices,
    problem: &Problem,
    case: &dyn TestCase,
    evidence: &Evidence,
) -> io::Result<()> {
    let clear = || FAILURE_FILES.iter().for_each(|name| drop(fs::remove_file(folder.join(name))));
    fs::create_dir_all(folder)?;
    clear();
    write_failure(folder, matrices, problem, case, evidence).inspect_err(|_| clear())
}

fn write_failure(
    folder: &Path,
    matrices: &mut dyn Matrices,
    problem: &Problem,
    case: &dyn TestCase,
    evidence: &Evidence,
) -> io::Result<()> {
    let [rows, cols] = evidence.map_size;
    let [height, width] = [rows, cols].map(|cells| (512 / rows.max(cols)).max(16usize.div_ceil(cells)));
    picture::write(&folder.join("errors.png"), [cols * width, rows * height], &PALETTE, |x, y| {
        evidence.map[y / height * cols + x / width]
    })?;
    let Epilogue { alpha, beta } = case.epilogue();
    let addends = [(beta != 0.0, format!(" + {beta} * c")), (problem.fusion.has_bias, " + bias".into())];
    let operand = |name: &str, scales| if problem.has(scales) { format!("dequantized({name})") } else { name.into() };
    let (a, b) = (operand("a", Role::ScaleA), operand("b", Role::ScaleB));
    let product =
        if problem.groups.is_some() { format!("grouped_mm({a}, {b}, offsets)") } else { format!("{a} @ {b}") };
    let sum = addends.into_iter().filter(|it| it.0).fold(format!("{alpha} * {product}"), |sum, it| sum + &it.1);
    let formula = if problem.fusion.has_activation() { format!("{}({sum})", problem.fusion.activation) } else { sum };
    fs::write(folder.join("failure.txt"), format!("expected = {formula}\n{}\n", evidence.facts))?;

    let is_small = |storage: &Storage| storage.dtype.count_in(storage.bytes().length()) <= LARGEST;
    for Tensor { role, storage } in problem.tensors_read(case.epilogue()).filter(|it| is_small(&it.storage)) {
        let mut bytes = vec![0; storage.bytes().length()];
        case.fill(role, 0, &mut bytes);
        // A kernel gets e8m0 scales as bytes.
        let shown = Storage {
            dtype: if storage.dtype == DType::E8m0 { DType::U8 } else { storage.dtype },
            ..problem.shown(role)
        };
        npy::write(&folder.join(role.name() + ".npy"), &shown, |place| shown.get(&bytes, place))?;
    }
    let c = problem.storage(Role::C);
    if !is_small(&c) {
        return Ok(());
    }
    output(&folder.join("actual.npy"), matrices, problem).map_err(|error| io::Error::other(error.to_string()))?;
    let expected = |place| {
        let mut answer = [Expected::UNKNOWN];
        c.runs(c.index(place), c.dtype.bytes(1)).for_each(|(run, _)| case.expect(&run, &mut answer));
        if answer[0].is_known() { answer[0].value } else { f64::NAN.into() }
    };
    let dtype = if c.dtype.is_complex() { DType::Cf64 } else { DType::F64 };
    npy::write(&folder.join("expected.npy"), &Storage { dtype, ..c }, expected)
}

/// Saves C. A file that could not be written whole is removed.
pub fn output(path: &Path, matrices: &mut dyn Matrices, problem: &Problem) -> Result<(), PointError> {
    let (c, mut bytes) = (problem.storage(Role::C), Vec::new());
    bytes.try_reserve_exact(c.bytes().length()).map_err(|_| {
        PointError::Skip(format!("saving the product needs {} more of host memory than there is", c.bytes()))
    })?;
    matrices.read(Role::C, &mut |_, piece| bytes.extend_from_slice(piece))?;
    npy::write(path, &c, |place| c.get(&bytes, place)).map_err(|error| {
        fs::remove_file(path).ok();
        PointError::Unsaved(format!("cannot write {}: {error}", path.display()))
    })
}
