"""How a survey's design changes the spread of each estimate.

The weighted likelihood takes the weights for counts of independent people. At its mode, the
sandwich says how many times as large each estimate's SD is under the design, and its draws are
spread by that much. The parameters are not identified, so they cannot be spread themselves.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from lifecourse.methods.covreg.layout import Coded
from lifecourse.methods.covreg.parameters import Parameters, Profiles
from lifecourse.methods.covreg.uncertainty import Linearised
from lifecourse.numerics.arrays import Floats
from lifecourse.regression.intervals import t_multiplier
from lifecourse.regression.variance import SampleDesign


@dataclass(frozen=True)
class DesignEffects:
    sets: Parameters  # those of `likelihood.nudged`
    linearised: Linearised
    covariance: Floats  # under the design, along axes that have unit variance without it
    df: int

    @classmethod
    def restore(cls, arrays: Mapping[str, Floats], terms: int, df: int) -> "DesignEffects":
        errors = Linearised(arrays["errors"])
        return cls(Parameters.of(arrays, terms), errors, arrays["design_covariance"], df)

    def stretch(self, values: Floats, level: float) -> Floats:
        """From quantities by `sets`. It includes the widening from a normal interval to a t's."""
        slopes = self.linearised.slopes(values)
        ratios = np.vecdot(slopes @ self.covariance, slopes) / np.vecdot(slopes, slopes)
        return np.sqrt(ratios) * t_multiplier(level, self.df) / t_multiplier(level, np.inf)


def design_covariance(arrays: Mapping[str, Floats], coded: Coded, sample: SampleDesign) -> Floats:
    """A person's influence along an axis is the slope of their weighted log density."""
    subjects, slopes = coded.subjects, Linearised(arrays["errors"]).slopes
    sets = Parameters.of(arrays, len(coded.layout.covariance.terms))
    batches = sets.log_densities(Profiles.points(*coded.designs), subjects.rows, subjects.values)
    return sample.covariance(np.concatenate([*map(slopes, batches)]) * subjects.weights[:, None])
