"""The candidates for single effects: an exposure at all times or at one, and their products."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lifecourse.numerics.arrays import Floats, Integers

# A product is of the two sums over time, holds at each time alike, holds at one time, or joins two.
SUMS, ALIKE, ONCE, ACROSS = range(4)


@dataclass(frozen=True, eq=False)
class Dictionary:
    """Saved draws refer to atoms and products by their places here, so the order is fixed."""

    exposures: int
    basis: Floats  # times by columns

    @cached_property
    def timings(self) -> Floats:
        """An exposure's atoms, by times: all of them (if there are several), then each column."""
        columns = self.basis.T
        return np.vstack([columns.sum(axis=0), columns]) if len(columns) > 1 else columns

    @cached_property
    def directions(self) -> Floats:
        """Atoms by cells."""
        return np.ascontiguousarray(np.kron(np.eye(self.exposures), self.timings))

    @cached_property
    def timed(self) -> Integers:
        """The places of the atoms that are one exposure in one column of the time basis."""
        places = np.arange(len(self.directions)).reshape(self.exposures, -1)
        return places[:, -self.basis.shape[1] :].ravel()

    def chances(self, always: float) -> Floats:
        """Of each atom, given the chance that an effect holds at all times."""
        columns = self.basis.shape[1]
        each = [always, *[(1 - always) / columns] * columns] if columns > 1 else [1.0]
        return np.tile(each, self.exposures) / self.exposures

    @cached_property
    def products(self) -> Integers:
        """Rows (a, b, n, kind), for the sum over i < n of atom a + i times atom b + i."""
        columns, patterns = self.basis.shape[1], [(0, 0, 1, SUMS)]
        if columns > 1:
            patterns.append((1, 1, columns, ALIKE))
            times = np.ndindex(columns, columns)
            patterns += [(t + 1, s + 1, 1, ONCE if t == s else ACROSS) for t, s in times]
        first, second = np.tril_indices(self.exposures)
        origins = np.column_stack([first, second, 0 * first, 0 * first]) * len(self.timings)
        rows = (origins[:, None] + np.array(patterns)).reshape(-1, 4)
        return rows[rows[:, 0] >= rows[:, 1]]

    def product_chances(self, kinds: Floats) -> Floats:
        """Of each product, given the relative chances of their kinds."""
        kind = self.products[:, 3]
        members = np.bincount(kind)
        return (kinds[: members.size] / kinds[: members.size].sum() / members)[kind]

    def product_sums(self, cross: Floats) -> Floats:
        """Each product's sum over subjects, given that of every two atoms'."""
        first, second, lengths, _ = self.products.T
        sums = np.zeros(first.size)
        for step in range(lengths.max()):
            rows = lengths > step
            sums[rows] += cross[first[rows] + step, second[rows] + step]
        return sums

    def even_sds(self, variances: Floats) -> Floats:
        """SDs of independent effects, alike within an exposure, whose sum has variance 1.

        So half of a slope's variance is shared with the exposure's other times.
        """
        totals = variances.reshape(-1, len(self.timings)).sum(axis=1)
        return np.repeat((totals.size * totals) ** -0.5, len(self.timings))

    def variances(self, atoms: Floats) -> tuple[Floats, Floats]:
        """Of each atom and each product, given the atoms by subjects.

        Floors keep a prior finite where times cancel or a square is constant.
        """
        subjects, own = atoms.shape[1], atoms.var(axis=1).reshape(-1, len(self.timings))
        own = np.maximum(own, own.min(axis=1, keepdims=True, initial=np.inf, where=own > 1e-9))
        squares, (first, second, lengths, _) = atoms**2, self.products.T
        spreads = squares @ squares.T / subjects - (atoms @ atoms.T / subjects) ** 2
        spreads = spreads[first, second]
        for row in np.flatnonzero(lengths > 1):
            left, right = (atoms[start[row] :][: lengths[row]] for start in (first, second))
            spreads[row] = np.einsum("ti,ti->i", left, right).var()
        return own.ravel(), np.maximum(spreads, 0.5 * own.flat[first] * own.flat[second])
