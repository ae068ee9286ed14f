//! `cuda-naive`: kernels/naive.cu.

use super::Request;
use super::tiled_launch::{PLAIN_PRECISIONS, TiledBackend, TiledLaunch};
use crate::gemm::{Precision, Tile};

pub struct CudaNaive;

impl TiledBackend for CudaNaive {
    const NAME: &str = "cuda-naive";
    const PRECISIONS: &[Precision] = PLAIN_PRECISIONS;
    const HAS_TILES: bool = false;

    fn launch(_: Request) -> Result<TiledLaunch, String> {
        // A warp lies along a line of C, so its stores are neighbours.
        let tile = Tile::Block(8, 32, 1);
        Ok(TiledLaunch {
            packed: [None; 2],
            name: "naive",
            tile,
            block_tile: [8, 32],
            threads: 256,
            shared_bytes: 0,
            defines: vec![],
        })
    }
}
