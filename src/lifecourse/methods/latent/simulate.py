"""Nuclear families followed over visits, with Mendelian genotypes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from lifecourse.arguments import checked
from lifecourse.data.simulated import Simulated
from lifecourse.errors import InputError, check_known
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.options import check_count, check_share, check_value, is_number


class Measure(NamedTuple):
    intercept: float
    male: float
    loading: float
    tau: float
    sigma: float | None  # None if binary


MEASURES = {
    "glucose": Measure(4.6, 0.2, 0.45, 0.25, 0.3),
    "sbp": Measure(112.0, 4.0, 6.0, 5.0, 7.0),
    "hdl": Measure(1.7, -0.25, -0.1, 0.15, 0.15),
    "fatty_liver": Measure(-1.6, 0.2, 0.8, 0.45, None),
    "retinopathy": Measure(-1.2, 0.0, 0.4, 0.45, None),
}
AGE_EFFECT, FAMILY_SD, SUBJECT_SD = 0.03, 0.7, 0.55
FREQUENCY, CHROMOSOMES, MAX_GENOTYPES = 0.3, 22, 500_000_000


@dataclass(frozen=True, eq=False)
class Families(Simulated):
    genotypes: pd.DataFrame  # a row per subject: id, snp, and the null variants
    variant_map: pd.DataFrame  # variant, chromosome and position
    pedigree: pd.DataFrame  # family, id, father and mother; a founder's parents are 0
    trait: pd.Series  # at each row of the table


@checked
def families(
    count: int = 200,
    *,
    visits: int = 4,
    effect: float = 0.25,
    loadings: Mapping[str, float] | None = None,
    slope_sd: float = 0.0,
    missing: float = 0.0,
    null_variants: int = 0,
    seed: int | None = None,
) -> Families:
    """`count` couples with 0 to 3 children each, seen at `visits` two years apart.

    glucose, sbp and hdl are continuous, and fatty_liver and retinopathy binary. The trait
    follows age and snp, by `effect` per allele; sex acts directly. `loadings` replaces some of
    the phenotypes' own. Each subject's slope on age has SD `slope_sd`. Each phenotype's value is
    `missing` with that probability. All variants are unlinked.
    """
    check_count("count", count, 1)
    check_count("visits", visits, 1)
    check_count("null_variants", null_variants, 0)
    check_count("seed", 0 if seed is None else seed, 0)
    check_value("effect", effect, is_number(effect), "a number")
    sloped = is_number(slope_sd) and slope_sd >= 0 and (visits > 1 or not slope_sd)
    check_value("slope_sd", slope_sd, sloped, "from 0 up, and 0 with one visit")
    check_share("missing", missing)
    if 5 * count * (null_variants + 50 * visits) > MAX_GENOTYPES:
        raise InputError(
            f"{count:,} families with {visits:,} visits and {null_variants:,} variants would not "
            "fit in 4 GB of memory. Ask for fewer."
        )
    measures = dict(MEASURES)
    for name, loading in (loadings or {}).items():
        check_known("phenotype", [name], measures)
        check_value(f"The loading of {name!r}", loading, is_number(loading), "a number")
        measures[name] = measures[name]._replace(loading=loading)
    rng, variants_rng = np.random.default_rng(seed).spawn(2)
    pedigree = _pedigree(rng, count)
    subjects, family = len(pedigree), pedigree["family"].to_numpy() - 1
    snp, founder = inherit(rng, pedigree, np.array([FREQUENCY])), pedigree["father"].to_numpy() == 0
    male = np.where(founder, ~pedigree["family"].duplicated(), rng.random(subjects) < 0.5)
    first_age = rng.uniform(45, 60, count)[family] - 27 * ~founder + rng.normal(0, 2, subjects)

    who, visit = np.divmod(np.arange(subjects * visits), visits)
    age = (first_age[who] + 2 * visit).round(1)
    trait = effect * snp[who, 0] + AGE_EFFECT * age + rng.normal(size=who.size)
    trait += (rng.normal(0, FAMILY_SD, count)[family] + rng.normal(0, SUBJECT_SD, subjects))[who]
    trait += slope_sd * rng.normal(size=subjects)[who] * (age - age.mean())
    table = pd.DataFrame({"family": family[who] + 1, "id": who + 1, "visit": visit + 1})
    table = table.assign(sex=np.where(male[who], "male", "female"), age=age, snp=snp[who, 0])
    for name, (intercept, direct, loading, tau, sigma) in measures.items():
        values = intercept + direct * male[who] + loading * trait
        values += rng.normal(0, tau, subjects)[who] + rng.normal(0, sigma or 1, who.size)
        shown = values.round(3) if sigma else np.where(values > 0, "yes", "no")
        table[name] = pd.Series(shown).mask(rng.random(who.size) < missing)

    nulls = inherit(variants_rng, pedigree, variants_rng.uniform(0.05, 0.5, null_variants))
    middle, names = null_variants // 2, [f"v{k + 1}" for k in range(null_variants)]
    names.insert(middle, "snp")
    genotypes = pd.DataFrame(np.insert(nulls, [middle], snp, axis=1), columns=names)
    genotypes.insert(0, "id", pedigree["id"])
    chromosome = np.arange(len(names)) * CHROMOSOMES // len(names) + 1
    position = 100_000 * (np.arange(len(names)) - np.searchsorted(chromosome, chromosome) + 1)
    variant_map = pd.DataFrame({"variant": names, "chromosome": chromosome, "position": position})
    truth = _truth(measures, effect, slope_sd, visits)
    return Families(table, table, truth, genotypes, variant_map, pedigree, pd.Series(trait))


def inherit(rng: Generator, pedigree: pd.DataFrame, frequencies: Floats) -> Integers:
    """Subjects by variants. Founders are in equilibrium, and each parent passes on one allele."""
    shape, father = (len(pedigree), frequencies.size), pedigree["father"].to_numpy()
    counts = np.zeros(shape, np.int8)
    for _ in range(2):
        counts += rng.random(shape, np.float32) < frequencies
    child = father > 0
    passed = [
        2 * rng.random((child.sum(), shape[1]), np.float32) < counts[parent[child] - 1]
        for parent in (father, pedigree["mother"].to_numpy())
    ]
    counts[child] = np.sum(passed, axis=0, dtype=np.int8)
    return counts


def _pedigree(rng: Generator, count: int) -> pd.DataFrame:
    family = np.repeat(np.arange(count), 2 + rng.integers(0, 4, count))
    ids, first = np.arange(family.size) + 1, np.searchsorted(family, family) + 1
    child = ids > first + 1
    parents = {"father": first * child, "mother": (first + 1) * child}
    return pd.DataFrame({"family": family + 1, "id": ids} | parents)


def _truth(
    measures: dict[str, Measure], effect: float, slope_sd: float, visits: int
) -> dict[str, pd.DataFrame]:
    """With one visit the subject effects join the noise, which changes the model's units."""
    once = visits == 1
    unit = np.hypot(1, SUBJECT_SD * once)
    components = [("cluster", "Intercept", "sd", FAMILY_SD / unit)]
    if not once:
        components.append(("subject", "Intercept", "sd", SUBJECT_SD))
        if slope_sd:
            components.append(("subject", "age", "sd", slope_sd))
            components.append(("subject", "Intercept, age", "correlation", 0.0))
        components += [("phenotype", name, "sd", each.tau) for name, each in measures.items()]
    loadings, direct = [], []
    for name, each in measures.items():
        noise = np.hypot(each.sigma or 1, each.tau * once)
        probit = 1 if each.sigma else noise
        loadings.append((name, each.loading * unit / probit))
        direct.append((name, "Intercept", each.intercept / probit))
        direct.append((name, "sex[T.male]", each.male / probit))
        if each.sigma:
            components.append(("residual", name, "sd", noise))
    tables = {
        "latent_effects": ([("snp", effect / unit), ("age", AGE_EFFECT / unit)], ["term"]),
        "loadings": (loadings, ["phenotype"]),
        "direct_effects": (direct, ["phenotype", "term"]),
        "variance_components": (components, ["component", "term", "measure"]),
    }
    return {
        name: pd.DataFrame(rows, columns=[*keys, "truth"]) for name, (rows, keys) in tables.items()
    }
