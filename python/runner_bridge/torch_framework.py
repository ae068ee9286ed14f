"""Gives a kernel on a GPU its matrices as PyTorch tensors."""

import gc
from types import SimpleNamespace
from typing import Any

import torch
import torch._dynamo  # The guards would import it in the first call.

from .allocation_guards import AllocationGuards
from .protocol import Framework, Point, Refusal, Skip, Tensor, check_result

VERSION = f"PyTorch {torch.__version__}"

DTYPES = {
    "f64": torch.float64,
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "e4m3": torch.float8_e4m3fn,
    "e5m2": torch.float8_e5m2,
    "i8": torch.int8,
    "u8": torch.uint8,
    "e8m0": torch.uint8,
    "i32": torch.int32,
    "cf32": torch.complex64,
    "cf64": torch.complex128,
}

MATMUL = torch.backends.cuda.matmul
FLAGS = [
    name
    for name in (
        "allow_fp16_reduced_precision_reduction",
        "allow_bf16_reduced_precision_reduction",
        "allow_fp16_accumulation",
    )
    if hasattr(MATMUL, name)
]
# From PyTorch 2.9 on, reading `allow_tf32` is an error once this newer setting has been used.
HAS_PRECISION = hasattr(MATMUL, "fp32_precision")


# Each point ends with a collection, which would otherwise walk through all of PyTorch.
gc.freeze()


class Tensors:
    def __init__(self, stream: int) -> None:
        self.stream = torch.cuda.ExternalStream(stream)
        self.memory: dict[tuple[int, int], torch.Tensor] = {}
        self.guards: AllocationGuards | None = None

    def wrap(self, tensor: Tensor, address: int) -> torch.Tensor:
        key = address, tensor["bytes"]
        if key not in self.memory:
            interface = {"shape": (tensor["bytes"],), "typestr": "|u1", "data": (address, False), "version": 2}
            self.memory[key] = torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface))
        view = self.memory[key].view(DTYPES[tensor["dtype"]]).as_strided(tensor["shape"], tensor["strides"])
        return view.conj() if tensor["conjugated"] else view

    def enter(self) -> None:
        torch.cuda.set_stream(self.stream)
        torch.set_grad_enabled(False)

    def read_settings(self) -> Any:
        """The global settings that change a product's arithmetic, or where its tensors are."""
        allows_tf32 = MATMUL.fp32_precision == "tf32" if HAS_PRECISION else MATMUL.allow_tf32
        flags = {name: getattr(MATMUL, name) for name in FLAGS}
        return allows_tf32, torch.get_default_dtype(), torch.get_default_device().type, flags

    def write_settings(self, settings: Any) -> None:
        allows_tf32, dtype, device, flags = settings
        torch.set_float32_matmul_precision("high" if allows_tf32 else "highest")
        torch.set_default_dtype(dtype)
        torch.set_default_device(None if device == "cpu" else device)
        for name, value in flags.items():
            setattr(MATMUL, name, value)

    def place(self, instance: Any) -> Any:
        return instance.cuda().eval() if isinstance(instance, torch.nn.Module) else instance

    def guard(self, function: Any, fill: int, c: torch.Tensor | None) -> Any:
        def guarded(*args: Any, **keywords: Any) -> Any:
            self.guards = AllocationGuards(fill, c)
            with self.guards:
                return function(*args, **keywords)

        return guarded

    def overrun(self) -> str | None:
        guards, self.guards = self.guards, None
        return None if guards is None else guards.overrun()

    def keep(self, result: Any, c: Tensor) -> int | None:
        check_result(result, torch.Tensor, DTYPES[c["dtype"]], c)
        if not result.is_cuda:
            raise Refusal("the function returned a tensor on the CPU. For a kernel on the CPU, write `device: cpu`")
        self.result = result
        is_like_c = (result if c["by_rows"] else result.mT).is_contiguous() and not (
            result.is_conj() or result.is_neg()
        )
        return int(result.data_ptr()) if is_like_c else None

    def collect(self, c: torch.Tensor) -> None:
        self.enter()
        c.copy_(self.result)

    def close(self) -> None:
        vars(self).clear()
        gc.collect()
        torch.cuda.empty_cache()


def open_framework(point: Point) -> Framework:
    if not torch.cuda.is_available():
        built = f"is built for CUDA {torch.version.cuda}" if torch.version.cuda else "is built without CUDA"
        raise Skip(f"{VERSION} {built}, and cannot use this GPU. Install a build for the CUDA of `runner devices`")
    return Tensors(point["stream"] or 0)
