"""Named tuples that compiled functions pass by address. Numba would pass every word of them."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed, lower_getattr_generic
from numba.extending import NativeValue, lower_builtin, models, register_model, typeof_impl, unbox

from lifecourse.numerics.plain import BORROWED


class Borrowed(types.NamedTuple):
    @property
    def contents(self) -> Any:
        return types.Tuple(self.types)


@register_model(Borrowed)
class _Address(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Borrowed) -> None:
        super().__init__(manager, kind, manager[kind.contents].get_value_type().as_pointer())


_typeof_tuple = typeof_impl.dispatch(tuple)


@typeof_impl.register(tuple)
def _typeof(value: tuple[object, ...], context: Any) -> Any:
    kind = _typeof_tuple(value, context)
    return Borrowed(kind.types, type(value)) if kind and type(value) in BORROWED else kind


@unbox(Borrowed)
def _unbox(kind: Borrowed, value: Any, unboxing: Any) -> Any:
    """The wrapper that Python calls holds the contents, and releases them after the kernel."""
    builder, native = unboxing.builder, unboxing.unbox(kind.contents, value)
    address = cgutils.alloca_once_value(builder, native.value)
    # LLVM is told that the contents never change, so it must not see where they were written.
    opaque = ir.FunctionType(address.type, [address.type])
    hidden = builder.asm(opaque, "", "=r,0,~{memory}", [address], side_effect=True)

    def release() -> None:
        if native.cleanup:
            native.cleanup()
        unboxing.context.nrt.decref(builder, kind.contents, builder.load(address))

    return NativeValue(hidden, native.is_error, release)


def _field(context: Any, builder: Any, kind: Borrowed, address: Any, place: int) -> Any:
    """Marked as constant memory, or a loop that writes to an array would reread it each time."""
    value, node = builder.load(cgutils.gep(builder, address, 0, place)), builder.module.add_metadata
    scope, number = node(["borrowed", node(["lifecourse"])]), ir.IntType(64)
    value.set_metadata("tbaa", node([scope, scope, number(0), number(1)]))
    return impl_ret_borrowed(context, builder, kind[place], value)


@lower_getattr_generic(Borrowed)
def _by_name(context: Any, builder: Any, kind: Borrowed, address: Any, name: str) -> Any:
    return _field(context, builder, kind, address, kind.fields.index(name))


@lower_builtin("static_getitem", Borrowed, types.IntegerLiteral)
def _by_place(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.args[0]
    return _field(context, builder, kind, values[0], values[1] % len(kind))
