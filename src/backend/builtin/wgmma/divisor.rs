//! Division by a multiplication, for the tile scheduler of kernels/sm90/wgmma.cu.

use crate::backend::builtin::{Field, Struct};

/// For a number under 2^31, the quotient is `(high word of number * multiplier + number) >> shift`.
fn multiplier_and_shift(divisor: u64) -> (u64, u32) {
    let shift = divisor.next_power_of_two().ilog2();
    ((((1 << shift) - divisor) << 32) / divisor + 1, shift)
}

/// The kernel's `Divisor`, for a value from 1 to 2^31.
pub fn field(value: usize) -> Field {
    let (multiplier, shift) = multiplier_and_shift(value as u64);
    let fields = [("value", value), ("multiplier", multiplier as usize), ("shift", shift as usize)];
    Field::Struct(Struct::new("Divisor", fields.map(|(name, number)| (name, Field::I32(number)))))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_quotient_is_exact_around_every_kind_of_multiple() {
        let largest: u64 = (1 << 31) - 1;
        for divisor in
            (1..2000).chain((11..=31).flat_map(|power| [(1 << power) - 1, 1 << power, (1 << (power - 1)) + 1]))
        {
            let (multiplier, shift) = super::multiplier_and_shift(divisor);
            let last = largest / divisor * divisor;
            for number in [0, divisor - 1, divisor.min(largest), last.saturating_sub(1), last, largest] {
                let sum = u32::try_from(((number * multiplier) >> 32) + number).unwrap();
                assert_eq!((u64::from(sum >> shift), multiplier >> 32), (number / divisor, 0), "{number} / {divisor}");
            }
        }
    }
}
