"""From each row's influence on some estimates to their covariance, for any way of sampling."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.numerics.groups import summing


@dataclass(frozen=True)
class SampleDesign:
    """Units drawn independently within strata: subjects, clusters or a survey's PSUs."""

    units: Integers  # of the rows used
    strata: Integers  # of every unit, as one with no row in use still adds to the variance
    surveyed: bool = True  # or else the units are clusters, and no more is known

    def take(self, rows: Flags | Integers) -> Self:
        return replace(self, units=self.units[rows])

    @cached_property
    def df(self) -> int:
        """Units less strata, among the rows used."""
        present = np.flatnonzero(np.bincount(self.units))
        return present.size - np.unique(self.strata[present]).size

    def facts(self) -> dict[str, int]:
        sizes = np.bincount(self.strata)
        lone = int((sizes == 1).sum())
        return {"psus": self.strata.size, "strata": sizes.size, "df": self.df, "lone_psus": lone}

    def effective_df(self, sensitivity: Floats) -> Floats:
        """Of each estimate, from rows by estimates: the influence of a unit residual.

        A survey's are the design's. Where a few clusters carry an estimate, it has fewer, by
        Satterthwaite's approximation.
        """
        if self.surveyed:
            return np.full(sensitivity.shape[1], float(self.df))
        shares = summing(self.units) @ sensitivity**2
        with np.errstate(invalid="ignore"):
            return np.fmax(shares.sum(axis=0) ** 2 / (shares**2).sum(axis=0) - 1, 1)

    def jackknife(self, basis: Floats, scores: Floats) -> Floats:
        """Units by coefficients: one Newton step's change, without each unit in turn.

        The coefficients have unit information, to which each row of `basis` adds its square.
        """
        units = np.unique(self.units)
        own = np.array([basis[rows].T @ basis[rows] for rows in self.units == units[:, None]])
        leverages, axes = np.linalg.eigh(own)
        totals = np.einsum("gi,gij->gj", (summing(self.units) @ scores)[units], axes)
        return np.einsum("gij,gj->gi", axes, totals / np.maximum(1 - leverages, 0.1))

    def deviations(self, influences: Floats) -> Floats:
        """Units by estimates, whose cross-product is the covariance; from rows by estimates.

        A unit alone in its stratum is compared with zero, the mean of all influences.
        """
        sizes, totals = np.bincount(self.strata), np.zeros((self.strata.size, influences.shape[1]))
        totals[: self.units.max() + 1] = summing(self.units) @ influences
        means = summing(self.strata) @ totals * ((sizes > 1) / sizes)[:, None]
        factors = np.sqrt(sizes / np.maximum(sizes - 1, 1))
        return (totals - means[self.strata]) * factors[self.strata, None]

    def covariance(self, influences: Floats) -> Floats:
        deviations = self.deviations(influences)
        return deviations.T @ deviations
