//! Groups in `cuda-wgmma`: how many tiles their rows take, and the launch of kernels/sm90/group_tiles.cu that lists those.
//!
//! A plan uses only m and the number of groups. Their sizes are known on the device alone, as they are in a model.

use crate::backend::builtin::{Argument, Field, Launch, LaunchListBuilder, Pointer, Shape, Struct, Work};
use crate::cuda::compile::{Assertion, Build};
use crate::problem::{Bytes, Role};

const THREADS: usize = 256;

/// The size of `GroupTile`, and of the count before the first.
const ENTRY_BYTES: usize = 16;

/// The share of its matrix that a group with several tiles reads from memory a second time, since they drift apart.
const REREAD_SHARE: f64 = 0.4;

#[derive(Clone, Copy)]
pub struct GroupedRows {
    rows: usize,
    groups: usize,
}

impl GroupedRows {
    pub fn of(shape: &Shape) -> Option<Self> {
        shape.form.groups.map(|groups| Self { rows: shape.sides[0].rows, groups })
    }

    fn occupied(self) -> usize {
        self.groups.min(self.rows)
    }

    /// The rows of a large group, if the groups are as uneven as those of a model.
    pub fn large_group(self) -> usize {
        self.rows.min(2 * self.rows.div_ceil(self.groups))
    }

    /// On average, the last tile of a group is half empty.
    pub fn expected_tiles(self, tile_rows: usize) -> usize {
        (self.rows / tile_rows + self.occupied().div_ceil(2)).clamp(self.occupied(), self.most_tiles(tile_rows))
    }

    /// How often a matrix comes from memory, on average.
    pub fn reads(self, tile_rows: usize) -> f64 {
        let with_more_tiles = (self.expected_tiles(tile_rows) - self.occupied()).min(self.occupied());
        (self.occupied() as f64 + REREAD_SHARE * with_more_tiles as f64) / self.groups as f64
    }

    pub fn most_tiles(self, tile_rows: usize) -> usize {
        self.occupied() + (self.rows - self.occupied()) / tile_rows
    }

    /// Adds the launch that lists the tiles, and returns the list.
    pub fn add_launch(self, list: &mut LaunchListBuilder, tile_rows: usize) -> Pointer {
        let tiles = list.buffer("tiles of the groups", Bytes::from(ENTRY_BYTES) * (1 + self.most_tiles(tile_rows)));
        let fields = [
            ("offsets", Field::Pointer(Pointer::tensor(Role::Offsets))),
            ("tiles", Field::Pointer(tiles)),
            ("count", Field::I32(self.groups)),
        ];
        let mut build = Build::new("sm90/group_tiles.cu").define("TILE_ROWS", tile_rows);
        build
            .assertions
            .extend(["GroupTile", "GroupTiles"].map(|of| Assertion::Size { of: of.into(), bytes: ENTRY_BYTES }));
        let (work, arguments) = (Work::blocks(1), vec![Argument::Struct(Struct::new("Groups", fields))]);
        list.launch(build, Launch { entry: "group_tiles".into(), threads: THREADS, shared_bytes: 0, work, arguments });
        tiles
    }
}
