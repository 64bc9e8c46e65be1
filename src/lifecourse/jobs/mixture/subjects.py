"""The one set of subjects, and of exposures, that every model of a mixture is given."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from lifecourse.data.cohort import Cohort
from lifecourse.data.exposures import as_cohort
from lifecourse.data.table import Table
from lifecourse.jobs.mixture.model import Mixture
from lifecourse.numerics.percentiles import percentiles
from lifecourse.regression.frame import ModelFrame, Observations, own_columns
from lifecourse.regression.mixture import Cell, cell_readings, find_cells, mixture_frame

COMPLETE = "has_every_exposure"


def observations(mixture: Mixture, data: Table | Cohort) -> Observations:
    return mixture_frame(mixture, data)[0].observations()


def unmoved(frame: ModelFrame, cells: Sequence[Cell]) -> list[str]:
    """The exposures whose quartiles are equal at every time."""
    readings = cell_readings(frame.data, cells)[0].T
    ranges = pd.Series(
        [np.ptp(percentiles(each, [0.25, 0.75], frame.weights)) for each in readings]
    )
    widest = ranges.groupby(np.array([cell.exposure for cell in cells]), sort=False).max()
    return widest.index[widest == 0].tolist()


def alike(mixture: Mixture, data: Table | Cohort) -> tuple[Mixture, Cohort]:
    """With a subset that leaves out anyone whom some models could use and others could not.

    Unlike dropping their rows, a subset keeps them in a survey's design.
    """
    cohort = as_cohort(data, mixture.exposures).without_columns(own_columns(mixture))
    mixture = replace(mixture, exposures=cohort.exposures)
    complete = ~np.isnan(cell_readings(cohort, find_cells(mixture, cohort))[0]).any(axis=1)
    if complete.all():
        return mixture, cohort
    marked = cohort.subjects.frame.copy()  # in one piece, or pandas warns of another column
    marked[COMPLETE] = complete.astype(int)
    cohort = replace(cohort, subjects=replace(cohort.subjects, frame=marked))
    return replace(mixture, subset=[*mixture.subset, f"{COMPLETE} == 1"]), cohort
