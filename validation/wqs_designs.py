"""The WQS family on real exposures with each outcome and design: false findings and coverage."""

from functools import cache

import numpy as np
import pandas as pd
from common import covers, parser, run_all
from scipy.special import expit, ndtr
from wqs_planted import planted, pools
from wqs_scenarios import replicates

import lifecourse as lc
from lifecourse.methods.wqs.curves.smoothing import chosen_bandwidth, gaussian_kernel
from lifecourse.methods.wqs.weights import CONTRIBUTIONS, mean_weights

BRIEF = {"permutations": 39, "resamples": 40}
RUNNING = {"cores": 1, "progress": False}
SURVEY = {"case_weights": "w", "strata": "stratum", "psu": "psu"}
POLLUTANTS, WEEKS = ["pm25", "no2", "so2", "co"], np.arange(1, 38, 2)


def quartiles(pool):
    return (pool[:, :, None] > np.quantile(pool, [0.25, 0.5, 0.75], axis=0).T).sum(axis=2) - 1.5


def subjects(pool, slopes, rows, rng):
    """With the linear predictor of the exposures and of z, which follows the first of them."""
    scores = quartiles(pool)[rows]
    z = 0.3 * scores[:, 0] + rng.standard_normal(len(rows))
    table = pd.DataFrame(pool[rows]).add_prefix("x")
    return table.assign(z=z, mixture=scores @ slopes, linear=scores @ slopes + 0.4 * z)


def independent(pool, slopes, rng, count=400):
    return subjects(pool, slopes, rng.choice(len(pool), count, replace=False), rng)


def grouped(pool, slopes, rng, sizes):
    """A group's members are near one another in total exposure, and share a random intercept."""
    group = np.repeat(range(len(sizes)), sizes)
    places = 0.7 * rng.standard_normal(len(sizes))[group] + 0.7 * rng.standard_normal(group.size)
    ranks = np.searchsorted(np.sort(rng.standard_normal(len(pool) - 1)), places)
    table = subjects(pool, slopes, quartiles(pool).sum(axis=1).argsort()[ranks], rng)
    return table.assign(group=group, shared=rng.standard_normal(len(sizes))[group])


def survival(pool, slopes, rng):
    """Age in whole years is the time scale, so there is delayed entry, and many ties."""
    table = independent(pool, slopes, rng, 500)
    entry = rng.integers(50, 70, len(table))
    scale = 0.02 * np.exp(table["linear"] + 0.06 * (entry - 60)) / 0.06
    years = np.log1p(rng.exponential(size=len(table)) / scale) / 0.06
    end = rng.integers(5, 16, len(table))
    table = table.assign(entry=entry, exit=entry + np.minimum(np.ceil(years), end))
    return table.assign(event=1 * (years < end)), "Surv(entry, exit, event) ~ z", {}


def counts(pool, slopes, rng):
    table = independent(pool, slopes, rng)
    years = rng.uniform(0.5, 3, len(table)) * np.exp(
        0.3 * quartiles(table[["x1"]].to_numpy())[:, 0]
    )
    events = rng.poisson(0.5 * years * np.exp(table["linear"]) * rng.gamma(2, 0.5, len(table)))
    return table.assign(years=years, y=events), "y ~ z + offset(log(years))", {}


def clustered(sizes):
    def draw(pool, slopes, rng):
        table = grouped(pool, slopes, rng, sizes(rng))
        y = table["linear"] + 0.5 * table["shared"] + 0.85 * rng.standard_normal(len(table))
        return table.assign(y=y), "y ~ z", {"cluster": "group"}

    return draw


def repeated(pool, slopes, rng):
    """A binary outcome at one to five ages. A subject's values share a draw most of the time."""
    table = independent(pool, slopes, rng, 250).assign(group=range(250), own=rng.random(250))
    table = table.loc[table.index.repeat(rng.integers(1, 6, 250))].reset_index(drop=True)
    draws = np.where(rng.random(len(table)) < 0.7, table["own"], rng.random(len(table)))
    return table.assign(y=1 * (draws < expit(table["linear"] - 1))), "y ~ z", {"cluster": "group"}


def surveyed(family, options=SURVEY):
    """Two PSUs in each of 15 strata, in which those whose outcome and total exposure are both high,
    or both low, are drawn more often. Unweighted, that is an association.
    """

    def draw(pool, slopes, rng):
        table = grouped(pool, slopes, rng, rng.integers(20, 80, 30))
        noise = 0.25 * table["shared"] + 0.97 * rng.standard_normal(len(table))
        share = ndtr(noise)
        outcomes = {
            "gaussian": table["linear"] + noise,
            "binary": 1 * (1 - share < expit(table["linear"] - 1)),
            "survival": np.log(share) / -np.exp(table["linear"]),
        }
        total = quartiles(table.filter(regex="^x").to_numpy()).sum(axis=1)
        chance = np.where((share > 0.5) == (total > 0), 0.8, 0.3)
        table = table.assign(y=outcomes[family], w=1 / chance, stratum=table["group"] // 2)
        table = table.assign(psu=table["group"], event=1 * (table["y"] < 0.6))
        table = table.assign(time=table["y"].clip(upper=0.6))[rng.random(len(table)) < chance]
        return table, "Surv(time, event) ~ z" if family == "survival" else "y ~ z", options

    return draw


def domain(pool, slopes, rng):
    """Outside the subset, the effect is another."""
    table, formula, options = surveyed("gaussian")(pool, slopes, rng)
    age = rng.uniform(5, 60, len(table))
    table = table.assign(
        age=age, y=table["y"] + (age < 20) * np.sign(table["x0"].rank(pct=True) - 0.5)
    )
    return table, formula, options | {"subset": ["age >= 20"]}


DESIGNS = {
    "survival": (survival, "phthalates", 0.7),
    "counts": (counts, "pollutants", 0.35),
    "siblings": (clustered(lambda rng: rng.integers(1, 5, 160)), "pollutants", 0.5),
    "25 sites": (clustered(lambda rng: 3 + rng.geometric(1 / 15, 25)), "phthalates", 0.7),
    "8 sites": (clustered(lambda rng: rng.integers(20, 90, 8)), "phthalates", 0.9),
    "repeated": (repeated, "phthalates", 1.1),
    "survey": (surveyed("gaussian"), "phthalates", 0.5),
    "survey, binary": (surveyed("binary"), "pollutants", 0.7),
    "survey, survival": (surveyed("survival"), "phthalates", 0.7),
    "survey, subset": (domain, "pollutants", 0.5),
    "survey, ignored": (surveyed("gaussian", {}), "phthalates", 0.5),
}


def once(label, real, pool, rng, seed):
    draw, _, effect = DESIGNS[label]
    shares = planted("three", pool, rng)
    table, formula, options = draw(pool, real * effect * shares, rng)
    names = [f"x{j}" for j in range(shares.size)]
    fit = lc.WQS(formula, names, **BRIEF, **options).fit(table, seed=seed, **RUNNING)
    effects = fit.mixture_effect()
    if not real:
        return {"false": (effects["p_value"] <= 0.05).any()}
    weights = fit.weights().query("direction == 'positive'")
    truth = weights["exposure"].map(dict(zip(names, shares, strict=True))).to_numpy()
    found, held = effects["p_value"][0] <= 0.05, covers(weights, truth)
    return {
        "power": found,
        "estimate": effects["estimate"][0],
        "effect": covers(effects, effect)[0],
        "weights": held[truth > 0].mean() if found else np.nan,
        "zeros": held[truth == 0].mean() if found else np.nan,
    }


def modified(label, real, pool, rng, seed):
    """In boys only, or else the same in girls. Siblings may be of either sex."""
    shares = planted("three", pool, rng)
    table = grouped(pool, 0.6 * shares, rng, rng.integers(1, 5, 240))
    sex, siblings = rng.choice(["boy", "girl"], len(table)), label.endswith("siblings")
    y = (
        table["linear"]
        - real * (sex == "girl") * table["mixture"]
        + 0.5 * siblings * table["shared"]
    )
    table = table.assign(sex=sex, y=y + 0.85 * rng.standard_normal(len(table)))
    names, options = [f"x{j}" for j in range(shares.size)], {"cluster": "group"} if siblings else {}
    model = lc.WQS("y ~ z + sex", names, modifiers=["sex"], **BRIEF, **options)
    fit = model.fit(table, seed=seed, **RUNNING)
    differences = fit.modifier_differences()
    if not real:
        return {"false": (differences["p_value"] <= 0.05).any()}
    effects = fit.modified_effects()
    return {
        "power": differences["p_value"][0] <= 0.05,
        "estimate": differences["estimate"][0],
        "effect": covers(differences, -0.6)[0],
        "boys": covers(effects, 0.6)[0],
        "false in girls": (effects["p_value"][2:] <= 0.05).any(),
    }


@cache
def births(shared):
    """Subjects by weeks by pollutants, in order of conception, so that neighbours are alike."""
    table = pd.read_csv(next((shared / "data/bdlim_births").glob("*.csv*")))
    table = table.sort_values("EstDateConcept", kind="stable")
    return np.dstack([table[[f"{name}_{week}" for week in WEEKS]] for name in POLLUTANTS])


def over_time(label, real, shared, rng, seed):
    """Forty clusters of 1 to 12 neighbours. The band's target is the pool's own smoothed slope."""
    pool, sizes = births(shared), rng.integers(1, 13, 40)
    group = np.repeat(range(sizes.size), sizes)
    rows = (rng.integers(len(pool), size=sizes.size)[group] + np.arange(group.size)) % len(pool)
    signal = pool[:, 7:11, 0].mean(axis=1)
    signal = 0.7 * real * (signal - signal.mean()) / signal.std()
    y = signal[rows] + 0.6 * rng.standard_normal(sizes.size)[group]
    people = pd.DataFrame({"id": range(group.size), "group": group})
    people["y"] = y + 0.8 * rng.standard_normal(group.size)
    visits = pd.DataFrame(pool[rows].reshape(-1, len(POLLUTANTS)), columns=POLLUTANTS)
    visits = visits.assign(
        id=people["id"].repeat(WEEKS.size).values, week=np.tile(WEEKS, len(rows))
    )
    cohort = lc.Cohort.from_long(visits, "id", "week", POLLUTANTS, people)
    options = {} if label.endswith("ignored") else {"cluster": "group"}
    if label.startswith("lagged"):
        model = lc.LaggedWQS("y ~ 1", **BRIEF, **options, opposites="ignore" if real else "adjust")
    else:
        model = lc.ReverseDLM("y ~ 1", permutations=39, **options)
    fit = model.fit(cohort, seed=seed, **RUNNING)
    curve = fit.curve()
    found = (curve["p_value"] <= 0.05).any()
    if not real:
        return {"false": found}
    pool = pool[..., [POLLUTANTS.index(name) for name in fit.facts["exposures"]]]
    if label.startswith("lagged"):
        scores = (pool[..., None] > fit.arrays["cuts"]).sum(axis=-1)
        values = np.einsum("tdj,itj->dti", mean_weights(fit.arrays[CONTRIBUTIONS]), scores)
    else:
        values = (pool / fit.arrays["scale"]).T
    slopes = fit.facts["outcome_sd"] * values @ signal / len(pool) / (signal.var() + 1)
    kernel = gaussian_kernel(WEEKS, chosen_bandwidth("auto", WEEKS))
    truth = (slopes @ kernel / kernel.sum(axis=0)).ravel()
    return {
        "power": found,
        "band": not ((truth < curve["band_lower"]) | (curve["band_upper"] < truth)).any(),
        "pointwise": covers(curve, truth)[curve["estimate"].notna()].mean(),
    }


if __name__ == "__main__":
    command = parser(__doc__)
    command.add_argument("--replicates", type=int, default=150)
    command.add_argument("--nulls", type=int, default=400, help="replicates with no effect")
    command.add_argument("--cases", nargs="+", help="the first words of their labels")
    command.add_argument("--stream", default="", help="any text, for other random numbers")
    arguments = command.parse_args()
    exposures = pools(arguments.shared)
    cases = {label: (once, exposures[pool]) for label, (_, pool, _) in DESIGNS.items()}
    cases["modifier"] = modified, exposures["pollutants"]
    cases["modifier, siblings"] = modified, exposures["phthalates"]
    cases |= dict.fromkeys(("reverse", "lagged", "reverse, ignored"), (over_time, arguments.shared))
    for label, (replicate, pool) in cases.items():
        if label.startswith(tuple(arguments.cases or [""])):
            found = {}
            for real, count in enumerate((arguments.nulls, arguments.replicates)):
                streams = replicates(f"{arguments.stream}{label}{real}", count)
                rows = run_all(replicate, [(label, real, pool, *each) for each in streams])
                found |= rows.astype(float).mean().round(3).to_dict()
            print(label, found, flush=True)
