"""SciPy's BLAS and LAPACK, callable from cached kernels.

Numba's own `np.linalg` takes seconds to compile and lacks the routines for symmetric
matrices. Each routine here takes one tuple of its Fortran arguments.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

NO, TRANSPOSED, UPPER, VECTORS = (np.uint8(ord(letter)) for letter in "NTUV")


def _routine(library: str, name: str) -> Any:
    symbol = f"lifecourse_{name}"
    binding.add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointers = []
        arguments = cgutils.unpack_tuple(builder, values[0])
        for kind, value in zip(signature.args[0], arguments, strict=True):
            if isinstance(kind, types.Array):
                pointer = context.make_array(kind)(context, builder, value).data
            elif isinstance(kind, types.Integer) and kind != types.uint8:
                as_int32 = context.cast(builder, value, kind, types.int32)
                pointer = cgutils.alloca_once_value(builder, as_int32)
            else:
                pointer = cgutils.alloca_once_value(builder, value)
            pointers.append(builder.bitcast(pointer, cgutils.voidptr_t))
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
        builder.call(cgutils.get_or_insert_function(builder.module, prototype, symbol), pointers)
        return context.get_dummy_value()

    def call(typing_context: Any, arguments: Any) -> Any:
        return types.void(arguments), generate

    return intrinsic(call)


dgemm = _routine("blas", "dgemm")
dsyrk = _routine("blas", "dsyrk")
dgesv = _routine("lapack", "dgesv")
dpotrf = _routine("lapack", "dpotrf")
dsygv = _routine("lapack", "dsygv")
dtrtri = _routine("lapack", "dtrtri")
