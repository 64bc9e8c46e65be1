"""Exposure-specific effects that bypass the factors, all behind one on/off gate.

Exposure j has the effect g_j v_t at time t, with v near equal weights. Each pair of exposures
has an effect on the product of their equally weighted sums over time. The priors are Student-t.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.methods.lowfr.kernels.gaps import Gaps, pool
from lifecourse.methods.lowfr.kernels.terms import add_quadratic, collapse
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
from lifecourse.numerics.linalg import zeros
from lifecourse.numerics.variates import gamma, normal


class Direct(NamedTuple):
    gate: Floats  # 1 if the effects are on and 0 if not, then the probability it was drawn with
    values: Floats  # g, then any products' lower triangle by rows; empty with no direct effects
    timing: Floats  # v minus equal weights
    scales: Floats  # of each value's prior
    freedom: float
    timing_sd: float
    log_prior_odds: float


@helper
def _time_weights(direct: Direct, tilt: float) -> Floats:
    weights = np.empty(direct.timing.size)
    for t in range(weights.size):
        weights[t] = 1.0 / math.sqrt(weights.size) + tilt * direct.timing[t]
    return weights


@helper
def _sums(direct: Direct, exposures: Floats, tilt: float) -> Floats:
    """Each exposure summed over time: with equal weights at tilt 0, and with v at tilt 1."""
    sums = np.empty((exposures.shape[0] // direct.timing.size, exposures.shape[1]))
    collapse(exposures, _time_weights(direct, tilt), True, sums)
    return sums


@helper
def add_direct(gaps: Gaps, direct: Direct, exposures: Floats, tilt: float, out: Floats) -> None:
    """Add the direct effects' part of each subject's mean, less that of `timing` at tilt 0."""
    if not direct.gate[0]:
        return
    weighted = _sums(direct, exposures, tilt)
    size = weighted.shape[0]
    for j in range(size):
        for i in range(out.size):
            out[i] += direct.values[j] * weighted[j, i]
    if direct.values.size > size:
        form = zeros(size, size)
        for j in range(size):
            for m in range(j + 1):
                form[j, m] = direct.values[size + j * (j + 1) // 2 + m]
        add_quadratic(gaps, form, _sums(direct, exposures, 0.0), out)


@helper
def write_timing_predictors(direct: Direct, exposures: Floats, rows: Floats) -> None:
    collapse(exposures, direct.values[: exposures.shape[0] // direct.timing.size], False, rows)


@helper
def write_direct_predictors(gaps: Gaps, direct: Direct, exposures: Floats, rows: Floats) -> None:
    collapse(exposures, _time_weights(direct, 1.0), True, rows)
    sums = _sums(direct, exposures, 0.0)
    row, values = sums.shape[0], np.empty(sums.shape[1])
    for j in range(sums.shape[0] if direct.values.size > row else 0):
        for m in range(j + 1):
            for i in range(values.size):
                values[i] = sums[j, i] * sums[m, i]
            pool(gaps, values, rows[row])
            row += 1


@helper
def draw_direct_precisions(rng: Generator, direct: Direct, out: Floats) -> None:
    """Draw each value's prior precision. While the gate is off, they and v follow the prior."""
    if not direct.gate[0]:
        for t in range(direct.timing.size):
            direct.timing[t] = direct.timing_sd * normal(rng)
    for j in range(direct.values.size):
        rate = direct.freedom * direct.scales[j] * direct.scales[j]
        rate += direct.values[j] * direct.values[j]
        out[j] = gamma(rng, 0.5 * (direct.freedom + direct.gate[0]), 0.5 * rate)
