"""Many standard normals at once. Drawn one at a time, they take nearly three times as long.

This is Marsaglia and Tsang's (2000) ziggurat. Its first step, which settles 99% of draws, takes
32 bits from SplitMix64 (Steele et al. 2014), whose terms do not wait for one another: 8 choose
the layer, and 24 the place along it.
"""

import math

import numpy as np
from numpy.random import Generator

from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
from lifecourse.numerics.variates import normal, normal_below, uniform

LAYERS, TAIL, AREA = 256, 3.6541528853610088, 0.004928673233974655  # each layer's
STEP = np.uint64(0x9E3779B97F4A7C15)
MIXERS = np.array([0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64)


def _edges() -> Floats:
    """Of the layers, from the base, which includes the tail, to zero."""
    edges = [AREA * math.exp(TAIL**2 / 2), TAIL]
    while len(edges) < LAYERS:
        edges.append(math.sqrt(-2 * math.log(AREA / edges[-1] + math.exp(-(edges[-1] ** 2) / 2))))
    return np.array([*edges, 0.0])


EDGES = _edges()
HEIGHTS = np.exp(-(EDGES**2) / 2)


@helper
def many_normals(rng: Generator, count: int) -> Floats:
    out, words = np.empty(count), np.empty((count + 1) // 2, np.uint64)
    seed, halves = np.uint64(uniform(rng) * 2.0**53) * MIXERS[0], words.view(np.int32)
    for t in range(words.size):
        bits = seed + np.uint64(t) * STEP
        bits = (bits ^ (bits >> np.uint64(30))) * MIXERS[0]
        bits = (bits ^ (bits >> np.uint64(27))) * MIXERS[1]
        words[t] = bits ^ (bits >> np.uint64(31))
    for t in range(count):
        layer = halves[t] & (LAYERS - 1)
        z = ((halves[t] >> 8) + 0.5) * 2.0**-23 * EDGES[layer]
        out[t] = z if abs(z) < EDGES[layer + 1] else _at_the_edge(rng, z, layer)
    return out


@helper
def _at_the_edge(rng: Generator, z: float, layer: int) -> float:
    if layer == 0:
        return math.copysign(normal_below(rng, -TAIL), z)
    height = HEIGHTS[layer] + uniform(rng) * (HEIGHTS[layer + 1] - HEIGHTS[layer])
    return z if height < math.exp(-0.5 * z * z) else normal(rng)
