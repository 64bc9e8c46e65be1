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
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def link_when_called(
    name: object, function: Callable[..., object], options: dict[str, Any]
) -> None:
    """Make calls to `name` in compiled code, with positional arguments, run `function`."""

    @cache
    def translate(arguments: tuple[Any, ...]) -> Any:
        flags, target = Flags(), cpu_target.target_context
        cpu_target.options.parse_as_flags(flags, options | {"nopython": True})
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        library = _TranslatedOnly(target.codegen(), function.__name__)
        return compile_extra(
            cpu_target.typing_context, target, function, arguments, None, flags, {}, library
        )

    class Template(AbstractTemplate):
        key = name

        def generic(self, arguments: tuple[Any, ...], keywords: object) -> Any:
            return translate(tuple(map(types.unliteral, arguments))).signature

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = translate(tuple(signature.args))
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, values)

    infer_global(name, types.Function(Template))
    lower_builtin(name, types.VarArg(types.Any))(lower)
