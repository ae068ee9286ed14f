"""The tables of f32 and cf32 against cuBLAS."""

from . import chart, matrices
from .bench import Bench, Row, Run
from .page import SPREAD, Table, error, kernel_path, speedup, spread, tflops


def errors(run: Run, row: Row) -> str:
    return ", ".join(error(run.beside(row, backend)["rel_l2_error"]) for backend in ("cuda-auto", "cublas"))


def squares(bench: Bench) -> Table:
    run = bench.sweep("jobs/versus-cublas.yaml")
    positive = run.select(job="single-positive", backend="cuda-auto")
    positive_errors = {(row["precision"], row["size"]): errors(run, row) for row in positive}
    rows = []
    for row in sorted(run.all_passed(job="single", backend="cuda-auto"), key=by_precision_and_size):
        key = row["precision"], row["size"]
        speeds = [tflops(row), speedup(row), speedup(run.beside(row, "cublaslt"))]
        rows.append([*key, kernel_path(row), *speeds, errors(run, row), positive_errors.get(key, "")])
    header = ["precision", "size", "what ran", "`cuda-auto`, TFLOP/s", "its speedup", "speedup of `cublaslt`"]
    header += ["`rel_l2_error`: ours, cuBLAS", "on `uniform 0..10`"]
    return Table(header, rows, {"docs/versus-cublas.svg": chart.draw(run)})


def by_precision_and_size(row: Row) -> tuple[bool, int]:
    return row["precision"] != "f32", int(row["m"])


def small_squares(bench: Bench) -> Table:
    run = bench.sweep("jobs/versus-cublas.yaml")
    rows = {name: run.all_passed(job="single-small", backend="cuda-auto", precision=name) for name in ("f32", "cf32")}
    return Table(["squares from 257 to 2000", *SPREAD], [[name, *spread(rows[name])] for name in rows])


def other_matrices(bench: Bench) -> Table:
    run = matrices.sweep(bench, "real-matrices", "model", "made")
    ours = run.all_passed(backend="cuda-auto")
    return Table(
        ["inputs", "precision", "speedup of `cuda-auto`", "`rel_l2_error`: ours, cuBLAS", "what ran"],
        [[matrices.describe(row), row["precision"], speedup(row), errors(run, row), kernel_path(row)] for row in ours],
    )
