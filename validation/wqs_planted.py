"""WQS with planted effects: each direction's test, and the intervals of weights and predictions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from common import covers, parser, run_all
from scipy.special import expit
from wqs_scenarios import replicates

import lifecourse as lc

NEW = 100  # subjects to predict
PHTHALATES = "^(mbzp|mecpp|mehhp|mehp|meohp|mep|mibp|mnbp|ohminp|oxominp)_t1"


@dataclass(frozen=True)
class Case:
    pool: str
    truth: str
    effect: float  # of each direction, per quartile
    subjects: int = 300
    family: str = "gaussian"
    sampled: bool = False  # those with a high first exposure are drawn more often, and weighted


CASES = [
    Case("correlated 0.4", "three", 0.25),
    Case("correlated 0.4", "three", 0.6),
    Case("correlated 0.4", "three", 0.8, family="binary"),
    Case("correlated 0.4", "three", 0.3, family="count"),
    Case("correlated 0.4", "three", 0.6, sampled=True),
    Case("correlated 0.4", "three each way", 0.5),
    Case("correlated 0.4", "three each way", 0.3),
    Case("independent", "three", 0.6),
    Case("pollutants", "three", 0.4),
    Case("pollutants", "all", 0.4),
    Case("pollutants", "three each way", 0.5),
    Case("pollutants", "closest pair", 0.8, 800),
    Case("pollutants", "none", 0),
    Case("phthalates", "three", 0.5),
    Case("phthalates", "three", 1.5, 1000),
    Case("phthalates", "three each way", 0.5),
    Case("phthalates", "closest pair", 1.5, 500, "binary"),
    Case("phthalates", "none", 0),
    Case("three at 0.9", "closest pair", 0.5),
    Case("three at 0.9", "one", 0.5),
    Case("three at 0.9", "none", 0),
]


def pools(shared):
    """Tables of exposures to draw subjects from."""
    rng = np.random.default_rng(0)

    def normal(exposures, correlation):
        common, own = rng.standard_normal((20_000, 1)), rng.standard_normal((20_000, exposures))
        return np.sqrt(correlation) * common + np.sqrt(1 - correlation) * own

    pops = pd.read_csv(shared / "data/nhanes_pops/nhanes_pops.csv")
    helix = pd.read_csv(shared / "data/helix_exposome/helix_exposome.csv.gz")
    return {
        "correlated 0.4": normal(10, 0.4),
        "independent": normal(30, 0),
        "three at 0.9": normal(3, 0.9),
        "pollutants": pops.filter(regex="LA$").dropna().to_numpy(),
        "phthalates": helix.filter(regex=PHTHALATES).to_numpy(),
    }


def planted(truth, scores, rng):
    """Each exposure's weight, signed by its direction."""
    signed, order = np.zeros(scores.shape[1]), rng.permutation(scores.shape[1])
    if truth == "closest pair":
        pair = np.unravel_index(np.triu(np.corrcoef(scores.T), 1).argmax(), (signed.size,) * 2)
        signed[list(pair)] = 1, -1
        return signed
    shares = {
        "none": [],
        "one": [1],
        "three": [0.5, 0.3, 0.2],
        "three each way": [0.5, 0.3, 0.2, -0.5, -0.3, -0.2],
        "all": [1 / signed.size] * signed.size,
    }[truth]
    signed[order[: len(shares)]] = shares
    return signed


def draw(case, pool, rng):
    """A table whose last rows are new subjects, their true means, and the signed weights."""
    scores = (pool[:, :, None] > np.quantile(pool, [0.25, 0.5, 0.75], axis=0).T).sum(axis=2)
    signed, size = planted(case.truth, scores, rng), case.subjects + NEW
    chance = 1 + 4.0 * case.sampled * (scores[:, 0] > 1)
    rows = rng.choice(len(pool), size, replace=False, p=chance / chance.sum())
    z = rng.standard_normal(size)
    linear = case.effect * (scores[rows] - 1.5) @ signed + 0.3 * z
    mean = {"gaussian": linear, "binary": expit(linear), "count": np.exp(linear)}[case.family]
    sampler = {"gaussian": rng.normal, "binary": lambda p: rng.binomial(1, p), "count": rng.poisson}
    table = pd.DataFrame(pool[rows]).add_prefix("x")
    return table.assign(y=sampler[case.family](mean), z=z, w=1 / chance[rows]), mean, signed


def replicate(case, pool, rng, seed):
    table, mean, signed = draw(case, pool, rng)
    names, options = list(table)[: signed.size], {"case_weights": "w"} if case.sampled else {}
    model = lc.WQS("y ~ z", names, family=case.family, permutations=39, **options)
    fit = model.fit(table[:-NEW], seed=seed, cores=1, progress=False)
    effects, weights, predicted = fit.mixture_effect(), fit.weights(), fit.predict(table[-NEW:])
    clear, real = effects["p_value"].to_numpy() <= 0.05, np.array([signed.max(), -signed.min()]) > 0
    sign = np.where(weights["direction"] == "positive", 1, -1)
    truth = np.maximum(sign * weights["exposure"].map(dict(zip(names, signed, strict=True))), 0)
    read = weights["direction"].isin(effects["direction"][clear & real])
    held = pd.Series(covers(weights, truth))
    return {
        "power": pd.Series(clear[real]).mean(),
        "false": clear[~real].any() if not real.all() else np.nan,
        "estimate": (effects["estimate"] * [1, -1])[real].mean(),
        "effect": pd.Series(covers(effects, case.effect * np.array([1, -1]))[real]).mean(),
        "its width": (effects["upper"] - effects["lower"])[real].mean(),
        "weights": held[read & (truth > 0)].mean(),
        "zeros": held[read & (truth == 0)].mean(),
        "weights' width": (weights["upper"] - weights["lower"])[read].mean(),
        "predictions": covers(predicted, mean[-NEW:]).mean(),
        "their width": (predicted["upper"] - predicted["lower"]).mean(),
        "their error": np.sqrt(((predicted["estimate"] - mean[-NEW:]) ** 2).mean()),
    }


if __name__ == "__main__":
    command = parser(__doc__)
    command.add_argument("--replicates", type=int, default=150)
    command.add_argument("--only", default="", help="cases whose descriptions hold this text")
    command.add_argument("--stream", default="", help="any text, for other random numbers")
    arguments = command.parse_args()
    exposures = pools(arguments.shared)
    for case in (case for case in CASES if arguments.only in str(case)):
        streams = replicates(f"{arguments.stream}{case}", arguments.replicates)
        rows = run_all(replicate, [(case, exposures[case.pool], *each) for each in streams])
        print(
            *vars(case).values(), rows.astype(float).mean().dropna().round(3).to_dict(), flush=True
        )
