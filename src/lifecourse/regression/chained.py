"""Multiple imputation by chained equations, on arrays.

Each gap takes the value of a donor, a row in which the variable was observed. So all that is
worked out from one variable, such as its square or its category, is copied along with it.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.linalg import cho_solve, solve_triangular
from scipy.special import expit

from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.numerics.groups import summing

DONORS = 5  # the nearest in predicted mean, of which one is drawn
RIDGE = 1e-5  # of a linear regression, per row
PRIOR_SD = 2.5  # of a log odds ratio per SD, which keeps a rare level's estimates finite
MAX_STEPS, CONVERGED = 30, 0.5  # of Newton's method; the second is a gain in log likelihood


@dataclass(frozen=True)
class Variable:
    name: str
    terms: Floats  # rows by the columns through which it predicts others; any value in a gap
    missing: Flags
    levels: Integers | None = None  # of a factor, from 0. A number is matched on its first term.
    units: Integers | None = None  # groups of rows that share one value, as a subject's visits do


@dataclass(frozen=True)
class Equations:
    variables: list[Variable]
    pairs: list[tuple[int, int]]  # of the variables whose products are predictors too
    clusters: list[Integers] = field(default_factory=list)  # in which values tend to be alike

    @property
    def sweeps(self) -> int:
        """Chains forget their start at about the rate of the share that is missing."""
        shares = sorted(each.missing.mean() for each in self.variables if each.missing.any())
        return 1 if len(shares) < 2 else 5 if shares[-1] < 0.2 else 10 if shares[-1] < 0.5 else 20

    def draw(self, rng: Generator) -> dict[str, Integers]:
        """For each incomplete variable, the row whose value each row takes."""
        predictors = _Predictors(self)
        steps = {
            place: _Step(each, self.clusters)
            for place, each in enumerate(self.variables)
            if each.missing.any()
        }
        sources = {}
        for place, step in steps.items():
            predictors.fill(
                place, step.sources(rng.integers(step.donors.size, size=step.gaps.size))
            )
        for _ in range(self.sweeps):
            for place, step in steps.items():
                sources[step.variable.name] = rows = step.draw(predictors.of(place), rng)
                predictors.fill(place, rows)
        return sources


class _Predictors:
    """Every variable's standardised terms as they now stand, and their products."""

    def __init__(self, equations: Equations) -> None:
        self.terms = [_standardised(each.terms, ~each.missing) for each in equations.variables]
        self.made_of = [(place,) for place in range(len(self.terms))] + list(equations.pairs)
        widths = [np.prod([self.terms[k].shape[1] for k in parts]) for parts in self.made_of]
        self.edges = np.cumsum([1, *widths])
        self.matrix = np.ones((len(self.terms[0]), self.edges[-1]), order="F")
        for place in range(len(self.terms)):
            self.fill(place, np.arange(len(self.matrix)))

    def fill(self, place: int, rows: Integers) -> None:
        self._block(place)[:] = self.terms[place][rows]
        for number, parts in enumerate(self.made_of):
            if len(parts) == 2 and place in parts:
                products = self._block(parts[0])[:, :, None] * self._block(parts[1])[:, None]
                self._block(number)[:] = products.reshape(len(rows), -1)

    def of(self, place: int) -> Floats:
        """The intercept, and all that does not depend on this variable."""
        others = np.repeat([place not in parts for parts in self.made_of], np.diff(self.edges))
        return self.matrix[:, np.r_[True, others]]

    def _block(self, number: int) -> Floats:
        return self.matrix[:, self.edges[number] : self.edges[number + 1]]


class _Step:
    """One variable's regression on the others. Its observations are the variable's units."""

    def __init__(self, variable: Variable, clusters: list[Integers]) -> None:
        self.variable, rows = variable, np.arange(variable.missing.size)
        self.units = rows if variable.units is None else variable.units
        self.average = summing(self.units, 1 / np.bincount(self.units)[self.units])
        self.examples = np.empty(self.units.max() + 1, int)  # observed rows, where there are any
        order = np.argsort(~variable.missing, kind="stable")
        self.examples[self.units[order]] = order
        known = ~variable.missing[self.examples]
        self.donors, self.gaps = np.flatnonzero(known), np.flatnonzero(~known)
        terms = _standardised(variable.terms[self.examples], known)
        self.values = terms[known, 0]
        self.neighbours = [
            _others_means(terms, known, groups)
            for groups in (each[self.examples] for each in clusters)
            if np.bincount(groups).max() > 1
        ]
        self.coefficients: dict[int, Floats] = {}  # of each level, where the next fit starts

    def sources(self, chosen: Integers) -> Integers:
        """Each row's source, given each gap's place among the donors."""
        examples = self.examples.copy()
        examples[self.gaps] = self.examples[self.donors[chosen]]
        return np.where(self.variable.missing, examples[self.units], np.arange(self.units.size))

    def draw(self, predictors: Floats, rng: Generator) -> Integers:
        if not self.gaps.size:
            return self.sources(self.gaps)
        if self.variable.units is not None:
            predictors = self.average @ predictors
        if self.neighbours:
            predictors = np.hstack([predictors, *self.neighbours])
        known, unknown = predictors[self.donors], predictors[self.gaps]
        if self.variable.levels is None:
            return self.sources(_matched(*_predicted_means(known, self.values, unknown, rng), rng))
        levels = self.variable.levels[self.examples[self.donors]]
        return self.sources(self._classified(known, levels, unknown, rng))

    def _classified(
        self, known: Floats, levels: Integers, unknown: Floats, rng: Generator
    ) -> Integers:
        """A multinomial logit, as each level against the commonest (Begg and Gray 1984).

        One Bayesian bootstrap serves all of those fits, and so draws their coefficients jointly.
        """
        present, examples, counts = np.unique(levels, return_index=True, return_counts=True)
        usual, weights = present[counts.argmax()], rng.standard_exponential(levels.size)
        log_odds = np.zeros((len(unknown), present.size))
        for place, level in enumerate(present):
            if level != usual:
                rows = (levels == level) | (levels == usual)
                data = _Binary(known[rows], levels[rows] == level, weights[rows])
                self.coefficients[level] = data.fit(self.coefficients.get(level))
                log_odds[:, place] = unknown @ self.coefficients[level]
        return examples[(log_odds + rng.gumbel(size=log_odds.shape)).argmax(axis=1)]


class _Binary(NamedTuple):
    predictors: Floats
    events: Flags
    weights: Floats

    def fit(self, start: Floats | None) -> Floats:
        """The posterior mode of a logistic regression."""
        x, events, weights = self
        precision = np.r_[1e-4, np.full(x.shape[1] - 1, PRIOR_SD**-2)]

        def loss(coefficients: Floats) -> float:
            misfit = np.logaddexp(0, np.where(events, -1, 1) * (x @ coefficients))
            return weights @ misfit + precision @ coefficients**2 / 2

        coefficients = np.zeros(x.shape[1]) if start is None else start
        for _ in range(MAX_STEPS):
            risk = expit(x @ coefficients)
            gradient = (weights * (events - risk)) @ x - precision * coefficients
            scaled = x * np.sqrt(weights * risk * (1 - risk))[:, None]
            step = np.linalg.solve(scaled.T @ scaled + np.diag(precision), gradient)
            if gradient @ step < 2 * CONVERGED:
                return coefficients + step
            before = loss(coefficients)
            while loss(coefficients + step) > before:
                step /= 2
            coefficients = coefficients + step
        return coefficients


def _predicted_means(
    known: Floats, values: Floats, unknown: Floats, rng: Generator
) -> tuple[Floats, Floats]:
    """The donors' at the fitted coefficients, and the gaps' at a draw from their posterior."""
    count, width = known.shape
    root = np.linalg.cholesky(known.T @ known + RIDGE * count * np.eye(width))
    fitted = cho_solve((root, True), values @ known, check_finite=False)
    residuals = values - known @ fitted
    sd = np.sqrt(residuals @ residuals / rng.chisquare(max(count - width, 1)))
    error = solve_triangular(root.T, rng.standard_normal(width), check_finite=False)
    return values - residuals, unknown @ (fitted + sd * error)


def _matched(donors: Floats, gaps: Floats, rng: Generator) -> Integers:
    """For each gap, one of the donors that are nearest to it."""
    order = np.argsort(donors := donors.round(10))
    ranked, count = donors[order], min(DONORS, donors.size)
    width = min(2 * count, donors.size)
    first = np.clip(np.searchsorted(ranked, gaps) - count, 0, donors.size - width)
    near = first[:, None] + np.arange(width)
    closest = np.argsort(np.abs(ranked[near] - gaps[:, None]), axis=1)
    chosen = ranked[first + closest[np.arange(gaps.size), rng.integers(count, size=gaps.size)]]
    tied = np.searchsorted(ranked, chosen), np.searchsorted(ranked, chosen, "right")
    return order[rng.integers(*tied)]


def _others_means(terms: Floats, known: Flags, groups: Integers) -> Floats:
    """Over the rest of each unit's cluster, shrunk as if it had one more, average, member."""
    total, counts = summing(groups) @ terms, np.bincount(groups, known)
    return (total[groups] - terms) / (counts[groups] - known + 1)[:, None]


def _standardised(terms: Floats, known: Flags) -> Floats:
    """With zeros in the gaps."""
    centre, sd = terms[known].mean(axis=0), terms[known].std(axis=0)
    return np.where(known[:, None], (terms - centre) / np.where(sd > 0, sd, 1), 0)
