"""The regression as the sampler sees it, and a chain on it."""

from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from lifecourse.methods.basofr.kernels.curves import (
    LONGEST_LOG_STRIDE,
    CurvePrior,
    Curves,
    update_curves,
)
from lifecourse.methods.basofr.kernels.sweep import Priors, State, sweep
from lifecourse.methods.basofr.layout import Layout
from lifecourse.methods.basofr.model import BASOFR
from lifecourse.methods.basofr.prior import EFFECTS, curve_prior
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.regression.augmentation import OutcomePriors, new_outcome, update_outcome
from lifecourse.regression.single_effects import OFF
from lifecourse.sampling.runner import Draw

SWEEPS = 16  # in a draw, if there are splines' variances to mix
TUNING_RATE = 0.2
FLAT_SD = 100.0  # of a covariate's effect, in SDs of a continuous outcome
LOGISTIC_SD = 5.0  # the same, in log odds
LOGISTIC_SPREAD = 2.0  # the log odds that count as one SD of the outcome
COVARIATE_BITS, SPLINE_BITS = 24, 17
COLUMNS_AT_ONCE = 64
ROUNDING = 1e-12  # of the Gram matrix, relative to its diagonal
SMALL_RATE = 1e-4  # of the noise's prior, so that it allows a standardised outcome's tiny noise


@dataclass(frozen=True)
class Working:
    rows: Floats  # subjects by working predictors, which are centred
    response: Floats
    binary: bool
    priors: Priors
    precision: Floats  # of the coefficients that have a fixed prior
    groups: Integers  # these two stop at the curves, if those have single effects
    blocks: Integers
    sums: Floats  # from the working coefficients of as many predictors to their splines'
    scales: Floats  # of the predictors, after taking off their `means`
    means: Floats
    outcome_centre: float
    outcome_scale: float
    order: Integers  # of the subjects in the rows

    @classmethod
    def of(cls, model: BASOFR, layout: Layout, rows: Floats, outcome: Floats) -> "Working":
        """`rows` are the predictors, which are too large to copy and so are overwritten."""
        binary, terms = layout.event is not None, len(layout.terms)
        centre, spread = (0.0, 1.0) if binary else (outcome.mean(), outcome.std(ddof=1))
        scale = spread if model.standardize else 1.0
        means, scales = rows.mean(axis=0), _scales(model, layout, rows)
        rows -= means * (np.arange(layout.width) > 0)
        rows *= scales
        _round(rows[:, 1:terms], COVARIATE_BITS)
        _round(rows[:, terms:], SPLINE_BITS)
        response = _round((outcome - centre)[:, None] / scale, COVARIATE_BITS)[:, 0]
        order = np.lexsort((rows[:, terms:].sum(axis=1), response))
        for start in range(0, layout.width, COLUMNS_AT_ONCE):
            part = rows[:, start : start + COLUMNS_AT_ONCE]
            part[:] = part[order]

        size = layout.curve_blocks[0].start if layout.cells else layout.width
        splines = [block for block in layout.blocks if block.stop <= size]
        sums = _summing_matrix(size, splines)
        rows[:, :size] = rows[:, :size] @ sums
        groups, blocks = _share_variances(model.spline_prior, size, splines)
        if model.covariate_prior == "shrinkage":
            groups[1:terms] = np.arange(1, terms)
        sd = LOGISTIC_SD if binary else FLAT_SD * spread / scale
        return cls(
            rows,
            response[order],
            binary,
            Priors(noise_rate=SMALL_RATE) if model.standardize else Priors(),
            np.full(size, sd**-2.0),
            groups,
            blocks,
            sums,
            scales,
            means,
            float(centre),
            float(scale),
            order,
        )

    @cached_property
    def gram(self) -> Floats:
        return bordered_gram(self.rows, self.response)

    def curve_prior(self, layout: Layout) -> CurvePrior:
        subjects, sd = len(self.rows), float(self.response.std())
        spread, error = (LOGISTIC_SPREAD, 1 / sd) if self.binary else (sd, sd)
        return curve_prior(layout, self.gram / subjects, spread, error / subjects**0.5)

    def natural(self, draws: Draw) -> Draw:
        """In the data's units."""
        values, size = draws["working"].copy(), len(self.sums)
        values[..., :size] = values[..., :size] @ self.sums.T
        values *= self.outcome_scale * self.scales
        values[..., 0] += self.outcome_centre - values[..., 1:] @ self.means[1:]
        sigma = {"sigma": self.outcome_scale * np.sqrt(draws["noise"][..., 0])}
        return {"coefficients": values} | ({} if self.binary else sigma)


def bordered_gram(rows: Floats, response: Floats) -> Floats:
    """With a ridge as large as its rounding errors, so that it is never indefinite."""
    gram = np.empty((rows.shape[1] + 1, rows.shape[1] + 1))
    gram[:-1, :-1], gram[-1, -1] = rows.T @ rows, response @ response
    gram[-1, :-1] = gram[:-1, -1] = response @ rows
    np.einsum("ii->i", gram)[:-1] *= 1 + ROUNDING
    return gram


def _round(columns: Floats, bits: int) -> Floats:
    """Keep, in place, so many binary places below each centred column's SD.

    A chain magnifies any difference in the last digits. With these gone and the rows in a set
    order, data in other units or another order give the same draws, and so the same windows.
    """
    sd = np.sqrt(np.einsum("ij,ij->j", columns, columns) / len(columns))
    steps = 2.0 ** (np.round(np.log2(sd + 1e-200)) - bits)
    columns /= steps
    np.round(columns, out=columns)
    columns *= steps
    return columns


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


class FunctionalChain:
    def __init__(self, working: Working, rng: Generator, prior: CurvePrior | None = None) -> None:
        """Without a `prior` of their own, the curves are splines like the smooth terms."""
        self.working, self.rng = working, rng
        variance = 1.0 if working.binary else float(working.response.var())
        # Start each spline anywhere from stiff to loose, relative to what the data can see.
        seen = np.log(variance / np.maximum(np.diag(working.gram)[: working.groups.size], 1e-300))
        log_variances = np.zeros(seen.size)
        precision, processes = working.precision.copy(), np.full(working.blocks.shape, 0.7)
        for process, (first, stop) in zip(processes, working.blocks, strict=True):
            process[0] = np.median(seen[first:stop]) + rng.normal(0, 2)
            log_variances[first:stop] = process[0] + rng.normal(0, 1, stop - first)
            precision[first:stop] = np.exp(-log_variances[first:stop])
        self.state = State(
            working.priors,
            working.groups,
            working.blocks,
            np.zeros(seen.size),
            precision,
            log_variances,
            processes,
            np.array([variance]),
        )
        self.curves = prior and _start_curves(prior, working.rows.shape[1], rng)
        if working.binary:
            no_clusters = np.zeros(0, int)
            self.outcome = new_outcome("binary", working.response, no_clusters, OutcomePriors())

    @property
    def coefficients(self) -> Floats:
        return (self.curves or self.state).coefficients

    def compile(self) -> None:
        sweep(self.rng, self.state, self.working.gram, 0, 0)
        if self.curves:
            spare = deepcopy((self.rng, self.curves, self.state))
            update_curves(*spare, self.working.gram, 0.0)

    def draw(self, tuning: bool) -> Draw:
        state, rows, gram = self.state, self.working.rows, self.working.gram
        subjects, sweeps = len(rows), SWEEPS
        if self.working.binary:
            update_outcome(self.rng, self.outcome, rows @ self.coefficients)
            roots, subjects = np.sqrt(self.outcome.weights), 0
            gram = bordered_gram(rows * roots[:, None], self.outcome.response * roots)
        if self.curves:
            gram = update_curves(self.rng, self.curves, state, gram, TUNING_RATE * tuning)
            sweeps = SWEEPS if state.groups.max() >= 0 else 1
        sweep(self.rng, state, gram, subjects, sweeps)
        self.coefficients[: state.coefficients.size] = state.coefficients
        return {"working": self.coefficients.copy(), "noise": state.noise.copy()}


def _start_curves(prior: CurvePrior, width: int, rng: Generator) -> Curves:
    count, kernels = prior.log_units.shape
    return Curves(
        prior,
        rng.integers(kernels, size=count),
        rng.uniform(prior.least, prior.most, count),
        np.zeros((EFFECTS * count, 4)),
        np.full(EFFECTS * count, OFF),
        np.array([LONGEST_LOG_STRIDE]),
        np.zeros(width),
    )
