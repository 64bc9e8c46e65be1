"""Check the data against a model, and turn them into the arrays that the sampler needs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lifecourse.data.accepting import preparation
from lifecourse.data.answerable import check_mixture
from lifecourse.data.cohort import Cohort
from lifecourse.data.exposures import as_cohort
from lifecourse.data.table import Table
from lifecourse.errors import InputError, unknown
from lifecourse.methods.bkmr import priors
from lifecourse.methods.bkmr.accuracy import MAX_NUMBERS
from lifecourse.methods.bkmr.chain import Regression
from lifecourse.methods.bkmr.layout import SHARES, Layout, Modifier
from lifecourse.methods.bkmr.model import BKMR
from lifecourse.methods.bkmr.warps import Warp
from lifecourse.numerics.arrays import Flags, Floats
from lifecourse.numerics.percentiles import percentiles
from lifecourse.regression.augmentation import Outcome, OutcomePriors
from lifecourse.regression.censoring import fill
from lifecourse.regression.frame import CohortFrame, Observations
from lifecourse.regression.likelihood import Likelihood
from lifecourse.regression.mixture import Cell, cell_readings, mixture_facts, mixture_frame
from lifecourse.regression.modifiers import learn_subgroups
from lifecourse.regression.widening import prior_widening

MAX_CELLS, MAX_SUBJECTS, MAX_PIVOTS = 100, 100_000, 2_000
MIN_SUBJECTS = 20  # more than there are covariates
MIN_DIFFERENT = 5  # subjects whose exposure is not the commonest value


@dataclass(frozen=True)
class Problem:
    frame: CohortFrame
    layout: Layout
    regression: Regression
    outcome: Outcome  # a chain's first
    natural: Floats  # the sampler's coefficients by the formula's, for the outcome as it sees it
    spread: float  # the outcome's SD around the covariates, likewise
    facts: dict[str, Any]


def model_frame(model: BKMR, data: Table | Cohort) -> tuple[CohortFrame, list[Cell]]:
    cohort = data if isinstance(data, Cohort) else as_cohort(data, model.exposures)
    frame, cells = mixture_frame(model, cohort)
    assert isinstance(frame, CohortFrame)
    return frame, cells


def observations(model: BKMR, data: Table | Cohort) -> Observations:
    return model_frame(model, data)[0].observations()


def build_problem(model: BKMR, data: Table | Cohort) -> Problem:
    frame, cells = model_frame(model, data)
    cohort = frame.cohort.select(list(dict.fromkeys(cell.exposure for cell in cells)))
    weights = frame.response.weights
    readings, below = cell_readings(cohort, cells)
    _check_size(model, frame, cells)
    _check_varied(cells, readings, below)
    check_mixture(cohort)
    published = model.prior == "published"
    logged = [cell.exposure in cohort.logged for cell in cells]
    values, censored = fill(readings, below, logged, frame.covariates, weights)
    means, sds = values.mean(axis=0), values.std(axis=0, ddof=1)
    layout = Layout(
        cells,
        logged=sorted(cohort.logged & set(cohort.exposures)),
        groups=_groups(model, cohort, cells),
        centre=means,
        sd=sds,
        percentiles=np.column_stack([percentiles(each, SHARES, weights) for each in values.T]),
        censored=censored,
        modifiers=[
            Modifier.learn(each, frame.table, weights)
            for each in learn_subgroups(frame, model.modifiers)
        ],
        warps=[] if published else list(map(Warp.learn, ((values - means) / sds).T)),
        tailed=not published,
    )
    points = layout.points(values, cohort.subjects)
    exposures = points[: len(cells)].T
    likelihood = Likelihood.of(frame, np.column_stack([exposures, exposures.mean(axis=1)]))

    # The paper has no intercept: the surface holds it.
    natural = _standardising(frame.covariates)[published:]
    covariates, spread = natural @ frame.covariates.T, likelihood.spread
    centre, scale = 0.0, 1.0
    if likelihood.family == "gaussian":
        centre, scale = float(frame.outcome.mean()), spread
        spread = 1.0 if published else _left_by(covariates, (frame.outcome - centre) / scale)
    choices = priors.Choices.default(likelihood.error / likelihood.spread, published)
    modifiers = len(points[layout.modifier_rows])
    widening = prior_widening(frame.design.terms, frame.covariates)[published:]
    regression = Regression(
        points,
        covariates,
        (widening * (priors.FLAT_SD if published else priors.COEFFICIENT_SD)) ** -2,
        priors.kernel_priors(
            choices, layout.group_numbers, modifiers, spread, model.members == "one"
        ),
    )
    noise = priors.PUBLISHED_NOISE if published else (0.5, 0.01 * spread**2)
    outcome = likelihood.start(OutcomePriors(*noise), (frame.outcome - centre) / scale)
    facts = mixture_facts(frame, cells) | {
        "layout": layout.to_json(),
        "priors": choices.to_json(),
        "likelihood": likelihood.facts(),
        "widened": bool((widening > 1).any()),
        "outcome_centre": centre,
        "outcome_scale": scale,
        "prepared": preparation(cohort.exposures, cohort.logged, cohort.corrections),
        "non_detects": int(np.count_nonzero(cohort.status)),
        "censored": int(below.sum()),
    }
    return Problem(frame, layout, regression, outcome, natural, spread, facts)


def _standardising(covariates: Floats) -> Floats:
    """The matrix that centres and scales every term but the first, which is the intercept."""
    matrix = np.diag(1 / np.r_[1, covariates[:, 1:].std(axis=0, ddof=1)])
    matrix[1:, 0] = -covariates[:, 1:].mean(axis=0) * np.diag(matrix)[1:]
    return matrix


def _left_by(covariates: Floats, outcome: Floats) -> float:
    """The outcome's SD around the covariates, which is what exposures can explain."""
    residuals = outcome - np.linalg.lstsq(covariates.T, outcome)[0] @ covariates
    if (left := float(residuals.std(ddof=len(covariates)))) < 1e-6:
        raise InputError("The covariates give the outcome exactly. Remove the one that repeats it.")
    return left


def _groups(model: BKMR, cohort: Cohort, cells: list[Cell]) -> list[str]:
    """An exposure in no named group is one by itself, of its times."""
    found: dict[str, str] = {}
    for name, members in model.groups.items():
        if not members:
            raise InputError(f"The group {name!r} is empty. Give it at least one exposure.")
        if name in cohort.exposures and name not in members:
            raise InputError(f"The group {name!r} has the name of another exposure. Rename it.")
        for member in members:
            if member not in cohort.exposures:
                raise unknown("exposure", member, cohort.exposures, f"the group {name!r}")
            if found.setdefault(member, name) != name:
                raise InputError(
                    f"{member!r} is in the groups {found[member]!r} and {name!r}. Keep it in one."
                )
    return [found.get(cell.exposure, cell.exposure) for cell in cells]


def _check_size(model: BKMR, frame: CohortFrame, cells: list[Cell]) -> None:
    subjects, needed = len(frame.table), MIN_SUBJECTS + frame.covariates.shape[1] - 1
    if len(cells) > MAX_CELLS:
        raise InputError(
            f"BKMR takes at most {MAX_CELLS} exposures, counting each time, and there are "
            f"{len(cells)}. Keep fewer with select(...) (--select, --times), or use bin_times."
        )
    if not needed <= subjects <= MAX_SUBJECTS:
        lost = {reason: count for reason, count in frame.exclusions.items() if count}
        raise InputError(
            f"This model takes from {needed} to {MAX_SUBJECTS:,} subjects who have every exposure, "
            f"and there are {subjects:,}."
            + f" Left out: {lost}."
            * (subjects < needed and bool(lost))
        )
    most = min(MAX_PIVOTS, MAX_NUMBERS // subjects)
    if not isinstance(model.pivots, str) and min(model.pivots, subjects) > most:
        raise InputError(f"pivots may be at most {most:,} for these data, not {model.pivots:,}.")
    if model.cluster and not 1 < (levels := np.unique(frame.clusters).size) < subjects:
        raise InputError(
            f"The cluster column {model.cluster!r} has {levels} levels for {subjects} subjects. A "
            "random intercept needs several clusters, some with more than one subject."
        )


def _check_varied(cells: list[Cell], readings: Floats, below: Flags) -> None:
    for cell, values, hidden in zip(cells, readings.T, below.T, strict=True):
        commonest = np.unique(values[~hidden], return_counts=True)[1].max(initial=hidden.sum())
        others, seen = values.size - commonest, values[~hidden]
        if others < MIN_DIFFERENT or np.ptp(seen) <= 1e-12 * np.abs(seen).max():
            raise InputError(
                f"The exposure {cell} needs detected values that vary, and {MIN_DIFFERENT} "
                f"subjects who differ from the rest. It has {others}. Leave it out."
            )
