"""Each bin's regression on all the exposures, with slopes of either sign."""

import numpy as np

from lifecourse.methods.wqs.curves.timeline import Timeline
from lifecourse.methods.wqs.limits import MIN_DF
from lifecourse.methods.wqs.opposition import CLEAR, opposed
from lifecourse.numerics.arrays import Floats, Integers


def opposed_by_bin(timeline: Timeline, scores: Floats, outcome: Floats) -> Integers:
    """Bins by directions by exposures: those to adjust for, where both directions are clear.

    Elsewhere a curve stays the marginal association of its index.
    """
    found, pooled = (
        np.zeros((len(scores), 2, scores.shape[1]), np.int8),
        timeline.pool(scores.copy()),
    )
    for t, (seen, basis) in enumerate(zip(timeline.present, timeline.bases, strict=True)):
        given = pooled[t][:, seen], outcome[seen], np.ones(seen.sum()), basis[:, seen]
        found[t] = opposed(*given, timeline.sample and timeline.sample.take(seen), len(scores))
    return found * (found.max(axis=2, keepdims=True).min(axis=1, keepdims=True) == CLEAR)


def pooled_slopes(
    timeline: Timeline, scores: Floats, outcome: Floats, counts: Floats
) -> tuple[Floats, Floats]:
    """The slopes, pooled over bins as the weights are, and their errors in each resample.

    The errors are linearised, and clustered as the resamples are. Both are NaN where the subjects
    cannot tell the exposures apart.
    """
    bins, exposures, _ = scores.shape
    slopes = np.full((bins, exposures), np.nan)
    errors = np.full((bins, len(counts), exposures), np.nan)
    subjects = timeline.present.sum(axis=1)
    df = subjects - [len(basis) for basis in timeline.bases] - exposures
    if df.max() < MIN_DF:
        return slopes, errors
    grams = timeline.pool(scores @ scores.transpose(0, 2, 1))
    products, excess = (
        timeline.pool(scores @ outcome),
        (counts - 1) / np.sqrt(len(counts)),
    )
    for t in np.flatnonzero(df >= MIN_DF):
        # An exposure that does not vary near this time has no slope, and no share.
        inverse = np.linalg.pinv(grams[t], 1e-10, hermitian=True)
        if np.vdot(inverse, grams[t]) < np.count_nonzero(grams[t].diagonal()) - 0.5:
            continue
        slopes[t] = inverse @ products[t]
        reached = np.flatnonzero(timeline.kernel[t])
        near = slice(reached[0], reached[-1] + 1)
        residuals = timeline.kernel[t, near, None] * (outcome - slopes[t] @ scores[near])
        influence = inverse @ np.einsum("sji,si->ji", scores[near], residuals)
        errors[t] = excess @ influence.T * subjects[t] / df[t]  # as a jackknife inflates them
    return slopes, errors
