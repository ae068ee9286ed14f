//! Values that are one of a few words, in any letter case.

use super::axes::Output;
use super::error::{quoted, unknown};
use crate::gemm::{Cache, Coverage, Layout, Op, Placement, Precision, Transpose};

/// Each value with its spellings, the main one first.
pub type Words<T> = &'static [(T, &'static [&'static str])];

const F32: &[&str] = &["f32", "fp32", "float32", "float", "single"];

pub const PRECISIONS: Words<Precision> = &[
    (Precision::F64, &["f64", "fp64", "float64", "double"]),
    (Precision::F32, F32),
    (Precision::Tf32, &["tf32", "tfloat32", "tensorfloat32"]),
    (Precision::F16, &["f16", "fp16", "float16", "half"]),
    (Precision::Bf16, &["bf16", "bfloat16"]),
    (Precision::E4m3, &["e4m3", "f8e4m3", "fp8_e4m3", "float8_e4m3", "float8_e4m3fn"]),
    (Precision::E5m2, &["e5m2", "f8e5m2", "fp8_e5m2", "float8_e5m2"]),
    (Precision::I8, &["i8", "int8", "s8"]),
    (Precision::Cf32, &["cf32", "complex64", "cfloat"]),
    (Precision::Cf64, &["cf64", "complex128", "cdouble"]),
];

pub const OUTPUTS: Words<Output> = &[(Output::Default, &["default"]), (Output::F32, F32)];

pub const LAYOUTS: Words<Layout> =
    &[(Layout::Row, &["row", "row-major"]), (Layout::Col, &["col", "column", "col-major", "column-major"])];

pub const COVERAGES: Words<Coverage> = &[(Coverage::Auto, &["auto"]), (Coverage::Full, &["full"])];

pub const PLACEMENTS: Words<Placement> =
    &[(Placement::Any, &["any"]), (Placement::Each, &["each"]), (Placement::Split, &["split"])];

/// Whether sums are kept in f16.
pub const ACCUMULATORS: Words<bool> = &[(false, F32), (true, &["f16", "fp16", "float16", "half"])];

pub const TRUTHS: Words<bool> = &[(true, &["true", "yes"]), (false, &["false", "no"])];

pub const CACHES: Words<Cache> = &[(Cache::Cold, &["cold"]), (Cache::Hot, &["hot", "warm"])];

/// Whether two words differ at most in letter case and in what joins their parts.
pub fn same(a: &str, b: &str) -> bool {
    let fold = |c: u8| if matches!(c, b'_' | b' ') { b'-' } else { c.to_ascii_lowercase() };
    a.bytes().map(fold).eq(b.bytes().map(fold))
}

pub fn choose<T: Copy>(what: &str, text: &str, words: Words<T>) -> Result<T, String> {
    match words.iter().find(|(_, spellings)| spellings.iter().any(|spelling| same(spelling, text))) {
        Some(&(value, _)) => Ok(value),
        None => {
            let names: Vec<&str> = words.iter().map(|(_, spellings)| spellings[0]).collect();
            Err(unlisted(what, text, words.iter().flat_map(|(_, spellings)| spellings.iter().copied()), &names))
        }
    }
}

/// The message for an unknown value of an axis, which may be a list that lacks its brackets.
pub fn unlisted<'a>(what: &str, text: &str, spellings: impl Iterator<Item = &'a str>, names: &[&str]) -> String {
    if text.contains(',') {
        return format!("{} is read as one {what}. Put a list in brackets: [a, b]", quoted(text));
    }
    unknown(what, text, spellings, names)
}

pub fn precision(text: &str) -> Result<Precision, String> {
    let cure = match text.to_ascii_lowercase().as_str() {
        "c64" | "c32" | "complex" | "complex32" => "Write cf32 for two f32 (NumPy's complex64), or cf64 for two f64",
        "f8" | "fp8" | "float8" => "Write e4m3 or e5m2",
        _ => return choose("precision", text, PRECISIONS),
    };
    Err(format!("the precision {} is ambiguous. {cure}", quoted(text)))
}

pub fn transpose(text: &str) -> Result<Transpose, String> {
    let op = |letter: u8| match letter.to_ascii_lowercase() {
        b'n' => Some(Op::N),
        b't' => Some(Op::T),
        b'c' => Some(Op::C),
        _ => None,
    };
    let ops = if let &[a, b] = text.as_bytes() { op(a).zip(op(b)) } else { None };
    ops.map(|(a, b)| Transpose { a, b }).ok_or_else(|| {
        format!("unknown transpose {}. Write n, t or c for A and again for B, as in nt or [nn, tn]", quoted(text))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_precision_is_known_by_the_name_it_is_printed_with() {
        for each in Precision::ALL {
            assert_eq!(precision(each.name()), Ok(each));
        }
    }
}
