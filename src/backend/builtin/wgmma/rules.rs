//! The rules that a configuration of `cuda-wgmma` must meet, and how a skipped row states them.

use super::config::{Config, HEIGHTS, Schedule, promotes, slices};
use crate::backend::builtin::{KernelRequest, Shape};
use crate::device::Gpu;
use crate::problem::{Precision, Role, Scales};

/// The registers that a consumer needs besides its sums.
const OTHER_REGISTERS: usize = 40;

/// A rule that is broken. They are checked in this order, so a later one means that a configuration came closer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Broken {
    WeightsInRegisters,
    Height,
    HeightOfWeights,
    HeightOfMnMajor,
    WidthStep(usize),
    HeightOfResident,
    SideOfBlockScales,
    Widest(usize),
    MulticastWidthStep,
    MulticastWidth,
    MulticastWithCpAsync,
    MulticastWithClusterSplitK,
    Tf32WithCpAsync,
    FormWithCpAsync,
    GroupsWithSplitK,
    FewestStages(usize),
    MostStages(usize),
}

/// The most registers that a consumer's thread may plan on. Three consumers get 160, but ptxas also wants the operands
/// of one wgmma to fit in the 128 that the block starts with.
fn registers(config: &Config) -> usize {
    if config.resident > 1 { 128 } else { [255, 232, 136][config.consumers() - 1] }
}

/// `stages` is the job's `STAGES`, if it states that.
pub fn check(config: &Config, shape: &Shape, gpu: &Gpu, stages: Option<usize>) -> Result<(), Broken> {
    let ([height, width], [a, b]) = (config.block, config.operands(shape));
    let require = |holds: bool, rule| if holds { Ok(()) } else { Err(rule) };
    let (form, of_b) = (shape.form, config.operand_of(shape, Role::B));
    require(form.weights.is_none() || of_b == 0, Broken::WeightsInRegisters)?;
    require(HEIGHTS.contains(&height), Broken::Height)?;
    require(form.weights.is_none() || height >= 64, Broken::HeightOfWeights)?;
    require(height >= 64 || a.by_rows, Broken::HeightOfMnMajor)?;
    let is_coarse = config.piece(shape) < width || shape.precision == Precision::I8 && width > 32;
    // C is stored 16 bytes at a time.
    let step = if is_coarse || shape.c.dtype.bits() == 8 { 16 } else { 8 };
    require(width.is_multiple_of(step), Broken::WidthStep(step))?;
    require(config.resident == 1 || height <= 64, Broken::HeightOfResident)?;
    let has_blocks = form.scales == Scales::Block;
    require(!has_blocks || config.block[of_b].is_power_of_two(), Broken::SideOfBlockScales)?;
    // A thread has a sum for every other column, and with promotion also for every other column of one wgmma.
    let fits = |width| {
        let piece = Config { block: [height, width], ..*config }.piece(shape);
        // It may also hold the scales of its columns, or weights before and after they are unpacked.
        let more =
            if has_blocks && of_b == 0 { piece / 4 } else { form.weights.map_or(0, |_| 12 * (slices(shape) - 1)) };
        width <= 256
            && (width + if promotes(shape) { piece } else { 0 }) / 2 + more + OTHER_REGISTERS <= registers(config)
    };
    if !fits(width) {
        return Err(Broken::Widest((8..=256).step_by(8).take_while(|&it| fits(it)).last().unwrap_or(8)));
    }
    if config.cluster > 1 {
        require(!b.by_rows || width.is_multiple_of(16), Broken::MulticastWidthStep)?;
        require(b.by_rows || width > 64, Broken::MulticastWidth)?;
        require(!config.cp_async[1], Broken::MulticastWithCpAsync)?;
        require(!matches!(config.schedule, Schedule::ClusterSplitK(_)), Broken::MulticastWithClusterSplitK)?;
    }
    require(shape.precision != Precision::Tf32 || config.cp_async == [false; 2], Broken::Tf32WithCpAsync)?;
    let needs_tma = has_blocks || form.weights.is_some() || form.groups.is_some();
    require(!needs_tma || config.cp_async == [false; 2], Broken::FormWithCpAsync)?;
    require(form.groups.is_none() || config.schedule == Schedule::WholeTiles, Broken::GroupsWithSplitK)?;
    let (fewest, most) = (config.fewest_stages(shape), config.most_stages(shape, gpu));
    require(stages.unwrap_or(most) >= fewest, Broken::FewestStages(fewest))?;
    require(stages.unwrap_or(fewest) <= most, Broken::MostStages(most))
}

impl Broken {
    /// States the rule with the job's own names for the sides and the operands.
    pub fn describe(self, config: &Config, task: &KernelRequest) -> String {
        let ([height, width], [a, b]) =
            (config.ordered(task.oriented(["M", "N"])), config.ordered(task.oriented(["A", "B"])));
        match self {
            Self::WeightsInRegisters => format!("the weights need SWAP_AB {}", u8::from(!config.swaps_ab)),
            Self::HeightOfWeights => "with weights, the tile's N must be 64, 128 or 192".into(),
            Self::SideOfBlockScales => "with block scales, the tile's N must be a power of two".into(),
            Self::FormWithCpAsync => "block scales, weights and groups do not go with cp.async".into(),
            Self::GroupsWithSplitK => "groups do not go with split-K or stream-K".into(),
            Self::Height => format!("the tile's {height} must be 16, 32, 48, 64, 128 or 192"),
            Self::HeightOfMnMajor => format!("the tile's {height} must be 64 or more, since {a} is not K-major"),
            Self::WidthStep(step) => format!("the tile's {width} must be a multiple of {step}"),
            Self::HeightOfResident => format!("RESIDENT 2 needs the tile's {height} to be 64 or less"),
            Self::Widest(most) => {
                format!("the tile's {width} must be {most} or less, for its sums to fit in the registers")
            }
            Self::MulticastWidthStep => format!("CLUSTER 2 needs the tile's {width} to be a multiple of 16"),
            Self::MulticastWidth => {
                format!("CLUSTER 2 needs the tile's {width} to be over 64, since {b} is not K-major")
            }
            Self::MulticastWithCpAsync => format!("CLUSTER 2 needs {b}_CP_ASYNC 0"),
            Self::MulticastWithClusterSplitK => "CLUSTER_PARTS needs CLUSTER 1".into(),
            Self::Tf32WithCpAsync => "tf32 cannot use cp.async, since TMA rounds its inputs".into(),
            Self::FewestStages(fewest) => format!("the sums of CLUSTER_PARTS need room for {fewest} stages"),
            Self::MostStages(most) => format!("at most {most} stages fit in shared memory"),
        }
    }
}
