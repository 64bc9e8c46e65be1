"""A hash of some work's inputs, so that saved work is reused only if none has changed."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cache, partial
from inspect import unwrap
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lifecourse.sampling.packing import packed


def fingerprint(*inputs: Any) -> str:
    """It covers lifecourse's own code too."""
    digest = hashlib.sha256(_own_code())
    for part in _parts(inputs):
        digest.update(len(part).to_bytes(8))
        digest.update(part)
    return digest.hexdigest()


def _parts(value: Any) -> Iterator[Any]:
    """Contents, not pickles, which differ with how equal objects happened to be built."""
    yield type(value).__qualname__.encode()
    if isinstance(value, np.ndarray) and value.dtype != object:
        yield f"{value.dtype}{value.shape}".encode()
        yield np.ascontiguousarray(value).reshape(-1).view(np.uint8)
        return
    if value is None or isinstance(
        value, str | int | float | range | Path | Exception | np.generic
    ):
        yield repr(value).encode()
        return
    members: Any
    if isinstance(value, pd.DataFrame):
        members = [list(value.columns), *(column for _, column in value.items())]
    elif isinstance(value, pd.Series):
        levels = list(value.cat.categories) if value.dtype == "category" else str(value.dtype)
        members = [levels, pd.util.hash_pandas_object(value, index=False).to_numpy()]
    elif is_dataclass(value) and not isinstance(value, type):
        members = [getattr(value, each.name) for each in fields(value)]
    elif isinstance(value, partial):
        members = value.func, value.args, value.keywords
    elif isinstance(value, Mapping):
        members = list(value.items())
    elif isinstance(value, list | tuple | set | frozenset | np.ndarray):
        members = sorted(value) if isinstance(value, set | frozenset) else list(value)
    else:
        yield packed(value)
        # An importable function is pickled by its name alone.
        source = Path(getattr(getattr(unwrap(value), "__code__", None), "co_filename", ""))
        yield source.read_bytes() if value.__module__ != "__main__" and source.is_file() else b""
        return
    yield str(len(members)).encode()
    for member in members:
        yield from _parts(member)


@cache
def _own_code() -> bytes:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()
