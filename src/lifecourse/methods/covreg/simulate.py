"""A health survey in which means, variances and correlations all differ between groups."""

from itertools import product

import numpy as np
import pandas as pd

from lifecourse.arguments import checked
from lifecourse.data.simulated import Simulated
from lifecourse.options import check_count, check_share, check_value, is_count

OUTCOMES = ("log(acr)", "dbp", "log(glucose)")
LEVELS = {
    "sex": {"female": 0.5, "male": 0.5},  # with their shares of people
    "age_group": {"20-39": 0.4, "40-59": 0.35, "60+": 0.25},
    "region": {"east": 0.3, "north": 0.45, "west": 0.25},
}
CENTRE, UNITS = np.array([2.0, 70.0, 4.6]), np.array([0.6, 10.0, 0.1])
# In those units. Rows: intercept, male, 40-59, 60+, north, west.
EFFECTS = [[0, 0, 0], [-0.3, 0.3, 0.3], [0.3, 0.5, 0.5], [0.9, 0, 1], [0, 0.2, 0], [0.2, 0, 0.3]]
LOADINGS = [
    [[0.6, 0, 0.3], [0.4, 0.2, 0], [0.4, 0, 0.5], [1.0, -0.5, 0.8], [0, 0, 0], [0.2, 0, 0.3]],
    [[0, 0.5, 0.5], [0, 0, 0.4], [-0.3, 0.2, 0.3], [-0.6, 0.2, 0.6], [0.3, 0.3, 0], [0, 0, 0]],
]
BASELINE = [[0.8, 0.1, 0.0], [0.1, 1.0, 0.2], [0.0, 0.2, 0.7]]


@checked
def heterogeneous_groups(
    subjects: int = 1_500, *, rank: int = 1, missing: float = 0.0, seed: int | None = None
) -> Simulated:
    """Adults with `acr`, `dbp` and `glucose`, in 18 groups of `sex`, `age_group` and `region`.

    The true model has the outcomes log(acr), dbp and log(glucose), main effects in both
    formulas, and this `rank`. Each measurement is `missing` with that probability. `weight` is a
    survey weight that makes up for the young being undersampled.
    """
    check_count("subjects", subjects, 1)
    check_value("rank", rank, is_count(rank, 0) and rank <= len(LOADINGS), "0, 1 or 2")
    check_share("missing", missing)
    check_count("seed", 0 if seed is None else seed, 0)
    rng, groups = np.random.default_rng(seed), pd.DataFrame(product(*LEVELS.values()))
    groups.columns = list(LEVELS)
    dummies = pd.get_dummies(groups, drop_first=True).to_numpy(float)
    design = np.column_stack([np.ones(len(groups)), dummies])
    means = CENTRE + UNITS * (design @ EFFECTS)
    vectors = (design @ np.array(LOADINGS))[:rank]
    covariances = (BASELINE + np.einsum("kgi,kgj->gij", vectors, vectors)) * np.outer(UNITS, UNITS)

    shares = np.prod([groups[name].map(levels) for name, levels in LEVELS.items()], axis=0)
    member = rng.choice(len(groups), subjects, p=shares)
    noise = rng.standard_normal((subjects, len(OUTCOMES)))
    values = means[member] + np.einsum("nij,nj->ni", np.linalg.cholesky(covariances)[member], noise)
    values[rng.random(values.shape) < missing] = np.nan
    table = groups.iloc[member].reset_index(drop=True)
    table = table.assign(acr=np.exp(values[:, 0]), dbp=values[:, 1], glucose=np.exp(values[:, 2]))
    table["weight"] = np.where(table["age_group"] == "20-39", 2.0, 1.0)

    variances, (first, second) = np.einsum("gii->gi", covariances), np.triu_indices(3, 1)
    sds = np.sqrt(variances)
    correlations = covariances[:, first, second] / (sds[:, first] * sds[:, second])
    names = np.array(OUTCOMES)
    single = groups.merge(pd.DataFrame({"outcome": names}), "cross")
    pairs = pd.DataFrame({"outcome_1": names[first], "outcome_2": names[second]})
    truth = {
        "means": single.assign(truth=means.ravel()),
        "variances": single.assign(truth=variances.ravel()),
        "correlations": groups.merge(pairs, "cross").assign(truth=correlations.ravel()),
    }
    return Simulated(table, table, truth)
