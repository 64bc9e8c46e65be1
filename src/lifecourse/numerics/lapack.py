"""SciPy's BLAS and LAPACK, callable from cached kernels.

Numba's own `np.linalg` takes seconds to compile and lacks the routines for symmetric
matrices. Each routine here takes one tuple of its Fortran arguments.
"""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.extending import get_cython_function_address

from lifecourse.numerics.plain import compiled_as

LOWER, NO, TRANSPOSED, UPPER, VECTORS = (np.uint8(ord(letter)) for letter in "LNTUV")
POINTER = ir.IntType(8).as_pointer()


def routine(library: str, name: str) -> Callable[[tuple[object, ...]], None]:
    """A routine of "blas" or "lapack", by name."""
    symbol = f"lifecourse_{name}"
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    binding.add_symbol(symbol, address)

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        pointers = [
            _pointer(context, builder, kind, builder.extract_value(values[0], place))
            for place, kind in enumerate(signature.args[0])
        ]
        prototype = ir.FunctionType(ir.VoidType(), [POINTER] * len(pointers))
        declared = builder.module.globals.get(symbol)
        builder.call(declared or ir.Function(builder.module, prototype, symbol), pointers)
        return context.get_dummy_value()

    @compiled_as(lambda _, arguments: (types.void(arguments), emit))
    def call(arguments: tuple[object, ...]) -> None:
        held = [
            np.asarray(a, np.int32 if isinstance(a, int | np.int64) else None) for a in arguments
        ]
        prototype = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(held))
        prototype(address)(*(each.ctypes.data for each in held))

    return call


def _pointer(context: Any, builder: ir.IRBuilder, kind: types.Type, value: ir.Value) -> ir.Value:
    """Fortran takes everything by reference, and its integers have 32 bits."""
    if isinstance(kind, types.Array):
        return builder.bitcast(context.make_array(kind)(context, builder, value).data, POINTER)
    if isinstance(kind, types.Integer) and kind != types.uint8:
        value = context.cast(builder, value, kind, types.int32)
    with builder.goto_entry_block():
        place = builder.alloca(value.type)
    builder.store(value, place)
    return builder.bitcast(place, POINTER)


dgemm = routine("blas", "dgemm")
dsyrk = routine("blas", "dsyrk")
dgesv = routine("lapack", "dgesv")
dpotrf = routine("lapack", "dpotrf")
dsygv = routine("lapack", "dsygv")
dtrtri = routine("lapack", "dtrtri")
