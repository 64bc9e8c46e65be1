"""Power and coverage when there is an association."""

from dataclasses import replace
from functools import partial

import numpy as np
from common import covers, parser, study
from wqs_scenarios import BINS, FORMULA, WINDOW, Scenario, mean_scores, means, replicates

import lifecourse as lc
from lifecourse.methods.wqs.curves.smoothing import chosen_bandwidth, gaussian_kernel
from lifecourse.methods.wqs.weights import mean_weights

PERMUTATIONS = 39


def population_slopes(scenario):
    """Of each exposure's deciles, and of its standardised log, on y: times by exposures."""
    people, logs = replace(scenario, subjects=100_000).draw(np.random.default_rng(0), BINS)
    reading = np.linalg.pinv(people.assign(one=1)[["y", "sex", "z", "one"]].to_numpy(float))[0]
    deciles = np.searchsorted(np.quantile(logs[:, 0], np.arange(1, 10) / 10), logs)
    return np.tensordot(reading, deciles, 1), np.tensordot(reading, logs, 1) / logs.std()


def over_time(model, label, scenario, count, permutations=PERMUTATIONS):
    """The band's target is the smoothed slope, in new subjects, of the index that was fitted."""
    deciles, logs = population_slopes(scenario)
    times = np.arange(BINS, dtype=float)
    smoother = gaussian_kernel(times, chosen_bandwidth("auto", times))
    smoother /= smoother.sum(axis=1, keepdims=True)

    def score(fit):
        slopes = logs.T
        if model is lc.LaggedWQS:
            slopes = np.einsum("tdj,tj->dt", mean_weights(fit.arrays["tallies"]), deciles)
        truth = fit.facts["outcome_sd"] * (slopes @ smoother.T).ravel()
        curve = fit.curve()
        found = ((curve["p_value"] <= 0.05) & (curve["estimate"] > 0)).to_numpy().reshape(-1, BINS)
        missed = (truth < curve["band_lower"]) | (curve["band_upper"] < truth)
        held = ~missed.to_numpy().reshape(-1, BINS).any(axis=1)
        return {
            "power": found[:, WINDOW].any(),
            "first band": held[0],
            "second band": held[1],
            "all bands": held.all(),
            "pointwise": covers(curve, truth)[curve["estimate"].notna()].mean(),
        }

    found = mean_scores(
        model(FORMULA, permutations=permutations), label, count, scenario.cohort, score
    )
    print(model.__name__, label, permutations, found, flush=True)


def from_generator(model, label, count, generator, score):
    seeds = [seed + 1 for _, seed in replicates(label, count)]  # the fit's stream is not the data's
    return means(study(model, lambda seed: generator(seed=seed - 1), seeds, score))


def one_time(family, effect, count):
    """The interval's target is the simulation's own effect, with its own weights."""

    def score(fit, made):
        row, weights = fit.mixture_effect().iloc[0], fit.weights().merge(made.truth["weights"])
        return {
            "estimate": row["estimate"],
            "power": row["p_value"] <= 0.05,
            "coverage": row["lower"] <= effect <= row["upper"],
            "weights": covers(weights, weights["truth"])[weights["truth"] > 0].mean(),
        }

    given = {
        "formula": "y ~ sex + age",
        "exposures": [f"x{j}" for j in range(1, 11)],
        "family": family,
    }
    models = {"WQS": lc.WQS(**given, permutations=PERMUTATIONS)}
    models |= {"WQS.published": lc.WQS.published(**given)} if family == "gaussian" else {}
    generator = partial(lc.simulate.mixture, subjects=300, effect=effect, family=family)
    for name, model in models.items():
        found = from_generator(model, f"{family}{effect}", count, generator, score)
        print(name, family, effect, found, flush=True)


def papers_case(case, count):
    """How often there is a negative window around birth, and which exposures lead it."""

    def score(fit, _):
        birth = fit.window_weights().query("direction == 'negative' and start <= 1 and end >= -2")
        leaders = birth["exposure"].tolist()
        return {
            "any window": len(fit.windows()) > 0,
            "around birth": bool(leaders),
            "x4 first": leaders[:1] == ["x4"],
            "x4 and x7 first": set(leaders[:2]) == {"x4", "x7"},
        }

    model = lc.LaggedWQS("y ~ sex + iq + ses", permutations=PERMUTATIONS)
    generator = partial(lc.simulate.lagged_mixture, case)
    print("Case", case, from_generator(model, f"case {case}", count, generator, score), flush=True)


if __name__ == "__main__":
    command = parser(__doc__, shared=False)
    command.add_argument("--replicates", type=int, default=400)
    count = command.parse_args().replicates
    persistent = Scenario(explained=0.09)
    over_time(lc.LaggedWQS, "autocorrelated", persistent, count)
    over_time(lc.LaggedWQS, "autocorrelated", persistent, count, permutations=999)
    over_time(lc.LaggedWQS, "independent", replace(persistent, autocorrelated=False), count)
    over_time(lc.ReverseDLM, "autocorrelated", persistent, count)
    for each in [("gaussian", 0.25), ("gaussian", 0.6), ("binary", 0.8), ("count", 0.3)]:
        one_time(*each, count // 2)
    for case in (1, 2, 3):
        papers_case(case, count // 8)
