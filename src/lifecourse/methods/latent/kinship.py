"""A kinship matrix in two parts that take little memory: its leading axes, and close relatives."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet

from lifecourse.numerics.arrays import Flags, Floats, Integers

MIN_AXES, MAX_AXES, SUBJECTS_PER_AXIS = 10, 40, 20
STANDS_OUT = 1.25  # an axis past the first few is kept if it is this much above the last found
POWER_ROUNDS = 4
MAX_GROUP = 200  # subjects whose covariance is held in full
CLOSE, CLEAR = 0.04, 5.0  # a pair of relatives is above this relationship, and so many noise SDs
CLOSEST = 8  # relatives of each subject suffice to find the groups
AT_ONCE = 4_000_000  # pairs


@dataclass(frozen=True)
class Kinship:
    """The matrix left diag(weights) right', which is never formed. Its diagonal is about 1.

    Markers and pedigrees give a factor, which is both sides. Either side may be sparse.
    """

    left: Floats | sparse.csr_array
    weights: Floats
    right: Floats | sparse.csr_array

    def times(self, columns: Floats) -> Floats:
        inner = self.right.T @ columns.astype(self.weights.dtype)
        return np.asarray(self.left @ (self.weights[:, None] * inner), float)

    @cached_property
    def leading(self) -> tuple[Floats, Floats]:
        """The principal axes, and a factor of the part of the matrix that they explain."""
        subjects = self.left.shape[0]
        most = min(MAX_AXES, subjects // SUBJECTS_PER_AXIS)
        image = np.random.default_rng(0).normal(size=(subjects, most + 4))
        for _ in range(POWER_ROUNDS):
            basis = np.linalg.qr(image)[0]
            image = self.times(basis)
        values, vectors = (each[..., ::-1] for each in np.linalg.eigh(basis.T @ image))
        wanted = max(MIN_AXES, np.count_nonzero(values > STANDS_OUT * values[-1]))
        count = min(wanted, most, np.count_nonzero(values > 1e-5 * values[0]))
        factor = image @ vectors[:, :count] / np.sqrt(values[:count])
        return np.linalg.qr(factor)[0], factor.astype(self.weights.dtype)

    def between(self, some: slice | Integers, others: slice | Integers) -> Floats:
        """Relationships, less what the axes explain."""
        whole, factor = (self.left[some] * self.weights) @ self.right[others].T, self.leading[1]
        whole = whole.toarray() if sparse.issparse(whole) else whole
        return whole - factor[some] @ factor[others].T

    def close_pairs(self) -> Integers:
        """Pairs of clear relatives, the closest first."""
        subjects, pairs, sizes = self.left.shape[0], [], []
        step = max(min(AT_ONCE // subjects, subjects // 8), 2)
        threshold = None
        for start in range(0, subjects, step):
            tile = self.between(slice(start, start + step), slice(start, None))
            # Most pairs are unrelated, so their median shows the noise of the estimates.
            threshold = threshold or max(CLOSE, CLEAR * np.median(np.abs(tile)) / 0.6745)
            first, second = np.nonzero(np.triu(tile > threshold, 1))
            order = np.lexsort([-tile[first, second], first])
            kept = order[np.arange(order.size) - np.searchsorted(first, first) < CLOSEST]
            pairs.append(start + np.column_stack([first[kept], second[kept]]))
            sizes.append(tile[first[kept], second[kept]])
        return np.vstack(pairs)[np.argsort(-np.concatenate(sizes), kind="stable")]


def is_small(cluster: Integers) -> Flags:
    """Whether each subject's cluster fits in a group."""
    return np.bincount(cluster)[cluster] <= MAX_GROUP


def group_subjects(cluster: Integers, kinship: Kinship | None) -> list[Integers]:
    """Join each small cluster, and then close relatives while their group stays small.

    Returns, for each size of group, the subjects as groups by members. `cluster` is sorted.
    """
    together = np.flatnonzero((np.diff(cluster) == 0) & is_small(cluster)[1:])
    pairs = np.column_stack([together, together + 1]).tolist()
    groups = DisjointSet(range(cluster.size))
    for first, second in pairs + ([] if kinship is None else kinship.close_pairs().tolist()):
        if groups.subset_size(first) + groups.subset_size(second) <= MAX_GROUP:
            groups.merge(first, second)
    by_size: dict[int, list[list[int]]] = {}
    for members in groups.subsets():
        by_size.setdefault(len(members), []).append(sorted(members))
    return [np.array(by_size[size]) for size in sorted(by_size)]
