"""Point estimates of the exposures' distribution.

They set the scale of each exposure, the number of factors and the chains' starting points.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lifecourse.methods.lowfr.filling import mean_products
from lifecourse.methods.lowfr.kernels.covariance import correlation_matrices
from lifecourse.methods.lowfr.kernels.gaps import expect, find_gaps
from lifecourse.methods.lowfr.limits import check_gaps
from lifecourse.methods.lowfr.model import CORRELATIONS
from lifecourse.numerics.arrays import Flags, Floats

MAX_PASSES = 100
MIN_UNIQUE = 1e-4  # of an exposure's variance
SETTLED = 1e-8  # a gain in misfit per vector, which even a million subjects would not notice
PHIS = np.linspace(0.02, 0.98, 49)


@dataclass(frozen=True)
class ExposureFit:
    """x is about centre + scale * z, where z has covariance `between` kron `over_time`."""

    centre: Floats  # per cell
    scale: Floats
    scatter: Floats  # the expected mean of z z', as exposure, time, exposure, time
    between: Floats
    over_time: Floats
    kind: str  # of time correlation: the better fitting of those offered
    phi: float
    visits: float  # how many were measured, counting a partial one in proportion; fewer if weighted


def fit_exposures(
    readings: Floats,
    below: Flags,
    weights: Floats,
    lags: Floats,
    kinds: list[str],
    standardize: bool,
) -> ExposureFit:
    """Expectation-maximisation of a separable normal model, from subjects by exposures by times.

    Means allow for who is missing, and the SD of a cell with non-detects allows for those.
    The subjects' `weights` average 1.
    """
    subjects, size, times = readings.shape
    readings, below = readings.reshape(subjects, -1), below.reshape(subjects, -1)
    centre, scale = np.zeros(size * times), np.ones(size * times)
    if standardize:
        centre, scale = means_and_sds(readings, weights)
    raw = find_gaps(readings, below)
    check_gaps(raw)
    seen, censored = ~(np.isnan(readings) | below), below.any(axis=0)
    kind, matrices, best = _time_correlation(readings.reshape(subjects, size, times), lags, kinds)
    inverses, log_determinants = np.linalg.inv(matrices), np.linalg.slogdet(matrices)[1]

    between = np.eye(size)
    for _ in range(MAX_PASSES):
        limits = (raw.limits - centre[raw.cells]) / scale[raw.cells]
        observed = np.ascontiguousarray(seen * (raw.observed - centre) / scale)
        gaps = raw._replace(observed=observed, limits=limits)
        moments = expect(gaps, np.kron(np.linalg.inv(between), inverses[best]))
        mean = weights @ moments[:subjects] / subjects
        scatter = mean_products(gaps, weights, moments)
        blocks, before = scatter.reshape(size, times, size, times), between
        # Averaging in a little of the identity, like the prior does, keeps duplicates invertible.
        candidates = np.tensordot(inverses, blocks, ((1, 2), (1, 3))) / times
        candidates += 2 * np.eye(size) / (subjects * times)
        best = int(np.argmin(times * np.linalg.slogdet(candidates)[1] + size * log_determinants))
        between, change = candidates[best], 0.0
        if standardize and raw.cells.size:
            variance = (np.diag(scatter) - mean**2) * subjects / (subjects - 1)
            stretch = np.where(censored, np.sqrt(variance), 1.0)
            centre, scale = centre + scale * mean, scale * stretch
            change = max(np.abs(mean).max(), np.abs(stretch - 1).max())
        if not raw.cells.size or max(change, np.abs(between - before).max()) < 1e-3:
            break
    visits = np.count_nonzero(~np.isnan(readings)) / size / np.mean(weights**2)
    return ExposureFit(centre, scale, blocks, between, matrices[best], kind, PHIS[best], visits)


def _time_correlation(readings: Floats, lags: Floats, kinds: list[str]) -> tuple[str, Floats, int]:
    """The kind that best fits each exposure's pairs of times, its matrices, and the best one.

    Judging on observed pairs keeps the choice free of how the gaps are filled.
    """
    z = (readings - np.nanmean(readings, axis=0)) / np.nanstd(readings, axis=0)
    seen, z = ~np.isnan(z.reshape(-1, len(lags))) * 1.0, np.nan_to_num(z.reshape(-1, len(lags)))
    pairs = np.triu_indices(len(lags), 1)
    counts, products, squares = (seen.T @ seen)[pairs], (z.T @ z)[pairs], (z * z).T @ seen
    codes = [CORRELATIONS.index(kind) for kind in kinds]
    matrices = np.array([correlation_matrices(code, PHIS[:, None].copy(), lags) for code in codes])
    r = matrices[:, :, *pairs]
    distance = ((squares + squares.T)[pairs] - 2 * r * products) / (1 - r * r)
    misfit = counts * np.log1p(-r * r) + distance
    kind, best = np.unravel_index(misfit.sum(axis=2).argmin(), r.shape[:2])
    return kinds[kind], matrices[kind], int(best)


def means_and_sds(readings: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Of each column's values that are not missing."""
    seen = ~np.isnan(readings)
    totals = weights @ seen
    means = weights @ np.where(seen, readings, 0) / totals
    squares = weights @ np.where(seen, readings - means, 0) ** 2
    return means, np.sqrt(squares / (totals - weights**2 @ seen / totals))


def count_factors(fit: ExposureFit, rule: int | str) -> int:
    """By BIC it is 0 for exposures that are better taken as independent."""
    size = len(fit.between)
    if isinstance(rule, int):
        return rule
    if rule == "svd":
        singular = np.sqrt(np.linalg.eigvalsh(np.einsum("jtmt->jm", fit.scatter)).clip(0))[::-1]
        return int(np.argmax(singular.cumsum() > 0.9 * singular.sum())) + 1
    scores: list[float] = []
    for count in range(1, size + 1):
        # Stop at more parameters than the covariance has, or well past the best score.
        if scores and ((size - count) ** 2 < size + count or count > np.argmin(scores) + 4):
            break
        parameters = size * count - count * (count - 1) / 2
        misfit = factor_analysis(fit.between, count)[2]
        scores.append(fit.visits * misfit + parameters * np.log(fit.visits))
    independent = fit.visits * (np.log(np.diag(fit.between)).sum() + size)
    return int(np.argmin([independent, *scores]))


def factor_analysis(covariance: Floats, count: int) -> tuple[Floats, Floats, float]:
    """Maximum likelihood loadings and unique variances, and -2 log likelihood per vector.

    By damped Fisher scoring of the log unique variances. BIC multiplies any misfit that is left by
    the size of the cohort, and would add a factor to take it up.
    """
    least, damping = np.log(MIN_UNIQUE * np.diag(covariance)), 0.1
    log_unique = np.maximum(np.log(0.5 / np.diag(np.linalg.inv(covariance))), least)
    best = _profile(covariance, log_unique, count)
    for _ in range(MAX_PASSES):
        free = (log_unique > least) | (best.slope < 0)
        information = best.information * np.outer(free, free) + damping * np.eye(free.size)
        step = np.linalg.solve(information, best.slope * free)
        if step @ best.slope < SETTLED:
            break
        proposal = np.maximum(log_unique - step / max(1, np.abs(step).max()), least)
        trial = _profile(covariance, proposal, count)
        if trial.misfit < best.misfit:
            log_unique, best, damping = proposal, trial, damping / 4
        else:
            damping = max(8 * damping, 1e-3)
    return best.loadings, np.exp(log_unique), best.misfit


class _Profile(NamedTuple):
    """The best loadings for some unique variances; derivatives are in the logs of those."""

    loadings: Floats
    misfit: float
    slope: Floats
    information: Floats


def _profile(covariance: Floats, log_unique: Floats, count: int) -> _Profile:
    root = np.exp(log_unique / 2)
    values, vectors = np.linalg.eigh(covariance / root / root[:, None])
    fitted = np.append(np.ones(values.size - count), values[-count:].clip(1.0001))
    loadings = root[:, None] * (vectors * np.sqrt(fitted - 1))[:, -count:]
    misfit = float(np.sum(log_unique + np.log(fitted) + values / fitted))
    left = vectors[:, values != fitted]  # the directions that no factor takes up
    return _Profile(loadings, misfit, vectors**2 @ (1 - values / fitted), (left @ left.T) ** 2)
