"""Kernels in plain Python, under NUMBA_DISABLE_JIT=1."""

import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, TypeVar

import numba
import numpy as np
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., object])
UNCOMPILED = bool(numba.config.DISABLE_JIT)  # type: ignore[attr-defined]
BORROWED: set[type] = set()  # see `jit.borrowed`
INLINED: set[object] = set()  # see `jit.inlined`
CACHE_LINE = 64  # bytes; a load that straddles two takes twice as long

# Python's `math` raises where compiled code gives NaN or infinity, which samplers rely on.
_QUIET = {name: getattr(np, name) for name in ("cosh", "exp", "expm1", "log", "log1p", "sqrt")}
_MATH = SimpleNamespace(**vars(math) | _QUIET)


def in_plain_python(function: Function) -> Function:
    """The function, with the arithmetic that it has when compiled."""
    if function.__globals__.get("math") is math:
        function.__globals__["math"] = _MATH
    return np.errstate(all="ignore")(function)


def compiled_as(definition: Callable[..., object]) -> Callable[[Function], Function]:
    """Compiled code runs this Numba intrinsic in place of the decorated function."""
    compiled: Any = intrinsic(definition)
    return lambda function: function if UNCOMPILED else compiled
