"""What a fit learned from its data, to and from the JSON that it is saved as."""

from dataclasses import dataclass, fields
from types import UnionType
from typing import Any, Self, get_args, get_origin

import numpy as np


@dataclass(frozen=True)
class Storable:
    """It is saved as its fields, and their annotations say how to read them back."""

    def to_json(self) -> dict[str, Any]:
        return {each.name: _plain(getattr(self, each.name)) for each in fields(self)}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        """A field that an earlier fit lacks takes its default."""
        present = (each for each in fields(cls) if each.name in saved)
        return cls(**{each.name: _restored(each.type, saved[each.name]) for each in present})


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, np.ndarray):
        return value.tolist()
    return value.to_json() if hasattr(value, "to_json") else value


def _restored(kind: Any, saved: Any) -> Any:
    shape, parts = get_origin(kind), get_args(kind)
    if shape is UnionType:  # only its first member may be more than JSON
        return None if saved is None else _restored(parts[0], saved)
    if shape is dict:
        return {key: _restored(parts[1], each) for key, each in saved.items()}
    if shape is list:
        return [_restored(parts[0], each) for each in saved]
    if shape is np.ndarray:
        return np.array(saved)
    if hasattr(kind, "_fields"):  # a named tuple
        return kind(*map(_restored, kind.__annotations__.values(), saved))
    return kind.from_json(saved) if hasattr(kind, "from_json") else saved
