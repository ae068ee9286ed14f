"""Writes the large files whose reading is timed."""

import json
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from .bench import ROOT, read_rows, write_rows
from .page import mebibytes

SAMPLES = ROOT / "tests/samples/files"
SIDE = 4096
CALLS = 1_000_000


def results(folder: Path, sample: Path) -> Path:
    """Writes 100,000 rows, which are those of the sample with ids of their own."""
    count = 100_000
    rows = [
        row | {"point_id": f"p{index:016x}", "plan_index": str(index), "plan_points": str(count)}
        for index, row in enumerate(islice(cycle(read_rows(sample)), count), 1)
    ]
    return write_rows(folder / "results.csv", rows)


def write_safetensors(path: Path, tensor: bytes, count: int) -> None:
    """Only the last tensor has values. The others are a hole in the file, which reads as zeros."""
    spans = [[index * len(tensor), (index + 1) * len(tensor)] for index in range(count)]
    shape = [2 * SIDE, 2 * SIDE]
    header = json.dumps({f"w{i}": {"dtype": "BF16", "shape": shape, "data_offsets": s} for i, s in enumerate(spans)})
    with path.open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header.encode())
        file.seek(spans[-1][0], 1)
        file.write(tensor)


def write_trace(path: Path) -> None:
    events = json.loads((SAMPLES / "h100-trace.json").read_text())["traceEvents"]
    product = json.dumps(next(event for event in events if event.get("name") == "aten::mm"))
    with path.open("w") as file:
        file.write('{"schemaVersion": 1, "traceEvents": [\n')
        file.writelines(f"{product},\n" for _ in range(CALLS - 1))
        file.write(f"{product}\n]}}\n")


def inputs(folder: Path) -> Iterator[tuple[str, str, str]]:
    """Writes one file at a time. It yields a name, a description, and the keys of a job that reads the file."""
    # Only this table needs NumPy in this process.
    import numpy as np

    matrix = np.random.default_rng(1).standard_normal((SIDE, SIDE), dtype=np.float32)
    np.save(folder / "a.npy", matrix)
    yield "npy", f"an f32 .npy of {SIDE}²", "inputs: {a: a.npy}, n: 1"

    np.savetxt(folder / "a.csv", matrix, "%.9g", ",")
    yield "csv", "the same as CSV, at 9 digits", "inputs: {a: a.csv}, n: 1"

    bf16 = (np.tile(matrix, (2, 2)).view(np.uint32) >> 16).astype("<u2")
    write_safetensors(folder / "a.safetensors", bf16.tobytes(), 40)
    words = f"a bf16 tensor of {mebibytes(bf16.nbytes)} from a .safetensors file of 40 such tensors"
    yield "safetensors", words, "inputs: {a: 'a.safetensors:w39'}, n: 1"

    log, trace = folder / "calls.log", folder / "trace.json"
    calls = [line for line in (SAMPLES / "h100-level2.log").read_text().splitlines(True) if "[cublasLtMatmul]" in line]
    with log.open("w") as file:
        file.writelines(islice(cycle(calls), CALLS))
    yield "log", f"a million calls from a cuBLASLt log of {mebibytes(log.stat().st_size)}", "shapes_from: calls.log"

    write_trace(trace)
    words = f"a million calls from a profiler trace of {mebibytes(trace.stat().st_size)}"
    yield "trace", words, "shapes_from: trace.json"
