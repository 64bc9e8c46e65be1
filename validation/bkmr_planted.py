"""BKMR's intervals, with known surfaces planted on real exposures.

Only the outcome is simulated. Effects that exist are scored apart from those that are zero.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import covers, parser
from scipy.special import expit

import lifecourse as lc

FRESH_SEED = 9000  # the priors were chosen on lower ones
BRIEF = {"chains": 1, "draws": 250}
HELIX, POPS = "helix_exposome/helix_exposome.csv.gz", "nhanes_pops/nhanes_pops.csv"
MIXTURES = {
    "phthalates": (HELIX, r"^(mbzp|mecpp|mehhp|mehp|mep|mibp|mnbp|ohminp)_t2$"),
    "metals": (HELIX, r"^(cd|co|cs|cu|hg|mn|mo|pb)_t2$"),
    "dioxins": (POPS, r"^LBX(074|118|153|180|D05|F03|F04|HXC)LA$"),
    "pollutants": (POPS, r"^LBX.*LA$"),
}
# Of standardised exposures in a random order. The last three are not what the prior expects.
TRUTHS = {
    "null": lambda z: 0 * z[0],
    "linear": lambda z: z[0] + 0.6 * z[1],
    "curved": lambda z: np.tanh(1.5 * z[0]) + 0.5 * np.minimum(z[1] + 0.5, 3) ** 2,
    "interacting": lambda z: z[0] + 0.5 * z[1] + 0.7 * np.clip(z[0], -3, 3) * np.clip(z[1], -3, 3),
    "threshold": lambda z: np.maximum(z[0] - 0.3, 0),
    "dense": lambda z: z.sum(axis=0),
    "unequal": lambda z: z[0] + 0.2 * z[1] + 0.1 * z[2],
}


class Setting(NamedTuple):
    subjects: int
    sd: float  # the surface's, on the link scale; the noise's is 1
    truths: tuple[str, ...] = ("null", "linear", "curved", "interacting")
    mixtures: tuple[str, ...] = ("phthalates", "metals", "dioxins")
    logged: bool = True  # the exposures that the model is given
    in_logs: bool = True  # the truth


EFFECTS = ("linear", "curved", "interacting")
SETTINGS = {
    "weak": Setting(400, 0.25, tuple(TRUTHS)[:-1]),
    "strong": Setting(400, 0.5, tuple(TRUTHS)[1:-1]),
    "binary": Setting(600, 0.8),
    "count": Setting(400, 0.3),
    "survival": Setting(500, 0.5),
    "cluster": Setting(400, 0.4),
    "survey": Setting(500, 0.4),
    "modifier": Setting(500, 0.4),
    "unlogged": Setting(400, 0.4, EFFECTS, logged=False),
    "raw": Setting(400, 0.4, EFFECTS, logged=False, in_logs=False),
    "many": Setting(400, 0.4, EFFECTS, ("pollutants",)),
    "large": Setting(2000, 0.4, (*EFFECTS, "unequal")),
}
PREDICTED = ("strong", "unlogged", "raw")  # for everyone, whether sampled or not
FORMULAS = {"count": "y ~ sex + offset(log(years))", "survival": "Surv(time, y) ~ sex"}
OPTIONS = {
    "cluster": {"cluster": "site"},
    "survey": {"case_weights": "weight", "psu": "site"},
    "modifier": {"modifiers": ["sex"]},
}


@cache
def population(shared, mixture):
    """Concentrations. HELIX gives their logs to base 2."""
    path, pattern = MIXTURES[mixture]
    values = pd.read_csv(shared / "data" / path).filter(regex=pattern).dropna().to_numpy()
    return 2**values if path == HELIX else values


def simulate(rng, everyone, setting, surface, subjects):
    pool = 8 * subjects if setting == "survey" else subjects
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


def plant(rng, concentrations, setting, truth):
    """Everyone's exposures as the model is given them, and the surface as a function of those."""
    concentrations = concentrations[:, rng.permutation(concentrations.shape[1])]
    everyone = np.log(concentrations) if setting.logged else concentrations
    if setting.logged:
        everyone = (everyone - everyone.mean(axis=0)) / everyone.std(axis=0)
    scale = np.log if setting.in_logs and not setting.logged else np.asarray
    centre, sd = scale(everyone).mean(axis=0), scale(everyone).std(axis=0)

    def plain(values):
        return TRUTHS[truth](((scale(values) - centre) / sd).T)

    mean, gain = plain(everyone).mean(), setting.sd / (plain(everyone).std() or 1)
    return everyone, lambda values: gain * (plain(values) - mean)


def score(shared, setting, truth, seed, converged):
    """For each table's effects that exist, and for its zeros: their number and their totals."""
    rng = np.random.default_rng([seed, list(SETTINGS).index(setting), list(TRUTHS).index(truth)])
    chosen = SETTINGS[setting]
    concentrations = population(shared, chosen.mixtures[seed % len(chosen.mixtures)])
    everyone, surface = plant(rng, concentrations, chosen, truth)
    table = simulate(rng, everyone, setting, surface, chosen.subjects)
    names = [f"x{j}" for j in range(everyone.shape[1])]
    model = lc.BKMR(FORMULAS.get(setting, "y ~ sex"), names, **OPTIONS.get(setting, {}))
    read = lc.read_table(table, missing={"y": []})  # a count of 98 is real
    fit = model.fit(read, seed=seed, cores=1, progress=False, **({} if converged else BRIEF))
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
    if setting in PREDICTED:
        expected, heights = (
            fit.predict(pd.DataFrame(everyone, columns=names).assign(sex=0)),
            surface(everyone),
        )
        top = heights >= np.quantile(heights, 0.99)
        tables |= {"predictions": (expected, heights), "top 1%": (expected[top], heights[top])}
    rows = [measures(*each).assign(table=name) for name, each in tables.items()]
    matters = np.abs(curves).reshape(len(names), -1).max(axis=1) > 1e-9
    likely = fit.inclusion()["probability"] > 0.5
    rows.append(pd.DataFrame({"table": "inclusion", "exists": matters, "flagged": 1.0 * likely}))
    totals = pd.concat(rows).assign(rows=1).groupby(["table", "exists"], sort=False).sum()
    return totals.reset_index().assign(setting=setting, truth=truth, seed=seed)


def measures(table, values):
    exists = np.abs(values) > 1e-9
    values, lower, upper = np.where(exists, values, 0), table["lower"], table["upper"]
    miss = np.abs(values - np.clip(values, lower, upper))
    return pd.DataFrame(
        {
            "exists": exists,
            "covered": 1.0 * covers(table, values),
            "flagged": 1.0 * ~covers(table, 0),
            "interval_score": upper - lower + 40 * miss,  # Gneiting and Raftery 2007
        }
    )


def mean_and_error(totals, column):
    """The error allows for rows that come from one data set."""
    rows = totals["rows"].sum()
    mean = totals[column].sum() / rows
    return f"{mean:.3f} ({np.linalg.norm(totals[column] - mean * totals['rows']) / rows:.3f})"


def show(scores):
    scores = scores.assign(all="all")
    real, zero = scores[scores["exists"]], scores[~scores["exists"]]
    intervals, null = real[real["table"] != "inclusion"], zero[zero["truth"] == "null"]
    for about, rows, keys, column in (
        ("Coverage of effects that exist", intervals, ["setting", "truth", "all"], "covered"),
        ("Their interval score", intervals, ["all"], "interval_score"),
        ("Power; for inclusion, a probability over a half", real, ["all"], "flagged"),
        ("Zeros flagged", zero, ["all"], "flagged"),
        ("With no effect, any flagged", null.assign(rows=1), ["setting", "all"], "any"),
    ):
        print(f"\n{about}")
        rows = rows.assign(any=1 * (rows["flagged"] > 0))
        for key in keys if len(rows) else ():
            cells = rows.groupby([key, "table"], sort=False).apply(mean_and_error, column)
            sets = rows.drop_duplicates(["setting", "truth", "seed"]).groupby(key).size()
            print(cells.unstack(sort=False).assign(sets=sets).to_string(na_rep=""))


def main():
    options = parser(__doc__)
    options.add_argument("--replicates", type=int, default=9, help="of each truth")
    options.add_argument("--settings", nargs="+", default=list(SETTINGS), choices=SETTINGS)
    options.add_argument("--truths", nargs="+", choices=TRUTHS, help="in place of each setting's")
    options.add_argument("--seed", type=int, default=FRESH_SEED)
    options.add_argument("--converged", action="store_true", help="whole default fits")
    options.add_argument("--out", type=Path, help="a CSV file that scores are added to")
    arguments, scores = options.parse_args(), []
    for seed in range(arguments.seed, arguments.seed + arguments.replicates):
        for setting in arguments.settings:
            for truth in arguments.truths or SETTINGS[setting].truths:
                scores.append(score(arguments.shared, setting, truth, seed, arguments.converged))
                if out := arguments.out:
                    scores[-1].to_csv(out, mode="a", header=not out.exists(), index=False)
    show(pd.concat(scores))


if __name__ == "__main__":
    main()
