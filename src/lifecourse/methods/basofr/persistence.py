"""How a subject's departures from the expected exposure persist, which says what a gap hides.

They are a smooth path of the subject's own, plus a part whose correlation falls exponentially with
the lag. The path lets a seasonal exposure be high in one trimester because it was low in another.
"""

from functools import cache
from typing import NamedTuple, Self

import numpy as np

from lifecourse.methods.basofr.kernels.integration import Visits, count_lags, whitened_products
from lifecourse.numerics.arrays import Flags, Floats

WAVES = 8  # the slowest cosines, which make up a path
FINE = 8  # lags are counted in so many parts of a step of the grid
RUNGS = range(-4, 21)  # of the reaches tried, each 1.4 times the last; 0 is `nearest`
SCORING_STEPS = 3
STRAIGHT = 1e100  # the reach at which readings are joined by straight lines


class Persistence(NamedTuple):
    reach: float = STRAIGHT  # the lag at which the rough part's correlation has fallen to 1 / e
    nearest: float = 0.0  # closer readings count as this far apart, as each has its own error
    covariance: Floats = np.zeros((0, 0))  # of the waves' heights, over the rough part's variance
    knots: int = 0  # a path is straight between them

    @classmethod
    def learn(cls, visits: Visits, times: int, knots: int) -> Self:
        """By maximum likelihood, if some readings are close enough to show what a gap hides."""
        counts, step = np.zeros(FINE * times), np.ptp(visits.record) / (times - 1) / FINE
        count_lags(visits, step, counts)
        lags, shares = np.flatnonzero(counts), counts[counts > 0] / max(counts.sum(), 1)
        close = lags[shares.cumsum() > 0.1][:1]
        if not close.size or close[0] > max(1.5 * FINE, lags @ shares / 3):
            return cls()

        @cache
        def fitted(rung: int) -> tuple[float, Self]:
            nearest = float(max(close[0], 1) * step)
            rough = cls(nearest * 2 ** (rung / 2), nearest, knots=knots)
            likelihood, covariance = _fit_waves(*rough.products(visits))
            return likelihood, rough._replace(covariance=covariance.round(6))

        rung = 0
        for direction in (1, -1):
            while rung + direction in RUNGS and fitted(rung + direction)[0] > fitted(rung)[0]:
                rung += direction
        return fitted(rung)[1]

    @property
    def waves(self) -> Floats:
        """Knots by waves."""
        count = min(WAVES, self.knots - 1)
        return np.cos(np.outer(np.linspace(0, np.pi, self.knots), np.arange(count)))

    def products(self, visits: Visits) -> tuple[Floats, int, float]:
        waves = self.waves
        products = np.zeros((visits.first.size, waves.shape[1] + 1, waves.shape[1] + 1))
        return products, *whitened_products(visits, self.reach, self.nearest, waves, products)

    def with_paths(self, visits: Visits, gaps: Flags) -> Visits:
        """The shifts of those with `gaps` gain the path that is expected, given their readings."""
        if not (self.knots and gaps.any()):
            return visits
        own = {name: getattr(visits, name)[gaps] for name in ("first", "stop", "shifts")}
        products = self.products(visits._replace(**own))[0]
        scores = _given_waves(products, self.covariance)[0][..., -1]
        shifts = visits.shifts.copy() if visits.shifts.size else np.zeros((gaps.size, self.knots))
        shifts[gaps] += scores @ self.covariance @ self.waves.T
        return visits._replace(shifts=shifts)


JOINED = Persistence()


def _given_waves(products: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """The waves' rows of `products` if their variation counts as noise, and the divisors."""
    divisors = np.eye(len(covariance)) + products[:, :-1, :-1] @ covariance
    return np.linalg.solve(divisors, products[:, :-1]), divisors


def _fit_waves(products: Floats, readings: int, log_determinant: float) -> tuple[float, Floats]:
    """Twice the log likelihood, and the covariance, by Fisher scoring.

    A normal prior, tighter for quicker waves, keeps what few readings show from being noise.
    """
    size = products.shape[1] - 1
    covariance, whole = np.eye(size), products[:, -1, -1].sum() / readings + np.finfo(float).tiny
    precisions = np.kron(*[np.arange(1.0, size + 1) ** 2] * 2)
    for step in range(SCORING_STEPS + 1):
        rows, divisors = _given_waves(products, covariance)
        grams, scores = rows[..., :-1].reshape(len(rows), -1), rows[..., -1]
        explained = np.vdot(scores @ covariance, products[:, -1, :-1]) / readings
        variance = max(whole - explained, 1e-6 * whole)
        if step == SCORING_STEPS:
            break
        information = (grams.T @ grams).reshape([size] * 4).swapaxes(1, 2).reshape(size**2, -1)
        gradient = (scores.T @ scores).ravel() / variance - grams.sum(axis=0)
        prior = np.diag(precisions / (1 + covariance.trace()) ** 2)
        moved = np.linalg.solve(information + prior, information @ covariance.ravel() + gradient)
        values, vectors = np.linalg.eigh(moved.reshape(size, size))
        covariance = vectors * values.clip(0) @ vectors.T
    log_determinant += np.linalg.slogdet(divisors)[1].sum()
    return -readings * np.log(variance) - log_determinant, covariance
