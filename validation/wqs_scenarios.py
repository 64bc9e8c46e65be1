"""The data sets of the WQS studies. The covariate z raises both exposures and outcome."""

from copy import deepcopy
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
import pandas as pd
from common import study
from scipy.special import expit, ndtri

import lifecourse as lc

FORMULA = "y ~ sex + z"
BINS = 32
WINDOW, WEIGHTS = slice(12, 20), np.array([0.5, 0.3, 0.2])


@dataclass(frozen=True)
class Scenario:
    subjects: int = 162
    exposures: int = 7
    autocorrelated: bool = True  # a subject effect of 30% of the variance, plus AR(1) at 0.8
    confounding: float = 0.2  # the correlation of z with each log concentration
    outcome: str = "normal"
    floor: float = 0.0  # the share of non-detects
    batches: bool = False  # half have a higher outcome, and a limit that hides 70% of x1
    visits: str = "regular"
    explained: float = 0.0  # by x1, x2 and x3 within WINDOW
    opposite: bool = False  # instead by x1 less x2
    correlation: float = 0.3  # between exposures
    options: dict = field(default_factory=dict)  # of the model

    @property
    def names(self):
        return [f"x{j + 1}" for j in range(self.exposures)]

    def over_time(self, bins):
        lags = np.abs(np.subtract.outer(np.arange(bins), np.arange(bins)))
        return 0.3 + 0.7 * 0.8**lags if self.autocorrelated else np.eye(bins)

    def draw(self, rng, bins):
        """The subjects' table, and their log concentrations by time and exposure."""
        n = self.subjects
        noise = np.sqrt(self.correlation) * rng.standard_normal((n, bins, 1))
        noise = noise + np.sqrt(1 - self.correlation) * rng.standard_normal(
            (n, bins, self.exposures)
        )
        noise = np.linalg.cholesky(self.over_time(bins)) @ noise
        z, sex = rng.standard_normal(n), rng.integers(2, size=n)
        logs = self.confounding * z[:, None, None] + np.sqrt(1 - self.confounding**2) * noise
        linear, error = (0.3 + self.confounding) * z + 0.3 * sex, rng.standard_normal(n)
        mean = linear
        if self.explained:
            between = self.correlation + (1 - self.correlation) * np.eye(3)
            weights = np.array([1, -1, 0]) if self.opposite else WEIGHTS
            variance = self.over_time(bins)[WINDOW, WINDOW].mean() * weights @ between @ weights
            signal = noise[:, WINDOW, :3].mean(axis=1) @ weights / np.sqrt(variance)
            mean = linear + np.sqrt(self.explained) * signal
            error = np.sqrt(self.explained) * signal + np.sqrt(1 - self.explained) * error
        linear = linear + self.batches * (np.arange(n) % 2)
        outcomes = {
            "normal": lambda: linear + error,
            "skewed": lambda: linear + np.exp(error),
            "unequal": lambda: linear + error * np.exp(0.4 * logs[:, :, 0].mean(axis=1)),
            "binary": lambda: rng.binomial(1, expit(linear - 1.5)),
            "count": lambda: rng.poisson(np.exp(linear) * rng.gamma(2, 0.5, n)),
        }
        columns = {"id": range(n), "y": outcomes[self.outcome](), "sex": sex, "z": z, "mean": mean}
        return pd.DataFrame(columns).assign(weight=np.exp(0.7 * rng.standard_normal(n))), logs

    def table(self, rng):
        people, logs = self.draw(rng, 1)
        values = np.exp(np.maximum(logs[:, 0], ndtri(self.floor)))
        table = pd.concat([people, pd.DataFrame(values, columns=self.names)], axis=1)
        if self.batches:
            limits = pd.Series(np.exp(batch_limits(people["id"])))
            table["x1"] = (
                table["x1"].astype(str).mask(table["x1"] < limits, limits.map("<{}".format))
            )
        return table

    def cohort(self, rng):
        people, logs = self.draw(rng, BINS)
        readings = np.ones((self.subjects, BINS), int)
        if self.visits == "dropout":  # those with high outcomes leave sooner
            rank = (people["y"] + rng.standard_normal(self.subjects)).rank(pct=True).to_numpy()
            readings *= np.arange(BINS) < BINS * (1.3 - rank[:, None])
        elif self.visits == "irregular":  # subjects enter and leave, with 0 to 5 readings a bin
            first, last = rng.uniform([-4, 20], [12, 36], (self.subjects, 2)).T[:, :, None]
            inside = (first <= np.arange(BINS)) & (np.arange(BINS) <= last)
            readings = inside * rng.binomial(5, 0.3, readings.shape)
        who, when = np.divmod(np.repeat(np.arange(readings.size), readings.ravel()), BINS)
        values, times = logs[who, when], when
        if self.visits == "irregular":
            values = values + 0.3 * rng.standard_normal(values.shape)
            times = when + rng.random(when.size)
        visits = pd.DataFrame(values, columns=self.names).assign(id=who, time=times)
        visits["limit"] = batch_limits(who)
        cohort = lc.Cohort.from_long(visits, "id", "time", self.names, people)
        if self.batches:
            cohort = cohort.with_detection_limits({"x1": "limit"})
        if self.floor:
            cohort = cohort.with_detection_limits(dict.fromkeys(self.names, ndtri(self.floor)))
        return cohort.bin_times(1) if self.visits == "irregular" else cohort


def batch_limits(ids):
    return ndtri(np.where(ids % 2, 0.7, 0.05))


def replicates(label, count):
    """A generator for each data set's draws, and a seed for its fit. Each label has its own."""
    for rng in np.random.default_rng(list(label.encode())).spawn(count):
        yield rng, int(rng.integers(2**31))


def mean_scores(model, label, count, make, score):
    """Over the data sets that `make(rng)` draws."""
    streams = {seed: rng for rng, seed in replicates(label, count)}

    def simulate(seed):
        return SimpleNamespace(data=make(deepcopy(streams[seed])))

    return means(study(model, simulate, streams, lambda fit, _: score(fit)))


def means(scores):
    return scores.drop(columns=["model", "seed"]).mean().round(4).to_dict()
