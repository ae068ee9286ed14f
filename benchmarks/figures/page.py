"""Formats figures, and puts tables into the page."""

import re
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape

from .bench import Row

SPREAD = ["rows", "geometric mean", "median", "over 5% behind", "worst", "best"]


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    # The text of other files that show the same measurement, by their paths in the repository.
    files: Mapping[str, str] = field(default_factory=dict)


def digits(value: float, count: int = 3) -> str:
    """Rounds to significant digits, but keeps all digits before the point."""
    exponent = int(f"{value:.{count - 1}e}".split("e")[1])
    return f"{value:.{max(0, count - 1 - exponent)}f}"


def tflops(row: Row) -> str:
    return digits(float(row["gflops"]) / 1000)


def microseconds(row: Row) -> str:
    return digits(float(row["time_ms"]) * 1000)


def speedup(row: Row) -> str:
    return f"{float(row['speedup']):.2f}"


def time_ratio(row: Row, other: Row) -> str:
    return f"{float(row['time_ms']) / float(other['time_ms']):.2f}"


def error(value: str) -> str:
    return f"{float(value):.1e}".replace("e-0", "e-")


def seconds(value: float) -> str:
    return f"{digits(value, 2)} s"


def mebibytes(count: float) -> str:
    return f"{count / 2**20:.0f} MiB" if count < 2**30 else f"{digits(count / 2**30)} GiB"


def kernel_path(row: Row) -> str:
    """The row's `kernel` without the kernel's configuration, such as `split; 75 elements recomputed`."""
    kernel, *notes = row["kernel"].split("; ")
    return "; ".join([kernel.split(", ")[0], *notes])


def spread(rows: list[Row]) -> list[object]:
    """The cells under `SPREAD`. A row has no speedup if its baseline has failed."""
    timed = sorted((row for row in rows if row["speedup"]), key=lambda row: float(row["speedup"]))
    speedups = [float(row["speedup"]) for row in timed]
    count = len(rows) if len(timed) == len(rows) else f"{len(timed)} of {len(rows)}"
    averages = [f"{average(speedups):.2f}" for average in (statistics.geometric_mean, statistics.median)]
    behind = sum(value < 0.95 for value in speedups)
    return [count, *averages, behind, f"{speedup(timed[0])} at {timed[0]['size']}", speedup(timed[-1])]


def replace_table(page: str, name: str, table: Table, caption: str) -> str:
    """Replaces what stands between the table's comment and the next `<!-- end -->`."""

    def line(cells: Sequence[object]) -> str:
        return "|" + "|".join(f" {cell} " if cell != "" else " " for cell in cells) + "|"

    lines = [line(table.header), "|" + "---|" * len(table.header), *map(line, table.rows)]
    if caption:
        lines += ["", f"<sub>{escape(caption)}</sub>"]
    place = re.search(rf"<!-- table: {re.escape(name)} -->\n(.*?)<!-- end -->", page, re.DOTALL)
    if not place:
        raise ValueError(f"the page has no place for the table {name}")
    return page[: place.start(1)] + "\n".join(["", *lines, "", ""]) + page[place.end(1) :]
