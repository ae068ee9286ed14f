//! Result files that have been through a spreadsheet.

use crate::common::{Row, write_csv};
use crate::compare::steady_rows;
use crate::sandbox;

/// Quotes every cell that needs it, with the columns in reverse and one more.
fn resave(rows: &[Row], delimiter: u8, cell: impl Fn(&str) -> String) -> String {
    let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
    writer.write_record(rows[0].keys().rev().map(|name| name.to_uppercase()).chain(["my notes".into()])).unwrap();
    for row in rows {
        writer.write_record(row.values().rev().map(|value| cell(value)).chain(["a; \"b\",\nc".into()])).unwrap();
    }
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

fn with_commas(cell: &str) -> String {
    match cell {
        "false" => "FALSE".into(),
        _ if cell.parse::<f64>().is_ok() => cell.replace('.', ",").replace('e', "E"),
        _ => cell.into(),
    }
}

#[test]
fn a_resaved_file_has_the_same_rows() {
    let sandbox = sandbox();
    let rows = steady_rows(&sandbox, "=1+1; \"x\"");
    write_csv(&sandbox.path("clean.csv"), &rows);
    let clean = gemm_runner::results::read(&sandbox.path("clean.csv")).unwrap();
    let (plain, text) = (resave(&rows, b',', str::to_owned), sandbox.read("clean.csv"));
    for text in [
        format!("\u{feff}{plain}"),
        format!("sep=;\nNightly results;;\n;;;\n{};;;\n\n", resave(&rows, b';', with_commas)),
        resave(&rows, b'\t', with_commas),
        resave(&rows, b',', with_commas),
        text.replace('\n', "\r"),
        text.replace('\n', "\n\n,,,\n"),
        resave(&rows[..3], b',', str::to_owned) + &resave(&rows[3..], b',', str::to_owned),
    ] {
        sandbox.write("resaved.csv", &text);
        assert_eq!(gemm_runner::results::read(&sandbox.path("resaved.csv")).as_ref(), Ok(&clean), "{text}");
    }
}

#[test]
fn a_file_that_cannot_be_read_for_sure_is_refused_with_its_line() {
    let sandbox = sandbox();
    let rows = steady_rows(&sandbox, "a");
    let with = |name: &str, value: &str| {
        let mut rows = rows.clone();
        rows[1].insert(name.into(), value.into());
        write_csv(&sandbox.path("bad.csv"), &rows);
        sandbox.read("bad.csv")
    };
    let whole = with("seed", "1");
    for (text, words) in [
        (with("m", "4.096"), "bad.csv:3: m is `4.096`"),
        (with("m", ""), "bad.csv:3: m is empty"),
        (with("time_ms", "1,234.5"), "bad.csv:3: time_ms is `1,234.5`"),
        (with("time_ms", "1,234"), "Use one decimal mark"),
        (with("time_ms", "#VALUE!"), "bad.csv:3: time_ms"),
        (with("status", "ok"), "bad.csv:3: in status"),
        (with("time_ms", ""), "bad.csv:3: the row passes, but"),
        (with("point_id", "1.2E+15"), "bad.csv:3: point_id"),
        (format!("title\n\n{}", with("m", "x").replace('\n', "\r\n")), "bad.csv:5: m is"),
        (whole[..whole.len() - 90].into(), "bad.csv:9: this row has"),
        (whole.replacen("noise_pct", "noise", 1), "lacks noise_pct"),
        (whole.replacen('\n', ",time_ms\n", 1), "time_ms twice"),
        ("m,n,k\n1,2,3\n".into(), "no header"),
        (String::new(), "no header"),
    ] {
        sandbox.write("bad.csv", &text);
        let run = sandbox.run(&["compare", "out.csv", "bad.csv"]).exits(2);
        assert!(run.stderr.contains(words), "{words}: {run}");
    }
}
