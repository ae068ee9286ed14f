//! The project's kernels, embedded in the binary.

macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        [$(($name, include_str!(concat!("../../kernels/", $name)))),*]
    };
}

/// Each file's name under `kernels/`, and its text.
pub const SOURCES: &[(&str, &str)] =
    &embed!["common/elements.cuh", "common/gemm.cuh", "naive.cu", "simt.cu", "support.cu", "tiled.cu"];

pub fn text(name: &str) -> &'static str {
    SOURCES.iter().find(|(known, _)| *known == name).map_or("#error no such kernel", |(_, text)| text)
}

pub fn headers() -> impl Iterator<Item = (&'static str, &'static str)> {
    SOURCES.iter().copied().filter(|(name, _)| name.ends_with(".cuh"))
}
