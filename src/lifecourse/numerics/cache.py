"""Numba's cache of compiled code, made so that a damaged file or a full disk costs only time."""

import pickle
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile


class KernelCache(FunctionCache):
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        impl: Any = self._impl
        stamp = impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, impl.filename_base, stamp)


class _CheckedFiles(IndexDataCacheFile):
    """Each file is checked before it is read, as damaged machine code would crash or mislead."""

    def load(self, key: Any) -> Any:
        # If a save was cut short, the index may name a file that holds another signature's code.
        saved_key, data = super().load(key) or (None, None)
        return data if saved_key == key else None

    def save(self, key: Any, data: Any) -> None:
        with suppress(OSError):
            super().save(key, (key, data))

    def _load_index(self) -> Any:
        stamp, overloads = self._load_data(self._index_name) or (None, {})
        return overloads if stamp == self._source_stamp else {}

    def _save_index(self, overloads: Any) -> None:
        self._save_data(self._index_name, (self._source_stamp, overloads))

    def _dump(self, obj: Any) -> bytes:
        return zlib.compress(super()._dump(obj), level=0)  # which only adds a checksum

    def _load_data(self, name: str) -> Any:
        try:
            return pickle.loads(zlib.decompress(Path(self._data_path(name)).read_bytes()))
        except (OSError, zlib.error):
            return None
