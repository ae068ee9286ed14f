"""The tables of fused, scaled, 4-bit and grouped products."""

from .bench import Bench, Row, Run
from .page import Table, microseconds, time_ratio

JOB = "benchmarks/model-products.yaml"


def fastest_peer(run: Run, row: Row) -> Row:
    peers = run.select(job=row["job"], size=row["size"], scales=row["scales"], status="pass")
    peers = [peer for peer in peers if peer["backend"] != "cuda-auto"] or [run.beside(row, row["baseline"])]
    return min(peers, key=lambda peer: float(peer["time_ms"]))


def fused(bench: Bench) -> Table:
    run = bench.sweep(JOB)
    forms = {
        "bf16, `bias+gelu`": run.all_passed(backend="cuda-auto", job="gelu"),
        "bf16, `bias+silu`": run.all_passed(backend="cuda-auto", job="silu"),
        "e4m3, `row` scales": run.all_passed(backend="cuda-auto", job="scales", scales="row"),
        "e4m3, `block` scales": run.all_passed(backend="cuda-auto", job="scales", scales="block"),
    }
    rows = []
    for form, found in forms.items():
        for ours in found:
            peer = fastest_peer(run, ours)
            times = [microseconds(ours), f"`{peer['backend']}`", microseconds(peer), time_ratio(peer, ours)]
            rows.append([form, ours["size"], *times])
    return Table(["form", "size", "`cuda-auto`, µs", "peer", "its µs", "speedup"], rows)


def weights(bench: Bench) -> Table:
    run = bench.sweep(JOB)
    rows = []
    for plain in run.all_passed(job="weights", backend="cublas", weights="none"):
        ours = [run.beside(plain | {"weights": kind}, "cuda-auto") for kind in ("i4", "mxfp4")]
        speedups = ", ".join(time_ratio(plain, packed) for packed in ours)
        rows.append([plain["size"], *map(microseconds, [*ours, plain]), speedups])
    return Table(["size", "`i4`", "`mxfp4`", "cuBLAS in bf16", "speedups"], rows)


def groups(bench: Bench) -> Table:
    run = bench.sweep(JOB)
    rows = []
    for row in run.select(backend="cuda-auto"):
        if row["groups"] != "none":
            ours, peer = run.beside(row, "cuda-auto"), run.beside(row, "torch")
            rows.append([row["size"], row["groups"], microseconds(ours), microseconds(peer), time_ratio(peer, ours)])
    return Table(["size, in bf16", "groups", "`cuda-auto`, µs", "`torch`, µs", "speedup"], rows)
