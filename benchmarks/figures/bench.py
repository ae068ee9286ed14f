"""Runs the commands that measure, and keeps a record of each in the folder of results."""

import csv
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[2]

Row = dict[str, str]
Command = Sequence[str | Path]


class MeasurementError(Exception):
    """Says why a table cannot be measured."""


def read_rows(path: Path) -> list[Row]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def write_rows(path: Path, rows: Sequence[Row]) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def size(row: Row) -> str:
    """The row's size as a job file spells it."""
    sides = [row["m"], row["n"], row["k"]]
    return sides[0] if len(set(sides)) == 1 else "x".join(sides)


def first_match(pattern: str, text: str) -> tuple[str, ...]:
    """The groups of the pattern's first match in a command's output."""
    if match := re.search(pattern, text, re.MULTILINE):
        return match.groups()
    raise MeasurementError(f"there is nothing like {pattern} in this output:\n{text}")


@dataclass(frozen=True)
class Run:
    """What one command printed and how long it took. `results` exists if the command was a sweep."""

    seconds: float
    printed: str
    results: Path

    @cached_property
    def rows(self) -> list[Row]:
        return [row | {"size": size(row)} for row in read_rows(self.results)]

    def select(self, **values: str) -> list[Row]:
        return [row for row in self.rows if values.items() <= row.items()]

    def all_passed(self, **values: str) -> list[Row]:
        """The rows with these values. There must be some, and each must have passed."""
        rows = self.select(**values)
        if not rows:
            raise MeasurementError(f"{self.results} has no row with {values}")
        if row := next((row for row in rows if row["status"] != "pass"), None):
            raise MeasurementError(
                f"{row['backend']} did not pass at {row['size']} in {self.results}: {row['message']}"
            )
        return rows

    def passed(self, **values: str) -> Row:
        row, *others = self.all_passed(**values)
        if others:
            raise MeasurementError(f"{self.results} has several rows with {values}")
        return row

    def beside(self, row: Row, backend: str) -> Row:
        """The row of another backend, for the same problem in the same job."""
        axes = ["job", "size", "precision", "transpose", "scales", "weights"]
        return self.passed(backend=backend, **{axis: row[axis] for axis in axes})

    def printed_values(self, pattern: str) -> tuple[str, ...]:
        return first_match(pattern, self.printed)


class Bench:
    def __init__(self, binaries: Path, folder: Path, data: Path | None, resume: bool) -> None:
        self.binaries, self.folder, self.data, self.resume = binaries.resolve(), folder.resolve(), data, resume
        self.runner = self.binaries / "runner"
        self.folder.mkdir(parents=True, exist_ok=True)
        # The hardware and the software of the measurements that the current table has used.
        self.machines: set[str] = set()
        self.libraries: set[str] = set()
        self.measured: set[str] = set()

    def take_caption(self) -> str:
        """Names the machines and libraries of the measurements since the last call."""
        caption = "; ".join([*sorted(self.machines), *sorted(self.libraries)])
        self.machines, self.libraries = set(), set()
        return caption

    def example(self, name: str) -> Path:
        return self.binaries / "examples" / name

    def data_file(self, name: str) -> Path:
        if self.data is None or not (self.data / name).is_file():
            raise MeasurementError(f"it needs {name} in {self.data or 'the folder that --data names'}")
        return (self.data / name).resolve()

    def write(self, name: str, text: str) -> Path:
        (self.folder / name).write_text(text, encoding="utf-8")
        return self.folder / name

    def execute(self, command: Command, environment: Mapping[str, str] = {}) -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                command, cwd=ROOT, env={**os.environ, **environment}, capture_output=True, encoding="utf-8"
            )
        except OSError as error:
            raise MeasurementError(f"cannot run {command[0]}: {error.strerror}") from error

    def output_of(self, *command: str | Path) -> str:
        """Runs a command that measures nothing, and returns its standard output."""
        done = self.execute(command)
        if done.returncode != 0:
            raise MeasurementError(f"{' '.join(map(str, command))} failed:\n{done.stderr.strip()[-1000:]}")
        return done.stdout

    @cached_property
    def cpu(self) -> str:
        model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
        return f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else 'an unknown CPU'}"

    @cached_property
    def gpu(self) -> str:
        job = self.write("machine.yaml", "{sizes: 64, backends: cublas}")
        done = self.execute([self.runner, job, "-q", "--devices", "0", "--force", "--out", job.with_suffix(".csv")])
        if done.returncode != 0:
            raise MeasurementError("it needs a GPU with cuBLAS. `runner devices` says what is missing")
        row = read_rows(job.with_suffix(".csv"))[0]
        return f"{row['device']}; {row['driver']}; {self.cpu}"

    def is_measured(self, name: str, exits: Collection[int] = (0, 1)) -> bool:
        """Whether the measurement need not be made, or made again."""
        path = self.folder / f"{name}.json"
        is_kept = self.resume and path.exists() and json.loads(path.read_text())["exit"] in exits
        return is_kept or name in self.measured

    def forget(self, name: str) -> None:
        """Drops the record of a measurement, so that `--resume` makes it again."""
        (self.folder / f"{name}.json").unlink(missing_ok=True)

    def measure(
        self,
        name: str,
        command: Command,
        *,
        exits: Collection[int] = (0,),
        on_gpu: bool = True,
        environment: Mapping[str, str] = {},
    ) -> Run:
        """Runs the command, unless a table has already done so under this name, or `--resume` keeps its record."""
        record_path, log = self.folder / f"{name}.json", self.folder / f"{name}.log"
        if not self.is_measured(name, exits):
            machine = self.gpu if on_gpu else self.cpu
            self.forget(name)
            start = time.monotonic()
            done = self.execute(command, {**environment, **({} if on_gpu else {"CUDA_VISIBLE_DEVICES": ""})})
            seconds = time.monotonic() - start
            log.write_text(done.stdout + done.stderr, encoding="utf-8")
            record_path.write_text(json.dumps({"exit": done.returncode, "seconds": seconds, "machine": machine}))
            self.measured.add(name)
            print(f"  {name}: {seconds:.1f} s", flush=True)
        record = json.loads(record_path.read_text())
        printed = log.read_text(encoding="utf-8")
        if record["exit"] not in exits:
            last_line = printed.strip().rpartition("\n")[2]
            raise MeasurementError(f"{name} ended with exit code {record['exit']}. {log} ends with: {last_line}")
        self.machines.add(record["machine"])
        return Run(record["seconds"], printed, self.folder / f"{name}.csv")

    def sweep(
        self,
        job: str | Path,
        *options: str,
        name: str = "",
        exits: Collection[int] = (0, 1),
        on_gpu: bool = True,
        cache: Path | None = None,
    ) -> Run:
        """Runs a job file, on the first GPU. `cache` replaces the user's compile cache.

        A row may fail, as one of cuBLAS can. That stops only the tables that ask for this row.
        """
        name = name or Path(job).stem
        command: list[str | Path] = [self.runner, job, "-q", "--force", "--out", self.folder / f"{name}.csv"]
        command += ["--python", sys.executable, *(["--devices", "0"] if on_gpu else []), *options]
        environment = {"RUNNER_CACHE_DIR": str(cache)} if cache else {}
        run = self.measure(name, command, exits=exits, on_gpu=on_gpu, environment=environment)
        self.libraries.update(row["library"] for row in run.select(status="pass") if row["library"])
        return run

    def sweep_from_an_empty_cache(self, job: str, *options: str, name: str = "", exits: Collection[int] = (0,)) -> Run:
        with TemporaryDirectory() as cache:
            return self.sweep(job, *options, name=name, exits=exits, cache=Path(cache))
