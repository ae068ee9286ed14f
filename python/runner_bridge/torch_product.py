"""The backend `torch`. Its arithmetic is that of the backend `cublas`: f32 is not tf32, and all sums are in f32."""

from collections.abc import Callable
from typing import Any

import torch

# Each works in place.
ACTIVATIONS: dict[str, Callable[[torch.Tensor], Any]] = {
    "none": lambda c: c,
    "relu": torch.relu_,
    "gelu": lambda c: torch.ops.aten.gelu_(c, approximate="tanh"),
    "gelu_erf": torch.ops.aten.gelu_,
    "silu": torch.ops.aten.silu_,
}


class Base:
    def __init__(self, precision: str, activation: str) -> None:
        self.activation = activation
        matmul = torch.backends.cuda.matmul
        torch.set_float32_matmul_precision("high" if precision == "tf32" else "highest")
        matmul.allow_fp16_reduced_precision_reduction = matmul.allow_bf16_reduced_precision_reduction = False
        self.one = torch.ones((), device="cuda")

    def finish(self, c: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
        """The epilogue, in kernels of its own."""
        if bias is not None:
            c.add_(bias)
        ACTIVATIONS[self.activation](c)
        return c


class Product(Base):
    def __call__(
        self,
        a: torch.Tensor,
        b: torch.Tensor,
        c: torch.Tensor,
        alpha: float,
        beta: float,
        bias: torch.Tensor | None = None,
    ) -> None:
        """Fuses as much of the epilogue as PyTorch can, and does the rest in kernels of their own."""
        if bias is not None and alpha == 1 and beta == 0 and a.dim() == 2 and a.dtype == c.dtype and c.is_contiguous():
            # In f64, the fused GELU has only about 9 digits.
            if self.activation == "relu" or self.activation == "gelu" and c.dtype != torch.float64:
                torch._addmm_activation(bias, a, b, use_gelu=self.activation == "gelu", out=c)
                return
            self.finish(torch.addmm(bias, a, b, out=c), None)
        else:
            self.multiply(a, b, c, alpha, beta)
            self.finish(c, bias)

    def multiply(self, a: torch.Tensor, b: torch.Tensor, c: torch.Tensor, alpha: float, beta: float) -> None:
        is_plain = alpha == 1 and beta == 0
        if a.element_size() == 1:
            if not is_plain or a.dim() == 3 or not c.is_contiguous():
                raise NotImplementedError("PyTorch has 8-bit products only for a plain, single, row-major C")
            if a.dtype == torch.int8:
                attempt(torch._int_mm, a, b, out=c)
            else:
                attempt(torch._scaled_mm, a, b, self.one, self.one, out_dtype=c.dtype, out=c)
            return
        multiply, add = (torch.bmm, torch.baddbmm) if a.dim() == 3 else (torch.mm, torch.addmm)
        function, args = (multiply, (a, b)) if is_plain else (add, (c, a, b))
        scalars = {} if is_plain else {"alpha": alpha, "beta": beta}
        if a.dtype == c.dtype:
            function(*args, **scalars, out=c)
        else:
            attempt(function, *args, **scalars, out_dtype=c.dtype, out=c)


class ScaledProduct(Base):
    def __call__(
        self,
        a: torch.Tensor,
        b: torch.Tensor,
        c: torch.Tensor,
        alpha: float,
        beta: float,
        scale_a: torch.Tensor,
        scale_b: torch.Tensor,
        bias: torch.Tensor | None = None,
    ) -> None:
        if not c.is_contiguous():
            raise NotImplementedError("PyTorch has 8-bit products only for a row-major C without padding")
        # PyTorch fuses no bias with block scales, and none in f32.
        fused, later = (bias, None) if scale_a.shape[1] == 1 and c.element_size() == 2 else (None, bias)
        attempt(torch._scaled_mm, a, b, scale_a, scale_b, bias=fused, out_dtype=c.dtype, out=c)
        self.finish(c, later)


class GroupedProduct(Base):
    def __call__(
        self, a: torch.Tensor, b: torch.Tensor, offsets: torch.Tensor, bias: torch.Tensor | None = None
    ) -> torch.Tensor:
        return self.finish(attempt(torch._grouped_mm, a, b, offsets), bias)


class ScaledGroupedProduct(Base):
    def __call__(
        self,
        a: torch.Tensor,
        b: torch.Tensor,
        scale_a: torch.Tensor,
        scale_b: torch.Tensor,
        offsets: torch.Tensor,
        bias: torch.Tensor | None = None,
    ) -> torch.Tensor:
        scales = scale_a[:, 0], scale_b[:, 0]
        return self.finish(attempt(torch._scaled_grouped_mm, a, b, *scales, offsets, out_dtype=torch.bfloat16), bias)


class WeightProduct(Base):
    def __call__(
        self,
        a: torch.Tensor,
        packed: tuple[torch.Tensor, torch.Tensor],
        scale_b: torch.Tensor,
        bias: torch.Tensor | None = None,
    ) -> torch.Tensor:
        codes, scales_and_zeros = packed
        group_size = a.shape[1] // scale_b.shape[1]
        return self.finish(attempt(torch._weight_int4pack_mm, a, codes, group_size, scales_and_zeros), bias)


def pack_weights(
    b: torch.Tensor, scale_b: torch.Tensor, zero_b: torch.Tensor | None = None
) -> tuple[torch.Tensor, torch.Tensor]:
    """PyTorch's weight is (code - 8) * scale + offset, with unsigned codes and the even one in the high nibble."""
    unsigned = b ^ 0x88 if zero_b is None else b
    offset = torch.zeros_like(scale_b) if zero_b is None else (8 - zero_b.to(scale_b.dtype)) * scale_b
    inner_tiles = next(tiles for tiles in (8, 4, 2) if b.shape[1] % (8 * tiles) == 0)
    codes = attempt(torch._convert_weight_to_int4pack, (unsigned << 4 | unsigned >> 4).contiguous(), inner_tiles)
    return codes, torch.stack([scale_b.T, offset.T], dim=2).contiguous()


def attempt(function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
    """Calls a function that takes only some sizes, layouts and types, which differ from one version to the next."""
    try:
        return function(*args, **keywords)
    except (RuntimeError, TypeError, ValueError) as refusal:
        raise NotImplementedError(f"PyTorch refuses this product: {str(refusal).splitlines()[0]}") from refusal
