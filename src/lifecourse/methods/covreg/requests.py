"""Margins, new people and survey-weighted means from `lifecourse covreg`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from lifecourse.errors import check_known
from lifecourse.options import option
from lifecourse.requests import BaseRequests, Plan, Reader, Tables
from lifecourse.words import names

if TYPE_CHECKING:
    from lifecourse.data.table import Table


@dataclass(frozen=True)
class Requests(BaseRequests):
    TABLES: ClassVar = (
        "marginal_means",
        "marginal_variances",
        "marginal_correlations",
        "marginal_ranges",
        "survey_means",
        "new_means",
        "new_variances",
        "new_correlations",
        "percentiles",
    )

    by: Sequence[str] = option(
        (), "also give margins: the groups of just these predictors", metavar="PREDICTOR"
    )
    new: Path | None = option(
        None, "new rows to estimate; if it has the outcomes, where each person's values fall"
    )
    weights: str | None = option(None, "compare with survey-weighted means", metavar="COLUMN")
    strata: str | None = option(None, "the survey's strata", metavar="COLUMN", needs="weights")
    psu: str | None = option(
        None, "the survey's primary sampling units", metavar="COLUMN", needs="weights"
    )

    def plan(self, model: Any, table: "Table", read: Reader) -> Plan:
        from lifecourse.methods.covreg.problem import gather_subjects
        from lifecourse.methods.covreg.quantities import kinds
        from lifecourse.methods.covreg.survey import SurveyDesign

        by = names(self.by, model.predictors())
        check_known("predictor", by, model.predictors(), "the formulas")
        design: dict[str, Any] = {"weights": self.weights, "strata": self.strata, "psu": self.psu}
        if self.weights:
            SurveyDesign.read(gather_subjects(model, table), **design)
        new = read(self.new) if self.new else None
        measured = new is not None and _check_new(model, table, new)

        def tables(fit: Any) -> Tables:
            for kind in kinds(model.outcomes) if by else ():
                yield f"marginal_{kind}", fit.table(kind, by=by)
            if by:
                yield "marginal_ranges", _marginal_ranges(fit, by, table)
            if self.weights:
                yield "survey_means", fit.survey_means(table, **design)
            for kind in kinds(model.outcomes) if new is not None else ():
                yield f"new_{kind}", fit.table(kind, at=new)
            if measured:
                yield "percentiles", fit.percentiles(new)

        return tables


def _check_new(model: Any, table: "Table", new: "Table") -> bool:
    """Meet any fault in the new rows now, and say whether they have outcomes."""
    import numpy as np

    from lifecourse.methods.covreg.problem import gather_subjects
    from lifecourse.methods.covreg.subjects import complete_rows, read_outcomes

    subjects, rows = gather_subjects(model, table), complete_rows(new, model.predictors())[0]
    for formula in (model.mean, model.covariance_formula):
        subjects.learn(formula).matrix(rows)
    if not (set(model.columns()) - set(model.predictors())) & set(new.names):
        return False
    read_outcomes(model, new, np.ones(len(new), bool))
    return True


def _marginal_ranges(fit: Any, by: list[str], table: "Table") -> Any:
    """These go in the report, which describes no small group's own values."""
    from lifecourse.methods.covreg.layout import MIN_GROUP

    ranges = fit.reference_ranges(by=by, data=table)
    ranges.loc[ranges["measured"] < MIN_GROUP, ["covered", "below", "above"]] = float("nan")
    return ranges
