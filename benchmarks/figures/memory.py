"""The table of products that are too large for the card."""

from .bench import Bench
from .page import Table, mebibytes, tflops


def beyond_the_card(bench: Bench) -> Table:
    runs = {
        "`jobs/huge.yaml`": bench.sweep_from_an_empty_cache("jobs/huge.yaml"),
        "`benchmarks/memory-limit.yaml`: 461 MiB": bench.sweep("benchmarks/memory-limit.yaml"),
    }
    rows = []
    for job, run in runs.items():
        for index, row in enumerate(run.all_passed()):
            form = "in place" if row["in_place"] == "true" else f"{row['panels']} panels" if row["panels"] else "whole"
            figures = [tflops(row), mebibytes(int(row["device_bytes"]))]
            rows.append(["" if index else job, f"`{row['backend']}`", row["size"], form, *figures])
    return Table(["job", "backend", "size", "how it ran", "TFLOP/s", "`device_bytes`"], rows)
