//! The values that a job sweeps. Ranges stay unexpanded, so that points can be counted before any is made.

use std::iter::successors;
use std::sync::Arc;

use crate::gemm::{Distribution, Layout, Precision, Size, Tile, Transpose};

/// Shared, since every job starts as a copy of the defaults.
pub type Axis<T> = Arc<[T]>;

/// Whole numbers from `first` up to at most `last`. Each step gives a larger one.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub(super) first: u64,
    pub(super) last: u64,
    pub(super) step: Step,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    Plus(u64),
    Times(u64),
}

impl Span {
    pub(super) fn one(value: u64) -> Self {
        Self { first: value, last: value, step: Step::Plus(1) }
    }

    fn values(self) -> impl Iterator<Item = u64> {
        let next = move |&value: &u64| match self.step {
            Step::Plus(step) => value.checked_add(step),
            Step::Times(factor) => value.checked_mul(factor),
        };
        successors(Some(self.first), next).take_while(move |&value| value <= self.last)
    }

    fn count(self) -> u128 {
        match self.step {
            Step::Plus(step) => u128::from((self.last - self.first) / step) + 1,
            Step::Times(_) => self.values().count() as u128,
        }
    }
}

/// An axis of whole numbers.
#[derive(Clone, Debug)]
pub struct Numbers(pub(super) Axis<Span>);

impl Numbers {
    pub(super) fn one(value: u64) -> Self {
        Self([Span::one(value)].into())
    }

    pub fn values(&self) -> impl Iterator<Item = u64> {
        self.0.iter().flat_map(|span| span.values())
    }

    fn count(&self) -> u128 {
        self.0.iter().map(|span| span.count()).sum()
    }
}

/// An item of `sizes` or `tiles`.
#[derive(Clone, Copy, Debug)]
pub enum Shapes {
    /// One number for all three extents.
    Sides(Span),
    Extents([u64; 3]),
}

impl Shapes {
    fn values<T>(self, of_side: fn(u64) -> T, of_extents: fn([u64; 3]) -> T) -> impl Iterator<Item = T> {
        let (sides, extents) = match self {
            Self::Sides(span) => (Some(span), None),
            Self::Extents(extents) => (None, Some(extents)),
        };
        sides.into_iter().flat_map(Span::values).map(of_side).chain(extents.map(of_extents))
    }

    fn count(&self) -> u128 {
        match self {
            Self::Sides(span) => span.count(),
            Self::Extents(_) => 1,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Sizes {
    Listed(Axis<Shapes>),
    /// Every combination of m, n and k. A 0 leaves that extent to the input files.
    Crossed([Numbers; 3]),
    Table(Axis<Shape>),
}

/// A size, with what else a table's row says of it. That takes the place of the job's axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub size: Size,
    pub batch: Option<usize>,
    pub transpose: Option<Transpose>,
    pub precision: Option<Precision>,
    pub calls: u64,
}

impl Shape {
    pub(super) fn of(size: Size) -> Self {
        Self { size, batch: None, transpose: None, precision: None, calls: 1 }
    }
}

impl Sizes {
    pub fn table(&self) -> Option<&[Shape]> {
        if let Self::Table(shapes) = self { Some(shapes) } else { None }
    }

    pub(super) fn is_open(&self, axis: usize) -> bool {
        matches!(self, Self::Crossed(extents) if extents[axis].values().next() == Some(0))
    }

    pub fn values(&self) -> Vec<Shape> {
        fn size([m, n, k]: [u64; 3]) -> Shape {
            Shape::of(Size::new(m as usize, n as usize, k as usize))
        }
        match self {
            Self::Table(shapes) => shapes.to_vec(),
            Self::Listed(list) => list.iter().flat_map(|shapes| shapes.values(|side| size([side; 3]), size)).collect(),
            Self::Crossed([m, n, k]) => {
                let pairs = m.values().flat_map(|m| n.values().map(move |n| (m, n)));
                pairs.flat_map(|(m, n)| k.values().map(move |k| size([m, n, k]))).collect()
            }
        }
    }

    fn count(&self) -> u128 {
        match self {
            Self::Listed(list) => list.iter().map(Shapes::count).sum(),
            Self::Table(shapes) => shapes.len() as u128,
            Self::Crossed(extents) => product(extents.iter().map(Numbers::count)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    Default,
    /// For the 16- and 8-bit floats. The other precisions keep their default.
    F32,
}

/// What op(A), op(B) and C are filled with, where not the precision's default.
pub type InputChoice = [Option<Distribution>; 3];

/// An item of `backends`.
#[derive(Clone, Debug)]
pub struct BackendAxes {
    pub name: String,
    pub(super) has_tiles: bool,
    pub(super) tiles: Option<Axis<Shapes>>,
    /// Each parameter's values, sorted by its name.
    pub params: Vec<(String, Axis<String>)>,
}

impl BackendAxes {
    /// `None` leaves the choice to the backend.
    pub fn tiles(&self) -> Vec<Option<Tile>> {
        let Some(tiles) = &self.tiles else { return vec![None] };
        let square = |side| Tile::Square(side as u32);
        let block = |[m, n, k]: [u64; 3]| Tile::Block(m as u32, n as u32, k as u32);
        tiles.iter().flat_map(|shapes| shapes.values(square, block)).map(Some).collect()
    }

    fn count(&self) -> u128 {
        let tiles = self.tiles.as_ref().map_or(1, |tiles| tiles.iter().map(Shapes::count).sum());
        product(self.params.iter().map(|(_, values)| values.len() as u128).chain([tiles]))
    }
}

/// No axis is empty. Any may repeat a value.
#[derive(Clone, Debug)]
pub struct Axes {
    pub sizes: Sizes,
    pub precisions: Axis<Precision>,
    pub outputs: Axis<Output>,
    pub layouts: Axis<Layout>,
    pub transposes: Axis<Transpose>,
    pub alphas: Axis<f64>,
    pub betas: Axis<f64>,
    pub batches: Numbers,
    pub pads: Numbers,
    pub inputs: Axis<InputChoice>,
    pub seeds: Numbers,
    pub in_places: Axis<bool>,
    pub backends: Vec<BackendAxes>,
}

impl Axes {
    /// The length of each axis as written. Their product is the number of points, repeats included.
    pub(super) fn lengths(&self) -> [(&'static str, u128); 13] {
        [
            ("sizes", self.sizes.count()),
            ("precisions", self.precisions.len() as u128),
            ("outputs", self.outputs.len() as u128),
            ("layouts", self.layouts.len() as u128),
            ("transposes", self.transposes.len() as u128),
            ("alphas", self.alphas.len() as u128),
            ("betas", self.betas.len() as u128),
            ("batches", self.batches.count()),
            ("pads", self.pads.count()),
            ("inputs", self.inputs.len() as u128),
            ("seeds", self.seeds.count()),
            ("values of in_place", self.in_places.len() as u128),
            ("backend variants", self.backends.iter().map(BackendAxes::count).fold(0, u128::saturating_add)),
        ]
    }
}

pub(super) fn product(lengths: impl IntoIterator<Item = u128>) -> u128 {
    lengths.into_iter().fold(1, u128::saturating_mul)
}
