"""The tables of a fit, which are the same by either method of fitting."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from lifecourse.data.reach import Reach
from lifecourse.data.table import as_table
from lifecourse.errors import InputError, check_known, unknown
from lifecourse.methods.covreg import comparison, prediction, ranges, stored, survey, wording
from lifecourse.methods.covreg.groups import Groups, Population
from lifecourse.methods.covreg.layout import Coded, Layout
from lifecourse.methods.covreg.measurement import Measurement
from lifecourse.methods.covreg.parameters import Parameters
from lifecourse.methods.covreg.predictive import Distribution, Mixture, Predictive, predictions
from lifecourse.methods.covreg.quantities import Estimator, kinds, outcome_keys, per_outcome
from lifecourse.methods.covreg.subjects import Subjects, read_outcomes
from lifecourse.methods.covreg.tails import Tails
from lifecourse.methods.covreg.uncertainty import PLAIN
from lifecourse.numerics.arrays import Floats
from lifecourse.regression.intervals import check_level
from lifecourse.results.fit import Fit
from lifecourse.tables import amended, key_table

BATCH = 2_000  # people


@dataclass(frozen=True, eq=False, repr=False)
class CovarianceFit(Fit):
    """Tables have a row per observed group, with a grid over any continuous predictor.

    `by` names the predictors to keep, for margins over the rest. `at` is a table of new rows.
    `level` is the probability that an interval holds.
    """

    TABLES: ClassVar = (
        "sd_ratios",
        "search_steps",
        "means",
        "variances",
        "correlations",
        "reference_ranges",
        "ranges_by_predictor",
        "means_by_predictor",
        "variances_by_predictor",
        "correlations_by_predictor",
        "heterogeneity_checks",
        "interval_overlap",
        "mean_effects",
    )

    @property
    @abstractmethod
    def estimator(self) -> Estimator: ...

    @property
    @abstractmethod
    def fitted(self) -> Parameters:
        """What predictions rest on: the posterior draws, or the one estimate."""

    @cached_property
    def layout(self) -> Layout:
        return Layout.from_json(self.facts["layout"])

    @cached_property
    def population(self) -> Population:
        return Population.restore(self.layout, self.arrays)

    @cached_property
    def measurements(self) -> list[Measurement]:
        pairs = zip(self.model.outcomes, self.facts["positive"], strict=True)
        return [Measurement.inside(*pair) for pair in pairs]

    @cached_property
    def tails(self) -> Tails:
        if self.model.robust:
            return Tails.from_json(self.facts["tails"])
        return Tails.normal(len(self.model.outcomes))

    def distribution(self, groups: Groups) -> Distribution:
        """Of a new person's outcomes in each group."""
        if self.model.robust and groups.members:
            return Mixture.of(self.fitted, groups.members, self.tails.shapes)
        return Predictive.of(self.fitted, groups.profiles, self.tails.shapes)

    def read(self, data: Any) -> Coded:
        """The people in `data` whom this model can use."""
        return Coded(self.layout, Subjects.read(self.model, data))

    def _needs(self) -> dict[str, object]:
        always = {"sd_ratios", "reference_ranges", "mean_effects", *kinds(self.model.outcomes)}
        return {name: name in always or name in self.facts["tables"] for name in self.TABLES}

    def means(self, *, by: Any = None, at: Any = None, level: float = 0.95) -> pd.DataFrame:
        """The mean of each outcome, as it is written: that of log(y) is on the log scale."""
        return self._moments("means", by, at, level)

    def variances(self, *, by: Any = None, at: Any = None, level: float = 0.95) -> pd.DataFrame:
        """A margin's variance includes that between the means of the groups in it."""
        return self._moments("variances", by, at, level)

    def correlations(self, *, by: Any = None, at: Any = None, level: float = 0.95) -> pd.DataFrame:
        """Of each pair of outcomes."""
        return self._moments("correlations", by, at, level)

    def sd_ratios(self, *, by: Any = None, level: float = 0.95) -> pd.DataFrame:
        """Each outcome's largest SD over its smallest. Past 1.5, groups need `separate` ranges."""
        groups = self._groups(by, None, level)
        table = ranges.extreme_ratios(self.estimator, groups, level, self.model.robust)
        return wording.with_caption(table, "sd_ratios")

    def reference_ranges(
        self, *, by: Any = None, at: Any = None, data: Any = None, level: float = 0.95
    ) -> pd.DataFrame:
        """The central `level` of new people's values, on the measurement's own scale.

        `covered` is the share of the group's people inside it. The fit keeps that share at the
        95% level for the default groups and single predictors, where at least 5 were measured.
        With `data` it is counted afresh, for any groups.
        """
        groups, note = self._groups(by, at, level), ""
        parts = [
            self.distribution(groups).ranges(self.measurements, level),
            self.estimator.mixing(groups.profiles),
        ]
        if at is None:
            counts, note = stored.coverage_counts(self, self.population.places(by), data, level)
            parts += [] if counts is None else [ranges.coverage(counts, self.measurements)]
            parts.append(ranges.against_the_rest(self.estimator, groups, self.model.robust))
        elif data is not None:
            raise InputError("New rows have no people to cover. Give either at= or data=.")
        table = per_outcome(groups, self._measured(), pd.concat(parts, axis=1))
        return self._marked(wording.with_caption(table, "reference_ranges", level, note))

    def empty_groups(self) -> pd.DataFrame:
        """The combinations of predictors that nobody has, which `at` can estimate."""
        return self.population.empty()

    def predict(self, data: Any, *, noise: bool = False, level: float = 0.95) -> pd.DataFrame:
        """For each row and then each outcome: its mean, or with `noise`, the person's own value."""
        if not noise:
            return self.means(at=data, level=level)
        groups = self._groups(None, data, level)
        table = predictions(self.fitted, groups.profiles, self.tails.shapes, level)
        table = pd.concat([table, self.estimator.mixing(groups.profiles)], axis=1)
        table = per_outcome(groups, outcome_keys("means", self.model.outcomes), table)
        return self._marked(wording.with_caption(table, "predictions", level))

    def percentiles(self, data: Any, *, level: float = 0.95) -> pd.DataFrame:
        """Where each row's values fall among people with the same predictors."""
        source = as_table(data)
        groups = self._groups(None, source, level)
        values = read_outcomes(self.model, source, np.ones(len(source), bool))
        table = prediction.placements(
            self.fitted, self.tails, groups, values, self.measurements, level
        )
        table = per_outcome(replace(groups, rows=None), self._measured(), table)
        return self._marked(wording.with_caption(table, "percentiles", level))

    def log_likelihood(self, data: Any) -> Floats:
        """Pooled draws by the rows that a fit would use. Maximum likelihood has one "draw"."""
        return prediction.log_densities(self.fitted, self.read(data))

    def log_densities(self, data: Any, observed: Floats) -> Iterator[Floats]:
        for start in range(0, len(data), BATCH):
            yield self.log_likelihood(data.rows(np.arange(start, min(start + BATCH, len(data)))))

    def mean_effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """The coefficients of the mean formula. Those of the covariance are not identified."""
        check_level(level)
        terms, estimator = self.layout.mean.terms, self.estimator
        values = estimator.parameters.coefficients.transpose(2, 1, 0)
        table = estimator.uncertainty.summarise(values.reshape(-1, values.shape[2]), level, PLAIN)
        table = key_table(outcome=self.model.outcomes, term=terms).join(table)
        return wording.with_caption(table, "mean_effects")

    def heterogeneity_checks(self, data: Any = None) -> pd.DataFrame:
        """Each pair of factors' heterogeneity statistic, beside its values in replicated data."""
        if data is None:
            return self._stored("heterogeneity_checks")
        table = stored.checks(self, self.read(data))
        return wording.with_caption(table, "heterogeneity_checks")

    def sample_comparison(
        self, data: Any, quantity: str = "variances", *, by: Any = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Each group's own sample estimate and interval, beside the model's."""
        check_level(level)
        check_known("quantity", [quantity], kinds(self.model.outcomes))
        coded, places = self.read(data), self.population.places(by)
        table = comparison.compare(self.estimator, coded, quantity, places, level)
        return wording.with_caption(table, "sample_comparison", level, kind=quantity)

    def survey_means(
        self,
        data: Any,
        weights: str,
        *,
        strata: str | None = None,
        psu: str | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Survey-weighted means, beside the model's averaged over the same weighted people."""
        check_level(level)
        coded = self.read(data)
        design = survey.SurveyDesign.read(coded.subjects, weights, strata, psu)
        table = survey.survey_means(self.estimator, coded, design, level)
        return wording.with_caption(table, "survey_means", level)

    def ranges_by_predictor(self) -> pd.DataFrame:
        """The 95% reference ranges of each level of each predictor."""
        return self._stored("ranges_by_predictor")

    def means_by_predictor(self) -> pd.DataFrame:
        """The sample's and the model's, for each level of each predictor."""
        return self._stored("means_by_predictor")

    def variances_by_predictor(self) -> pd.DataFrame:
        return self._stored("variances_by_predictor")

    def correlations_by_predictor(self) -> pd.DataFrame:
        return self._stored("correlations_by_predictor")

    def interval_overlap(self) -> pd.DataFrame:
        """How often large groups' own intervals meet the model's, and a constant covariance's."""
        return self._stored("interval_overlap")

    def search_steps(self) -> pd.DataFrame:
        """The models that `forward_search` tried on the way to this one."""
        return self._stored("search_steps")

    def _printed(self, **options: Any) -> list[pd.DataFrame]:
        """The findings name the widest and narrowest groups, which would overflow the table."""
        return [self.sd_ratios(**options).loc[:, :"separate"]]

    description, findings, methods = wording.description, wording.findings, wording.methods

    def _groups(self, by: Any, at: Any, level: float) -> Groups:
        check_level(level)
        if at is None:
            return self.population.groups(self.population.places(by))
        if by is not None:
            raise InputError("Give either by=, for margins, or at=, for new rows.")
        return Groups.of_rows(self.layout, at)

    def _moments(self, kind: str, by: Any, at: Any, level: float) -> pd.DataFrame:
        if kind not in kinds(self.model.outcomes):
            raise InputError("One outcome has no correlations.")
        table = self.estimator.table(kind, self._groups(by, at, level), level)
        amended(table, figure_options={"by": by is not None})
        return self._marked(wording.with_caption(table, kind, level))

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table of new rows says which have predictors far outside the fitted data."""
        if "row" not in table:
            return table
        numbers = [each.name for each in self.layout.predictors if not each.is_factor]
        return Reach.of(self.facts).mark_levels(table, {name: table[[name]] for name in numbers})

    def _measured(self) -> pd.DataFrame:
        names = [measurement.name for measurement in self.measurements]
        return outcome_keys("means", self.model.outcomes).assign(measurement=names)

    def _stored(self, name: str) -> pd.DataFrame:
        if name not in self.facts["tables"]:
            raise unknown("table", name, self.table_names(), "this fit")
        return wording.with_caption(stored.from_json(self.facts["tables"][name]), name)
