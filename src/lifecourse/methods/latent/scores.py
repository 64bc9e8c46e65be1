"""The score test of a variant's effect on the trait, from one fit without the variant."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse, stats

from lifecourse.methods.latent.layout import Rows
from lifecourse.methods.latent.posterior import Parameters, Posterior
from lifecourse.methods.latent.smoothing import Smoothed, average_over_draws, summing
from lifecourse.numerics.arrays import Floats, Integers

DRAWS = 40  # of the parameters, over which the score and its information are averaged
STATUSES = ("tested", "no variation", "no calls", "aliased with the covariates")
TESTED, NO_VARIATION, NO_CALLS, ALIASED = range(4)


class Tests(NamedTuple):
    """An entry per variant. Estimates are NaN unless it was tested."""

    status: Integers
    calls: Integers
    frequency: Floats
    estimate: Floats
    sd: Floats


@dataclass(frozen=True)
class ScoreTest:
    """For dosages g, the score is g . score, and its variance is
    g^2 . weight - |shared g|^2 - |adjustment g|^2, which takes time linear in subjects."""

    score: Floats
    weight: Floats
    shared: sparse.csr_array  # what the clusters' effects would absorb
    adjustment: Floats  # what the covariates would

    @classmethod
    def of(cls, posterior: Posterior, rows: Rows) -> "ScoreTest":
        """Subjects are in the order of `rows`."""
        continuous, parameters = len(posterior.layout.model.continuous), posterior.parameters
        typical = np.linalg.norm(parameters.loadings, axis=1).mean()

        def rescaled(at: Parameters, found: Smoothed) -> tuple[Floats, Floats, Floats]:
            # The trait's scale is often loose, and its spread would pass for that of the score.
            gain = typical / (np.linalg.norm(at.loadings) or 1)
            return found.score * gain, found.weight * gain**2, found.shared * gain

        score, weight, links = average_over_draws(rows, continuous, parameters, DRAWS, rescaled)
        by_cluster = summing(rows.cluster)
        blocks = [by_cluster[:0], *(by_cluster.multiply(link) for link in links.T)]
        shared = sparse.vstack(blocks, format="csr")

        covariates = np.hstack([rows.covariates.direct, rows.covariates.latent])
        means = summing(rows.subject) @ covariates / np.bincount(rows.subject)[:, None]
        basis = _span(means)
        informed = weight[:, None] * basis - shared.T @ (shared @ basis)
        values, vectors = np.linalg.eigh(basis.T @ informed)
        held = values > 1e-12 * values.max()
        whitening = vectors[:, held] / np.sqrt(values[held])
        adjustment = (informed @ whitening).T
        score = score - adjustment.T @ (whitening.T @ (basis.T @ score))
        return cls(score, weight, shared, np.ascontiguousarray(adjustment))

    def run(self, dosages: Floats) -> Tests:
        """Test subjects by variants. A missing dosage counts as the variant's mean."""
        centred, calls, mean = centre(dosages)
        scores = self.score @ centred
        absorbed = sum(_squares(each @ centred) for each in (self.shared, self.adjustment))
        unadjusted = self.weight @ np.square(centred, out=centred)
        information = unadjusted - absorbed
        constant = np.fmax.reduce(dosages) == np.fmin.reduce(dosages)
        faults = [calls == 0, constant, ~(information > 1e-7 * unadjusted)]
        status = np.select(faults, [NO_CALLS, NO_VARIATION, ALIASED], TESTED).astype(np.int8)
        information[status != TESTED] = np.nan
        frequency = np.where(calls > 0, mean / 2, np.nan)
        return Tests(status, calls, frequency, scores / information, information**-0.5)


def centre(dosages: Floats) -> tuple[Floats, Integers, Floats]:
    """Dosages less their means, with 0 where missing; the number called; and those means."""
    centred, missing = np.array(dosages, float, order="C"), np.isnan(dosages)
    centred[missing] = 0
    calls = len(centred) - np.count_nonzero(missing, axis=0)
    mean = centred.sum(axis=0) / np.maximum(calls, 1)
    centred -= mean
    centred[missing] = 0
    return centred, calls, mean


def _span(columns: Floats) -> Floats:
    """An orthonormal basis: in a balanced design, the mean of a visit's covariate is constant."""
    basis, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    return basis[:, sizes > 1e-9 * sizes[0]]


def _squares(values: Floats) -> Floats:
    return np.einsum("iv,iv->v", values, values)


def inflation_factor(z: Floats) -> float:
    """The median chi-squared over its expectation under no association."""
    return float(np.median(z**2) / stats.chi2.median(1)) if z.size else np.nan
