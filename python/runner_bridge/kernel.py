"""A Python function as the kernel of one point."""

import functools
import importlib
import inspect
import json
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from . import errors, user_module
from .protocol import Call, Framework, Point, Refusal
from .settings import Settings

# The packages whose versions go into the `library` column, if the user's file has imported them.
COMPILERS = {"triton": "Triton", "cutlass": "CuTe DSL", "numba": "Numba", "cupy": "CuPy"}

THREAD_PATIENCE_S = 1


def answering(method: Callable[..., Any]) -> Callable[..., str | None]:
    """Makes a method answer the runner: with None, or with JSON that holds its value or its error."""

    @functools.wraps(method)
    def answer(self: "Kernel", *request: str) -> str | None:
        try:
            value = method(self, *map(json.loads, request))
            return None if value is None else json.dumps({"Value": value})
        except BaseException as error:
            return json.dumps(errors.describe(error, self.point["source"]))

    return answer


def named_keywords(function: Callable[..., Any], keywords: dict[str, Any]) -> dict[str, Any]:
    """The keywords that the function's signature names."""
    try:
        names = inspect.signature(function).parameters
    except ValueError:
        return {}
    return {name: value for name, value in keywords.items() if name in names}


class Kernel:
    """The runner calls `load` once. For each product it then calls `bind`, `call` and `collect`, and times `call`."""

    def __init__(self, point: str) -> None:
        self.point: Point = json.loads(point)
        self.keywords = self.point["keywords"]
        self.framework: Framework
        self.function: Any = None
        self.older_threads = set(threading.enumerate())

    @answering
    def load(self) -> str:
        """Imports the framework and the user's file. Gives the text of the `library` column."""
        source, stream = self.point["source"], self.point["stream"]
        for variable in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS":
            os.environ.setdefault(variable, str(self.point["threads"]))
        # OpenBLAS's threads would otherwise spin through the calls of the backend that takes turns with this one.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
        name = "numpy" if stream is None else "torch"
        adapter = importlib.import_module(f".{name}_framework", __package__)
        self.framework = adapter.open_framework(self.point)
        self.settings = Settings(self.framework)
        self.enter()
        if source is None:
            self.module = importlib.import_module(f".{name}_product", __package__)
        else:
            self.module = user_module.load(source, self.settings)
        imported = {getattr(value, "__name__", None) for value in vars(self.module).values() if inspect.ismodule(value)}
        compilers = [(title, sys.modules[name]) for name, title in COMPILERS.items() if name in imported]
        versions = [f"{title} {getattr(package, '__version__', '')}".strip() for title, package in compilers]
        return ", ".join([adapter.VERSION, *versions])

    def enter(self) -> None:
        self.settings.activate()
        self.framework.enter()

    def find(self, name: str) -> Any:
        found = self.module
        for part in name.split("."):
            if not hasattr(found, part):
                raise Refusal(f"the file has no `{name}`. {user_module.list_functions(self.module)}")
            found = getattr(found, part)
        if not callable(found):
            raise Refusal(f"`{name}` is a {type(found).__name__}, which cannot be called")
        return found

    def instantiate(self) -> Any:
        """A constructor takes the parameters that it names. So does `prepare`, unless the function names them too."""
        found = self.find(self.point["function"])
        taken = named_keywords(found, self.keywords) if inspect.isclass(found) else {}
        function = self.framework.place(found(**taken)) if inspect.isclass(found) else found
        if self.point["prepare"] is not None:
            shared = named_keywords(getattr(function, "forward", function), self.keywords)
            of_prepare = named_keywords(self.find(self.point["prepare"]), self.keywords)
            taken |= {name: value for name, value in of_prepare.items() if name not in shared}
        self.keywords = {name: value for name, value in self.keywords.items() if name not in taken}
        return function

    @answering
    def bind(self, call: Call) -> None:
        """Makes new views for each call, so that none keeps a change of shape or an attribute from the last."""
        self.enter()
        if self.function is None:
            self.function = self.instantiate()
        wrap, specs = self.framework.wrap, self.point["tensors"]
        self.tensors = {name: wrap(specs[name], address) for name, address in call["addresses"].items()}
        self.request = call
        self.arrange()

    @answering
    def prepare(self) -> None:
        """Puts what the user's `prepare` makes of B in the place of B. It also gets the scales of B that it names."""
        of_b = {name: tensor for name, tensor in self.tensors.items() if name.endswith("_b")}
        function = self.find(self.point["prepare"] or "")
        prepared = function(self.tensors["b"], **named_keywords(function, self.point["keywords"] | of_b))
        if prepared is None:
            raise Refusal(f"`{self.point['prepare']}` returned None. Return what the function is to get as b")
        self.tensors["b"] = prepared
        self.enter()
        self.arrange()

    def arrange(self) -> None:
        args = [self.tensors[arg] if isinstance(arg, str) else arg for arg in self.request["args"]]
        function, fill = self.function, self.request["fill"]
        if fill is not None:
            function = self.framework.guard(function, fill, self.tensors["c"] if self.point["returns_result"] else None)
        self.bound = functools.partial(function, *args, **self.keywords)

    @answering
    def call(self) -> int | None:
        result = self.bound()
        return self.framework.keep(result, self.point["tensors"]["c"]) if self.point["returns_result"] else None

    @answering
    def collect(self) -> None:
        self.framework.collect(self.tensors["c"])

    @answering
    def overrun(self) -> str | None:
        return self.framework.overrun()

    @answering
    def close(self) -> None:
        # A thread that still uses the tensors would otherwise crash the next point.
        deadline = time.monotonic() + THREAD_PATIENCE_S
        for thread in set(threading.enumerate()) - self.older_threads:
            thread.join(0 if thread.daemon else max(deadline - time.monotonic(), 0))
        framework, point = self.framework, self.point
        vars(self).clear()
        self.point = point
        if point["source"] is not None:
            user_module.release(point["source"])
        framework.close()
