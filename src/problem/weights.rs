//! The axis `weights`: a B of 4-bit codes beside an f16 or bf16 A.
//!
//! Each column of op(B) is k / 2 bytes, with the even term in the low nibble. A weight is the value of its code, less
//! any zero point, times its scales.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::minifloat::E2M1;
use super::{DType, Distribution, Precision};
use crate::text::{Words, choose, quoted};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum WeightFormat {
    /// Two's complement.
    I4,
    /// Unsigned, with zero points.
    U4,
    Mxfp4,
    Nvfp4,
}

const FORMATS: Words<Option<WeightFormat>> = &[
    (None, &["none"]),
    (Some(WeightFormat::I4), &["i4", "int4"]),
    (Some(WeightFormat::U4), &["u4", "uint4"]),
    (Some(WeightFormat::Mxfp4), &["mxfp4"]),
    (Some(WeightFormat::Nvfp4), &["nvfp4"]),
];

impl WeightFormat {
    /// The zero point with which `u4` has the values of `i4`.
    pub const MIDDLE: f64 = 8.0;

    /// The zero point of a test case that does not vary it.
    pub fn middle(self) -> f64 {
        if self == Self::U4 { Self::MIDDLE } else { 0.0 }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Mxfp4 | Self::Nvfp4)
    }

    fn usual_group(self) -> usize {
        match self {
            Self::I4 | Self::U4 => 128,
            Self::Mxfp4 => 32,
            Self::Nvfp4 => 16,
        }
    }

    pub fn scale_dtype(self, precision: Precision) -> DType {
        match self {
            Self::I4 | Self::U4 => precision.input(),
            Self::Mxfp4 => DType::E8m0,
            Self::Nvfp4 => DType::E4m3,
        }
    }

    /// The value of the code in the low four bits, before its zero point and its scales.
    #[inline(always)]
    pub fn decode(self, code: u8) -> f64 {
        match self {
            Self::I4 => f64::from((code << 4) as i8 >> 4),
            Self::U4 => f64::from(code & 15),
            Self::Mxfp4 | Self::Nvfp4 => E2M1.decode(u16::from(code & 15)),
        }
    }

    /// The code that is nearest to `value`. Only `u4` uses the zero point.
    #[inline(always)]
    pub fn encode(self, value: f64, zero: f64) -> u8 {
        match self {
            Self::I4 => value.round_ties_even().clamp(-8.0, 7.0) as i8 as u8 & 15,
            Self::U4 => (value.round_ties_even() + zero).clamp(0.0, 15.0) as u8,
            Self::Mxfp4 | Self::Nvfp4 => E2M1.encode(value.clamp(-6.0, 6.0)) as u8,
        }
    }

    /// The factor by which normal values are widened, so that they use all codes.
    pub(super) fn spread(self) -> f64 {
        if self.is_float() { 2.0 } else { 3.0 }
    }

    /// Explains why the codes cannot hold the values of `distribution`, or returns None if they can.
    pub(super) fn skip_reason(self, distribution: &Distribution) -> Option<String> {
        let value_of = |x: f64| self.decode(self.encode(x, Self::MIDDLE)) - self.middle();
        let ([least, most], [low, high]) = ([-16.0, 16.0].map(value_of), distribution.range(DType::I8));
        let misfit = match distribution {
            Distribution::Normal => None,
            Distribution::File(matrix) => matrix.misfit(|value| value.im != 0.0 || value_of(value.re) != value.re),
            _ => (low < least || high > most || [low, high].map(value_of) == [0.0; 2])
                .then(|| format!("`{distribution}` does not suit that")),
        };
        let values = if self.is_float() { "those of e2m1" } else { "whole numbers" };
        misfit.map(|misfit| format!("the inputs of B are the weights before their scales, which are {values} from {least} to {most}, and {misfit}"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Weights {
    pub format: WeightFormat,
    /// The terms along k that share a scale. It is a power of two.
    pub group: usize,
}

impl Weights {
    const GROUPS: std::ops::RangeInclusive<usize> = 16..=1 << 30;

    /// Parses `none`, a format, or an integer format with its group size, as in `i4/32`.
    pub fn parse(text: &str) -> Result<Option<Self>, String> {
        let (name, group) = text.split_once('/').map_or((text, None), |(name, group)| (name, Some(group.trim())));
        let format = choose("kind of weights", name.trim(), FORMATS)?;
        let Some(group) = group else { return Ok(format.map(|format| Self { format, group: format.usual_group() })) };
        let format = (format.filter(|format| !format.is_float()))
            .ok_or_else(|| format!("{} has a group size, which only i4 and u4 take", quoted(text)))?;
        match group.parse() {
            Ok(group) if Self::GROUPS.contains(&group) && group.is_power_of_two() => Ok(Some(Self { format, group })),
            _ => Err(format!(
                "the group size of {} must be a power of two from 16 to 2^30. For one scale in each column, use one that is at least k",
                quoted(text)
            )),
        }
    }

    /// The text of the CSV cell.
    pub fn name(weights: Option<Self>) -> String {
        weights.map_or("none".into(), |weights| weights.to_string())
    }
}

impl fmt::Display for Weights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (_, names) = FORMATS.iter().find(|(known, _)| *known == Some(self.format)).expect("each has a spelling");
        if self.group == self.format.usual_group() { f.pad(names[0]) } else { write!(f, "{}/{}", names[0], self.group) }
    }
}

#[cfg(test)]
mod tests {
    use super::WeightFormat::{I4, Mxfp4, U4};

    #[test]
    fn the_codes_have_their_standard_values() {
        let values = |format: super::WeightFormat| (0..16).map(|code| format.decode(code)).collect::<Vec<_>>();
        assert_eq!(values(I4), (0..8).chain(-8..0).map(f64::from).collect::<Vec<_>>());
        assert_eq!(values(U4), (0..16).map(f64::from).collect::<Vec<_>>());
        let magnitudes = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0];
        assert_eq!(values(Mxfp4), [magnitudes, magnitudes.map(|it| -it)].concat());
        for (format, code) in [I4, U4, Mxfp4].into_iter().flat_map(|format| (0..16).map(move |code| (format, code))) {
            assert_eq!(format.encode(format.decode(code), 0.0), code);
        }
    }
}
