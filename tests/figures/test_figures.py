"""Tests of the program that measures docs/figures.md. They need the debug build of the runner, and no GPU."""

import re
import tempfile
import unittest
from pathlib import Path

from benchmarks.figures.__main__ import PAGE, TABLES
from benchmarks.figures.bench import ROOT, Bench, MeasurementError
from benchmarks.figures.page import Table, digits, replace_table, spread


class Page(unittest.TestCase):
    def test_every_table_of_the_page_is_measured_by_the_command(self):
        page = PAGE.read_text(encoding="utf-8")
        place = r"<!-- table: (\S+) -->\n.*?<!-- end -->"
        self.assertEqual(re.findall(place, page, re.DOTALL), list(TABLES))
        rest = re.sub(place, "", page, flags=re.DOTALL).split("\n## Measuring again")[0]
        self.assertNotIn("|---|", rest)

    def test_only_the_named_table_is_replaced(self):
        page = "<!-- table: a-b -->\nkept\n<!-- end -->\n<!-- table: a -->\nold\n<!-- end -->\nafter\n"
        expected = page.replace("old\n", "\n| x | y |\n|---|---|\n| 0 | |\n\n<sub>a &lt;card&gt;</sub>\n\n")
        self.assertEqual(replace_table(page, "a", Table(["x", "y"], [[0, ""]]), "a <card>"), expected)

    def test_figures_keep_three_digits_and_all_before_the_point(self):
        self.assertEqual([digits(x) for x in (0.01234, 9.996, 57.84, 1416.2)], ["0.0123", "10.0", "57.8", "1416"])

    def test_a_spread_counts_the_rows_that_have_no_speedup(self):
        rows = [{"size": size, "speedup": value} for size, value in [("1", "4"), ("2", ""), ("3", "0.5"), ("4", "4")]]
        self.assertEqual(spread(rows), ["3 of 4", "2.00", "4.00", 1, "0.50 at 3", "4.00"])


class Sweeps(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def sweep(self, job, resume=False):
        bench = Bench(ROOT / "target/debug", self.folder, None, resume)
        return bench.sweep(bench.write("job.yaml", job), on_gpu=False)

    def test_a_row_that_did_not_pass_gives_no_figure(self):
        run = self.sweep("{sizes: 8x4x2, backends: [cpu-naive, cublas]}")
        self.assertEqual(run.passed(backend="cpu-naive")["size"], "8x4x2")
        with self.assertRaisesRegex(MeasurementError, "cublas did not pass at 8x4x2"):
            run.all_passed()

    def test_a_measurement_is_kept_only_on_resuming_and_only_if_it_worked(self):
        with self.assertRaisesRegex(MeasurementError, "exit code 2"):
            self.sweep("{sizes: none}")
        for side, resume, expected in [(4, True, "4"), (5, True, "4"), (6, False, "6")]:
            self.assertEqual(self.sweep(f"{{sizes: {side}, backends: cpu-naive}}", resume).passed()["size"], expected)
