"""The outcome's distributions: each one's link, likelihood, and the name of its effects."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit, logit

from lifecourse.numerics.arrays import Flags, Floats, Integers

TINY = 1e-10


class Family:
    """Normal errors about the linear predictor. The other families say how they differ."""

    name, model = "gaussian", "linear"
    measure: str | None = None  # what an effect is a difference in, if not the outcome itself
    ratio: str | None = None  # what an exponentiated effect is
    has_dispersion = True

    def link(self, mean: Floats) -> Floats:
        return mean

    def mean(self, linear: Floats) -> Floats:
        return linear

    def variance(self, mean: Floats) -> Floats:
        """Up to the dispersion. It is also the slope of `mean`, as each link is canonical."""
        return np.ones_like(mean)

    def cumulant(self, linear: Floats) -> Floats:
        """A row's log likelihood is its outcome times `linear`, less this."""
        return linear**2 / 2


class Student(Family):
    name = "student"


class Binary(Family):
    name, model, measure, ratio = "binary", "logistic", "log odds", "odds ratio"
    has_dispersion = False

    def link(self, mean: Floats) -> Floats:
        return logit(np.clip(mean, TINY, 1 - TINY))

    def mean(self, linear: Floats) -> Floats:
        return expit(linear)

    def variance(self, mean: Floats) -> Floats:
        return np.maximum(mean * (1 - mean), TINY)

    def cumulant(self, linear: Floats) -> Floats:
        return np.logaddexp(0, linear)


class Count(Family):
    name, model, measure, ratio = "count", "quasi-Poisson", "log rate", "rate ratio"

    def link(self, mean: Floats) -> Floats:
        return np.log(np.maximum(mean, TINY))

    def mean(self, linear: Floats) -> Floats:
        return np.exp(np.minimum(linear, 100))

    def variance(self, mean: Floats) -> Floats:
        return np.maximum(mean, TINY)

    cumulant = mean


FAMILIES = {family.name: family for family in (Family(), Student(), Binary(), Count())}


@dataclass(frozen=True)
class Response:
    """The outcomes, with all else that their likelihood needs."""

    family: Family
    values: Floats
    weights: Floats

    def take(self, rows: Flags | Integers) -> Self:
        return replace(self, values=self.values[rows], weights=self.weights[rows])

    def start(self) -> Floats:
        """The linear predictor with no covariates."""
        average = np.average(self.values, weights=self.weights)
        return np.full(self.values.size, self.family.link(average))

    def expected(self, linear: Floats) -> Floats:
        return self.family.mean(linear)

    def loss(self, linear: Floats) -> float:
        """Minus the log likelihood."""
        return float(self.weights @ (self.family.cumulant(linear) - self.values * linear))

    def derivatives(self, design: Floats, linear: Floats) -> tuple[Floats, Floats]:
        """The log likelihood's gradient in the coefficients, and their information."""
        mean = self.expected(linear)
        scaled = design * np.sqrt(self.weights * self.family.variance(mean))[:, None]
        return (self.weights * (self.values - mean)) @ design, scaled.T @ scaled
