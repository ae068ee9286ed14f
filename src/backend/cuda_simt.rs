//! `cuda-simt`: kernels/simt.cu.

use super::Request;
use super::tiled_launch::{TiledBackend, TiledLaunch, oriented, sides};
use crate::gemm::{Layout, Precision, Tile};

/// A warp's lanes along the rows and the columns of its tile.
const LANES: [usize; 2] = [4, 8];

/// The most bytes of sums that a thread's registers hold beside its operands.
const MOST_SUM_BYTES: usize = 512;

pub struct CudaSimt;

/// The largest tile that still gives every multiprocessor a block.
fn default_tile(Request { problem, device, .. }: Request) -> Tile {
    let ladder: &[[usize; 3]] = match problem.precision {
        Precision::F32 => &[[256, 128, 8], [128, 128, 8], [64, 64, 16]],
        _ => &[[128, 128, 8], [64, 64, 16]],
    };
    let [lines, across] = oriented(problem, [problem.size.m, problem.size.n]);
    let wanted = device.gpu.as_ref().map_or(0, |gpu| gpu.multiprocessors) as f64 * 0.9;
    let fills = |&[m, n, _]: &[usize; 3]| {
        2 * lines > m
            && 2 * across > n
            && lines.div_ceil(m) as f64 * across.div_ceil(n) as f64 * problem.batch as f64 >= wanted
    };
    let [m, n, k] = ladder.iter().copied().find(fills).unwrap_or([32, 32, 16]);
    let [m, n] = oriented(problem, [m, n]);
    Tile::Block(m as u32, n as u32, k as u32)
}

/// A thread's tile: as square as can be, and as large as leaves a block 256 threads, but at least 4 x 4.
fn default_thread_tile([m, n]: [usize; 2], width: usize) -> [usize; 2] {
    let elements = (m * n / 256).clamp(16, MOST_SUM_BYTES / width);
    let short = 1 << (elements.ilog2() / 2);
    let [tm, tn] = if m > n { [elements / short, short] } else { [short, elements / short] };
    [tm.min(m / LANES[0]), tn.min(n / LANES[1])]
}

impl TiledBackend for CudaSimt {
    const NAME: &str = "cuda-simt";
    const PRECISIONS: &[Precision] = &[Precision::F32, Precision::F64, Precision::Cf32];
    const PARAMETERS: &[&str] = &["TM", "TN"];

    fn launch(request: Request) -> Result<TiledLaunch, String> {
        let (problem, width) = (request.problem, request.problem.precision.input().width());
        let tile = request.variant.tile.unwrap_or_else(|| default_tile(request));
        let [m, n, k] = tile.extents(|_| 8);
        if [m, n, k].iter().any(|extent| !extent.is_power_of_two()) || m.min(n) < 8 || !(4..=64).contains(&k) {
            return Err(format!(
                "tile {tile} does not suit cuda-simt: M and N are powers of two from 8, and K one from 4 to 64"
            ));
        }
        let block_tile = oriented(problem, [m, n]);
        // Parameters are stated along m and n, like the tile.
        let mut thread_tile = oriented(problem, default_thread_tile(block_tile, width));
        for (i, name) in Self::PARAMETERS.iter().enumerate() {
            let most = [m, n][i] / oriented(problem, LANES)[i];
            if let Some(text) = request.variant.params.0.get(*name) {
                let value = text.parse().ok().filter(|value: &usize| value.is_power_of_two() && *value <= most);
                thread_tile[i] =
                    value.ok_or(format!("{name} is {text}; with tile {tile} it is a power of two up to {most}"))?;
            }
        }
        let ([tm, tn], most) = (oriented(problem, thread_tile), MOST_SUM_BYTES / width);
        let threads = m * n / (tm * tn);
        let registers = request.device.gpu.as_ref().map_or(0, |gpu| gpu.limits.registers_per_block);
        if tm * tn > most {
            return Err(format!("TM x TN is {} sums per thread; the registers hold {most}", tm * tn));
        }
        if m * n * width / 4 > registers / 2 {
            let needed = m * n * width / 4;
            return Err(format!(
                "tile {tile} needs {needed} registers for its sums; a block can spare {}. Use a smaller tile",
                registers / 2
            ));
        }
        let [a, b] = sides(&problem.restated(Layout::Row).0);
        let defines = vec![
            ("BK", k),
            ("TM", tm),
            ("TN", tn),
            ("A_ALONG_TERMS", a.by_rows.into()),
            ("B_ALONG_TERMS", b.by_rows.into()),
            ("A_ALIGNED", (a.ld() * width).is_multiple_of(16).into()),
            ("B_ALIGNED", (b.ld() * width).is_multiple_of(16).into()),
        ];
        let shared_bytes = 2 * k * ((m + n) * width + 2 * 16);
        Ok(TiledLaunch { packed: [None; 2], name: "simt", tile, block_tile, threads, shared_bytes, defines })
    }
}
