"""The tables that show what a time means: a hot cache, bare calls, code on the host, and the CPU."""

import os
import statistics
import sys

from .bench import Bench, Run
from .page import Table, digits, microseconds, speedup, tflops


def hot_cache(bench: Bench) -> Table:
    run = bench.sweep("benchmarks/hot-cache.yaml")
    backends = ["cublas", "cuda-simt", "cuda-tiled", "cuda-naive"]
    rows = []
    for row in run.select(backend="cublas"):
        rates = [tflops(run.beside(row, name)) if run.select(job=row["job"], backend=name) else "" for name in backends]
        rows.append([row["precision"], *rates])
    return Table(["precision", *(f"`{name}`" for name in backends)], rows)


def products(run: Run) -> list[str]:
    """The squares of a run, as bare_calls.py and numpy_rates.py take them."""
    return list(dict.fromkeys(f"{row['precision']}:{row['size']}" for row in run.rows))


def bare_calls(bench: Bench) -> Table:
    checked = bench.sweep("benchmarks/bare-calls.yaml")
    command = [sys.executable, "benchmarks/bare_calls.py", "20", "500", "--products", *products(checked)]
    bare = bench.measure("bare-calls-in-torch", command)
    rows = []
    for row in checked.all_passed(job="short-warmup"):
        warm = checked.beside(row | {"job": "long-warmup"}, "cublas")
        times_ms = bare.printed_values(rf"^{row['precision']}\t{row['size']}\t(\S+)\t(\S+)")
        short, long = (digits(float(ms) * 1000) for ms in times_ms)
        rows.append([row["precision"], row["size"], f"{microseconds(row)}, {short}", f"{microseconds(warm)}, {long}"])
    return Table(["precision", "size", "µs after 20 ms: checked, bare", "after 500 ms"], rows)


def host_code(bench: Bench) -> Table:
    run = bench.sweep("benchmarks/host-code.yaml")
    rows = []
    for words, job, backends in [
        ("an `entry`, and a launcher of the same kernel", "cuda", ["entry", "launcher"]),
        ("`cublas` and `torch`, in bf16", "python", ["cublas", "torch"]),
    ]:
        for index, row in enumerate(run.select(job=job, backend=backends[0])):
            pair = [run.beside(row, backend) for backend in backends]
            figures = [", ".join(map(figure, pair)) for figure in (microseconds, speedup)]
            rows.append(["" if index else words, row["size"], *figures])
    return Table(["pair", "size", "their times, µs", "their `speedup`"], rows)


def cpu(bench: Bench) -> Table:
    """The two take turns in processes of their own, since the threads of OpenBLAS keep spinning after a call."""
    # A variable such as OPENBLAS_CORETYPE can keep OpenBLAS from its best kernels, which would flatter ours.
    unset = [f"--unset={name}" for name in os.environ if name.startswith("OPENBLAS_")]
    runs, numpy_runs = [], []
    for turn in (1, 2, 3):
        runs.append(bench.sweep("benchmarks/cpu.yaml", name=f"cpu-{turn}", on_gpu=False))
        command = ["env", *unset, sys.executable, "benchmarks/numpy_rates.py", *products(runs[0])]
        numpy_runs.append(bench.measure(f"numpy-{turn}", command, on_gpu=False))
    rows = []
    for row in runs[0].rows:
        pattern = rf"^{row['precision']}\t{row['size']}\t(\S+)"
        ours = statistics.median(float(run.beside(row, "cpu-simd")["gflops"]) for run in runs)
        theirs = statistics.median(float(run.printed_values(pattern)[0]) for run in numpy_runs)
        rows.append(
            [row["precision"], row["size"], row["kernel"], digits(ours), digits(theirs), f"{ours / theirs:.2f}"]
        )
    return Table(["precision", "size", "what ran", "`cpu-simd`", "NumPy", "ratio"], rows)
