"""BASOFR on simulated data: error and coverage on the paper's curves, and windows in noise."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from common import PATTERN, covers, parser, study

import lifecourse as lc

BRIEF = {"chains": 1, "draws": 400, "tune": 60, "cores": 1}
FIRST_SEED = 1001
PRIORS = ("dynamic-horseshoe", "p-spline", "local-p-spline")
SIZES = ((50, 10), (100, 7), (500, 5), (10_000, 0.5))
WEEKS = {"times": 37, "subjects": 1000}
SETTINGS = {
    "50 subjects": ({"subjects": 50, "times": 37}, {}),
    "own spans, which affect y; gaps": (WEEKS | {"spans": True, "missing": 0.2}, {}),
    "five exposures": (WEEKS | {"exposures": 5}, {}),
    "two subgroups": (WEEKS, {"modifier": "group"}),
}


def errors(fit, simulation):
    curve, truth = fit.curve(), simulation.truth["curve"]["truth"]
    return {
        "rmse": np.sqrt(np.mean((curve["estimate"] - truth) ** 2)),
        "width": np.mean(curve["upper"] - curve["lower"]),
        "coverage": covers(curve, truth).mean(),
        "band": truth.between(curve["band_lower"], curve["band_upper"]).all(),
    }


def signs(fit, simulation):
    curve, truth = fit.curve(), np.sign(simulation.truth["curve"]["truth"])
    by_intervals = (curve["lower"] > 0) * 1 - (curve["upper"] < 0)
    return errors(fit, simulation) | {
        "decision analysis": np.mean(np.sign(curve["step"]) == truth),
        "intervals": np.mean(by_intervals == truth),
    }


def windows(fit, _):
    return {"any window": len(fit.windows()) > 0}


def in_setting(shape, seed):
    simulation = lc.simulate.exposure_histories("none", **shape, seed=seed)
    table = simulation.table.assign(group=lambda table: table["id"] % 2)
    if "span_end" in table:
        table["y"] += 0.5 * table["y"].std() * (table["span_end"] - 33) / 2
    return replace(simulation, data=lc.Cohort.from_wide(table, PATTERN))


NOISE = {
    name: (lc.BASOFR("y ~ factor(group)", **options), partial(in_setting, shape))
    for name, (shape, options) in SETTINGS.items()
}
histories = partial(partial, lc.simulate.exposure_histories)
RIVALS = {prior: lc.BASOFR("y ~ 1", prior=prior, integration="trapezoid") for prior in PRIORS}
BOTH = {"default": lc.BASOFR("y ~ 1"), "horseshoe": RIVALS["dynamic-horseshoe"]}
# Each study's cases (models and their data), its score, and its replicates.
STUDIES = {
    "peaks": ({n: (BOTH, histories("peaks", n, snr=snr)) for n, snr in SIZES}, errors, 100),
    "rivals": ({n: (RIVALS, histories("peaks", n, snr=snr)) for n, snr in SIZES}, errors, 50),
    "steps": ({100_000: (BOTH, histories("steps", 100_000, snr=0.05))}, signs, 10),
    "noise": (NOISE, windows, 80),
}

if __name__ == "__main__":
    options = parser(__doc__, shared=False)
    options.add_argument("study", choices=STUDIES)
    options.add_argument("--replicates", type=int)
    arguments = options.parse_args()
    cases, score, replicates = STUDIES[arguments.study]
    seeds = range(FIRST_SEED, FIRST_SEED + (arguments.replicates or replicates))
    rows = pd.concat(
        {name: study(*case, seeds, score, **BRIEF) for name, case in cases.items()}, names=["case"]
    )
    summary = rows.drop(columns="seed").groupby(["case", "model"], sort=False).agg(["mean", "sem"])
    print(summary.round(4).to_string())
