"""Writes the matrices of real-matrices.yaml and real-doubles.yaml as .npy files, into the folder `real` beside them.

    python3 real_matrices.py model     GPT-2's weights, and its activations on the text of the GPL
    python3 real_matrices.py made      the matrices that are made from seeds, which take 1.6 GB
    python3 real_matrices.py doubles   the real ones among those, in f64 at 8192, which take 5.4 GB

All need numpy. The first also needs huggingface_hub, safetensors and tokenizers below 1.0, downloads GPT-2,
and reads the GPL from /usr/share/common-licenses, where Debian and Ubuntu have it.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[Any]

FOLDER = Path(__file__).parent / "real"
SIDE = 4096
TOKENS = 256


def save(name: str, matrix: Matrix) -> None:
    dtype = np.complex64 if np.iscomplexobj(matrix) else np.float32
    np.save(FOLDER / name, np.ascontiguousarray(matrix, dtype))


def rows_summing_to_one(matrix: Matrix) -> Matrix:
    result: Matrix = matrix / matrix.sum(-1, keepdims=True)
    return result


def model() -> None:
    """Runs three layers of GPT-2, and saves both operands of the third layer's first feed-forward product."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    weights = load_file(hf_hub_download("openai-community/gpt2", "model.safetensors"))
    tokenizer = Tokenizer.from_file(hf_hub_download("openai-community/gpt2", "tokenizer.json"))
    text = Path("/usr/share/common-licenses/GPL-3").read_text()
    ids = tokenizer.encode(" ".join(text.split())).ids[:TOKENS]

    def layer_norm(x: Matrix, name: str) -> Matrix:
        standard = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
        result: Matrix = standard * weights[f"{name}.weight"] + weights[f"{name}.bias"]
        return result

    def linear(x: Matrix, name: str) -> Matrix:
        result: Matrix = x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]
        return result

    x = weights["wte.weight"][ids] + weights["wpe.weight"][:TOKENS]
    for layer in ("h.0", "h.1", "h.2"):
        heads = linear(layer_norm(x, f"{layer}.ln_1"), f"{layer}.attn.c_attn")
        q, k, v = heads.reshape(-1, 3, 12, 64).transpose(1, 2, 0, 3)
        scores = q @ k.transpose(0, 2, 1) / 8 + np.triu(np.full((TOKENS, TOKENS), -1e9), 1)
        attention = rows_summing_to_one(np.exp(scores - scores.max(2, keepdims=True)))
        x = x + linear((attention @ v).transpose(1, 0, 2).reshape(-1, 768), f"{layer}.attn.c_proj")
        activations = layer_norm(x, f"{layer}.ln_2")
        hidden = linear(activations, f"{layer}.mlp.c_fc")
        gelu = 0.5 * hidden * (1 + np.tanh(0.7978845608 * (hidden + 0.044715 * hidden**3)))
        x = x + linear(gelu, f"{layer}.mlp.c_proj")
    save("up-x-8192", np.tile(activations, (8192 // TOKENS, 1)))
    save("up-w", weights["h.2.mlp.c_fc.weight"])


def real_kinds(rng: np.random.Generator, side: int, dtype: type[Any]) -> Iterator[tuple[str, Matrix]]:
    def normal() -> Matrix:
        values: Matrix = rng.standard_normal((side, side), dtype=dtype)
        return values

    yield "normal", normal()
    yield "relu", np.maximum(normal(), 0)
    yield "triangle", np.tril(normal())
    yield "heavy-tails", rng.standard_t(3, (side, side))
    yield "softmax", rows_summing_to_one(np.exp(3 * normal()))
    outlier = normal()
    outlier[7, 9] = 1e4
    yield "one-outlier", outlier

    index = np.arange(side)
    yield "cauchy", rng.standard_cauchy((side, side))
    yield "gaussian-kernel", np.exp(-(((index[:, None] - index).astype(dtype) / 40) ** 2))
    yield "causal-attention", rows_summing_to_one(np.tril(np.exp(2 * normal())))
    yield "hilbert", 1 / (index[:, None] + index + 1.0)


def doubles() -> None:
    """All 53 bits are random. Values that were widened from f32 would need fewer moduli."""
    (FOLDER / "f64").mkdir(exist_ok=True)
    for name, matrix in real_kinds(np.random.default_rng(5), 2 * SIDE, np.float64):
        np.save(FOLDER / "f64" / name, matrix)


def made() -> None:
    rng = np.random.default_rng(5)

    def normal() -> Matrix:
        return rng.standard_normal((SIDE, SIDE), dtype=np.float32)

    for name, matrix in real_kinds(rng, SIDE, np.float32):
        save(name, matrix)

    index = np.arange(SIDE)
    distance = np.abs(index[:, None] - index).astype(np.float32)
    save("dft", np.exp(-2j * np.pi * index / SIDE).astype(np.complex64)[np.outer(index, index) % SIDE])
    signal = normal() + 1j * normal()
    save("signal", signal)
    save("fading", (normal() + 1j * normal()) * np.exp(2 * normal()))
    save("banded", signal * np.exp(-distance / 8) * (distance <= 96))

    # A's columns and B's rows have opposite scales, so the small values of each meet the large ones of the other.
    scales = np.exp2(rng.integers(-20, 20, SIDE)).astype(np.float32)
    save("graded-a", normal() * scales)
    save("graded-b", normal() / scales[:, None])
    save("graded-complex-a", signal * scales)
    save("graded-complex-b", signal / scales[:, None])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parts = {"model": model, "made": made, "doubles": doubles}
    parser.add_argument("part", choices=parts)
    part = parser.parse_args().part
    FOLDER.mkdir(exist_ok=True)
    parts[part]()
