"""Grambsch and Therneau's score test of proportional hazards."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from lifecourse.numerics.arrays import Floats
from lifecourse.regression.families import Response
from lifecourse.regression.frame import ModelFrame
from lifecourse.regression.glm import Regression, regress
from lifecourse.regression.intervals import joint_p_value
from lifecourse.regression.variance import SampleDesign


def time_scale(response: Response) -> Floats:
    """At each event, the Kaplan-Meier risk just before it, centred."""
    assert response.follow_up
    assert response.risk_sets
    pooled = replace(response, follow_up=response.follow_up._replace(strata=None)).risk_sets
    assert pooled
    hazards = pooled.tied @ pooled.mass / pooled.at_risk(pooled.weights[:, None])[:, 0]
    hazards[hazards > 1 - 1e-9] = 0  # or, with late entry, one early death could stop the clock
    before = np.r_[1, np.cumprod(1 - hazards)[:-1]]
    risks = 1 - before[np.searchsorted(np.unique(pooled.times), response.risk_sets.times)]
    return risks - risks.mean()


def proportionality(
    response: Response,
    design: Floats,
    linear: Floats,
    groups: Iterable[Sequence[int]],
    sample: SampleDesign | None = None,
) -> list[float]:
    """For each group of the design's columns, the p-value of their effects changing with time.

    `linear` is from the Cox regression on that design.
    """
    assert response.risk_sets
    hazards, timing = response.risk_sets.at(linear), time_scale(response)
    design = (design - design[0]) / np.where(design.std(axis=0) > 0, design.std(axis=0), 1)
    information = hazards.derivatives(design)[1]
    gradient, crossed = hazards.derivatives(design, timing)
    adjustment = np.linalg.pinv(information, rtol=1e-12, hermitian=True) @ crossed
    if sample is None:
        covariance = hazards.derivatives(design, timing**2)[1] - crossed @ adjustment
    else:
        scores = hazards.scores(design, timing) - hazards.scores(design) @ adjustment
        covariance = sample.covariance(scores)
    df = sample.df if sample else np.inf
    return [
        joint_p_value(gradient[list(each)], covariance[np.ix_(each, each)], df, sample is not None)
        for each in groups
    ]


def check_hazards(
    frame: ModelFrame, exposures: Floats, names: Sequence[str], found: Regression | None = None
) -> dict[str, float]:
    """By name, the p-value of each covariate term and of the columns of `exposures`.

    Columns of one name are tested together. There are none unless the outcome is survival.
    """
    if not frame.response.follow_up:
        return {}
    design = np.hstack([frame.covariates, exposures])
    found = found or regress(frame.response, design, "model")
    terms = pd.Series([*frame.design.terms, *names])
    groups = (
        terms[found.estimable & (found.unbounded == 0)].pipe(lambda each: each.groupby(each)).groups
    )
    ordered = {name: list(groups[name]) for name in terms.unique() if name in groups}
    tested = proportionality(frame.response, design, found.linear, ordered.values(), frame.sample)
    return dict(zip(ordered, tested, strict=True))
