//! The arguments, TMA descriptors, workspace and grid of kernels/sm90/wgmma.cu.

use super::config::{Config, Partition, Schedule, depth, line_terms, stages_per_tile};
use super::divisor;
use super::groups::GroupedRows;
use crate::backend::builtin::arguments::LateValue;
use crate::backend::builtin::{Argument, Field, LINE, LaunchListBuilder, Operands, Pointer, Shape, Struct, Work};
use crate::problem::{Bytes, Precision, Role, Scales};

/// The limit on a kernel's launches in one call, so that a burst of timed calls fits in the driver's launch queue.
const MOST_LAUNCHES: usize = 128;

/// If a tile takes more stages along k than this, persistent blocks drift so far apart that they no longer share A and
/// B in L2. Each wave of tiles then gets its own launch, or with more than `MOST_LAUNCHES` waves, a few waves do.
const LONG_TILE: usize = 300;

#[derive(Clone, Copy)]
pub struct Persistent {
    pub(super) config: Config,
    pub(super) partition: Partition,
}

impl Persistent {
    pub fn work(self, shape: &Shape) -> Work {
        let (Self { config, partition }, Partition { clusters, parts, .. }) = (self, self.partition);
        let (tiles, blocks_per_cluster) = (partition.work_units(), config.blocks_per_cluster(&partition));
        if let Schedule::ClusterSplitK(_) = config.schedule {
            return Work { blocks_per_cluster, ..Work::blocks(tiles) };
        }
        if shape.form.groups.is_some() {
            return Work { most_clusters: clusters, blocks_per_cluster, ..Work::blocks(config.most_tiles(shape)) };
        }
        // The tf32 split is nearly always skipped, but each of its launches still takes time. It has twice the stages
        // of the f16 split, so its count is halved here, to give it no more launches than the f16 split.
        let in_waves = stages_per_tile(shape) / parts / (shape.half_bytes() / 2).max(1) > LONG_TILE;
        let tiles_per_launch = if in_waves { clusters * tiles.div_ceil(clusters * MOST_LAUNCHES) } else { tiles };
        Work { tiles, tiles_per_launch, most_clusters: clusters, blocks_per_cluster }
    }

    /// The partial sums and the flags of stream-K.
    fn workspace(self, list: &mut LaunchListBuilder) -> [Pointer; 2] {
        let warps = self.partition.shares() * self.config.cluster * 4 * self.config.consumers();
        if warps == 0 {
            return [Pointer::Null; 2];
        }
        let words = |per_warp: usize| Bytes::from(size_of::<u32>()) * warps * per_warp;
        [list.buffer("partial sums", words(16 * self.config.block[1])), list.zeroed_buffer("stream-K flags", words(1))]
    }

    /// The two TMA descriptors and the `Operand` of the kernel's A or B.
    fn operand(self, shape: &Shape, operands: Operands, i: usize) -> ([Argument; 2], Field) {
        let config = self.config;
        let (storage, at) = (config.ordered(shape.sides)[i], config.ordered(operands.sides)[i]);
        // A box has a block's share of a K-major operand, or BK lines of an MN-major operand.
        let box_vectors = if storage.by_rows { config.block[i] / [1, config.cluster][i] } else { depth(shape) };
        // The tiles of groups start at any row, so their last box has no known size.
        let is_grouped = shape.form.groups.is_some() && i == config.operand_of(shape, Role::A);
        let edge_vectors = if is_grouped { 0 } else { ((storage.rows - 1) % config.block[i] + 1) % box_vectors };
        let packing = config.packing(shape).filter(|_| i == 0);
        // With the 128-byte swizzle, Hopper gives a line 128 bytes of shared memory even if the box is narrower. CUDA's
        // manual allows such a box but does not state its layout, so jobs/edges.yaml has edges of several widths.
        let sides = |vectors: usize| match storage.by_rows {
            true => [line_terms(shape), vectors],
            false => [vectors.next_multiple_of(storage.dtype.count_in(16)), depth(shape)],
        };
        let rounds_to_tf32 = shape.precision == Precision::Tf32;
        let map = |vectors| match config.cp_async[i] || packing.is_some() || vectors == 0 {
            true => Argument::UnusedTensorMap,
            false => Argument::TensorMap { at, storage, sides: sides(vectors), rounds_to_tf32 },
        };
        let fields = [
            ("data", Field::Pointer(at)),
            ("line_bytes", Field::I64(packing.map_or(storage.line_bytes(), |it| it.tile_bytes(shape).length()))),
            ("vectors", Field::I32(storage.rows)),
            ("edge_vectors", Field::I32(edge_vectors)),
            ("edge_bytes", Field::I32(storage.dtype.bytes(sides(edge_vectors).iter().product()))),
        ];
        ([box_vectors, edge_vectors].map(map), Field::Struct(Struct::new("Operand", fields)))
    }

    /// `shape` is the shape after repacking and split-K, from `Staging::inner`.
    pub fn arguments(self, list: &mut LaunchListBuilder, shape: &Shape, operands: Operands) -> Vec<Argument> {
        let ([(a_maps, a), (b_maps, b)], partition) =
            ([0, 1].map(|i| self.operand(shape, operands, i)), self.partition);
        let c = shape.c;
        let has_map = [c.ld(), c.line_len()].iter().all(|&count| c.dtype.bytes(count).is_multiple_of(16));
        let c_map = match has_map {
            true => Argument::TensorMap {
                at: operands.c,
                storage: c,
                sides: [c.dtype.count_in(LINE), 16],
                rounds_to_tf32: false,
            },
            false => Argument::UnusedTensorMap,
        };
        let [partial_sums, flags] = self.workspace(list);
        let ([down, across], band) = (self.config.grid(shape), self.config.band(shape));
        let groups = GroupedRows::of(shape);
        let [down, across] = if groups.is_some() { self.config.ordered([down, across]) } else { [down, across] };
        let group_tiles = groups.map_or(Pointer::Null, |it| it.add_launch(list, self.config.cluster_tile()[0]));
        let scales = |role| {
            Field::Pointer(if shape.form.scales == Scales::Block { Pointer::tensor(role) } else { Pointer::Null })
        };
        let fields = [
            ("a", a),
            ("b", b),
            ("c", Field::Pointer(operands.c)),
            ("ldc", Field::I64(c.ld())),
            ("k", Field::I32(shape.extents()[2])),
            ("batch", Field::I32(shape.batch())),
            ("has_map", Field::I32(has_map.into())),
            ("k_per_split", Field::I32(partition.part_stages * depth(shape))),
            ("across", Field::I32(across)),
            ("per_matrix", divisor::field(down * across)),
            ("per_band", divisor::field(band.min(down) * across)),
            ("last_height", divisor::field((down - 1) % band + 1)),
            ("first_tile", Field::Late(LateValue::FirstTile, 4)),
            ("end_tile", Field::Late(LateValue::EndTile, 4)),
            ("first_share", Field::I32(partition.tiles)),
            ("shared_stages", Field::I32(partition.shared_stages)),
            ("partial_sums", Field::Pointer(partial_sums)),
            ("flags", Field::Pointer(flags)),
            ("vector_scales", scales(Role::ScaleA)),
            ("block_scales", scales(Role::ScaleB)),
            ("group_tiles", Field::Pointer(group_tiles)),
        ];
        [a_maps, b_maps, [c_map, Argument::Struct(Struct::new("Gemm", fields))]].concat()
    }
}
