"""What a subject's exposure is expected to be at each time, given the rest of the model.

Adjusting for season leaves little of an exposure's variance. A gap that was filled without the
season would then be mostly error, which weakens the effect and credits it to other exposures.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lifecourse.methods.basofr.histories import AT_ONCE, Histories
from lifecourse.methods.basofr.persistence import Persistence
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.batches import batches
from lifecourse.regression.anonymous import anonymous_projection

SPAN = 4.0  # of each predictor, from least to most, which sets the ridge


class Round(NamedTuple):
    """A regression at each knot. The first round has only the covariates to go on."""

    slopes: Floats  # exposures by knots by covariates, and then by exposures as last filled
    persistence: list[Persistence]  # of what each exposure's regressions leave


@dataclass(frozen=True)
class Filler:
    histories: Histories
    covariates: Floats  # subjects by terms, the intercept first
    grid: Floats
    means: Floats  # exposures by grid
    knots: int

    def learn(self) -> list[Round]:
        rounds: list[Round] = []
        for _ in range(min(len(self.means), 2)):
            nearby, terms = self._nearby(rounds), self.covariates.shape[1]
            slopes = np.zeros((len(self.means), self.knots, terms + len(self.means)))
            for exposure, means in enumerate(self.means):
                counts, values = self.histories.at_knots(exposure, self.grid, means, self.knots)
                others = np.arange(len(nearby)) != exposure
                for knot in range(self.knots):
                    predictors = np.vstack([self.covariates.T, nearby[..., knot] * others[:, None]])
                    slopes[exposure, knot] = _regress(predictors, values[knot], counts[knot])
            left = self._shifted(slopes, nearby)
            persistence = [
                left.persistence(j, self.grid, means, self.knots)
                for j, means in enumerate(self.means)
            ]
            rounds.append(Round(slopes, persistence))
        return rounds

    def expecting(self, rounds: list[Round]) -> Histories:
        return self._shifted(rounds[-1].slopes, self._nearby(rounds[:-1]))

    def _shifted(self, slopes: Floats, nearby: Floats) -> Histories:
        own, others = np.split(slopes, [self.covariates.shape[1]], axis=2)
        shifts = self.covariates @ own.mT + np.einsum("jkl,lik->jik", others, nearby)
        return replace(self.histories, shifts=shifts)

    def _nearby(self, rounds: list[Round]) -> Floats:
        """Exposures by subjects by knots: the mean departure there, as those rounds fill it."""
        nearby = np.zeros((len(self.means), len(self.histories), self.knots))
        if not rounds:
            return nearby
        places = (self.grid - self.grid[0]) / np.ptp(self.grid) * (self.knots - 1)
        hats = (1 - abs(places[:, None] - np.arange(self.knots))).clip(0)
        hats /= (np.gradient(self.grid) @ hats).clip(1e-9 * np.ptp(self.grid))
        filled = self.expecting(rounds)
        for rows in batches(len(filled), self.grid.size, AT_ONCE):
            for j, (means, own) in enumerate(zip(self.means, rounds[-1].persistence, strict=True)):
                nearby[j, rows] = filled.doses(rows, j, self.grid, means, 0.0, own) @ hats
        return nearby


def _regress(predictors: Floats, values: Floats, counts: Floats) -> Floats:
    """Slopes, shrunk as James and Stein do, so that idle predictors add no noise."""
    centres, scales = predictors.mean(axis=1), np.ptp(predictors, axis=1) / SPAN
    centres[0], scales[scales == 0], weights = 0.0, 1.0, counts.clip(max=1)
    predictors = (predictors - centres[:, None]) / scales[:, None]
    projection = anonymous_projection(predictors, weights)
    slopes, used = projection @ values, np.einsum("ij,ij->", projection, predictors)
    fitted, weights = slopes @ predictors, weights * projection.any(axis=0)
    chance = used * (weights @ (values - fitted) ** 2) / max(weights.sum() - used, 1)
    explained = weights @ fitted**2
    slopes *= (1 - chance / explained if explained > chance else 0.0) / scales
    slopes[0] -= slopes @ centres
    return np.asarray(slopes)
