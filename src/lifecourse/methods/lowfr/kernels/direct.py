"""Exposure-specific effects that bypass the factors, all behind one gate.

Exposure j has the effect g_j v_t at time t, with v near equal weights. Each pair of exposures
has an effect on the product of their equally weighted sums over time. The gate opens in two
steps, so that the many products cannot outvote one clear main effect. The priors are Student-t.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.methods.lowfr.kernels.gaps import Gaps, pool
from lifecourse.methods.lowfr.kernels.terms import add_quadratic, collapse
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.jit import helper
from lifecourse.numerics.linalg import zeros
from lifecourse.numerics.regression import log_evidence
from lifecourse.numerics.variates import gamma, normal, uniform

SHUT, MAINS, PRODUCTS = range(3)  # the gate's steps
# Parts of the direct effects' contribution to the mean, as weights on (equal weights, v - those).
EVERYTHING, UNTIMED, ONLY_PRODUCTS = (1.0, 1.0), (1.0, 0.0), (0.0, 0.0)


class Direct(NamedTuple):
    step: Integers  # one number: how far the gate is open
    chance: Floats  # one number: the probability of being open that `step` was last drawn with
    counts: Integers  # of the values in use at each step
    log_priors: Floats  # of each step
    values: Floats  # g, then any products' lower triangle by rows; empty with no direct effects
    timing: Floats  # v minus equal weights
    scales: Floats  # of each value's prior
    freedom: Floats
    timing_sd: float


@helper
def _sums(direct: Direct, exposures: Floats, part: tuple[float, float]) -> Floats:
    """Each exposure summed over time."""
    weights = np.empty(direct.timing.size)
    sums = np.empty((direct.counts[MAINS], exposures.shape[1]))
    for t in range(weights.size):
        weights[t] = part[0] / math.sqrt(weights.size) + part[1] * direct.timing[t]
    collapse(exposures, weights, True, sums)
    return sums


@helper
def add_direct(
    gaps: Gaps, direct: Direct, exposures: Floats, part: tuple[float, float], out: Floats
) -> None:
    """Add a part of the direct effects' contribution to each subject's mean."""
    size = direct.counts[MAINS]
    if direct.step[0] >= MAINS:
        weighted = _sums(direct, exposures, part)
        for j in range(size):
            for i in range(out.size):
                out[i] += direct.values[j] * weighted[j, i]
    if direct.step[0] == PRODUCTS:
        form = zeros(size, size)
        for j in range(size):
            for m in range(j + 1):
                form[j, m] = direct.values[size + j * (j + 1) // 2 + m]
        add_quadratic(gaps, form, _sums(direct, exposures, UNTIMED), out)


@helper
def write_timing_predictors(direct: Direct, exposures: Floats, rows: Floats) -> None:
    collapse(exposures, direct.values[: direct.counts[MAINS]], False, rows)


@helper
def prepare_direct(
    rng: Generator, gaps: Gaps, direct: Direct, exposures: Floats, rows: Floats, precision: Floats
) -> None:
    """Write the predictors of the first `precision.size` values, and draw their precisions.

    Whatever is not in use, v included, is drawn from its prior.
    """
    size, in_use = direct.counts[MAINS], direct.counts[direct.step[0]]
    for t in range(direct.timing.size if direct.step[0] == SHUT else 0):
        direct.timing[t] = direct.timing_sd * normal(rng)
    for j in range(precision.size):
        rate = direct.freedom[j] * direct.scales[j] * direct.scales[j]
        rate += direct.values[j] * direct.values[j]
        precision[j] = gamma(rng, 0.5 * (direct.freedom[j] + (j < in_use)), 0.5 * rate)
    weighted = _sums(direct, exposures, EVERYTHING)
    for j in range(size):
        for i in range(rows.shape[1]):
            rows[j, i] = weighted[j, i]
    if precision.size > size:
        sums, values = _sums(direct, exposures, UNTIMED), np.empty(exposures.shape[1])
        for j in range(size):
            for m in range(j + 1):
                for i in range(values.size):
                    values[i] = sums[j, i] * sums[m, i]
                pool(gaps, values, rows[size + j * (j + 1) // 2 + m])


@helper
def update_gate(
    rng: Generator, direct: Direct, factor: Floats, precision: Floats, core: int
) -> None:
    """Draw the gate's step among those whose predictors follow the `core` ones in `factor`."""
    offered = precision.size - core
    if direct.counts[direct.step[0]] > offered:
        direct.chance[0] = 1.0
        return
    shut = direct.log_priors[SHUT]
    mains = direct.log_priors[MAINS] + log_evidence(
        factor, precision, core, core + direct.counts[MAINS]
    )
    products = -math.inf
    if offered > direct.counts[MAINS]:
        products = direct.log_priors[PRODUCTS] + log_evidence(
            factor, precision, core, precision.size
        )
    top = max(shut, mains, products)
    shut, mains, products = math.exp(shut - top), math.exp(mains - top), math.exp(products - top)
    direct.chance[0] = (mains + products) / (shut + mains + products)
    point = uniform(rng) * (shut + mains + products)
    direct.step[0] = SHUT if point < shut else MAINS if point < shut + mains else PRODUCTS
