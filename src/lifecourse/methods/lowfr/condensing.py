"""Fewer rows that say all that the subjects' exposures do about their covariance."""

import numpy as np

from lifecourse.methods.lowfr.kernels.gaps import Gaps, missing_groups
from lifecourse.numerics.arrays import Floats


def square_root(gram: Floats) -> Floats:
    """Rows with these cross-products. The symmetric root is the one that rounding cannot turn."""
    values, vectors = np.linalg.eigh(gram)
    return (vectors * np.sqrt(values.clip(0))) @ vectors.T


def condense(gaps: Gaps, x: Floats) -> tuple[Gaps, Floats]:
    """Rows whose scatter matrix, after `redraw`, has the distribution that the subjects' would.

    Rotating subjects who miss the same cells leaves all that they observed in as many rows as
    there are cells. The *spare* rows are pure noise, so Bartlett's factor can stand for them.
    """
    size, groups = x.shape[1], np.split(gaps.members, gaps.member_starts[1:])[:-1]
    alone = np.zeros(len(x), bool)  # those with non-detects, and those in small groups
    alone[gaps.members[gaps.member_starts[missing_groups(gaps)] :]] = True
    large = [g for g, members in enumerate(groups) if (~alone[members]).sum() > 2 * size]
    for g in set(range(len(groups))).difference(large):
        alone[groups[g]] = True
    complete = np.delete(x, gaps.incomplete, axis=0)
    rows, spares = [x[alone], square_root(complete.T @ complete)], gaps.spares.copy()
    places = np.cumsum(alone) - 1
    kept = [places[members[alone[members]]] for members in groups]
    for g in large:
        alike, start = x[groups[g][~alone[groups[g]]]], sum(map(len, rows))
        noise = np.zeros((gaps.cell_starts[g + 1] - gaps.cell_starts[g], size))
        rows += [noise, square_root(alike.T @ alike)]
        kept[g] = np.append(start + np.arange(len(noise) + size), kept[g])
        spares[g] = len(alike) - size
    members, starts = np.concatenate([places[:0], *kept]), np.cumsum([0, *map(len, kept)])
    return gaps._replace(members=members, member_starts=starts, spares=spares), np.vstack(rows)
