"""Measures the figures of docs/figures.md, rewrites its tables, and redraws the README's chart.

    python3 -m benchmarks.figures [TABLE ...]

docs/figures.md says what it needs. A table that cannot be measured stays as it was, and the exit code is then 1.
"""

import argparse
import subprocess
import sys
import traceback
from collections.abc import Callable
from pathlib import Path

from . import doubles, memory, models, overheads, precisions, search, shapes, singles, timing, verdicts
from .bench import ROOT, Bench, MeasurementError
from .page import Table, replace_table

PAGE = ROOT / "docs/figures.md"

# Each function measures the table that follows the comment with its name, such as `<!-- table: f32 -->`.
TABLES: dict[str, Callable[[Bench], Table]] = {
    "f32": singles.squares,
    "f32-small": singles.small_squares,
    "f32-matrices": singles.other_matrices,
    "f64": doubles.squares,
    "f64-error": doubles.exact_errors,
    "f64-matrices": doubles.other_matrices,
    "narrow": precisions.narrow,
    "other-kernels": precisions.other_kernels,
    "shapes": shapes.kinds,
    "cost-model": shapes.cost_model,
    "fused": models.fused,
    "weights": models.weights,
    "groups": models.groups,
    "memory": memory.beyond_the_card,
    "search": search.against_the_full_sweep,
    "replay": search.replays,
    "nights": verdicts.nights,
    "mutants": verdicts.mutants,
    "hot-cache": timing.hot_cache,
    "bare-calls": timing.bare_calls,
    "host-code": timing.host_code,
    "cpu": timing.cpu,
    "wall-times": overheads.with_a_gpu,
    "host-times": overheads.without_a_gpu,
}


def write_table(name: str, bench: Bench) -> None:
    try:
        table = TABLES[name](bench)
    finally:
        caption = bench.take_caption()
    PAGE.write_text(replace_table(PAGE.read_text(encoding="utf-8"), name, table, caption), encoding="utf-8")
    for path, text in table.files.items():
        (ROOT / path).write_text(text, encoding="utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(
        "python3 -m benchmarks.figures", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"all by default: {', '.join(TABLES)}")
    parser.add_argument("--data", type=Path, metavar="DIR", help="the folder with DeepBench and the recorded spaces")
    parser.add_argument(
        "--results", type=Path, metavar="DIR", default=ROOT / "results/figures", help="results/figures by default"
    )
    parser.add_argument("--resume", action="store_true", help="keep the measurements that the results already hold")
    parser.add_argument("--binaries", type=Path, metavar="DIR", help="a copy of target/release, in place of a build")
    options = parser.parse_args()
    if unknown := [name for name in options.tables if name not in TABLES]:
        parser.error(f"there is no table {unknown[0]}. The tables are {', '.join(TABLES)}")

    if not options.binaries:
        build = ["cargo", "build", "--release", "--bins", "--examples", "--target-dir", "target"]
        try:
            subprocess.run(build, cwd=ROOT, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            parser.error(f"cannot build the runner: {error}. Build it elsewhere, and give --binaries")
    try:
        bench = Bench(options.binaries or ROOT / "target/release", options.results, options.data, options.resume)
    except OSError as error:
        parser.error(f"cannot keep the results in {options.results}: {error.strerror}")

    unmeasured = []
    for name in options.tables or TABLES:
        try:
            write_table(name, bench)
            print(f"Wrote the table {name}.", flush=True)
        except KeyboardInterrupt:
            print("Stopped. --resume keeps the measurements that were finished.", file=sys.stderr)
            return 130
        # The other tables are still worth measuring after any error.
        except Exception as error:
            reason = error if isinstance(error, MeasurementError) else traceback.format_exc()
            print(f"The table {name} stays as it was: {reason}", file=sys.stderr, flush=True)
            unmeasured.append(name)
    if unmeasured:
        print(f"Not measured: {' '.join(unmeasured)}", file=sys.stderr)
    return 1 if unmeasured else 0


if __name__ == "__main__":
    sys.exit(main())
