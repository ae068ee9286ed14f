"""Times NumPy's `matmul` by itself. The runner's backend `numpy` would add the cost of entering Python to each call.

    python3 numpy_rates.py f32:2048 f64:2048

Each line has a precision, a side, and the GFLOP/s of the median call within a second.
"""

import argparse
import statistics
import time

import numpy as np

DTYPES = {"f32": np.float32, "f64": np.float64}
WARMUP_S, SAMPLING_S = 0.2, 1


def gflops(precision: str, side: int) -> float:
    a, b, c = np.random.default_rng(1).standard_normal((3, side, side)).astype(DTYPES[precision])
    times: list[float] = []
    first = time.perf_counter() + WARMUP_S
    while (start := time.perf_counter()) < first + SAMPLING_S or not times:
        np.matmul(a, b, out=c)
        elapsed = time.perf_counter() - start
        if start >= first:
            times.append(elapsed)
    return 2e-9 * side**3 / statistics.median(times)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("products", nargs="+", metavar="PRECISION:SIDE")
    for precision, side in (product.split(":") for product in parser.parse_args().products):
        print(precision, side, gflops(precision, int(side)), sep="\t", flush=True)
