"""The result of BASOFR."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from lifecourse.data.cohort import Cohort
from lifecourse.data.reach import Reach
from lifecourse.methods.basofr import figures, hazards, wording
from lifecourse.methods.basofr.layout import Layout
from lifecourse.methods.basofr.periods import Periods, locate_periods
from lifecourse.methods.basofr.posterior import Posterior
from lifecourse.methods.basofr.prediction import Subjects, linear_predictions, read_groups
from lifecourse.methods.basofr.silence import Silence, leave_blank
from lifecourse.methods.basofr.windows import Windows
from lifecourse.numerics.arrays import Floats
from lifecourse.plots.curves import curves
from lifecourse.regression.baseline import times_at_risk
from lifecourse.regression.outcome import read_new_response
from lifecourse.regression.predictive import Batches, Predictive, Times, by_time
from lifecourse.results.estimates import simultaneous_band
from lifecourse.results.hazards import hazards_table
from lifecourse.results.sampled import SampledFit
from lifecourse.tables import amended, captioned

if TYPE_CHECKING:
    import xarray


@dataclass(frozen=True, eq=False, repr=False)
class FunctionalFit(SampledFit):
    """Tables of estimates. All take `level`, the probability that an interval holds.

    Effects are in the outcome's units, or are logs with their `ratio` beside them, `per` "sd",
    "unit", "iqr" or "doubling" of exposure. With a modifier there is a curve per level, and
    `differences=True` compares them. Where the data say nothing a row is blank, and a column
    `blank` says why.
    """

    TABLES: ClassVar = (
        "windows",
        "curve",
        "cumulative_effects",
        "curve_differences",
        "modifier_differences",
        "acceptable_family",
        "covariate_effects",
        "smooth_effects",
        "parameters",
        "proportional_hazards",
    )
    DERIVED: ClassVar = (
        "windows",
        "curve",
        "curve_differences",
        "acceptable_family",
        "window_exposures",
    )
    PARTS: ClassVar = SampledFit.PARTS | {
        "acceptable_family": "checks",
        "proportional_hazards": "checks",
    }
    REFERENCES: ClassVar = wording.REFERENCES
    DIMENSIONS: ClassVar = {"coefficients": ("predictor",), "outcome": ("parameter",), "sigma": ()}
    LEADING_FIGURE: ClassVar = "curve"

    @cached_property
    def layout(self) -> Layout:
        return Layout.from_json(self.facts["layout"])

    @cached_property
    def posterior(self) -> Posterior:
        family = {"family": "gaussian" if self.layout.event is None else "binary"}
        draws = self.draws.get("outcome")
        if draws is None:  # saved with at most a residual SD
            sigma = self.draws.get("sigma", np.ones(self.draws["coefficients"].shape[:2]))
            draws = np.multiply.outer(sigma**2, [1, 0, 0])
        likelihood = self.facts.get("likelihood", family)
        predictive = Predictive.of(likelihood, self.model.plain_formula, draws)
        return Posterior(self.layout, self.draws, self.arrays["predictor_means"], predictive)

    def curve(
        self, *, per: str = "sd", differences: bool = False, level: float = 0.95
    ) -> pd.DataFrame:
        """The effect of exposure at each time, for one unit of time.

        `probability` is that the effect has the estimate's sign. As it rises, the default prior's
        interval reaches further from zero. The band holds a whole curve with probability `level`.
        `step` is the summary that the windows come from.
        """
        found, times = self.posterior.curves(per, differences), len(self.layout.times)
        about = wording.about(self, "Slope for one unit of time", per, differences)
        shrunk = self.layout.cells > 0
        table = self.tabulate(
            found, level, about, per=per, shrunk=shrunk, figure=curves, shown=False
        )
        each = np.split(found.draws, len(table) // times, axis=1)
        table["band_lower"], table["band_upper"] = np.hstack(
            [simultaneous_band(draws, level, shrunk) for draws in each]
        )
        if not differences:
            steps = np.array([decision.steps for decision in self._windows.decisions])
            table["step"] = (steps * self.posterior.steps(per)[:, None]).ravel()
            windows = self._windows.keys().join(self._windows.edges(level))
            amended(table, figure=partial(curves, windows=windows.to_dict("records")))
        table["probability"] = (found.draws * table["estimate"].to_numpy() > 0).mean(axis=0)
        points = (slice(place, place + 1) for place in range(times))
        return self.effect_scale.apply(leave_blank(table, self._reasons(points, differences)))

    def windows(self, *, per: str = "sd", level: float = 0.95) -> pd.DataFrame:
        """Each window found, with the effect of exposure that is higher throughout it.

        `probability` is that this effect is real. `start_lower` to `start_upper` is the interval
        of the window's first time, and likewise of its last.
        """
        values, widths = self.posterior.curve_values(per), self.layout.widths
        windows = self._windows
        effects = [values[:, curve, times] @ widths[times] for curve, times, _ in windows.found]
        found = windows.keys(), np.reshape(effects, (-1, len(values))).T
        about = wording.about(self, "Slope over each window", per)
        table = self.tabulate(found, level, about, per=per, figure=None)
        table["probability"] = windows.probabilities()
        reasons = [self.silences[curve].reason(times) for curve, times, _ in windows.found]
        return self.effect_scale.apply(leave_blank(table, reasons).assign(**windows.edges(level)))

    def acceptable_family(self) -> pd.DataFrame:
        """Each curve's best step function of each size, and whether it is acceptable.

        `loss` is its mean squared error, `excess` the percentage by which its predictive loss
        exceeds the best one's, and `probability` the chance that it does not.
        """
        keys = self.layout.curves
        table = pd.concat(
            [
                keys[curve : curve + 1].merge(decision.family, how="cross")
                for curve, decision in enumerate(self._windows.decisions)
            ],
            ignore_index=True,
        )
        about = "How much worse each step function predicts than the best one"
        return captioned(table, about, figures.acceptable_family, shown=False)

    def cumulative_effects(
        self,
        *,
        times: Periods | None = None,
        per: str = "sd",
        differences: bool = False,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The effect of exposure that is higher from the first time to the last.

        Or through each period in `times`, such as `{"first trimester": (1, 13)}`.
        """
        if times is None:
            periods, over = {"": slice(0, len(self.layout.times))}, "all times"
            found = self.posterior.cumulative_effects(per, differences)
        else:
            periods = locate_periods(times, self.layout.times)
            over = wording.periods(self, periods)
            found = self.posterior.period_effects(per, differences, periods)
        about = wording.about(self, f"Slope over {over}", per, differences)
        table = self.tabulate(found, level, about, per=per)
        reasons = self._reasons(periods.values(), differences)
        return self.effect_scale.apply(leave_blank(table, reasons))

    def curve_differences(self, *, per: str = "sd", level: float = 0.95) -> pd.DataFrame:
        """Each subgroup's curves less the first subgroup's."""
        return self.curve(per=per, differences=True, level=level)

    def modifier_differences(self, *, per: str = "sd", level: float = 0.95) -> pd.DataFrame:
        """Each subgroup's cumulative effects less the first subgroup's."""
        return self.cumulative_effects(per=per, differences=True, level=level)

    def covariate_effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """The coefficient of each linear term of the formula, per unit of that term."""
        about = f"Change in {wording.outcome(self)} per unit of each term"
        return self.effect_scale.apply(
            self.tabulate(self.posterior.covariate_effects(), level, about)
        )

    def smooth_effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """Each smooth term over its range, around its average among the subjects."""
        about = f"Smooth terms: {wording.outcome(self)}, around each term's average"
        found = self.posterior.smooth_effects()
        return self.effect_scale.apply(
            self.tabulate(found, level, about, figure=curves, shown=False)
        )

    def parameters(self, *, level: float = 0.95) -> pd.DataFrame:
        """The residual SD `sigma`, a count's `dispersion`, and the random intercepts' SD."""
        return self.tabulate(self.posterior.parameters(), level, "Other parameters of the model")

    def proportional_hazards(self) -> pd.DataFrame:
        """The p-value of each covariate's, and each exposure's, hazard ratio changing with time."""
        return hazards_table(self.facts)

    def predict(
        self, data: Any, *, times: Times = None, noise: bool = False, level: float = 0.95
    ) -> pd.DataFrame:
        """Each subject's expected outcome or risk, in the input's order. No outcome is needed.

        For a survival outcome it is the chance of no event by each of `times`, or by the end of
        follow-up. With `noise=True` the interval is for the outcome itself, not its expectation.
        """
        subjects, predictive = self._subjects(data), self.posterior.predictive
        keys, rng = subjects.cohort.keys(), np.random.default_rng(self.seed) if noise else None
        if self.layout.timeline:
            ends = predictive.check_times(times)
            found = by_time(keys, ends, hazards.survival(self.posterior, subjects, ends), rng)
        else:
            batches = self._batches(subjects)
            found = predictive.predictions(keys, subjects.cohort.subjects, batches, times, rng)
        about = f"Predicted {'survival without ' * bool(predictive.baseline)}{self.layout.outcome}"
        table = self.tabulate(found, level, about)
        return Reach.of(self.facts).mark_subjects(table, subjects.cohort)

    def subject_effects(
        self, data: Cohort, *, baseline: str = "mean", level: float = 0.95
    ) -> pd.DataFrame:
        """The effect of each subject's whole exposure history, over the subject's own span.

        It is against the fitted cohort's mean exposures, or with `baseline="zero"` against none.
        """
        subjects = self._subjects(data)
        columns = subjects.exposure_columns(baseline)
        draws = linear_predictions(self.posterior.coefficients, *columns)
        about = wording.against(self, "Each subject's cumulative effect", baseline)
        table = self.tabulate(
            (subjects.cohort.keys(), draws), level, about, figure=figures.spread, private=True
        )
        return Reach.of(self.facts).mark_subjects(self.effect_scale.apply(table), subjects.cohort)

    def group_effects(
        self, data: Cohort, by: str, *, baseline: str = "mean", level: float = 0.95
    ) -> pd.DataFrame:
        """The mean of `subject_effects` at each level of the column `by`, such as birth month.

        `share_positive` is the share of the group whose estimate is above zero.
        """
        subjects = self._subjects(data)
        groups = read_groups(subjects.cohort, by)
        predictors, mixing = subjects.exposure_columns(baseline)
        coefficients = self.posterior.coefficients @ mixing.T
        members = pd.DataFrame(predictors).groupby(groups, observed=True)
        means, positive = members.mean(), predictors @ coefficients.mean(axis=0) > 0
        about = wording.against(self, f"Mean cumulative effect by {by}", baseline)
        found = pd.DataFrame({"group": list(means.index)}), coefficients @ means.to_numpy().T
        table = self.effect_scale.apply(self.tabulate(found, level, about))
        sizes = members.size().to_numpy()
        return table.assign(n=sizes, share_positive=np.bincount(groups.codes, positive) / sizes)

    def window_exposures(self, data: Cohort, by: str) -> pd.DataFrame:
        """Mean exposure in each window at each level of `by`.

        Windows whose exposures rise and fall against each other can trade effects.
        """
        subjects = self._subjects(data)
        groups = read_groups(subjects.cohort, by)
        exposures = pd.DataFrame(subjects.mean_exposures(self._windows.found)).groupby(
            groups, observed=True
        )
        table = self._windows.keys().merge(pd.DataFrame({"group": groups.categories}), how="cross")
        table["mean"] = exposures.mean().to_numpy().ravel("F")
        table["n"] = exposures.count().to_numpy().ravel("F")
        return captioned(
            table,
            f"Mean exposure in each window, by {by}",
            partial(figures.window_exposures, by=by),
        )

    has_density = True

    @property
    def forecasts(self) -> bool:
        return self.layout.timeline is None

    def log_densities(self, data: Cohort, observed: Floats) -> Iterator[Floats]:
        predictive, event = self.posterior.predictive, self.layout.event
        if not self.layout.timeline:
            return predictive.log_densities(
                data.subjects, event, self._batches(self._subjects(data))
            )
        response = read_new_response(predictive.formula, data.subjects, "survival", event)
        subjects = self._subjects(data, times_at_risk(response)[1])
        return hazards.log_densities(self.posterior, subjects, response)

    def within_reach(self, data: Cohort) -> Cohort:
        """The longest span may be held out, and its last times with it."""
        first, last = self.layout.times[0], self.layout.times[-1]
        if any(isinstance(time, str) for time in data.times):
            return data.select(times=[time for time in data.times if time in self.layout.times])
        return data.select(times=[time for time in data.times if first <= time <= last])  # type: ignore[operator]

    def _needs(self) -> dict[str, object]:
        layout = self.layout
        return {
            "curve_differences": layout.modifier,
            "modifier_differences": layout.modifier,
            "smooth_effects": layout.smooths,
            "covariate_effects": self.posterior.covariate_effects().draws.size,
            "parameters": self.posterior.predictive.parameters()[0],
            "proportional_hazards": self.facts.get("proportionality"),
        }

    def monitored(self) -> tuple[list[str], Floats]:
        names, draws = self.posterior.reported()
        return names, self.by_chain(draws)

    def labelled_draws(self) -> dict[str, "xarray.DataArray"]:
        posterior, layout = self.posterior, self.layout
        covariates = posterior.covariate_effects()
        curves = {"exposure": layout.exposures} | (
            {"level": layout.levels} if layout.modifier else {}
        )
        quantities: dict[str, tuple[Floats, dict[str, Any]]] = {
            "curve": (posterior.curve_values("sd"), curves | {"time": layout.times}),
            "cumulative_effects": (posterior.cumulative_effects("sd").draws, curves),
            "covariate_effects": (covariates.draws, {"term": list(covariates.keys["term"])}),
        }
        names, draws = posterior.predictive.parameters()
        quantities |= {name: (each, {}) for name, each in zip(names, draws.T, strict=True)}
        return self.label_axes({name: each for name, each in quantities.items() if each[0].size})

    description, findings = wording.description, wording.findings
    model_methods = wording.methods

    def _subjects(self, data: object, exits: Floats | float = np.inf) -> Subjects:
        return Subjects.of(self.model, self.layout, self.facts, data, exits)

    def _batches(self, subjects: Subjects) -> Batches:
        linear = linear_predictions(self.posterior.coefficients, *subjects.columns())
        return ((each, 0.0) for each in linear)

    @cached_property
    def silences(self) -> list[Silence]:
        """By curves."""
        layout, unmeasured = self.layout, self.facts["unmeasured"]
        if unmeasured is None:
            return [Silence.none(len(layout.times))] * len(layout.curves)
        grams = self.arrays["grams"] / np.outer(layout.widths, layout.widths)
        exposures = np.arange(len(grams)) // len(layout.levels)
        return [
            Silence.of(gram, self.n_subjects * layout.sd[exposure] ** 2, unmeasured[exposure])
            for gram, exposure in zip(grams, exposures, strict=True)
        ]

    def _reasons(self, periods: Iterable[slice], differences: bool) -> list[str]:
        """Why each curve's, or difference's, effect over each period is blank, if it is."""
        each = np.array([[s.reason(times) for s in self.silences] for times in periods]).T
        if differences:
            each = each.reshape(len(self.layout.exposures), len(self.layout.levels), -1)
            each = np.where(each[:, 1:] == "", each[:, :1], each[:, 1:])
        return each.ravel().tolist()

    @cached_property
    def _windows(self) -> Windows:
        return Windows(self.model, self.posterior, self.arrays, self.silences, self.n_subjects)
