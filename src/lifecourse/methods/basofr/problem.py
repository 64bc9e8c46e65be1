"""Check a cohort against the model, and lay out its predictors."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from math import isqrt
from typing import Any

import numpy as np
from scipy.special import bdtr

from lifecourse.data.answerable import check_mixture
from lifecourse.data.design import find_levels
from lifecourse.data.syntax import Variable
from lifecourse.errors import InputError
from lifecourse.methods.basofr.histories import Histories
from lifecourse.methods.basofr.layout import SPAN_EDGES, Layout, Smooth
from lifecourse.methods.basofr.model import BASOFR
from lifecourse.methods.basofr.subjects import MIN_TIMES, gather_subjects
from lifecourse.methods.basofr.timeline import Timeline
from lifecourse.numerics.arrays import Floats
from lifecourse.regression.frame import CohortFrame
from lifecourse.regression.widening import prior_widening

AUTO_BASIS, SMOOTH_BASIS, SPAN_BASIS = 53, 20, 8
MIN_SMOOTH_VALUES = 4
MAX_LEVELS, MIN_IN_LEVEL = 12, 10
MAX_COEFFICIENTS = 1_500
MAX_PREDICTOR_VALUES = 500_000_000  # subjects times coefficients
MAX_GRAM_VALUES = 50_000_000  # curves times the square of the times
MAX_CELLS, MAX_TOTALS = 4_000, 150_000_000  # over all curves; those times subjects
MAX_PRODUCTS, BINARY_CELLS = 30_000_000, 100  # in a draw; cells that a curve gets regardless
FEW_SUBJECTS = 1_000  # with fewer, a draw's work hardly falls
FOLLOW_UP = re.compile(r"(?i)follow|^fu(_|p|time|$)|surv(?!ey)|censor|exit|death|event")
CHANCE = 1e-3  # below which a pattern of spans is no accident
EXPLAINED = 0.95  # a share of variance past which one variable stands in for another


@dataclass(frozen=True)
class Problem:
    model: BASOFR
    layout: Layout
    study: CohortFrame
    histories: Histories

    @cached_property
    def widening(self) -> Floats:
        """Of the linear terms' priors, unless those are learned."""
        terms, study = self.layout.terms, self.study
        if self.model.covariate_prior == "shrinkage":
            return np.ones(len(terms))
        return prior_widening(terms, study.covariates[:, np.isin(study.design.terms, terms)])

    def facts(self) -> dict[str, Any]:
        histories, grid = self.histories, self.layout.positions
        return self.study.facts() | {
            "layout": self.layout.to_json(),
            "widened": bool((self.widening > 1).any()),
            "unmeasured": [
                np.flatnonzero(histories.unmeasured(exposure, grid)).tolist()
                for exposure in range(len(histories.exposures))
            ],
            "shorter_spans": int(
                ((histories.spans[:, 0] > grid[0]) | (histories.spans[:, 1] < grid[-1])).sum()
            ),
            "interpolated_subjects": int(histories.with_gaps.sum()),
        }


def build_problem(model: BASOFR, data: object) -> Problem:
    study, histories, timeline, times, grid = gather_subjects(model, data)
    cohort, positions = study.everyone, histories.times
    levels, basis_size = _levels(model, study), _basis_size(model, len(times))
    smooths = [_smooth(study, name) for name in model.smooth_columns]
    smooths += _span_terms(study, histories, timeline) if model.adjust_span else []
    terms = [term for term in study.design.terms if term not in model.smooth_columns]
    curves, others = len(cohort.exposures) * len(levels), len(terms) + sum(s.size for s in smooths)
    _check_size(len(histories), curves, basis_size, others, len(times))
    check_mixture(study.cohort)

    means, sd, iqr = zip(*map(histories.profile, range(len(cohort.exposures))), strict=True)
    for name, mean, spread in zip(cohort.exposures, means, sd, strict=True):
        if spread <= 1e-12 * np.abs(mean).max():
            raise InputError(
                f"The exposure {name!r} is the same for every subject. Leave it out with "
                "select(...) (--select)."
            )
    profiles = [np.interp(grid, positions, mean) for mean in means]
    layout = Layout(
        exposures=list(cohort.exposures),
        logged=sorted(cohort.logged & set(cohort.exposures)),
        times=times,
        grid=grid.tolist(),
        means=[each.tolist() for each in profiles],
        centred=model.standardize or timeline is not None,
        sd=list(sd),
        iqr=list(iqr),
        basis_size=basis_size,
        cells=_cells(study, curves, len(times)) if model.prior == "single-effects" else 0,
        overhang=_overhang(positions) if model.integration == "auto" else 0.0,
        span_columns=dict(cohort.span_columns),
        modifier=model.modifier,
        levels=levels,
        outcome=study.outcome_name,
        event=study.event,
        design=study.design,
        terms=terms,
        smooths=smooths,
        timeline=timeline,
        lagged=cohort.series is not None,
    )
    if model.integration == "auto" and histories.with_gaps.any() and others + len(sd) > 2:
        filling = layout.filler(study.table, histories).learn()
        layout = replace(layout, filling=filling, persistence=filling[-1].persistence)
    elif model.integration == "auto":
        each = [histories.persistence(j, grid, own, basis_size) for j, own in enumerate(profiles)]
        layout = replace(layout, persistence=each)
    return Problem(model, layout, study, histories)


def _basis_size(model: BASOFR, times: int) -> int:
    if isinstance(model.basis_size, str):
        return min(AUTO_BASIS, times // 2 + 3, times)
    if model.basis_size > times:
        raise InputError(
            f"basis_size={model.basis_size} is too large: readings at {times} times cannot tell "
            f"so many splines apart. Use at most {times}, or leave it at 'auto'."
        )
    return model.basis_size


def _cells(study: CohortFrame, curves: int, times: int) -> int:
    """A box may start and end at any time, unless that would take too much memory or work."""
    subjects = len(study.outcome)
    cells = min(MAX_CELLS, MAX_TOTALS // subjects) // curves
    if study.family.ratio:  # every draw then makes its own cross-products
        affordable = isqrt(MAX_PRODUCTS // max(subjects, FEW_SUBJECTS)) // curves
        cells = min(cells, max(affordable, BINARY_CELLS))
    return min(times, max(cells, MIN_TIMES))


def _overhang(times: Floats) -> float:
    """Half a step of a regular grid, which may skip a few times or be of calendar months."""
    steps = np.diff(times)
    step = np.median(steps)
    return float(step / 2) if np.mean(np.abs(steps / step - 1) < 0.15) >= 0.75 else 0.0


def _levels(model: BASOFR, study: CohortFrame) -> list[str]:
    name = model.modifier
    if name is None:
        return [""]
    levels = study.design.levels_of(name)
    levels = levels or find_levels(study.table, Variable(name, name, True, None)) or []
    if not 2 <= len(levels) <= MAX_LEVELS:
        raise InputError(
            f"The modifier {name!r} has {len(levels)} levels; it needs 2 to {MAX_LEVELS}. Give a "
            "column of subgroups."
        )
    for level in levels:
        members = (study.table.labels(name) == level).to_numpy(float)
        if members.sum() < MIN_IN_LEVEL:
            raise InputError(
                f"Level {level!r} of the modifier {name!r} has {members.sum():.0f} subjects, and "
                f"a curve needs {MIN_IN_LEVEL}. Merge it with another level."
            )
        if _explained(members, study.covariates) < 1 - 1e-9:
            raise InputError(
                f"Each level of the modifier {name!r} needs its own intercept. Add "
                f"factor({name}) to the formula."
            )
    return levels


def _smooth(study: CohortFrame, name: str) -> Smooth:
    if name not in study.design.terms:
        raise InputError(f"s({name}) needs numbers, but {name!r} holds categories. Remove the s().")
    values = np.unique(study.table.numbers(name))
    if values.size < MIN_SMOOTH_VALUES:
        raise InputError(
            f"s({name}) needs {MIN_SMOOTH_VALUES} distinct values, but there are {values.size}. "
            f"Write factor({name})."
        )
    return Smooth(name, None, float(values[0]), float(values[-1]), min(SMOOTH_BASIS, values.size))


def _span_terms(
    study: CohortFrame, histories: Histories, timeline: Timeline | None
) -> list[Smooth]:
    """The integral runs over each span, so a span's own effect could pass for a late window.

    On a timeline, when a span will end is in the future, and is not adjusted for.
    """
    terms = []
    for edge, (term, values) in enumerate(zip(SPAN_EDGES, histories.spans.T, strict=True)):
        if np.ptp(values) == 0 or (edge and timeline):
            continue
        follow_up = bool(edge and FOLLOW_UP.search(study.cohort.span_columns.get("end", "")))
        if _decides(values, study, follow_up):
            raise InputError(
                f"The outcome {study.outcome_name!r} follows from the {term}, or sets it as death "
                "ends follow-up, so the spans themselves give it away. Write it as Surv(time, "
                "event), with the time on the exposures' clock. Or keep only times that all "
                "subjects share, with select(times=...) (--times), and give no spans."
            )
        if _explained(values, study.covariates) <= EXPLAINED:
            terms.append(Smooth(term, edge, float(values.min()), float(values.max()), SPAN_BASIS))
    return terms


def _decides(values: Floats, study: CohortFrame, follow_up: bool) -> bool:
    if study.event is None:
        return bool(np.corrcoef(values, study.outcome)[0, 1] ** 2 > EXPLAINED)
    events, others = values[study.outcome == 1], values[study.outcome == 0]
    # With staggered entry no pattern gives deaths away, but the column's name can.
    if follow_up and abs(np.corrcoef(values, study.outcome)[0, 1]) * values.size**0.5 > 3:
        return True
    return _cut_short(events, others) or _cut_short(others, events)


def _cut_short(ends: Floats, others: Floats) -> bool:
    """Whether one outcome stops spans that would have gone on, though some `others` drop out.

    Either most others outlast them all, or others run to a common end that these seldom see. A
    mere association, as of low birth weight with gestation, does neither.
    """
    last = others.max()
    outlasting, finishing = np.mean(others > ends.max()), np.mean(others == last)
    finished = np.sum(ends >= last)
    if outlasting >= 1 / 2 and bdtr(0, ends.size, outlasting) < CHANCE:
        return True
    seldom = finishing >= 1 / 4 and finished <= ends.size * finishing / 4
    return bool(seldom and bdtr(finished, ends.size, finishing) < CHANCE)


def _explained(values: Floats, covariates: Floats) -> float:
    basis = np.linalg.qr(covariates)[0]
    centred = values - values.mean()
    return float(np.sum((centred @ basis) ** 2) / (centred @ centred))


def _check_size(subjects: int, curves: int, basis_size: int, others: int, times: int) -> None:
    count = curves * basis_size + others
    limit = min(MAX_COEFFICIENTS, MAX_PREDICTOR_VALUES // subjects)
    if count > limit:
        raise InputError(
            f"{curves} curves of {basis_size} splines and the covariates make {count:,} "
            f"coefficients, and the limit for {subjects:,} subjects is {limit:,}. Use fewer "
            "exposures or subgroups, or a smaller basis_size."
        )
    if curves * times**2 > MAX_GRAM_VALUES:
        raise InputError(
            f"{curves} curves at {times} times are past the limit of {MAX_GRAM_VALUES // times**2} "
            "curves. Use fewer exposures or subgroups, or bin_times(...) (--bin-width)."
        )
