//! `cuda-tiled`: kernels/tiled.cu.

use super::Request;
use super::tiled_launch::{PLAIN_PRECISIONS, TiledBackend, TiledLaunch, oriented};
use crate::gemm::{Precision, Tile};

pub struct CudaTiled;

impl TiledBackend for CudaTiled {
    const NAME: &str = "cuda-tiled";
    const PRECISIONS: &[Precision] = PLAIN_PRECISIONS;

    fn launch(Request { problem, variant, .. }: Request) -> Result<TiledLaunch, String> {
        let tile = variant.tile.unwrap_or(Tile::Square(32));
        let [m, n, k] = tile.extents(|side| side);
        let (block_tile, width) = (oriented(problem, [m, n]), problem.precision.accumulator().width());
        let shared_bytes = block_tile[0] * (k * width + 16) + k * (block_tile[1] + 1) * width;
        Ok(TiledLaunch {
            packed: [None; 2],
            name: "tiled",
            tile,
            block_tile,
            threads: m * n,
            shared_bytes,
            defines: vec![("BK", k)],
        })
    }
}
