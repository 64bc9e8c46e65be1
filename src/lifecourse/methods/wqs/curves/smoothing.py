"""The kernel that pools neighbouring times."""

import numpy as np

from lifecourse.numerics.arrays import Floats

AUTO_BANDWIDTH = 1 / 16  # of the range of times
REACH = 4  # SDs, past which the kernel is zero


def chosen_bandwidth(bandwidth: float | str, positions: Floats) -> float:
    return AUTO_BANDWIDTH * float(np.ptp(positions)) if isinstance(bandwidth, str) else bandwidth


def gaussian_kernel(positions: Floats, bandwidth: float) -> Floats:
    if not bandwidth:
        return np.eye(positions.size)
    distance = np.minimum(np.abs(positions[:, None] - positions) / bandwidth, 2 * REACH)
    return np.exp(-(distance**2) / 2) * (distance < REACH + 1e-6)
