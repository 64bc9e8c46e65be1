"""The pieces of the three models' tables."""

from collections.abc import Iterable

from lifecourse.data.times import natural_key


def by_name(exposures: Iterable[str]) -> list[str]:
    """The order of exposures in every fit, so that a file's own order changes no resample."""
    return sorted(sorted(exposures), key=natural_key)
