"""The outcome's distributions: each one's link, likelihood, and the name of its effects."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit, logit

from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.regression.cox import FollowUp, RiskSets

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


class Survival(Count):
    """Given the baseline hazard, a subject's event is a count."""

    name, model, measure, ratio = "survival", "Cox", "log hazard", "hazard ratio"
    has_dispersion = False


FAMILIES = {each.name: each for each in (Family(), Student(), Binary(), Count(), Survival())}


@dataclass(frozen=True)
class Response:
    """The outcomes, with all else that their likelihood needs.

    A linear predictor never includes the offset.
    """

    family: Family
    values: Floats  # for survival, 1 for an event
    weights: Floats
    offset: Floats | None = None
    follow_up: FollowUp | None = None

    def take(self, rows: Flags | Integers) -> Self:
        return replace(
            self,
            values=self.values[rows],
            weights=self.weights[rows],
            offset=None if self.offset is None else self.offset[rows],
            follow_up=self.follow_up and self.follow_up.take(rows),
        )

    @cached_property
    def risk_sets(self) -> RiskSets | None:
        return self.follow_up and RiskSets(self.follow_up, self.values, self.weights)

    def start(self) -> Floats:
        """The linear predictor with no covariates."""
        sizes = np.ones(self.values.size) if self.offset is None else np.exp(self.offset)
        average = self.weights @ self.values / (self.weights @ sizes)
        return np.full(self.values.size, 0.0 if self.follow_up else self.family.link(average))

    def expected(self, linear: Floats) -> Floats:
        """For survival, each row's cumulative hazard over its follow-up."""
        if self.risk_sets:
            return self.risk_sets.at(linear).expected()
        return self.family.mean(self._whole(linear))

    def loss(self, linear: Floats) -> float:
        """Minus the log likelihood; for survival, the partial one."""
        if self.risk_sets:
            return self.risk_sets.at(linear).loss()
        whole = self._whole(linear)
        return float(self.weights @ (self.family.cumulant(whole) - self.values * whole))

    def derivatives(self, design: Floats, linear: Floats) -> tuple[Floats, Floats]:
        """The log likelihood's gradient in the coefficients, and their information."""
        if self.risk_sets:
            return self.risk_sets.at(linear).derivatives(design)
        mean = self.expected(linear)
        scaled = design * np.sqrt(self.weights * self.family.variance(mean))[:, None]
        return (self.weights * (self.values - mean)) @ design, scaled.T @ scaled

    def scores(self, design: Floats, linear: Floats) -> Floats:
        """Each row's part of that gradient."""
        if self.risk_sets:
            return self.risk_sets.at(linear).scores(design)
        return (self.weights * (self.values - self.expected(linear)))[:, None] * design

    def as_counts(self, linear: Floats) -> "Response":
        """A survival outcome, with its baseline hazard held where `linear` puts it."""
        offset = self.family.link(self.expected(linear)) - linear
        return replace(self, offset=offset, follow_up=None)

    def _whole(self, linear: Floats) -> Floats:
        return linear if self.offset is None else linear + self.offset
