"""The tables of shapes that are not large squares, and of the cost model that chooses a kernel for them."""

import json

from .bench import Bench, first_match
from .page import SPREAD, Table, spread

KINDS = {
    "few-rows": "1 to 64 rows",
    "few-columns": "4 to 16 columns",
    "uneven-waves": "a last wave that 128 × 256 tiles fill badly",
    "multiples-of-8": "multiples of 8 but not of 64",
    "small": "squares from 192 to 1280",
    "batched": "batches of 96",
}

# The seeds of the random shapes. The cost model was fitted to shapes from others.
COMPARISON_SEED, COST_MODEL_SEED = "4711", "4712"


def kinds(bench: Bench) -> Table:
    deepbench = bench.data_file("deepbench_gemm.csv")
    chosen = bench.sweep("benchmarks/shapes.yaml")
    rows = [[words, *spread(chosen.all_passed(job=job, backend="cuda-auto"))] for job, words in KINDS.items()]
    rows.append(["these together", *spread(chosen.all_passed(backend="cuda-auto"))])

    random_shapes = bench.output_of(bench.example("fit_cost_model"), "versus-cublas", COMPARISON_SEED, "200")
    deepbench_shapes = (
        f"{{shapes_from: {json.dumps(str(deepbench))}, precisions: f16, layouts: col, backends: [cuda-auto, cublas],"
        " timing: {warmup: 5ms, min_time: 15ms, max_time: 40ms}}"
    )
    for words, name, job in [
        ("random shapes in bf16 and f16", "random-shapes.yaml", random_shapes),
        ("Baidu Research's DeepBench, in f16 and column-major", "deepbench.yaml", deepbench_shapes),
    ]:
        run = bench.sweep(bench.write(name, job))
        rows.append([words, *spread(run.all_passed(backend="cuda-auto"))])
    return Table(["kind", *SPREAD], rows)


def cost_model(bench: Bench) -> Table:
    fitter = bench.example("fit_cost_model")
    run = bench.sweep(bench.write("cost-model.yaml", bench.output_of(fitter, "sweep", COST_MODEL_SEED, "40")))
    score = bench.output_of(fitter, "score", run.results)
    pattern = r"(\d+) shapes: .*?([\d.]+%) off.*?([\d.]+%) slower.*?([\d.]+%) at worst"
    shapes, *percentages = first_match(pattern, score)
    return Table(
        [
            "shapes",
            "configurations",
            "mean error of an estimate",
            "the choice is slower than the fastest by",
            "at worst",
        ],
        [[shapes, len(run.select(status="pass")), *percentages]],
    )
