"""The scan's false hits among null variants with few copies, when events are rare or tails long."""

import numpy as np
import pandas as pd
from common import run_all
from latent_common import BRIEF, study_arguments
from scipy import stats

import lifecourse as lc
from lifecourse.methods.latent.simulate import inherit

# The variants of each scan, by their least and most copies.
VARIANTS = {(5, 5): 40_000, (6, 20): 30_000, (21, 100): 20_000}
LOADINGS = {"a": 0.8, "b": 0.6, "c": 0.5}
# Whether subjects are in families, their visits, and the share of events if phenotypes are binary.
SCENARIOS = {
    "unrelated, 2% events": (False, 1, 0.02),
    "families, 2% events at 2 visits": (True, 2, 0.02),
    "families, 10% events": (True, 1, 0.1),
    "families, log-normal": (True, 1, None),
}


def rare_variants(rng, pedigree, least, most, count):
    """Alleles placed in founders at random and passed down, kept if their copies are in range."""
    father, mother = (pedigree[each].to_numpy() - 1 for each in ("father", "mother"))
    founders, child, found = np.flatnonzero(father < 0), father >= 0, []
    while sum(map(len, found)) < count:
        counts = np.zeros((count, len(pedigree)), np.int8)
        wanted = np.exp(rng.uniform(np.log(least), np.log(most), count)).round().astype(int)
        variant = np.arange(count).repeat(rng.binomial(wanted, founders.size / len(pedigree)))
        np.add.at(counts, (variant, rng.choice(founders, variant.size)), 1)
        for parent in (father, mother):
            place, who = np.nonzero(counts[:, parent[child]])
            who = np.flatnonzero(child)[who]
            counts[place, who] += 2 * rng.random(who.size) < counts[place, parent[who]]
        copies = counts.sum(axis=1)
        found.append(counts[(least <= copies) & (copies <= most) & (counts.max(axis=1) <= 2)])
    return np.vstack(found)[:count]


def false_hits(scenario, seed):
    related, visits, events = SCENARIOS[scenario]
    rng, data = (
        np.random.default_rng([seed, 2]),
        lc.simulate.families(300, visits=visits, seed=seed),
    )
    table, pedigree, trait = data.table, data.pedigree, data.trait.to_numpy()
    if not related:
        pedigree = pedigree.assign(father=0, mother=0)
        trait = 0.03 * table["age"].to_numpy() + 1.3 * rng.normal(size=len(table))
    for name, loading in LOADINGS.items():
        values = stats.zscore(loading * trait + rng.normal(size=len(table)))
        table[name] = values > stats.norm.isf(events) if events else np.exp(0.7 * values)
    model = lc.LatentTrait(
        **{"binary" if events else "continuous": list(LOADINGS)},
        latent="age",
        subject="id",
        cluster="family" if related else None,
    )
    counts = [rare_variants(rng, pedigree, *copies, count) for copies, count in VARIANTS.items()]
    counts.append(inherit(rng, pedigree, rng.uniform(0.05, 0.5, 10_000)).T)
    kinds = np.repeat([*(f"{a} to {b}" for a, b in VARIANTS), "common"], list(map(len, counts)))
    order = rng.permutation(kinds.size)
    genotypes = pd.DataFrame(np.vstack(counts)[order].T).assign(id=pedigree["id"])
    p = lc.scan_variants(model, table, genotypes, seed=seed, **BRIEF).variants()["p_value"]
    return {"scenario": scenario} | {
        f"{level:g}, {kind}": rate / level
        for level in (1e-4, 1e-3)
        for kind, rate in (p < level).groupby(kinds[order], sort=True).mean().items()
    }


if __name__ == "__main__":
    _, seeds = study_arguments(__doc__, ["null"])
    found = run_all(false_hits, [(name, seed) for name in SCENARIOS for seed in seeds])
    print("False hits over nominal, by level and copies")
    print(found.groupby("scenario", sort=False).agg(["mean", "sem"]).T.round(2).to_string())
