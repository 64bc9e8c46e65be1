"""One direction's out-of-bag index, and its t statistic for shuffled outcomes."""

from dataclasses import dataclass

import numpy as np

from lifecourse.methods.wqs.ensemble import SIGNS, Ensemble, ResampleWeights
from lifecourse.methods.wqs.single.problem import Problem
from lifecourse.methods.wqs.slopes import (
    adjust,
    adjust_scores,
    jackknifed,
    slopes,
    standard_errors,
)
from lifecourse.methods.wqs.weights import mean_weights
from lifecourse.numerics.arrays import Floats, divide
from lifecourse.numerics.batches import batches


@dataclass(frozen=True)
class OutOfBag:
    """Shuffled outcomes are fitted by least squares, weighted as at the covariates' own fit.

    For a Gaussian outcome that is the whole fit; for the others it is the first step, all that
    matters when there is no association.
    """

    problem: Problem
    ensemble: Ensemble
    direction: int
    scores: Floats  # scaled and adjusted
    whiteners: Floats  # by resample: they make the problem's basis orthonormal within it
    overlaps: Floats  # of each fit's members with that basis
    grams: Floats

    @classmethod
    def prepare(cls, problem: Problem, ensemble: Ensemble, direction: int) -> "OutOfBag":
        basis = problem.basis
        scores = adjust_scores(problem.scale * problem.scores, basis)
        sizes, axes = np.linalg.eigh(ensemble.cross(basis, basis))
        whiteners = divide(axes, np.sqrt(np.where(sizes > 1e-9, sizes, 0))[:, None, :])
        overlaps = ensemble.products(scores, basis) @ ensemble.per_fit(whiteners)
        raw = ensemble.grams(scores)
        grams = raw - overlaps @ overlaps.transpose(0, 2, 1)
        varied = np.einsum("fmm->fm", grams) > 1e-9 * np.einsum("fmm->fm", raw)
        grams *= varied[:, :, None] & varied[:, None, :]
        single = (each.astype(np.float32) for each in (whiteners, overlaps, grams))
        return cls(problem, ensemble, direction, scores, *single)

    def index(self, fitted: ResampleWeights) -> Floats:
        """From the weights `fitted` to the real outcome in both directions."""
        adjusted = self.scores / self.problem.scale
        # Adding back what the covariates explain keeps their own coefficients meaningful.
        explained = mean_weights(self.ensemble.contributions(fitted)) @ (
            self.problem.scores - adjusted
        )
        return (self.ensemble.out_of_bag(adjusted, fitted) + explained)[self.direction]

    def statistics(self, residuals: Floats) -> Floats:
        """The t of each row of Pearson residuals, signed by the direction."""
        basis = self.problem.basis.astype(np.float32)
        roots = np.sqrt(self.problem.response.weights, dtype=np.float32)
        outcomes = adjust(residuals * roots, basis)
        covariate_fit = self.whiteners.transpose(0, 2, 1) @ self.ensemble.cross(basis, outcomes)
        products = self.ensemble.products(self.scores, outcomes)
        products -= self.overlaps @ self.ensemble.per_fit(covariate_fit)
        totals = self.ensemble.counts @ (outcomes**2).T - (covariate_fit**2).sum(axis=1)
        fitted, _ = self.ensemble.fit(self.grams, products, totals, [self.direction])
        indices = self.ensemble.out_of_bag(self.scores, fitted)
        parts = batches(*outcomes.shape)
        return np.concatenate([self._t(indices[rows], outcomes[rows], basis) for rows in parts])

    def _t(self, indices: Floats, outcomes: Floats, basis: Floats) -> Floats:
        indices = adjust(indices, basis)
        if sample := self.problem.sample:
            slope, influence, _ = slopes(indices, outcomes)
            influence = sample.deviations(influence.T).T
        else:
            slope, influence = jackknifed(indices, outcomes, basis)
        return SIGNS[self.direction] * divide(slope, standard_errors(influence))
