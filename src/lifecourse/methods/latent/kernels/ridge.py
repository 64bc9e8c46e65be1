"""A proposal along the curved ridge that appears when only one or two phenotypes load.

The data then fix each phenotype's variance and the product of two loadings, and little else.
"""

import math

from numpy.random import Generator

from lifecourse.methods.latent.kernels.state import Panel, Point
from lifecourse.numerics.jit import helper
from lifecourse.numerics.variates import normal, uniform


@helper
def slide_along_ridge(rng: Generator, panel: Panel, at: Point) -> float:
    """Multiply one loading by a factor and divide the rest by it, keeping every variance.

    Returns the log Jacobian, which is NaN if a variance would turn negative.
    """
    chosen = int(uniform(rng) * at.loadings.size)
    step, log_jacobian = normal(rng) * math.exp(-2.5 * uniform(rng)), 0.0
    for j in range(at.loadings.size):
        if at.loadings[j] == 0.0:
            continue
        log_factor, old = step if j == chosen else -step, at.loadings[j]
        at.loadings[j] *= math.exp(log_factor)
        freed = old * old - at.loadings[j] * at.loadings[j]
        sigma = math.sqrt(at.sigma[j] * at.sigma[j] + freed)
        log_jacobian += log_factor + math.log(at.sigma[j] / sigma)
        if at.tau[j] > 0.0:  # so the first spread is the SD of the subjects' intercepts
            tau = math.sqrt(at.tau[j] * at.tau[j] + freed * at.spreads[0] * at.spreads[0])
            at.tau[j], log_jacobian = tau, log_jacobian + math.log(at.tau[j] / tau)
        if j < panel.continuous:
            at.sigma[j] = sigma
        else:  # a probit's noise stays at 1, and its working scale takes up the change
            at.loadings[j], at.tau[j] = at.loadings[j] / sigma, at.tau[j] / sigma
            at.log_gains[j] -= math.log(sigma)
            log_jacobian -= (3.0 if at.tau[j] > 0.0 else 2.0) * math.log(sigma)
    return log_jacobian
