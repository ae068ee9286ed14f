"""The tables of a search on the GPU, and of searches that are replayed on recorded times."""

from pathlib import Path

from .bench import Bench, Row, Run, write_rows
from .page import Table, seconds

RECORDINGS = {"CLBlast on an RTX 3090": "clblast_rtx_3090", "CLBlast on an RTX 2080 Ti": "clblast_rtx_2080_ti"}


def run_job(bench: Bench, job: str) -> Run:
    return bench.sweep_from_an_empty_cache("benchmarks/search.yaml", "--only", f"job={job}", name=f"search-{job}")


def variants(run: Run) -> list[Row]:
    """A full sweep also has a row for each combination that `requires` rules out."""
    return [row for row in run.rows if not row["message"].startswith("requires ")]


def against_the_full_sweep(bench: Bench) -> Table:
    """A winner is judged by its time in the full sweep, so that both times come from one run."""
    searches = {seed: run_job(bench, f"seed-{seed}") for seed in (1, 2, 3)}
    full = run_job(bench, "full")
    best = min(full.select(status="pass"), key=lambda row: float(row["time_ms"]))
    winners = [("the full sweep", full, best)]
    for seed, run in searches.items():
        winners.append((f"a search with seed {seed}", run, full.passed(params=run.passed(search_rank="1")["params"])))
    rows = []
    for name, run, row in winners:
        counts = [len(variants(run)), len(run.select(status="pass"))]
        share = f"{float(best['time_ms']) / float(row['time_ms']):.3f}"
        rows.append([name, *counts, seconds(run.seconds), f"`{row['params']}`", share])
    return Table(["", "variants", "passed", "wall time", "winner", "its share of the best speed"], rows)


def record(bench: Bench, full: Run) -> Path:
    """Writes the variants of a full sweep as replay_search reads them. One that did not pass has no time."""
    rows = [
        dict(pair.split("=") for pair in row["params"].split()) | {"time_ms": row["time_ms"]} for row in variants(full)
    ]
    return write_rows(bench.folder / "recorded-regtile.csv", rows)


def replays(bench: Bench) -> Table:
    paths = {words: bench.data_file(f"{name}.csv") for words, name in RECORDINGS.items()}
    full = run_job(bench, "full")
    paths[f"the full sweep above, on an {full.rows[0]['device']}"] = record(bench, full)
    rows = []
    for words, path in paths.items():
        run = bench.measure(f"replay-{path.stem}", [bench.example("replay_search"), path], on_gpu=False)
        scores = [", ".join(run.printed_values(rf"^ +{budget} +(\S+) +(\S+)")) for budget in (60, 100, 200)]
        rows.append([words, *run.printed_values(r"^(\d+) variants"), *scores])
    # A replay gives the same figures on any machine.
    bench.take_caption()
    return Table(["recording", "variants", "after 60 variants", "after 100", "after 200"], rows)
