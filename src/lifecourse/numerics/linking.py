"""Calls between compiled functions, at a fraction of Numba's usual compile time.

Numba optimises every function and generates its machine code together with a fresh copy of all
that it calls, so a sampler's innermost code is processed once per level of nesting. Here a
callee is only translated; the kernel at the top optimises everything once.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

from llvmlite.binding import Linkage, create_new_function_pass_manager
from numba import types
from numba.core.base import BaseContext
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Flags, compile_extra
from numba.core.cpu import CPUContext
from numba.core.postproc import PostProcessor, VariableLifetime
from numba.core.registry import cpu_target
from numba.core.runtime.context import NRTContext
from numba.core.transforms import canonicalize_cfg
from numba.core.types.functions import BaseFunction
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

import lifecourse.numerics.borrowing  # noqa: F401
from lifecourse.numerics.lowering import TerseCompiler, call_tersely
from lifecourse.numerics.plain import CACHE_LINE, INLINED

WRAPPER = "_ZN7cpython"  # how the name of the function that Python calls starts
_post_process = PostProcessor.run
FLAGS_HASH = hash(Flags())  # Numba works it out afresh each time, from the names alone


class _Tidied(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Only enough to shrink each one. Numba's full passes run again on the whole kernel."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes = create_new_function_pass_manager()
                passes.add_sroa_pass()
                passes.add_simplify_cfg_pass()
                passes.add_instruction_combine_pass()
                passes.add_refprune_pass()
                passes.run(function, self._codegen._pass_builder())


class _TranslatedOnly(_Tidied):
    def finalize(self) -> None:
        self._finalized = True
        for function in self._final_module.functions:  # or Numba would keep a copy to do this to
            if not function.is_declaration and function.linkage == Linkage.external:
                function.linkage = Linkage.linkonce_odr

    def with_callees(self) -> list[Any]:
        return _callers_first([self, *self._linking_libraries])


def _callers_first(libraries: list[Any]) -> list[Any]:
    """Each at its last mention. LLVM drops a callee that is linked before anything calls it."""
    return list(dict.fromkeys(reversed(libraries)))[::-1]


class _Whole(_Tidied):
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
            elif function.name.startswith(WRAPPER):  # long, and its time goes to Python's API
                function.add_function_attribute("noinline")
                function.add_function_attribute("optnone")
        passes, builder = self._codegen._module_pass_manager()  # `_Tidied` did Numba's first round
        passes.run(self._final_module, builder)


class KernelCompiler(TerseCompiler):
    def __init__(self, typing: Any, target: Any, _: Any, *rest: Any) -> None:
        library = _Whole(target.codegen(), "kernel")
        library.enable_object_caching()
        super().__init__(typing, target, library, *rest)

    def compile_extra(self, function: Any) -> Any:
        with (
            _remembering(BaseFunction, "get_call_type"),
            _remembering(BaseContext, "get_abi_sizeof"),
            _remembering(CPUContext, "load_additional_registries"),
            _replacing(PostProcessor, "run", _tidy_blocks),
        ):
            return super().compile_extra(function)


def _remembering(kind: type, name: str) -> AbstractContextManager[None]:
    """Numba asks the same questions thousands of times."""
    ask, answers = getattr(kind, name), {}

    def ask_once(*arguments: Any) -> Any:
        key = tuple(map(_hashable, arguments))
        if key not in answers:
            answers[key] = ask(*arguments)
        return answers[key]

    return _replacing(kind, name, ask_once)


@contextmanager
def _replacing(kind: type, name: str, method: Callable[..., object]) -> Iterator[None]:
    """Numba's lock keeps other code out meanwhile."""
    original = getattr(kind, name)
    setattr(kind, name, method)
    try:
        yield
    finally:
        setattr(kind, name, original)


def _tidy_blocks(processor: Any, emit_dels: bool = False, extend_lifetimes: bool = False) -> None:
    """Numba works out the variables' lifetimes after most passes, but only the last needs them."""
    function = processor.func_ir
    if emit_dels or function.is_generator:
        _post_process(processor, emit_dels, extend_lifetimes)
    else:
        function.blocks, function.generator_info = canonicalize_cfg(function.blocks), None
        function.variable_lifetime = VariableLifetime(function.blocks)  # which is lazy


def _hashable(value: Any) -> Any:
    if isinstance(value, dict):
        return tuple(value.items())
    return tuple(value) if isinstance(value, list) else value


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
        result = compile_extra(
            typing, target, function, arguments, None, flags, {}, library, TerseCompiler
        )
        returned = result.signature.return_type
        translated = library.get_function(result.fndesc.llvm_func_name)
        if function in INLINED:
            translated.add_function_attribute("alwaysinline")
        elif returned == types.none or _has_array(returned):  # so it has loops, slow to copy
            translated.add_function_attribute("noinline")
        return result.signature, result.fndesc, library  # the rest would only hold memory

    class Template(AbstractTemplate):
        key = name

        def generic(self, arguments: tuple[Any, ...], keywords: object) -> Any:
            return translate(tuple(map(types.unliteral, arguments)))[0] if on() else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _, descriptor, library = translate(tuple(signature.args))
        context.add_linking_libs(library.with_callees())
        return call_tersely(context, builder, descriptor, signature, values)

    infer_global(name, types.Function(Template))
    lower_builtin(name, types.VarArg(types.Any))(lower)


def _counted(nrt: Any, builder: Any, kind: Any, value: Any) -> Any:
    """The owners whose references are counted."""
    if isinstance(kind, types.Array):  # Numba would take the whole array apart to find it
        return [(kind, builder.extract_value(value, 0))]
    return _all_counted(nrt, builder, kind, value)


_all_counted, NRTContext.get_meminfos = NRTContext.get_meminfos, _counted  # type: ignore[method-assign]
cpu_target.target_context.get_preferred_array_alignment = lambda _: CACHE_LINE


def _has_array(kind: Any) -> bool:
    items: Any = kind if isinstance(kind, types.BaseTuple) else ()
    return isinstance(kind, types.Array) or any(map(_has_array, items))
