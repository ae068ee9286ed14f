"""Times PyTorch's `mm` in a loop of bare calls on the same inputs, with none of the runner's checks between them.

    python3 bare_calls.py 20 500 --products bf16:4096 tf32:4096

Each line has a precision, a side, and the median milliseconds of a call after each of the warm-ups.
"""

import argparse
import math
import statistics
import time
from collections.abc import Callable

import torch

DTYPES = {"bf16": torch.bfloat16, "tf32": torch.float32}
# The runner's default `min_time`.
SAMPLING_MS = 50
MAX_SAMPLES = 200
# Python cannot queue shorter calls as fast as they run, so a spinning kernel holds up the stream until all are queued.
SHORT_CALL_MS = 0.02
BLOCKING_CYCLES = 40_000_000


def median_ms(call: Callable[[], object], untimed: int, samples: int, blocks: bool) -> float:
    pairs = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(samples)]
    # PyTorch creates an event when it is first recorded.
    for start, stop in pairs:
        start.record()
        stop.record()
    for _ in range(untimed):
        call()
    if blocks:
        torch.cuda._sleep(BLOCKING_CYCLES)
    for start, stop in pairs:
        start.record()
        call()
        stop.record()
    torch.cuda.synchronize()
    return float(statistics.median(start.elapsed_time(stop) for start, stop in pairs))


def medians(precision: str, side: int, warmups_ms: list[float]) -> list[float]:
    a, b, c = (torch.randn(side, side, dtype=DTYPES[precision], device="cuda") for _ in range(3))

    def call() -> object:
        return torch.mm(a, b, out=c)

    estimate = median_ms(call, 1, 5, blocks=True)
    samples = min(MAX_SAMPLES, math.ceil(SAMPLING_MS / estimate))
    # The card cools down from the product before.
    time.sleep(0.3)
    return [median_ms(call, math.ceil(warmup / estimate), samples, estimate < SHORT_CALL_MS) for warmup in warmups_ms]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("warmups", type=float, nargs="+", metavar="WARMUP_MS")
    parser.add_argument("--products", nargs="+", required=True, metavar="PRECISION:SIDE")
    options = parser.parse_args()
    # These are the runner's meanings of tf32 and bf16.
    torch.backends.cuda.matmul.allow_tf32 = True
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    for precision, side in (product.split(":") for product in options.products):
        print(precision, side, *medians(precision, int(side), options.warmups), sep="\t", flush=True)
