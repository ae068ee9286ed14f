"""Measures the error of cuda-auto and cuBLAS in f64 and cf64 against exact sums, on sampled elements.

    python3 exact_error.py RUNNER

The CSV's error columns cannot tell which is smaller, since an f64 reference errs as much as either. It needs numpy.
"""

import argparse
import csv
import math
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

SAMPLES = 400
CASES = [
    ("f64", 4096, "normal"),
    ("f64", 8192, "normal"),
    ("f64", 4096, "positive"),
    ("cf64", 2048, "normal"),
    ("cf64", 4096, "normal"),
]


def halves(x: Array) -> list[Array]:
    """Veltkamp's split. Each half has at most 26 bits, so the product of two halves is exact."""
    scaled = x * (2.0**27 + 1)
    high = scaled - (scaled - x)
    return [high, x - high]


def exact_terms(a: Array, b: Array) -> list[float]:
    """Numbers whose exact sum is the dot product of two real vectors."""
    terms: list[float] = np.concatenate([x * y for x in halves(a) for y in halves(b)]).tolist()
    return terms


def exact_parts(a: Array, b: Array) -> Iterator[tuple[float, float]]:
    """The real part of the dot product, and any imaginary part. Each is a rounded value and what the rounding left."""
    pairs = [(a, b)]
    if np.iscomplexobj(a):
        pairs = [(np.r_[a.real, -a.imag], np.r_[b.real, b.imag]), (np.r_[a.real, a.imag], np.r_[b.imag, b.real])]
    for pair in pairs:
        terms = exact_terms(*pair)
        rounded = math.fsum(terms)
        yield rounded, math.fsum([*terms, -rounded])


def multiply(runner: str, folder: Path, precision: str) -> dict[str, Array]:
    """Each backend's product of a.npy and b.npy."""
    job, out = folder / "job.yaml", folder / "out.csv"
    job.write_text(
        f"{{inputs: {{a: a.npy, b: b.npy}}, precisions: {precision}, backends: [cuda-auto, cublas],"
        " timing: {samples: 1, warmup: 0}}"
    )
    subprocess.run([runner, str(job), "-q", "--out", str(out), "--save-outputs", str(folder)], check=True)
    with out.open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    if skipped := [row["message"] for row in rows if row["status"] != "pass"]:
        raise SystemExit(skipped[0])
    return {row["backend"]: np.load(folder / f"{row['point_id']}.npy", mmap_mode="r") for row in rows}


def relative_errors(runner: str, precision: str, side: int, kind: str) -> dict[str, float]:
    rng = np.random.default_rng(side)

    def matrix() -> Array:
        shape = (side, side if precision == "f64" else 2 * side)
        values = rng.standard_normal(shape) if kind == "normal" else rng.uniform(0, 10, shape)
        return values if precision == "f64" else values.view(np.complex128)

    a, b = matrix(), matrix()
    rows, cols = rng.integers(side, size=(2, SAMPLES))
    high, low = np.array([part for i, j in zip(rows, cols, strict=True) for part in exact_parts(a[i], b[:, j])]).T
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "a", a)
        np.save(folder / "b", b)
        found = {backend: c[rows, cols].view(np.float64) for backend, c in multiply(runner, folder, precision).items()}
    return {backend: float(np.linalg.norm(c - high - low) / np.linalg.norm(high)) for backend, c in found.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runner", help="the path of the binary")
    runner = parser.parse_args().runner
    for case in CASES:
        errors = relative_errors(runner, *case)
        print(*case, *(f"{backend} {error:.1e}" for backend, error in sorted(errors.items())), sep="\t", flush=True)
