"""ExposureRegression and QuantileGComputation on real exposures, for each outcome and design.

A population is made by resampling the rows of NHANES's pollutants, with planted effects. Each
model's own estimand is its fit to the whole population.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import lifecourse as lc

POPULATION, CLUSTER, PSUS, STRATA, SUBJECTS = 180_000, 6, 600, 15, 600
NAMES = ["LBX074LA", "LBX153LA", "LBXPCBLA", "LBXD05LA", "LBXF03LA", "LBXF08LA"]
FORMULAS = {
    "gaussian": "y ~ age + male",
    "binary": "ill ~ age + male",
    "count": "cases ~ age + male + offset(log(years))",
    "survival": "Surv(time, died) ~ age + male",
    "late entry": "Surv(entry, exit, late) ~ age + male",
}
DESIGNS = {
    "simple": {},
    "clustered": {"cluster": "family"},
    "12 sites": {"cluster": "psu"},
    "survey": {"case_weights": "weight", "strata": "stratum", "psu": "psu"},
}
TRUTHS = {
    "null": lambda z: 0 * z[:, 0],
    "linear": lambda z: 0.2 * z[:, 0] + 0.15 * z[:, 3] - 0.1 * z[:, 5],
    "curved": lambda z: 0.4 * np.maximum(z[:, 0], 0) + 0.25 * np.tanh(2 * z[:, 3]),
    "interacting": lambda z: 0.15 * (z[:, 0] + z[:, 3] + z[:, 0] * z[:, 3]),
}


def population(real, truth, grouped, rng):
    """Neighbours are alike in their exposures and, if `grouped`, in their outcomes."""
    rows = real.sample(POPULATION, replace=True, random_state=rng)
    z = np.log(rows[NAMES].to_numpy()) + 0.02 * rng.normal(size=(POPULATION, len(NAMES)))
    z = (z - z.mean(axis=0)) / z.std(axis=0)
    order = np.argsort(z[:, 0] + 2 * rng.normal(size=POPULATION))
    z, rows, place = z[order], rows.iloc[order], np.arange(POPULATION)
    family, psu = place // CLUSTER, rng.permutation(PSUS)[place * PSUS // POPULATION]
    table = pd.DataFrame(z, columns=NAMES).assign(family=family, psu=psu, stratum=psu % STRATA)
    table["age"], table["male"] = rows["age_cent"].to_numpy() / 20, rows["male"].to_numpy()
    shared = rng.normal(size=POPULATION)[family] * 0.5 + rng.normal(size=PSUS)[psu] * 0.25
    linear = TRUTHS[truth](z) + 0.3 * table["age"] + grouped * shared
    noise, years = rng.normal(size=POPULATION), rng.uniform(0.5, 3, POPULATION)
    times, entry = rng.exponential(np.exp(-linear)) ** 0.8, rng.uniform(0, 0.3, POPULATION)
    later = (entry**1.25 + rng.exponential(np.exp(-linear))) ** 0.8
    return table.assign(
        y=linear + noise,
        ill=1 * (rng.logistic(size=POPULATION) < linear - 1),
        years=years,
        cases=rng.poisson(years * np.exp(linear - 1) * rng.gamma(3, 1 / 3, POPULATION)),
        time=np.minimum(times, years / 2).round(2),
        died=1 * (times < years / 2),
        entry=entry,
        exit=np.minimum(later, entry + years / 2),
        late=1 * (later < entry + years / 2),
    )


def draw(people, design, outcome, rng):
    if design == "simple":
        return people.iloc[rng.choice(POPULATION, SUBJECTS, replace=False)]
    if design == "clustered":
        families = rng.choice(POPULATION // CLUSTER, 2 * SUBJECTS // CLUSTER, replace=False)
        rows = (families[:, None] * CLUSTER + np.arange(CLUSTER)).ravel()
        return people.iloc[rows[rng.random(rows.size) < 0.5]]
    if design == "12 sites":
        chances = np.zeros(PSUS)
        chances[rng.choice(PSUS, 12, replace=False)] = rng.uniform(0.05, 0.3, 12)
        return people[rng.random(POPULATION) < chances[people["psu"]]]
    chosen = [rng.choice(np.arange(k, PSUS, STRATA), 2, replace=False) for k in range(STRATA)]
    part = people[people["psu"].isin(np.ravel(chosen))]
    # Those with both a high outcome and a high exposure are sampled most.
    high = np.sign(part[outcome] - people[outcome].mean())
    chances = 0.25 * expit(high * part[NAMES[0]] * 0.6 - 0.3)
    return part.assign(weight=1 / chances)[rng.random(len(part)) < chances]


def answers(formula, table, options, curves):
    """By model, the table whose rows are scored."""
    single = lc.ExposureRegression(formula, NAMES[::3], modifiers=["male"], **options)
    mixture = lc.QuantileGComputation(formula, NAMES, modifiers=["male"], **options)
    alone, whole = single.fit(table), mixture.fit(table)
    found = {
        "single": alone.effects(per="unit"),
        "qgcomp": whole.mixture_effect(),
        "subgroups": pd.concat(
            [alone.modifier_differences(per="unit"), whole.modifier_differences()]
        ),
    }
    if curves:
        found["weights"] = whole.weights().sort_values("exposure")
        found["spline"] = (
            replace(single, shape="spline", modifiers=()).fit(table).effects(per="unit")
        )
        found["degree 2"] = replace(mixture, degree=2, modifiers=()).fit(table).mixture_effect()
    return found


def study(real, replicates, designs, rng):
    for truth in TRUTHS:
        for grouped in (False, True)[: 1 + (truth in ("null", "linear"))]:
            if not any((each != "simple") == grouped for each in designs):
                continue
            people = population(real, truth, grouped, rng)
            for family, formula in FORMULAS.items():
                curves = not grouped and family == "gaussian"
                if truth not in ("null", "linear") and family not in ("gaussian", "binary"):
                    continue
                targets = answers(formula, people, {}, curves)
                outcome = formula.split(" ~")[0].rstrip(")").split()[-1]
                for design in (each for each in designs if (each != "simple") == grouped):
                    keys = {"truth": truth, "family": family, "design": design}
                    for _ in range(replicates):
                        sample = draw(people, design, outcome, rng)
                        found = answers(formula, sample, DESIGNS[design], curves)
                        if design == "survey" and family == "gaussian":
                            found["unweighted"] = answers(formula, sample, {}, False)["single"]
                        for name, table in found.items():
                            target = targets.get(name, targets["single"])["estimate"].to_numpy()
                            target = target * (truth != "null")
                            covered = (table["lower"] <= target) & (target <= table["upper"])
                            rejected = table.get("p_value", ~covered * 1.0 < 1) <= 0.05
                            yield keys | {
                                "model": name,
                                "covered": covered.mean(),
                                "rejected": rejected.mean(),
                            }


if __name__ == "__main__":
    real = pd.read_csv(Path(sys.argv[1]) / "data/nhanes_pops/nhanes_pops.csv").dropna(subset=NAMES)
    replicates = int(sys.argv[2]) if sys.argv[2:] else 100
    rows = pd.DataFrame(
        study(real, replicates, sys.argv[3:] or DESIGNS, np.random.default_rng(2028))
    )
    null, cells = rows["truth"] == "null", ["design", "family"]
    print("Coverage of planted effects")
    print(rows[~null].pivot_table("covered", ["truth", *cells], "model").round(3).to_string())
    print("Rejections with no effect")
    print(rows[null].pivot_table("rejected", cells, "model").round(3).to_string())
    print(
        rows.pivot_table(["covered", "rejected"], ["truth", "design"], "model").round(3).to_string()
    )
