"""Each subject's factors, for the likelihood that regresses on the factors themselves.

Given the exposures, a subject's factors are `expected + root @ noise` with standard normal
noise. Moves of the exposure model hold that noise fixed.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.methods.lowfr.kernels.covariance import Covariance, Timing, time_pair
from lifecourse.methods.lowfr.kernels.terms import Terms, assemble
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.jit import helper
from lifecourse.numerics.linalg import (
    add_kronecker,
    blend,
    cholesky,
    inner_product,
    invert_lower,
    times,
    times_transposed,
    transposed_times,
    zeros,
)
from lifecourse.numerics.variates import accept, normal, normals
from lifecourse.sampling.outcome import Outcome, cluster_intercept


class Conditional(NamedTuple):
    expected: Floats  # (factor, time) by subjects
    root: Floats


@helper
def given_exposures(
    timing: Timing, covariance: Covariance, projection: Floats, x: Floats
) -> Conditional:
    """The factors' distribution given the exposures (Theorem 3.1), in the time basis."""
    factors, size = covariance.loadings.shape[1], projection.shape[0]
    smoothed = times(time_pair(timing, covariance).signal, timing.basis)
    shared, variance = zeros(projection.shape[1], size), zeros(size, size)
    identity = zeros(factors, factors)
    for a in range(factors):
        identity[a, a] = 1.0
    add_kronecker(shared, 1.0, covariance.loadings, smoothed)
    add_kronecker(variance, 1.0, identity, transposed_times(timing.basis, smoothed))
    root = cholesky(blend(1.0, variance, -1.0, times(projection, shared)))
    return Conditional(times_transposed(projection, x), root)


@helper
def noise_of(conditional: Conditional, factors: Floats) -> Floats:
    return times(invert_lower(conditional.root), blend(1.0, factors, -1.0, conditional.expected))


@helper
def factors_of(conditional: Conditional, noise: Floats) -> Floats:
    return blend(1.0, conditional.expected, 1.0, times(conditional.root, noise))


@helper
def _column_products(a: Floats, b: Floats) -> Floats:
    products = zeros(1, a.shape[1])[0]
    for r in range(a.shape[0]):
        for i in range(a.shape[1]):
            products[i] += a[r, i] * b[r, i]
    return products


@helper
def update_noise(
    rng: Generator,
    terms: Terms,
    outcome: Outcome,
    conditional: Conditional,
    noise: Floats,
    fitted: Floats,
) -> None:
    """Metropolis on each subject's noise u, keeping `fitted` in step.

    The mean is c + g'u + u'Eu. The proposal is the posterior if u'Eu were more normal noise.
    """
    slopes, form = assemble(terms)
    root, (size, subjects) = conditional.root, noise.shape
    mixed = transposed_times(root, form)
    curvature, linear = times(mixed, root), times(transposed_times(root, slopes), terms.modifiers)
    gradient = blend(1.0, linear, 2.0, times(mixed, conditional.expected))
    trace, spread = 0.0, 2.0 * inner_product(curvature, curvature)
    for a in range(size):
        trace += curvature[a, a]

    old_line = _column_products(gradient, noise)
    old_curve = _column_products(noise, times(curvature, noise))
    proposal = normals(rng, size, subjects)
    line, length = _column_products(gradient, proposal), _column_products(gradient, gradient)
    target, pull = np.empty(subjects), np.empty(subjects)
    for i in range(subjects):
        constant = fitted[i] - old_line[i] - old_curve[i] + cluster_intercept(outcome, i)
        target[i], variance = outcome.response[i] - constant, 1.0 / outcome.weights[i] + spread
        miss = target[i] - trace - line[i] - math.sqrt(variance) * normal(rng)
        pull[i] = miss / (length[i] + variance)
        line[i] += pull[i] * length[i]
    for a in range(size):
        for i in range(subjects):
            proposal[a, i] += pull[i] * gradient[a, i]
    curve = _column_products(proposal, times(curvature, proposal))

    for i in range(subjects):
        old, new, weight = target[i] - old_line[i], target[i] - line[i], outcome.weights[i]
        exact = weight * ((old - old_curve[i]) ** 2.0 - (new - curve[i]) ** 2.0)
        assumed = ((old - trace) ** 2.0 - (new - trace) ** 2.0) / (1.0 / weight + spread)
        if accept(rng, 0.5 * (exact - assumed)):
            fitted[i] += line[i] + curve[i] - old_line[i] - old_curve[i]
            for a in range(size):
                noise[a, i] = proposal[a, i]


@helper
def accept_gaps(
    rng: Generator,
    outcome: Outcome,
    subjects: Integers,
    x: Floats,
    fitted: Floats,
    proposed_x: Floats,
    proposed_fitted: Floats,
) -> None:
    """Take each subject's redrawn exposures, or not, on the outcome's likelihood."""
    for i in subjects:
        target = outcome.response[i] - cluster_intercept(outcome, i)
        gain = (target - fitted[i]) ** 2.0 - (target - proposed_fitted[i]) ** 2.0
        if accept(rng, 0.5 * outcome.weights[i] * gain):
            fitted[i] = proposed_fitted[i]
            for cell in range(x.shape[1]):
                x[i, cell] = proposed_x[i, cell]
