//! One way to run a product with kernels/sm90/wgmma.cu.

use super::groups::GroupedRows;
use crate::backend::builtin::weights::Packing;
use crate::backend::builtin::{LINE, Shape, Staging, repack};
use crate::cuda::compile::Build;
use crate::device::Gpu;
use crate::problem::{Precision, Role, Scales, Storage};

/// The kernel's choices of BM.
pub const HEIGHTS: [usize; 6] = [128, 192, 64, 48, 32, 16];

pub const MOST_STAGES: usize = 32;

/// The most blocks that a cluster can have on every Hopper GPU.
pub const LARGEST_CLUSTER: usize = 8;

/// The shared memory that the driver keeps for each block.
const RESERVED_BYTES: usize = 1024;

/// How the stages of a tile are shared among blocks. Mirrors the enum of kernels/sm90/wgmma/tile_scheduler.cuh.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schedule {
    WholeTiles,
    /// Split-K into so many ranges, which a second launch adds up.
    SplitK(usize),
    /// Split-K across a cluster of so many blocks.
    ClusterSplitK(usize),
    /// Stream-K for the last wave, with at most so many blocks for each of its tiles.
    StreamK(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Config {
    /// BM and BN. With swap-AB the kernel computes the transpose of C, so BM runs along n.
    pub block: [usize; 2],
    pub swaps_ab: bool,
    /// The number of blocks that share B by multicast.
    pub cluster: usize,
    /// The number of blocks on a multiprocessor.
    pub resident: usize,
    /// Whether the kernel's A and B are loaded with cp.async instead of TMA.
    pub cp_async: [bool; 2],
    pub schedule: Schedule,
}

/// How the tiles of a product are dealt to the clusters. A block that is in no cluster counts as one.
#[derive(Clone, Copy)]
pub struct Partition {
    /// The number of clusters that the GPU holds at once.
    pub clusters: usize,
    /// The tiles that are not cut into shares. With `SplitK`, each range of k counts.
    pub tiles: usize,
    /// The stages of a whole tile, of a range of k, or of a share.
    pub part_stages: usize,
    /// The number of ranges of k.
    pub parts: usize,
    /// With `StreamK`, the stages of all the tiles in the last wave.
    pub shared_stages: usize,
}

impl Partition {
    pub fn shares(&self) -> usize {
        self.shared_stages.div_ceil(self.part_stages)
    }

    /// What the clusters take one at a time: the tiles, and then the shares.
    pub fn work_units(&self) -> usize {
        self.tiles.saturating_add(self.shares())
    }
}

/// Whether the kernel promotes: after each stage, it adds the wgmma accumulators to separate f32 sums.
pub fn promotes(shape: &Shape) -> bool {
    shape.precision.is_fp8() || shape.halves.is_some() || shape.form.scales == Scales::Block
}

/// The vectors of a side, or those of a large group.
pub fn typical_vectors(shape: &Shape, side: usize) -> usize {
    GroupedRows::of(shape).filter(|_| side == 0).map_or(shape.sides[side].rows, GroupedRows::large_group)
}

/// The terms in a line of shared memory.
pub fn line_terms(shape: &Shape) -> usize {
    LINE / shape.term_bytes()
}

/// The lines that a stage has along k. A line's worth of 4-bit weights beside a few rows is too little work for a stage.
pub fn slices(shape: &Shape) -> usize {
    let most = if shape.form.weights.is_some() {
        256 / typical_vectors(shape, shape.side_of(Role::A)).next_power_of_two()
    } else {
        1
    };
    most.min(shape.extents()[2].div_ceil(line_terms(shape)).next_power_of_two()).clamp(1, 4)
}

/// BK.
pub fn depth(shape: &Shape) -> usize {
    slices(shape) * line_terms(shape)
}

pub fn stages_per_tile(shape: &Shape) -> usize {
    shape.extents()[2].div_ceil(depth(shape))
}

/// How many clusters of `size` blocks a GPU holds at once. A cluster lies within one GPC, which has about 16
/// multiprocessors. Those that are left over from uneven GPCs, about one in eleven, take no cluster of more than two.
fn resident_clusters(gpu: &Gpu, resident: usize, size: usize) -> usize {
    let usable = if size > 2 { gpu.multiprocessors * 10 / 11 } else { gpu.multiprocessors };
    (usable / 16 * (16 * resident / size) + usable % 16 * resident / size).max(1)
}

impl Config {
    pub const PLAIN: Self = Self {
        block: [64; 2],
        swaps_ab: false,
        cluster: 1,
        resident: 1,
        cp_async: [false; 2],
        schedule: Schedule::WholeTiles,
    };

    /// Converts a pair for the rows and columns of C to the kernel's A and B, or back.
    pub fn ordered<T>(&self, [a, b]: [T; 2]) -> [T; 2] {
        if self.swaps_ab { [b, a] } else { [a, b] }
    }

    /// The rows and columns of C that a tile covers, and BK.
    pub fn tile(&self, shape: &Shape) -> [usize; 3] {
        let [m, n] = self.ordered(self.block);
        [m, n, depth(shape)]
    }

    /// The rows and columns of tiles in one matrix, as the kernel sees it. The tiles of a cluster count as one. With
    /// groups, this is an estimate.
    pub fn grid(&self, shape: &Shape) -> [usize; 2] {
        let [rows, cols] = self.cluster_tile();
        let down = GroupedRows::of(shape).map_or(shape.sides[0].rows.div_ceil(rows), |it| it.expected_tiles(rows));
        self.ordered([down, shape.sides[1].rows.div_ceil(cols)])
    }

    /// The rows and columns of C that the tiles of a cluster cover together.
    pub fn cluster_tile(&self) -> [usize; 2] {
        self.ordered([self.block[0] * self.cluster, self.block[1]])
    }

    /// The most that [`Self::tiles`] can turn out to be.
    pub fn most_tiles(&self, shape: &Shape) -> usize {
        let most =
            |it: GroupedRows| it.most_tiles(self.cluster_tile()[0]).saturating_mul(self.ordered(self.grid(shape))[1]);
        GroupedRows::of(shape).map_or_else(|| self.tiles(shape), most)
    }

    /// Which of the kernel's A and B one of the job's tensors goes with.
    pub fn operand_of(&self, shape: &Shape, role: Role) -> usize {
        shape.side_of(role) ^ usize::from(self.swaps_ab)
    }

    /// The weights are always the kernel's A.
    pub fn packing(&self, shape: &Shape) -> Option<Packing> {
        Packing::new(shape, [self.block[0], depth(shape)], 4)
    }

    /// The tiles of all matrices, counted likewise.
    pub fn tiles(&self, shape: &Shape) -> usize {
        self.grid(shape).into_iter().fold(shape.batch(), usize::saturating_mul)
    }

    /// The rows of tiles that are walked together, so that they share B in L2.
    pub fn band(&self, shape: &Shape) -> usize {
        2048 / if shape.form.groups.is_some() { self.cluster_tile()[0] } else { self.block[0] * self.cluster }
    }

    pub fn consumers(&self) -> usize {
        self.block[0].div_ceil(64)
    }

    /// For each of the shape's sides, its layout after repacking, or None if it is read as it is. wgmma can transpose
    /// 16-bit operands, and the kernel can transpose its own A in tf32.
    pub fn packed(&self, shape: &Shape) -> [Option<Storage>; 2] {
        let may_be_mn_major = self.ordered([shape.precision == Precision::Tf32, false]);
        // TMA cannot start an MN-major box at any row of a group, and only a K-major stage has several slices.
        let needs_k_major = |i| shape.form.weights.is_some() || shape.form.groups.is_some() && i == 0;
        [0, 1].map(|i| repack::packed(shape, i, (shape.term_bytes() == 2 || may_be_mn_major[i]) && !needs_k_major(i)))
    }

    /// The kernel's A and B, after any repacking.
    pub fn operands(&self, shape: &Shape) -> [Storage; 2] {
        let packed = self.packed(shape);
        self.ordered([0, 1].map(|i| packed[i].unwrap_or(shape.sides[i])))
    }

    /// The lines of shared memory that a stage has for the kernel's A and B.
    pub fn lines(&self, shape: &Shape) -> [usize; 2] {
        let operands = self.operands(shape);
        [0, 1].map(|i| if operands[i].by_rows { self.block[i] } else { self.block[i].next_multiple_of(64) })
    }

    /// wgmma's N. Promotion keeps the accumulators of one wgmma next to the sums of the whole tile, and the registers
    /// have room for at most 128 such extra columns.
    pub fn piece(&self, shape: &Shape) -> usize {
        if promotes(shape) && self.block[1] > 128 { self.block[1] / 2 } else { self.block[1] }
    }

    /// Three consumers have such large tiles that a second buffer for each warp would cost a stage.
    fn strip_buffers(&self) -> usize {
        if self.consumers() == 3 { 1 } else { 2 }
    }

    fn stage_bytes(&self, shape: &Shape) -> usize {
        let [a, b] = self.lines(shape).map(|lines| LINE * lines);
        self.packing(shape).map_or(a, |it| it.stage_bytes().next_multiple_of(8 * LINE)) + slices(shape) * b
    }

    /// A stage with its mbarriers, and with any block scales.
    fn whole_stage_bytes(&self, shape: &Shape) -> usize {
        let scales =
            if shape.form.scales == Scales::Block { self.block[self.operand_of(shape, Role::A)] + 2 } else { 0 };
        self.stage_bytes(shape) + 16 + scales * size_of::<f32>()
    }

    /// The stages, and each consumer warp's 16-row store buffers and mbarrier.
    pub fn shared_bytes(&self, shape: &Shape, stages: usize) -> usize {
        stages * self.whole_stage_bytes(shape) + 4 * self.consumers() * (self.strip_buffers() * 16 * LINE + 8)
    }

    pub fn most_stages(&self, shape: &Shape, gpu: &Gpu) -> usize {
        let room = (gpu.limits.shared_per_block + RESERVED_BYTES) / self.resident - RESERVED_BYTES;
        (room.saturating_sub(self.shared_bytes(shape, 0)) / self.whole_stage_bytes(shape)).min(MOST_STAGES)
    }

    /// More than 16 stages, or than 128 KiB in flight, make device memory no faster. Stages that a block never
    /// fills would only delay its start.
    pub fn default_stages(&self, shape: &Shape, gpu: &Gpu) -> usize {
        let enough = (128 * 1024 / self.stage_bytes(shape)).clamp(8, 16);
        let partition = self.partition(shape, gpu);
        let has_one_wave = partition.work_units() <= partition.clusters;
        let enough = if has_one_wave { enough.min(partition.part_stages.next_power_of_two()) } else { enough };
        enough.max(self.fewest_stages(shape)).min(self.most_stages(shape, gpu))
    }

    /// Mirrors `STORING_WARPS` of the kernel.
    fn storing_warps(&self, shape: &Shape) -> usize {
        let has_a_in_registers = shape.precision == Precision::Tf32 && !self.operands(shape)[0].by_rows;
        if self.swaps_ab || has_a_in_registers { 4 } else { 1 }
    }

    /// At least two, and with `ClusterSplitK` enough to hold the sums that a block receives.
    pub fn fewest_stages(&self, shape: &Shape) -> usize {
        let Schedule::ClusterSplitK(_) = self.schedule else { return 2 };
        let (blocks, together) = (self.ranges(shape).0, self.storing_warps(shape));
        let owned_warps = (4 * self.consumers() / together).div_ceil(blocks) * together;
        (owned_warps * (blocks - 1) * 16 * self.block[1] * size_of::<f32>()).div_ceil(self.stage_bytes(shape)).max(2)
    }

    /// The number of ranges of k, and the stages of each but the last.
    fn ranges(&self, shape: &Shape) -> (usize, usize) {
        let stages = stages_per_tile(shape);
        let (Schedule::SplitK(parts) | Schedule::ClusterSplitK(parts)) = self.schedule else { return (1, stages) };
        (stages.div_ceil(stages.div_ceil(parts)), stages.div_ceil(parts))
    }

    pub fn partition(&self, shape: &Shape, gpu: &Gpu) -> Partition {
        let (tiles, (parts, part_stages)) = (self.tiles(shape), self.ranges(shape));
        let clusters = (gpu.multiprocessors * self.resident / self.cluster).max(1);
        let whole = Partition { clusters, tiles, part_stages, parts, shared_stages: 0 };
        match self.schedule {
            Schedule::WholeTiles => whole,
            Schedule::SplitK(_) => Partition { tiles: tiles.saturating_mul(parts), ..whole },
            Schedule::ClusterSplitK(_) => Partition { clusters: resident_clusters(gpu, self.resident, parts), ..whole },
            Schedule::StreamK(_) if tiles.is_multiple_of(clusters) => whole,
            Schedule::StreamK(most) => {
                let (left, shared_stages) = (tiles % clusters, (tiles % clusters).saturating_mul(part_stages));
                let part_stages = shared_stages.div_ceil(clusters.min(left * most));
                Partition { tiles: tiles - left, part_stages, shared_stages, ..whole }
            }
        }
    }

    pub fn blocks_per_cluster(&self, partition: &Partition) -> usize {
        if let Schedule::ClusterSplitK(_) = self.schedule { partition.parts } else { self.cluster }
    }

    /// The same, but with whole tiles if the product is such that the schedule would share none.
    pub fn simplified(self, shape: &Shape, gpu: &Gpu) -> Self {
        let shares_tiles = self.partition(shape, gpu).part_stages < stages_per_tile(shape);
        if shares_tiles { self } else { Self { schedule: Schedule::WholeTiles, ..self } }
    }

    pub fn staging(&self, shape: &Shape) -> Staging {
        let k_per_split = match self.schedule {
            Schedule::SplitK(_) => self.ranges(shape).1,
            _ => stages_per_tile(shape),
        };
        Staging { packed: self.packed(shape), k_per_split: k_per_split * depth(shape), weights: self.packing(shape) }
    }

    pub fn build(&self, shape: &Shape, stages: usize) -> Build {
        let (precision, inner) = (shape.halves.unwrap_or(shape.precision), self.staging(shape).inner(shape));
        let instruction = match precision {
            Precision::I8 => "k32.s32.s8.s8".into(),
            _ => format!("k{}.f32.{precision}.{precision}", 32 / precision.input().bytes(1)),
        };
        let schedule = match self.schedule {
            Schedule::WholeTiles => "WHOLE_TILES",
            Schedule::SplitK(_) => "SPLIT_K",
            Schedule::ClusterSplitK(_) => "CLUSTER_SPLIT_K",
            Schedule::StreamK(_) => "STREAM_K",
        };
        let (piece, [a, b]) = (self.piece(shape), self.operands(shape));
        let for_each_sum = |text: fn(usize) -> String| (0..piece / 2).map(text).collect::<Vec<_>>().join(",");
        let side_if = |holds, role| if holds { ["SIDE_A", "SIDE_B"][self.operand_of(shape, role)] } else { "NEITHER" };
        Build::new("sm90/wgmma.cu")
            .define("BLOCK_SCALED", side_if(shape.form.scales == Scales::Block, Role::B))
            .define("GROUPED", side_if(shape.form.groups.is_some(), Role::A))
            .define("INSTRUCTION", instruction)
            .define("OUTPUT", inner.c.dtype)
            .define("SCHEDULE", schedule)
            .define_all([
                ("BM", self.block[0]),
                ("BN", self.block[1]),
                ("PIECE", piece),
                ("MAY_READ_C", inner.reads_c.into()),
                ("SLICES", slices(shape)),
                ("STAGES", stages),
                ("CLUSTER", self.cluster),
                ("BAND_TILES", self.band(shape)),
                ("RESIDENT", self.resident),
                ("STRIP_BUFFERS", self.strip_buffers()),
                ("TERM_BYTES", shape.term_bytes()),
                ("IS_INTEGER", (precision == Precision::I8).into()),
                ("PROMOTES", promotes(shape).into()),
                ("HALF_BYTES", shape.half_bytes()),
                ("SWAP_AB", self.swaps_ab.into()),
                ("A_K_MAJOR", a.by_rows.into()),
                ("B_K_MAJOR", b.by_rows.into()),
                ("A_CP_ASYNC", self.cp_async[0].into()),
                ("B_CP_ASYNC", self.cp_async[1].into()),
            ])
            .define("SUMS", for_each_sum(|i| format!("SUM({i})")))
            .define("SUM_NAMES", format!("\"{}\"", for_each_sum(|i| format!("%{}", 6 + i))))
    }
}
