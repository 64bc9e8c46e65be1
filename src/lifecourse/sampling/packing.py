"""Work as bytes, with any functions of the user's script that it needs."""

import io
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import cloudpickle

CACHED = type(cache(len))


def packed(value: object) -> bytes:
    """For `pickle.loads`, in another process."""
    with io.BytesIO() as file:
        _Packer(file).dump(value)
        return file.getvalue()


class _Packer(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A cached function would go by its name alone, which no worker knows for a script's."""
        if type(value) is CACHED and value.__module__ == "__main__":
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _cached(function: Callable[..., object], parameters: dict[str, Any]) -> object:
    return lru_cache(**parameters)(function)
