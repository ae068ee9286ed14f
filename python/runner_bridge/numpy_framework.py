"""Gives a kernel on the CPU its matrices as NumPy arrays."""

import ctypes
import gc
import importlib
from typing import Any

import numpy as np

from .protocol import Framework, Point, Tensor, check_result

VERSION = f"NumPy {np.__version__}"

DTYPES = {"f64": "f8", "f32": "f4", "f16": "f2", "i8": "i1", "i32": "i4", "cf32": "c8", "cf64": "c16"}
DTYPES |= {"u8": "u1", "e8m0": "u1"}
# NumPy lacks these, and the package ml_dtypes adds them.
EXTRA_DTYPES = {"bf16": "bfloat16", "e4m3": "float8_e4m3fn", "e5m2": "float8_e5m2"}


def dtype_of(tensor: Tensor) -> np.dtype[Any]:
    name = tensor["dtype"]
    kind: Any = DTYPES.get(name) or getattr(importlib.import_module("ml_dtypes"), EXTRA_DTYPES[name])
    dtype: np.dtype[Any] = np.dtype(kind)
    return dtype


def python_function(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


def find_set_handler() -> Any:
    """`PyDataMem_SetHandler`, which is function 304 of NumPy's C API. None before NumPy 1.22."""
    version = np.lib.NumpyVersion(np.__version__)
    if version < "1.22.0":
        return None
    capsule = importlib.import_module(f"numpy.{'_core' if version.major > 1 else 'core'}._multiarray_umath")._ARRAY_API
    unwrap = python_function("PyCapsule_GetPointer", ctypes.POINTER(ctypes.c_void_p), ctypes.py_object, ctypes.c_char_p)
    return ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)(unwrap(capsule, None)[304])


SET_HANDLER = find_set_handler()
# A capsule keeps a pointer to its name.
CAPSULE_NAME = b"mem_handler"

# Each point ends with a collection, which would otherwise walk through all of NumPy.
gc.freeze()


class Arrays:
    def __init__(self, allocator: int) -> None:
        wrap = python_function("PyCapsule_New", ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
        self.handler = wrap(allocator, CAPSULE_NAME, None)

    def wrap(self, tensor: Tensor, address: int) -> Any:
        memory, dtype = (ctypes.c_char * tensor["bytes"]).from_address(address), dtype_of(tensor)
        strides = [stride * dtype.itemsize for stride in tensor["strides"]]
        return np.ndarray(tensor["shape"], dtype, memoryview(memory), strides=strides)

    def enter(self) -> None:
        pass

    def read_settings(self) -> Any:
        return np.geterr()

    def write_settings(self, settings: Any) -> None:
        np.seterr(**settings)

    def place(self, instance: Any) -> Any:
        return instance

    def guard(self, function: Any, fill: int, c: Any) -> Any:
        """The runner sets what the handler's arrays hold, and asks it for overruns."""

        def guarded(*args: Any, **keywords: Any) -> Any:
            usual = SET_HANDLER(self.handler)
            try:
                return function(*args, **keywords)
            finally:
                SET_HANDLER(usual)

        return guarded if SET_HANDLER else function

    def overrun(self) -> None:
        return None

    def keep(self, result: Any, c: Tensor) -> None:
        check_result(result, np.ndarray, dtype_of(c), c)
        self.result = result

    def collect(self, c: Any) -> None:
        np.copyto(c, self.result)
        del self.result

    def close(self) -> None:
        gc.collect()


def open_framework(point: Point) -> Framework:
    return Arrays(point["allocator"])
