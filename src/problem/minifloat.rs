//! Conversion of f16, bf16, FP8 and FP4 to and from f64. Encoding rounds directly, to avoid double rounding.

/// 2 to the power of `exponent`, which must be in f64's normal range.
pub const fn pow2(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

pub struct Minifloat {
    exponent_bits: u32,
    fraction_bits: u32,
    /// The encoding of the largest finite value. The next one is infinity, or NaN in e4m3.
    largest: u16,
    has_infinity: bool,
}

pub const F16: Minifloat = Minifloat::new(5, 10, 0x7bff, true);
pub const BF16: Minifloat = Minifloat::new(8, 7, 0x7f7f, true);
pub const E4M3: Minifloat = Minifloat::new(4, 3, 0x7e, false);
pub const E5M2: Minifloat = Minifloat::new(5, 2, 0x7b, true);
pub const E2M1: Minifloat = Minifloat::new(2, 1, 7, false);

impl Minifloat {
    const fn new(exponent_bits: u32, fraction_bits: u32, largest: u16, has_infinity: bool) -> Self {
        Self { exponent_bits, fraction_bits, largest, has_infinity }
    }

    const fn sign(&self) -> u16 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    const fn bias(&self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    pub fn max(&self) -> f64 {
        self.decode(self.largest)
    }

    #[inline(always)]
    pub fn decode(&self, bits: u16) -> f64 {
        let magnitude = bits & (self.sign() - 1);
        let value = if magnitude <= self.largest {
            f64::from_bits(u64::from(magnitude) << (52 - self.fraction_bits)) * pow2(1023 - self.bias())
        } else if self.has_infinity && magnitude == self.largest + 1 {
            f64::INFINITY
        } else {
            f64::NAN
        };
        f64::from_bits(value.to_bits() | u64::from(bits & self.sign() != 0) << 63)
    }

    /// Rounds to nearest, ties to even.
    #[inline(always)]
    pub fn encode(&self, x: f64) -> u16 {
        if x.is_nan() {
            return self.sign() - 1;
        }
        let lowest = 1 - self.bias();
        let magnitude = x.abs().min(pow2(self.bias() + 2));
        let exponent = ((magnitude.to_bits() >> 52) as i32 - 1023).max(lowest);
        // Adding 2^52 leaves the rounded integer in the low bits.
        let steps = (magnitude * pow2(self.fraction_bits as i32 - exponent) + pow2(52)).to_bits() as u32;
        let bits = (((exponent - lowest) as u32) << self.fraction_bits) + steps;
        bits.min(u32::from(self.largest) + 1) as u16 | (self.sign() * u16::from(x.is_sign_negative()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sixteen_bit_values_agree_with_the_half_crate() {
        let same = |a: f64, b: f64| a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan();
        for bits in 0..=u16::MAX {
            assert!(same(F16.decode(bits), half::f16::from_bits(bits).to_f64()));
            assert!(same(BF16.decode(bits), half::bf16::from_bits(bits).to_f64()));
        }
    }

    #[test]
    fn values_round_to_the_nearest_and_ties_to_even() {
        for dtype in [F16, BF16, E4M3, E5M2] {
            for bits in 0..dtype.largest {
                let tie = (dtype.decode(bits) + dtype.decode(bits + 1)) / 2.0;
                assert_eq!(dtype.encode(-dtype.decode(bits)), bits | dtype.sign());
                assert_eq!(dtype.encode(tie.next_down()), bits);
                assert_eq!(dtype.encode(tie), bits + bits % 2);
                assert_eq!(dtype.encode(tie.next_up()), bits + 1);
            }
        }
    }

    #[test]
    fn a_value_beyond_the_range_does_not_stay_finite() {
        assert_eq!([F16.max(), E4M3.max(), E5M2.max()], [65504.0, 448.0, 57344.0]);
        assert_eq!(F16.decode(F16.encode(1e300)), f64::INFINITY);
        assert!(E4M3.decode(E4M3.encode(480.0)).is_nan());
    }
}
