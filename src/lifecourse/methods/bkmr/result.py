"""The result of BKMR."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from lifecourse.data.cohort import Cohort
from lifecourse.data.reach import Reach
from lifecourse.data.table import Source
from lifecourse.data.times import locate
from lifecourse.errors import InputError, Names, as_list
from lifecourse.methods.bkmr import figures, wording
from lifecourse.methods.bkmr.layout import SHARES
from lifecourse.methods.bkmr.posterior import OTHERS_AT, OVERALL, QUARTILES, Contrasts, Posterior
from lifecourse.methods.bkmr.prediction import linear_predictors, new_subjects
from lifecourse.methods.bkmr.priors import prior_inclusion
from lifecourse.numerics.arrays import Floats
from lifecourse.options import is_number
from lifecourse.plots.curves import curves
from lifecourse.plots.forest import forest
from lifecourse.plots.inclusion import inclusion_bars
from lifecourse.regression.predictive import Times
from lifecourse.results.estimates import Quantities, per_steps
from lifecourse.results.hazards import HAZARD_REFERENCES, hazards_table, hazards_warning
from lifecourse.results.sampled import SampledFit
from lifecourse.results.wording import per_unit
from lifecourse.tables import Drawing, captioned

if TYPE_CHECKING:
    import xarray

Shares = float | Sequence[float]
MAX_PAIRED = 20  # exposures, for every pair to be among the default tables
SURFACES_OF = 3  # exposures


@dataclass(frozen=True, eq=False, repr=False)
class KernelFit(SampledFit):
    """Tables of estimates. All take `level`, the probability that an interval holds.

    Effects are differences in the outcome, or in its log odds, rate or hazard, between exposures
    at their quantiles. An exposure measured at several times moves at all of them. `by` names a
    modifier, for effects at each of its levels, which `differences=True` compares.
    """

    TABLES: ClassVar = (
        "exposure_effects",
        "overall_effect",
        "inclusion",
        "dose_response",
        "surface",
        "interactions",
        "pairwise_interactions",
        "modified_effects",
        "modifier_differences",
        "covariate_effects",
        "parameters",
        "proportional_hazards",
    )
    PARTS: ClassVar = SampledFit.PARTS | {"proportional_hazards": "checks"}
    REFERENCES: ClassVar = wording.REFERENCES | HAZARD_REFERENCES
    DERIVED: ClassVar = ("surface",)
    EFFECTS_PER: ClassVar = "between the exposures' 25th and 75th percentiles"
    DIMENSIONS: ClassVar = {
        "shape": ("kernel_parameter",),
        "weights": ("knot",),
        "coefficients": ("term",),
        "covariate_effects": ("term",),
        "outcome": ("outcome_parameter",),
    }

    @cached_property
    def posterior(self) -> Posterior:
        return Posterior.of(self.model, self.facts, self.draws, self.arrays["knots"])

    def inclusion(self, *, by_time: bool = False) -> pd.DataFrame:
        """The `probability` that each exposure, or each at each time, is selected.

        With groups, also that of its group, and its own given that the group is in. An exposure
        that is not selected may still have a small effect.
        """
        posterior, layout = self.posterior, self.posterior.layout
        table, sets = layout.sets(by_time)
        groups, first = layout.group_numbers, sets.argmax(axis=1)
        grouped = bool(self.model.groups) or (by_time and layout.timed)
        if self.model.groups:
            table["group"] = np.array(layout.groups)[first]
        table["probability"] = posterior.included(sets).mean(axis=0)
        one = self.model.members == "one"
        table["prior"] = prior_inclusion(groups, sets, posterior.priors.share, one)
        if grouped:
            table["group_probability"] = posterior.included(groups == groups[first, None]).mean(0)
            table["conditional_probability"] = table["probability"] / table["group_probability"]
        return captioned(table, "Posterior inclusion probability", inclusion_bars)

    def overall_effect(
        self,
        *,
        quantiles: Shares = OVERALL,
        reference: float = 0.5,
        by: str | None = None,
        differences: bool = False,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """With all exposures at each of their `quantiles`, against all at the `reference`."""
        (reference,) = _shares("reference", reference, 1)
        contrasts = self.posterior.overall(_shares("quantiles", quantiles), reference)
        about = f"with all exposures at each quantile, against all at {wording.place(reference)}"
        return self._contrasted(contrasts, about, figures.overall, level, by, differences)

    def exposure_effects(
        self,
        *,
        quantiles: Sequence[float] = QUARTILES,
        others_at: Shares = OTHERS_AT,
        by_time: bool = False,
        per: str | None = None,
        by: str | None = None,
        differences: bool = False,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """As one exposure moves between two `quantiles`, with the others at each of theirs.

        With `per` it is the mean slope between those two, per "sd", "unit", "iqr" or "doubling".
        """
        posterior, ends = self.posterior, _shares("quantiles", quantiles, 2)
        contrasts = posterior.each(ends, _shares("others_at", others_at), by_time)
        keys, draws = posterior.effects(contrasts, by, _compared(by, differences))
        about = f"as each exposure moves {wording.between(ends)}, by the others' quantile"
        if per is not None:
            gains = self._per(per, ends, by_time)
            draws, about = (
                draws * gains.repeat(len(keys) // gains.size),
                f"{about}, {per_unit(per)}",
            )
        figure = partial(forest, by="others_at") if by is None else forest
        return self._table(Quantities(keys, draws), about, figure, level, per=per)

    def dose_response(
        self,
        *,
        others_at: float = 0.5,
        by: str | None = None,
        differences: bool = False,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Against each exposure's median, from its 2nd to its 98th percentile, as measured."""
        (others_at,) = _shares("others_at", others_at, 1)
        about = f"from each exposure's median, with the others at {wording.place(others_at)}"
        figure = partial(curves, logged=self.posterior.layout.logged)
        contrasts = self.posterior.curves(others_at)
        return self._contrasted(contrasts, about, figure, level, by, differences, shown=False)

    def surface(self, *exposures: Names, level: float = 0.95) -> pd.DataFrame:
        """The `joint_effects` of these exposures, by default the three likeliest."""
        names = [name for each in exposures for name in as_list(each)]
        names = names or self.inclusion().nlargest(SURFACES_OF, "probability")["exposure"].tolist()
        return self.joint_effects(names, level=level)

    def joint_effects(self, exposures: Names, *, level: float = 0.95) -> pd.DataFrame:
        """Over a grid of each two of `exposures`, against their medians."""
        known = self.facts["exposures"]
        chosen = [known[place] for place in dict.fromkeys(locate("exposure", exposures, known))]
        if len(chosen) < 2:
            raise InputError("A surface needs two exposures. For one, use dose_response().")
        about = "from two exposures' medians, with the others at theirs"
        figure = partial(figures.surfaces, logged=self.posterior.layout.logged)
        return self._contrasted(self.posterior.grids(chosen), about, figure, level, shown=False)

    def interactions(self, *, level: float = 0.95) -> pd.DataFrame:
        """Each exposure's effect with the others at their 75th percentiles, less at their 25th."""
        about = "each exposure's effect with the others at their 75th, against 25th, percentiles"
        return self._interactions(self.posterior.with_others, about, level)

    def pairwise_interactions(self, *, level: float = 0.95) -> pd.DataFrame:
        """As `interactions`, with one other exposure moving and the rest at their medians."""
        about = "one exposure's effect with another at its 75th, against 25th, percentile"
        return self._interactions(self.posterior.in_pairs, about, level)

    def interquartile_effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """Of "all" exposures together, then of each with the others at their medians."""
        about = f"as exposures move {wording.between(QUARTILES)}"
        return self._contrasted(self.posterior.all_and_each(), about, forest, level)

    def modified_effects(self, *, differences: bool = False, level: float = 0.95) -> pd.DataFrame:
        """The `interquartile_effects` at each level of every modifier."""
        if not self.model.modifiers:
            raise InputError("This model has no modifiers. Name them with modifiers=[...].")
        posterior = self.posterior
        keys, draws = zip(
            *(
                posterior.effects(posterior.all_and_each(), by, differences)
                for by in self.model.modifiers
            ),
            strict=True,
        )
        found = Quantities(pd.concat(keys, ignore_index=True), np.hstack(draws))
        return self._table(found, f"as exposures move {wording.between(QUARTILES)}", forest, level)

    def modifier_differences(self, *, level: float = 0.95) -> pd.DataFrame:
        """The differences in those effects between each later level and the first."""
        return self.modified_effects(differences=True, level=level)

    def covariate_effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """The coefficient of each term of the formula, with the exposures at their medians."""
        return self._table(self.posterior.covariate_effects(), "per unit of each term", None, level)

    def parameters(self, *, level: float = 0.95) -> pd.DataFrame:
        """The family's own, such as the residual SD `sigma`, and the surface's prior SD."""
        return self.tabulate(self.posterior.parameters(), level, "Other parameters of the model")

    def proportional_hazards(self) -> pd.DataFrame:
        """The p-value of each term's hazard ratio changing over the follow-up."""
        return hazards_table(self.facts)

    def predict(
        self,
        data: Cohort | Source,
        *,
        times: Times = None,
        noise: bool = False,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Each subject's expected outcome, risk, count, or survival to `times`, in their order.

        With `noise=True` the interval is for the subject's own outcome, not its expectation.
        """
        posterior, rng = self.posterior, np.random.default_rng(self.run.seed) if noise else None
        cohort = new_subjects(posterior, data)
        keys, batches = cohort.keys(), linear_predictors(posterior, cohort)
        found = posterior.predictive.predictions(keys, cohort.subjects, batches, times, rng)
        table = self.tabulate(found, level, wording.predicted(self))
        return Reach.of(self.facts).mark_subjects(table, cohort)

    has_density = True

    def log_densities(self, data: Cohort | Source, observed: Floats) -> Iterator[Floats]:
        posterior, cohort = self.posterior, new_subjects(self.posterior, data)
        batches = linear_predictors(posterior, cohort)
        return posterior.predictive.log_densities(cohort.subjects, self.facts["event"], batches)

    def verdict(self) -> str:
        return " ".join(
            [super().verdict(), *wording.too_coarse(self), *hazards_warning(self.facts)]
        )

    def monitored(self) -> tuple[list[str], Floats]:
        names, draws = self.posterior.reported()
        return names, self.by_chain(draws)

    def labelled_draws(self) -> dict[str, "xarray.DataArray"]:
        posterior, layout = self.posterior, self.posterior.layout
        terms, coefficients = posterior.covariate_effects()
        quantities: dict[str, tuple[Floats, dict[str, Any]]] = {
            "exposure_effects": (
                posterior.effects(posterior.each()).draws,
                {"exposure": layout.exposures, "others_at": list(OTHERS_AT)},
            ),
            "overall_effect": (
                posterior.effects(posterior.overall()).draws,
                {"quantile": list(OVERALL)},
            ),
            "r": (
                posterior.draws["shape"][:, : len(layout.cells)],
                {"cell": list(map(str, layout.cells))},
            ),
            "covariate_effects": (coefficients, {"term": terms["term"].tolist()}),
        }
        names, draws = posterior.parameters()
        quantities |= {
            name: (each, {}) for name, each in zip(names["parameter"], draws.T, strict=True)
        }
        return self.label_axes(quantities)

    description, findings = wording.description, wording.findings
    model_methods = wording.model_methods

    def _needs(self) -> dict[str, object]:
        count = len(self.facts["exposures"])
        return {
            "surface": count > 1,
            "interactions": count > 1,
            "pairwise_interactions": 2 < count <= MAX_PAIRED,
            "modified_effects": self.model.modifiers,
            "modifier_differences": self.model.modifiers,
            "covariate_effects": len(self.posterior.covariate_effects().keys),
            "proportional_hazards": self.facts["proportionality"],
        }

    def _contrasted(
        self,
        contrasts: Contrasts,
        about: str,
        figure: Drawing,
        level: float,
        by: str | None = None,
        differences: bool = False,
        **fields: Any,
    ) -> pd.DataFrame:
        found = self.posterior.effects(contrasts, by, _compared(by, differences))
        return self._table(found, about, figure, level, **fields)

    def _table(
        self, found: Quantities, about: str, figure: Drawing | None, level: float, **fields: Any
    ) -> pd.DataFrame:
        scale, compared = (
            self.effect_scale,
            ", level against reference" * ("reference" in found.keys),
        )
        about = f"Difference in {scale.measure} {about}{compared}"
        return scale.apply(self.tabulate(found, level, about, figure=figure, **fields))

    def _interactions(
        self, contrasts: Callable[[], Contrasts], about: str, level: float
    ) -> pd.DataFrame:
        if len(self.facts["exposures"]) < 2:
            raise InputError("Interactions need two exposures, and this fit has one.")
        about = f"Interaction in {self.effect_scale.measure}: {about}"
        table = self.tabulate(self.posterior.effects(contrasts()), level, about)
        return self.effect_scale.apply(table)

    def _per(self, per: str, ends: Sequence[float], by_time: bool) -> Floats:
        """Each exposure's step over its move. One that does not move has no slope."""
        layout = self.posterior.layout
        names, iqr = (
            [cell.exposure for cell in layout.cells],
            np.diff(layout.at(QUARTILES), axis=0)[0],
        )
        steps, sets = (
            per_steps(per, names, layout.logged, sd=layout.sd, iqr=iqr),
            layout.sets(by_time)[1],
        )
        moves = sets @ np.diff(layout.at(ends), axis=0)[0]
        return sets @ steps / np.where(moves != 0, moves, np.nan)


def _shares(name: str, given: Shares, count: int | None = None) -> list[float]:
    listed = np.ravel(np.array(given, object)).tolist()
    valid = all(is_number(each) and SHARES[0] <= each <= SHARES[-1] for each in listed)
    if not (listed and valid and len(listed) == (count or len(listed))):
        what = {1: "a number", 2: "two numbers", None: "numbers"}[count]
        raise InputError(f"{name} must be {what} from 0.01 to 0.99, not {given!r}.")
    return [float(each) for each in listed]


def _compared(by: str | None, differences: bool) -> bool:
    if differences and by is None:
        raise InputError("differences=True compares a modifier's levels. Name it with by=.")
    return differences
