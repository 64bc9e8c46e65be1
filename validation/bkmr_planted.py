"""BKMR's intervals, with known surfaces planted on real exposures.

Only the outcome is simulated. Effects that exist are scored apart from those that are zero.
"""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from common import covers, parser
from scipy.special import expit

import lifecourse as lc

FRESH_SEED = 2027  # the priors were chosen on seeds below 24
BRIEF = {"chains": 1, "draws": 300, "tune": 60, "cores": 1, "progress": False}
HELIX = "helix_exposome/helix_exposome.csv.gz"
MIXTURES = {
    "phthalates": (HELIX, r"^(mbzp|mecpp|mehhp|mehp|mep|mibp|mnbp|ohminp)_t2$", False),
    "metals": (HELIX, r"^(cd|co|cs|cu|hg|mn|mo|pb)_t2$", False),
    "dioxins": ("nhanes_pops/nhanes_pops.csv", r"^LBX(074|118|153|180|D05|F03|F04|HXC)LA$", True),
}
# Of standardised exposures in a random order. The last two are not what the prior expects.
TRUTHS = {
    "null": lambda z: 0 * z[0],
    "linear": lambda z: z[0] + 0.6 * z[1],
    "curved": lambda z: np.tanh(1.5 * z[0]) + 0.5 * np.minimum(z[1] + 0.5, 3) ** 2,
    "interacting": lambda z: z[0] + 0.5 * z[1] + 0.7 * np.clip(z[0], -3, 3) * np.clip(z[1], -3, 3),
    "threshold": lambda z: np.maximum(z[0] - 0.3, 0),
    "dense": lambda z: z.sum(axis=0),
}
MAIN = ["null", "linear", "curved", "interacting"]
# Subjects, the surface's SD on the link scale (the noise's is 1), and the truths.
SETTINGS = {
    "weak": (400, 0.25, list(TRUTHS)),
    "strong": (400, 0.5, list(TRUTHS)[1:]),
    "binary": (600, 0.8, MAIN),
    "count": (400, 0.3, MAIN),
    "survival": (500, 0.5, MAIN),
    "cluster": (400, 0.4, MAIN),
    "survey": (500, 0.4, MAIN),
    "modifier": (500, 0.4, MAIN),
}
FORMULAS = {"count": "y ~ sex + offset(log(years))", "survival": "Surv(time, y) ~ sex"}
OPTIONS = {
    "cluster": {"cluster": "site"},
    "survey": {"case_weights": "weight", "psu": "site"},
    "modifier": {"modifiers": ["sex"]},
}


@cache
def population(shared, mixture):
    path, pattern, logs = MIXTURES[mixture]
    values = pd.read_csv(shared / "data" / path).filter(regex=pattern).dropna().to_numpy()
    values = np.log(values) if logs else values
    return (values - values.mean(axis=0)) / values.std(axis=0)


def simulate(rng, everyone, setting, surface):
    """The table, and what multiplies the surface on average and between the sexes."""
    size = SETTINGS[setting][0]
    pool = 8 * size if setting == "survey" else size
    z = everyone[rng.choice(len(everyone), pool, replace=pool > len(everyone))]
    table = pd.DataFrame(z).add_prefix("x").assign(sex=rng.integers(2, size=pool))
    linear, noise = surface(z), rng.standard_normal(pool)
    if setting in ("cluster", "survey"):  # sites differ in exposure too
        table["site"] = np.argsort(np.argsort(z.mean(axis=1) + noise[::-1])) * 50 // pool
        linear = (
            linear + (0.6 if setting == "cluster" else 0.3) * rng.normal(size=50)[table["site"]]
        )
    if setting == "modifier":
        linear = linear * (0.5 + table["sex"])
    linear = linear + 0.2 * table["sex"]
    if setting == "binary":
        table["y"] = 1 * (rng.random(pool) < expit(linear - 1))
    elif setting == "count":
        table["years"] = rng.uniform(0.5, 2, pool)
        table["y"] = rng.poisson(2 * table["years"] * np.exp(linear) * rng.gamma(3, 1 / 3, pool))
    elif setting == "survival":
        time, end = (
            (rng.exponential(size=pool) / np.exp(linear)) ** 0.7,
            rng.uniform(0.2, 1.5, pool),
        )
        table["y"], table["time"] = 1 * (time < end), np.minimum(time, end)
    else:
        table["y"] = linear + noise
    if setting == "survey":  # the outcome decides who is sampled, more so at high exposure
        chance = expit(-2.1 + 0.5 * noise * (1 + np.tanh(z.mean(axis=1))))
        table = table.assign(weight=1 / chance)[rng.random(pool) < chance]
    return table


def score(shared, setting, truth, seed):
    """A row for each estimate: its table, its true value, and whether it covers that and zero."""
    rng = np.random.default_rng([seed, list(SETTINGS).index(setting), list(TRUTHS).index(truth)])
    everyone = population(shared, list(MIXTURES)[seed % len(MIXTURES)])
    everyone, plain = everyone[:, rng.permutation(everyone.shape[1])], TRUTHS[truth]
    gain = SETTINGS[setting][1] / (plain(everyone.T).std() or 1)

    def surface(z):
        return gain * (plain(z.T) - plain(everyone.T).mean())

    table = simulate(rng, everyone, setting, surface)
    names = [f"x{j}" for j in range(everyone.shape[1])]
    model = lc.BKMR(FORMULAS.get(setting, "y ~ sex"), names, **OPTIONS.get(setting, {}))
    fit = model.fit(table, seed=seed, **BRIEF)
    posterior = fit.posterior

    def true(contrasts):
        keys, values, signs, reference = contrasts
        heights = surface(values.reshape(-1, len(names))).reshape(len(keys), -1) @ signs
        return heights - (0 if reference is None else surface(reference[None]))

    mean = 0.5 + table["sex"].mean() if setting == "modifier" else 1
    moves, curves = true(posterior.all_and_each()), true(posterior.curves())
    tables = {
        "overall": (fit.interquartile_effects()[:1], mean * moves[:1]),
        "each": (fit.exposure_effects(), mean * true(posterior.each())),
        "curves": (fit.dose_response(), mean * curves),
        "interactions": (fit.interactions(), mean * true(posterior.with_others())),
    }
    if setting == "modifier":
        tables["differences"] = fit.modifier_differences(), moves
    rows = [
        pd.DataFrame(
            {
                "table": name,
                "exists": np.abs(values) > 1e-9,
                "covered": covers(found, np.where(np.abs(values) > 1e-9, values, 0)),
                "flagged": ~covers(found, 0),
            }
        )
        for name, (found, values) in tables.items()
    ]
    matters = np.abs(curves).reshape(len(names), -1).max(axis=1) > 1e-9
    chosen = fit.inclusion()["probability"] > 0.5
    rows.append(pd.DataFrame({"table": "inclusion", "exists": matters, "flagged": chosen}))
    return pd.concat(rows).assign(setting=setting, truth=truth, seed=seed)


def show(scores):
    scores = scores.astype({"covered": float, "flagged": float})
    real, zero = scores[scores["exists"]], scores[~scores["exists"]]
    for about, rows, keys, column in (
        ("Coverage of effects that exist", real, ["setting", "truth"], "covered"),
        ("The same, over all truths", real, ["setting"], "covered"),
        ("Power; for inclusion, a probability over a half", real, ["setting"], "flagged"),
        ("Zeros flagged", zero, ["setting"], "flagged"),
        ("Flagged with no effect at all", zero[zero["truth"] == "null"], ["setting"], "flagged"),
    ):
        table = rows.pivot_table(column, keys, "table", sort=False)
        table["data sets"] = rows.drop_duplicates(["setting", "truth", "seed"]).groupby(keys).size()
        print(f"\n{about}\n{table.round(3).to_string()}")


def main():
    options = parser(__doc__)
    options.add_argument("--replicates", type=int, default=18, help="of each truth")
    options.add_argument("--settings", nargs="+", default=list(SETTINGS), choices=SETTINGS)
    options.add_argument("--seed", type=int, default=FRESH_SEED)
    options.add_argument("--out", type=Path, help="a CSV file that scores are added to")
    arguments, scores = options.parse_args(), []
    for seed in range(arguments.seed, arguments.seed + arguments.replicates):
        for setting in arguments.settings:
            for truth in SETTINGS[setting][2]:
                scores.append(score(arguments.shared, setting, truth, seed))
                if out := arguments.out:
                    scores[-1].to_csv(out, mode="a", header=not out.exists(), index=False)
    show(pd.concat(scores))


if __name__ == "__main__":
    main()
