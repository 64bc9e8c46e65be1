"""One chain, and what all chains share."""

from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.linalg import block_diag

from lifecourse.methods.bkmr.kernels.covariance import COORDINATES
from lifecourse.methods.bkmr.kernels.density import PUBLISHED_MEAN_LAMBDA, Priors, Reduced
from lifecourse.methods.bkmr.kernels.selection import Proposals, update_shape
from lifecourse.methods.bkmr.kernels.surface import draw_surface, reduce
from lifecourse.methods.bkmr.knots import choose_knots
from lifecourse.methods.bkmr.pivots import interpolation
from lifecourse.methods.bkmr.priors import dispersed_shape
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.regression.augmentation import GAUSSIAN, VARIANCE, Outcome, update_outcome, whiten
from lifecourse.sampling.runner import Draw

# Over the kernel's shape, for each draw: more where few pivots make them cheap.
MIN_SWEEPS, MAX_SWEEPS, SWEEPS_BY_PIVOTS = 1, 6, 300
RIDGE = 1e-8  # on the surface at the pivots, for those whose weights are next to nothing


@dataclass(frozen=True)
class Regression:
    """The standardised data, but for the outcome, with their priors."""

    points: Floats  # exposures, then modifiers, by subjects
    covariates: Floats  # terms by subjects
    precisions: Floats  # of their coefficients
    priors: Priors

    def gram(self, outcome: Outcome, features: Floats) -> Floats:
        """Of the covariates, these rows and the working response, scaled to unit noise."""
        rows = np.vstack([self.covariates, features, outcome.response])
        whiten(outcome, rows)
        return rows @ rows.T


class Basis:
    """Each subject's surface, as a fixed combination of its values at the pivots."""

    def __init__(self, regression: Regression, pivots: Integers, factor: Floats) -> None:
        self.regression, self.subjects = regression, pivots
        self.pivots = np.ascontiguousarray(regression.points[:, pivots])
        self.features = interpolation(factor[: pivots.size, pivots], factor[: pivots.size])
        self._factor = factor[: pivots.size, pivots]

    def gram(self, outcome: Outcome) -> Floats:
        return self.regression.gram(outcome, self.features)

    def narrowing(self, size: int) -> Floats:
        """The map from the Gram matrix's rows to those that the first so many pivots would give."""
        weights = interpolation(self._factor[:size, :size], self._factor[:size])
        return block_diag(np.eye(len(self.regression.covariates)), weights, 1.0)

    def reduce(self, gram: Floats) -> tuple[Floats, Reduced]:
        """Of all the pivots or the first few, as `gram` is."""
        size = len(gram) - len(self.regression.covariates) - 1
        precisions = np.r_[self.regression.precisions, np.full(size, RIDGE)]
        return reduce(gram, precisions, np.ascontiguousarray(self.pivots[:, :size]))

    def fitted(self, values: Floats) -> Floats:
        terms = len(self.regression.covariates)
        return values[:terms] @ self.regression.covariates + values[terms:] @ self.features


class Readings(NamedTuple):
    """What the outcome says of the surface, given its weights."""

    factor: Floats
    fine: Reduced
    coarse: Reduced


@dataclass
class Tuning:
    """What warm-up settles, for all chains."""

    basis: Basis
    narrowing: Floats | None  # to the few pivots on which moves are first tried
    proposals: Proposals
    kernels: Floats  # those that the basis was made for
    information: float  # the precision of the outcome's mean
    kept: Readings | None = None  # at that precision

    def read(self, outcome: Outcome) -> Readings:
        if self.kept:
            (factor, *both), gain = self.kept, outcome.weights.sum() / self.information
            fine, coarse = (each._replace(noise=each.noise / gain) for each in both)
            return Readings(factor * gain**0.5, fine, coarse)
        basis, narrowing, gram = self.basis, self.narrowing, self.basis.gram(outcome)
        few = None if narrowing is None else basis.reduce(narrowing @ gram @ narrowing.T)[1]
        factor, fine = basis.reduce(gram)
        return Readings(factor, fine, few or fine)

    def keep(self, outcome: Outcome) -> None:
        """Where the weights only ever change in proportion, the subjects are read only once.

        The coefficients' priors then follow the noise a little, but are too vague for that to show.
        """
        if outcome.family == GAUSSIAN and not outcome.cluster.size:
            self.kept = self.read(outcome)

    @cached_property
    def knots(self) -> Floats:
        """Warm-up needs none."""
        points, priors = self.basis.regression.points, self.basis.regression.priors
        return choose_knots(self.kernels, points, priors.group.size, self.information)


class KernelChain:
    def __init__(self, tuning: Tuning, outcome: Outcome, rng: Generator) -> None:
        self.tuning, self.outcome, self.rng = tuning, outcome, rng
        self.priors = tuning.basis.regression.priors
        # Most start in, since two exposures that only interact are slow to enter one by one.
        # They start smooth, which the first pivots can follow.
        self.shape = dispersed_shape(rng, self.priors, 0.8)
        r = self.shape[COORDINATES]
        r.clip(max=max(0.3 / (r.size + 1), 0.011), out=r)

    def compile(self) -> None:
        twin = KernelChain(self.tuning, deepcopy(self.outcome), np.random.default_rng(0))
        twin.draw(True)

    def draw(self, tuning: bool) -> Draw:
        rng, basis, outcome, shape = self.rng, self.tuning.basis, self.outcome, self.shape
        factor, fine, coarse = self.tuning.read(outcome)
        sweeps = min(max(SWEEPS_BY_PIVOTS // coarse.readings.size, MIN_SWEEPS), MAX_SWEEPS)
        given = fine, coarse, outcome.parameters[VARIANCE]
        update_shape(rng, self.priors, self.tuning.proposals, *given, shape, sweeps)
        points = basis.pivots if tuning else np.hstack([self.tuning.knots, basis.pivots])
        self.values, weights = draw_surface(rng, factor, fine, shape, points)
        update_outcome(rng, self._given_amplitude(), basis.fitted(self.values))
        return {
            "shape": shape.copy(),
            "weights": weights,
            "coefficients": self.values[: len(basis.regression.covariates)].copy(),
            "outcome": outcome.parameters.copy(),
        }

    def _given_amplitude(self) -> Outcome:
        """The paper's amplitude is in units of the noise, so its prior bears on the noise too."""
        outcome, priors = self.outcome, self.outcome.priors
        if not self.priors.published:
            return outcome
        rate = priors.variance_rate + self.shape[-1] ** 2 / PUBLISHED_MEAN_LAMBDA
        priors = priors._replace(variance_shape=priors.variance_shape + 1, variance_rate=rate)
        return outcome._replace(priors=priors)


def learn_proposals(regression: Regression, shapes: Floats) -> Proposals:
    """From shapes visited, which may be none, and the prior."""
    priors, count = regression.priors, regression.priors.group.size
    present = shapes > 0
    logs = np.log(np.where(present, shapes, 1)) - priors.centres
    seen = present.sum(axis=0) + 4  # the prior counts for a few draws
    shifts = (logs * present).sum(axis=0) / seen
    squares = ((logs - shifts) ** 2 * present).sum(axis=0)
    squares += 4 * priors.spreads**2
    chances = ((seen[:count] - 3) / (len(shapes) + 2)).clip(0.06, 0.94)
    # Always to propose a switch that is always accepted would only flip it to and fro.
    births, deaths = np.minimum(0.8, [1.5 * chances / (1 - chances), 1.5 / chances - 1.5])
    likeness = np.atleast_2d(np.corrcoef(regression.points[:count])) ** 4
    likeness += 0.5 * (priors.group == priors.group[:, None])
    np.fill_diagonal(likeness, 0)
    partners = np.cumsum(likeness / (likeness.sum(axis=1, keepdims=True) + 0.2), axis=1)
    return Proposals(births, deaths, priors.centres + shifts, np.sqrt(squares / seen), partners)
