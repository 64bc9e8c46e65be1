"""The scan on mice's own genotypes: inflation on chromosome 1 when no variant there acts.

Those 875 variants are tightly linked, so one scan's factor is noisy; the scans are pooled.
"""

import numpy as np
import pandas as pd
from common import parser, run_all
from latent_common import BRIEF
from scipy import stats

import lifecourse as lc

MODEL = lc.LatentTrait(continuous=["a", "b", "c"], direct="sex", subject="id", cluster="family")
# The SDs in the trait of the other chromosomes' summed effects, and of the litters'.
SCENARIOS = {"polygenic": (1.0, 0.0), "polygenic and litters": (0.7, 0.5)}


def null_scan(folder, scenario, seed):
    rng, (genes, litters) = np.random.default_rng(seed), SCENARIOS[scenario]
    genotypes, places = (pd.read_csv(folder / name) for name in ("genotypes.csv.gz", "snp_map.csv"))
    mice = genotypes[["id"]].merge(pd.read_csv(folder / "hs_mice.csv"))
    others = stats.zscore(genotypes[places["snp_id"][places["chr"] != "1"]].to_numpy())
    litter = pd.factorize(mice["family"])[0]
    trait = genes * stats.zscore(others @ rng.normal(size=others.shape[1]))
    trait += litters * rng.normal(size=litter.max() + 1)[litter] + rng.normal(size=len(mice))
    for name, loading in zip(MODEL.continuous, (0.8, 0.6, 0.5), strict=True):
        mice[name] = loading * trait + 0.7 * rng.normal(size=len(mice))
    found = {"scenario": scenario}
    for name, kinship in {"with kinship": None, "without": False}.items():
        scan = lc.scan_variants(
            MODEL, mice, genotypes, variant_map=places, kinship=kinship, seed=seed, **BRIEF
        )
        found[name] = scan.variants().query("chromosome == '1'")["z"].to_numpy() ** 2
    return found


def pooled(squares):
    factors = np.median(np.vstack(squares), axis=1) / stats.chi2.median(1)
    return (
        f"{np.median(np.vstack(squares)) / stats.chi2.median(1):.3f} (SE {stats.sem(factors):.3f})"
    )


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("replicates", type=int)
    options.add_argument("--first", type=int, default=0, help="the first seed")
    arguments = options.parse_args()
    folder, seeds = arguments.shared / "data/hs_mice", range(arguments.replicates)
    tasks = [(folder, name, arguments.first + seed) for name in SCENARIOS for seed in seeds]
    print(run_all(null_scan, tasks).groupby("scenario", sort=False).agg(pooled).to_string())
