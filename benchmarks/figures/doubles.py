"""The tables of f64 and cf64 against cuBLAS."""

import re
import sys

from . import matrices
from .bench import Bench, Row
from .page import Table, kernel_path, speedup, tflops


def squares(bench: Bench) -> Table:
    run = bench.sweep("benchmarks/doubles.yaml")
    ours = run.all_passed(backend="cuda-auto")
    return Table(
        ["precision", "size", "what ran", "`cuda-auto`, TFLOP/s", "its speedup"],
        [[row["precision"], row["size"], kernel_path(row), tflops(row), speedup(row)] for row in ours],
    )


def exact_errors(bench: Bench) -> Table:
    run = bench.measure("exact-error", [sys.executable, "benchmarks/exact_error.py", bench.runner])
    lines = re.findall(r"^(\w+)\t(\d+)\t(\w+)\tcublas (\S+)\tcuda-auto (\S+)$", run.printed, re.MULTILINE)
    kinds = {"normal": "normal", "positive": "uniform from 0 to 10"}
    rows = [[precision, side, kinds[kind], ours, theirs] for precision, side, kind, theirs, ours in lines]
    return Table(["precision", "size", "inputs", "`cuda-auto`", "cuBLAS"], rows)


def native_share(row: Row) -> str:
    if not row["kernel"].startswith("ozaki"):
        return "all, after the guard" if row["kernel"].startswith("native fallback") else "all, by the cost model"
    recomputed = re.search(r"(\d+) elements? recomputed", row["kernel"])
    return f"{int(recomputed[1]) / int(row['m']) / int(row['n']):.1%}" if recomputed else ""


def other_matrices(bench: Bench) -> Table:
    run = matrices.sweep(bench, "real-doubles", "model", "doubles")
    ours = run.all_passed(backend="cuda-auto")
    return Table(
        ["inputs", "speedup of `cuda-auto`", "share of C that was native"],
        [[matrices.describe(row), speedup(row), native_share(row)] for row in ours],
    )
