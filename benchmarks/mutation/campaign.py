"""Tests the runner's verdict on mutants: kernels that differ from a right one by one small mistake.

    python3 campaign.py generate DIR           writes the mutants, and mutants.yaml with a job for each
    runner DIR/mutants.yaml --out RESULTS.csv  needs an sm_90 GPU and nvcc
    python3 campaign.py report DIR RESULTS.csv says which mutants passed, and writes their jobs to survivors.yaml

Each operator is applied wherever it matches in the kernels beside this script. All mutants of barriers, waits, fences,
commits and arrivals are kept, and the seed samples the others. A mutant has the same name under every seed.

survivors.csv gives each survivor a verdict: `equivalent` if it is still a right kernel, and `limit` if it is wrong in
a way that the runner does not see. The report exits with 1 if a survivor has no verdict, if a mutant has no row, or if
an unmutated kernel does not pass.
"""

import argparse
import csv
import json
import random
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

FOLDER = Path(__file__).parent
ARGS = ["m", "n", "k", "alpha", "a", "lda", "b", "ldb", "beta", "c", "ldc"]

Row = dict[str, str]
Edit = tuple[int, int, str]  # The text that replaces a line's characters from one position up to another.
Operator = Callable[[str], Iterator[Edit]]


@dataclass(frozen=True)
class Kernel:
    share: float  # This kernel's part of all mutants.
    call: dict[str, object]
    precision: str = "f32"
    # Each two of m, n and k come in both orders, so a bound on the wrong one is too small in one of the sizes. All
    # exceed 256, so an index of 8 bits overflows. In the third, each last tile has one row, column or term.
    sizes: tuple[str, ...] = ("261x389x517", "523x333x277", "257x385x321")
    pad: int = 3


KERNELS = {
    "tiled": Kernel(0.30, {"entry": "tiled", "args": ARGS, "block": [256], "grid": ["ceil(n / 128)", "ceil(m / 64)"]}),
    "pipelined": Kernel(
        0.35,
        {
            "entry": "pipelined",
            "args": ARGS,
            "block": [128],
            "grid": ["ceil(n / 64)", "ceil(m / 128)"],
            "requires": ["lda % 8 == 0", "ldb % 8 == 0"],
        },
        "f16",
        ("261x389x517", "523x333x277"),
    ),
    "split_k": Kernel(
        0.12,
        {
            "entry": "split_k",
            "args": ARGS,
            "block": [16, 16],
            "grid": [2, "ceil(n / 16)", "ceil(m / 16)"],
            "requires": ["ceil(n / 16) * ceil(m / 16) <= 4096"],
        },
    ),
    "hopper": Kernel(
        0.23,
        {"launcher": "hopper", "args": ["alpha", "beta", "lda", "ldb", "ldc"]},
        "bf16",
        ("261x392x584", "523x344x296"),
        8,
    ),
}


@dataclass(frozen=True)
class Mutant:
    operator: str
    line: int
    original: str
    mutated: str
    source: str


def replace(pattern: str, *templates: str) -> Operator:
    """An operator that replaces one match of the pattern by one of the templates."""

    def edits(code: str) -> Iterator[Edit]:
        for match in re.finditer(pattern, code):
            for template in templates:
                yield match.start(), match.end(), match.expand(template)

    return edits


def either(*operators: Operator) -> Operator:
    return lambda code: (edit for operator in operators for edit in operator(code))


def drop_call(name: str) -> Operator:
    return replace(rf"\b(?:{name})(?:<.*>)?\(.*\);", ";")


def swap(*names: str) -> Operator:
    """An operator that writes one of these names in place of another."""
    return either(
        *(replace(rf"(?<!int )\b{re.escape(old)}\b", *(new for new in names if new != old)) for old in names),
    )


def drop_guard(code: str) -> Iterator[Edit]:
    if condition := re.search(r"\bif \((.*?)\) ", code):
        for part in re.compile(r"[^&\s][^&]*(?<! )").finditer(code, *condition.span(1)):
            yield part.start(), part.end(), "true"


def narrow_float(code: str) -> Iterator[Edit]:
    """Rounds a float as it is assigned, or the accumulators of an mma.sync after each instruction."""
    value = re.search(r"(?:value|from_\w|sums?|\bc)(?:\[\w+\])* \+?= (?![0{]|__float2)(.*);", code)
    call = re.search(r"\bmma\(([^,]*),.*;", code)
    for rounded in ROUNDINGS:
        if value:
            yield value.start(1), value.end(1), rounded.format(value[1])
        if call:
            yield call.end(), call.end(), f" for (float &sum : {call[1]}) sum = {rounded.format('sum')};"


# These round a float to f16, bf16 and tf32.
ROUNDINGS = [
    "__half2float(__float2half({}))",
    "__bfloat162float(__float2bfloat16({}))",
    "__uint_as_float((__float_as_uint({}) + 0x1000) & 0xffffe000)",
]
HEADERS = {"__float2half": "cuda_fp16.h", "__float2bfloat16": "cuda_bf16.h"}
BARRIER, WAIT, FENCE = r"__syncthreads|sync_\w+", r"wait_\w+", r"__threadfence|fence_\w+"
COMMIT, ARRIVE = r"commit_\w+", r"arrive\w*"

SYNCHRONISATION = {
    "drop-barrier": drop_call(BARRIER),
    "drop-wait": drop_call(WAIT),
    "weaken-wait": replace(rf"\b({WAIT})<(.*)>", r"\1<\2 + 1>"),
    "drop-fence": drop_call(FENCE),
    "drop-commit": drop_call(COMMIT),
    "drop-arrive": drop_call(ARRIVE),
}
SAMPLED = {
    "widen-bound": either(replace(" < ", " <= "), replace(" > ", " >= "), replace(r"(?<=min\(8, )\w+", r"\g<0> + 1")),
    "tighten-bound": either(replace(r" < [^;&)]*\w", r"\g<0> - 1"), replace(r" > [^;&)]*\w", r"\g<0> + 1")),
    "drop-guard": either(drop_guard, replace(r"min\((\w+), [^)]*\)", r"\1")),
    "wrong-size": swap("m", "n", "k"),
    "wrong-stride": either(
        swap("lda", "ldb", "ldc"),
        replace(r"\blda\b", "k"),
        replace(r"\bld[bc]\b", "n"),
        replace(r"(?<=\* )ld[abc]\b", r"(\g<0> + 1)", r"(\g<0> - 1)"),
    ),
    "wrong-tile": either(swap("BM", "BN", "BK"), swap("TM", "TN"), swap("WM", "WN")),
    "wrong-index": either(swap("top", "left"), swap("blockIdx.x", "blockIdx.y"), swap("threadIdx.x", "threadIdx.y")),
    "off-by-one": either(
        replace(r"(const int \w+ = )(.*);", r"\1(\2) + 1;", r"\1(\2) - 1;"),
        replace(r"(?<=\[)[^\[\]]*[a-z][^\[\]]*(?=\])", r"(\g<0>) + 1", r"(\g<0>) - 1"),
    ),
    "wrong-stage": replace(r"\bSTAGES\b(?!.*>\()", "(STAGES + 1)", "(STAGES - 1)"),
    "wrong-parity": either(replace(r"parity \^ 1", "parity"), replace(r"parity(?=\))", "parity ^ 1", "0")),
    "narrow-float": narrow_float,
    # Only indices that grow with the matrices are narrowed, and never a loop's counter, which might then never end.
    "narrow-index": either(
        replace(r"const int(?= \w+ = .*\bld[abc]\b)", "const short", "const unsigned short"),
        replace(r"const int(?= \w+ = .*\b(?:blockIdx|top|left|start|step \*))", "const unsigned char"),
    ),
    "truncate": either(replace(r"_rn\(", "_rz("), replace(r"\bfmaf\(", "__fmaf_rz(")),
}


def mutable_lines(lines: list[str]) -> Iterator[int]:
    """The PTX wrappers and the bounds on waiting lie outside the marked part of a file, and are never mutated."""
    is_inside = False
    for index, line in enumerate(lines):
        is_inside = (is_inside or "Mutations start here" in line) and "Mutations end here" not in line
        if is_inside and "Not mutated" not in line:
            yield index


def mutable_span(code: str) -> tuple[int, int]:
    """In a loop's header only the comparison and the limit may change, so that every loop still ends."""
    if header := re.search(r"\bfor \([^;]*; \w+([^;]*);", code):
        return header.span(1)
    return (0, 0) if re.match(r"\s*(float|unsigned) \w+\[", code) else (0, len(code))


def early_arrivals(lines: list[str], index: int) -> Iterator[Mutant]:
    """Moves an arrival above each barrier, wait or fence that precedes it in its block."""
    line = lines[index]
    if not re.search(rf"\b{ARRIVE}\(", line):
        return
    indent = line[: -len(line.lstrip())]
    for above in reversed(range(index)):
        if not lines[above].startswith(indent):
            return
        if re.match(rf"{indent}({BARRIER}|{WAIT}|{FENCE})\b", lines[above]):
            moved = [*lines[:above], line, *lines[above:index], *lines[index + 1 :]]
            yield Mutant("early-arrive", index + 1, line.strip(), f"moved above {lines[above].strip()}", "".join(moved))


def all_mutants(source: str) -> Iterator[Mutant]:
    lines = source.splitlines(keepends=True)
    constants = dict(re.findall(r"\b([A-Z_]+) = (\d+)[,;]", source))
    for index in mutable_lines(lines):
        yield from early_arrivals(lines, index)
        line = lines[index]
        code = line.split("//")[0].rstrip()
        first, last = mutable_span(code)
        for name, operator in (SYNCHRONISATION | SAMPLED).items():
            for start, end, text in operator(code):
                old = code[start:end]
                is_undefined = text.isupper() and text.isalpha() and text not in constants
                if start < first or end > last or is_undefined or constants.get(old, old) == constants.get(text, text):
                    continue
                mutated = line[:start] + text + line[end:]
                includes = [f"#include <{h}>\n#line 1\n" for call, h in HEADERS.items() if call in text]
                whole = "".join([*includes, *lines[:index], mutated, *lines[index + 1 :]])
                yield Mutant(name, index + 1, line.strip(), mutated.strip(), whole)


def sample(kernel: str, source: str, seed: int, count: int) -> dict[str, Mutant]:
    """Takes all mutants of synchronisation, and then one of each other operator in turn until there are `count`."""
    distinct = {mutant.source: mutant for mutant in all_mutants(source)}
    named = {f"{kernel}-{number:03}": mutant for number, mutant in enumerate(distinct.values(), 1)}
    always = [name for name, mutant in named.items() if mutant.operator not in SAMPLED]
    groups = [[name for name, mutant in named.items() if mutant.operator == operator] for operator in SAMPLED]
    rng = random.Random(f"{seed} {kernel}")
    for group in groups:
        rng.shuffle(group)
    others = [name for turn in zip_longest(*groups) for name in turn if name]
    return {name: named[name] for name in sorted(always + others[: max(0, count - len(always))])}


def write_jobs(path: Path, mutants: Iterable[Row], size_count: int | None = None) -> None:
    kernels, jobs = [], []
    for mutant in mutants:
        name, kernel = mutant["name"], KERNELS[mutant["kernel"]]
        # A row with beta 0 is worth its time only for an unmutated kernel, or for a line that names beta.
        tries_zero = name in KERNELS or "beta" in mutant["original"]
        job = {
            "name": name,
            "backends": [name],
            "precisions": kernel.precision,
            "sizes": kernel.sizes[:size_count],
            "pad": kernel.pad,
            "beta": [0.5, 0] if tries_zero else 0.5,
        }
        definition = {"source": f"{name}.cu", "precisions": kernel.precision, **kernel.call}
        kernels.append(f"  {name}: {json.dumps(definition)}\n")
        jobs.append(f"  - {json.dumps(job)}\n")
    defaults = "defaults: {alpha: 1.5, timing: {samples: 3, warmup: 0}, timeout: 5s}\n"
    path.write_text("".join([defaults, "kernels:\n", *kernels, "jobs:\n", *jobs]))


def generate(folder: Path, seed: int, count: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rows: list[Row] = []
    for kernel, settings in KERNELS.items():
        source = (FOLDER / f"{kernel}.cu").read_text()
        (folder / f"{kernel}.cu").write_text(source)
        mutants = sample(kernel, source, seed, round(count * settings.share))
        print(f"{kernel}: {len(mutants)} mutants")
        for name, mutant in mutants.items():
            (folder / f"{name}.cu").write_text(mutant.source)
            edit = {"line": str(mutant.line), "original": mutant.original, "mutated": mutant.mutated}
            rows.append({"name": name, "kernel": kernel, "operator": mutant.operator, **edit})
    with (folder / "mutants.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    write_jobs(folder / "mutants.yaml", [{"name": kernel, "kernel": kernel} for kernel in KERNELS] + rows)


def read_csv(path: Path) -> list[Row]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


KILLING = {"fail", "crash", "timeout"}
OUTCOMES = ["killed", "survived", "compile", "error", "skipped", "missing"]


def outcome(rows: list[Row]) -> str:
    statuses = {row["status"] for row in rows}
    if statuses & KILLING:
        return "killed"
    if "pass" in statuses:
        return "survived"
    if "error" in statuses:
        return "compile" if any(row["diagnosis"] == "compile" for row in rows) else "error"
    return "skipped" if rows else "missing"


def print_table(rows: Sequence[Sequence[object]]) -> None:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(f"{cell:{width}}" for cell, width in zip(row, widths, strict=True)).rstrip())
    print()


def print_counts(mutants: list[Row], results: dict[str, list[Row]]) -> None:
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    diagnoses: Counter[str] = Counter()
    for mutant in mutants:
        rows = results[mutant["name"]]
        for key in (mutant["kernel"], mutant["operator"]), (mutant["kernel"], "all"), ("all", "all"):
            counts[key][outcome(rows)] += 1
        if first := next((row for row in rows if row["status"] in KILLING), None):
            diagnoses[f"{first['status']} {first['diagnosis']}"] += 1
    order = sorted(counts, key=lambda key: [(part == "all", part) for part in key])
    print_table([["kernel", "operator", *OUTCOMES], *([*key, *(counts[key][o] for o in OUTCOMES)] for key in order)])
    print_table([("first killing row", "mutants"), *diagnoses.most_common()])


def change(mutant: Row) -> tuple[str, str, str]:
    """What identifies a mutant in survivors.csv, whatever its number."""
    return mutant["kernel"], mutant["original"], mutant["mutated"]


def read_verdicts() -> dict[tuple[str, str, str], Row]:
    return {change(row): row for row in read_csv(FOLDER / "survivors.csv") if row["verdict"] in ("equivalent", "limit")}


def report(folder: Path, paths: list[Path]) -> list[str]:
    """Prints the report, and returns what is wrong with the campaign."""
    mutants = read_csv(folder / "mutants.csv")
    results: dict[str, list[Row]] = defaultdict(list)
    for path in paths:
        for row in read_csv(path):
            results[row["job"]].append(row)
    print_counts(mutants, results)

    errors = [
        f"The unmutated kernel {kernel} did not pass."
        for kernel in KERNELS
        if {row["status"] for row in results[kernel]} != {"pass"}
    ]
    if missing := [mutant["name"] for mutant in mutants if not results[mutant["name"]]]:
        errors.append(f"{len(missing)} mutants have no row, such as {missing[0]}.")

    verdicts = read_verdicts()
    survivors = [mutant for mutant in mutants if outcome(results[mutant["name"]]) == "survived"]
    unjudged = 0
    for mutant in survivors:
        judged = verdicts.get(change(mutant))
        verdict = f"{judged['verdict']}: {judged['reason']}" if judged else "NO VERDICT"
        unjudged += judged is None
        print(f"{mutant['name']}, {mutant['operator']} in line {mutant['line']}: {verdict}")
        print(f"  - {mutant['original']}\n  + {mutant['mutated']}")
    if unjudged:
        errors.append(f"{unjudged} of {len(survivors)} survivors have no verdict in survivors.csv.")
    if survivors:
        write_jobs(folder / "survivors.yaml", survivors, size_count=1)
    else:
        (folder / "survivors.yaml").unlink(missing_ok=True)
    return errors


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    generating = commands.add_parser("generate", help="write the mutants and their jobs")
    generating.add_argument("folder", type=Path, metavar="DIR")
    generating.add_argument("--seed", type=int, default=1, help="picks the sample; 1 by default")
    generating.add_argument("--count", type=int, default=360, help="the mutants of all kernels; 360 by default")
    reporting = commands.add_parser("report", help="count the killed mutants, and list the survivors")
    reporting.add_argument("folder", type=Path, metavar="DIR")
    reporting.add_argument("results", type=Path, nargs="+", metavar="RESULTS.csv")
    arguments = parser.parse_args()
    if arguments.command == "generate":
        generate(arguments.folder, arguments.seed, arguments.count)
    elif problems := report(arguments.folder, arguments.results):
        sys.exit("\n".join(problems))
