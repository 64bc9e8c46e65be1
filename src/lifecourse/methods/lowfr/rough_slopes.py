"""The part of each slope that a few splines cannot follow.

Splines spread a window over its neighbours, and their intervals would miss it. So what the draws
leave is regressed on the exposures at every time, under a prior that follows the fitted slopes.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.linalg import block_diag

from lifecourse.methods.lowfr.condensing import square_root
from lifecourse.methods.lowfr.polynomial import Polynomial
from lifecourse.methods.lowfr.problem import Problem
from lifecourse.methods.lowfr.residuals import Ridge, mean_fit, regress
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.batches import batches
from lifecourse.sampling.runner import Draw

REACH = 0.1  # of the record: the lag at which their correlation has fallen to 1 / e
FLOOR = 0.1  # every squared size gains so much of the mean one


def has_rough_slopes(problem: Problem) -> bool:
    model, (times, columns) = problem.model, problem.layout.basis.shape
    return model.has_single_effects and model.time_splines == "auto" and columns < times


@dataclass(frozen=True)
class RoughSlopes:
    ridge: Ridge
    coefficients: Floats  # what each of its effects adds to the covariates' coefficients
    slopes: Floats  # and to the cells' slopes

    @classmethod
    def given(cls, problem: Problem, polynomial: Polynomial, intercepts: Floats) -> Self:
        """The sampler's draws, and one draw of any clusters' `intercepts`."""
        layout, squares = problem.layout, polynomial.slopes[:, 0].mean(axis=0) ** 2
        root = square_root(np.exp(-layout.lags / (REACH * layout.lags.max())))
        sizes = np.sqrt(squares + FLOOR * squares.mean())
        root = block_diag(*[root] * len(layout.exposures)) * sizes
        everyone, fitted = np.arange(problem.outcome.size), mean_fit(problem, polynomial)
        subjects = (everyone[some] for some in batches(everyone.size, sizes.size))
        predictors = ((some, problem.moments[some]) for some in subjects)
        gram, scores, overlaps = regress(problem, predictors, fitted, intercepts)
        ridge = Ridge.of(root @ gram @ root.T, root @ scores, problem.priors.rough_slopes_scale)
        covariates, smooth = np.split(root @ overlaps.T, [len(problem.covariates)], axis=1)
        return cls(ridge, -covariates, root - smooth @ layout.smoother)

    def added_to(self, draws: Draw, polynomial: Polynomial, rng: Generator) -> Draw:
        """A draw beside each of the sampler's, which are chains by draws by anything."""
        shape = draws["coefficients"].shape[:-1]
        effects = self.ridge.draw(np.zeros((math.prod(shape), len(self.slopes))), rng)
        effects = effects.reshape(*shape, -1)
        coefficients = draws["coefficients"] + effects @ self.coefficients
        return draws | {"coefficients": coefficients, "rough_slopes": effects @ self.slopes}
