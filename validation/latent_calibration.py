"""Coverage, the calibration of inclusion probabilities, and the bias from ignoring families."""

from dataclasses import replace

import numpy as np
import pandas as pd
from common import SHORT, covers, parser, run_all
from latent_common import FAMILIES, SCENARIOS

import lifecourse as lc
from lifecourse.methods.latent.simulate import MEASURES


def coverage(scenario, seed):
    simulated, options = SCENARIOS[scenario]
    data = lc.simulate.families(100, seed=seed, **simulated)
    fit = replace(FAMILIES, **options).fit(data.table, seed=seed, **SHORT)
    if fit.anchor == "hdl":  # the one phenotype whose true loading is negative
        fit = replace(fit.model, anchor="glucose").fit(data.table, seed=seed, **SHORT)
    joined = {name: fit.table(name).merge(truth) for name, truth in data.truth.items()}
    covered = {name: covers(table, table["truth"]) for name, table in joined.items()}
    covered["all"] = np.concatenate(list(covered.values()))
    return {"scenario": scenario} | {name: each.mean() for name, each in covered.items()}


def inclusion(seed):
    """Loadings and the variant's effect are zero half the time, and otherwise from their slabs."""
    rng = np.random.default_rng([seed, 1])
    sizes = rng.normal(size=6) * (rng.random(6) < 0.5)
    units = [np.hypot(each.sigma, each.tau) if each.sigma else 1 for each in MEASURES.values()]
    loadings = dict(zip(MEASURES, sizes[:5] * units, strict=True))
    data = lc.simulate.families(40, visits=2, effect=0.2 * sizes[5], loadings=loadings, seed=seed)
    try:
        fit = replace(FAMILIES, variants=["snp"]).fit(data.table, seed=seed, **SHORT)
    except lc.InputError:  # a binary phenotype that came out constant
        return {"pairs": []}
    variant, real = fit.pleiotropy().iloc[0], sizes != 0
    pairs = [("loading", *each) for each in zip(fit.loadings()["inclusion"], real, strict=False)]
    pairs.append(("associated", variant["associated"], real[5]))
    pairs.append(("pleiotropic", variant["pleiotropic"], real[5] and real[:5].sum() >= 2))
    return {"pairs": pairs}


def ignoring_families(seed):
    data = lc.simulate.families(500, visits=1, effect=0.5, seed=seed)
    found = {"theory": np.hypot(1, data.truth["variance_components"]["truth"][0])}
    for name, cluster in {"with": "family", "without": None}.items():
        fit = replace(FAMILIES, binary=[], cluster=cluster).fit(data.table, seed=seed, **SHORT)
        for table in ("loadings", "latent_effects"):
            joined = fit.table(table).merge(data.truth[table])
            found[f"{table} over the truth, {name} families"] = (
                joined["estimate"] / joined["truth"]
            ).mean()
    return found


if __name__ == "__main__":
    options = parser(__doc__, shared=False)
    options.add_argument("study", choices=["coverage", "inclusion", "bias"])
    options.add_argument("replicates", type=int)
    arguments = options.parse_args()
    seeds = [(seed,) for seed in range(arguments.replicates)]
    if arguments.study == "coverage":
        found = run_all(coverage, [(name, *seed) for name in SCENARIOS for seed in seeds])
        by_scenario = found.groupby("scenario", sort=False)
        print(by_scenario.mean().assign(se=by_scenario["all"].sem()).round(3).to_string())
    elif arguments.study == "inclusion":
        pairs = run_all(inclusion, seeds)["pairs"]
        print(f"{(pairs.str.len() == 0).sum()} data sets were refused")
        found = pd.DataFrame(pairs.sum(), columns=["kind", "probability", "real"])
        bins = pd.cut(found["probability"], [-1e-9, 0.1, 0.3, 0.5, 0.7, 0.9, 1.01])
        groups = found.groupby(["kind", bins], observed=True)
        summary = groups.agg(
            n=("real", "size"), stated=("probability", "mean"), real=("real", "mean")
        )
        print(summary.round(3).to_string())
    else:
        print(run_all(ignoring_families, seeds).agg(["mean", "sem"]).T.round(3).to_string())
