"""LaggedWQS and ReverseDLM with a planted window: power, bands, weights and predictions."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from common import covers, parser, run_all
from wqs_scenarios import BINS, FORMULA, WEIGHTS, WINDOW, Scenario, replicates

import lifecourse as lc
from lifecourse.methods.wqs.curves.smoothing import chosen_bandwidth, gaussian_kernel
from lifecourse.methods.wqs.weights import CONTRIBUTIONS, mean_weights

NEW = 100  # subjects to predict
PERSISTENT = Scenario(explained=0.09)
OPPOSITE = Scenario(300, explained=0.2, opposite=True, correlation=0.8)
CASES = {
    "autocorrelated": (lc.LaggedWQS, PERSISTENT),
    "independent": (lc.LaggedWQS, replace(PERSISTENT, autocorrelated=False)),
    "one direction": (lc.LaggedWQS, replace(PERSISTENT, options={"direction": "positive"})),
    "strong": (lc.LaggedWQS, Scenario(400, explained=0.4)),
    "opposite": (lc.LaggedWQS, OPPOSITE),
    "reverse": (lc.ReverseDLM, PERSISTENT),
}


@cache
def population(label):
    """The slopes on y of each exposure's deciles and standardised log, as times by exposures.

    Also the deciles' covariance given the covariates, which is the same at every time.
    """
    people, logs = replace(CASES[label][1], subjects=100_000).draw(np.random.default_rng(0), BINS)
    design = people.assign(one=1)[["y", "sex", "z", "one"]].to_numpy(float)
    reading = np.linalg.pinv(design)[0]
    deciles = np.searchsorted(np.quantile(logs[:, 0], np.arange(1, 10) / 10), logs)
    left = deciles[:, 0] - design[:, 1:] @ np.linalg.lstsq(design[:, 1:], deciles[:, 0])[0]
    slopes = np.tensordot(reading, deciles, 1), np.tensordot(reading, logs, 1) / logs.std()
    return *slopes, np.cov(left.T)


def true_curves(fit, label):
    """The smoothed slope, in new subjects, of each exposure or of the index that was fitted."""
    deciles, logs, covariance = population(label)
    slopes = logs.T
    if isinstance(fit.model, lc.LaggedWQS):
        weights = mean_weights(fit.arrays[CONTRIBUTIONS])
        opposed = fit.arrays["opposed"] > 0
        for place in map(tuple, np.argwhere(opposed.any(axis=2))):
            held = opposed[place]
            shared = covariance[held] @ weights[place]
            weights[place][held] -= np.linalg.solve(covariance[np.ix_(held, held)], shared)
        slopes = np.einsum("tdj,tj->dt", weights, deciles)
    times = np.arange(BINS, dtype=float)
    kernel = gaussian_kernel(times, chosen_bandwidth("auto", times))
    return fit.facts["outcome_sd"] * (slopes @ kernel / kernel.sum(axis=0)).ravel()


def replicate(label, rng, seed):
    model, scenario = CASES[label]
    everyone = replace(scenario, subjects=scenario.subjects + NEW).cohort(rng)
    new = np.arange(len(everyone)) < NEW
    fit = model(FORMULA, **{"permutations": 39} | scenario.options).fit(
        everyone.take(~new), seed=seed, cores=1, progress=False
    )
    curve, truth = fit.curve(), true_curves(fit, label)
    signs = np.sign(curve["estimate"]).where(curve["p_value"] <= 0.05).to_numpy().reshape(-1, BINS)
    predicted = fit.predict(everyone.take(new))
    scores = {
        "positive": (signs[:, WINDOW] > 0).any(),
        "negative": (signs[:, WINDOW] < 0).any(),
        "band": not ((truth < curve["band_lower"]) | (curve["band_upper"] < truth)).any(),
        "pointwise": covers(curve, truth)[curve["estimate"].notna()].mean(),
        "predictions": covers(predicted, everyone.subjects.numbers("mean")[new]).mean(),
        "their width": (predicted["upper"] - predicted["lower"]).mean(),
    }
    if model is lc.LaggedWQS:
        shares = dict(zip(scenario.names, [1] if scenario.opposite else WEIGHTS, strict=False))
        for name, table in {"window": fit.window_weights(), "time": fit.weights()}.items():
            table = table[table["direction"] == "positive"]
            if name == "time":
                table = table[table["time"].isin(np.flatnonzero(signs[0] > 0))]
            weights = np.array([shares.get(exposure, 0.0) for exposure in table["exposure"]])
            held = pd.Series(covers(table, weights), dtype=float)
            scores[f"{name} weights"] = held[weights > 0].mean()
            scores[f"{name} zeros"] = held[weights == 0].mean()
    return scores


if __name__ == "__main__":
    command = parser(__doc__, shared=False)
    command.add_argument("--replicates", type=int, default=250)
    command.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    command.add_argument("--stream", default="", help="any text, for other random numbers")
    arguments = command.parse_args()
    for label in arguments.cases:
        streams = replicates(f"over time, {label}{arguments.stream}", arguments.replicates)
        rows = run_all(replicate, [(label, *each) for each in streams])
        print(label, rows.astype(float).mean().round(3).to_dict(), flush=True)
