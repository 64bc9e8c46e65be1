"""LowFR's intervals and credible sets, with known effects planted on real exposures.

Only the outcome is simulated. Effects that exist are scored apart from those that are zero.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import PATTERN, SHORT, covers, parser, run_all
from scipy.special import expit

import lifecourse as lc

FRESH_SEED = 2027  # the priors were chosen on seeds 0 and 1
HELIX, OPT = "helix_exposome/helix_exposome.csv.gz", "opt_pregnancy/opt_pregnancy.csv"
MIXTURES = {
    "phthalates": (HELIX, "mbzp mecpp mehhp mehp meohp mep mibp mnbp ohminp oxominp"),
    "periodontal": (
        OPT,
        "gingival bleeding pd_avg pd_ge4 pd_ge5 cal_avg cal_ge2 cal_ge3 calculus plaque",
    ),
    "air": ("bdlim_births/bdlim_births.csv.gz", "pm25 no2 so2 co temp"),
    "metals": (HELIX, "as cd co cs cu hg mn mo pb"),
    "persistent": (HELIX, "dde ddt hcb pcb118 pcb138 pcb153 pcb170 pcb180 pfhxs pfna pfoa pfos"),
}
FIRST, OTHER = list(MIXTURES)[:3], list(MIXTURES)[3:]
OWN, UNEXPECTED = ["always", "once", "two", "opposite"], ["fading", "four", "dense"]
PRODUCTS, OTHER_PRODUCTS = ["sums", "concurrent", "one time"], ["uneven", "every product"]
TRUTHS = ["null", *OWN, "shared", *UNEXPECTED, *PRODUCTS, *OTHER_PRODUCTS]


class Setting(NamedTuple):
    mixtures: list[str]
    truths: list[str]
    explained: float  # the planted effects' share of the variance
    subjects: int = 400
    twist: str = ""


SETTINGS = {
    "5%": Setting(FIRST, ["null", *OWN, "shared"], 0.05),
    "15%": Setting(FIRST, [*OWN, "shared"], 0.15),
    "other exposures": Setting(OTHER, ["null", *OWN, "shared"], 0.1),
    "other truths": Setting(FIRST + OTHER, UNEXPECTED, 0.1),
    "5,000": Setting(FIRST, ["two", "opposite", "shared", "fading", "dense"], 0.1, 5_000),
    "50,000": Setting(FIRST, ["two", "shared", "dense"], 0.1, 50_000),
    "modifier": Setting(FIRST, ["always", "once"], 0.05, twist="modifier"),
    "interaction, 5%": Setting(FIRST, PRODUCTS, 0.05),
    "binary": Setting(FIRST, OWN, 0.1, 800, "binary"),
    "missed visits": Setting(FIRST, OWN, 0.1, twist="missed"),
    "interaction, 15%": Setting(FIRST, PRODUCTS, 0.15),
    "interaction, 5,000": Setting(FIRST, ["sums", *OTHER_PRODUCTS], 0.05, 5_000),
    "interaction, 50,000": Setting(FIRST, ["sums", *OTHER_PRODUCTS], 0.05, 50_000),
}
MODELS = {"LowFR": lc.LowFR, "QuadraticRegression": lc.QuadraticRegression}


@cache
def exposures(shared, mixture):
    """Subjects with no gaps, by exposures by times. Weekly readings are averaged by trimester."""
    path, names = MIXTURES[mixture]
    table = pd.read_csv(shared / "data" / path)
    x = np.stack([table.filter(regex=rf"^{name}_t?\d+$") for name in names.split()], axis=1)
    if x.shape[2] > 3:
        x = np.stack([weeks.mean(axis=2) for weeks in np.array_split(x, 3, axis=2)], axis=2)
    return x[np.isfinite(x).all(axis=(1, 2))]


def draw_truth(rng, x, truth):
    """Slopes by exposure and time, and the coefficients of products, both up to scale."""
    size, times = x.shape[1:]
    slopes, products = np.zeros((size, times)), np.zeros((size, times, size, times))
    order, when = rng.permutation(size), rng.integers(times)
    (one, other), together = order[:2], np.corrcoef(x.sum(axis=2).T)
    match truth:
        case "always":
            slopes[one] = 1
        case "once":
            slopes[one, when] = 1
        case "two":
            slopes[[one, other], [0, -1]] = 1
        case "opposite":  # against the exposure whose correlation with it is nearest a half
            partner = min(order[1:], key=lambda j: abs(abs(together[one, j]) - 0.5))
            slopes[one], slopes[partner] = 1, -1
        case "shared":  # along the first principal component
            slopes = np.linalg.svd(together)[0][:, :1] * rng.dirichlet([2] * times)
        case "fading":
            slopes[one] = 0.4 ** np.arange(times)
        case "four":
            slopes[order[:4]] = rng.normal(size=(4, 1)) * rng.dirichlet([1] * times, 4)
        case "dense":
            slopes = rng.normal(size=slopes.shape)
        case "sums":
            products[one, :, other] = 1
        case "concurrent":
            products[one, :, other] = np.eye(times)
        case "one time":
            products[one, when, other, when] = 1
        case "uneven":
            products[one, :, other] = rng.dirichlet([1] * times**2).reshape(times, times)
        case "every product":
            products = rng.normal(size=products.shape)
    products = products.reshape(slopes.size, -1)
    return slopes, np.triu(products + products.T)


def plant(shared, name, mixture, truth, replicate, seed):
    """A wide table, its exposures and outcome as arrays, and the true effects per SD."""
    setting, pool = SETTINGS[name], exposures(shared, mixture)
    place = list(SETTINGS).index(name), list(MIXTURES).index(mixture), TRUTHS.index(truth)
    rng, subjects = np.random.default_rng([seed, *place, replicate]), setting.subjects
    x = pool[rng.choice(len(pool), subjects, replace=subjects > len(pool))]
    x = (x - x.mean(axis=0)) / x.std(axis=0, ddof=1)
    (slopes, products), flat = draw_truth(rng, x, truth), x.reshape(subjects, -1)
    sex = rng.permutation(subjects) % 2
    signal = flat @ slopes.ravel() + (flat @ products * flat).sum(axis=1)
    if setting.twist == "modifier":
        signal = signal * (sex - 0.5)
    scale = np.sqrt(setting.explained / (1 - setting.explained)) / (signal.std() or 1)
    if setting.twist == "binary":
        scale *= np.pi / np.sqrt(3)  # the logistic distribution's SD
        y = 1.0 * (rng.random(subjects) < expit(scale * signal - 1))
    else:
        y = scale * signal + rng.standard_normal(subjects)
    if setting.twist == "missed":
        missed = rng.random((subjects, 1, x.shape[2])) < 0.25
        x = np.where(missed & ~missed.all(axis=2, keepdims=True), np.nan, x)
    names = [f"x{j:02}_t{t + 1}" for j in range(x.shape[1]) for t in range(x.shape[2])]
    table = pd.DataFrame(x.reshape(subjects, -1), columns=names).assign(y=y, sex=sex)
    return table, scale * slopes, scale * products


def score(table, truth):
    covered, active = covers(table, truth), truth != 0
    lower, upper = table["lower"].to_numpy(), table["upper"].to_numpy()
    miss = np.maximum(lower - truth, truth - upper).clip(0)
    return {
        "coverage": pd.Series(covered[active]).mean(),
        "power": pd.Series((lower * upper > 0)[active]).mean(),
        "inert_flagged": pd.Series(~covered[~active]).mean(),
        "squared_error": ((table["estimate"] - truth) ** 2).mean(),
        "interval_score": (upper - lower + 40 * miss).mean(),
    }


def score_sets(fit, slopes):
    active = {f"x{j:02}" for j in np.flatnonzero(slopes.any(axis=1))}
    sets = [set(members) for _, members in fit.credible_sets().groupby("set")["exposure"]]
    return {
        "any_set": float(bool(sets)),
        "sets": len(sets),
        "true_sets": sum(bool(members & active) for members in sets),
        "members": sum(map(len, sets)),
    }


def distance_from_least_squares(table, main):
    """The root mean square gap between the two estimates, in least squares' standard errors."""
    x = table.filter(like="_t").to_numpy()
    slopes, residual = np.linalg.lstsq(x, table["y"] - table["y"].mean())[:2]
    variances = residual[0] / (len(x) - x.shape[1] - 1) * np.diag(np.linalg.inv(x.T @ x))
    return np.sqrt(((main["estimate"] - slopes) ** 2 / variances).mean())


def one_fit(shared, model, name, mixture, truth, replicate, seed, draws):
    table, slopes, products = plant(shared, name, mixture, truth, replicate, seed)
    twist, cohort = SETTINGS[name].twist, lc.Cohort.from_wide(table, PATTERN)
    modified = twist == "modifier"
    model = MODELS[model]("y ~ sex" if modified else "y ~ 1", modifiers=["sex"] * modified)
    fit = model.fit(cohort, seed=replicate, **SHORT | {"draws": draws})
    view = {"per": "unit"} | ({"by": "sex", "differences": True} if modified else {})
    row = {"setting": name, "mixture": mixture, "truth": truth}
    if truth in PRODUCTS + OTHER_PRODUCTS:
        return row | score(fit.interactions(per="unit"), products[np.triu_indices(slopes.size)])
    main = fit.main_effects(**view)
    row |= score(fit.cumulative_effects(**view), slopes.sum(axis=1))
    row |= {f"main_{key}": value for key, value in score(main, slopes.ravel()).items()}
    if not twist:
        row["from_least_squares"] = distance_from_least_squares(table, main)
    return row | ({} if modified else score_sets(fit, slopes))


def summarise(rows, keys):
    means = rows.groupby(keys, sort=False).mean(numeric_only=True)
    if "sets" in means:
        sets = means.pop("sets")
        means[["true_sets", "members"]] = means[["true_sets", "members"]].div(sets, axis=0)
    return means.to_string(float_format="{:.3g}".format, na_rep="")


def main():
    options = parser(__doc__)
    options.add_argument("--settings", nargs="+", default=list(SETTINGS), choices=SETTINGS)
    options.add_argument("--model", default="LowFR", choices=MODELS)
    options.add_argument("--replicates", type=int, default=20, help="of each mixture and truth")
    options.add_argument("--seed", type=int, default=FRESH_SEED)
    options.add_argument("--draws", type=int, default=SHORT["draws"])
    given = options.parse_args()
    for name in given.settings:
        tasks = [
            (given.shared, given.model, name, mixture, truth, replicate, given.seed, given.draws)
            for mixture in SETTINGS[name].mixtures
            for truth in SETTINGS[name].truths
            for replicate in range(given.replicates)
        ]
        rows = run_all(one_fit, tasks)
        print(summarise(rows, ["setting", "truth"]), summarise(rows, ["setting"]), sep="\n")


if __name__ == "__main__":
    main()
