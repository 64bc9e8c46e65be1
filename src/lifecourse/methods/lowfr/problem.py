"""Check a cohort against a model, and turn it into the arrays that a sampler needs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
import pandas as pd

from lifecourse.data.answerable import check_mixture
from lifecourse.data.cohort import Cohort
from lifecourse.data.times import locate, time_positions
from lifecourse.errors import InputError
from lifecourse.methods.lowfr.exposure_fit import (
    ExposureFit,
    count_factors,
    factor_analysis,
    fit_exposures,
    means_and_sds,
)
from lifecourse.methods.lowfr.filling import Filling, mean_products, shrunk
from lifecourse.methods.lowfr.kernels.gaps import Gaps
from lifecourse.methods.lowfr.layout import Layout, Modifier
from lifecourse.methods.lowfr.limits import (
    check_baseline_exposures,
    check_blocks,
    check_model,
    check_size,
    check_small_products,
)
from lifecourse.methods.lowfr.model import LowFR, QuadraticModel
from lifecourse.methods.lowfr.priors import Priors
from lifecourse.numerics.arrays import Flags, Floats
from lifecourse.numerics.percentiles import percentiles
from lifecourse.regression.augmentation import cluster_means
from lifecourse.regression.frame import CohortFrame, Observations, cohort_frame
from lifecourse.regression.likelihood import Likelihood
from lifecourse.regression.proportionality import check_hazards
from lifecourse.regression.widening import prior_widening
from lifecourse.sampling.fingerprint import fingerprint

MIN_READINGS = 5  # of each exposure at each time, to estimate its mean and SD
LEAST_LEFT = 1e-6  # of the outcome's variance, even if the covariates give it exactly
QUARTILES, NORMAL_QUARTILES = np.array([0.25, 0.5, 0.75]), np.array([-0.6745, 0.0, 0.6745])

T = TypeVar("T")
_latest: dict[str, tuple[str, Any]] = {}


class Leftover(NamedTuple):
    """A continuous outcome's variance, before the exposures explain any."""

    around_covariates: float
    within_clusters: float  # too


@dataclass(frozen=True)
class Problem:
    model: QuadraticModel
    layout: Layout
    study: CohortFrame
    gaps: Gaps
    outcome: Floats
    covariates: Floats  # terms by subjects
    modifiers: Floats
    estimate: ExposureFit
    filling: Filling
    factors: int  # the exposures themselves, if there is no factor model
    correlations: list[str]  # of the factors, then of the noise if it has its own
    facts: dict[str, Any]
    priors: Priors

    @cached_property
    def moments(self) -> Floats:
        """The exposures', under the point estimate of their distribution."""
        return self.filling.moments(self.gaps, self.covariates)

    @cached_property
    def likelihood(self) -> Likelihood:
        directions = self.layout.dictionary.directions[: None if self.study.surveyed else 0]
        return Likelihood.of(self.study, self.moments[: self.outcome.size] @ directions.T)

    @cached_property
    def leftover(self) -> Leftover:
        roots, y = np.sqrt(sampling_weights(self.study)), self.outcome
        design, clusters = (self.covariates * roots).T, self.likelihood.clusters
        residuals = y * roots - design @ np.linalg.lstsq(design, y * roots)[0]
        around = residuals @ residuals / max(1, len(y) - design.shape[1]) + LEAST_LEFT * y.var()
        if not clusters.size:
            return Leftover(around, around)
        means = cluster_means(clusters, residuals)
        residuals -= means[clusters]
        return Leftover(around, (residuals @ residuals + around) / (len(y) - len(means) + 1))

    @cached_property
    def factor_estimate(self) -> tuple[Floats, Floats]:
        """The loadings and unique variances that every chain starts near."""
        return factor_analysis(self.estimate.between, self.factors)[:2]

    @cached_property
    def blends(self) -> Floats:
        """The sampler's atoms by the dictionary's: those, then the exposures' first component's."""
        size, timings = len(self.layout.exposures), len(self.layout.dictionary.timings)
        component = np.linalg.eigh(self.estimate.between)[1][:, -1]
        component *= np.sign(component.sum()) or 1
        shared = [component] * (size > 2 and self.facts["has_factors"])
        return np.kron(np.vstack([np.eye(size), *shared]), np.eye(timings))

    @cached_property
    def directions(self) -> Floats:
        """The sampler's atoms by cells."""
        return self.blends @ self.layout.dictionary.directions

    @cached_property
    def modifier_spreads(self) -> Floats:
        """The root mean square of each row of `modifiers`."""
        return np.sqrt((self.modifiers**2).mean(axis=1))


def build_problem(model: QuadraticModel, data: object) -> Problem:
    study = cohort_frame(model, data)
    cohort, table, family = study.cohort, study.cohort.subjects, study.family.name
    check_size(cohort)
    cohort.check_whole_spans()
    positions = time_positions(cohort.times)
    typical_gap = np.median(np.diff(positions)) if len(positions) > 1 else 1.0
    lags = np.abs(positions - positions[:, None]) / typical_gap
    basis = _time_basis(model, positions)
    check_model(model, study)
    check_small_products(model, cohort, basis.shape[1])
    _check_groups(model, cohort)
    modifiers = [_modifier(study, name) for name in model.modifiers]
    _check_clusters(study, model.cluster)
    readings, below = cohort.grid()
    check_baseline_exposures(study, readings)
    _check_cells(cohort, readings, below)
    check_mixture(cohort)

    asked = model.time_correlation if isinstance(model, LowFR) else "auto"
    kinds = [asked] if asked in ("compound", "ar1") else ["compound", "ar1"][: 1 + (len(lags) > 3)]
    rule = model.factors if isinstance(model, LowFR) else len(cohort.exposures)
    weights = sampling_weights(study)
    measured = readings, below, weights, lags
    estimate = _remembered(fit_exposures, *measured, kinds, model.standardize)
    needed = _remembered(count_factors, estimate, rule)
    factors = max(needed, 1)
    correlations = [estimate.kind if asked == "auto" else asked]
    if isinstance(model, LowFR) and model.noise_correlation != "same":
        correlations.append(model.noise_correlation)
    check_blocks(model, cohort, factors, basis.shape[1])

    flat = readings.reshape(len(cohort), -1)
    sd, iqr, quartiles = _spreads(flat, below.reshape(flat.shape), weights, estimate, model)
    scaled, spread = model.standardize and not study.family.ratio, study.covariates.std(0, ddof=1)
    varying = model.standardize & (np.arange(spread.size) > 0)
    widening = prior_widening(study.design.terms, study.covariates) if model.standardize else 1
    layout = Layout(
        exposures=list(cohort.exposures),
        times=list(cohort.times),
        logged=sorted(cohort.logged & set(cohort.exposures)),
        outcome=study.outcome_name,
        event=study.event,
        family=family,
        outcome_centre=float(study.outcome.mean()) if scaled else 0.0,
        outcome_scale=float(study.outcome.std(ddof=1)) if scaled else 1.0,
        centre=estimate.centre,
        scale=estimate.scale,
        sd=sd,
        iqr=iqr,
        lags=lags,
        basis=basis,
        design=study.design,
        covariate_centre=np.where(varying, study.covariates.mean(axis=0), 0.0),
        covariate_scale=np.where(varying, spread / widening, 1.0),
        modifiers=modifiers,
    )
    facts = study.facts() | {
        "layout": layout.to_json(),
        "quartiles": ((quartiles - estimate.centre) / estimate.scale).tolist(),
        "widened": bool(np.max(widening) > 1),
        "factors": factors,
        "has_factors": needed > 0 or not model.has_single_effects,  # else the one has no effects
        "correlations": correlations,
        "incomplete_subjects": int(np.isnan(flat).any(axis=1).sum()),
        "missed_visits": int(np.isnan(readings).all(axis=1).sum()),
        "missing_values": int(np.isnan(flat).sum()),
        "non_detects": int(below.sum()),
        "observed_correlations": _correlations(np.where(below, np.nan, readings)).tolist(),
    }
    gaps, covariates = layout.gaps(cohort), layout.covariate_rows(table)
    separable = np.kron(estimate.between, estimate.over_time)
    filling = _remembered(Filling.learn, gaps, covariates, weights, separable)
    problem = Problem(
        model,
        layout,
        study,
        gaps=gaps,
        outcome=(study.outcome - layout.outcome_centre) / layout.outcome_scale,
        covariates=covariates,
        modifiers=layout.modifier_rows(table),
        estimate=estimate,
        filling=filling,
        factors=factors,
        correlations=correlations,
        facts=facts,
        priors=Priors(unique=(1.0, 1.0)) if model.is_latent else Priors(),
    )
    if not model.is_latent:
        scatter = mean_products(gaps, weights, problem.moments)
        facts["covariance"] = shrunk(scatter, separable, len(cohort)).tolist()
        facts["filling"] = [each.tolist() for each in filling]
    facts["likelihood"] = problem.likelihood.facts()
    if study.family.ratio:
        facts["standard_error"] = problem.likelihood.error
    if family == "survival":
        totals = problem.moments[: len(cohort)].reshape(readings.shape).sum(axis=2)
        facts["proportionality"] = check_hazards(study, totals, cohort.exposures)
    return problem


def sampling_weights(study: CohortFrame) -> Floats:
    """Rounded, as a chain would magnify what their scale does to their last digits."""
    weights = study.response.weights
    return (weights / weights.mean()).astype(np.float32).astype(float)


def _spreads(
    readings: Floats, below: Flags, weights: Floats, estimate: ExposureFit, model: QuadraticModel
) -> tuple[Floats, Floats, Floats]:
    """Each cell's SD, IQR and quartiles. The fitted normal gives those that non-detects hide."""
    seen = ~np.isnan(readings)
    columns = zip(readings.T, seen.T, strict=True)
    quartiles = np.column_stack([percentiles(x[at], QUARTILES, weights[at]) for x, at in columns])
    fitted_sd, hidden = estimate.scale, weights @ below / (weights @ seen)
    if not model.standardize:
        fitted_sd = np.sqrt(np.einsum("jtjt->jt", estimate.scatter)).ravel()
    fitted = estimate.centre + NORMAL_QUARTILES[:, None] * fitted_sd
    return (
        np.where(hidden, fitted_sd, means_and_sds(readings, weights)[1]),
        np.ptp(np.where(hidden, fitted, quartiles), axis=0),
        np.where(hidden >= QUARTILES[:, None], np.minimum(fitted, quartiles), quartiles),
    )


def _remembered(function: Callable[..., T], *inputs: Any) -> T:
    """Its latest answer, if that was for the same inputs. A scan's fits share their exposures."""
    name, key = function.__name__, fingerprint(inputs)
    if (latest := _latest.get(name)) is None or latest[0] != key:
        latest = _latest[name] = key, function(*inputs)
    return cast(T, latest[1])


def _time_basis(model: QuadraticModel, positions: Floats) -> Floats:
    """Times by columns. A spline column averages nearby times, so priors keep their scale."""
    count = model.time_splines
    if isinstance(count, str):
        count = 6 if len(positions) > 8 and not model.is_latent else 0
    if count == 0:
        return np.eye(len(positions))
    if not 2 <= count < len(positions):
        raise InputError(
            f"time_splines must be at least 2 and fewer than the {len(positions)} times, or 0 for "
            f"no smoothing, not {count}."
        )
    from lifecourse.numerics.splines import b_splines

    return b_splines(positions, count) * count / len(positions)


def _check_groups(model: QuadraticModel, cohort: Cohort) -> None:
    for name, members in model.groups.items():
        if not locate("exposure", members, cohort.exposures):
            raise InputError(f"The group {name!r} is empty. Give it at least one exposure.")
        if name in cohort.exposures and tuple(members) != (name,):
            raise InputError(f"The group {name!r} has the name of an exposure. Rename it.")


def _modifier(study: CohortFrame, name: str) -> Modifier:
    if name in study.design.expression.columns:
        return Modifier.learn(
            study.table, name, study.design.levels_of(name), sampling_weights(study)
        )
    raise InputError(
        f"The modifier {name!r} is not in the formula. Add it there, so that its own association "
        "with the outcome is not mistaken for modification."
    )


def _check_clusters(study: CohortFrame, name: str | None) -> None:
    levels, subjects = np.unique(study.clusters).size, len(study.table)
    if name and not 1 < levels < subjects:
        raise InputError(
            f"The cluster column {name!r} has {levels} levels for {subjects} subjects. A "
            "random intercept needs several clusters, some with more than one subject."
        )


def _check_cells(cohort: Cohort, readings: Floats, below: Flags) -> None:
    for j, exposure in enumerate(cohort.exposures):
        for t, time in enumerate(cohort.times):
            values = readings[~below[:, j, t] & ~np.isnan(readings[:, j, t]), j, t]
            if values.size < MIN_READINGS:
                problem = f"has {values.size} detected values and needs {MIN_READINGS}"
                fix = "pool sparse times with bin_times(...) (--bin-width in the command)"
                fix += ", or leave out that exposure or time"
            elif np.ptp(values) <= 1e-12 * np.abs(values).max():
                problem = f"is constant (always {values[0]:g})"
                fix = "leave out that exposure or time"
            else:
                continue
            raise InputError(
                f"In {cohort.subjects.source}, {cohort.describe_cell(exposure, time)} {problem}. "
                f"To go on, {fix} with select(...) (--select, --times)."
            )


def _correlations(readings: Floats) -> Floats:
    """Between cells, each pair over the subjects who have both."""
    return pd.DataFrame(readings.reshape(len(readings), -1)).corr().to_numpy().round(6)


def observations(model: QuadraticModel, cohort: Cohort) -> Observations:
    return cohort_frame(model, cohort).observations()
