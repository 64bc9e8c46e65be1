"""The CPU time of a converged fit with each option, against the plain fit of the same data."""

import time

import numpy as np

import lifecourse as lc

FORMULA = "glucose ~ sex + age + bmi_z"
SEEDS = (1, 2, 3)


def measure(model, cohort):
    """The mean over seeds, because the number of draws needed varies."""
    start = time.process_time()
    fits = [model.fit(cohort, seed=seed, progress=False) for seed in SEEDS]
    return (time.process_time() - start) / len(SEEDS), all(fit.converged for fit in fits)


def main():
    table = lc.simulate.birth_cohort(seed=7).table
    table["high"] = table["glucose"] > table["glucose"].median()
    table["clinic"] = np.arange(len(table)) % 15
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
    }
    cases = {name: (lc.LowFR(FORMULA, **each), cohort) for name, each in options.items()}
    cases["binary"] = lc.LowFR(FORMULA.replace("glucose", "high")), cohort
    cases["non-detects"] = lc.LowFR(FORMULA), cohort.with_detection_limits(limits)
    for prior in ("low-rank", "correlated", "horseshoe", "normal"):
        cases[f"QuadraticRegression, {prior}"] = (
            lc.QuadraticRegression(FORMULA, prior=prior),
            cohort,
        )

    lc.LowFR(FORMULA).fit(cohort, seed=0, progress=False)  # compile
    plain, _ = measure(lc.LowFR(FORMULA), cohort)
    print(f"{'plain':34}{plain:6.1f} s")
    for name, case in cases.items():
        seconds, converged = measure(*case)
        print(
            f"{name:34}{seconds:6.1f} s{seconds / plain:6.2f} x  converged: {converged}", flush=True
        )


if __name__ == "__main__":
    main()
