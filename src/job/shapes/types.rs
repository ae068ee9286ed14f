//! The names that libraries give data types, and the precision and output type that a call's types amount to.

use super::Shape;
use crate::problem::spellings::{PRECISIONS, ambiguous_precision};
use crate::problem::{DType, Precision, axes};
use crate::text::quoted;

/// The namespaces and the prefixes of constants, in the order in which they may follow each other.
const PREFIXES: [&str; 21] = [
    "torch.",
    "numpy.",
    "np.",
    "jnp.",
    "tf.",
    "tl.",
    "at::",
    "c10::",
    "std::",
    "cutlass::",
    "__nv_",
    "nv_",
    "__",
    "cuda_",
    "hip_",
    "hipblas_",
    "rocblas_",
    "cblas_",
    "cublas_",
    "cublas",
    "compute_",
];

/// The names of cuBLAS, hipBLASLt, CUTLASS, PyTorch's C++ and BLAS, in lower case and without their prefixes.
const LIBRARY_NAMES: [(Type, &[&str]); 11] = [
    (Type::Of(Precision::F64), &["r_64f", "64f", "64f_pedantic", "dgemm"]),
    (Type::Of(Precision::F32), &["r_32f", "32f", "32f_pedantic", "sgemm"]),
    (Type::Of(Precision::Tf32), &["32f_fast_tf32", "xf32"]),
    (Type::Of(Precision::F16), &["r_16f", "16f", "16f_pedantic", "hgemm"]),
    (Type::Of(Precision::Bf16), &["r_16bf"]),
    (Type::Of(Precision::E4m3), &["r_8f_e4m3", "fe4m3", "f8_r", "f8_e4m3", "float_e4m3", "e4m3fn", "fp8e4m3"]),
    (Type::Of(Precision::E5m2), &["r_8f_e5m2", "fe5m2", "bf8_r", "f8_e5m2", "float_e5m2", "fp8e5m2"]),
    (Type::Of(Precision::I8), &["r_8i", "signed char", "char"]),
    (Type::Of(Precision::Cf32), &["c_32f", "f32_c", "complex<float>", "complexfloat", "cgemm"]),
    (Type::Of(Precision::Cf64), &["c_64f", "f64_c", "complex<double>", "complexdouble", "zgemm"]),
    (Type::I32, &["r_32i", "32i", "32i_pedantic", "i32", "s32", "int32", "int"]),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Of(Precision),
    I32,
}

impl Type {
    pub fn parse(text: &str) -> Option<Self> {
        let lower = text.to_ascii_lowercase().replace('-', "_");
        let name = PREFIXES.iter().fold(lower.as_str(), |name, prefix| name.strip_prefix(prefix).unwrap_or(name));
        let find = |name: &str| {
            let of_library = LIBRARY_NAMES.iter().find(|(_, names)| names.contains(&name)).map(|(it, _)| *it);
            of_library.or_else(|| PRECISIONS.iter().find(|(_, names)| names.contains(&name)).map(|it| Self::Of(it.0)))
        };
        // hipBLASLt ends its real types in `_r` and may begin its compute types with `c_`. CUTLASS's types end in `_t`.
        let real = || name.strip_suffix("_r").map(|name| name.trim_start_matches("c_"));
        find(name).or_else(|| find(real().or(name.strip_suffix("_t"))?)).or_else(|| find(&name.replace(' ', "_")))
    }

    pub fn dtype(self) -> DType {
        match self {
            Self::Of(precision) => precision.input(),
            Self::I32 => DType::I32,
        }
    }
}

/// Whether a word can only be the name of a data type, supported or not. `half` and `single` could be anything.
pub fn is_type_name(text: &str) -> bool {
    let lower = text.to_ascii_lowercase();
    let name = lower.trim_start_matches("torch.").trim_start_matches("mx").trim_start_matches("nv");
    let has_width = |stem: &&str| name.strip_prefix(stem).is_some_and(|rest| rest.starts_with(['4', '6', '8']));
    let is_known = || text.contains(|c: char| c.is_ascii_digit()) && Type::parse(text).is_some();
    text.len() < 30
        && text.starts_with(char::is_alphabetic)
        && !text.contains(' ')
        && (["fp", "float", "int", "uint", "nf"].iter().any(has_width) || is_known())
}

/// Fails unless the runner has a product of `precision` whose C is `output`.
pub fn check_output(precision: Precision, output: DType) -> Result<(), String> {
    if output == precision.default_output() || output == DType::F32 && precision.is_narrow_float() {
        return Ok(());
    }
    let other = if precision.is_narrow_float() { " or f32" } else { "" };
    Err(format!("the output of {precision} can be {}{other}, but not {output}", precision.default_output()))
}

/// The types of a call, as the file spells them.
#[derive(Clone, Copy, Default)]
pub struct Types<'a> {
    pub a: Option<&'a str>,
    pub b: Option<&'a str>,
    /// The type of the matrix that beta scales. It is also that of the result, unless `d` is given.
    pub c: Option<&'a str>,
    pub d: Option<&'a str>,
    /// The type of the arithmetic, or of the accumulator.
    pub compute: Option<&'a str>,
}

fn supported(text: &str) -> Result<Type, String> {
    Type::parse(text).ok_or_else(|| match ambiguous_precision(text) {
        Some(choices) => format!("the type {} is ambiguous, and may be {choices}", quoted(text)),
        None => format!("the type {} is not one of {}", quoted(text), Precision::ALL.map(Precision::name).join(", ")),
    })
}

impl Types<'_> {
    /// Sets the precision and the output type of a shape that has its beta. The error says why the runner has no such
    /// product.
    pub fn apply(&self, shape: &mut Shape) -> Result<(), String> {
        let (a, b) = (self.a.map(supported).transpose()?, self.b.map(supported).transpose()?);
        if let Some((of_a, of_b)) = self.a.zip(self.b).filter(|_| a != b) {
            return Err(format!(
                "A is {} and B is {}, and a precision is the type of both",
                quoted(of_a),
                quoted(of_b)
            ));
        }
        let is_tf32 = || self.compute.and_then(Type::parse) == Some(Type::Of(Precision::Tf32));
        shape.precision = match a.or(b) {
            Some(Type::Of(Precision::F32)) if is_tf32() => Some(Precision::Tf32),
            Some(Type::Of(precision)) => Some(precision),
            Some(Type::I32) => return Err("no precision has inputs of 32-bit integers".into()),
            None => None,
        };
        let dtype = |text: Option<&str>| text.map(|text| supported(text).map(Type::dtype)).transpose();
        shape.output = dtype(self.d.or(self.c))?;
        let reads_c = shape.beta.is_none_or(|beta| beta.get() != 0.0);
        if let Some((c, d)) = self.c.zip(self.d).filter(|_| reads_c && dtype(self.c) != Ok(shape.output)) {
            return Err(format!("C is {} and D is {}, and the result overwrites C here", quoted(c), quoted(d)));
        }
        // With scales, the output of i8 is that of the 8-bit floats.
        let is_scaled = shape.turns_on(&axes::SCALES);
        let precision = shape.precision.map(|it| if it == Precision::I8 && is_scaled { Precision::E4m3 } else { it });
        precision.zip(shape.output).map_or(Ok(()), |(precision, output)| check_output(precision, output))
    }

    /// The compute type, quoted, if it is not how the shape's precision is computed.
    pub fn unmet_compute(&self, shape: &Shape) -> Option<String> {
        let text = self.compute?;
        let is_met = Type::parse(text).zip(shape.precision).is_some_and(|(compute, precision)| match compute {
            Type::Of(Precision::Tf32) => precision == Precision::Tf32 || precision.is_narrow_float(),
            // The libraries compute a complex product with a real type.
            Type::Of(Precision::F32) if precision == Precision::Cf32 => true,
            Type::Of(Precision::F64) if precision == Precision::Cf64 => true,
            _ => compute.dtype() == precision.accumulator(),
        });
        (!is_met).then(|| quoted(text))
    }
}
