//! Element data types (`DType`): their sizes, ranges and poison patterns, and conversion to and from bytes.

use std::fmt;

use num_complex::Complex64;
use serde::{Deserialize, Serialize};

use super::minifloat::{BF16, E4M3, E5M2, F16, pow2};

/// A type that holds an element of any `DType` exactly.
pub type Value = Complex64;

/// The number of elements converted at a time. This keeps the `match` on the data type out of the callers' inner loops.
const BATCH: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum DType {
    F64,
    F32,
    F16,
    Bf16,
    E4m3,
    E5m2,
    I8,
    I32,
    Cf32,
    Cf64,
    /// Two 4-bit weights, or a zero point.
    U8,
    /// A scale of `mxfp4`, which is a power of two.
    E8m0,
}

impl DType {
    pub fn name(self) -> &'static str {
        match self {
            Self::F64 => "f64",
            Self::F32 => "f32",
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
            Self::E4m3 => "e4m3",
            Self::E5m2 => "e5m2",
            Self::I8 => "i8",
            Self::I32 => "i32",
            Self::Cf32 => "cf32",
            Self::Cf64 => "cf64",
            Self::U8 => "u8",
            Self::E8m0 => "e8m0",
        }
    }

    /// The width of an element in bits.
    #[inline(always)]
    pub fn bits(self) -> usize {
        match self {
            Self::E4m3 | Self::E5m2 | Self::I8 | Self::U8 | Self::E8m0 => 8,
            Self::F16 | Self::Bf16 => 16,
            Self::F32 | Self::I32 => 32,
            Self::F64 | Self::Cf32 => 64,
            Self::Cf64 => 128,
        }
    }

    /// The size of `count` elements in bytes, which is also the byte offset of the element at index `count`.
    #[inline(always)]
    pub fn bytes(self, count: usize) -> usize {
        (count * self.bits()).div_ceil(8)
    }

    /// The number of whole elements that fit in `bytes` bytes.
    #[inline(always)]
    pub fn count_in(self, bytes: usize) -> usize {
        bytes * 8 / self.bits()
    }

    pub fn is_complex(self) -> bool {
        matches!(self, Self::Cf32 | Self::Cf64)
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I32 | Self::U8)
    }

    /// Significant bits, the implicit one included.
    pub fn digits(self) -> i32 {
        match self {
            Self::F64 | Self::Cf64 => 53,
            Self::F32 | Self::Cf32 => 24,
            Self::F16 => 11,
            Self::Bf16 | Self::U8 => 8,
            Self::E4m3 => 4,
            Self::E5m2 => 3,
            Self::I8 => 7,
            Self::I32 => 31,
            Self::E8m0 => 1,
        }
    }

    /// The largest relative error of rounding to nearest.
    pub fn roundoff(self) -> f64 {
        if self.is_integer() { 0.0 } else { pow2(-self.digits()) }
    }

    pub fn max(self) -> f64 {
        match self {
            Self::F64 | Self::Cf64 => f64::MAX,
            Self::F32 | Self::Cf32 => f32::MAX.into(),
            Self::F16 => F16.max(),
            Self::Bf16 => BF16.max(),
            Self::E4m3 => E4M3.max(),
            Self::E5m2 => E5M2.max(),
            Self::I8 => i8::MAX.into(),
            Self::I32 => i32::MAX.into(),
            Self::U8 => u8::MAX.into(),
            Self::E8m0 => pow2(127),
        }
    }

    pub fn min(self) -> f64 {
        if matches!(self, Self::U8 | Self::E8m0) {
            self.smallest_normal()
        } else {
            -self.max() - f64::from(self.is_integer())
        }
    }

    /// The smallest positive normal value, or zero for integer types.
    pub fn smallest_normal(self) -> f64 {
        match self {
            Self::F64 | Self::Cf64 => f64::MIN_POSITIVE,
            Self::F32 | Self::Cf32 | Self::Bf16 => pow2(-126),
            Self::F16 | Self::E5m2 => pow2(-14),
            Self::E4m3 => pow2(-6),
            Self::E8m0 => pow2(-127),
            Self::I8 | Self::I32 | Self::U8 => 0.0,
        }
    }

    /// The poison pattern: four bytes that are repeated over memory that a kernel must not read, or must overwrite.
    ///
    /// For floats the pattern is a NaN, and where possible a signalling NaN. Arithmetic changes the bits of a
    /// signalling NaN, so an element that was read and written back differs from one that was never touched.
    pub fn poison(self) -> [u8; 4] {
        u32::to_le_bytes(match self {
            Self::F64 | Self::Cf64 => 0xfff5_a5a5,
            Self::F32 | Self::Cf32 => 0xffa5_a5a5,
            Self::F16 => 0xfda5_fda5,
            Self::Bf16 => 0xffa5_ffa5,
            Self::E4m3 | Self::E5m2 | Self::E8m0 => 0xffff_ffff,
            Self::I8 | Self::U8 => 0x5555_5555,
            Self::I32 => 0x80a5_a5a5,
        })
    }

    /// Fills `bytes`, which must start on an element boundary, with the poison pattern.
    pub fn fill_poison(self, bytes: &mut [u8]) {
        let poison = self.poison();
        let (words, rest) = bytes.as_chunks_mut();
        words.fill(poison);
        rest.copy_from_slice(&poison[..rest.len()]);
    }

    /// Whether `bytes`, which must start on an element boundary, holds only the poison pattern.
    pub fn is_poison(self, bytes: &[u8]) -> bool {
        let poison = self.poison();
        let (words, rest) = bytes.as_chunks();
        words.iter().fold(true, |same, word| same & (*word == poison)) && rest == &poison[..rest.len()]
    }

    /// Hands each element of `bytes` to `visit`, with its index.
    #[inline(always)]
    pub fn decode(self, bytes: &[u8], mut visit: impl FnMut(usize, Value)) {
        let mut values = [Value::ZERO; BATCH];
        for (batch, bytes) in bytes.chunks(self.bytes(BATCH)).enumerate() {
            let values = &mut values[..self.count_in(bytes.len())];
            self.decode_all(bytes, values);
            values.iter().enumerate().for_each(|(i, &value)| visit(batch * BATCH + i, value));
        }
    }

    /// Sets element `i` of `bytes` to `value(i)`, rounded to nearest, for every `i`.
    #[inline(always)]
    pub fn encode(self, bytes: &mut [u8], mut value: impl FnMut(usize) -> Value) {
        let mut values = [Value::ZERO; BATCH];
        for (batch, bytes) in bytes.chunks_mut(self.bytes(BATCH)).enumerate() {
            let values = &mut values[..self.count_in(bytes.len())];
            values.iter_mut().enumerate().for_each(|(i, slot)| *slot = value(batch * BATCH + i));
            self.encode_all(values, bytes);
        }
    }

    fn decode_all(self, bytes: &[u8], values: &mut [Value]) {
        macro_rules! each {
            ($stored:ty, $value:expr) => {
                for (value, element) in values.iter_mut().zip(bytes.chunks_exact(size_of::<$stored>())) {
                    *value = Value::from($value(bytemuck::pod_read_unaligned::<$stored>(element)));
                }
            };
        }
        match self {
            Self::F64 => each!(f64, f64::from),
            Self::F32 => each!(f32, f64::from),
            Self::F16 => each!(u16, |bits| F16.decode(bits)),
            Self::Bf16 => each!(u16, |bits| BF16.decode(bits)),
            Self::E4m3 => each!(u8, |bits| E4M3.decode(u16::from(bits))),
            Self::E5m2 => each!(u8, |bits| E5M2.decode(u16::from(bits))),
            Self::I8 => each!(i8, f64::from),
            Self::I32 => each!(i32, f64::from),
            Self::Cf32 => each!([f32; 2], |z: [f32; 2]| Value::new(z[0].into(), z[1].into())),
            Self::Cf64 => each!(Value, Value::from),
            Self::U8 => each!(u8, f64::from),
            Self::E8m0 => each!(u8, |bits| if bits == u8::MAX { f64::NAN } else { pow2(i32::from(bits) - 127) }),
        }
    }

    fn encode_all(self, values: &[Value], bytes: &mut [u8]) {
        macro_rules! each {
            ($stored:ty, $convert:expr) => {
                for (&value, element) in values.iter().zip(bytes.chunks_exact_mut(size_of::<$stored>())) {
                    element.copy_from_slice(bytemuck::bytes_of::<$stored>(&$convert(value)));
                }
            };
        }
        match self {
            Self::F64 => each!(f64, |z: Value| z.re),
            Self::F32 => each!(f32, |z: Value| z.re as f32),
            Self::F16 => each!(u16, |z: Value| F16.encode(z.re)),
            Self::Bf16 => each!(u16, |z: Value| BF16.encode(z.re)),
            Self::E4m3 => each!(u8, |z: Value| E4M3.encode(z.re) as u8),
            Self::E5m2 => each!(u8, |z: Value| E5M2.encode(z.re) as u8),
            Self::I8 => each!(i8, |z: Value| z.re.round_ties_even() as i8),
            Self::I32 => each!(i32, |z: Value| z.re.round_ties_even() as i32),
            Self::Cf32 => each!([f32; 2], |z: Value| [z.re as f32, z.im as f32]),
            Self::Cf64 => each!(Value, Value::from),
            Self::U8 => each!(u8, |z: Value| z.re.round_ties_even() as u8),
            Self::E8m0 => each!(u8, |z: Value| ((z.re as f32 * (4.0 / 3.0)).to_bits() >> 23) as u8),
        }
    }

    /// Element `index` of `bytes`.
    pub fn get(self, bytes: &[u8], index: usize) -> Value {
        let mut found = [Value::ZERO];
        self.decode_all(&bytes[self.bytes(index)..][..self.bytes(1)], &mut found);
        found[0]
    }

    /// Stores `value` as element `index` of `bytes`.
    pub fn set(self, bytes: &mut [u8], index: usize, value: Value) {
        self.encode_all(&[value], &mut bytes[self.bytes(index)..][..self.bytes(1)]);
    }

    /// Rounds `value` to this data type.
    pub fn round(self, value: Value) -> Value {
        let mut bytes = [0; size_of::<Value>()];
        self.set(&mut bytes, 0, value);
        self.get(&bytes, 0)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
