//! The project's kernels, embedded in the binary.

use std::sync::LazyLock;

macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        [$(($name, include_str!(concat!("../../../kernels/", $name)))),*]
    };
}

/// Each file's name under `kernels/`, and its text.
const SOURCES: &[(&str, &str)] = &embed![
    "common/dependent_launch.cuh",
    "common/elements.cuh",
    "common/epilogue.cuh",
    "common/fused_epilogue.cuh",
    "common/gemm.cuh",
    "common/pack_weights.cu",
    "common/repack.cu",
    "common/shuffle.cuh",
    "common/split_k_reduce.cu",
    "common/support.cu",
    "common/tile_scheduler.cuh",
    "common/weights.cuh",
    "ozaki/arguments.cuh",
    "ozaki/decision.cuh",
    "ozaki/epilogues.cuh",
    "ozaki/guard.cu",
    "ozaki/planes.cu",
    "ozaki/rebuild.cu",
    "simt/naive.cu",
    "simt/simt.cu",
    "simt/tiled.cu",
    "sm80/f16_split.cu",
    "sm80/f16_split/arguments.cuh",
    "sm80/f16_split/epilogue.cuh",
    "sm80/f16_split/guard.cuh",
    "sm80/f16_split/judge.cuh",
    "sm80/f16_split/repair.cuh",
    "sm80/f16_split/statistics.cuh",
    "sm80/f16_split/tile.cuh",
    "sm80/mma.cu",
    "sm80/mma/fragments.cuh",
    "sm80/mma/stage.cuh",
    "sm80/mma/store.cuh",
    "sm80/mma/weight_loader.cuh",
    "sm90/group_tiles.cu",
    "sm90/group_tiles.cuh",
    "sm90/wgmma.cu",
    "sm90/wgmma/block_scales.cuh",
    "sm90/wgmma/instruction.cuh",
    "sm90/wgmma/main_loop.cuh",
    "sm90/wgmma/pipeline.cuh",
    "sm90/wgmma/producer.cuh",
    "sm90/wgmma/reduction.cuh",
    "sm90/wgmma/store.cuh",
    "sm90/wgmma/tile_scheduler.cuh",
    "sm90/wgmma/tma.cuh",
    "sm90/wgmma/weight_stage.cuh",
    "user/delay.ptx",
    "user/probe.cuh",
    "user/runner.h",
    "user/standard.h",
    "verify/compare.cu",
    "verify/fill.cu",
    "verify/matrix.cuh",
    "verify/probes.cuh",
    "verify/random.cuh",
    "verify/reference.cu",
    "verify/reference.cuh",
    "verify/tally.cuh",
];

pub fn text(name: &str) -> &'static str {
    SOURCES.iter().find(|(known, _)| *known == name).map_or("#error no such kernel", |(_, text)| text)
}

pub fn headers() -> impl Iterator<Item = (&'static str, &'static str)> {
    SOURCES.iter().copied().filter(|(name, _)| name.ends_with(".cuh") && !name.starts_with("user/"))
}

/// A hash of all the headers that a built-in kernel may include.
pub fn headers_hash() -> u64 {
    static HASH: LazyLock<u64> = LazyLock::new(|| hash_of(headers()));
    *HASH
}

fn hash_of(files: impl Iterator<Item = (&'static str, &'static str)>) -> u64 {
    files.fold(0, |hash, (_, text)| xxhash_rust::xxh3::xxh3_64_with_seed(text.as_bytes(), hash))
}

/// A hash of the files in `kernels/user/`, which are compiled along with a user's source.
pub fn user_support_hash() -> u64 {
    hash_of(SOURCES.iter().copied().filter(|(name, _)| name.starts_with("user/")))
}
