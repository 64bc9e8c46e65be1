"""Margins, new people and survey-weighted means from `lifecourse covreg`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from lifecourse.errors import check_known
from lifecourse.options import option
from lifecourse.requests import BaseRequests, Plan, Reader, Tables
from lifecourse.words import names

if TYPE_CHECKING:
    from lifecourse.data.table import Table
    from lifecourse.methods.covreg.model import CovarianceRegression
    from lifecourse.methods.covreg.result import CovarianceFit

STRATA = "the survey's strata: for the fit with --case-weights, and the comparison with --weights"
PSU = "its primary sampling units, likewise"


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
    strata: str | None = option(None, STRATA, metavar="COLUMN", needs="weights case_weights")
    psu: str | None = option(None, PSU, metavar="COLUMN", needs="weights case_weights")

    def model_to_fit(self, model: "CovarianceRegression") -> "CovarianceRegression":
        """Without --case-weights, the strata and PSUs are only those of the comparison."""
        return model if model.case_weights else replace(model, strata=None, psu=None)

    def plan(self, model: "CovarianceRegression", table: "Table", read: Reader) -> Plan:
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

        def tables(fit: "CovarianceFit") -> Tables:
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


def _check_new(model: "CovarianceRegression", table: "Table", new: "Table") -> bool:
    """Meet any fault in the new rows now, and say whether they have outcomes."""
    import numpy as np

    from lifecourse.data.syntax import parse
    from lifecourse.methods.covreg.problem import gather_subjects
    from lifecourse.methods.covreg.subjects import complete_rows, read_outcomes

    subjects, rows = gather_subjects(model, table), complete_rows(new, model.predictors())[0]
    for formula in (model.mean, model.covariance_formula):
        subjects.learn(formula).matrix(rows)
    measured = {name for each in model.outcomes for name in parse(each).columns}
    if not (measured - set(model.predictors())) & set(new.names):
        return False
    read_outcomes(model, new, np.ones(len(new), bool))
    return True


def _marginal_ranges(fit: "CovarianceFit", by: list[str], table: "Table") -> Any:
    """These go in the report, which describes no small group's own values."""
    from lifecourse.methods.covreg.layout import MIN_GROUP

    ranges = fit.reference_ranges(by=by, data=table)
    ranges.loc[ranges["measured"] < MIN_GROUP, ["covered", "below", "above"]] = float("nan")
    return ranges
