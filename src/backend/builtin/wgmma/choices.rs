//! The configurations among which the cost model chooses: all that suit the product, and agree with what the job
//! states.

use std::ops::RangeInclusive;

use itertools::{Itertools, iproduct};

use super::config::{
    Config, HEIGHTS, LARGEST_CLUSTER, MOST_STAGES, Schedule, depth, promotes, stages_per_tile, typical_vectors,
};
use super::rules::{self, Broken};
use crate::backend::builtin::{KernelRequest, Shape};

/// The values of BN that are chosen unless the job states a tile. Finer steps would gain little, and need more builds.
const WIDTHS: [usize; 20] = [256, 240, 224, 208, 192, 176, 160, 144, 128, 112, 96, 80, 64, 56, 48, 40, 32, 24, 16, 8];

/// The counts of ranges that are tried, besides the one that just fills the GPU.
const PARTS: [usize; 12] = [2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 48, 64];

/// The schedule that the job's parameters ask for, if they name one.
fn stated_schedule(task: &KernelRequest) -> Result<Option<Schedule>, String> {
    let stated = [
        task.parameter("PARTS", 1..=1024)?.map(|parts| (parts, Schedule::SplitK(parts))),
        task.parameter("CLUSTER_PARTS", 1..=LARGEST_CLUSTER)?.map(|parts| (parts, Schedule::ClusterSplitK(parts))),
        task.parameter("STREAM_PARTS", 1..=64)?.map(|parts| (parts, Schedule::StreamK(parts))),
    ];
    match stated.iter().flatten().filter(|(parts, _)| *parts > 1).collect::<Vec<_>>()[..] {
        [] => Ok(stated.iter().any(Option::is_some).then_some(Schedule::WholeTiles)),
        [&(_, schedule)] => Ok(Some(schedule)),
        _ => Err("only one of PARTS, CLUSTER_PARTS and STREAM_PARTS can be over 1".into()),
    }
}

/// The schedules that could beat whole tiles, because those leave multiprocessors idle.
fn useful_schedules(task: &KernelRequest, whole: Config) -> Vec<Schedule> {
    let partition = whole.partition(&task.shape, task.gpu);
    let most = (partition.clusters / partition.tiles).min(stages_per_tile(&task.shape));
    let parts = PARTS.into_iter().filter(|&parts| parts < most).chain((most > 1).then_some(most));
    let mut schedules = vec![Schedule::WholeTiles];
    schedules.extend(parts.map(Schedule::SplitK));
    // The GPU packs a cluster's resident blocks onto few multiprocessors, and leaves others idle.
    if whole.resident == 1 {
        schedules.extend((2..=most.min(LARGEST_CLUSTER)).map(Schedule::ClusterSplitK));
    }
    if partition.tiles > partition.clusters / 4 && partition.tiles < 16 * partition.clusters {
        let idle = partition.clusters.div_ceil((partition.tiles % partition.clusters).max(1));
        schedules.extend([2, 3, 4, 6].into_iter().filter(|&parts| parts <= idle).map(Schedule::StreamK));
    }
    schedules
}

/// The values of BM and BN for a kernel whose A and B have so many vectors. A width is left out if the next narrower
/// one covers B with as few tiles, unless it is a whole number of slabs, which may be faster to load and to store.
fn useful_blocks([m, n]: [usize; 2]) -> Vec<[usize; 2]> {
    let is_tight = |sides: &[usize], extent: usize, side: usize| {
        sides.iter().all(|&other| other >= side || extent.div_ceil(other) > extent.div_ceil(side))
    };
    let keeps = |sides, extent, side: usize| {
        is_tight(sides, extent, side) || side.is_multiple_of(64) && is_tight(&[64, 128, 192, 256], extent, side)
    };
    let widths = WIDTHS.into_iter().filter(|&width| keeps(&WIDTHS, n, width));
    let heights = HEIGHTS.into_iter().filter(|&height| keeps(&HEIGHTS, m, height));
    heights.flat_map(|height| widths.clone().map(move |width| [height, width])).collect()
}

/// Whether TMA would fill so much of the stages with zeros that cp.async may beat it.
fn has_short_k(shape: &Shape) -> bool {
    stages_per_tile(shape) <= 4 && !shape.extents()[2].is_multiple_of(depth(shape))
}

/// The values of a parameter that are open: the stated one, or else those of `usual`.
fn values(
    task: &KernelRequest,
    name: &str,
    all: RangeInclusive<usize>,
    usual: RangeInclusive<usize>,
) -> Result<Vec<usize>, String> {
    Ok(task.parameter(name, all)?.map_or(usual.collect(), |stated| vec![stated]))
}

/// Every way to combine the parameters other than the tile and the schedule, for one orientation.
fn loaders(task: &KernelRequest, plain: Config) -> Result<Vec<Config>, String> {
    let names = plain.ordered(task.oriented(["A_CP_ASYNC", "B_CP_ASYNC"]));
    let [a, b] = names.map(|name| values(task, name, 0..=1, 0..=has_short_k(&task.shape).into()));
    let (clusters, residents) = (values(task, "CLUSTER", 1..=2, 1..=2)?, values(task, "RESIDENT", 1..=2, 1..=2)?);
    let config = |(cluster, resident, a, b)| Config { cluster, resident, cp_async: [a == 1, b == 1], ..plain };
    Ok(iproduct!(clusters, residents, a?, b?).map(config).collect())
}

/// Whether multicast and a second resident block can pay, if the configuration has them. Blocks that promote lose more
/// by waiting for each other than they gain by multicast, unless their lines are slow to load.
fn is_promising(config: &Config, KernelRequest { shape, gpu, .. }: &KernelRequest) -> bool {
    let alone = Config { cluster: 1, ..*config };
    let has_slow_lines = || config.operands(shape).iter().any(|operand| !operand.line_bytes().is_multiple_of(32));
    (config.cluster == 1 || alone.grid(shape)[0] > 1 && (!promotes(shape) || has_slow_lines()))
        && (config.resident == 1 || alone.tiles(shape) > gpu.multiprocessors)
}

/// Those of `candidates` that meet the rules, with their schedules. If there is none, the rule that came last.
fn scheduled(
    task: &KernelRequest,
    candidates: impl Iterator<Item = Config>,
    (schedule, stages): (Option<Schedule>, Option<usize>),
) -> Result<Vec<Config>, Option<Broken>> {
    let (shape, gpu, mut configs, mut broken) = (&task.shape, task.gpu, Vec::new(), None);
    let mut suits = |config: &Config| {
        rules::check(config, shape, gpu, stages).map_err(|rule| broken = broken.max(Some(rule))).is_ok()
    };
    for whole in candidates {
        if suits(&whole) {
            let schedules = schedule.map_or_else(|| useful_schedules(task, whole), |it| vec![it]);
            let scheduled = schedules.into_iter().map(|schedule| Config { schedule, ..whole }.simplified(shape, gpu));
            configs.extend(scheduled.dedup().filter(&mut suits));
        }
    }
    if configs.is_empty() { Err(broken) } else { Ok(configs) }
}

/// The error names the rules that a stated tile or parameter breaks.
pub fn all(task: &KernelRequest) -> Result<Vec<Config>, String> {
    let (shape, name, stated_tile) = (&task.shape, &task.variant.backend, task.stated_tile(|_| depth(&task.shape)));
    let stated = (stated_schedule(task)?, task.parameter("STAGES", 2..=MOST_STAGES)?);
    if let Some((tile, _)) = stated_tile.filter(|(_, tile)| tile[2] != depth(shape)) {
        return Err(format!("tile {tile} does not suit {name} here: its K must be {}", depth(shape)));
    }
    let (mut configs, mut reasons) = (Vec::new(), Vec::new());
    for swaps_ab in values(task, "SWAP_AB", 0..=1, 0..=shape.halves.is_none().into())?.into_iter().map(|it| it == 1) {
        let plain = Config { swaps_ab, ..Config::PLAIN };
        let loaders = &loaders(task, plain)?;
        let with = |blocks: Vec<_>| iproduct!(blocks, loaders).map(|(block, &loader)| Config { block, ..loader });
        let found = match stated_tile {
            Some((_, [m, n, _])) => scheduled(task, with(vec![plain.ordered([m, n])]), stated),
            None => {
                // The job's parameters may rule out all that is promising.
                let useful = with(useful_blocks(plain.ordered([0, 1].map(|side| typical_vectors(shape, side)))));
                scheduled(task, useful.filter(|config| is_promising(config, task)), stated)
                    .or_else(|_| scheduled(task, with(iproduct!(HEIGHTS, WIDTHS).map(Into::into).collect()), stated))
            }
        };
        match found {
            Ok(found) => configs.extend(found),
            Err(broken) => reasons.extend(broken.map(|rule| rule.describe(&plain, task))),
        }
    }
    if !configs.is_empty() {
        return Ok(configs);
    }
    let what = stated_tile.map_or("no tile suits".into(), |(tile, _)| format!("tile {tile} does not suit"));
    Err(format!("{what} {name} here: {}", reasons.iter().dedup().join("; with swap-AB, ")))
}
