"""BASOFR on simulated data: error and coverage, windows found, and windows in noise."""

import numpy as np
import pandas as pd
from common import covers, parser, run_all

import lifecourse as lc

BRIEF = {"chains": 2, "draws": 250, "tune": 50, "cores": 1, "progress": False}
PRIORS = ("dynamic-horseshoe", "p-spline", "local-p-spline")
SIZES = ((50, 10), (100, 7), (500, 5), (10_000, 0.5))
WEEKS = {"times": 37, "subjects": 1000}
SETTINGS = {
    "the paper's exposures": ({}, {}),
    "50 subjects": ({"subjects": 50, "times": 37}, {}),
    "own spans, which affect y; gaps": (WEEKS | {"spans": True, "missing": 0.2}, {}),
    "binary": (WEEKS | {"subjects": 500, "binary": True}, {}),
    "five exposures": (WEEKS | {"exposures": 5}, {}),
    "two subgroups": (WEEKS, {"modifier": "group"}),
}


def peaks(subjects, snr, prior, seed):
    simulation = lc.simulate.exposure_histories("peaks", subjects, snr=snr, seed=seed)
    curve = lc.BASOFR("y ~ 1", prior=prior).fit(simulation.data, seed=seed, **BRIEF).curve()
    truth = simulation.truth["curve"]["truth"]
    return {
        "subjects": subjects,
        "prior": prior,
        "rmse": np.sqrt(np.mean((curve["estimate"] - truth) ** 2)),
        "width": np.mean(curve["upper"] - curve["lower"]),
        "coverage": covers(curve, truth).mean(),
        "band": truth.between(curve["band_lower"], curve["band_upper"]).all(),
    }


def steps(published, seed):
    simulation = lc.simulate.exposure_histories("steps", 100_000, snr=0.05, seed=seed)
    model = (lc.BASOFR.published if published else lc.BASOFR)("y ~ 1")
    curve = model.fit(simulation.data, seed=seed, **BRIEF).curve()
    signs = np.sign(simulation.truth["curve"]["truth"])
    by_intervals = (curve["lower"] > 0) * 1 - (curve["upper"] < 0)
    return {
        "published": published,
        "decision analysis": np.mean(np.sign(curve["step"]) == signs),
        "intervals": np.mean(by_intervals == signs),
    }


def windows(setting, curve, seed):
    shape, options = SETTINGS[setting]
    simulation = lc.simulate.exposure_histories(curve, **shape, snr=0.3, seed=seed)
    table, formula = simulation.table.assign(group=lambda t: t["id"] % 2), "y ~ factor(group)"
    if "span_end" in table:
        table["y"] += 0.5 * table["y"].std() * (table["span_end"] - 33) / 2
    cohort = lc.Cohort.from_wide(table, "{exposure}_t{time}")
    fit = lc.BASOFR(formula, **options).fit(cohort, seed=seed, **BRIEF)
    found = fit.curve().merge(simulation.truth["curve"])
    real = found["truth"] != 0
    return {
        "setting": setting,
        "any window": (found["step"] != 0).any(),
        "true times found": (found["step"] < 0)[real].mean(),
        "other times flagged": (found["step"] != 0)[~real].mean(),
        "coverage": covers(found, found["truth"]).mean(),
    }


STUDIES = {
    "peaks": (
        peaks,
        [(*size, prior) for size in SIZES for prior in PRIORS],
        50,
        ["subjects", "prior"],
    ),
    "steps": (steps, [(False,), (True,)], 20, "published"),
    "noise": (windows, [(setting, "none") for setting in SETTINGS], 400, "setting"),
    "window": (windows, [(setting, "window") for setting in SETTINGS], 40, "setting"),
}

if __name__ == "__main__":
    options = parser(__doc__, shared=False)
    options.add_argument("study", choices=STUDIES)
    options.add_argument("--replicates", type=int)
    options.add_argument("--first-seed", type=int, default=1)
    arguments = options.parse_args()
    function, cases, replicates, keys = STUDIES[arguments.study]
    seeds = arguments.first_seed + np.arange(arguments.replicates or replicates)
    rows = run_all(function, [(*case, int(seed)) for case in cases for seed in seeds])
    with pd.option_context("display.width", 200, "display.max_columns", None):
        print(rows.groupby(keys, sort=False).agg(["mean", "sem"]).round(3))
