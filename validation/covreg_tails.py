"""Reference ranges, intervals and flags when the errors are skewed or heavy-tailed.

Each figure is given beside that of normal theory (`robust=False`), from the same draws.
"""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from common import covers, parser

import lifecourse as lc
from lifecourse.methods.covreg.simulate import BASELINE, EFFECTS, LEVELS, LOADINGS

OUTCOMES, NEW = ["a", "b", "c"], 4_000
PAIRS = np.triu_indices(3, 1)


def log_normal(sd):
    def draw(rng, shape):
        return (rng.lognormal(-(sd**2) / 2, sd, shape) - 1) / np.expm1(sd**2) ** 0.5

    return draw


def normal(rng, shape):
    return rng.normal(size=shape)


# Each has a mean of 0 and a variance of 1.
ERRORS = {
    "normal": normal,
    "t5": lambda rng, shape: rng.standard_t(5, shape) * 0.6**0.5,
    "joint-t5": lambda rng, shape: (
        normal(rng, shape) / np.sqrt(rng.chisquare(5, (shape[0], 1)) / 3)
    ),
    "log-normal-0.5": log_normal(0.5),
    "log-normal-1": log_normal(1.0),
    "one-log-normal": lambda rng, shape: np.c_[
        normal(rng, (shape[0], 2)), log_normal(1.0)(rng, shape[0])
    ],
    "exponential": lambda rng, shape: rng.exponential(size=shape) - 1,
    "uniform": lambda rng, shape: rng.uniform(-(3**0.5), 3**0.5, shape),
    "unlogged": normal,  # the outcomes are exp(0.6 y), so only the ranges have a truth
}


def survey(strength):
    """The 18 groups of `heterogeneous_groups`, with its loadings times `strength`."""
    groups = pd.DataFrame(product(*LEVELS.values()), columns=list(LEVELS))
    design = np.c_[np.ones(len(groups)), pd.get_dummies(groups, drop_first=True)].astype(float)
    vectors = strength * design @ np.array(LOADINGS[:1])
    shares = np.prod([groups[name].map(levels) for name, levels in LEVELS.items()], axis=0)
    return groups, shares, design @ EFFECTS, BASELINE + np.einsum("kgi,kgj->gij", vectors, vectors)


def two_groups():
    """SD ratios of 1.4, which is just short of the rule, 1 and 2.2."""
    vector = np.sqrt(np.diag(BASELINE) * (np.array([1.4, 1, 2.2]) ** 2 - 1))
    covariances = np.array([BASELINE, BASELINE + np.outer(vector, vector)])
    return pd.DataFrame({"sex": ["f", "m"]}), [0.5, 0.5], np.array(EFFECTS[:2]), covariances


DESIGNS = {"survey": survey(1), "mild": survey(0.45), "equal": survey(0), "two": two_groups()}


def sample(design, errors, subjects, rng):
    groups, shares, means, covariances = DESIGNS[design]
    member = rng.choice(len(groups), subjects, p=shares)
    noise = np.linalg.cholesky(covariances)[member] @ ERRORS[errors](rng, (subjects, 3))[..., None]
    values = means[member] + noise[..., 0]
    values = np.exp(0.6 * values) if errors == "unlogged" else values
    return groups.iloc[member].reset_index(drop=True).join(pd.DataFrame(values, columns=OUTCOMES))


def score_ranges(fit, new):
    placed = fit.percentiles(new)
    tails = placed.assign(**{side: placed["position"] == side for side in ("below", "above")})
    shares = tails.groupby("outcome")[["below", "above"]].mean().stack()
    return {f"{side} {outcome}": share for (outcome, side), share in shares.items()} | {
        "width": (placed["upper"] - placed["lower"]).mean(),
        "joint": (placed["joint_percentile"] > 95).mean(),
    }


def score_intervals(fit, design):
    _, _, means, covariances = DESIGNS[design]
    variances, ranges, ratios = (
        np.einsum("gii->gi", covariances),
        fit.reference_ranges(),
        fit.sd_ratios(),
    )
    sds, n = np.sqrt(variances), ranges["n"].to_numpy().reshape(-1, 3)
    correlations = covariances[:, *PAIRS] / (sds[:, PAIRS[0]] * sds[:, PAIRS[1]])
    spans = sds.max(axis=0) / sds.min(axis=0)
    rest = ((n * variances).sum(axis=0) - n * variances) / (n.sum(axis=0) - n)
    apart = np.abs(np.log(variances / rest)).ravel() / 2 > np.log(1.5)
    held = covers(fit.variances(), variances.ravel()).reshape(-1, 3).mean(axis=0)
    return {f"variances {name}": share for name, share in zip(OUTCOMES, held, strict=True)} | {
        "means": covers(fit.means(), means.ravel()).mean(),
        "variances": held.mean(),
        "correlations": covers(fit.correlations(), correlations.ravel()).mean(),
        "sd_ratios": covers(ratios, spans).mean(),
        "false separate": ratios["separate"][spans <= 1.5].mean(),
        "true separate": ratios["separate"][spans > 1.5].mean(),
        "false own_range": ranges["own_range"][~apart].mean(),
        "true own_range": ranges["own_range"][apart].mean(),
    }


def replicate(design, errors, seed, subjects, method, missing):
    rng, groups = np.random.default_rng(seed), DESIGNS[design][0]
    data, new = (sample(design, errors, size, rng) for size in (subjects, NEW))
    data[OUTCOMES] = data[OUTCOMES].mask(rng.random((subjects, 3)) < missing)
    model = lc.CovarianceRegression(OUTCOMES, " + ".join(groups), method=method)
    short = {"chains": 2, "draws": 150, "tune": 40} if method == "bayes" else {}
    fit = model.fit(data, seed=seed, cores=1, progress=False, **short)
    if len(fit.population.counts) < len(groups):
        return
    plain = replace(fit, model=replace(model, robust=False))
    for each, checks in (
        (fit, fit.heterogeneity_checks()),
        (plain, plain.heterogeneity_checks(data)),
    ):
        row = score_ranges(each, new) | {"failed checks": 1 - checks["fits"].mean()}
        row |= {} if errors == "unlogged" else score_intervals(each, design)
        yield {"design": design, "errors": errors, "robust": each.model.robust} | row


if __name__ == "__main__":
    command = parser(__doc__, shared=False)
    command.add_argument("--designs", nargs="+", choices=DESIGNS, default=["survey"])
    command.add_argument("--errors", nargs="+", choices=ERRORS, default=list(ERRORS))
    command.add_argument("--replicates", type=int, default=40)
    command.add_argument("--first-seed", type=int, default=1_000)
    command.add_argument("--subjects", type=int, default=1_500)
    command.add_argument("--method", default="bayes")
    command.add_argument("--missing", type=float, default=0.0)
    chosen = command.parse_args()
    seeds = range(chosen.first_seed, chosen.first_seed + chosen.replicates)
    for case in product(chosen.designs, chosen.errors):
        options = chosen.subjects, chosen.method, chosen.missing
        rows = pd.DataFrame([row for seed in seeds for row in replicate(*case, seed, *options)])
        grouped = rows.groupby(["design", "errors", "robust"])
        table = pd.concat({"mean": grouped.mean(), "se": grouped.sem()}, names=["figure"])
        print(len(rows) // 2, "replicates\n", table.dropna(axis=1).round(3).to_csv(), flush=True)
