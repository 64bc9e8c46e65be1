"""The distribution of a new person's outcomes, in a group or in a margin over several."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from lifecourse.methods.covreg.groups import Members
from lifecourse.methods.covreg.measurement import Measurement, restored
from lifecourse.methods.covreg.parameters import Parameters, Profiles
from lifecourse.methods.covreg.shape import Shape
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.groups import summing

HALVINGS = 24  # in the search for a mixture's quantile
PER_MEMBER = 400  # the most draws behind each part of a mixture


class Distribution(ABC):
    @abstractmethod
    def quantile(self, share: float) -> Floats:
        """Groups by outcomes."""

    def limits(self, level: float) -> tuple[Floats, Floats]:
        return self.quantile((1 - level) / 2), self.quantile((1 + level) / 2)

    def ranges(self, measurements: list[Measurement], level: float) -> pd.DataFrame:
        """A row per group and outcome, on the measurements' scales."""
        near, (lower, upper) = (
            np.sort([restored(measurements, end) for end in self.limits(share)], axis=0)
            for share in (ndtr(1) - ndtr(-1), level)
        )
        median = restored(measurements, self.quantile(0.5))
        return _table(median, (near[1] - near[0]) / 2, lower, upper)


class Predictive(Distribution):
    @abstractmethod
    def share_below(self, rows: Integers, values: Floats) -> Floats:
        """People by outcomes, for people in these groups."""

    @staticmethod
    def of(
        parameters: Parameters, profiles: Profiles, shapes: list[Shape], draws: int = 0
    ) -> "Predictive":
        """With shapes, each profile must be a single row. `draws` limits those used."""
        if shapes:
            rows = parameters.average(profiles.centre, profiles.spread[:, 0])
            return Shaped(shapes, [each.place(*rows.terms(at)) for at, each in enumerate(shapes)])
        some = parameters.spaced(draws) if 0 < draws < len(parameters) else parameters
        return Student.matching(some, profiles)


@dataclass(frozen=True)
class Student(Predictive):
    """Over the draws, normal outcomes are a mixture of normals.

    This Student t has the same mean, variance and kurtosis. With a constant covariance the two
    are equal.
    """

    mean: Floats
    sd: Floats
    degrees: Floats

    @classmethod
    def matching(cls, parameters: Parameters, profiles: Profiles) -> "Student":
        parts = []
        for moments in parameters.moments(profiles):
            mean, within = moments.means.mean(axis=2), moments.variances
            between = (moments.means - mean[:, :, None]) ** 2
            variance = (within + between).mean(axis=2)
            fourth = (between * (between + 6 * within) + 3 * within**2).mean(axis=2)
            parts.append((mean, np.sqrt(variance), 4 + 6 / (fourth / variance**2 - 3).clip(1e-9)))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def scale(self) -> Floats:
        return self.sd * np.sqrt(1 - 2 / self.degrees)

    def quantile(self, share: float) -> Floats:
        return self.mean + self.scale * stdtrit(self.degrees, share)

    def share_below(self, rows: Integers, values: Floats) -> Floats:
        return stdtr(self.degrees[rows], (values - self.mean[rows]) / self.scale[rows])


@dataclass(frozen=True)
class Shaped(Predictive):
    shapes: list[Shape]
    places: list[Floats]  # for each shape, every group's

    def quantile(self, share: float) -> Floats:
        pairs = zip(self.shapes, self.places, strict=True)
        return np.column_stack([shape.value(ndtri(share), places) for shape, places in pairs])

    def share_below(self, rows: Integers, values: Floats) -> Floats:
        places = (each[rows] for each in self.places)
        return ndtr(np.column_stack([*map(Shape.score, self.shapes, values.T, places)]))


@dataclass(frozen=True)
class Mixture(Distribution):
    """A margin is not normal even if its groups are: their means and variances differ."""

    parts: Predictive
    groups: Integers  # each part's
    shares: sparse.csc_array  # groups by parts

    @classmethod
    def of(cls, parameters: Parameters, members: Members, shapes: list[Shape]) -> "Mixture":
        mean, covariance, weights, groups = members
        parts = Predictive.of(parameters, Profiles.points(mean, covariance), shapes, PER_MEMBER)
        shares = weights / np.bincount(groups, weights)[groups]
        return cls(parts, groups, summing(groups, shares))

    def quantile(self, share: float) -> Floats:
        """It lies between the lowest and the highest of its parts'."""
        own, rows = pd.DataFrame(self.parts.quantile(share)), np.arange(len(self.groups))
        low, high = (own.groupby(self.groups).agg(end).to_numpy() for end in ("min", "max"))
        for _ in range(HALVINGS):
            middle = (low + high) / 2
            short = self.shares @ self.parts.share_below(rows, middle[self.groups]) < share
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        return (low + high) / 2


def predictions(
    parameters: Parameters, profiles: Profiles, shapes: list[Shape], level: float
) -> pd.DataFrame:
    """A row per group and outcome, on the outcomes' scales."""
    moments = Student.matching(parameters, profiles)
    distribution = Predictive.of(parameters, profiles, shapes) if shapes else moments
    return _table(moments.mean, moments.sd, *distribution.limits(level))


def _table(estimate: Floats, sd: Floats, lower: Floats, upper: Floats) -> pd.DataFrame:
    columns = {"estimate": estimate, "sd": sd, "lower": lower, "upper": upper}
    return pd.DataFrame({name: column.ravel() for name, column in columns.items()})
