"""The tables of the runner's own wall time and memory."""

from pathlib import Path
from tempfile import TemporaryDirectory

from . import large_files
from .bench import Bench, MeasurementError
from .page import Table, mebibytes, seconds

FAULTS = {"crash": "crash", "timeout": "hang, with `timeout: 100ms`", "error": "do not compile"}


def with_a_gpu(bench: Bench) -> Table:
    jobs = ["jobs/sweep.yaml", "jobs/huge.yaml", "benchmarks/large-sweep.yaml"]
    runs = {f"`{job}`": bench.sweep_from_an_empty_cache(job) for job in jobs}
    if not bench.is_measured("regtile-again", (0,)):
        # The second run needs the cache that the first one fills.
        bench.forget("regtile")
    with TemporaryDirectory() as cache:
        for words, name in [
            ("`tests/cases/regtile.yaml`: 72 builds at 3 sizes", "regtile"),
            ("the same with a full cache", "regtile-again"),
        ]:
            runs[words] = bench.sweep("tests/cases/regtile.yaml", name=name, exits=(0,), cache=Path(cache))
    for status, words in FAULTS.items():
        run = bench.sweep_from_an_empty_cache(
            "benchmarks/faults.yaml", "--only", f"job={status}", name=status, exits=(1,)
        )
        if run.select(status=status) != run.rows:
            raise MeasurementError(f"not every row of {run.results} has the status {status}")
        runs[f"`benchmarks/faults.yaml`: points that {words}"] = run
    sweep = runs["`jobs/sweep.yaml`"]
    is_h100 = "H100" in sweep.all_passed(backend="cublas")[0]["device"]
    files = {"results/sweep-h100.csv": sweep.results.read_bytes().decode()} if is_h100 else {}
    rows = [[words, len(run.rows), seconds(run.seconds)] for words, run in runs.items()]
    return Table(["what", "rows", "wall time"], rows, files)


def without_a_gpu(bench: Bench) -> Table:
    rows = []

    def measure(name: str, words: str, *arguments: str | Path) -> None:
        # A child of Python would count Python's memory as its own, so GNU time starts the runner.
        run = bench.measure(name, ["time", "-f", "peak %M KiB", bench.runner, *arguments], on_gpu=False)
        rows.append([words, seconds(run.seconds), mebibytes(1024 * int(run.printed_values(r"^peak (\d+) KiB")[0]))])

    def run_job(name: str, words: str, job: str | Path) -> None:
        measure(name, words, job, "-q", "--force", "--out", bench.folder / f"{name}.csv")

    def dry_run(name: str, words: str, job: str, *options: str) -> None:
        (folder / "job.yaml").write_text(job)
        measure(name, words, folder / "job.yaml", "--dry-run", *options)

    with TemporaryDirectory(dir=bench.folder) as temporary:
        folder = Path(temporary)
        run_job("sweep-on-cpu", "`jobs/sweep.yaml`", "jobs/sweep.yaml")
        for count in (500, 5000):
            job = f"{{sizes: 16, seed: 1..{count}, backends: cpu-simd, timing: {{samples: 1, warmup: 0, cache: hot}}}}"
            run_job(f"problems-{count}", f"a run of {count} small problems", bench.write(f"problems-{count}.yaml", job))
        dry_run("plan", "`--dry-run` of 100,000 points", "{m: 1..1000, n: 1..100, k: 64, backends: cpu-simd}")
        dry_run(
            "plan-wgmma",
            "`--dry-run` of 2000 points of `cuda-auto` in bf16, which weighs every configuration of `cuda-wgmma`",
            "{sizes: 8..16000 +8, precisions: bf16, backends: cuda-auto}",
            *["--arch", "sm_90"],
        )
        results = large_files.results(folder, bench.folder / "problems-500.csv")
        measure("compare", "`runner compare` of two files of 100,000 rows", "compare", results, results)
        for name, words in {"report.html": "a page", "report.xlsx": "a workbook"}.items():
            measure(name, f"`runner report` of one such file, as {words}", "report", results, "--out", folder / name)
        for name, words, keys in large_files.inputs(folder):
            dry_run(f"read-{name}", f"reading {words}", f"{{{keys}, backends: cpu-simd}}")
    return Table(["what", "wall time", "peak memory"], rows)
