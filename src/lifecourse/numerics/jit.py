"""The two decorators that compile code, and the folder where compiled code is kept."""

import hashlib
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from filelock import FileLock
from platformdirs import user_cache_path

from lifecourse.numerics.cache import KernelCache
from lifecourse.numerics.linking import KernelCompiler, link_when_called

CONFIG: Any = numba.config
Function = TypeVar("Function", bound=Callable[..., object])

# Sums may be reordered, so loops vectorise. NaN and infinity keep their meaning: samplers
# rely on them to reject a failed proposal.
OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "error_model": "numpy",
}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    folder = cache_folder(method_of(function.__module__))
    users_folder, CONFIG.CACHE_DIR = CONFIG.CACHE_DIR, str(folder or "")
    try:
        options: dict[str, Any] = OPTIONS | {
            "nogil": True,
            "no_cfunc_wrapper": True,
            "pipeline_class": KernelCompiler,
        }
        compiled = numba.njit(**options)(function)
        if folder:
            compiled._cache = KernelCache(function)
    finally:
        CONFIG.CACHE_DIR = users_folder

    @wraps(function)
    def entry(*arguments: object) -> object:
        if folder and not compiled.signatures:
            # One process compiles, and the rest load its work.
            lock = FileLock(folder / f"{function.__module__}.{function.__name__}.lock")
            with suppress(OSError), lock:
                compiled.compile(tuple(map(numba.typeof, arguments)))
        return compiled(*arguments)

    link_when_called(entry, function, OPTIONS)
    return cast(Function, entry)


def helper(function: Function) -> Function:
    """Mark a function that only compiled code calls. It is compiled as part of each kernel."""
    link_when_called(function, function, OPTIONS)
    return function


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
