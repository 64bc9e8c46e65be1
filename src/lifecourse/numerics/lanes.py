"""Arithmetic on a row of numbers at once, for kernels that solve many tiny problems.

Loops over a 4 by 4 matrix are too short to vectorise, but the same entry of 32 such matrices
fills the processor's vector registers. A `Lanes` value is such a row. It takes + - * / with
other rows and with numbers, so the code reads like the maths for one matrix.
"""

import operator
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper

WIDTH = 32
CACHE_LINE = 64  # bytes; a load that straddles two takes twice as long

Lanes: TypeAlias = Any
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_compiled: Any = intrinsic


class _LanesType(types.Type):
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


@helper
def new_rows(count: int) -> Floats:
    """Uninitialised room for `count` rows."""
    room = np.empty(count * WIDTH + CACHE_LINE // 8)
    skipped = (CACHE_LINE - np.int64(room.ctypes.data) % CACHE_LINE) // 8
    return room[skipped : skipped + count * WIDTH]


def as_blocks(values: Floats) -> Floats:
    """Problems by entries, as blocks by entries by lanes. The last block is padded with zeros."""
    blocks, entries = -(-len(values) // WIDTH), values.shape[1]
    out = new_rows(blocks * entries).reshape(blocks, entries, WIDTH)
    padded = np.pad(values, ((0, blocks * WIDTH - len(values)), (0, 0)))
    out[:] = padded.reshape(blocks, WIDTH, entries).swapaxes(1, 2)
    return out


@_compiled
def load(_: Any, array: Any, row: Any) -> Any:
    """A row of a C-ordered array of rows. As everywhere in kernels, bounds are not checked."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=8, typ=_VECTOR)

    return (_LANES(array, types.intp), emit) if _holds_rows(array) else None


@_compiled
def store(_: Any, array: Any, row: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=8)
        return context.get_dummy_value()

    return (types.none(array, types.intp, _LANES), emit) if _holds_rows(array) else None


@_compiled
def repeated(_: Any, number: Any) -> Any:
    """The number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(builder, values[0])

    return _LANES(types.float64), emit


@_compiled
def total(_: Any, value: Any) -> Any:
    """The sum over lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType(), _VECTOR])
        name = f"llvm.vector.reduce.fadd.v{WIDTH}f64"
        reduce = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(reduce, [ir.DoubleType()(-0.0), values[0]], fastmath=("reassoc",))

    return types.float64(_LANES), emit


def _holds_rows(array: Any) -> bool:
    return isinstance(array, types.Array) and array.layout == "C" and array.dtype == types.float64


def _address(context: Any, builder: Any, kind: Any, array: Any, row: Any) -> Any:
    first = context.make_array(kind)(context, builder, array).data
    place = builder.gep(first, [builder.mul(row, row.type(WIDTH))])
    return builder.bitcast(place, _VECTOR.as_pointer())


def _spread(builder: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    first = builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _define(symbols: tuple[Any, ...], instruction: str) -> None:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sides = (_spread(builder, value) for value in values)
        return getattr(builder, instruction)(*sides, flags=("contract",))

    @_compiled
    def apply(_: Any, left: Any, right: Any) -> Any:
        return _LANES(left, right), emit

    def choose(left, right):  # type: ignore[no-untyped-def]
        if {left, right} in ({_LANES}, {_LANES, types.float64}):
            return lambda left, right: apply(left, right)

    for symbol in symbols:
        overload(symbol)(choose)


_define((operator.add, operator.iadd), "fadd")
_define((operator.sub, operator.isub), "fsub")
_define((operator.mul, operator.imul), "fmul")
_define((operator.truediv,), "fdiv")
