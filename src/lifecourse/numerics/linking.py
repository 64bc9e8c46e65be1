"""Calls between compiled functions, at a fraction of Numba's usual compile time.

Numba optimises every function and generates its machine code together with a fresh copy of all
that it calls, so a sampler's innermost code is processed once per level of nesting. Here a
callee is only translated; the kernel at the top optimises everything once.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite.binding import Linkage
from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, Flags, compile_extra
from numba.core.registry import cpu_target
from numba.core.runtime.context import NRTContext
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from lifecourse.numerics.plain import BORROWED

WRAPPER = "_ZN7cpython"  # how its name starts
FLAGS_HASH = hash(Flags())  # Numba works it out afresh each time, from the names alone


class _TranslatedOnly(JITCodeLibrary):
    def finalize(self) -> None:
        self._finalized = True
        for function in self._final_module.functions:  # or Numba would keep a copy to do this to
            if not function.is_declaration and function.linkage == Linkage.external:
                function.linkage = Linkage.linkonce_odr

    def _optimize_functions(self, module: Any) -> None:
        """As Numba's does, which sets up its passes even for what is only declared."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    def with_callees(self) -> list[Any]:
        return _callers_first([self, *self._linking_libraries])


def _callers_first(libraries: list[Any]) -> list[Any]:
    """Each at its last mention. LLVM drops a callee that is linked before anything calls it."""
    return list(dict.fromkeys(reversed(libraries)))[::-1]


class _Whole(JITCodeLibrary):
    """A kernel with all its callees. Made private, they lose the arguments that they never read.

    Internal linkage would not do: it keeps their names, which other compiled code would then call.
    """

    def finalize(self) -> None:
        self._linking_libraries: list[Any] = _callers_first(self._linking_libraries)
        super().finalize()

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.private
        super()._optimize_final_module()


class KernelCompiler(Compiler):
    def __init__(self, typing: Any, target: Any, _: Any, *rest: Any) -> None:
        library = _Whole(target.codegen(), "kernel")
        library.enable_object_caching()
        super().__init__(typing, target, library, *rest)


class _Flags(Flags):
    """Numba compares flags at every operation that it compiles, and is slow to."""

    def __hash__(self) -> int:
        return FLAGS_HASH

    def __eq__(self, other: Any) -> bool:
        return bool(self._values == other._values)


def link_when_called(
    name: object, function: Callable[..., object], options: dict[str, Any], on: Callable[[], bool]
) -> None:
    """While `on()`, compiled calls to `name`, with positional arguments, run `function`."""

    @cache
    def translate(arguments: tuple[Any, ...]) -> Any:
        flags: Any = _Flags()
        target = cpu_target.target_context
        cpu_target.options.parse_as_flags(flags, options | {"nopython": True})
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        library = _TranslatedOnly(target.codegen(), function.__name__)
        typing = cpu_target.typing_context
        result = compile_extra(typing, target, function, arguments, None, flags, {}, library)
        returned = result.signature.return_type
        if returned == types.none or _owners(returned):  # so it has loops, which are slow to copy
            library.get_function(result.fndesc.llvm_func_name).add_function_attribute("noinline")
        return result.signature, result.fndesc, library  # the rest would only hold memory

    class Template(AbstractTemplate):
        key = name

        def generic(self, arguments: tuple[Any, ...], keywords: object) -> Any:
            return translate(tuple(map(types.unliteral, arguments)))[0] if on() else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _, descriptor, library = translate(tuple(signature.args))
        context.add_linking_libs(library.with_callees())
        if not _owners(signature.return_type):
            values = [_lent(builder, *each) for each in zip(signature.args, values, strict=True)]
        return context.call_internal(builder, descriptor, signature, values)

    infer_global(name, types.Function(Template))
    lower_builtin(name, types.VarArg(types.Any))(lower)


def _counted(nrt: Any, builder: Any, kind: Any, value: Any) -> Any:
    """The owners whose references are counted. Only the wrapper that Python calls counts all."""
    lent = getattr(kind, "instance_class", None) in BORROWED
    if lent and not builder.function.name.startswith(WRAPPER):
        return []
    if isinstance(kind, types.Array):  # Numba would take the whole array apart to find it
        return [(kind, builder.extract_value(value, 0))]
    return _all_counted(nrt, builder, kind, value)


_all_counted, NRTContext.get_meminfos = NRTContext.get_meminfos, _counted  # type: ignore[method-assign]


def _owners(kind: Any) -> list[list[int]]:
    """Where a value of this type points to the owners of its arrays and generators."""
    if isinstance(kind, types.BaseTuple):
        items: Any = kind
        return [[place, *path] for place, item in enumerate(items) for path in _owners(item)]
    if isinstance(kind, types.NumPyRandomGeneratorType):
        return [[1]]
    return [[0]] if isinstance(kind, types.Array) else []


def _lent(builder: Any, kind: Any, value: Any) -> Any:
    """The value with its owners blanked, which skips their atomic reference counts.

    That is safe when the callee returns no array, as the caller outlives every use.
    """
    for path in _owners(kind):
        value = builder.insert_value(value, builder.extract_value(value, path).type(None), path)
    return value
