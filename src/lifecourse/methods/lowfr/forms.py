"""Draws of a quadratic form in the cells, in shapes that are smaller than its matrix."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from lifecourse.methods.lowfr.atoms import Dictionary
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.batches import batches


class Form(NamedTuple):
    """P' F P, for a few scores."""

    projection: Floats  # draws by scores by cells
    form: Floats  # draws by scores by scores, symmetric

    def at(self, points: Floats) -> Floats:
        """Its values, as draws by points."""
        values = np.empty((len(self.form), len(points)))
        for chunk in batches(len(values), len(points) * self.form.shape[1]):
            scores = self.projection[chunk] @ points.T
            values[chunk] = np.einsum("dri,dri->di", scores, self.form[chunk] @ scores)
        return values

    def add_entries(self, first: Integers, second: Integers, out: Floats) -> None:
        """Add those of its symmetric matrix to `out`, which is draws by pairs of cells."""
        (projection, form), (rows, row_of) = self, np.unique(first, return_inverse=True)
        places = row_of * projection.shape[2] + second
        for chunk in batches(len(form), len(rows) * projection.shape[2]):
            left = projection[chunk].take(rows, axis=2).transpose(0, 2, 1) @ form[chunk]
            out[chunk] += (left @ projection[chunk]).reshape(len(left), -1).take(places, axis=1)

    def mean(self) -> Floats:
        """Its matrix, averaged over the draws."""
        projection, form = self
        total = np.zeros((projection.shape[2],) * 2)
        for chunk in batches(len(form), projection[0].size):
            mixed = form[chunk] @ projection[chunk]
            total += np.tensordot(projection[chunk], mixed, ((0, 1), (0, 1)))
        return total / len(form)


class Products(NamedTuple):
    """A sum of products of two directions. It has the methods of a `Form`."""

    sizes: sparse.csr_array | Floats  # draws by the products that any draw has
    left: sparse.csr_array  # those products by cells, like the next
    right: sparse.csr_array

    @classmethod
    def of(cls, dictionary: Dictionary, products: Floats, sizes: Floats) -> Self:
        """From draws by slots."""
        draw, slot = np.nonzero(sizes)
        first, second, lengths, _ = dictionary.products[products[draw, slot].astype(int)].T
        each = np.repeat(np.arange(draw.size), lengths)
        steps = np.arange(each.size) - (lengths.cumsum() - lengths)[each]
        atoms, directions = len(dictionary.directions), sparse.csr_array(dictionary.directions)
        pairs = (first[each] + steps) * atoms + second[each] + steps
        pairs, places = np.unique(pairs, return_inverse=True)
        shape = len(sizes), pairs.size
        matrix = sparse.csr_array((sizes[draw, slot][each], (draw[each], places)), shape)
        return cls(matrix, directions[pairs // atoms], directions[pairs % atoms])

    @classmethod
    def of_columns(cls, columns: Floats, sizes: Floats, places: Floats | None = None) -> Self:
        """From draws by products, which are all those of `np.triu_indices` or at these `places`."""
        pairs, rows = np.array(np.triu_indices(len(columns))), sparse.csr_array(columns)
        if places is not None:
            held = np.bincount(places.astype(int).ravel()) > 0
            spread = np.zeros((len(sizes), held.sum()))
            np.put_along_axis(spread, held.cumsum()[places.astype(int)] - 1, sizes, axis=1)
            pairs, sizes = pairs[:, np.flatnonzero(held)], spread
        return cls(sizes, rows[pairs[0]], rows[pairs[1]])

    def at(self, points: Floats) -> Floats:
        values = np.empty((self.sizes.shape[0], len(points)))
        for chunk in batches(len(points), self.sizes.shape[1]):
            some = points[chunk].T
            values[:, chunk] = self.sizes @ ((self.left @ some) * (self.right @ some))
        return values

    def add_entries(self, first: Integers, second: Integers, out: Floats) -> None:
        _, left, right = self
        both = left[:, first] * right[:, second] + left[:, second] * right[:, first]
        entries = self.sizes @ (both / 2)
        out += entries.toarray() if sparse.issparse(entries) else entries

    def mean(self) -> Floats:
        half = (self.left.T @ (self.right * self.sizes.mean(axis=0)[:, None])).toarray() / 2
        return half + half.T
