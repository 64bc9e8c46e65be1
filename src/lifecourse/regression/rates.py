"""Counts and times to events, for the Gaussian working model.

A count is negative binomial, with variance `mean + dispersion * mean^2`. Given the baseline hazard,
a time to an event is a Poisson count, 0 or 1, whose mean is the subject's cumulative hazard.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper, kernel
from lifecourse.numerics.variates import (
    accept,
    gamma,
    inverse_gaussian,
    normal,
    polya_gamma_of_shape,
)

MAX_SHAPE = 12.0  # of a Polya-Gamma weight, over the curvature; larger ones would slow the chain
MIN_DISPERSION = 1e-9
FEW = 8  # up to this count, a product is quicker than the gamma function


class TimeAtRisk(NamedTuple):
    """Time at risk, against a baseline hazard with a level for each piece of time."""

    spans: Floats  # by subjects, entry and exit: the piece's number plus the share of it gone by
    masses: Floats  # the crude cumulative hazard over each piece
    events: Floats  # in each piece, weighted
    shares: Floats  # the log hazards over the crude ones average zero with these weights


@helper
def augment_count(
    rng: Generator, count: float, mean: float, usual: float, dispersion: float, power: float
) -> tuple[float, float]:
    """A working weight, and the working response less the linear predictor.

    A negative binomial's likelihood is logistic in form, so Polya-Gamma weights are exact. But with
    rare events, large counts or little dispersion they dwarf its curvature, and the chain crawls.
    A hyperbola, -height * sqrt(width^2 + tilt^2), then stands in for the log likelihood during one
    step. Its weights are inverse Gaussian, and twice the curvature on average. It has the slope and
    curvature at the present `mean` and, near the `usual` one, the third derivative too (a Poisson's
    fourth as well). validation/sampled_outcomes.py measures what error is left.

    Its size goes by the usual mean, as one that followed the chain would hold it where weights are
    large.
    """
    score, curvature = _derivatives(count, mean, dispersion)
    usual_score, usual_curvature = _derivatives(count, usual, dispersion)
    if 1.0 + dispersion * count < MAX_SHAPE * dispersion * usual_curvature:
        tilt, size = math.log(dispersion * mean), 1.0 / dispersion
        weight = polya_gamma_of_shape(rng, power * (count + size), tilt)
        return weight, 0.5 * power * (count - size) / weight - tilt
    signed = 1.5 * (dispersion * usual + 1.0) / (dispersion * usual - 1.0)
    width = abs(signed)
    # The last two keep a surprising count from overshooting, and the curvature within reach.
    height = max(math.sqrt(8.0) * width * usual_curvature, abs(usual_score), width * curvature)
    ratio = math.exp(math.log(height / (width * curvature)) / 3.0)
    tilt, expected = signed * math.sqrt(max(ratio * ratio - 1.0, 0.0)), height / (width * ratio)
    weight = power * expected * inverse_gaussian(rng, 1.0 / (power * height * width * ratio))
    return weight, power * (score + tilt * expected) / weight - tilt


@helper
def _derivatives(count: float, mean: float, dispersion: float) -> tuple[float, float]:
    """The log likelihood's slope in the linear predictor, and minus its curvature."""
    kept = 1.0 / (1.0 + dispersion * mean)
    return (count - mean) * kept, max(mean * (1.0 + dispersion * count) * kept * kept, 1e-60)


@helper
def with_spread(dispersion: float, spread: float) -> float:
    """The dispersion of a count whose mean itself has this squared coefficient of variation."""
    return dispersion + spread * (1.0 + dispersion)


@helper
def update_dispersion(
    rng: Generator,
    dispersion: Floats,
    prior_rate: float,
    counts: Floats,
    powers: Floats,
    means: Floats,
    spreads: Floats,
) -> None:
    """By Metropolis on its log, in steps that suit the information there. The means stay put."""
    density, stride = -math.inf, 1.0
    for attempt in range(3):  # the first only scores the current value
        step = 0.0 if attempt == 0 else stride * normal(rng)
        candidate = dispersion[0] * math.exp(step)
        proposed, information = 0.5 * math.log(candidate) - prior_rate * math.sqrt(candidate), 0.5
        for i in range(counts.size):
            own = with_spread(candidate, spreads[i])
            excess = own * means[i]
            fall = (counts[i] + 1.0 / own) * math.log1p(excess)
            proposed += powers[i] * (_log_rising(counts[i], own) - fall)
            information += 0.5 * powers[i] * excess * excess / ((1.0 + excess) * (1.0 + excess))
        back = 2.4 / math.sqrt(information)
        hastings = math.log(stride / back) + 0.5 * step * step * (stride**-2.0 - back**-2.0)
        if candidate > MIN_DISPERSION and accept(rng, proposed - density + hastings):
            dispersion[0], density, stride = candidate, proposed, back


@helper
def _log_rising(count: float, dispersion: float) -> float:
    """The log of the product of 1 + j * dispersion, over j under `count`."""
    if count > FEW:
        size = 1.0 / dispersion
        return math.lgamma(count + size) - math.lgamma(size) - count * math.log(size)
    product = 1.0
    for j in range(1, int(count)):
        product *= 1.0 + j * dispersion
    return math.log(product) if count > 1.0 else 0.0


@helper
def update_baseline(
    rng: Generator,
    log_hazards: Floats,
    prior_sd: float,
    at_risk: TimeAtRisk,
    powers: Floats,
    ratios: Floats,
) -> None:
    """The baseline's shape, given the hazard `ratios`. Its level is the regression's intercept.

    Gamma variates, as if the level were free, are centred to make a proposal. Centring by the
    pieces' shares of events leaves shape and level uncorrelated, so nearly all are accepted.
    """
    pieces, events = log_hazards.size, at_risk.events
    expected, trial = expected_events(at_risk, powers, ratios), np.empty(pieces)
    level, total = 0.0, 0.0
    for k in range(pieces):
        # Half an event more, so that a piece with none has a proposal too.
        trial[k] = math.log(gamma(rng, events[k] + 0.5, expected[k] + 0.5))
        level, total = level + at_risk.shares[k] * trial[k], total + events[k] + 0.5
    log_ratio, sum_before, sum_after = 0.0, 0.0, 0.0
    for k in range(pieces):
        old, new = log_hazards[k], trial[k] - level
        before, after = math.exp(old), math.exp(new)
        log_ratio -= expected[k] * (after - before) + 0.5 * (new - old)
        log_ratio -= 0.5 * (new * new - old * old) / (prior_sd * prior_sd)
        sum_before += (expected[k] + 0.5) * before
        sum_after += (expected[k] + 0.5) * after
    if accept(rng, log_ratio + total * math.log(sum_after / sum_before)):
        for k in range(pieces):
            log_hazards[k] = trial[k] - level


@kernel
def expected_events(at_risk: TimeAtRisk, powers: Floats, ratios: Floats) -> Floats:
    """In each piece, under the crude baseline."""
    pieces = at_risk.masses.size
    parts, ending = np.empty(pieces), np.empty(pieces)
    for k in range(pieces):
        parts[k] = ending[k] = 0.0
    for i in range(ratios.size):
        for end in range(2):  # time from zero to the exit, less that to the entry
            place, weight = at_risk.spans[i, end], (2 * end - 1) * powers[i] * ratios[i]
            k = min(int(place), pieces - 1)
            parts[k], ending[k] = parts[k] + weight * (place - k), ending[k] + weight
    later = 0.0
    for step in range(pieces):
        k = pieces - 1 - step
        parts[k], later = max(parts[k] + later, 0.0) * at_risk.masses[k], later + ending[k]
    return parts


@kernel
def cumulative_hazards(at_risk: TimeAtRisk, log_hazards: Floats, ratios: Floats) -> None:
    """Multiply each subject's hazard ratio, in place, by the baseline's total while at risk."""
    pieces = log_hazards.size
    masses, before = np.empty(pieces), np.empty(pieces)
    for k in range(pieces):
        masses[k] = at_risk.masses[k] * math.exp(log_hazards[k])
        before[k] = before[k - 1] + masses[k - 1] if k else 0.0
    for i in range(ratios.size):
        total = 0.0
        for end in range(2):
            place = at_risk.spans[i, end]
            k = min(int(place), pieces - 1)
            total += (2 * end - 1) * (before[k] + (place - k) * masses[k])
        ratios[i] *= total
