"""The scan's false positives among null variants, and its power beside one test per phenotype."""

from dataclasses import replace

import numpy as np
import pandas as pd
from common import run_all
from latent_common import BRIEF, FAMILIES, SCENARIOS, study_arguments
from scipy import optimize, stats

import lifecourse as lc
from lifecourse.methods.latent.simulate import inherit

VARIANTS = 20_000
CONTINUOUS = {"binary": []}
NULLS = SCENARIOS | {
    "families ignored": ({}, {"cluster": None}),
    "polygenic": ({}, CONTINUOUS),
    "polygenic, from the pedigree": ({}, CONTINUOUS),
    "two populations": ({"visits": 2}, CONTINUOUS),
    "two close populations": ({"visits": 2}, CONTINUOUS),
}
FST = {"two populations": 0.1, "two close populations": 0.005}


def two_populations(rng, pedigree, fst):
    """Whether each subject is of the second, and genotypes by Balding and Nichols's model."""
    second = (pedigree["family"] % 2 == 0).to_numpy()
    ancestral, size = rng.uniform(0.1, 0.5, VARIANTS), (1 - fst) / fst
    both = [
        inherit(rng, pedigree, rng.beta(ancestral * size, (1 - ancestral) * size)) for _ in "ab"
    ]
    return second, pd.DataFrame(np.where(second[:, None], *both)).assign(id=pedigree["id"])


def null_scan(scenario, seed):
    simulated, options = NULLS[scenario]
    count = 0 if scenario in FST else VARIANTS
    data = lc.simulate.families(300, effect=0, null_variants=count, seed=seed, **simulated)
    table, genotypes, rng = data.table, data.genotypes, np.random.default_rng([seed, 1])
    added, places = np.zeros(len(data.pedigree)), data.variant_map
    if "polygenic" in scenario:  # relatives share genes, which a family intercept only roughly fits
        genes = inherit(rng, data.pedigree, np.full(500, 0.5)) @ rng.normal(size=500)
        added = 0.7 * stats.zscore(genes)
    if scenario in FST:
        (added, genotypes), places = two_populations(rng, data.pedigree, FST[scenario]), None
    for name, loading in data.truth["loadings"].to_numpy()[:3]:
        table[name] += loading * added[table["id"] - 1]
    model = replace(FAMILIES, latent="age", **options)
    kinship = data.pedigree if "pedigree" in scenario else None
    scan, plain = (
        lc.scan_variants(
            model, table, genotypes, variant_map=places, kinship=each, seed=seed, **BRIEF
        )
        for each in (kinship, False)
    )
    p = scan.variants()["p_value"]
    rates = {f"p < {level:g}": (p < level).mean() / level for level in (0.01, 0.0001)}
    return {"scenario": scenario, "inflation": scan.inflation, "without": plain.inflation} | rates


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
    study, seeds = study_arguments(__doc__, ["null", "power"])
    if study == "null":
        found = run_all(null_scan, [(name, seed) for name in NULLS for seed in seeds])
        groups = found.groupby("scenario", sort=False)
        found = pd.concat([groups.mean(), groups["inflation"].agg(["min", "max"])], axis=1)
    else:
        found = run_all(power, [(effect, seed) for effect in (0.2, 0.4) for seed in seeds])
        found = found.groupby("effect").mean()
    print(found.round(3).to_string())
