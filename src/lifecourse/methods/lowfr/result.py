"""The result of LowFR and of QuadraticRegression: the same tables for both."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from lifecourse.data.reach import Reach
from lifecourse.errors import InputError
from lifecourse.methods.lowfr import contrasts, inclusion, wording
from lifecourse.methods.lowfr.figures import correlation_maps
from lifecourse.methods.lowfr.monitoring import reported
from lifecourse.methods.lowfr.posterior import RISK_SCALES, By, Posterior
from lifecourse.methods.lowfr.prediction import PredictingFit
from lifecourse.numerics.arrays import Floats
from lifecourse.plots.inclusion import inclusion_bars, set_bars
from lifecourse.plots.maps import heat_map, surface_map
from lifecourse.regression.intervals import check_level
from lifecourse.results.estimates import Quantities, excludes
from lifecourse.results.hazards import HAZARD_REFERENCES, hazards_table, hazards_warning
from lifecourse.results.sampled import SampledFit
from lifecourse.tables import amended, captioned, info

if TYPE_CHECKING:
    import xarray

PAIRS_AT_ONCE = 1_000


@dataclass(frozen=True, eq=False, repr=False)
class QuadraticFit(PredictingFit):
    """Tables of estimates. All take `level`, the probability that an interval holds.

    Effects are in the outcome's units, or are logs with their `ratio` beside them, `per` "sd",
    "unit", "iqr" or "doubling" of exposure. `by` names a modifier, or is {name: values}, for
    effects at each of its levels; `differences=True` compares those levels.
    """

    TABLES: ClassVar = (
        "cumulative_effects",
        "credible_sets",
        "contrast",
        "inclusion",
        "risks",
        "main_effects",
        "modified_effects",
        "modifier_differences",
        "interactions",
        "covariate_effects",
        "parameters",
        "effective_rank",
        "exposure_correlations",
        "proportional_hazards",
    )
    DERIVED: ClassVar = ("credible_sets", "predictive_checks")
    PARTS: ClassVar = SampledFit.PARTS | dict.fromkeys(TABLES[-3:], "checks")
    REFERENCES: ClassVar = wording.REFERENCES | HAZARD_REFERENCES
    REPORT_FIGURES: ClassVar = SampledFit.REPORT_FIGURES | {
        "main_effects": heat_map,
        "interactions": None,
        "effective_rank": None,
    }
    DIMENSIONS: ClassVar = {
        "coefficients": ("term",),
        "outcome": ("outcome_parameter",),
        "baseline": ("profile", "bin"),
        "effects": ("effect",),
        "factor_vectors": ("linear_term", "factor"),
        "time_vectors": ("linear_term", "column"),
        "factor_matrices": ("quadratic_term", "factor", "factor_2"),
        "time_matrices": ("quadratic_term", "column", "column_2"),
        "loadings": ("exposure", "factor"),
        "unique_variances": ("exposure",),
        "correlations": ("correlation", "correlation_parameter"),
        "weights": ("mode", "factor", "exposure"),
        "maps": ("mode", "column", "time"),
        "direct": ("direct_group", "atom"),
        "single_effects": ("atom",),
        "any_direct": (),
        "products": ("product_slot",),
        "product_sizes": ("product_slot",),
        "diffuse": ("side", "cell"),
        "rough_slopes": ("cell",),
        "small_products": ("product",),
        "small_product_places": ("product",),
    }

    @property
    def factors(self) -> int:
        """The number of factors; with no factor model, the number of exposures."""
        return int(self.facts["factors"])

    def main_effects(
        self, *, per: str = "sd", by: By = None, differences: bool = False, level: float = 0.95
    ) -> pd.DataFrame:
        """The slope of each exposure at each time, with all exposures at their means."""
        about = wording.about(self, "Slope at each time", per, differences=differences)
        found = self.posterior.slopes(per, False, by, differences)
        return self._marked(self._table(found, level, about, per), by)

    def cumulative_effects(
        self, *, per: str = "sd", by: By = None, differences: bool = False, level: float = 0.95
    ) -> pd.DataFrame:
        """The sum of each exposure's slopes over time."""
        about = wording.about(self, "Sum of slopes over time", per, differences=differences)
        found = self.posterior.slopes(per, True, by, differences)
        return self._marked(self._table(found, level, about, per), by)

    def inclusion(self, *, by_time: bool = False) -> pd.DataFrame:
        """The `probability` that each exposure has an effect of its own, beside its `prior`.

        That is one beyond what it shares with the others. `by_time` asks the same of each time.
        """
        keys, draws = inclusion.included(self._with_single_effects("inclusion"), by_time)
        prior = inclusion.prior_inclusion(self.posterior, by_time)
        table = keys.assign(probability=draws.mean(axis=0), prior=prior)
        about = "Probability that an exposure has an effect of its own"
        return captioned(table, about, inclusion_bars)

    def credible_sets(self, *, level: float = 0.95) -> pd.DataFrame:
        """For each effect found, the smallest set of exposures that holds it with this `level`.

        `probability` is that of the exposure carrying the most of it, and `direction` and `time`
        are the likeliest if it does. A set's probabilities add up to its `set_probability`.
        """
        check_level(level)
        table = inclusion.credible_sets(self._with_single_effects("credible_sets"), level)
        about = f"{level:.0%} credible sets: the probability that each member carries the effect"
        return captioned(table, about, set_bars, level=level)

    def interactions(self, *, per: str = "sd", level: float = 0.95) -> pd.DataFrame:
        """The coefficient of each product of two centred exposures, squares included."""
        first, second = np.triu_indices(self.posterior.layout.centre.size)
        batches = (slice(at, at + PAIRS_AT_ONCE) for at in range(0, first.size, PAIRS_AT_ONCE))
        pieces = (self.posterior.products(first[batch], second[batch], per) for batch in batches)
        about = wording.about(self, "Coefficient of each product", per)
        return self._table((self.posterior.pair_keys(first, second), pieces), level, about, per)

    def contrast(
        self,
        exposures: Any = None,
        times: Any = None,
        *,
        levels: Any = (-1, 1),
        per: str = "sd",
        scale: str = "link",
        by: By = None,
        differences: bool = False,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The change in the outcome when `exposures` move together between two `levels`.

        They move at `times` (by default all), and everything else stays at its mean. Levels
        count from the mean, or are the values as measured with `per="value"`. `exposures`
        may name exposures and groups, or map labels to those for a row each; by default there
        is a row for all exposures together and one per group. For a binary outcome `scale`
        may be "odds_ratio", "risk_difference" or "risk_ratio".
        """
        changes = contrasts.contrasts(self.posterior, exposures, times, levels, per)
        found = self.posterior.changes(*changes, scale, by, differences)
        about = wording.about(self, "Joint change", per, scale, differences, levels=True)
        return self._marked(self._table(found, level, about, per, scale), by, changes)

    def interquartile_effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """The change when exposures rise from their 25th to their 75th percentiles at every time.

        The first row, "all", moves them together; the others move one, with the rest at medians.
        """
        if "quartiles" not in self.facts:
            raise InputError(f"lifecourse {self.version} saved no quartiles. Fit the model again.")
        found = self.posterior.changes(*contrasts.interquartile(self.posterior), "link")
        about = f"Change in {self.effect_scale.measure} from the 25th to the 75th percentile"
        return self._table(found, level, about)

    def surface(
        self,
        x: Any,
        y: Any,
        *,
        grid: Any = None,
        per: str = "sd",
        scale: str = "link",
        by: By = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The change from mean exposures over a grid of levels, by default -2 to 2.

        Each axis is exposures or groups, or the tuple (exposures, times). `masked` is the
        estimate where its interval excludes no change, and NaN elsewhere.
        """
        changes = contrasts.surface(self.posterior, [x, y], grid, per)
        found = self.posterior.changes(*changes, scale, by)
        about = wording.about(self, "Change from mean exposures", per, scale, levels=True)
        table = self._table(found, level, about, per, scale)
        table["masked"] = table["estimate"].where(excludes(table, info(table).null))
        figure = partial(surface_map, x=contrasts.axis_label(x), y=contrasts.axis_label(y))
        amended(table, figure=figure, shown=False)
        return self._marked(table, by, changes)

    def risks(self, *, levels: Any = (-1, 1), per: str = "sd", level: float = 0.95) -> pd.DataFrame:
        """For a binary outcome, each exposure's and group's contrast on every scale of risk."""
        sets = contrasts.each_and_groups(self.posterior)
        contrast = partial(self.contrast, sets, levels=levels, per=per, level=level)
        tables = [contrast(scale=scale).assign(scale=scale) for scale in RISK_SCALES]
        about = wording.about(self, "Joint change", per, "risk", levels=True)
        return _stack(tables, "scale", about)

    def modified_effects(
        self, *, per: str = "sd", differences: bool = False, level: float = 0.95
    ) -> pd.DataFrame:
        """Cumulative effects at each level of every modifier."""
        if not self.model.modifiers:
            raise InputError("This model has no modifiers. Name them with modifiers=[...].")
        tables = [
            self.cumulative_effects(per=per, by=name, differences=differences, level=level)
            for name in self.model.modifiers
        ]
        return _stack(tables, "modifier", info(tables[0]).about)

    def modifier_differences(self, *, per: str = "sd", level: float = 0.95) -> pd.DataFrame:
        """The differences in cumulative effects between the levels of every modifier."""
        return self.modified_effects(per=per, differences=True, level=level)

    def covariate_effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """The coefficient of each term of the formula, per unit of that term."""
        about = f"Change in {self.effect_scale.measure} per unit of each term"
        return self._table(self.posterior.covariate_effects(), level, about)

    def parameters(self, *, level: float = 0.95) -> pd.DataFrame:
        """The residual SD `sigma`, time correlations, and the probability of `direct_effects`.

        Gaps add noise, so with any, `sigma_complete` is the SD for a subject who has none.
        """
        return self.tabulate(self.posterior.parameters(), level, "Other parameters of the model")

    def effective_rank(self, *, level: float = 0.95) -> pd.DataFrame:
        """Each time pattern's share of the effects' sum of squares.

        `probability` is that of exactly this many patterns being needed to reach 95% of it.
        """
        if "factor_vectors" not in self.draws:
            raise InputError(f"Effects have no rank under prior={self.model.prior!r}.")
        found = self.posterior.rank_shares()
        table = self.tabulate(found, level, "Share of the effects in each successive time pattern")
        reached = pd.DataFrame(found.draws.T).groupby(found.keys["effects"]).cumsum()
        needed = (reached >= 0.95) & (reached - found.draws.T < 0.95)
        return table.assign(probability=needed.mean(axis=1))

    def exposure_correlations(self) -> pd.DataFrame:
        """The correlation of each two exposures: as observed, and as the fitted model implies."""
        covariance = self.posterior.covariance
        sd, (first, second) = np.sqrt(np.diag(covariance)), np.triu_indices(len(covariance), 1)
        table = self.posterior.pair_keys(first, second).assign(
            observed=np.array(self.facts["observed_correlations"])[first, second],
            implied=covariance[first, second] / sd[first] / sd[second],
        )
        about = "Correlations of the exposures, observed and implied by the model"
        return captioned(table, about, correlation_maps)

    def proportional_hazards(self) -> pd.DataFrame:
        """The p-value of each term's hazard ratio changing over the follow-up."""
        return hazards_table(self.facts)

    def verdict(self) -> str:
        return " ".join([super().verdict(), *hazards_warning(self.facts)])

    def table(self, name: str, **options: Any) -> pd.DataFrame:
        if name in ("inclusion", "credible_sets"):
            self._with_single_effects(name)
        return super().table(name, **options)

    def _needs(self) -> dict[str, object]:
        model, layout = self.model, self.posterior.layout
        return {
            "inclusion": "single_effects" in self.draws,
            "credible_sets": "single_effects" in self.draws,
            "proportional_hazards": layout.family == "survival",
            "risks": layout.family == "binary",
            "modified_effects": model.modifiers,
            "modifier_differences": model.modifiers,
            "interactions": model.interaction_rank,
            "effective_rank": "factor_vectors" in self.draws,
            "exposure_correlations": "loadings" in self.draws and layout.centre.size > 1,
        }

    def monitored(self) -> tuple[list[str], Floats]:
        names, draws = reported(self.posterior)
        return names, self.by_chain(draws)

    def labelled_draws(self) -> dict[str, "xarray.DataArray"]:
        posterior, layout = self.posterior, self.posterior.layout
        exposure, covariates = {"exposure": layout.exposures}, posterior.covariate_effects()
        parameters, cells = posterior.parameters(), exposure | {"time": layout.times}
        quantities: dict[str, tuple[Floats, dict[str, Any]]] = {
            "main_effects": (posterior.slopes("sd", False).draws, cells),
            "cumulative_effects": (posterior.slopes("sd", True).draws, exposure),
            "covariate_effects": (covariates.draws, {"term": list(covariates.keys["term"])}),
        }
        for position, name in enumerate(parameters.keys["parameter"]):
            quantities[name] = parameters.draws[:, position], {}
        return self.label_axes(quantities)

    description, findings = wording.description, wording.findings
    model_methods = wording.methods

    def _table(
        self,
        found: Quantities | tuple[pd.DataFrame, Iterator[Floats]],
        level: float,
        about: str,
        per: str | None = None,
        scale: str = "link",
    ) -> pd.DataFrame:
        ratios = scale.endswith("ratio")
        by_logs = ratios and self.facts.get("ratios") != "mean"
        table = self.tabulate(found, level, about, per=per, ratios=by_logs, null=float(ratios))
        return self.effect_scale.apply(table) if scale == "link" else table

    def _marked(
        self, table: pd.DataFrame, by: By, changes: contrasts.Changes | None = None
    ) -> pd.DataFrame:
        """If users chose the exposures' or a modifier's levels, mark those far outside the data."""
        levels = {} if changes is None else contrasts.levels_set(self.posterior.layout, changes)
        levels = {name: np.resize(v, (len(table), v.shape[1])) for name, v in levels.items()}
        if isinstance(by, dict):
            levels |= {name: table.filter(["level", "reference"]) for name in by}
        return Reach.of(self.facts).mark_levels(table, levels) if levels else table

    def _with_single_effects(self, table: str) -> Posterior:
        if "single_effects" in self.draws:
            return self.posterior
        if self.model.has_single_effects:
            raise InputError(
                f"{table} needs single effects, which the model did not have when lifecourse "
                f"{self.version} saved this fit. Fit it again."
            )
        raise InputError(f"{table} needs single effects: direct_effects=True and a low-rank prior.")


def _stack(tables: list[pd.DataFrame], leading: str, about: str) -> pd.DataFrame:
    table = pd.concat(tables, ignore_index=True)
    table.attrs = tables[0].attrs
    return amended(table[[leading, *table.columns.drop(leading)]], about=about)
