"""The default prior on curves: a Gaussian process plus single effects.

Every size is the SD of its part of the outcome, so narrow and wide effects are weighed alike, and
no unit matters.
"""

import numpy as np

from lifecourse.methods.basofr.kernels.atoms import Axis
from lifecourse.methods.basofr.kernels.curves import CurvePrior
from lifecourse.methods.basofr.layout import Layout
from lifecourse.numerics.arrays import Floats

# Two effects are likelier than one, so that intervals allow for a second that is hard to see.
COUNTS = np.array([0.05, 0.2, 0.6, 0.14, 0.01])  # the chance that a curve has so many effects
EFFECTS = COUNTS.size - 1
CROWDING = 0.25  # the chance of any effect falls with this power of the number of exposures
SLABS = np.linspace(0, 1, 4) ** 3  # from the least size to the largest, on a log scale
# The least sizes are in standard errors, and the largest in the outcome's SDs.
LEAST_SLAB, LARGEST_SLAB = 3.0, 1.0
LEAST_PROCESS, LARGEST_PROCESS = 0.05, 10.0
DECLINE = 0.3  # of the prior density of a process's log size
ROUGH, SMOOTH = (0.3,), (0.15, 0.25, 0.5, 1.5, np.inf)  # length scales, as shares of the record
NUGGET = 1e-5


def curve_prior(layout: Layout, gram: Floats, spread: float, error: float) -> CurvePrior:
    """`gram` is the predictors' covariance, and `error` a standardised slope's standard error."""
    times = np.round((layout.positions - layout.grid[0]) / np.ptp(layout.positions), 9)
    starts = np.flatnonzero(np.diff(layout.cell_of)) + 1
    knots = np.pad(np.linspace(0, 1, layout.basis_size - 2), 2, mode="edge")
    peaks = np.convolve(knots, np.ones(3) / 3, "valid")  # Greville's abscissae
    precisions = _precisions(peaks)

    def pooled(blocks: list[slice]) -> Floats:
        """An exposure's subgroups have one prior."""
        each = np.array([gram[block, block] for block in blocks])
        levels = len(layout.levels)
        return each.reshape(-1, levels, *each.shape[1:]).sum(axis=1).repeat(levels, axis=0)

    variances = np.einsum("cij,kij->ck", pooled(layout.curve_blocks), np.linalg.inv(precisions))
    units = np.array([_box_variances(totals) for totals in pooled(layout.total_blocks)]) ** -0.5
    axis = Axis(layout.curve_blocks[0].start, peaks, (times[starts - 1] + times[starts]) / 2, units)
    least = min(LEAST_SLAB * error, 0.3 * spread)
    counts = COUNTS[1:] * len(layout.exposures) ** -CROWDING
    return CurvePrior(
        axis,
        least * (LARGEST_SLAB * spread / least) ** SLABS,
        np.append(counts / np.r_[1 - counts.sum(), counts[:-1]], 0.0),
        precisions,
        -0.5 * np.log(variances),
        float(np.log(LEAST_PROCESS * error)),
        float(np.log(LARGEST_PROCESS * spread)),
        DECLINE,
    )


def _precisions(peaks: Floats) -> Floats:
    lags = np.abs(peaks - peaks[:, None])
    kernels = [np.exp(-lags / length) for length in ROUGH]
    kernels += [np.exp(-0.5 * (lags / length) ** 2) for length in SMOOTH]
    covariances = np.array(kernels) + NUGGET * np.eye(peaks.size)
    scales = np.exp(np.linalg.slogdet(covariances)[1] / peaks.size)
    return np.linalg.inv(covariances) * scales[:, None, None]


def _box_variances(totals: Floats) -> Floats:
    """From the running totals' covariance, that of a box of each width, over all its positions."""
    totals = np.pad(totals, (1, 0))
    own = np.diag(totals)
    variances = np.array(
        [
            np.mean(own[width:] + own[:-width] - 2 * np.diag(totals, width))
            for width in range(1, own.size)
        ]
    )
    # Where doses cancel, as in normalised spectra, a wide box must not be free to be huge.
    return np.maximum.accumulate(variances)
