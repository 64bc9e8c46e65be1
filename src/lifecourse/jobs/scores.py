"""How well held-out rows were predicted. Every average is weighted by the case weights."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp, xlogy

from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.regression.baseline import AVERAGED
from lifecourse.regression.families import Response
from lifecourse.regression.frame import Observations

MAX_PERIODS, EVENTS_EACH = 5, 20  # of follow-up, in each of which a predicted hazard is level
LEAST_HAZARD = 1e-3  # as a share of the average, for a period in which a fit saw no event
AT_ONCE = 4_000_000  # pairs of subjects


class HeldOut(NamedTuple):
    """For each row of a fold."""

    squared_errors: Floats | None  # rows by outcomes; NaN where an outcome is missing
    log_density: Floats | None
    more: dict[str, float]  # the family's own measures, of the whole fold
    converged: bool
    forecast: bool  # if not, there is only the fit's own density


def held_out(
    fit: Any, data: Any, seen: Observations, held: Flags, times: Floats | None, own: bool
) -> HeldOut:
    """Of the rows `held`, which are `data`. With `own`, the density is the fit's own."""
    observed, response = seen.values[held], seen.response and seen.response.take(held)
    density, more = None, {}
    if not fit.forecasts:
        errors = None
    elif seen.response and response and times is not None:
        survival = fit.predict(data, times=times.tolist())["estimate"].to_numpy()
        forecast = Forecast.of(survival.reshape(len(observed), -1), times, response)
        density, more = forecast.log_density(), {"concordance": forecast.concordance()}
        errors = _brier(forecast, seen.response)
    else:
        expected = fit.predict(data)["estimate"].to_numpy().reshape(observed.shape)
        errors = (observed - expected) ** 2
        if response and response.family.name == "count":
            deviance = 2 * (xlogy(observed, observed / expected) - observed + expected)
            more = {"deviance": np.average(deviance[:, 0], weights=response.weights)}
    if own and fit.has_density:
        batches = fit.log_densities(data, observed)
        density = np.concatenate([logsumexp(draws, axis=0, b=1 / len(draws)) for draws in batches])
    return HeldOut(errors, density, more, fit.converged, fit.forecasts)


def squared_error(errors: Floats, seen: Observations) -> Floats:
    """Of each row. Several outcomes are averaged, each over its variance."""
    if len(seen.names) == 1:
        return errors[:, 0]
    return np.nanmean(errors / variances(seen), axis=1)


def variances(seen: Observations, rows: Flags | slice = slice(None)) -> Floats:
    values, weights = seen.values[rows], seen.case_weights[rows]
    return _means((values - _means(values, weights)) ** 2, weights)


def fold_scores(held: HeldOut, seen: Observations, weights: Floats) -> pd.DataFrame:
    rows = {}
    if held.squared_errors is not None:
        rows["mse"] = squared_error(held.squared_errors, seen)
        if len(seen.names) > 1:
            rows |= {f"mse {k}": x for k, x in zip(seen.names, held.squared_errors.T, strict=True)}
    if held.log_density is not None:
        rows["log_density"] = held.log_density
    means = _means(np.column_stack(list(rows.values())), weights)
    return pd.DataFrame([dict(zip(rows, means, strict=True)) | held.more])


def _means(values: Floats, weights: Floats) -> Floats:
    """Of each column, over its rows that are not NaN."""
    with np.errstate(invalid="ignore"):
        return (
            weights
            @ np.nan_to_num(values, posinf=np.inf, neginf=-np.inf)
            / (weights @ ~np.isnan(values))
        )


def scoring_times(response: Response | None, folds: Integers) -> Floats | None:
    """Quantiles of the events' times, up to the last that every fold's fit has reached."""
    if not (response and response.follow_up):
        return None
    exit, events = response.follow_up.exit, response.values > 0
    last = min(  # a sampled fit's baseline ends at the mean of its last few exits
        min(exit[kept & events].max(initial=0), np.sort(exit[kept])[-AVERAGED:][0])
        for kept in (folds != fold for fold in range(folds.max() + 1))
    )
    times = exit[events & (exit <= max(last, exit[events].min()))]
    periods = int(np.clip(times.size // EVENTS_EACH, 1, MAX_PERIODS))
    return np.unique(np.quantile(times, np.arange(1, periods + 1) / periods, method="inverted_cdf"))


class Forecast(NamedTuple):
    """A fit's predictions of survival, as a level hazard for each subject in each period."""

    survival: Floats  # subjects by the periods' ends, from each one's entry
    rates: Floats
    ends: Floats
    entry: Floats
    exit: Floats
    response: Response

    @classmethod
    def of(cls, survival: Floats, ends: Floats, response: Response) -> "Forecast":
        assert response.follow_up
        entry, exit, _ = response.follow_up
        entry = np.zeros(exit.size) if entry is None else entry
        steps = np.diff(-np.log(np.maximum(survival, 1e-300)), prepend=0)
        lengths = _time_in_periods(ends, entry, np.full(exit.size, np.inf))
        rates = np.divide(steps, lengths, out=np.zeros(steps.shape), where=lengths > 0)
        least = LEAST_HAZARD * max(steps.sum(), 1e-9) / max(lengths.sum(), 1e-9)
        return cls(survival, np.maximum(rates, least), ends, entry, exit, response)

    @property
    def events(self) -> Integers:
        """The rows that have one by the last period's end."""
        return np.flatnonzero((self.response.values > 0) & (self.exit <= self.ends[-1]))

    def log_density(self) -> Floats:
        density = -np.vecdot(self.rates, _time_in_periods(self.ends, self.entry, self.exit))
        periods = np.searchsorted(self.ends, self.exit[self.events])
        density[self.events] += np.log(self.rates[self.events, periods])
        return density

    def concordance(self) -> float:
        """Harrell's: how often one with an event had a higher hazard than one still at risk."""
        weights, censored, agreeing, pairs = self.response.weights, self.response.values == 0, 0, 0
        for rows in np.array_split(self.events, 1 + self.events.size * weights.size // AT_ONCE):
            when, periods = self.exit[rows, None], np.searchsorted(self.ends, self.exit[rows])
            later = (self.exit > when) | ((self.exit == when) & censored)
            at_risk = later & (self.entry < when)
            higher = np.sign(self.rates[rows, periods, None] - self.rates.T[periods])
            agreeing += weights[rows] @ (at_risk * (1 + higher) / 2) @ weights
            pairs += weights[rows] @ at_risk @ weights
        return agreeing / pairs if pairs else np.nan


def _time_in_periods(ends: Floats, entry: Floats, exit: Floats) -> Floats:
    starts = np.maximum(np.r_[0, ends[:-1]], entry[:, None])
    return np.maximum(np.minimum(ends, exit[:, None]) - starts, 0)


def _brier(forecast: Forecast, everyone: Response) -> Floats | None:
    """The squared error of survival, averaged over the periods' ends (Graf et al. 1999).

    Subjects stand in for those censored before them. That needs all to start together.
    """
    assert everyone.follow_up
    if everyone.follow_up.entry is not None:
        return None
    times, places = np.unique(everyone.follow_up.exit, return_inverse=True)
    leaving, lost = (
        np.bincount(places, everyone.weights * each) for each in (1, 1 - everyone.values)
    )
    at_risk = leaving[::-1].cumsum()[::-1] - (leaving - lost)  # events come first, if tied
    staying = np.r_[1, np.cumprod(1 - lost / np.maximum(at_risk, 1e-300))]
    exit, ends = forecast.exit[:, None], forecast.ends
    dead = (exit <= ends) & (forecast.response.values[:, None] > 0)
    alive = (exit >= ends) & ~dead
    followed = staying[np.searchsorted(times, np.minimum(exit, ends))]
    errors = (dead | alive) * (alive - forecast.survival) ** 2 / np.maximum(followed, 1e-9)
    return errors.mean(axis=1, keepdims=True)
