"""The tables of the runner's verdicts: on runs that differ only by noise, and on mutants."""

import json
import sys
from collections import Counter
from itertools import permutations

from ..mutation import campaign
from .bench import ROOT, Bench, MeasurementError, Run, read_rows
from .page import Table

NIGHTS = 3


def count_slower(bench: Bench, old: Run, new: Run) -> int:
    """How many points `runner compare` calls slower."""
    report = bench.folder / "comparison.xml"
    done = bench.execute([bench.runner, "compare", old.results, new.results, "--junit", report])
    if done.returncode not in (0, 4):
        raise MeasurementError(f"runner compare ended with exit code {done.returncode}: {done.stdout}{done.stderr}")
    return report.read_text(encoding="utf-8").count("<failure")


def tiled_kernel(bench: Bench, tenths: int) -> Run:
    """Runs a right kernel on a grid of this many tenths of the blocks that it needs. The others store nothing."""
    kernel = {
        "source": str(ROOT / "tests/cases/faults.cu"),
        "entry": "matmul",
        "args": ["m", "n", "k", "a", "b", "c"],
        "params": {"TILE": 16, "FAULT": "NONE"},
        "block": [16, 16],
        "grid": ["n / 16", f"m / 160 * {tenths}"],
    }
    job = {"name": "blocks", "kernels": {"tiled": kernel}, "sizes": [1280, 2560], "backends": "tiled"}
    return bench.sweep(bench.write(f"blocks-{tenths}.yaml", json.dumps(job)))


def nights(bench: Bench) -> Table:
    runs = [bench.sweep("jobs/nightly.yaml", name=f"night-{number}") for number in range(1, NIGHTS + 1)]
    rows = []
    for words, pairs in [
        (f"{NIGHTS} runs of `jobs/nightly.yaml`, each against each other", list(permutations(runs, 2))),
        ("a kernel, and the same with 10% more blocks", [(tiled_kernel(bench, 10), tiled_kernel(bench, 11))]),
    ]:
        growth: dict[str, list[float]] = {"events": [], "clock": []}
        for old, new in pairs:
            for row in old.select(status="pass"):
                time_ms = new.passed(point_id=row["point_id"])["time_ms"]
                growth[row["timer"]].append(float(time_ms) / float(row["time_ms"]) - 1)
        largest = [f"{max(found):.0%}" if found else "" for found in growth.values()]
        rows.append(
            [words, sum(map(len, growth.values())), sum(count_slower(bench, *pair) for pair in pairs), *largest]
        )
    return Table(["compared", "pairs of rows", "called slower", "largest growth of a GPU time", "of a CPU time"], rows)


def mutants(bench: Bench) -> Table:
    folder = bench.folder / "mutants"
    bench.output_of(sys.executable, campaign.__file__, "generate", folder)
    run = bench.sweep(folder / "mutants.yaml", exits=(1,))
    # The report fails if a right kernel did not pass, or if a survivor has no verdict.
    bench.output_of(sys.executable, campaign.__file__, "report", folder, run.results)
    verdicts = campaign.read_verdicts()
    counts: Counter[str] = Counter()
    for mutant in read_rows(folder / "mutants.csv"):
        outcome = campaign.outcome(run.select(job=mutant["name"]))
        counts[verdicts[campaign.change(mutant)]["verdict"] if outcome == "survived" else outcome] += 1
    words = {
        "killed": "failed, crashed or timed out",
        "compile": "did not compile",
        "equivalent": "passed, and are still right kernels",
        "limit": "passed, within the [limits of the checks](verification.md#what-is-not-caught)",
    }
    return Table(["mutants", "count"], [[words.get(outcome, outcome), counts[outcome]] for outcome in words | counts])
