//! Tests of the readers of shapes. This file has their helpers, and the properties of every format.

mod recordings;
mod tables;

use std::io::Write;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::problem::{Precision, Problem, axes};

fn sample(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/samples/files/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// The problem that a shape gives in a job with no other keys: its size, and each value that is not the default.
fn described(shape: &Shape) -> String {
    let values = axes::ALL.iter().filter_map(|axis| shape.value(axis));
    let problem = values.fold(Problem::new(shape.size, Precision::F32), |problem, it| it.applied_to(&problem));
    let labels = axes::ALL.iter().filter_map(|axis| axis.label(&(axis.cell)(&problem), &problem.plain()));
    let calls = (shape.calls > 1).then(|| format!("*{}", shape.calls));
    [format!("{} {}", shape.size, problem.precision)]
        .into_iter()
        .chain(labels)
        .chain(calls)
        .collect::<Vec<_>>()
        .join(" ")
}

#[track_caller]
fn read(file: impl AsRef<[u8]>) -> (Vec<String>, String) {
    let file = file.as_ref();
    let list = parse(file).unwrap_or_else(|error| panic!("{error:?} in {}", String::from_utf8_lossy(file)));
    (list.shapes.iter().map(described).collect(), list.notes.join("\n"))
}

#[track_caller]
fn assert_refused(text: &str, line: Option<usize>, words: &str) {
    let error = parse(text.as_bytes()).expect_err(text);
    assert!(error.line == line && error.message.contains(words), "{text}: {error:?}");
}

const SAMPLES: [&str; 7] = [
    "h100-level2.log",
    "h100-trace.json",
    "h100-untuned.csv",
    "tunableop.csv",
    "hipblaslt-bench.csv",
    "cutlass-profiler.csv",
    "odd-layer-names.csv",
];

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn encodings_line_endings_and_compression_change_nothing() {
    for text in SAMPLES.map(sample) {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for file in [utf16, windows.into(), text.replace('\n', "\r").into(), text.trim().into(), gzip(text.as_bytes())]
        {
            assert_eq!(read(file), read(&text));
        }
    }
}

#[test]
fn a_file_of_many_blocks_keeps_its_calls_and_its_line_numbers() {
    let table = format!("layer,m,n,k\r\n{}", format!("\"two\r\nlines{}\",8,4,2\r\n", " ".repeat(97)).repeat(30_000));
    assert_eq!(read(&table).0, ["8x4x2 f32 *30000"]);
    assert_eq!(parse((table + "x,8,4,").as_bytes()).unwrap_err().line, Some(60_002));
    let log = "loading the model\n".repeat(70_000) + &sample("cublaslt.log").repeat(7000);
    assert_eq!(read(&log).0, ["96x48x64 bf16 col tn *7000"]);
    assert_eq!(parse((log + "[Trace][cublasLtMatmul]\n").as_bytes()).unwrap_err().line, Some(77_001));
    assert!(parse(std::io::repeat(b'x')).unwrap_err().message.contains("longer than 16 MiB"));
}

proptest! {
    #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_damaged_file_is_read_or_refused_in_one_line(
        name in prop::sample::select(&SAMPLES[..]),
        edits in prop::collection::vec(
            (any::<prop::sample::Index>(), 0..8usize, r##"[-0-9_=,:;\[\]{} \n"#éBT]{0,3}|0|99999999999999999999"##),
            1..5,
        ),
        is_compressed in prop::bool::weighted(0.1),
    ) {
        let mut file = if is_compressed { gzip(sample(name).as_bytes()) } else { sample(name).into_bytes() };
        for (index, removed, scrap) in edits {
            let start = index.index(file.len() + 1);
            // The longest removal cuts the file off.
            let end = if removed == 7 { file.len() } else { file.len().min(start + removed) };
            file.splice(start..end, scrap.bytes());
        }
        match parse(&file[..]) {
            Ok(list) => {
                let is_valid = |it: &Shape| ![it.size.m, it.size.n, it.size.k, it.batch.unwrap_or(1)].contains(&0) && it.calls > 0;
                prop_assert!(!list.shapes.is_empty() && list.shapes.iter().all(is_valid));
            }
            Err(error) => prop_assert!(!error.message.contains('\n'), "{error:?}"),
        }
    }
}
