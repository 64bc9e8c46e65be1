"""The decorators that compile code, and the folder where compiled code is kept.

There are three ways to run a kernel. Usually `linking.py` and `cache.py` compile and keep it,
through Numba's internals. If those are not as expected, Numba's public interface does the same,
more slowly. Under NUMBA_DISABLE_JIT=1 it runs in plain Python, for a debugger to step through.
"""

import gc
import hashlib
import tempfile
import threading
import warnings
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from filelock import FileLock
from numba.extending import overload
from platformdirs import user_cache_path

from lifecourse.numerics.plain import BORROWED, INLINED, UNCOMPILED, in_plain_python

CONFIG: Any = numba.config
Routine = Callable[..., object]
Function = TypeVar("Function", bound=Routine)
Kind = TypeVar("Kind", bound=type)
NEWEST_TESTED = (0, 68)  # a later Numba might change its internals in ways that raise no error

# Sums may be reordered, so loops vectorise. NaN and infinity keep their meaning: samplers
# rely on them to reject a failed proposal.
OPTIONS: Any = {
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "error_model": "numpy",
}


class InternalsError(Exception):
    """A kernel could not be compiled or loaded through Numba's internals."""


class _Compiler:
    """Compiles through Numba's internals until they first fail, and then without them."""

    def __init__(self) -> None:
        self.internals = numba.version_info.short <= NEWEST_TESTED
        self._callees: dict[Routine, Routine] = {}
        self._dispatchers: dict[tuple[object, bool], Routine] = {}
        self._lock = threading.RLock()

    def declare(self, name: Routine, function: Routine) -> None:
        """Make calls to `name` in compiled code run `function`."""
        if not self.internals:
            overload(name, jit_options=OPTIONS, strict=False)(lambda *_: function)
            return
        self._callees[name] = function
        try:
            from lifecourse.numerics.linking import link_when_called

            link_when_called(name, function, OPTIONS, lambda: self.internals)
        except Exception:
            self._give_up_internals()

    def call(self, function: Routine, arguments: tuple[object, ...]) -> object:
        try:
            return self._dispatcher(function)(*arguments)
        except InternalsError as error:
            cause = repr(error.__cause__)
        self._give_up_internals()
        result = self._dispatcher(function)(*arguments)  # raises if the kernel was at fault
        warnings.warn(f"Compiling will be slower, after {cause}", RuntimeWarning, stacklevel=2)
        return result

    def _give_up_internals(self) -> None:
        with self._lock:
            self.internals = False
            while self._callees:
                self.declare(*self._callees.popitem())

    def _dispatcher(self, function: Routine) -> Routine:
        with self._lock:
            key = function, self.internals
            if key not in self._dispatchers:
                self._dispatchers[key] = _new_dispatcher(*key)
            return self._dispatchers[key]


def _new_dispatcher(function: Routine, internals: bool) -> Routine:
    folder = cache_folder(method_of(function.__module__))
    options = OPTIONS | {"nogil": True}
    users_folder = CONFIG.CACHE_DIR
    try:
        if not internals:  # whose files are of another format
            CONFIG.CACHE_DIR = str(folder / "public") if folder else ""
            return cast(Routine, numba.njit(cache=bool(folder), **options)(function))
        CONFIG.CACHE_DIR = str(folder or "")
        return _through_internals(function, options, folder)
    finally:
        CONFIG.CACHE_DIR = users_folder


def _through_internals(function: Routine, options: dict[str, Any], folder: Path | None) -> Routine:
    try:
        from lifecourse.numerics.cache import KernelCache
        from lifecourse.numerics.linking import KernelCompiler

        options = options | {"no_cfunc_wrapper": True, "pipeline_class": KernelCompiler}
        dispatcher = numba.njit(**options)(function)
        if folder:
            dispatcher._cache = KernelCache(function)
        compile_alone = dispatcher.compile
    except Exception as error:
        raise InternalsError from error

    def compile_in_turn(signature: object) -> object:
        """One process compiles, and the rest load its work."""
        with ExitStack() as held:
            if folder:
                lock = FileLock(folder / f"{function.__module__}.{function.__name__}.lock")
                with suppress(OSError):
                    held.enter_context(lock)
            held.callback(gc.set_threshold, *gc.get_threshold())
            gc.set_threshold(0)  # the garbage collector would take a fifth of the time
            try:
                return compile_alone(signature)
            except Exception as error:
                raise InternalsError from error

    dispatcher.compile = compile_in_turn
    return cast(Routine, dispatcher)


COMPILER = _Compiler()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    if UNCOMPILED:
        return in_plain_python(function)

    @wraps(function)
    def entry(*arguments: object) -> object:
        return COMPILER.call(function, arguments)

    COMPILER.declare(entry, function)
    return cast(Function, entry)


def helper(function: Function) -> Function:
    """Mark a function that only compiled code calls. It is compiled as part of each kernel."""
    if UNCOMPILED:
        in_plain_python(function)
    else:
        COMPILER.declare(function, function)
    return function


def inlined(function: Function) -> Function:
    """A helper that is copied into its callers, so that `local_rows` can stay in registers."""
    INLINED.add(function)
    return helper(function)


def borrowed(kind: Kind) -> Kind:
    """Mark a named tuple that only Python makes, so that its arrays outlive any kernel's call.

    Compiled code passes it by address, and may read its fields but not slice or return it.
    """
    BORROWED.add(kind)
    return kind


def method_of(module: str) -> str:
    """The method whose package holds this module; empty for the layers that methods share."""
    return module.partition(".methods.")[2].partition(".")[0]


@cache
def cache_folder(method: str) -> Path | None:
    """A writable folder for this version of the kernels, or None to run uncached.

    Numba checks only a kernel's own file for changes, and would run stale copies of the
    helpers it calls. Naming the folder after all the sources that they can be in rules that out.
    """
    root = Path(CONFIG.CACHE_DIR or user_cache_path("lifecourse"))
    digest = source_digest(Path(__file__).parents[1], method)
    folder = root / f"kernels-{digest}-{numba.__version__}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder


def source_digest(package: Path, method: str = "") -> str:
    """A hash of the shared modules, and this method's, that use Numba or these decorators."""
    sources = (
        path.read_bytes()
        for path in sorted(package.rglob("*.py"))
        if method_of(".".join(path.relative_to(package.parent).parts)) in ("", method)
    )
    compiled = [source for source in sources if b"numba" in source or b"numerics.jit" in source]
    return hashlib.sha256(b"".join(compiled)).hexdigest()[:16]
