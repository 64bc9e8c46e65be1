"""A long run's state, saved now and then so that the run can go on after it is killed."""

import io
import pickle
import time
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lifecourse.errors import InputError
from lifecourse.sampling.fingerprint import fingerprint

INTERVAL = 30.0  # seconds
LARGE = 1_000_000  # bytes
FERNET = b"gAAAAA"  # how every such file starts


@dataclass
class Checkpoint:
    path: Path
    inputs: Any  # all that decides the draws

    def __post_init__(self) -> None:
        if self.path.is_dir() or (self.path.exists() and not _is_sealed(self.path)):
            raise InputError(f"{self.path} is not a checkpoint, and would be lost. Choose another.")

    def open(self, sampler: Any) -> Any:
        """The saved state, or None. `sampler`, which must be new, becomes as it was then.

        Its data are not saved: large arrays that have not changed are found again in it.
        """
        self._sampler, self._data = sampler, _large_parts(sampler)
        self._checksums, self._due = list(map(_checksum, self._data)), time.monotonic() + INTERVAL
        if not self.path.exists():
            return None
        from lifecourse.sampling.vault import read_encrypted

        if (contents := read_encrypted(self.path, self._fingerprint)) is None:
            return None
        checksums, state = pickle.loads(contents)
        if checksums != self._checksums:
            return None
        known = [*self._data, sampler]

        class Reader(pickle.Unpickler):
            def persistent_load(self, place: int) -> Any:
                return known[place]

        attributes, state = Reader(io.BytesIO(state)).load()
        vars(sampler).update(attributes)
        return state

    def offer(self, state: Any) -> None:
        """Save, if it is time to."""
        if (start := time.monotonic()) < self._due:
            return
        from lifecourse.sampling.vault import write_encrypted

        places = {id(self._sampler): -1}
        for place, part in enumerate(self._data):
            if _checksum(part) == self._checksums[place]:
                places[id(part)] = place

        class Writer(pickle.Pickler):
            def persistent_id(self, value: Any) -> int | None:
                return places.get(id(value))

        buffer = io.BytesIO()
        Writer(buffer).dump((vars(self._sampler), state))
        write_encrypted(
            self.path, pickle.dumps((self._checksums, buffer.getvalue())), self._fingerprint
        )
        self._due = time.monotonic() + INTERVAL * max(1.0, time.monotonic() - start)

    @cached_property
    def _fingerprint(self) -> str:
        return fingerprint(self.inputs)


def _is_sealed(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(FERNET)) == FERNET


def _large_parts(root: Any) -> list[Any]:
    found: dict[int, Any] = {}

    class Finder(pickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            if isinstance(value, pd.DataFrame) or (
                isinstance(value, np.ndarray) and value.nbytes > LARGE and value.dtype != object
            ):
                found[id(value)] = value
                return 0
            return None

    Finder(io.BytesIO()).dump(root)
    return list(found.values())


def _checksum(part: Any) -> Any:
    """Frames are the user's tables, which nothing changes."""
    return part.shape if isinstance(part, pd.DataFrame) else zlib.crc32(part.ravel("K").data)
