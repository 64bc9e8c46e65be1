"""BASOFR with each outcome and design, on real exposures with a planted curve.

Each fit's scores are added to a CSV file, from which a run resumes and the table is printed.
"""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from basofr_planted import BOXES, BRIEF, SHAPES, read_exposures, score_curve, score_windows
from common import PATTERN, covers, parser
from scipy.signal import lfilter
from scipy.special import expit

import lifecourse as lc

DRAWS, AGE, SHAPED = 1000, 0.3, [name for name in SHAPES if name != "none"]
SURVEY = {"case_weights": "weight", "strata": "stratum", "psu": "psu"}


def counts(rng, x, linear):
    years = rng.uniform(0.5, 3, len(x))
    means = rng.choice([0.3, 50]) * years * np.exp(linear)
    columns = {"years": years, "y": rng.poisson(rng.gamma(2, means / 2))}
    return lc.BASOFR("y ~ age + offset(log(years))"), columns


def survival(rng, x, linear):
    entry, years = rng.uniform(0, 2, len(x)), rng.uniform(1, 6, len(x))
    onset = np.sqrt(entry**2 + 60 * rng.exponential(np.exp(-linear)))
    columns = {"entry": entry, "exit": np.minimum(onset, entry + years), "y": onset < entry + years}
    return lc.BASOFR("Surv(entry, exit, y) ~ age", follow_up="after"), columns


def clusters(rng, x, linear):
    """Sites whose subjects have like exposures."""
    site = (
        np.argsort(np.argsort(x.mean(axis=1) + rng.normal(0, x.mean(axis=1).std(), len(x)))) // 25
    )
    linear = linear + rng.normal(0, 0.6, len(x))[site]
    y = rng.normal(linear) if rng.random() < 0.5 else rng.random(len(x)) < expit(linear)
    return lc.BASOFR("y ~ age", cluster="site"), {"site": site, "y": y}


def cohort_of(x, **columns):
    table = pd.DataFrame(x, columns=[f"x_t{time}" for time in range(x.shape[1])])
    return lc.Cohort.from_wide(table.assign(**columns), PATTERN)


def plain(outcome):
    def make(rng, x, slopes):
        age = rng.normal(size=len(x))
        model, columns = outcome(rng, x, x @ slopes + AGE * age)
        return model, cohort_of(x, age=age, **columns)

    return make


def preterm(rng, x, slopes):
    """About 11% of births come in the last 13 weeks, and each record stops at the birth."""
    age, weeks = rng.normal(size=len(x)), np.arange(x.shape[1])
    baseline = np.where(weeks >= 24, 0.03 * np.exp(0.33 * (weeks - 36)), 0)
    hazards = baseline * np.exp((x * slopes).cumsum(axis=1) + AGE * age[:, None])
    born = rng.exponential(size=x.shape) < hazards
    last = np.where(born.any(axis=1), born.argmax(axis=1), weeks[-1])
    seen = np.where(weeks > last[:, None], np.nan, x)
    return lc.BASOFR("Surv(last, y) ~ age"), cohort_of(seen, age=age, last=last, y=born.any(axis=1))


def survey(rng, x, slopes, design=SURVEY):
    """Two PSUs in each of 15 strata. Those who are exposed and do badly are sampled more."""
    psu = np.arange(4500) // 150
    ranked = np.argsort(x.mean(axis=1) + rng.normal(0, x.mean(axis=1).std(), len(x)))
    x = x[ranked[rng.normal(rng.uniform(0, len(x), 30)[psu], len(x) / 4).astype(int) % len(x)]]
    age, noise = rng.normal(size=len(x)), rng.normal(rng.normal(0, 0.3, 30)[psu])
    chance = 0.08 + 0.3 * expit(2 * noise * x.mean(axis=1) / x.mean(axis=1).std())
    y, kept = x @ slopes + AGE * age + noise, rng.random(len(x)) < chance
    columns = {"y": y, "age": age, "weight": 1 / chance, "psu": psu, "stratum": psu // 2}
    return lc.BASOFR("y ~ age", **design), cohort_of(x, **columns).take(kept)


def series(rng, x, slopes):
    """Histories laid end to end. Counts also follow something unmeasured, which persists."""
    values, age = x[rng.choice(len(x), 40)].ravel(), rng.normal(size=40 * x.shape[1])
    unmeasured = lfilter([0.05], [1, -0.8], rng.normal(size=values.size))
    linear = np.convolve(values, slopes)[: values.size] + AGE * age + unmeasured
    table = pd.DataFrame({"x": values, "age": age, "y": rng.poisson(40 * np.exp(linear))})
    cohort = lc.Cohort.from_series(table.reset_index(), "index", "x", slopes.size - 1)
    return lc.BASOFR("y ~ age", family="count"), cohort


def gaps(rng, x, slopes, formula="y ~ factor(season) + age"):
    """With twelve seasons. Half miss a stretch of 12 weeks, and all miss some others."""
    first, second = np.linalg.svd(x, full_matrices=False)[0].T[:2]
    season, age = pd.qcut(np.arctan2(first, second), 12, labels=False), rng.normal(size=len(x))
    since = np.arange(x.shape[1]) - rng.integers(-6, 30, (len(x), 1))
    missed = (since >= 0) & (since < 12) & (rng.random((len(x), 1)) < 0.5)
    seen = np.where(missed | (rng.random(x.shape) < 0.15), np.nan, x)
    columns = {"y": rng.normal(x @ slopes + AGE * age), "season": season, "end": x.shape[1] - 1}
    cohort = cohort_of(seen, age=age, **columns).with_spans(end="end")
    return lc.BASOFR(formula), cohort


SETTINGS = {  # with the SDs of the curve's part of the linear predictor
    "counts": (plain(counts), (0.15, 0.3)),
    "survival": (plain(survival), (0.25, 0.5)),
    "preterm": (preterm, (0.4, 0.7)),
    "clusters": (plain(clusters), (0.3, 0.6)),
    "survey": (survey, (0.25, 0.5)),
    "series": (series, (0.03, 0.06)),
    "survey ignored": (lambda *given: survey(*given, design={}), (0.25, 0.5)),
    "gaps": (gaps, (0.5, 1.0)),
    "gaps, no season": (lambda *given: gaps(*given, formula="y ~ age"), (0.5, 1.0)),
}


def score(setting, exposures, null, replicate, seed):
    make, sizes = SETTINGS[setting]
    rng = np.random.default_rng([seed, list(SETTINGS).index(setting), null, replicate])
    x = exposures[("temp", "pm25")[replicate // 16 % 2 if not null else replicate % 2]]
    shape = "none" if null else SHAPED[replicate % 8]
    slopes = 1.0 * SHAPES[shape](np.linspace(0, 1, x.shape[1]), rng.uniform(0.2, 0.8))
    slopes *= sizes[replicate // 8 % 2] / ((x @ slopes).std() or 1)
    model, cohort = make(rng, x, slopes)
    start = time.process_time()
    fit = model.fit(cohort, seed=replicate, draws=DRAWS, **BRIEF)
    seconds, curve = time.process_time() - start, fit.curve(per="unit")
    truth = {"x": slopes[: len(curve)]}
    scores = score_curve(curve, truth) | score_windows(
        fit.windows(per="unit"), truth, shape in BOXES
    )
    scores["total"] = covers(fit.cumulative_effects(per="unit"), truth["x"].sum())[0]
    scores["age"] = covers(fit.covariate_effects().query("term == 'age'"), AGE)[0]
    return {name: float(value) for name, value in scores.items()} | {"seconds": seconds}


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("out", type=Path, help="the CSV file of scores")
    options.add_argument("settings", nargs="*", help=f"to run, of {list(SETTINGS)}")
    options.add_argument("--seed", type=int, default=2027)
    options.add_argument("--planted", type=int, default=288, help="data sets with an effect")
    options.add_argument("--null", type=int, default=100, help="and without")
    arguments = options.parse_args()
    out, keys = arguments.out, ["setting", "null", "replicate"]
    done = set(pd.read_csv(out)[keys].itertuples(index=False, name=None)) if out.exists() else ()
    exposures = read_exposures(arguments.shared)
    for setting in arguments.settings:
        for null, count in enumerate((arguments.planted, arguments.null)):
            for case in ((setting, null, replicate) for replicate in range(count)):
                if case not in done:
                    row = score(setting, exposures, *case[1:], arguments.seed)
                    row = pd.DataFrame([dict(zip(keys, case, strict=True)) | row])
                    row.to_csv(out, mode="a", header=not out.exists(), index=False)
    groups = pd.read_csv(out).groupby(keys[:2], sort=False)
    shown = ["coverage", "with effect", "band", "total", "age", "any window", "found", "seconds"]
    means = groups[shown].mean().assign(effects=groups["effects"].sum() / groups["windows"].sum())
    print(means.assign(n=groups.size()).round(3).to_string())
