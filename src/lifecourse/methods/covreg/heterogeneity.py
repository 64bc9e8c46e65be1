"""The heterogeneity statistic of each pair of factors, beside its value in replicated data.

Replicates are drawn as each cell's sums, so their cost does not grow with a large cell's size.
"""

from itertools import combinations as pairs_of

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import sparse

from lifecourse.methods.covreg.cells import Cells
from lifecourse.methods.covreg.layout import Coded
from lifecourse.methods.covreg.parameters import Parameters
from lifecourse.methods.covreg.residuals import Residuals, matrix_power
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.groups import combinations, summing
from lifecourse.results.estimates import describe
from lifecourse.tables import amended

REPLICATES = 800
MAX_BANDS = 4  # into which a number's values are merged
TAIL = 0.025
MAX_DRAWN = 500  # residuals for a cell
AT_ONCE = 1_000_000  # numbers
COLUMNS = ["factor_1", "factor_2", "subgroups", "skipped", "observed"]
COLUMNS += ["estimate", "sd", "lower", "upper", "p_value", "fits"]


def heterogeneity_checks(
    parameters: Parameters, coded: Coded, rng: Generator, robust: bool
) -> pd.DataFrame:
    """A row per pair, among the people with every outcome. A lone predictor stands alone.

    If `robust`, outcomes that are not normal are replicated from their own residuals.
    """
    layout, cells = coded.layout, coded.subjects.cells.having(slice(None))
    count = len(layout.predictors)
    pairs = list(pairs_of(range(count), min(count, 2)))
    if not count or cells.counts.sum() <= cells.seen.shape[1]:
        return pd.DataFrame(columns=COLUMNS)
    bands = _bands(coded)[cells.rows]
    members = [summing(combinations(bands.T[list(pair)], len(bands))[0]) for pair in pairs]
    origin = np.average(cells.averages, axis=0, weights=cells.counts)
    actual = _sums(cells.counts, cells.averages[:, None] - origin, cells.scatter[:, None])
    kept = [each[_invertible(each, cells.counts, *actual)] for each in members]
    observed = _statistics(kept, cells.counts, *actual)[0]

    designs = [design[cells.rows] for design in coded.designs]
    residuals = Residuals.of(parameters, coded) if robust else None
    resampler = Resampler(residuals, cells) if residuals and any(residuals.not_normal) else None
    sets, parts = parameters.spaced(REPLICATES), []
    step = max(1, AT_ONCE // (cells.scatter.size + (resampler.sizes.sum() if resampler else 0)))
    for start in range(0, REPLICATES, step):
        some = sets.take(slice(start, start + step))
        averages, scatter = (
            resampler.draw(len(some), rng) if resampler else replicate(some, designs, cells, rng)
        )
        sums = _sums(cells.counts, averages - origin, scatter)
        parts.append(_statistics(kept, cells.counts, *sums))
    replicated = np.concatenate(parts)

    names = [([layout.names[place] for place in pair] + [""])[:2] for pair in pairs]
    sizes = np.array([[each.shape[0] for each in side] for side in (kept, members)])
    table = pd.DataFrame(names, columns=COLUMNS[:2]).assign(
        subgroups=sizes[0], skipped=sizes[1] - sizes[0], observed=observed
    )
    share = (replicated >= observed).mean(axis=0)
    table = table.join(describe(replicated, 1 - 2 * TAIL))
    table = table.assign(p_value=share, fits=(share >= TAIL) & (share <= 1 - TAIL))
    table = table[sizes[0] > 1].reset_index(drop=True)
    histograms = (np.histogram(each, 24) for each in replicated.T[sizes[0] > 1])
    by_pair = {
        f"{row.factor_1} {row.factor_2}": [part.tolist() for part in histogram]
        for row, histogram in zip(table.itertuples(), histograms, strict=True)
    }
    return amended(table, figure_options={"histograms": by_pair})


def replicate(
    sets: Parameters, designs: list[Floats], cells: Cells, rng: Generator
) -> tuple[Floats, Floats]:
    """New averages and scatter, cells by sets. Scatter is Wishart, by Bartlett's method."""
    means = np.tensordot(designs[0], sets.coefficients, (1, 1))
    vectors = np.tensordot(designs[1], sets.loadings, (1, 1))
    # The likelihood's maximum often has a singular baseline.
    roots = np.linalg.cholesky(sets.baseline + 1e-12 * sets.baseline * np.eye(means.shape[2]))
    size, rank, p = means.shape[:2], vectors.shape[2], means.shape[2]
    noise = (rng.standard_normal((size[1], size[0], p)) @ roots.swapaxes(1, 2)).swapaxes(0, 1)
    noise = noise + np.einsum("csk,cski->csi", rng.standard_normal((*size, rank)), vectors)
    several, scatter = cells.counts > 1, np.zeros((*size, p, p))

    shape = (int(several.sum()), size[1], p + rank)
    degrees = cells.counts[several, None, None] - 1 - np.arange(p + rank)
    triangle = np.triu(rng.standard_normal((*shape, p + rank)), 1) * (degrees > 0)[..., None]
    diagonal = np.sqrt(2 * rng.standard_gamma(degrees.clip(0) / 2, shape))
    triangle += diagonal[..., None] * np.eye(p + rank)
    half = triangle[..., :p] @ roots.swapaxes(1, 2) + triangle[..., p:] @ vectors[several]
    scatter[several] = half.swapaxes(2, 3) @ half
    return means + noise / np.sqrt(cells.counts)[:, None, None], scatter


class Resampler:
    """New cells with the fitted means and covariances, and the residuals' own skew and tails.

    A large cell draws only some of its people, and scales their errors to its size.
    """

    def __init__(self, residuals: Residuals, cells: Cells) -> None:
        fitted, scores = residuals.fitted, residuals.whitened()
        products = scores[:, :, None] * scores[:, None] - np.eye(scores.shape[1])
        self.pool = np.concatenate([scores, products.reshape(len(scores), -1)], axis=1)
        self.counts, self.sizes = cells.counts, cells.counts.clip(max=MAX_DRAWN).astype(int)
        self.means, sds = fitted.means[cells.rows, None], fitted.sds[cells.rows, None]
        self.roots = matrix_power(fitted.correlations[cells.rows], 0.5) * sds

    def draw(self, sets: int, rng: Generator) -> tuple[Floats, Floats]:
        """As `replicate` does."""
        cells, _, p = self.means.shape
        ends = np.concatenate([[0], np.repeat(self.sizes, sets).cumsum()])
        picks = np.ones(ends[-1]), rng.integers(len(self.pool), size=ends[-1]), ends
        totals = sparse.csr_array(picks, shape=(cells * sets, len(self.pool))) @ self.pool
        errors = totals.reshape(cells, sets, -1) / np.sqrt(self.counts * self.sizes)[:, None, None]
        averages, squares = errors[..., :p], errors[..., p:].reshape(cells, sets, p, p)
        several, scatter = self.counts > 1, np.zeros_like(squares)
        some, roots = averages[several], self.roots[several, None]
        spread = np.eye(p) + squares[several] - some[..., None] * some[:, :, None]
        scatter[several] = self.counts[several, None, None, None] * roots.mT @ spread @ roots
        return self.means + averages @ self.roots, scatter


def _bands(coded: Coded) -> Integers:
    layout, subjects, codes = coded.layout, coded.subjects, coded.codes.copy()
    for column, predictor in zip(codes.T, layout.predictors, strict=True):
        if not predictor.is_factor and len(predictor.values) > MAX_BANDS:
            shares = np.bincount(column, subjects.counts) / len(subjects.rows)
            column[:] = ((shares.cumsum() - shares / 2) * MAX_BANDS).astype(int)[column]
    return codes


def _sums(counts: Floats, averages: Floats, scatter: Floats) -> tuple[Floats, Floats]:
    sums = counts[:, None, None] * averages
    return sums, scatter + sums[..., None] * averages[:, :, None]


def _covariances(
    members: sparse.csc_array, counts: Floats, sums: Floats, squares: Floats
) -> Floats:
    """Sample covariance matrices, subgroups by sets."""
    n = (members @ counts)[:, None, None, None]
    sums, squares = (
        (members @ each.reshape(len(each), -1)).reshape(len(n), *each.shape[1:])
        for each in (sums, squares)
    )
    return (squares - sums[..., None] * sums[:, :, None] / n) / (n - 1).clip(1)


def _whole(counts: Floats, sums: Floats, squares: Floats) -> Floats:
    return _covariances(summing(np.zeros(len(counts), int)), counts, sums, squares)[0]


def _invertible(members: sparse.csc_array, counts: Floats, *sums: Floats) -> Integers:
    """The subgroups whose statistic is finite. They have more people than there are outcomes."""
    sds = np.sqrt(np.diag(_whole(counts, *sums)[0])).clip(1e-150)
    covariances = _covariances(members, counts, *sums)[:, 0] / np.outer(sds, sds)
    enough = members @ counts > len(sds)
    return np.flatnonzero(enough & (np.linalg.eigvalsh(covariances)[:, 0] > 1e-10))


def _statistics(members: list[sparse.csc_array], counts: Floats, *sums: Floats) -> Floats:
    """Sets by pairs: the sum over subgroups of tr(R) - log |R|, where R = S_0^-1 S."""
    whole, columns = _whole(counts, *sums), []
    for each in members:
        ratios = np.linalg.solve(whole, _covariances(each, counts, *sums))
        columns.append((np.einsum("gsii->gs", ratios) - np.linalg.slogdet(ratios)[1]).sum(axis=0))
    return np.column_stack(columns)
