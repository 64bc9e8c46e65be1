"""What is refused before any work."""

from itertools import combinations, product

import numpy as np

from lifecourse.data.answerable import check_events
from lifecourse.data.design import Design, check_identified
from lifecourse.data.syntax import parse
from lifecourse.errors import InputError, listed
from lifecourse.methods.covreg.cells import Cells, least_squares, products, whitening
from lifecourse.methods.covreg.layout import describe_group
from lifecourse.methods.covreg.measurement import check_outcome
from lifecourse.methods.covreg.model import CovarianceRegression
from lifecourse.methods.covreg.subjects import Subjects
from lifecourse.methods.covreg.terms import interacting
from lifecourse.numerics.arrays import Floats
from lifecourse.settings import check_bytes

EXACT = 1e-10  # the share of a variance below which nothing is left
# Tables put these columns beside the predictors'.
RESERVED = frozenset(
    {"row", "n", "outcome", "outcome_1", "outcome_2", "estimate", "sd", "lower", "upper", "ess"}
    | {"r_hat", "measurement", "measured", "covered", "below", "above", "sd_ratio", "own_range"}
    | {"probability", "sample", "sample_lower", "sample_upper", "overlap", "constant_overlap"}
    | {"survey", "survey_lower", "survey_upper", "unweighted", "inside", "value", "percentile"}
    | {"position", "joint_percentile", "predictor", "everyone", "outside"}
)


def check_names(model: CovarianceRegression) -> None:
    predictors = model.predictors()
    for outcome in model.outcomes:
        check_outcome(outcome)
        if set(columns := parse(outcome).columns) <= set(predictors):
            raise InputError(
                f"{listed(columns)} is both an outcome and a predictor. Remove it from one."
            )
    if taken := RESERVED.intersection(predictors):
        raise InputError(
            f"The results have a column {min(taken)!r} of their own. Rename that predictor."
        )


def check_size(
    model: CovarianceRegression, subjects: Subjects, terms: tuple[int, int], chains: int
) -> None:
    p, cells = len(model.outcomes), len(subjects.distinct)
    parameters = p * (terms[0] + model.rank * terms[1] + p)
    kept = 8 * parameters**2 if model.method == "ml" else 4 * 1_500 * chains * parameters
    what = f"This fit's {parameters} parameters and {cells} distinct rows of predictors"
    advice = "Use fewer outcomes, terms or chains, or round the continuous predictors."
    check_bytes(8 * (kept + 6 * cells * (sum(terms) + p * p)), what, advice)


def check_design(role: str, design: Design, matrix: Floats, subjects: Subjects) -> None:
    """`matrix` has a row for each distinct row of predictors."""
    most = 1 if len(matrix) > matrix.shape[1] else matrix.shape[1] + 1
    try:
        check_identified(design, np.repeat(matrix, subjects.counts.clip(max=most), axis=0))
    except InputError as error:
        advice = _empty_groups(design, subjects)
        raise InputError(f"In the {role} formula: {error}{advice}") from None


def _empty_groups(design: Design, subjects: Subjects) -> str:
    variables, empty = design.expression.variables, []
    for places in interacting(design.expression):
        names = [variables[place].column for place in places if design.levels[place]]
        levels = [design.levels[place] or [] for place in places if design.levels[place]]
        seen = set(zip(*map(subjects.distinct.labels, names), strict=True))
        empty += [
            describe_group(dict(zip(names, each, strict=True)))
            for each in product(*levels)
            if names and each not in seen
        ]
    if not empty:
        return ""
    return (
        f" An interaction needs people in each of its groups, and these are empty: "
        f"{listed(empty, 5)}. Merge levels, or drop the interaction."
    )


def check_outcomes(model: CovarianceRegression, subjects: Subjects, mean: Floats) -> None:
    """`mean` is the mean's design, a row for each distinct row of predictors."""
    cells, names = subjects.cells, np.array(model.outcomes, object)
    mean = mean @ whitening(mean, subjects.counts)
    for name, values, seen in zip(names, subjects.values.T, cells.seen.T, strict=True):
        counts = np.bincount(cells.rows, cells.counts * seen, len(mean))
        if counts.sum() < mean.shape[1] + len(names):
            raise InputError(
                f"The outcome {name!r} was measured in {counts.sum():.0f} people, too few for "
                f"{mean.shape[1]} terms in the mean and {len(names)} outcomes. Simplify the model."
            )
        if np.nanmin(values) == np.nanmax(values):
            raise InputError(f"The outcome {name!r} is constant. Remove it from the outcomes.")
        _check_means(name, subjects, mean, counts)
    residuals = least_squares(cells, mean)[1]
    left = np.diag(products(residuals)) / (cells.counts @ cells.seen)
    if (exact := left < EXACT * np.nanvar(subjects.values, axis=0)).any():
        raise InputError(
            f"The outcome {names[exact][0]!r} can be worked out from the predictors, so it has no "
            "variance to model. Remove it from the outcomes."
        )
    for name, values in zip(names, subjects.values.T, strict=True):
        _check_continuous(name, values[~np.isnan(values)])
    for pair in combinations(range(len(names)), 2):
        if cells.counts @ cells.seen[:, pair].all(axis=1) < 3:
            raise InputError(
                f"Fewer than 3 people have both {names[pair[0]]!r} and {names[pair[1]]!r}, so "
                "their correlation cannot be estimated. Remove one from the outcomes."
            )
    pairs = [] if cells.seen.all() else list(combinations(range(len(names)), 2))
    for places in [*pairs, range(len(names))]:
        _check_distinct([names[place] for place in places], cells.having(list(places)), mean)


def _check_continuous(name: str, values: Floats) -> None:
    if ((values == values.min()) | (values == values.max())).all():
        raise InputError(
            f"The outcome {name!r} has only two values, so its variance follows from its mean and "
            "it has no reference range. Remove it from the outcomes, or make it a predictor."
        )
    check_events(name, values)


def _check_means(name: str, subjects: Subjects, mean: Floats, counts: Floats) -> None:
    """Each group's mean must rest on someone, and on more than one person."""
    sizes, directions = np.linalg.eigh((mean.T * counts) @ mean)
    leverage = ((mean @ directions) ** 2 / sizes.clip(EXACT * sizes[-1] / 1e3)).sum(axis=1)
    if sizes[0] < EXACT * sizes[-1]:
        group = describe_group(subjects.distinct.frame.iloc[leverage.argmax()])
        raise InputError(
            f"The mean of {name!r} cannot be estimated for people such as {group!r}, as none of "
            "them has it. Merge levels, simplify the mean formula, or remove the outcome."
        )
    if (alone := (counts == 1) & (leverage > 1 - 1e-8)).any():
        group = describe_group(subjects.distinct.frame.iloc[alone.argmax()])
        raise InputError(
            f"The group {group!r} is a group of one that the mean formula gives a mean of its "
            f"own, so the results would publish that person's {name}. Merge its level with "
            "another, simplify the mean formula, or remove the row."
        )


def _check_distinct(names: list[str], cells: Cells, mean: Floats) -> None:
    if cells.counts.sum() < mean.shape[1] + len(names):
        return
    squares = products(least_squares(cells, mean)[1])
    for last in range(1, len(names)):
        sizes = np.sqrt(np.diag(squares))[: last + 1]
        if not sizes.all():
            return
        correlation = squares[: last + 1, : last + 1] / np.outer(sizes, sizes)
        weights = np.linalg.solve(correlation[:last, :last], correlation[last, :last])
        if 1 - weights @ correlation[last, :last] < EXACT:
            partners = [names[place] for place in np.flatnonzero(np.abs(weights) > 1e-5)]
            raise InputError(
                f"The outcome {names[last]!r} is duplicated by {listed(partners)}: one can be "
                "worked out from the rest. Remove one from the outcomes."
            )
