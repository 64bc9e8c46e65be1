"""Coverage and null rejections after imputing, with effects planted on real exposures.

Two confounders, a skewed number and a factor, go missing more often at high outcomes and
exposures, which biases the complete cases.
"""

import time

import numpy as np
import pandas as pd
from common import SHORT, covers, parser
from scipy.special import expit

import lifecourse as lc

EXPOSURES = ["LBX074LA", "LBXD03LA", "LBXF04LA", "LBX180LA"]
EFFECTS = np.array([0.3, 0, -0.2, 0])  # per SD
RIGHT = "log(bmi) + smoking + male"
SURVEY = {"case_weights": "weight", "strata": "stratum", "psu": "psu"}
LEFT = {"survival": "Surv(years, y) ~ ", "count": "y ~ offset(log(years)) + "}


def simulate(real, rng, kind, effects, n=600):
    """The whole table, and the one with gaps in `bmi` and `smoking`."""
    x = real[rng.integers(len(real), size=n)]
    groups, male = np.arange(n) // (3 if kind == "cluster" else 15), rng.integers(2, size=n)
    shared = rng.normal(size=(2, n))[:, groups] * (kind in ("cluster", "survey"))
    size = 0.5 * x[:, 0] - 0.3 * x[:, 1] + 0.4 * shared[0] + 0.8 * rng.normal(size=n)
    smoking = (np.outer(x[:, 3] + size / 2, [0, 0.6, -0.6]) + rng.gumbel(size=(n, 3))).argmax(1)
    linear = x @ effects + 0.6 * size + np.array([0, 0.7, -0.4])[smoking] + 0.2 * male
    years = rng.uniform(0.5, 2, n)
    if kind == "binary":
        y = rng.random(n) < expit(linear)
    elif kind == "count":
        y = rng.poisson(years * np.exp(linear))
    elif kind == "survival":
        waits = rng.exponential(2 * np.exp(-linear))
        y, years = waits < years, np.minimum(waits, years)
    else:
        y = linear + 0.5 * shared[1] + rng.normal(size=n)
    high = np.sign(y - np.mean(y))
    gaps = rng.random((2, n)) < expit(-1.7 + np.array([[0.9], [0.5]]) * high * x[:, 1] + 0.5 * high)
    whole = pd.DataFrame(x, columns=EXPOSURES).assign(
        y=y * 1,
        years=years,
        male=male,
        bmi=np.exp(3.3 + 0.25 * size),
        smoking=np.array(["never", "now", "once"])[smoking],
        weight=np.exp(0.4 * male + 0.4 * rng.normal(size=n)),
        psu=groups,
        stratum=groups // 2,
    )
    return whole, whole.assign(
        bmi=whole["bmi"].mask(gaps[0]), smoking=whole["smoking"].mask(gaps[1])
    )


def regression(kind):
    design = {"survey": SURVEY, "cluster": {"cluster": "psu"}}.get(kind, {})
    model = lc.ExposureRegression(LEFT.get(kind, "y ~ ") + RIGHT, EXPOSURES, mutual=True, **design)
    return model, EFFECTS, lambda fit: fit.effects(per="unit")


def case(name):
    """The model, the true effects, and the table that estimates them."""
    if name == "wqs":
        model = lc.WQS(f"y ~ {RIGHT}", EXPOSURES, permutations=99, resamples=20)
        return model, 0 * EFFECTS, lambda fit: fit.mixture_effect()
    if name == "quadratic":
        model = lc.QuadraticRegression(f"y ~ {RIGHT}")
        return model, EFFECTS, lambda fit: fit.cumulative_effects(per="unit")
    return regression(name)


def scores(name, table, effects):
    if name == "wqs":
        return {"null rejections": (table["p_value"] <= 0.05).any()}
    covered, real = covers(table, effects), effects != 0
    bias = (table["estimate"] - effects).to_numpy()
    return {
        "coverage": covered[real].mean(),
        "null rejections": 1 - covered[~real].mean(),
        "bias": bias[1],
    }


if __name__ == "__main__":
    options = parser(__doc__)
    cases = ["gaussian", "binary", "count", "survival", "cluster", "survey", "wqs", "quadratic"]
    options.add_argument("--cases", nargs="+", default=cases, choices=cases)
    options.add_argument("--replicates", type=int, default=200)
    options.add_argument("--imputations", type=int, default=5)
    options.add_argument("--seed", type=int, default=1)
    given = options.parse_args()
    real = np.log(
        pd.read_csv(given.shared / "data/nhanes_pops/nhanes_pops.csv")[EXPOSURES].dropna()
    )
    real = ((real - real.mean()) / real.std()).to_numpy()
    for name in given.cases:
        (model, effects, estimates), rows, start = case(name), [], time.process_time()
        sampled = name == "quadratic"
        running = SHORT | {"draws": 150} if sampled else {"cores": 1, "progress": False}
        for seed in range(given.replicates):
            tables = simulate(real, np.random.default_rng([given.seed, seed]), name, effects)
            whole, data = (lc.Cohort.from_table(t, EXPOSURES) if sampled else t for t in tables)
            pooled = lc.fit_imputed(model, data, given.imputations, seed=seed, **running)
            fits = {"imputed": pooled, "complete cases": model.fit(data, seed=seed, **running)}
            fits["before the gaps"] = model.fit(whole, seed=seed, **running)
            rows += [{"fit": k, **scores(name, estimates(fit), effects)} for k, fit in fits.items()]
        print(f"{name}: {given.replicates} replicates, {time.process_time() - start:.0f} CPU s")
        print(pd.DataFrame(rows).groupby("fit").agg(["mean", "sem"]).round(3), flush=True)
