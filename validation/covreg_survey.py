"""Coverage under informative, clustered sampling, where the unweighted fit is biased."""

from dataclasses import replace

import numpy as np
import pandas as pd
from common import covers, parser
from scipy.special import expit

import lifecourse as lc

OUTCOMES, KEYS = ["log(acr)", "dbp", "log(glucose)"], ["sex", "age_group", "region"]
PSU_SDS = pd.Series([0.15, 2.5, 0.025], OUTCOMES)  # about 5% of each variance
SCREENED = 200  # people in a PSU, of whom about a quarter are sampled


def survey(seed, strata):
    """Two PSUs a stratum. High ACR, extreme pressure and the west are oversampled."""
    made = lc.simulate.heterogeneous_groups(2 * strata * SCREENED, seed=seed)
    table, rng = made.table, np.random.default_rng([seed, 1])
    psu = np.arange(len(table)) // SCREENED
    shifts = (rng.normal(size=(2 * strata, 3)) * PSU_SDS.to_numpy())[psu].T
    table["acr"] *= np.exp(shifts[0])
    table["dbp"] += shifts[1]
    table["glucose"] *= np.exp(shifts[2])
    odds = 0.8 * (np.log(table["acr"]) - 2.2) + 0.04 * (table["dbp"] - 74).abs() - 2.2
    chance = 0.05 + 0.9 * expit(odds + (table["region"] == "west"))
    table = table.assign(weight=1 / chance, stratum=psu // 2, psu=psu % 2)
    return table[rng.random(len(table)) < chance], with_psus(**made.truth)


def with_psus(means, variances, correlations):
    """The population's moments, of which the PSUs' variance is a part."""
    total = variances["truth"] + variances["outcome"].map(PSU_SDS**2)
    kept = np.sqrt(variances["truth"] / total).to_numpy().reshape(-1, 3)
    first, second = np.triu_indices(3, 1)
    shrunk = correlations["truth"] * (kept[:, first] * kept[:, second]).ravel()
    return {
        "means": means,
        "variances": variances.assign(truth=total),
        "correlations": correlations.assign(truth=shrunk),
    }


def scores(model, seed, strata):
    table, truths = survey(seed, strata)
    short = {"chains": 2, "draws": 150, "tune": 40} if model.method == "bayes" else {}
    fit, row = model.fit(table, seed=seed, cores=1, progress=False, **short), {}
    for name, truth in truths.items():
        found = fit.table(name).merge(truth)
        row[name] = covers(found, found["truth"]).mean()
        row[f"{name}, error over SD"] = np.sqrt(
            (((found["estimate"] - found["truth"]) / found["sd"]) ** 2).mean()
        )
    return row | {"subjects": len(table)}


if __name__ == "__main__":
    command = parser(__doc__, shared=False)
    command.add_argument("--replicates", type=int, default=60)
    command.add_argument("--first-seed", type=int, default=0)
    command.add_argument("--method", default="bayes")
    command.add_argument("--strata", type=int, default=15)
    given = command.parse_args()
    plain = lc.CovarianceRegression(OUTCOMES, " + ".join(KEYS), method=given.method)
    seeds = range(given.first_seed, given.first_seed + given.replicates)
    designed = replace(plain, case_weights="weight", strata="stratum", psu="psu")
    for name, model, some in (("design", designed, seeds), ("unweighted", plain, seeds[:10])):
        found = pd.DataFrame([scores(model, seed, given.strata) for seed in some])
        print(name, found.agg(["mean", "sem"]).round(3).T, sep="\n", flush=True)
