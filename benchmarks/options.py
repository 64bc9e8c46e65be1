"""The CPU time of a converged fit with each option, against the plain fit of the same data."""

import numpy as np
from analyses import with_gaps
from timing import cpu_timed, header, row

import lifecourse as lc

FORMULA = "glucose ~ sex + age + bmi_z"
SEEDS = (1, 2, 3)


def measure(model, cohort):
    """The mean over seeds, because the number of draws needed varies."""
    model.fit(cohort, seed=0, draws=8, progress=False)  # compile
    runs = [cpu_timed(model.fit, cohort, seed=seed, cores=1, progress=False) for seed in SEEDS]
    return np.mean([seconds for _, seconds in runs]), all(fit.converged for fit, _ in runs)


def main(arguments):
    table = lc.simulate.birth_cohort(seed=7).table
    table["high"] = table["glucose"] > table["glucose"].median()
    table["clinic"] = np.arange(len(table)) % 15
    rng, level = np.random.default_rng(7), (table["glucose"] - table["glucose"].mean()) / 12
    table["visits"], onset = rng.poisson(2 * np.exp(level)), rng.exponential(np.exp(-level))
    table["exit"], table["ill"] = np.minimum(onset, 1), onset < 1
    table["weight"] = rng.uniform(1, 3, len(table))
    cohort = lc.Cohort.from_wide(table, "{exposure}_t{time}")
    limits = {name: table[f"{name}_t1"].quantile(0.4) for name in ("mep", "bpa")}
    options = {
        "groups": {"groups": {"DBP": ["mbp", "mcpp"]}},
        "a factor as modifier": {"modifiers": ["sex"]},
        "a number as modifier": {"modifiers": ["age"]},
        "interaction_rank=2": {"interaction_rank": 2},
        "interaction_rank=3": {"interaction_rank": 3},
        "ar1": {"time_correlation": "ar1"},
        "unstructured": {"time_correlation": "unstructured"},
        "noise_correlation": {"noise_correlation": "compound"},
        "time_splines": {"time_splines": 2},
        "student": {"family": "student"},
        "cluster": {"cluster": "clinic"},
        "survey": {"case_weights": "weight", "psu": "clinic"},
    }
    cases = {name: (lc.LowFR(FORMULA, **each), cohort) for name, each in options.items()}
    cases["binary"] = lc.LowFR(FORMULA.replace("glucose", "high")), cohort
    cases["count"] = lc.LowFR(FORMULA.replace("glucose", "visits"), family="count"), cohort
    cases["survival"] = lc.LowFR(FORMULA.replace("glucose", "Surv(exit, ill)")), cohort
    cases["non-detects"] = lc.LowFR(FORMULA), cohort.with_detection_limits(limits)
    gappy = with_gaps(lambda: table, 0.4)()
    cases["40% gaps"] = lc.LowFR(FORMULA), lc.Cohort.from_wide(gappy, "{exposure}_t{time}")
    for prior in ("low-rank", "correlated", "horseshoe", "normal"):
        cases[f"QuadraticRegression, {prior}"] = (
            lc.QuadraticRegression(FORMULA, prior=prior),
            cohort,
        )

    plain, _ = measure(lc.LowFR(FORMULA), cohort)
    header("Option", f"CPU time, over the plain fit's {plain:.1f} s")
    for name in filter(arguments.wants, cases):
        seconds, converged = measure(*cases[name])
        row(name + " (not converged)" * (not converged), f"{seconds / plain:.1f}")
