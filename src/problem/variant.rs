//! `Variant`: a backend with its tile and parameters. A problem and a variant together make a point.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Tile {
    /// A T x T tile of C. The backend chooses the depth along k.
    Square(u32),
    /// An M x N tile of C, with a depth of K along k.
    Block(u32, u32, u32),
}

impl Tile {
    /// The limit of each extent.
    pub const LIMIT: u32 = 65_536;

    /// The tile's rows, columns and depth. For a square tile, `depth` computes the depth from the side length.
    pub fn extents(self, depth: impl FnOnce(usize) -> usize) -> [usize; 3] {
        match self {
            Self::Square(side) => [side as usize, side as usize, depth(side as usize)],
            Self::Block(m, n, k) => [m as usize, n as usize, k as usize],
        }
    }
}

impl fmt::Display for Tile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Square(side) => side.fmt(f),
            Self::Block(m, n, k) => f.pad(&format!("{m}x{n}x{k}")),
        }
    }
}

/// One value for each named parameter, as the job file spells it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Params(pub BTreeMap<String, String>);

impl fmt::Display for Params {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs: Vec<String> = self.0.iter().map(|(name, value)| format!("{name}={value}")).collect();
        f.pad(&pairs.join(" "))
    }
}

/// The backend, tile and parameters that the job asked for. A backend's own choices are never stored here.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Variant {
    pub backend: String,
    pub tile: Option<Tile>,
    pub params: Params,
}

impl Variant {
    pub fn of(backend: &str) -> Self {
        Self { backend: backend.to_owned(), tile: None, params: Params::default() }
    }

    /// The variant with a parameter, unless it states that one already.
    pub fn with_default(mut self, name: &str, value: &str) -> Self {
        self.params.0.entry(name.into()).or_insert(value.into());
        self
    }
}
