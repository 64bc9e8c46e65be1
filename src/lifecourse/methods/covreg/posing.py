"""From a model and its people to a problem that has been checked."""

from typing import Any

import numpy as np

from lifecourse.data.syntax import parse
from lifecourse.methods.covreg import refusals
from lifecourse.methods.covreg.layout import Coded, Layout
from lifecourse.methods.covreg.model import CovarianceRegression
from lifecourse.methods.covreg.people import People
from lifecourse.methods.covreg.problem import Problem


def gather(model: CovarianceRegression, data: object) -> People:
    refusals.check_names(model)
    return People.read(model, data, fitting=True)


def pose(model: CovarianceRegression, people: People, chains: int) -> tuple[Coded, Problem]:
    mean, covariance = people.learn(model.mean), people.learn(model.covariance_formula)
    refusals.check_size(model, people, (len(mean.terms), len(covariance.terms)), chains)
    coded = Coded(Layout.learn(mean, covariance, people), people)
    matrices = coded.designs
    refusals.check_design("mean", mean, matrices[0], people)
    refusals.check_design("covariance", covariance, matrices[1], people)
    refusals.check_outcomes(model, people, matrices[0])
    return coded, Problem.of(people.cells, *matrices, model.rank)


def data_facts(model: CovarianceRegression, coded: Coded) -> dict[str, Any]:
    people = coded.people
    gaps = np.isnan(people.values)
    return {
        "n_subjects": len(people.rows),
        "exclusions": people.exclusions,
        "incomplete_subjects": int(gaps.any(axis=1).sum()),
        "missing": gaps.sum(axis=0).tolist(),
        "positive": [_has_positive_base(people, outcome) for outcome in model.outcomes],
        "layout": coded.layout.to_json(),
        "tables": {},
    }


def _has_positive_base(people: People, outcome: str) -> bool:
    """Whether an outcome that takes a power or a reciprocal takes it of no negative number."""
    expression = parse(outcome)
    if "**" not in expression.aliased and "/" not in expression.aliased:
        return False
    columns = (people.source.numbers(name)[people.used] for name in expression.columns)
    return not any((column < 0).any() for column in columns)
