"""Coverage, the calibration of inclusion probabilities, and the bias from ignoring families."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from common import SHORT, covers, run_all, study
from latent_common import FAMILIES, SCENARIOS, study_arguments

import lifecourse as lc
from lifecourse.methods.latent.simulate import MEASURES

EFFECT_SCALE = 0.5  # a wider prior would make most binary phenotypes constant


def coverage(fit, data):
    if fit.anchor == "hdl":  # the one phenotype whose true loading is negative
        fit = replace(fit.model, anchor="glucose").fit(data.table, seed=fit.seed, **SHORT)
    joined = {name: fit.table(name).merge(truth) for name, truth in data.truth.items()}
    covered = {name: covers(table, table["truth"]) for name, table in joined.items()}
    covered["all"] = np.concatenate(list(covered.values()))
    return {name: each.mean() for name, each in covered.items()}


def from_the_prior(rng, table, loadings, effect):
    """Phenotypes with every other parameter drawn from its prior too."""
    family, subject, rows = table["family"] - 1, table["id"] - 1, len(table)
    table = table.assign(age=(table["age"] - 40) / 15)

    def effects(group):
        return abs(rng.standard_t(3)) * rng.normal(size=group.max() + 1)[group]

    trait = effect * table["snp"] + rng.normal(0, EFFECT_SCALE) * table["age"]
    trait += effects(family) + effects(subject) + rng.normal(size=rows)
    for (name, each), loading in zip(MEASURES.items(), loadings, strict=True):
        intercept, male = rng.normal(0, EFFECT_SCALE, 2)
        mean = intercept + male * (table["sex"] == "male") + loading * trait + effects(subject)
        table[name] = (
            mean + effects(np.arange(rows)) if each.sigma else mean > rng.normal(size=rows)
        )
    return table


def inclusion(truth, seed):
    """Loadings and the variant's effect are zero half the time, and otherwise from their slabs.

    A prior on standardised data is not one that data can be drawn from. So for the default model,
    the loadings are in units of each phenotype's noise, and all else is the simulator's.
    """
    rng = np.random.default_rng([seed, 1])
    model = replace(FAMILIES, variants=["snp"], departures=False)
    sizes = rng.normal(size=6) * (rng.random(6) < 0.5)
    units = [np.hypot(each.sigma, each.tau) if each.sigma else 1 for each in MEASURES.values()]
    options = {"loadings": dict(zip(MEASURES, sizes[:5] * units, strict=True)), "seed": seed}
    table = lc.simulate.families(40, visits=2, effect=0.2 * sizes[5], **options).table
    if truth == "prior":
        table = from_the_prior(rng, table, sizes[:5], 0.2 * sizes[5])
        model = replace(model, standardize=False, effect_scale=EFFECT_SCALE)
    try:
        fit = model.fit(table, seed=seed, **SHORT | {"chains": 1})
    except lc.InputError:  # a binary phenotype came out constant
        return {"pairs": []}
    variant, real = fit.pleiotropy().iloc[0], sizes != 0
    pairs = [("loading", *each) for each in zip(fit.loadings()["inclusion"], real, strict=False)]
    pairs.append(("associated", variant["associated"], real[5]))
    pairs.append(("pleiotropic", variant["pleiotropic"], real[5] and real[:5].sum() >= 2))
    warned = (np.count_nonzero(fit.draws["loadings"], axis=2) >= 2).mean() < 0.95
    return {"pairs": [(*pair, warned) for pair in pairs]}


def reliability(found):
    bins = pd.cut(found["probability"], [-1e-9, 0.1, 0.3, 0.7, 0.9, 1.01])
    groups = found.groupby(["kind", bins], observed=True)
    summary = groups.agg(n=("real", "size"), stated=("probability", "mean"), real=("real", "mean"))
    return summary.round(3).to_string()


def over_the_truth(fit, data):
    found = {"theory": np.hypot(1, data.truth["variance_components"]["truth"][0])}
    for name in ("loadings", "latent_effects"):
        joined = fit.table(name).merge(data.truth[name])
        found[name] = (joined["estimate"] / joined["truth"]).mean()
    return found


def summarise(models, simulate, seeds, score):
    found = study(models, simulate, seeds, score, chains=2, draws=400).drop(columns="seed")
    print(found.groupby("model", sort=False).agg(["mean", "sem"]).round(3).to_string())


if __name__ == "__main__":
    chosen, seeds = study_arguments(__doc__, ["coverage", "inclusion", "bias"])
    if chosen == "coverage":
        for name, (simulated, changes) in SCENARIOS.items():
            simulate = partial(lc.simulate.families, 80, **simulated)
            summarise({name: replace(FAMILIES, **changes)}, simulate, seeds, coverage)
    elif chosen == "inclusion":
        for truth in ("prior", "simulator"):
            pairs = run_all(inclusion, [(truth, seed) for seed in seeds])["pairs"]
            found = pd.DataFrame(pairs.sum(), columns=["kind", "probability", "real", "warned"])
            print(f"From the {truth}; {(pairs.str.len() == 0).sum()} refused", reliability(found))
        print("Of the last, fits that were sure of a trait", reliability(found[~found["warned"]]))
    else:
        clusters = {"families modelled": "family", "families ignored": None}
        models = {
            name: replace(FAMILIES, binary=[], cluster=each) for name, each in clusters.items()
        }
        simulate = partial(lc.simulate.families, 500, visits=1, effect=0.5)
        summarise(models, simulate, seeds, over_the_truth)
