"""The regression as the sampler sees it: centred, scaled, rounded and in a set order."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from lifecourse.methods.basofr.kernels.curves import CurvePrior
from lifecourse.methods.basofr.kernels.sweep import Priors
from lifecourse.methods.basofr.layout import Layout
from lifecourse.methods.basofr.model import BASOFR
from lifecourse.methods.basofr.prior import curve_prior
from lifecourse.methods.basofr.problem import Problem
from lifecourse.methods.basofr.products import Columns, Weighted, ridged
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.groups import summing
from lifecourse.regression.augmentation import CLUSTER_SD, VARIANCE
from lifecourse.regression.design_effects import SerialSample
from lifecourse.regression.frame import ModelFrame
from lifecourse.regression.likelihood import Likelihood
from lifecourse.sampling.runner import Draw

FLAT_SD = 100.0  # of a covariate's effect, in SDs of a continuous outcome
LINK_SD = 5.0  # the same, in log odds, rates or hazards
COVARIATE_BITS, DOSE_BITS = 24, 17
COLUMNS_AT_ONCE = 64
STRETCHES = 8  # of each curve's time, whose design effects are measured
SMALL_RATE = 1e-4  # of the noise's prior, so that it allows a standardised outcome's tiny noise


@dataclass(frozen=True)
class Working:
    columns: Columns  # the early ones are centred
    mixing: Floats  # from the columns to the working predictors
    likelihood: Likelihood  # of the rows, with a continuous outcome standardised
    priors: Priors
    precision: Floats  # of the coefficients that have a fixed prior
    groups: Integers  # these two stop at the curves, if those have single effects
    blocks: Integers
    places: tuple[Integers, Integers] | None = None  # each row's subject and period, if it has one

    @property
    def continuous(self) -> bool:
        return self.likelihood.family == "gaussian"

    @cached_property
    def total_weight(self) -> float:
        return float(self.likelihood.response.weights.sum())

    @cached_property
    def bordered(self) -> Floats:
        """`mixing`, with the response left as it is."""
        return block_diag(self.mixing, 1.0)

    @cached_property
    def clusters(self) -> sparse.csc_array:
        """Clusters by subjects."""
        if self.places is None:
            return summing(self.likelihood.clusters)
        codes = np.zeros(len(self.columns.early), int)  # those never at risk have no weight
        codes[self.places[0]] = self.likelihood.clusters
        return summing(codes)

    def weighted(self, weights: Floats, response: Floats) -> Weighted:
        return Weighted.of(weights, response, self.places, len(self.columns.early))

    def products(self, weighted: Weighted) -> tuple[Floats, Floats]:
        """The Gram matrix of the predictors and the response, and any clusters' sums of them."""
        gram = ridged(self.bordered.T @ self.columns.gram(weighted) @ self.bordered)
        if not self.likelihood.clusters.size:
            return gram, gram[:0]
        return gram, self.columns.sums(weighted, self.clusters) @ self.bordered

    @cached_property
    def plain(self) -> tuple[Floats, Floats]:
        """The products under the case weights alone, which is all that normal errors need."""
        response = self.likelihood.response
        return self.products(self.weighted(response.weights, response.values))

    @cached_property
    def alike_clusters(self) -> tuple[Floats, Floats, Floats]:
        """The `plain` sums, total weights and own weights of clusters, or of fewer that match them.

        Clusters of one size and weight are shrunk alike, so only their sums' cross-product counts.
        """
        likelihood, sums = self.likelihood, self.plain[1]
        totals = np.bincount(likelihood.clusters, likelihood.response.weights)
        kinds, kind = np.unique(
            np.c_[totals, likelihood.cluster_weights], axis=0, return_inverse=True
        )
        parts = np.split(sums[np.argsort(kind, kind="stable")], np.bincount(kind).cumsum()[:-1])
        parts = [
            np.asarray(np.linalg.qr(part, "r")) if len(part) > part.shape[1] else part
            for part in parts
        ]
        totals, weights = kinds.repeat(list(map(len, parts)), axis=0).T
        return np.vstack(parts), totals, weights

    def fitted(self, coefficients: Floats) -> Floats:
        return self.columns.times(self.mixing @ coefficients, self.places)

    def curve_prior(self, layout: Layout) -> CurvePrior:
        gram, spread, error = self.plain[0], self.likelihood.spread, self.likelihood.error
        return curve_prior(layout, gram / gram[0, 0], spread, error)


@dataclass(frozen=True)
class Scaling:
    """The way back from the working regression."""

    sums: Floats  # from the working coefficients of as many predictors to their splines'
    scales: Floats  # of the predictors, after taking off their `means`
    means: Floats
    centre: float  # of the outcome
    scale: float
    order: Integers  # of the subjects

    def natural(self, draws: Draw) -> Draw:
        """In the data's units."""
        values, size = draws["working"].copy(), len(self.sums)
        values[..., :size] = values[..., :size] @ self.sums.T
        values *= self.scale * self.scales
        values[..., 0] += self.centre - values[..., 1:] @ self.means[1:]
        outcome = draws["outcome"].copy()
        outcome[..., [VARIANCE, CLUSTER_SD]] *= self.scale**2, self.scale
        return {"coefficients": values, "outcome": outcome}


def standardise(problem: Problem) -> tuple[Working, Scaling, Likelihood]:
    """Also gives the likelihood of the subjects themselves, as it is saved."""
    model, layout = problem.model, problem.layout
    columns, mixing = layout.columns(problem.study.table, problem.histories)
    saved, terms = _likelihood(problem, columns, mixing), len(layout.terms)
    outcome, continuous = saved.response.values, saved.family == "gaussian"
    centre, scale = (outcome.mean(), saved.spread) if continuous else (0.0, 1.0)
    scale = scale if model.standardize else 1.0

    scales = _scales(model, layout, columns.early)
    # Late doses count in only some periods, so no one intercept could make up for centring them.
    means = np.r_[columns.early.mean(axis=0), np.zeros(columns.since.size)]
    means[0], own = 0.0, scales[np.abs(mixing).argmax(axis=1)]
    _prepare(columns.early[:, 1:terms], means[1:terms], own[1:terms], COVARIATE_BITS)
    rest = slice(terms, columns.early.shape[1])
    _prepare(columns.early[:, rest], means[rest], own[rest], DOSE_BITS)
    _prepare(columns.late, means[rest.stop :], own[rest.stop :], DOSE_BITS)
    outcome = outcome.copy()
    if continuous:
        _prepare(outcome[:, None], centre, 1 / scale, COVARIATE_BITS)
    keys = columns.early[:, :terms], columns.late, columns.early[:, rest]
    order = np.lexsort([*(each.sum(axis=1) for each in keys), outcome])
    for part in columns[:2]:
        for start in range(0, part.shape[1], COLUMNS_AT_ONCE):
            some = part[:, start : start + COLUMNS_AT_ONCE]
            some[:] = some[order]
    rows = replace(saved, response=replace(saved.response, values=outcome)).take(order)
    rows, places = layout.timeline.split(rows) if layout.timeline else (rows, None)

    size = layout.curve_blocks[0].start if layout.cells else layout.width
    splines = [block for block in layout.blocks if block.stop <= size]
    sums, means = _summing_matrix(size, splines), means @ mixing
    mixing = np.round(mixing, 10)  # as the splines' last digits depend on the units of time
    mixing[:, :size] = mixing[:, :size] @ sums
    groups, blocks = _share_variances(model.spline_prior, size, splines)
    if model.covariate_prior == "shrinkage":
        groups[1:terms] = np.arange(1, terms)
    precision = np.full(size, (FLAT_SD * rows.spread if continuous else LINK_SD) ** -2.0)
    precision[:terms] /= problem.widening**2
    priors = Priors(noise_rate=SMALL_RATE) if model.standardize else Priors()
    working = Working(columns, mixing, rows, priors, precision, groups, blocks, places)
    return working, Scaling(sums, scales, means, float(centre), float(scale), order), saved


def _likelihood(problem: Problem, columns: Columns, mixing: Floats) -> Likelihood:
    study, layout = problem.study, problem.layout
    likelihood, timeline = Likelihood.plain(study), layout.timeline
    likelihood = timeline.confine(likelihood) if timeline else likelihood
    if not (layout.lagged or study.surveyed):
        return likelihood
    rows, places = timeline.split(likelihood) if timeline else (likelihood, None)
    adjusted = replace(study, covariates=columns.early[:, : layout.curve_blocks[0].start])
    frame = frame_of_rows(adjusted, rows, places[0] if places else np.arange(len(study.table)))
    cuts = np.unique(np.arange(STRETCHES) * layout.basis_size // STRETCHES)
    stretches = np.hstack(
        [np.add.reduceat(mixing[:, b], cuts, axis=1) for b in layout.curve_blocks]
    )
    exposures = np.column_stack([columns.times(each, places) for each in stretches.T])
    sample = SerialSample(len(exposures)) if layout.lagged else frame.sample
    assert sample
    likelihood = likelihood.tempered(frame, exposures, sample)
    return replace(likelihood, stretch=likelihood.stretch[: len(layout.terms)])


def frame_of_rows(frame: ModelFrame, rows: Likelihood, subjects: Integers) -> ModelFrame:
    """For a classical regression on these rows, which belong to these subjects."""
    sample, covariates = frame.sample and frame.sample.take(subjects), frame.covariates[subjects]
    return replace(
        frame, response=rows.response, clusters=rows.clusters, covariates=covariates, sample=sample
    )


def _prepare(columns: Floats, means: Floats | float, scales: Floats | float, bits: int) -> None:
    """Centre and scale, in place, and keep so many binary places below each column's SD.

    A chain magnifies any difference in the last digits. With these gone and the rows in a set
    order, data in other units or another order give the same draws, and so the same windows.
    """
    columns -= means
    sd = scales * np.sqrt(np.einsum("ij,ij->j", columns, columns) / len(columns))
    steps = 2.0 ** (np.round(np.log2(sd + 1e-9)) - bits)
    columns *= scales / steps
    np.rint(columns, out=columns)
    columns *= steps


def _scales(model: BASOFR, layout: Layout, predictors: Floats) -> Floats:
    """What standardises each predictor. Indicators are left as they are."""
    scales = np.ones(layout.width)
    for term, column in enumerate(predictors.T[: len(layout.terms)]):
        if not np.isin(column, (0, 1)).all():
            scales[term] = 1 / column.std(ddof=1)
    if model.standardize:
        sizes = len(layout.levels) * np.repeat([layout.basis_size, layout.cells], len(layout.sd))
        sd = np.repeat(layout.sd * 2, sizes)
        scales[layout.curve_blocks[0].start :] = 1 / (sd * np.ptp(layout.positions))
    return scales


def _summing_matrix(size: int, splines: list[slice]) -> Floats:
    """From each spline's two ends and second differences to its coefficients."""
    sums = np.eye(size)
    for block in splines:
        differences = np.eye(block.stop - block.start)
        differences[1:-1] = np.diff(differences, 2, axis=0)
        sums[block, block] = np.linalg.inv(differences)
    return sums


def _share_variances(prior: str, size: int, splines: list[slice]) -> tuple[Integers, Integers]:
    groups, blocks = np.full(size, -1), []
    for block in splines:
        first, last = block.start, block.stop - 1
        groups[[first, last]] = first
        if prior == "dynamic-horseshoe":
            blocks.append((first + 1, last))
        else:
            local = prior == "local-p-spline"
            groups[first + 1 : last] = np.arange(first + 1, last) if local else first + 1
    return groups, np.array(blocks, int).reshape(-1, 2)
