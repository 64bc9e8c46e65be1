"""The model's description. Importing this module is quick, so that `--help` is."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from lifecourse.designs import Designed
from lifecourse.model import Declaration, SampledModel
from lifecourse.options import option, required

if TYPE_CHECKING:
    from lifecourse.methods.basofr.result import FunctionalFit  # noqa: F401
    from lifecourse.results.storage import Contents

SMOOTH = re.compile(r"(?<=[~+])\s*s\(\s*(`[^`]+`|[\w.]+)\s*\)\s*(?=\+|$)")


@dataclass(frozen=True)
class BASOFR(Designed, SampledModel["FunctionalFit"]):
    """Adaptive scalar-on-function regression: effect curves and windows for dense histories."""

    DECLARED: ClassVar = Declaration(
        command="basofr",
        main_table="cumulative_effects",
        result="result.FunctionalFit",
        observations="subjects.observations",
    )
    PUBLISHED: ClassVar = {
        "covariate_prior": "shrinkage",
        "adjust_span": False,
        "prior": "dynamic-horseshoe",
        "integration": "trapezoid",
        "window_search": "path",
        "window_cells": 20,
    }

    formula: str = required("outcome and covariates, such as 'y ~ sex + s(age)'")
    family: str = option(
        "auto",
        "the outcome's distribution; auto follows Surv() or offset(), else is binary or gaussian",
        words=("auto", "gaussian", "binary", "count", "survival"),
    )
    follow_up: str = option(
        "auto",
        "whether the times in Surv() are on the exposures' clock, or all come after the exposures; "
        "auto is concurrent, but refuses if the data leave that in doubt",
        words=("auto", "concurrent", "after"),
    )
    modifier: str | None = option(None, "a factor in the formula; each level gets its own curves")
    prior: str = option(
        "single-effects",
        "the prior on the curves: a Gaussian process plus boxes and bumps, or one of the paper's",
        words=("single-effects", "dynamic-horseshoe", "p-spline", "local-p-spline"),
    )
    integration: str = option(
        "auto",
        "auto lets a reading stand for its whole day or week, and a gap for the exposure expected",
        words=("auto", "trapezoid"),
    )
    basis_size: int | str = option(
        "auto",
        "B-splines per curve; auto is one for every two times, up to 53",
        words=("auto",),
        least=4,
    )
    covariate_prior: str = option(
        "weak", "the prior on linear covariate effects", words=("weak", "shrinkage")
    )
    adjust_span: bool = option(True, "adjust smoothly for when subjects' spans start and end")
    min_readings: int = option(4, "the fewest readings of each exposure a subject needs", least=1)
    max_gap: float = option(
        0.5, "the longest gap in a subject's readings, as a share of the span", within=(0, 1)
    )
    window_search: str = option(
        "sparse",
        "search step functions that may be zero, or only the fused-lasso path",
        words=("sparse", "path"),
    )
    window_cells: int | str = option(
        "all", "equal cells on whose edges steps may change, or every time", words=("all",), least=1
    )
    epsilon: float = option(
        0.1, "the least chance of matching the best that makes steps acceptable", within=(0, 0.5)
    )
    standardize: bool = option(True, "centre and scale outcome, exposures and time inside the fit")

    @classmethod
    def migrate(cls, saved: "Contents") -> "Contents":
        """Format 2 had only splines and the trapezoid rule, and left no estimate blank."""
        saved.record["options"]["integration"] = "trapezoid"
        saved.record["facts"]["layout"] |= {"cells": 0, "overhang": 0.0}
        saved.record["facts"]["unmeasured"] = None
        return saved

    @property
    def spline_prior(self) -> str:
        """That of the smooth terms, and of curves without single effects."""
        return "dynamic-horseshoe" if self.prior == "single-effects" else self.prior

    @property
    def smooth_columns(self) -> list[str]:
        """Those written as s(...)."""
        return list(dict.fromkeys(name.strip("`") for name in SMOOTH.findall(self.formula)))

    @property
    def plain_formula(self) -> str:
        """With each s(x) as x."""
        return SMOOTH.sub(r" \1 ", self.formula)

    def columns(self) -> list[str]:
        from lifecourse.data.formula import formula_columns

        return formula_columns(self.plain_formula, self.modifier, *self.design_columns())
