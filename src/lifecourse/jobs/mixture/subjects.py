"""The one set of subjects, and of exposures, that every model of a mixture is given."""

from dataclasses import replace

import numpy as np

from lifecourse.data.cohort import Cohort
from lifecourse.data.exposures import as_cohort
from lifecourse.data.table import Table
from lifecourse.jobs.mixture.model import Mixture
from lifecourse.regression.frame import Observations
from lifecourse.regression.mixture import cell_readings, find_cells, mixture_frame

COMPLETE = "has_every_exposure"


def observations(mixture: Mixture, data: Table | Cohort) -> Observations:
    return mixture_frame(mixture, data)[0].observations()


def alike(mixture: Mixture, data: Table | Cohort) -> tuple[Mixture, Cohort]:
    """With a subset that leaves out anyone whom some models could use and others could not.

    Unlike dropping their rows, a subset keeps them in a survey's design.
    """
    named = [name for name in mixture.columns() if name not in mixture.exposures]
    cohort = as_cohort(data, mixture.exposures).without_columns(named)
    mixture = replace(mixture, exposures=cohort.exposures)
    complete = ~np.isnan(cell_readings(cohort, find_cells(mixture, cohort))[0]).any(axis=1)
    if complete.all():
        return mixture, cohort
    marked = cohort.subjects.frame.assign(**{COMPLETE: complete.astype(int)})
    cohort = replace(cohort, subjects=replace(cohort.subjects, frame=marked))
    return replace(mixture, subset=[*mixture.subset, f"{COMPLETE} == 1"]), cohort
