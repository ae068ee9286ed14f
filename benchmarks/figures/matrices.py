"""Runs and describes the jobs whose inputs come from real_matrices.py."""

import sys

from .bench import ROOT, Bench, Row, Run

# What the jobs of real-matrices.yaml and real-doubles.yaml multiply.
MATRICES = {
    "normal": "normal",
    "normal-complex": "normal",
    "gpt2-up": "GPT-2's activations times its weights",
    "relu": "ReLU outputs",
    "relu-gram": "their Gram matrix",
    "triangle": "a triangular matrix",
    "heavy-tails": "heavy tails",
    "softmax": "softmax rows",
    "one-outlier": "one outlier",
    "wide": "`wide`",
    "cauchy": "Cauchy values",
    "gaussian-kernel": "a Gaussian kernel matrix",
    "causal-attention": "causal attention weights",
    "hilbert": "a Hilbert matrix",
    "dft": "a DFT matrix",
    "fading": "fading channels",
    "banded": "a banded matrix",
    "graded": "columns of A and rows of B on opposite scales",
    "graded-complex": "columns of A and rows of B on opposite scales",
}
# The kinds that no kernel was tuned on. Cauchy values are such a kind only in f32.
HELD_OUT = {"gaussian-kernel", "causal-attention", "hilbert", "dft", "fading", "banded"}
# The last file that each part of real_matrices.py writes.
LAST_FILES = {"model": "up-w.npy", "made": "graded-complex-b.npy", "doubles": "f64/hilbert.npy"}


def describe(row: Row) -> str:
    words = MATRICES.get(row["job"], row["job"]) + (f", at {row['size']}" if "x" in row["size"] else "")
    is_held_out = row["job"] in HELD_OUT or (row["job"], row["precision"]) == ("cauchy", "f32")
    return f"{words} †" if is_held_out else words


def sweep(bench: Bench, job: str, *parts: str) -> Run:
    """Runs a job of benchmarks/, after those parts of real_matrices.py whose files are missing."""
    for part in parts:
        if not bench.is_measured(job) and not (ROOT / "benchmarks/real" / LAST_FILES[part]).exists():
            # This fails without a GPU, before gigabytes are written in vain.
            bench.machines.add(bench.gpu)
            bench.output_of(sys.executable, "benchmarks/real_matrices.py", part)
    return bench.sweep(f"benchmarks/{job}.yaml")
