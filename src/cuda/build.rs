//! What is compiled, for what, and what comes out.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::sources;
use crate::device::Found;

/// A kernel file with its macros.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Build {
    /// Its name under `kernels/`.
    pub source: String,
    pub defines: Vec<(String, String)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Target {
    pub capability: u32,
    pub nvrtc: Found,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Binary {
    /// A cubin, or PTX for a GPU that is newer than the compiler.
    pub image: Vec<u8>,
}

impl Build {
    pub fn new(source: &str) -> Self {
        Self { source: source.to_owned(), defines: Vec::new() }
    }

    pub fn define(mut self, name: &str, value: impl ToString) -> Self {
        self.defines.push((name.to_owned(), value.to_string()));
        self
    }

    /// The compiler's options, but for the architecture.
    pub fn options(&self) -> Vec<String> {
        let defines = self.defines.iter().map(|(name, value)| format!("-D{name}={value}"));
        ["--std=c++17".to_owned()].into_iter().chain(defines).collect()
    }

    /// A hash of the file and of all that it may include.
    pub fn source_hash(&self) -> u64 {
        let mut hash = Xxh3::new();
        hash.update(sources::text(&self.source).as_bytes());
        sources::headers().for_each(|(_, text)| hash.update(text.as_bytes()));
        hash.digest()
    }

    /// A hash of everything that decides the binary.
    pub fn key(&self, target: &Target) -> u128 {
        let parts =
            (self.source_hash(), self.options(), target.capability, &target.nvrtc.version, env!("CARGO_PKG_VERSION"));
        xxhash_rust::xxh3::xxh3_128(format!("{parts:?}").as_bytes())
    }
}
