"""The low-rank terms' multiplicative gamma prior, and the moves that need nothing else.

Each entry is Student-t given its term's precision, which is a running product of gamma multipliers
along the term's chain. A chain's factor side also has a *scale*, by which the default model can
shrink the whole chain to nothing.
"""

import math

from numpy.random import Generator

from lifecourse.methods.lowfr.kernels.terms import (
    Side,
    Terms,
    chain_stop,
    first_entry,
    term_entries,
)
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
from lifecourse.numerics.linalg import rescale
from lifecourse.numerics.variates import accept, gamma, normal, uniform

# Of the log of a term's size and of its multiplier, times the root of its number of entries.
SIZE_STRIDE, MULTIPLIER_STRIDE = 1.5, 4.5


@helper
def _term_precision(terms: Terms, term: int, factor_side: bool) -> float:
    scale = terms.scales[terms.chain_starts[term]] if factor_side else 1.0
    precision = 1.0 / (scale * scale)
    for earlier in range(terms.chain_starts[term], term + 1):
        precision *= terms.multipliers[earlier]
    return precision


@helper
def log_prior(terms: Terms, side: Side, factor_side: bool) -> float:
    """Of one side's entries, with their local scales integrated out."""
    total = 0.0
    for term in range(terms.multipliers.size):
        entries = term_entries(side, term)
        scale = _term_precision(terms, term, factor_side) / terms.df
        for a in range(entries.shape[0]):
            product = 1.0
            for b in range(entries.shape[1]):
                product *= 1.0 + scale * entries[a, b] * entries[a, b]
            total += math.log(product)
    return -0.5 * (terms.df + 1.0) * total


@helper
def draw_precisions(rng: Generator, terms: Terms, factor_side: bool, out: Floats) -> None:
    """Draw the local scale of each entry of one side, and write its prior precision."""
    side = terms.factor if factor_side else terms.time
    for term in range(terms.multipliers.size):
        entries, precision = term_entries(side, term), _term_precision(terms, term, factor_side)
        position = first_entry(side, term)
        for a in range(entries.shape[0]):
            for b in range(entries.shape[1]):
                rate = 0.5 * (terms.df + precision * entries[a, b] * entries[a, b])
                out[position] = precision * gamma(rng, 0.5 * (terms.df + 1.0), rate)
                position += 1


@helper
def update_shrinkage(rng: Generator, terms: Terms) -> None:
    """Metropolis moves on the prior alone, with the local scales integrated out.

    They move each term's precision, and trade size between its two sides and its chain's scale,
    which the likelihood cannot see.
    """
    for term in range(terms.multipliers.size):
        root = math.sqrt(
            term_entries(terms.factor, term).size + term_entries(terms.time, term).size
        )
        for _ in range(2):
            stretch = SIZE_STRIDE * normal(rng) / root
            if accept(rng, _rescaling_gain(terms, term, stretch, -stretch)):
                _trade_size(terms, term, math.exp(stretch))

        start, change = terms.chain_starts[term], MULTIPLIER_STRIDE * normal(rng) / root
        gain = terms.shapes[start, 0 if term == start else 1] * change
        gain -= terms.multipliers[term] * (math.exp(change) - 1.0)
        for later in range(term, chain_stop(terms, term)):
            gain += _rescaling_gain(terms, later, 0.5 * change, 0.5 * change)
        if accept(rng, gain):
            terms.multipliers[term] *= math.exp(change)
        if term == start:
            _update_shapes(rng, terms, start)
            _trade_scale(rng, terms, start)
    term = int(uniform(rng) * terms.multipliers.size)
    if term + 1 < chain_stop(terms, term):
        _swap_terms(rng, terms, term)


@helper
def _swap_terms(rng: Generator, terms: Terms, term: int) -> None:
    """Offer a term and the next each other's entries, with or without their precisions.

    Any term can carry an effect, and in a large cohort it could not pass to another by degrees.
    """
    ratio, gain = terms.multipliers[term + 1] if uniform(rng) < 0.5 else 1.0, 0.0
    stop, start = min(term + 3, chain_stop(terms, term)), terms.chain_starts[term]
    for turn in range(2):  # the second puts them back
        density = log_prior(terms, terms.factor, True) + log_prior(terms, terms.time, False)
        for each in range(term, stop):
            multiplier, shape = terms.multipliers[each], terms.shapes[start, int(each > start)]
            density += shape * math.log(multiplier) - multiplier
        gain = density - gain
        if turn and accept(rng, gain):
            return
        for side in (terms.factor, terms.time):
            one, other = term_entries(side, term), term_entries(side, term + 1)
            for a in range(one.shape[0]):
                for b in range(one.shape[1]):
                    one[a, b], other[a, b] = other[a, b], one[a, b]
        for each in range(term, stop):
            terms.multipliers[each] *= 1.0 / (ratio * ratio) if each == term + 1 else ratio
        ratio = 1.0 / ratio


@helper
def _trade_scale(rng: Generator, terms: Terms, start: int) -> None:
    """Draw a chain's first multiplier and its shape afresh, if the scale can make up for it."""
    shape = gamma(rng, *terms.shape_prior)
    ratio = gamma(rng, shape, 1.0) / terms.multipliers[start]
    if terms.scale_ranges[start, 0] < terms.scales[start] * ratio < terms.scale_ranges[start, 1]:
        terms.shapes[start, 0] = shape
        terms.scales[start] *= ratio
        shift_multiplier(terms, start, ratio)


@helper
def shift_multiplier(terms: Terms, term: int, ratio: float) -> None:
    """Change a multiplier, keeping the effects, and the time sides in their prior's units."""
    terms.multipliers[term] *= ratio
    for later in range(term, chain_stop(terms, term)):
        _trade_size(terms, later, math.sqrt(ratio))


@helper
def _rescaling_gain(terms: Terms, term: int, of_factor: float, of_time: float) -> float:
    """The change in log prior, with the Jacobian, when the logs of a term's sides grow by these."""
    gain = 0.0
    for side in range(2):
        entries = term_entries(terms.time if side else terms.factor, term)
        precision, change = _term_precision(terms, term, side == 0), of_time if side else of_factor
        growth = math.exp(2.0 * change)
        gain += entries.size * change
        for a in range(entries.shape[0]):
            ratio = 1.0
            for b in range(entries.shape[1]):
                square = precision * entries[a, b] * entries[a, b]
                ratio *= (terms.df + growth * square) / (terms.df + square)
            gain -= 0.5 * (terms.df + 1.0) * math.log(ratio)
    return gain


@helper
def _trade_size(terms: Terms, term: int, ratio: float) -> None:
    """Multiply a term's factor side by `ratio` and divide its time side, which keeps its effect."""
    factor, time = term_entries(terms.factor, term), term_entries(terms.time, term)
    for a in range(factor.shape[0]):
        rescale(factor[a], ratio)
    for t in range(time.shape[0]):
        rescale(time[t], 1.0 / ratio)


@helper
def _update_shapes(rng: Generator, terms: Terms, start: int) -> None:
    """Metropolis on the gamma shapes of one chain's first multiplier and of its later ones."""
    prior_shape, prior_rate = terms.shape_prior
    for kind in range(2):
        shape, change = terms.shapes[start, kind], normal(rng)
        candidate = shape * math.exp(change)
        gain = prior_shape * change - prior_rate * (candidate - shape)
        for term in range(start, chain_stop(terms, start)):
            if (term == start) == (kind == 0):
                gain += (candidate - shape) * math.log(terms.multipliers[term])
                gain -= math.lgamma(candidate) - math.lgamma(shape)
        if accept(rng, gain):
            terms.shapes[start, kind] = candidate
