"""What a fit learns of outcomes that are skewed or heavy-tailed. None of it is about one person."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc, ndtri

from lifecourse.data.storable import Storable
from lifecourse.methods.covreg.parameters import Moments, Rows
from lifecourse.methods.covreg.residuals import Residuals, from_the_others
from lifecourse.methods.covreg.shape import Knots, Shape
from lifecourse.numerics.arrays import Floats, Integers


@dataclass(frozen=True)
class Tails(Storable):
    not_normal: list[bool]  # by outcome
    shapes: list[Shape]  # of all outcomes if any is not normal, as it distorts the others' fit
    inflation: Floats  # of a sample's moments, and then of the model's; see `Residuals`
    joint: Knots | None = None  # for `joint_scores`

    @classmethod
    def normal(cls, outcomes: int) -> "Tails":
        return cls([False] * outcomes, [], np.ones((2, outcomes, outcomes)))

    @classmethod
    def learn(cls, residuals: Residuals) -> "Tails":
        fitted, rows, values = residuals.fitted, residuals.subjects.rows, residuals.subjects.values
        if not any(residuals.not_normal):
            return cls.normal(values.shape[1])
        sample = residuals.inflation()
        inflation = np.array([sample, residuals.inherited(sample)])
        tails = cls(residuals.not_normal, _fit_shapes(residuals), inflation)
        return replace(tails, joint=Knots.of(tails.joint_scores(fitted, rows, values)))

    def stretch(self, kind: str, sample: bool = False) -> Floats:
        """By outcome or pair: how many times as wide as normal theory's an interval must be."""
        stretch = np.sqrt(self.inflation[0 if sample else 1])
        if kind == "correlations":
            return stretch[np.triu_indices(len(stretch), 1)]
        return np.diag(stretch) if kind == "variances" else np.ones(len(stretch))

    def joint_scores(self, fitted: Rows, rows: Integers, values: Floats) -> Floats:
        """How far out each person is, by the Mahalanobis distance of their normal scores."""
        scores = normal_scores(self.shapes, fitted, rows, values)
        moments = Moments(np.zeros((*scores.shape, 1)), fitted.correlations[rows][..., None])
        measured = (~np.isnan(values)).sum(axis=1).clip(1)
        further = chdtrc(measured, moments.distances(scores)[0][:, 0])
        rough = -ndtri(further.clip(1e-300, 1 - 1e-12))
        return rough if self.joint is None else self.joint.apply(rough)


def normal_scores(shapes: list[Shape], fitted: Rows, rows: Integers, values: Floats) -> Floats:
    """People by outcomes."""
    places = (shape.place(*fitted.terms(at))[rows] for at, shape in enumerate(shapes))
    return np.column_stack([*map(Shape.score, shapes, values.T, places)])


def _fit_shapes(residuals: Residuals) -> list[Shape]:
    """An outcome's gaps may depend on the others, so they are filled in from those and refitted."""
    from lifecourse.methods.covreg.shape_fitting import fit_shape  # its optimiser is slow to import

    fitted, rows, values = residuals.fitted, residuals.subjects.rows, residuals.subjects.values
    gaps = np.isnan(values.T)
    shapes = [fit_shape(values[~x, at], rows[~x], *fitted.terms(at)) for at, x in enumerate(gaps)]
    scores = normal_scores(shapes, fitted, rows, values)
    for at in np.flatnonzero(gaps.any(axis=1)).tolist():
        column, places = values[:, at].copy(), shapes[at].place(*fitted.terms(at))
        column[gaps[at]] = shapes[at].value(_imputed(scores, at), places[rows[gaps[at]]])
        shapes[at] = fit_shape(column, rows, *fitted.terms(at))
    return shapes


def _imputed(scores: Floats, place: int) -> Floats:
    """The missing scores of one outcome: a regression on the others', plus one of its residuals."""
    gaps, expected = np.isnan(scores[:, place]), from_the_others(scores, place)
    noise = np.quantile(
        (scores[:, place] - expected)[~gaps], (np.arange(gaps.sum()) + 0.5) / gaps.sum()
    )
    ranks = expected[gaps].argsort().argsort()  # so that the order of the rows changes nothing
    return expected[gaps] + np.random.default_rng(0).permutation(noise)[ranks]
