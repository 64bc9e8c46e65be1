"""Arithmetic on a row of numbers at once, for kernels that solve many tiny problems.

Loops over a 4 by 4 matrix are too short to vectorise, but the same entry of 32 such matrices
fills the processor's vector registers. A `Lanes` value is such a row. It takes + - * / with
other rows and with numbers, so the code reads like the maths for one matrix. A row in single
precision is twice as quick, and makes single whatever it meets.
"""

import operator
from collections.abc import Callable, Sized
from typing import Any, TypeAlias, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_cast, models, overload, register_model

from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
from lifecourse.numerics.plain import CACHE_LINE, compiled_as

WIDTH = 32
Lanes: TypeAlias = Any


class _LanesType(types.Type):
    def __init__(self, number: Any, element: Any, width: int = WIDTH) -> None:
        super().__init__(f"Lanes({number}, {width})")
        self.number, self.vector = number, ir.VectorType(element, width)

    def unify(self, context: Any, other: Any) -> Any:
        return _SINGLE if isinstance(other, _LanesType) else None


_SINGLE = _LanesType(types.float32, ir.FloatType())
_DOUBLE = _LanesType(types.float64, ir.DoubleType())
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))


@helper
def new_rows(count: int, like: Floats) -> Floats:
    """Uninitialised room for `count` rows, in the precision of `like`."""
    room = np.empty(count * WIDTH + CACHE_LINE // like.itemsize, like.dtype)
    skipped = (CACHE_LINE - np.int64(room.ctypes.data) % CACHE_LINE) // like.itemsize
    return room[skipped : skipped + count * WIDTH]


def _local_rows(_: Any, sized: types.Type, counts: Any, like: Any) -> Any:
    kind = types.Array(like.dtype, 1, "C")

    def on_heap(context: Any, builder: ir.IRBuilder, count: Any, array: Any) -> ir.Value:
        function = context.typing_context.resolve_value_type(new_rows)
        call = function.get_call_type(context.typing_context, (types.intp, like), {})
        return context.get_function(function, call)(builder, (count, array))

    def on_stack(context: Any, builder: ir.IRBuilder, count: Any, _: Any) -> ir.Value:
        room, rows = builder.alloca(_row_of(like).vector, count), context.make_array(kind)
        room.align, size = CACHE_LINE, count.type(like.dtype.bitwidth // 8)
        rows, length = rows(context, builder), builder.mul(count, count.type(WIDTH))
        data = builder.bitcast(room, rows.data.type)
        context.populate_array(
            rows, data=data, shape=[length], strides=[size], itemsize=size, meminfo=None
        )
        return rows._getvalue()

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        make = on_stack if isinstance(sized, types.BaseTuple) else on_heap
        each = cgutils.unpack_tuple(builder, values[1])
        return cgutils.pack_array(builder, [make(context, builder, n, values[2]) for n in each])

    return types.UniTuple(kind, len(counts))(sized, counts, like), emit


@compiled_as(_local_rows)
def local_rows(sized: Sized, counts: tuple[int, ...], like: Floats) -> tuple[Floats, ...]:
    """`new_rows` for each count, which the caller must not return.

    If `sized` is a tuple, whose length settles the counts, they can stay in registers.
    """
    return tuple(new_rows(count, like) for count in counts)


def as_blocks(values: Floats) -> Floats:
    """Problems by entries, as blocks by entries by lanes. The last block is padded with zeros."""
    blocks, entries = -(-len(values) // WIDTH), values.shape[1]
    padded = np.pad(values.astype(float), ((0, blocks * WIDTH - len(values)), (0, 0)))
    out = new_rows(blocks * entries, padded).reshape(blocks, entries, WIDTH)
    out[:] = padded.reshape(blocks, WIDTH, entries).swapaxes(1, 2)
    return out


class _PlainLanes(np.ndarray[Any, Any]):
    """A row in plain Python. Like a number, it is never changed in place."""

    def _refuse(self, other: object) -> Any:
        return NotImplemented

    __iadd__ = __isub__ = __imul__ = _refuse


def _load(_: Any, array: types.Type, row: types.Type) -> Any:
    kind = _row_of(array)

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        return builder.load(_address(context, builder, array, *values), align=4, typ=kind.vector)

    return kind and (kind(array, types.intp), emit)


@compiled_as(_load)
def load(array: Floats, row: int) -> Lanes:
    """A row of a C-ordered array of rows. As everywhere in kernels, bounds are not checked."""
    return array.reshape(-1, WIDTH)[row].copy().view(_PlainLanes)


def _store(_: Any, array: types.Type, row: types.Type, value: types.Type) -> Any:
    kind = _row_of(array)

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        converted = _convert(context, builder, value, kind, values[2])
        builder.store(converted, _address(context, builder, array, *values[:2]), align=4)
        return context.get_dummy_value()

    return kind and (types.none(array, types.intp, value), emit)


@compiled_as(_store)
def store(array: Floats, row: int, value: Lanes) -> None:
    array.reshape(-1, WIDTH)[row] = value


def part_loader(width: int) -> Callable[[Floats, int, int], Lanes]:
    """Rows narrower than `WIDTH` mix only with numbers and with their own kind."""
    kind = _LanesType(types.float64, ir.DoubleType(), width)

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        arguments = *_part(context, builder, kind, signature.args[0], *values), kind.vector(None)
        return _masked(builder, "load", kind, arguments)

    def typed(_: Any, array: types.Type, start: types.Type, count: types.Type) -> Any:
        return (kind(array, types.intp, types.intp), emit) if _row_of(array) == _DOUBLE else None

    @compiled_as(typed)
    def load_part(array: Floats, start: int, count: int) -> Lanes:
        """Up to `count` numbers from any place in a C-ordered array of doubles, and then zeros."""
        part = array.reshape(-1)[start : start + min(count, width)]
        return np.pad(part, (0, width - part.size)).view(_PlainLanes)

    return load_part


load_part = part_loader(WIDTH)


def _store_part(_: Any, array: types.Type, start: types.Type, count: types.Type, value: Any) -> Any:
    kind = value if getattr(value, "number", None) == types.float64 else _DOUBLE

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        address, *rest = _part(context, builder, kind, array, *values[:3])
        whole = builder.icmp_signed(">=", values[2], values[2].type(kind.vector.count))
        with builder.if_else(whole) as (all_lanes, some_lanes):
            with all_lanes:  # without AVX-512, a masked store is slow
                builder.store(values[3], address, align=8)
            with some_lanes:
                _masked(builder, "store", kind, (values[3], address, *rest))
        return context.get_dummy_value()

    signature = types.none(array, types.intp, types.intp, kind)
    return (signature, emit) if _row_of(array) == _DOUBLE else None


@compiled_as(_store_part)
def store_part(array: Floats, start: int, count: int, value: Lanes) -> None:
    array.reshape(-1)[start : start + min(count, value.size)] = value[:count]


def _part(
    context: Any, builder: ir.IRBuilder, row: Any, kind: Any, array: Any, start: Any, count: Any
) -> tuple[Any, ...]:
    """Its address, its alignment, and which lanes it has."""
    place = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    lanes = ir.VectorType(count.type, row.vector.count)(list(range(row.vector.count)))
    inside = builder.icmp_signed("<", lanes, _in_every_lane(builder, count, row.vector.count))
    return builder.bitcast(place, row.vector.as_pointer()), ir.IntType(32)(8), inside


def _masked(builder: ir.IRBuilder, action: str, row: Any, arguments: tuple[Any, ...]) -> Any:
    returned = row.vector if action == "load" else ir.VoidType()
    kind = ir.FunctionType(returned, [each.type for each in arguments])
    name = f"llvm.masked.{action}.v{row.vector.count}f64.p0"
    return builder.call(builder.module.declare_intrinsic(name, (), kind), arguments)


def _repeated(_: Any, number: types.Type) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        return _convert(context, builder, number, _DOUBLE, values[0])

    return _DOUBLE(number), emit


@compiled_as(_repeated)
def repeated(number: float) -> Lanes:
    """The number in every lane."""
    return np.full(WIDTH, number, float).view(_PlainLanes)


def _total(_: Any, value: types.Type) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType(), _DOUBLE.vector])
        reduce = builder.module.declare_intrinsic(f"llvm.vector.reduce.fadd.v{WIDTH}f64", (), kind)
        return builder.call(reduce, [ir.DoubleType()(-0.0), values[0]], fastmath=("reassoc",))

    return (types.float64(value), emit) if value == _DOUBLE else None


@compiled_as(_total)
def total(value: Lanes) -> float:
    """The sum over lanes."""
    return cast(float, np.asarray(value).sum())


def _row_of(array: Any) -> Any:
    if isinstance(array, types.Array) and array.layout == "C":
        return {types.float32: _SINGLE, types.float64: _DOUBLE}.get(array.dtype)
    return None


def _address(context: Any, builder: ir.IRBuilder, kind: Any, array: Any, row: Any) -> Any:
    first = context.make_array(kind)(context, builder, array).data
    place = builder.gep(first, [builder.mul(row, row.type(WIDTH))])
    return builder.bitcast(place, _row_of(kind).vector.as_pointer())


@lower_cast(_LanesType, _LanesType)
def _convert(context: Any, builder: ir.IRBuilder, source: Any, target: Any, value: Any) -> Any:
    """A row or a number, as a row of the type `target`."""
    if isinstance(source, _LanesType):
        return (builder.fptrunc if target == _SINGLE else builder.fpext)(value, target.vector)
    number = context.cast(builder, value, source, target.number)
    return _in_every_lane(builder, number, target.vector.count)


def _in_every_lane(builder: ir.IRBuilder, number: Any, width: int) -> Any:
    empty = ir.VectorType(number.type, width)(None)
    first = builder.insert_element(empty, number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), width)(None))


def _define(symbols: tuple[Any, ...], instruction: str) -> None:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        sides = (
            _convert(context, builder, kind, signature.return_type, value)
            for kind, value in zip(signature.args, values, strict=True)
        )
        return getattr(builder, instruction)(*sides, flags=("contract",))

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        row = left if isinstance(left, _LanesType) else right
        return (_SINGLE if right == _SINGLE else row)(left, right), emit

    def choose(left, right):  # type: ignore[no-untyped-def]
        if isinstance(left, _LanesType) or isinstance(right, _LanesType):
            return lambda left, right: apply(left, right)

    for symbol in symbols:
        overload(symbol)(choose)


_define((operator.add, operator.iadd), "fadd")
_define((operator.sub, operator.isub), "fsub")
_define((operator.mul, operator.imul), "fmul")
_define((operator.truediv,), "fdiv")
