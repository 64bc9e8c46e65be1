"""The scan's false positives among null variants, and its power beside one test per phenotype."""

from dataclasses import replace

import numpy as np
import pandas as pd
from common import parser, run_all
from latent_common import FAMILIES, SCENARIOS
from scipy import optimize, stats

import lifecourse as lc
from lifecourse.methods.latent.simulate import inherit

BRIEF = {"chains": 1, "draws": 100, "tune": 60, "top": 0, "cores": 1, "progress": False}
NULLS = SCENARIOS | {"families ignored": ({}, {"cluster": None}), "polygenic": ({}, {})}


def null_scan(scenario, seed):
    simulated, options = NULLS[scenario]
    data = lc.simulate.families(300, effect=0, null_variants=20_000, seed=seed, **simulated)
    table = data.table
    if scenario == "polygenic":  # relatives share genes, which a family intercept only roughly fits
        rng = np.random.default_rng([seed, 1])
        genes = inherit(rng, data.pedigree, np.full(500, 0.5)) @ rng.normal(size=500)
        added = 0.7 * stats.zscore(genes)[table["id"] - 1]
        options = {"binary": []}
        for name, loading in data.truth["loadings"].to_numpy()[:3]:
            table[name] += loading * added
    model = replace(FAMILIES, latent="age", **options)
    scan = lc.scan_variants(model, table, data.genotypes, seed=seed, **BRIEF)
    p = scan.variants()["p_value"]
    rates = {f"p < {level:g}": (p < level).mean() / level for level in (0.01, 0.0001)}
    return {"scenario": scenario, "inflation": scan.inflation} | rates


def one_phenotype(means, name):
    """The variant's p-value in a linear mixed model of subjects' means, with family intercepts."""
    columns = means.assign(one=1.0)[["one", "sex", "age", "snp", name]]
    families = columns.groupby(means["family"])
    sizes, centres = families["one"].transform("size").to_numpy(), families.transform("mean")

    def triangle(log_ratio):
        shrink = 1 - (1 + sizes * np.exp(log_ratio)) ** -0.5
        return np.linalg.qr(columns.to_numpy() - shrink[:, None] * centres.to_numpy(), mode="r")

    def deviance(log_ratio):
        spread = (np.log1p(sizes * np.exp(log_ratio)) / sizes).sum()
        return len(means) * np.log(triangle(log_ratio)[-1, -1] ** 2) + spread

    best = triangle(optimize.minimize_scalar(deviance, bounds=(-8, 3), method="bounded").x)
    return 2 * stats.t.sf(abs(best[3, 4] / best[4, 4]) * (len(means) - 4) ** 0.5, len(means) - 4)


def power(effect, seed):
    data = lc.simulate.families(200, visits=3, effect=effect, seed=seed)
    model = replace(FAMILIES, latent="age")
    scan = lc.scan_variants(model, data.table, data.genotypes, seed=seed, **BRIEF)
    coded = {name: data.table[name].isin(["yes", "male"]) for name in ("sex", *model.binary)}
    means = data.table.assign(**coded).groupby("id").mean()
    smallest = min(one_phenotype(means, name) for name in model.phenotypes)
    p = {"scan": scan.variants()["p_value"][0], "Bonferroni": smallest * len(model.phenotypes)}
    levels = (0.05, 1e-4, 5e-8)
    return {"effect": effect} | {f"{k} {level:g}": p[k] < level for level in levels for k in p}


if __name__ == "__main__":
    options = parser(__doc__, shared=False)
    options.add_argument("study", choices=["null", "power"])
    options.add_argument("replicates", type=int)
    arguments = options.parse_args()
    seeds = range(arguments.replicates)
    if arguments.study == "null":
        found = run_all(null_scan, [(name, seed) for name in NULLS for seed in seeds])
        groups = found.groupby("scenario", sort=False)
        found = pd.concat([groups.mean(), groups["inflation"].agg(["min", "max"])], axis=1)
    else:
        found = run_all(power, [(effect, seed) for effect in (0.2, 0.4) for seed in seeds])
        found = found.groupby("effect").mean()
    print(found.round(3).to_string())
