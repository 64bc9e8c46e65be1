"""The bins of time that can be analysed, and curves of slopes smoothed across them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lifecourse.errors import InputError
from lifecourse.methods.wqs.curves.problem import Problem
from lifecourse.methods.wqs.curves.smoothing import gaussian_kernel
from lifecourse.methods.wqs.slopes import (
    adjust,
    adjust_scores,
    jackknifed,
    standard_errors,
)
from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.numerics.batches import batches
from lifecourse.regression.glm import decompose
from lifecourse.regression.variance import SampleDesign

MIN_UNUSUAL = 3  # subjects in a bin whose outcome is not its commonest


class Curves(NamedTuple):
    """Each has bins first, then series, then outcomes."""

    estimate: Floats
    sd: Floats
    influence: Floats  # then subjects, or clusters


def usable_bins(problem: Problem, present: Flags, fewest: int, what: str) -> Flags:
    """Whether each time has enough subjects, and an outcome that varies among them."""
    usable = present.sum(axis=1) >= fewest
    for t in np.flatnonzero(usable):
        counts = np.unique(problem.response.values[present[t]], return_counts=True)[1]
        usable[t] = counts.sum() - counts.max() >= MIN_UNUSUAL
    if not usable.any():
        raise InputError(
            f"No time has the {fewest} subjects, with varied outcomes, needed for {what}; the "
            f"fullest has {present.sum(axis=1).max()}. Use wider bins (bin_times, or --bin-width), "
            "fewer covariates, or for a mixture ensemble='subsets'."
        )
    return usable


@dataclass(frozen=True)
class Timeline:
    """Every array runs over the usable bins only, and is zero for a subject absent from one."""

    places: Integers  # among all times
    present: Flags  # bins by subjects
    bases: list[Floats]  # orthonormal rows that span the covariates within each bin
    backs: list[Floats]  # from those to the covariates' own coefficients
    kernel: Floats
    sample: SampleDesign | None

    @classmethod
    def of(cls, problem: Problem, present: Flags, usable: Flags, bandwidth: float) -> "Timeline":
        parts = [decompose(problem.covariates * row[:, None]) for row in present[usable]]
        bases = [basis * row for (basis, _), row in zip(parts, present[usable], strict=True)]
        kernel = gaussian_kernel(problem.positions[usable], bandwidth)
        backs = [back for _, back in parts]
        return cls(np.flatnonzero(usable), present[usable], bases, backs, kernel, problem.sample)

    @property
    def units(self) -> Integers:
        """Each subject's cluster, or else its own place."""
        return self.sample.units if self.sample else np.arange(self.present.shape[1])

    def adjust(self, values: Floats) -> Floats:
        """Adjust bins by exposures by subjects in place; return the covariates' coefficients."""
        coefficients = []
        for rows, present, basis, back in zip(
            values, self.present, self.bases, self.backs, strict=True
        ):
            rows[:, ~present] = 0
            coefficients.append(rows @ basis.T @ back.T)
            rows[:] = adjust_scores(rows, basis)
        return np.array(coefficients)

    def pool(self, values: Floats) -> Floats:
        """Replace each bin's values by their kernel-weighted sum over its neighbours."""
        return _mix(self.kernel, values)

    def curves(self, outcomes: Floats, responses: Iterable[Floats], series: int) -> Curves:
        """Smooth each bin's slope of its responses on the outcomes; errors cluster by unit.

        A bin's responses are series by outcomes (or one for all) by subjects.
        """
        starts = np.unique(self.units, return_index=True)[1] if self.sample else None
        shape = self.places.size, series, len(outcomes), self.units[-1] + 1
        influence = np.empty(shape, outcomes.dtype)
        slope = np.empty(influence.shape[:-1], outcomes.dtype)
        for t, response in enumerate(responses):
            basis = self.bases[t].astype(outcomes.dtype)
            response = np.broadcast_to(response, (series, *outcomes.shape))
            for rows in batches(len(outcomes), series * outcomes.shape[1]):
                predictor = adjust(outcomes[rows] * self.present[t], basis)
                found = jackknifed(predictor, response[:, rows], basis, starts)
                slope[t, :, rows], influence[t, :, rows] = found
        smoother = self.kernel * self.present.sum(axis=1)
        smoother /= smoother.sum(axis=1, keepdims=True)
        influence = _mix(smoother, influence)
        return Curves(_mix(smoother, slope), standard_errors(influence), influence)

    def on_all_times(self, values: Floats, times: int, fill: float = np.nan) -> Floats:
        full = np.full((times, *values.shape[1:]), fill, float)
        full[self.places] = values
        return full


def _mix(weights: Floats, values: Floats) -> Floats:
    """weights @ values along the first axis, overwriting them: they may fill much of memory."""
    flat, weights = values.reshape(len(values), -1), weights.astype(values.dtype)
    for columns in batches(flat.shape[1], len(flat)):
        flat[:, columns] = weights @ flat[:, columns]
    return flat.reshape(values.shape)
