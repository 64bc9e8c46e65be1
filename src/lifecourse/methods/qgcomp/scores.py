"""Each exposure's quantile score at each time, and the powers of those."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lifecourse.data.cohort import Cohort
from lifecourse.data.table import Table
from lifecourse.numerics.arrays import Arrays, Floats
from lifecourse.regression import quantiles
from lifecourse.regression.mixture import Cell


def learn_scores(
    data: Table | Cohort, cells: Sequence[Cell], count: int, weights: Floats
) -> tuple[Floats, dict[str, Any], Arrays]:
    """Subjects by cells, with what the fit keeps of them."""
    scores, cuts = np.empty((len(data), len(cells))), np.empty((len(cells), count - 1))
    floors, highest, non_detects = np.empty(len(cells)), dict[str, float](), 0
    for part, names, places in _by_time(data, cells):
        scores[:, places], facts, arrays = quantiles.score_exposures(part, names, count, weights)
        cuts[places], floors[places] = arrays["cuts"], arrays["floors"]
        highest, non_detects = highest | facts["highest_limits"], non_detects + facts["non_detects"]
    facts = {"highest_limits": highest, "non_detects": non_detects}
    return scores, facts, {"cuts": cuts, "floors": floors}


def new_scores(data: Table | Cohort, cells: Sequence[Cell], arrays: Arrays) -> Floats:
    values = np.empty((len(data), len(cells)))
    for part, names, places in _by_time(data, cells):
        values[:, places] = quantiles.new_values(part, names, arrays["floors"][places])
    return quantiles.score(values, arrays["cuts"])


def powers(scores: Floats, degree: int) -> Floats:
    """Every cell's score, then every square, and so on."""
    return np.hstack([scores**power for power in range(1, degree + 1)])


def _by_time(
    data: Table | Cohort, cells: Sequence[Cell]
) -> Iterator[tuple[Table | Cohort, list[str], list[int]]]:
    for time in dict.fromkeys(cell.time for cell in cells):
        places = [j for j, cell in enumerate(cells) if cell.time == time]
        part = data.select(times=[time]) if isinstance(data, Cohort) and time is not None else data
        yield part, [cells[j].exposure for j in places], places
