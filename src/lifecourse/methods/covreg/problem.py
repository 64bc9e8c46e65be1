"""Check a table against the model, and put it in the sampler's coordinates.

Designs are whitened and outcomes become least-squares residuals of unit variance. In those
coordinates the paper's priors are standard.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lifecourse.data.design import check_anonymous
from lifecourse.data.reach import Reach
from lifecourse.data.syntax import parse
from lifecourse.data.table import Table
from lifecourse.methods.covreg import limits
from lifecourse.methods.covreg.cells import Cells, least_squares, products, whitening
from lifecourse.methods.covreg.kernels.density import Sparse, Target
from lifecourse.methods.covreg.layout import Coded, Layout
from lifecourse.methods.covreg.model import CovarianceRegression
from lifecourse.methods.covreg.subjects import Subjects
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.lanes import WIDTH, as_blocks
from lifecourse.regression.frame import Observations


@dataclass(frozen=True)
class Problem:
    target: Target
    cells: Cells  # of the scaled residuals
    mean_design: Floats  # whitened, a row per cell
    covariance_design: Floats
    mean_basis: Floats  # design @ basis is the whitened design
    covariance_basis: Floats
    centre: Floats  # the least-squares coefficients
    scales: Floats  # the residuals' SDs

    @classmethod
    def of(cls, cells: Cells, mean: Floats, covariance: Floats, rank: int) -> "Problem":
        cells = cells.take(np.argsort(cells.people == 1, kind="stable"))
        designs = [mean, covariance]
        bases = [whitening(each[cells.rows], cells.counts) for each in designs]
        centre, cells = least_squares(cells, mean @ bases[0])
        squares = products(cells)
        measured, weight = cells.people @ cells.seen, cells.counts @ cells.seen
        scales = np.sqrt(np.diag(squares) / (weight - weight / measured))
        correlation = squares / np.sqrt(np.outer(np.diag(squares), np.diag(squares)))
        cells = cells._replace(
            averages=cells.averages / scales, scatter=cells.scatter / np.outer(scales, scales)
        )
        root = np.linalg.cholesky(correlation)
        target = as_target(cells, designs, bases, root, rank, len(scales) + 2)
        mean, covariance = mean[cells.rows] @ bases[0], covariance[cells.rows] @ bases[1]
        return cls(target, cells, mean, covariance, bases[0], bases[1], bases[0] @ centre, scales)

    @property
    def subjects(self) -> float:
        return float(self.cells.counts.sum())

    @property
    def shape(self) -> tuple[int, int]:
        """Of a position."""
        return self.loading_rows.stop + len(self.scales), len(self.scales)

    @property
    def loading_rows(self) -> slice:
        first = self.mean_design.shape[1]
        return slice(first, first + self.covariance_design.shape[1] * self.target.rank)

    @property
    def constant(self) -> float:
        """What the kernel's log likelihood lacks, in the outcomes' own units."""
        measured = self.cells.counts @ self.cells.seen
        return -float(measured @ np.log(self.scales * math.sqrt(2 * math.pi)))

    def split(self, positions: Floats) -> tuple[Floats, Floats, Floats]:
        """The coefficients, loadings and baseline of the whitened designs and scaled residuals."""
        scaled, rows = positions @ self.target.root.T, self.loading_rows
        shape = (*scaled.shape[:-2], self.covariance_design.shape[1], self.target.rank)
        loadings = scaled[..., rows, :].reshape(*shape, scaled.shape[-1])
        root = scaled[..., rows.stop :, :]
        return scaled[..., : rows.start, :], loadings, root.swapaxes(-1, -2) @ root

    def restore(self, coefficients: Floats, loadings: Floats, base: Floats) -> dict[str, Floats]:
        """What `split` gives, in the units of the formulas' terms and of the outcomes."""
        loadings = (self.covariance_basis @ loadings.swapaxes(-3, -2)).swapaxes(-3, -2)
        arrays = {
            "coefficients": self.centre + self.mean_basis @ coefficients * self.scales,
            "loadings": loadings * self.scales,
            "baseline": base * np.outer(self.scales, self.scales),
        }
        return {name: array for name, array in arrays.items() if array.size}

    def covariances(self, position: Floats, cells: Integers | slice = slice(None)) -> Floats:
        """Each cell's, for the scaled residuals."""
        _, loadings, baseline = self.split(position)
        vectors = np.tensordot(self.covariance_design[cells], loadings, 1)
        return baseline + vectors.swapaxes(1, 2) @ vectors


def gather_subjects(model: CovarianceRegression, data: object) -> Subjects:
    limits.check_names(model)
    return Subjects.read(model, data, fitting=True)


def build_problem(
    model: CovarianceRegression, subjects: Subjects, chains: int
) -> tuple[Coded, Problem]:
    mean, covariance = subjects.learn(model.mean), subjects.learn(model.covariance_formula)
    for design in (mean, covariance):
        check_anonymous(design, subjects.people)
    limits.check_size(model, subjects, (len(mean.terms), len(covariance.terms)), chains)
    coded = Coded(Layout.learn(mean, covariance, subjects), subjects)
    matrices = coded.designs
    limits.check_design("mean", mean, matrices[0], subjects)
    limits.check_design("covariance", covariance, matrices[1], subjects)
    limits.check_outcomes(model, subjects, matrices[0])
    return coded, Problem.of(subjects.cells, *matrices, model.rank)


def data_facts(model: CovarianceRegression, coded: Coded) -> dict[str, Any]:
    subjects = coded.subjects
    gaps = np.isnan(subjects.values)
    numbers = [each.name for each in coded.layout.predictors if not each.is_factor]
    return subjects.selection.facts() | {
        "incomplete_subjects": int(gaps.any(axis=1).sum()),
        "missing": gaps.sum(axis=0).tolist(),
        "positive": [_has_positive_base(subjects, outcome) for outcome in model.outcomes],
        "reach": Reach.learn(subjects.distinct, numbers).to_json(),
        "layout": coded.layout.to_json(),
        "tables": {},
    }


def _has_positive_base(subjects: Subjects, outcome: str) -> bool:
    """Whether an outcome that takes a power or a reciprocal takes it of no negative number."""
    expression = parse(outcome)
    if "**" not in expression.aliased and "/" not in expression.aliased:
        return False
    columns = (subjects.source.numbers(name)[subjects.used] for name in expression.columns)
    return not any((column < 0).any() for column in columns)


def as_target(
    cells: Cells, designs: list[Floats], bases: list[Floats], root: Floats, rank: int, degrees: int
) -> Target:
    """Lay cells out for the kernels. Those of several people must come first."""
    several = WIDTH * math.ceil((cells.people > 1).sum() / WIDTH)
    scatter = cells.scatter.reshape(len(cells.counts), -1)[:several]
    pairs = [(design[cells.rows], basis) for design, basis in zip(designs, bases, strict=True)]
    arrays = [design @ basis for design, basis in pairs]
    arrays += [cells.counts[:, None], cells.seen, cells.averages, scatter]
    rest = np.ascontiguousarray(root), int(rank), float(degrees)
    return Target._make([*map(as_blocks, arrays), *(_sparse(*pair) for pair in pairs), *rest])


def _sparse(design: Floats, basis: Floats) -> Sparse:
    rows, terms = np.nonzero(design)
    starts = np.searchsorted(rows, np.arange(len(design) + 1))
    places = starts.astype(np.uint32), terms.astype(np.uint32)  # so no check for negative ones
    return Sparse(*places, design[rows, terms], np.ascontiguousarray(basis))


def observations(model: CovarianceRegression, table: Table) -> Observations:
    return gather_subjects(model, table).observations(model.outcomes)
