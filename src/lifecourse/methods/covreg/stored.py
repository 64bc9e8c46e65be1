"""What a fit works out while it has the data, so that its report needs none.

All of it is counts and summaries of several people.
"""

from collections.abc import Iterable
from copy import deepcopy
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lifecourse.methods.covreg import comparison, ranges
from lifecourse.methods.covreg.heterogeneity import heterogeneity_checks
from lifecourse.methods.covreg.layout import MIN_GROUP, Coded
from lifecourse.methods.covreg.parameters import Profiles
from lifecourse.methods.covreg.predictive import Distribution, Predictive
from lifecourse.methods.covreg.quantities import kinds
from lifecourse.methods.covreg.residuals import Residuals
from lifecourse.methods.covreg.tails import Tails
from lifecourse.numerics.arrays import Floats
from lifecourse.tables import amended, info

if TYPE_CHECKING:
    from lifecourse.methods.covreg.result import CovarianceFit

LEVEL = 0.95
PER_PERSON = 1_000  # the most draws behind the limits of each person, when all of them differ


def add_summaries(fit: "CovarianceFit", coded: Coded) -> None:
    if fit.model.robust:
        fit.facts["tails"] = Tails.learn(Residuals.of(fit.fitted, coded)).to_json()
    everything = fit.population.places(None)
    for places in {tuple(everything), *((place,) for place in everything)}:
        counts = _count(fit, list(places), coded, LEVEL)
        counts[counts[:, :, 0] < MIN_GROUP, 1:] = np.nan  # or it would say who is abnormal
        fit.arrays[counts_name(places)] = counts
    if not everything:
        return
    estimator, layout = fit.estimator, fit.layout
    margins = [comparison.stacked(fit.reference_ranges(by=name), name) for name in layout.names]
    tables = {
        "ranges_by_predictor": pd.concat(margins, ignore_index=True),
        "heterogeneity_checks": checks(fit, coded),
        "interval_overlap": comparison.interval_overlap(estimator, coded),
    }
    for kind in kinds(fit.model.outcomes):
        tables[f"{kind}_by_predictor"] = comparison.by_predictor(estimator, coded, kind)
    fit.facts["tables"] |= {name: to_json(table) for name, table in tables.items()}


def checks(fit: "CovarianceFit", coded: Coded) -> pd.DataFrame:
    rng = np.random.default_rng(fit.seed)
    return heterogeneity_checks(fit.fitted, coded, rng, fit.model.robust)


def coverage_counts(
    fit: "CovarianceFit", places: list[int], data: Any, level: float
) -> tuple[Floats | None, str]:
    """As `ranges.count_outside` gives them, if they can be had, and a note for the caption."""
    if data is not None:
        coded = fit.read(data)
        outside = coded.subjects.counts[fit.population.locate(places, coded) < 0].sum()
        note = f"{outside} people are in none of these groups" if outside else ""
        return _count(fit, places, coded, level), note
    saved = fit.arrays.get(counts_name(sorted(places)))
    if saved is None or level != LEVEL:
        return None, "pass data= for the share of people covered"
    if len(places) > 1:
        saved = saved[np.lexsort(fit.population.codes.T[places[::-1]])]
    hidden = np.isnan(saved).any()
    return saved, f"coverage is left blank where fewer than {MIN_GROUP} were measured" * int(hidden)


def _count(fit: "CovarianceFit", places: list[int], coded: Coded, level: float) -> Floats:
    """With every predictor in `places`, people meet the range for their own exact predictors."""
    groups, predictors = fit.population.groups(places), coded.layout.predictors
    located = fit.population.locate(places, coded)[coded.subjects.rows]
    rows, values, located = (
        each[located >= 0] for each in (coded.subjects.rows, coded.subjects.values, located)
    )
    distribution: Distribution
    if len(places) == len(predictors) and any(each.continuous for each in predictors):
        profiles = Profiles.points(*coded.designs)
        distribution = Predictive.of(fit.fitted, profiles, fit.tails.shapes, PER_PERSON)
    else:
        distribution, rows = fit.distribution(groups), located
    return ranges.count_outside(distribution, rows, values, located, len(groups.keys), level)


def to_json(table: pd.DataFrame) -> dict[str, Any]:
    return {"columns": table.to_dict("list"), "attrs": info(table).figure_options}


def from_json(saved: dict[str, Any]) -> pd.DataFrame:
    return amended(pd.DataFrame(saved["columns"]), figure_options=deepcopy(saved["attrs"]))


def counts_name(places: Iterable[int]) -> str:
    """Their name in saved fits."""
    return "_".join(["by", *map(str, places), "tallies"])
