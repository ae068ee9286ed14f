"""The tables of the narrow precisions, and of the kernels that `cuda-auto` passes over on Hopper."""

from .bench import Bench, Row, Run
from .page import Table, speedup, tflops


def speedup_or_refusal(run: Run, row: Row, backend: str) -> str:
    if run.select(job=row["job"], size=row["size"], precision=row["precision"], backend="cublas", status="skipped"):
        return "cuBLAS refuses"
    return speedup(run.beside(row, backend))


def narrow(bench: Bench) -> Table:
    run = bench.sweep("jobs/versus-cublas.yaml")
    rows = []
    for precision in ["bf16", "f16", "tf32", "e4m3", "i8"]:
        ours = run.all_passed(backend="cuda-auto", precision=precision)
        for row in sorted(ours, key=lambda row: ("x" in row["size"], int(row["m"]))):
            speedups = [speedup_or_refusal(run, row, backend) for backend in ("cuda-auto", "cublaslt")]
            rows.append([precision, row["size"], tflops(row), *speedups])
    return Table(["precision", "size", "`cuda-auto`, TFLOP/s", "its speedup", "speedup of `cublaslt`"], rows)


def other_kernels(bench: Bench) -> Table:
    versus, doubles = bench.sweep("jobs/versus-cublas.yaml"), bench.sweep("benchmarks/doubles.yaml")
    rows = []
    for run, job in [(versus, "split-without-wgmma"), (versus, "simt"), (versus, "mma"), (doubles, "native")]:
        for row in (row for row in run.all_passed(job=job) if row["backend"] != "cublas"):
            name = f"`{row['backend']}`" + (f" with `{row['params']}`" if row["params"] else "")
            rows.append([name, row["precision"], row["layout"], row["size"], tflops(row), speedup(row)])
    return Table(["backend", "precision", "layout", "size", "TFLOP/s", "speedup"], rows)
