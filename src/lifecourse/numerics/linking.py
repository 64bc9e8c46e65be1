"""Calls between compiled functions, at a fraction of Numba's usual compile time.

Numba optimises every function and generates its machine code together with a fresh copy of all
that it calls, so a sampler's innermost code is processed once per level of nesting. Here a
callee is only translated; the kernel at the top optimises everything once.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Flags, compile_extra
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin


class _TranslatedOnly(JITCodeLibrary):
    def finalize(self) -> None:
        self._finalized = True

    def with_callees(self) -> list[Any]:
        return list(dict.fromkeys([self, *self._linking_libraries]))


def link_when_called(
    name: object, function: Callable[..., object], options: dict[str, Any]
) -> None:
    """Make calls to `name` in compiled code, with positional arguments, run `function`."""

    @cache
    def translate(arguments: tuple[Any, ...]) -> Any:
        flags: Any = Flags()
        target = cpu_target.target_context
        cpu_target.options.parse_as_flags(flags, options | {"nopython": True})
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        library = _TranslatedOnly(target.codegen(), function.__name__)
        typing = cpu_target.typing_context
        result = compile_extra(typing, target, function, arguments, None, flags, {}, library)
        return result.signature, result.fndesc, library  # the rest would only hold memory

    class Template(AbstractTemplate):
        key = name

        def generic(self, arguments: tuple[Any, ...], keywords: object) -> Any:
            return translate(tuple(map(types.unliteral, arguments)))[0]

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _, descriptor, library = translate(tuple(signature.args))
        context.add_linking_libs(library.with_callees())
        if not _array_paths(signature.return_type):
            values = [_lent(builder, *each) for each in zip(signature.args, values, strict=True)]
        return context.call_internal(builder, descriptor, signature, values)

    infer_global(name, types.Function(Template))
    lower_builtin(name, types.VarArg(types.Any))(lower)


def _array_paths(kind: Any) -> list[list[int]]:
    """Where the arrays are within a value of this type."""
    if isinstance(kind, types.BaseTuple):
        items: Any = kind
        return [[place, *path] for place, item in enumerate(items) for path in _array_paths(item)]
    return [[]] if isinstance(kind, types.Array) else []


def _lent(builder: Any, kind: Any, value: Any) -> Any:
    """The value with its arrays' owners blanked, which skips their atomic reference counts.

    That is safe when the callee returns no array, as the caller outlives every use.
    """
    for path in _array_paths(kind):
        value = builder.insert_value(
            value, builder.extract_value(value, [*path, 0]).type(None), [*path, 0]
        )
    return value
