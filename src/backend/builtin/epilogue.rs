//! The host side of the built-in kernels' epilogues: selects the C++ type and builds its argument. The interface of an
//! epilogue is in kernels/common/epilogue.cuh.

use super::arguments::LateValue;
use super::ozaki::Divider;
use super::{Argument, Field, Launch, LaunchListBuilder, Pointer, Shape, Struct, fused_epilogue};
use crate::cuda::compile::Build;
use crate::problem::{DType, Epilogue, Scales};

#[derive(Clone, Copy)]
pub enum KernelEpilogue {
    /// Applies the call's alpha and beta. All but `PartialSums` also apply the product's scales, bias and activation.
    Linear,
    /// Like `Linear`, but the kernel does nothing if an earlier launch has set the skip flag at this address.
    Skippable(Pointer),
    /// Stores the sums unchanged, for the split-K reduction. Holds the final epilogue's skip flag, if there is one.
    PartialSums(Option<Pointer>),
    /// For `cuda-split`: flags sums that may be inaccurate and undoes the operands' scaling, before alpha and beta.
    Split(SplitEpilogue),
    /// For the int8 GEMMs of `cuda-ozaki`: stores the residues of the sums. It has a skip flag too.
    Residue(Pointer, Divider),
    /// For the native kernel of `cuda-ozaki`: like `Linear`, but only in the tiles that the guard has left to it.
    Native { decision: Pointer, needs: Pointer },
}

/// The fields of `SplitEpilogue` in kernels/sm80/f16_split/epilogue.cuh. In each pair, the first pointer is for the
/// rows of C and the second for the columns.
#[derive(Clone, Copy)]
pub struct SplitEpilogue {
    pub skip_flag: Pointer,
    pub exponents: [Pointer; 2],
    pub thresholds: [Pointer; 2],
    pub guard: Pointer,
    pub flags: Pointer,
    pub old_c: Pointer,
}

impl KernelEpilogue {
    fn skip_flag(self) -> Option<Pointer> {
        match self {
            Self::Linear | Self::Native { .. } => None,
            Self::Skippable(flag) | Self::Residue(flag, _) | Self::Split(SplitEpilogue { skip_flag: flag, .. }) => {
                Some(flag)
            }
            Self::PartialSums(flag) => flag,
        }
    }

    /// The epilogue that the main kernel gets with split-K, when `self` is applied by the reduction.
    pub fn before_reduction(self) -> Self {
        Self::PartialSums(self.skip_flag())
    }

    fn is_fused(self, shape: &Shape) -> bool {
        !matches!(self, Self::PartialSums(_)) && fused_epilogue::is_needed(shape)
    }

    /// The type of alpha and beta.
    fn real_dtype(self, shape: &Shape) -> DType {
        match shape.sum_dtype() {
            _ if self.is_fused(shape) && shape.form.scales != Scales::None => DType::F32,
            DType::Cf32 => DType::F32,
            DType::Cf64 => DType::F64,
            real => real,
        }
    }

    /// The name of the epilogue's C++ type, and the header that defines the type.
    fn definition(self, shape: &Shape) -> (&'static str, &'static str) {
        let (names, header) = match self {
            Self::Split(_) => (["SplitEpilogue", "Fused<SplitEpilogue>"], "sm80/f16_split/epilogue.cuh"),
            Self::Residue(..) => (["ResidueEpilogue"; 2], "ozaki/epilogues.cuh"),
            Self::Native { .. } => (["NativeEpilogue", "Fused<NativeEpilogue>"], "ozaki/epilogues.cuh"),
            _ if self.skip_flag().is_some() => {
                (["SkippableEpilogue", "Fused<SkippableEpilogue>"], "common/epilogue.cuh")
            }
            _ => (["LinearEpilogue", "Fused<LinearEpilogue>"], "common/epilogue.cuh"),
        };
        (names[usize::from(self.is_fused(shape))], header)
    }

    pub fn fields(self, shape: &Shape) -> Struct {
        let real = self.real_dtype(shape);
        let [alpha, beta] = match self {
            Self::PartialSums(_) | Self::Residue(..) => {
                [Epilogue::IDENTITY.alpha, Epilogue::IDENTITY.beta].map(|it| Field::Real(real, it))
            }
            _ => [LateValue::Alpha(real), LateValue::Beta(real)].map(|it| Field::Late(it, real.bytes(1))),
        };
        let skip_flag = self.skip_flag().map(|flag| ("skip_flag", Field::Pointer(flag)));
        let fused = self.is_fused(shape).then(|| fused_epilogue::fields(shape)).into_iter().flatten();
        Struct::new(
            self.definition(shape).0,
            [("alpha", alpha), ("beta", beta)].into_iter().chain(skip_flag).chain(self.own_fields()).chain(fused),
        )
    }

    /// The fields after the skip flag.
    fn own_fields(self) -> Vec<(&'static str, Field)> {
        let pointer = |(name, pointer)| (name, Field::Pointer(pointer));
        match self {
            Self::Split(SplitEpilogue { exponents, thresholds, guard, flags, old_c, .. }) => [
                ("row_exponents", exponents[0]),
                ("col_exponents", exponents[1]),
                ("row_thresholds", thresholds[0]),
                ("col_thresholds", thresholds[1]),
                ("guard", guard),
                ("flags", flags),
                ("old_c", old_c),
            ]
            .map(pointer)
            .into(),
            Self::Residue(_, Divider { modulus, multiplier, shift }) => {
                [("modulus", modulus), ("multiplier", multiplier), ("shift", shift)]
                    .map(|(name, it)| (name, Field::I32(it)))
                    .into()
            }
            Self::Native { decision, needs } => [("decision", decision), ("needs", needs)].map(pointer).into(),
            Self::Linear | Self::Skippable(_) | Self::PartialSums(_) => Vec::new(),
        }
    }

    /// Adds the macros that select the epilogue.
    pub fn define(self, build: Build, shape: &Shape) -> Build {
        let (name, header) = self.definition(shape);
        let build = if self.is_fused(shape) { fused_epilogue::define(build, shape) } else { build };
        build.define("REAL", self.real_dtype(shape)).define("EPILOGUE", name).define("EPILOGUE_HEADER", header)
    }

    /// Adds the launch of a kernel that takes this epilogue as its last parameter. Returns the launch's index.
    pub fn launch(self, list: &mut LaunchListBuilder, shape: &Shape, build: Build, mut launch: Launch) -> usize {
        launch.arguments.push(Argument::Struct(self.fields(shape)));
        list.launch(self.define(build, shape), launch)
    }
}
