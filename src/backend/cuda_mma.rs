//! `cuda-mma`: kernels/mma.cu.

use super::tiled_launch::{TiledBackend, TiledLaunch, oriented, sides};
use super::{Request, repack};
use crate::gemm::{Layout, Precision, Tile};

/// Bytes of terms in a stage.
const LINE: usize = 128;

pub struct CudaMma;

impl TiledBackend for CudaMma {
    const NAME: &str = "cuda-mma";
    const PRECISIONS: &[Precision] =
        &[Precision::F16, Precision::Bf16, Precision::Tf32, Precision::I8, Precision::F64, Precision::Cf64];
    const PARAMETERS: &[&str] = &["STAGES"];

    fn launch(request: Request) -> Result<TiledLaunch, String> {
        let gpu =
            request.device.gpu.as_ref().filter(|gpu| gpu.capability >= 80).ok_or("cuda-mma needs sm_80 or later")?;
        let (problem, width) = (request.problem.restated(Layout::Row).0, request.problem.precision.input().width());
        // A warp's largest tile has 128 registers of sums for each lane, and a block has at most eight warps.
        let (warp, large) = match problem.precision {
            Precision::Cf64 => ([32, 32], [64, 64]),
            Precision::F64 => ([64, 32], [128, 128]),
            _ => ([64, 64], [128, 128]),
        };
        let fills = |[m, n]: [usize; 2]| {
            problem.outputs() / (m * n) as f64 >= gpu.multiprocessors as f64
                && problem.size.m >= m
                && problem.size.n >= n
        };
        let [m, n] =
            oriented(request.problem, [large, [64, 64]].into_iter().find(|&tile| fills(tile)).unwrap_or([32, 32]));
        let depth = LINE / width;
        let tile = request.variant.tile.unwrap_or(Tile::Block(m as u32, n as u32, depth as u32));
        let [m, n, k] = tile.extents(|_| depth);
        let [m, n] = oriented(request.problem, [m, n]);
        let [wm, wn] = [warp[0].min(m / 2), warp[1].min(n / 2)];
        if k != depth
            || [m, n].iter().any(|side| ![32, 64, 128, 256].contains(side))
            || (m / wm) * (n / wn) > 8
            || m.max(n) > 32 * (m / wm) * (n / wn)
        {
            let (most, precision) = (8 * warp[0] * warp[1], problem.precision);
            return Err(format!(
                "tile {tile} does not suit cuda-mma in {precision}: M and N are 32, 64, 128 or 256, M x N at most {most} and at most eight warps' worth, and K {depth}"
            ));
        }
        let stated = request.variant.params.0.get("STAGES");
        let stages = stated
            .map_or(Some(3), |text| text.parse().ok().filter(|stages| (2..=8).contains(stages)))
            .ok_or("STAGES is from 2 to 8")?;
        let packed = sides(&problem).map(|side| repack::packed(&side, false).filter(|_| width < 8));
        let [a, b] = [0, 1].map(|i| usize::from(packed[i].unwrap_or(sides(&problem)[i]).by_rows));
        let defines = vec![("WM", wm), ("WN", wn), ("STAGES", stages), ("A_ALONG_TERMS", a), ("B_ALONG_TERMS", b)];
        let (threads, shared_bytes) = (32 * (m / wm) * (n / wn), stages * LINE * (m + n));
        Ok(TiledLaunch { name: "mma", tile, block_tile: [m, n], threads, shared_bytes, defines, packed })
    }
}
