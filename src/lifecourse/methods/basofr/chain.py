"""The regression as the sampler sees it, and a chain on it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from lifecourse.methods.basofr.kernels.sweep import Priors, State, sweep
from lifecourse.methods.basofr.layout import Layout
from lifecourse.methods.basofr.model import BASOFR
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.sampling.outcome import OutcomePriors, new_outcome, update_outcome
from lifecourse.sampling.runner import Draw

SWEEPS = 16  # in a draw
FLAT_SD = 100.0  # of a covariate's effect, in SDs of a continuous outcome
LOGISTIC_SD = 5.0  # the same, in log odds
COVARIATE_BITS, SPLINE_BITS = 24, 17
SMALL_RATE = 1e-4  # of the noise's prior, so that it allows a standardised outcome's tiny noise


@dataclass(frozen=True)
class Working:
    rows: Floats  # subjects by working predictors, which are centred
    response: Floats
    binary: bool
    priors: Priors
    precision: Floats  # of the coefficients that have a fixed prior
    groups: Integers
    blocks: Integers
    to_natural: Floats  # working coefficients @ this + `offset` are in the data's units
    offset: Floats
    outcome_scale: float
    order: Integers  # of the subjects in the rows

    @classmethod
    def of(cls, model: BASOFR, layout: Layout, predictors: Floats, outcome: Floats) -> "Working":
        binary, terms = layout.event is not None, len(layout.terms)
        centre, spread = (0.0, 1.0) if binary else (outcome.mean(), outcome.std(ddof=1))
        scale = spread if model.standardize else 1.0
        means = predictors.mean(axis=0) * (np.arange(layout.width) > 0)
        scales, sums = _scales(model, layout, predictors), _summing_matrix(layout)
        rows = (predictors - means) * scales
        _round(rows[:, 1:terms], COVARIATE_BITS)
        _round(rows[:, terms:], SPLINE_BITS)
        response = _round((outcome - centre) / scale, COVARIATE_BITS)
        order = np.lexsort((rows[:, terms:].sum(axis=1), response))
        mapping = scales[:, None] * sums
        mapping[0] -= means @ mapping
        sd = LOGISTIC_SD if binary else FLAT_SD * spread / scale
        groups, blocks = _share_variances(model, layout)
        if model.covariate_prior == "shrinkage":
            groups[1:terms] = np.arange(1, terms)
        return cls(
            rows[order] @ sums,
            response[order],
            binary,
            Priors(noise_rate=SMALL_RATE) if model.standardize else Priors(),
            np.full(layout.width, sd**-2.0),
            groups,
            blocks,
            scale * mapping.T,
            centre * np.eye(1, layout.width)[0],
            float(scale),
            order,
        )

    @cached_property
    def gram(self) -> Floats:
        return bordered_gram(self.rows, self.response)

    def natural(self, draws: Draw) -> Draw:
        coefficients = {"coefficients": draws["working"] @ self.to_natural + self.offset}
        sigma = {"sigma": self.outcome_scale * np.sqrt(draws["noise"][..., 0])}
        return coefficients if self.binary else coefficients | sigma


def bordered_gram(rows: Floats, response: Floats) -> Floats:
    cross = response @ rows
    return np.block([[rows.T @ rows, cross[:, None]], [cross, response @ response]])


def _round(columns: Floats, bits: int) -> Floats:
    """Keep, in place, so many binary places below each column's SD.

    A chain magnifies any difference in the last digits. With these gone and the rows in a set
    order, data in other units or another order give the same draws, and so the same windows.
    """
    steps = 2.0 ** (np.round(np.log2(columns.std(axis=0) + 1e-200)) - bits)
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
        sd = np.repeat(layout.sd, len(layout.levels) * layout.basis_size)
        scales[layout.curve_blocks[0].start :] = 1 / (sd * np.ptp(layout.positions))
    return scales


def _summing_matrix(layout: Layout) -> Floats:
    """From each spline's two ends and second differences to its coefficients."""
    sums = np.eye(layout.width)
    for block in layout.blocks:
        differences = np.eye(block.stop - block.start)
        differences[1:-1] = np.diff(differences, 2, axis=0)
        sums[block, block] = np.linalg.inv(differences)
    return sums


def _share_variances(model: BASOFR, layout: Layout) -> tuple[Integers, Integers]:
    groups, blocks = np.full(layout.width, -1), []
    for block in layout.blocks:
        first, last = block.start, block.stop - 1
        groups[[first, last]] = first
        if model.prior == "dynamic-horseshoe":
            blocks.append((first + 1, last))
        else:
            local = model.prior == "local-p-spline"
            groups[first + 1 : last] = np.arange(first + 1, last) if local else first + 1
    return groups, np.array(blocks, int).reshape(-1, 2)


class FunctionalChain:
    def __init__(self, working: Working, rng: Generator) -> None:
        self.working, self.rng = working, rng
        variance = 1.0 if working.binary else float(working.response.var())
        # Start each spline anywhere from stiff to loose, relative to what the data can see.
        seen = np.log(variance / np.maximum(np.diag(working.gram)[:-1], 1e-300))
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
        if working.binary:
            no_clusters = np.zeros(0, int)
            self.outcome = new_outcome("binary", working.response, no_clusters, OutcomePriors())

    def compile(self) -> None:
        sweep(self.rng, self.state, self.working.gram, 0, 0)

    def draw(self, tuning: bool) -> Draw:
        state, rows = self.state, self.working.rows
        if self.working.binary:
            update_outcome(self.rng, self.outcome, rows @ state.coefficients)
            roots = np.sqrt(self.outcome.weights)
            gram = bordered_gram(rows * roots[:, None], self.outcome.response * roots)
            sweep(self.rng, state, gram, 0, SWEEPS)
        else:
            sweep(self.rng, state, self.working.gram, len(rows), SWEEPS)
        return {"working": state.coefficients.copy(), "noise": state.noise.copy()}
