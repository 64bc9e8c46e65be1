"""What follows from the outcome's family, given draws of the linear predictor."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import special

from lifecourse.data.accepting import require_present
from lifecourse.data.formula import ModelFormula, split_formula
from lifecourse.data.table import Table
from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Floats
from lifecourse.regression.augmentation import (
    BASELINE,
    CLUSTER_SD,
    DF,
    DISPERSION,
    VARIANCE,
    OutcomePriors,
)
from lifecourse.regression.baseline import Baseline, times_at_risk
from lifecourse.regression.families import Response
from lifecourse.regression.outcome import (
    Times,
    evaluate,
    read_new_response,
    read_offset,
    survival_times,
)

NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(19)

Extra = Floats | float
# Of consecutive subjects: draws by subjects of the linear predictor, and any variance it has more.
Batches = Iterable[tuple[Floats, Extra]]


@dataclass(frozen=True)
class Predictive:
    """A subject's cluster is always taken to be a new one, and averaged over."""

    formula: ModelFormula
    draws: Floats  # of `Outcome.parameters`, in the outcome's units
    family: str
    clustered: bool = False
    centre: float = 0.0  # add it to a count's intercept
    baseline: Baseline | None = None
    design_effect: float | None = None
    stretch: list[float] | float = 1.0

    @classmethod
    def of(cls, facts: dict[str, Any], formula: str, draws: Floats, scale: float = 1.0) -> Self:
        """From `Likelihood.facts`. The sampler saw a continuous outcome over `scale`."""
        pooled = draws.reshape(-1, draws.shape[-1]).copy()
        pooled[:, [VARIANCE, CLUSTER_SD]] *= scale**2, scale
        made = cls(split_formula(formula), pooled, **facts)
        return replace(made, baseline=facts.get("baseline") and Baseline(**facts["baseline"]))

    def parameters(self) -> tuple[list[str], Floats]:
        """The names and draws of the family's own, which may be none."""
        draws, found = self.draws.T, {}
        if self.family in ("gaussian", "student"):
            found["sigma"] = np.sqrt(draws[VARIANCE])
        if self.family == "student":
            found["df"] = draws[DF]
        if self.family == "count":
            found["dispersion"] = draws[DISPERSION]
        if self.clustered:
            found["cluster_sd"] = draws[CLUSTER_SD]
        return list(found), np.reshape(list(found.values()), (-1, len(self.draws))).T

    def widened(self, draws: Floats) -> Floats:
        """Draws by the frame's covariates, spread by their own design effects."""
        means = draws.mean(axis=0)
        return draws if self.design_effect is None else means + (draws - means) * self.stretch

    def predictions(
        self,
        keys: pd.DataFrame,
        table: Table,
        batches: Batches,
        times: Times = None,
        rng: Generator | None = None,
    ) -> tuple[pd.DataFrame, Iterator[Floats]]:
        """Keys, and batches of draws by keys: of the mean, risk, expected count or survival.

        With `rng` they are of the outcome itself. Survival is to each of `times`, by default the
        end of follow-up, from the subject's entry.
        """
        if self.baseline:
            entry, ends = self.entries(table)[:, None], self.check_times(times)
            chances = (
                self.survival(np.exp(linear)[..., None] * self.totals(entry[rows], ends), extra)
                for rows, linear, extra in _numbered(batches)
            )
            return by_time(keys, ends, chances, rng)
        if times is not None:
            raise InputError("times applies only to a survival outcome. Leave it out.")
        require_present(table, [name for each in self.formula.offsets for name in each.columns])
        offset = self._offset(read_offset(self.formula, table), len(table))
        return keys, (
            self._outcomes(linear + offset[rows], extra, rng)
            for rows, linear, extra in _numbered(batches)
        )

    def log_densities(self, table: Table, event: str | None, batches: Batches) -> Iterator[Floats]:
        """Batches of draws by subjects, of the outcomes in `table`; `event` is the fit's."""
        response = read_new_response(self.formula, table, self.family, event)
        for rows, linear, extra in _numbered(batches):
            yield self._log_density(response.take(np.arange(len(table))[rows]), linear, extra)

    def entries(self, table: Table) -> Floats:
        if len(self.formula.times) < 2:
            return np.zeros(len(table))
        require_present(table, self.formula.times[0].columns)
        return evaluate(self.formula.times[0], table)

    def check_times(self, times: Times) -> Floats:
        assert self.baseline
        return survival_times(times, self.baseline.edges[-1])

    def survival(self, hazards: Floats, extra: Extra) -> Floats:
        """From draws by subjects by times of the cumulative hazard."""
        return sum(  # type: ignore[return-value]
            weight * np.exp(-hazards * np.exp(shift)[..., None])
            for weight, shift in self._shifts(extra)
        )

    def event_density(
        self, events: Floats, log_hazard: Floats, total: Floats, extra: Extra
    ) -> Floats:
        """The log density of each exit, from the subject's hazard then and its total till then."""
        density = np.full(total.shape, -np.inf)
        for weight, shift in self._shifts(extra):
            own = np.log(weight) + events * (log_hazard + shift) - total * np.exp(shift)
            density = np.logaddexp(density, own)
        return density

    def methods(self) -> list[str]:
        """Sentences on a count or survival outcome, and on the design effect."""
        priors, sentences = OutcomePriors(), []
        if self.family == "count":
            sentences.append(
                "Counts were negative binomial with a log link, and the square root of their "
                f"dispersion had an exponential prior with mean {1 / priors.dispersion_rate:g}."
            )
        if self.baseline:
            shape = "followed the crude trend" if self.baseline.tilts else "was level"
            sentences.append(
                f"Hazards were proportional, with a baseline that {shape} within each of "
                f"{len(self.baseline.masses)} periods, cut at quantiles of the events' times."
            )
        if sentences:
            sentences.append(
                "That likelihood was sampled through normal scale mixtures, calibrated to its "
                "slope and curvature at every draw."
            )
        if self.design_effect is not None:
            sentences.append(
                "The log likelihood was divided by the design effect of the exposures' slopes, "
                f"{self.design_effect:g} with allowance for its degrees of freedom, and each "
                "covariate's posterior was scaled to its own design effect."
            )
        return sentences

    def _offset(self, given: Floats | None, subjects: int) -> Floats:
        return self.centre + (np.zeros(subjects) if given is None else given)

    def _variance(self, extra: Extra) -> Floats:
        """Of a subject's linear predictor, around the one given."""
        return np.asarray(extra) + self.clustered * self.draws[:, [CLUSTER_SD]] ** 2

    def _shifts(self, extra: Extra) -> Iterator[tuple[float, Floats]]:
        """Weights and shifts of the linear predictor that average over that variance."""
        sd = np.sqrt(self._variance(extra))
        points = zip(NODE_WEIGHTS / NODE_WEIGHTS.sum(), NODES, strict=True)
        return ((weight, node * sd) for weight, node in (points if sd.any() else [(1.0, 0.0)]))

    def totals(self, entry: Floats, exit: Floats) -> Floats:
        """Draws by rows: the baseline's cumulative hazard between the two."""
        assert self.baseline
        start, end = (
            self.baseline.cumulative(self.draws[:, BASELINE:], self.baseline.places(times))
            for times in (entry, np.maximum(entry, exit))
        )
        return end - start

    def log_hazard(self, times: Floats) -> Floats:
        """Draws by times, of the baseline."""
        assert self.baseline
        return self.baseline.log_hazard(self.draws[:, BASELINE:], self.baseline.places(times))

    def _counts(self, linear: Floats, extra: Extra) -> tuple[Floats, Floats]:
        """The mean and size of the negative binomial that has the right mean and variance."""
        variance = self._variance(extra)
        dispersion = self.draws[:, [DISPERSION]] * np.exp(variance) + np.expm1(variance)
        return np.exp(linear + variance / 2), 1 / dispersion

    def _outcomes(self, linear: Floats, extra: Extra, rng: Generator | None) -> Floats:
        if self.family == "binary":
            risk = sum(w * special.expit(linear + shift) for w, shift in self._shifts(extra))
            return np.asarray(risk if rng is None else rng.random(linear.shape) < risk, float)
        if self.family == "count":
            mean, size = self._counts(linear, extra)
            return mean if rng is None else 1.0 * rng.poisson(rng.gamma(size, mean / size))
        if rng is None:
            return linear
        student, shape = self.family == "student", linear.shape
        noise = rng.standard_t(self.draws[:, [DF]], shape) if student else rng.normal(size=shape)
        linear = linear + noise * np.sqrt(self.draws[:, [VARIANCE]] + extra)
        return rng.normal(linear, self.draws[:, [CLUSTER_SD]]) if self.clustered else linear

    def _log_density(self, response: Response, linear: Floats, extra: Extra) -> Floats:
        from scipy import stats

        y = response.values
        if self.baseline:
            entry, exit, _, _ = times_at_risk(response)
            exit = self.baseline.event_times(entry, exit, y)
            total = np.exp(linear) * self.totals(entry, exit)
            return self.event_density(y, self.log_hazard(exit) + linear, total, extra)
        if self.family == "binary":
            return np.log(np.maximum(self._outcomes((2 * y - 1) * linear, extra, None), 1e-300))
        if self.family == "count":
            mean, size = self._counts(linear + self._offset(response.offset, y.size), extra)
            return stats.nbinom.logpmf(y, size, size / (size + mean))
        scale = np.sqrt(self.draws[:, [VARIANCE]] + self._variance(extra))
        noise = stats.t(self.draws[:, [DF]]) if self.family == "student" else stats.norm
        return noise.logpdf((y - linear) / scale) - np.log(scale)


def by_time(
    keys: pd.DataFrame, times: Floats, chances: Iterable[Floats], rng: Generator | None
) -> tuple[pd.DataFrame, Iterator[Floats]]:
    """Batches of survival's draws by subjects by times, with a key for each subject and time."""
    drawn = (each if rng is None else 1.0 * (rng.random(each.shape) < each) for each in chances)
    keys = keys.merge(pd.DataFrame({"time": times}), how="cross")
    return keys, (each.reshape(len(each), -1) for each in drawn)


def _numbered(batches: Batches) -> Iterator[tuple[slice, Floats, Extra]]:
    start = 0
    for linear, extra in batches:
        yield slice(start, start + linear.shape[1]), linear, extra
        start += linear.shape[1]
