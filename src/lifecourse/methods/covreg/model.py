"""The model's description. Importing this module is quick, so that `--help` is."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from lifecourse.designs import Surveyed
from lifecourse.errors import InputError
from lifecourse.model import Declaration, SampledModel, Settings
from lifecourse.options import option, required

if TYPE_CHECKING:
    from lifecourse.data.syntax import Expression
    from lifecourse.methods.covreg.result import CovarianceFit
    from lifecourse.methods.covreg.search import Search
    from lifecourse.results.storage import Contents


@dataclass(frozen=True)
class CovarianceRegression(Surveyed, SampledModel["CovarianceFit"]):
    """How the means, variances and correlations of several outcomes differ between groups."""

    DECLARED: ClassVar = Declaration(
        command="covreg",
        main_table="correlations",
        result="result_kinds.PosteriorFit",
        takes="table",
    )
    PUBLISHED: ClassVar = {"incomplete": "drop", "robust": False}

    outcomes: Sequence[str] = required("columns, or expressions such as 'log(acr)'", many=True)
    mean: str = required("the predictors of the means, such as 'sex * age_group'")
    covariance: str | None = option(None, "those of the covariance (default: as for the means)")
    rank: int = option(
        1, "how many directions the covariance may vary in; 0 for a constant one", least=0
    )
    method: str = option(
        "bayes", "sample the posterior, or maximise the likelihood", words=("bayes", "ml")
    )
    incomplete: str = option(
        "use", "what to do with people who lack some outcomes", words=("use", "drop")
    )
    robust: bool = option(
        True, "allow for skew and heavy tails, and for chance in calling for separate ranges"
    )
    tempering: str = option(
        "auto",
        "whether chains are tempered; auto is only if there are several modes",
        words=("auto", "always", "never"),
    )
    forward_search: bool = option(
        False, "first add interactions and rank to these formulas, as the data ask"
    )

    def __post_init__(self) -> None:
        if isinstance(self.outcomes, list | tuple):  # before repeats are merged
            for name, count in Counter(map(str, self.outcomes)).items():
                if count > 1:
                    raise InputError(f"The outcome {name!r} is duplicated. List it once.")
        super().__post_init__()
        if not self.outcomes:
            raise InputError("outcomes must name at least one column.")
        if self.rank > len(self.outcomes):
            raise InputError(
                f"rank can be at most the number of outcomes, {len(self.outcomes)}, not "
                f"{self.rank}."
            )
        for name, text in (("mean", self.mean), ("covariance", self.covariance_formula)):
            if not text.strip() or "~" in "".join(text.split("`")[::2]):
                raise InputError(
                    f"{name} must be the right-hand side of a formula, such as 'age + sex', or "
                    f"'1' for no predictors, not {text!r}."
                )
        if self.tempering != "auto" and self.method == "ml":
            raise InputError("tempering has no effect with method='ml'. Leave it out.")

    @classmethod
    def migrate(cls, saved: "Contents") -> "Contents":
        """Earlier fits took every outcome as normal."""
        saved.record["options"]["robust"] = False
        return saved

    @property
    def covariance_formula(self) -> str:
        return self.mean if self.covariance is None else self.covariance

    def predictors(self) -> list[str]:
        return _columns(self.mean, self.covariance_formula)

    def columns(self) -> list[str]:
        named = _columns(*self.outcomes, self.mean, self.covariance_formula)
        return list(dict.fromkeys([*named, *self.design_columns()]))

    def right_sides(self) -> "list[Expression]":
        from lifecourse.data.syntax import parse

        return [parse(self.mean), parse(self.covariance_formula)]

    def label(self) -> str:
        return f"{', '.join(self.outcomes)} by {', '.join(self.predictors()) or 'no predictor'}"

    def search(self, data: Any, *, progress: bool = True) -> "Search":
        """The forward search from this model: its `steps`, and the `model` that it ends at.

        It uses the same random numbers every time, so that a borderline check has one verdict.
        """
        return self.part("search.forward_search")(self, data, Settings(progress=progress))

    def result_type(self) -> "type[CovarianceFit]":
        if self.method == "ml":
            return self.part("result_kinds.LikelihoodFit")
        return super().result_type()


def _columns(*expressions: str) -> list[str]:
    from lifecourse.data.syntax import parse

    return list(dict.fromkeys(name for text in expressions for name in parse(text).columns))
