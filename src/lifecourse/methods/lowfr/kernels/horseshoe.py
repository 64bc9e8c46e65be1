"""The horseshoe's local scales."""

import math

import numpy as np
from numpy.random import Generator

from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import kernel
from lifecourse.numerics.linalg import add_scaled, dot
from lifecourse.numerics.variates import accept, normal

PASSES = 6  # together they cost about as much as one joint draw of the coefficients


@kernel
def update_local_variances(
    rng: Generator, rows: Floats, residuals: Floats, values: Floats, local: Floats, shared: float
) -> None:
    """Metropolis on each local variance with its coefficient integrated out, then that coefficient.

    `rows` and `residuals` are scaled to unit noise. A coefficient's variance is shared * local.
    """
    squares = np.empty(values.size)
    for j in range(values.size):
        squares[j] = dot(rows[j], rows[j])
    for _ in range(PASSES):
        for j in range(values.size):
            row, density = rows[j], -math.inf
            cross = dot(row, residuals) + squares[j] * values[j]
            for attempt in range(3):  # the first only scores the current value
                candidate = local[j] * (math.exp(4.0 * normal(rng)) if attempt else 1.0)
                spread = 1.0 + squares[j] * shared * candidate
                proposed = 0.5 * cross * cross * shared * candidate / spread
                proposed += math.log(math.sqrt(candidate / spread) / (1.0 + candidate))
                if accept(rng, proposed - density):
                    local[j], density = candidate, proposed
            precision = squares[j] + 1.0 / (shared * local[j])
            change = cross / precision + normal(rng) / math.sqrt(precision) - values[j]
            values[j] += change
            add_scaled(residuals, -change, row)
