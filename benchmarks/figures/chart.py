"""Draws the README's chart from the results of jobs/versus-cublas.yaml."""

import math
from collections.abc import Iterator
from html import escape

from .bench import Row, Run

PRECISIONS = ["f32", "cf32"]
SIDES = ["1024", "2048", "4096", "5000", "8192"]
# The name in the legend and the colour of each backend.
BACKENDS = {"cublas": ("cuBLAS", "#a9b0b8"), "cuda-auto": ("cuda-auto", "#1f6fb5")}
BASE, HEIGHT, TICKS = 250, 200, 5


def text(x: float, y: float, words: object, style: str = 'text-anchor="middle"') -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(str(words))}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x}" y="{y:.1f}" width="{width}" height="{height:.1f}" fill="{colour}"/>'


def marks(rows: dict[tuple[str, str, str], Row]) -> Iterator[str]:
    tflops = {bar: float(row["gflops"]) / 1000 for bar, row in rows.items()}
    step = 10 * math.ceil(max(tflops.values()) / TICKS / 10)
    title = f"TFLOP/s on an {next(iter(rows.values()))['device']}, and speedups"
    yield f"<title>{escape(title)}</title>"
    yield box(0, 0, 720, 300, "#fff")
    yield text(12, 22, title, 'font-size="14" font-weight="bold"')
    for i, (name, colour) in enumerate(BACKENDS.values()):
        yield box(520 + 90 * i, 12, 12, 12, colour) + text(537 + 90 * i, 22, name, 'text-anchor="start"')
    for tick in range(TICKS + 1):
        y = BASE - tick * HEIGHT / TICKS
        yield f'<path d="M46 {y}H708" stroke="#e3e6ea"/>' + text(40, y + 4, tick * step, 'text-anchor="end"')
    for group, precision in enumerate(PRECISIONS):
        left = 60 + 338 * group
        yield text(left + 147, 288, f"{precision}, m = n = k", 'text-anchor="middle" font-weight="bold"')
        for pair, side in enumerate(SIDES):
            x = left + 62 * pair
            heights = [tflops[precision, side, backend] * HEIGHT / TICKS / step for backend in BACKENDS]
            for i, (_, colour) in enumerate(BACKENDS.values()):
                yield box(x + 24 * i, BASE - heights[i], 22, heights[i], colour)
            speedup = float(rows[precision, side, "cuda-auto"]["speedup"])
            yield text(x + 35, BASE - heights[1] - 5, f"{speedup:.1f}×") + text(x + 23, BASE + 16, side)


def draw(run: Run) -> str:
    """Returns the chart as SVG."""
    rows = {
        (precision, side, backend): run.passed(job="single", precision=precision, size=side, backend=backend)
        for precision in PRECISIONS
        for side in SIDES
        for backend in BACKENDS
    }
    style = 'font-family="sans-serif" font-size="12" fill="#222"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 300" {style} role="img">'
    return "\n".join([opening, *marks(rows), "</svg>\n"])
