//! Every key of a job file.

use super::error::{Fault, quoted, unknown};
use super::node::{Field, Node};

/// The spellings of a key. The code knows it by the first.
pub type Key = &'static [&'static str];

/// The keys that one kind of map takes.
pub struct Table {
    /// What to write, for one who wrote something else.
    wanted: &'static str,
    groups: &'static [&'static [Key]],
}

/// What a job and `defaults` both take.
const SHARED: &[Key] = &[
    &["sizes", "size"],
    &["shapes_from"],
    &["m"],
    &["n"],
    &["k"],
    &["precisions", "precision"],
    &["output", "outputs"],
    &["backends", "backend"],
    &["tiles", "tile"],
    &["layouts", "layout"],
    &["transposes", "transpose"],
    &["alpha", "alphas"],
    &["beta", "betas"],
    &["batch", "batches"],
    &["pad", "pads"],
    &["inputs", "input"],
    &["seed", "seeds"],
    &["baseline"],
    &["tolerance"],
    &["verify"],
    &["timing"],
    &["timeout"],
    &["placement"],
    &["in_place"],
    &["memory_limit"],
    &["streamed"],
];

pub const FILE: Table = Table {
    wanted: "keys such as `sizes: [256]` or `jobs:`",
    groups: &[&[&["name"], &["kernels"], &["defaults"], &["jobs"]], SHARED],
};

pub const DEFAULTS: Table = Table { wanted: "a job's keys, such as `{seed: 1}`", groups: &[SHARED] };

pub const JOB: Table =
    Table { wanted: "a job, such as `{sizes: [256], backends: [cpu-simd]}`", groups: &[&[&["name"]], SHARED] };

pub const BACKEND: Table = Table {
    wanted: "a backend's name, or `{name, tiles, params}`",
    groups: &[&[&["name"], &["tiles", "tile"], &["params", "param"]]],
};

pub const KERNEL: Table = Table {
    wanted: "a kernel, with `source`, `entry`, `args`, `block` and `grid`",
    groups: &[&[
        &["source"],
        &["entry"],
        &["args"],
        &["params", "param"],
        &["block"],
        &["grid"],
        &["shared_bytes"],
        &["requires"],
        &["defines"],
        &["include", "includes"],
        &["options"],
        &["precisions", "precision"],
        &["layouts", "layout"],
        &["transposes", "transpose"],
        &["accumulate"],
        &["needs_zeroed_c"],
        &["launcher"],
        &["library"],
    ]],
};

pub const INPUTS: Table =
    Table { wanted: "a map such as `{a: normal, b: ones}`", groups: &[&[&["a"], &["b"], &["c"]]] };

pub const TOLERANCE: Table =
    Table { wanted: "a map such as `{abs: 1e-6, rel: 1e-3}`", groups: &[&[&["abs"], &["rel"]]] };

pub const TIMING: Table = Table {
    wanted: "a map such as `{min_time: 100ms, cache: hot}`",
    groups: &[&[&["warmup"], &["min_time"], &["max_time"], &["samples"], &["cache"]]],
};

impl Table {
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.groups.iter().copied().flatten().copied()
    }

    pub fn fields<'a>(&self, map: &'a Node) -> Result<Vec<Field<'a>>, Fault> {
        map.fields(self.wanted, &|written| self.find(written).ok_or_else(|| self.refusal(written)))
    }

    fn find(&self, written: &str) -> Option<&'static str> {
        let is_written = |spelling: &&str| spelling.eq_ignore_ascii_case(written);
        self.keys().find(|key| key.iter().any(is_written)).map(|key| key[0])
    }

    fn refusal(&self, written: &str) -> String {
        let key = quoted(written);
        if written.starts_with(|c: char| c.is_ascii_digit()) {
            return format!("{key} is read as a key. Put several values in `[ ]`, and write numbers without commas");
        }
        if written.contains(':') {
            return format!("{key} is read as one key. Put a space after the colon");
        }
        let homes = [
            (JOB, "in a job"),
            (FILE, "at the top level"),
            (TIMING, "under `timing`"),
            (TOLERANCE, "under `tolerance`"),
            (INPUTS, "under `inputs`"),
            (BACKEND, "in an item of `backends`"),
            (KERNEL, "in one of the `kernels`"),
        ];
        if let Some((_, home)) = homes.iter().find(|(table, _)| table.find(written).is_some()) {
            return format!("the key {key} does not belong here. Put it {home}");
        }
        let names: Vec<&str> = self.keys().map(|key| key[0]).collect();
        unknown("key", written, self.keys().flatten().copied(), &names)
    }
}
