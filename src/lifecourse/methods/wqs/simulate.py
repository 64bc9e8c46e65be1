"""Simulated mixtures with known effects. Concentrations are log-normal."""

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit, ndtr, ndtri

from lifecourse.arguments import checked
from lifecourse.data.cohort import Cohort
from lifecourse.data.simulated import Simulated
from lifecourse.methods.wqs.curves.smoothing import chosen_bandwidth, gaussian_kernel
from lifecourse.numerics.arrays import Floats
from lifecourse.options import check_count, check_value, is_number
from lifecourse.tables import key_table

WEIGHTS = (0.5, 0.3, 0.2)  # of the first exposures in `mixture`
MONTHS = np.arange(-4, 10.25, 0.25)
CORRELATION = 0.3  # between the log concentrations of a lagged mixture
SUBJECT_SHARE, PERSISTENCE = 0.3, 0.8  # of their variance; the AR(1) coefficient of the rest
FOLLOWED = 0.37  # the share of subjects still measured after month 4


@checked
def mixture(
    *,
    subjects: int = 500,
    exposures: int = 10,
    effect: float = 0.5,
    correlation: float = 0.4,
    family: str = "gaussian",
    seed: int | None = None,
) -> Simulated:
    """A table for `WQS("y ~ sex + age", exposures=["x1", "x2", ...])`.

    On the link scale y changes by `effect` per quartile of an index of x1, x2 and x3, whose
    weights are 0.5, 0.3 and 0.2. Age raises both the exposures and the outcome.
    """
    check_count("subjects", subjects, 1)
    check_count("exposures", exposures, 3)
    check_count("seed", seed or 0, 0)
    check_value("effect", effect, is_number(effect), "a number")
    check_value(
        "correlation", correlation, is_number(correlation) and 0 <= correlation < 1, "in [0, 1)"
    )
    families = ("gaussian", "binary", "count")
    check_value("family", family, family in families, "'gaussian', 'binary' or 'count'")
    rng, names = np.random.default_rng(seed), [f"x{j + 1}" for j in range(exposures)]
    sex, age = rng.integers(2, size=subjects), rng.standard_normal(subjects)
    logs = 0.3 * age[:, None] + np.sqrt(0.91) * _correlated(rng, (subjects, exposures), correlation)
    weights = np.pad(WEIGHTS, (0, exposures - len(WEIGHTS)))
    quartiles = np.searchsorted(ndtri([0.25, 0.5, 0.75]), logs)
    linear = effect * (quartiles - 1.5) @ weights + 0.3 * age + 0.2 * sex
    if family == "gaussian":
        outcome = linear + rng.standard_normal(subjects)
    else:
        outcome = (
            rng.poisson(np.exp(linear)) if family == "count" else rng.binomial(1, expit(linear))
        )
    table = pd.DataFrame({"y": outcome, "sex": sex, "age": 40 + 10 * age})
    table = table.join(pd.DataFrame(np.exp(logs), columns=names))
    directions = ["positive"] * (effect >= 0) + ["negative"] * (effect <= 0)
    truth = {"mixture_effect": pd.DataFrame({"direction": directions, "truth": float(effect)})}
    if effect:
        shares = {"direction": directions[0], "exposure": names, "truth": weights}
        truth["weights"] = pd.DataFrame(shares)
    return Simulated(table, table, truth)


@checked
def lagged_mixture(
    case: int = 1, *, subjects: int = 138, explained: float = 0.5, seed: int | None = None
) -> Simulated:
    """The paper's cases, in kind, for `LaggedWQS("y ~ sex + iq + ses")`.

    Seven exposures are measured every quarter month from -4 to 10, in fewer subjects after 4. In
    case 1 only x4 matters, in case 2 also x5 and x7, and in case 3 none. y is the average over
    time of each log concentration times its `truth["effects"]`, which accounts for the share
    `explained` of the variance that the covariates leave.

    `truth["curve"]` and `truth["weights"]` are what a fit tends to in a large cohort with
    `opposites="ignore"`. That matters only in case 2, which has effects of both signs.
    """
    check_value("case", case, case in (1, 2, 3), "1, 2 or 3")
    check_count("seed", seed or 0, 0)
    check_count("subjects", subjects, 1)
    check_value(
        "explained", explained, is_number(explained) and 0 < explained < 1, "between 0 and 1"
    )
    rng, effects = np.random.default_rng(seed), _effects(case)
    names = [f"x{j + 1}" for j in range(effects.shape[1])]
    lags = np.abs(np.subtract.outer(*[np.arange(MONTHS.size)] * 2))
    over_time = SUBJECT_SHARE + (1 - SUBJECT_SHARE) * PERSISTENCE**lags
    between = CORRELATION + (1 - CORRELATION) * np.eye(len(names))
    logs = np.linalg.cholesky(over_time) @ _correlated(rng, (subjects, *effects.shape), CORRELATION)

    covariances = over_time @ effects @ between / MONTHS.size  # of each log concentration and y
    signal = (covariances * effects).sum() / MONTHS.size
    total = signal / explained or 1.0
    sex, ses = rng.integers(2, size=(2, subjects))
    iq = rng.standard_normal(subjects)
    outcome = (logs * effects).sum(axis=(1, 2)) / MONTHS.size
    outcome += np.sqrt(total - signal) * rng.standard_normal(subjects)
    outcome += np.sqrt(total) * (0.2 * sex + 0.3 * iq - 0.2 * ses)
    outcome_sd = np.sqrt(total * (1 + 0.3**2 + 2 * 0.2**2 / 4))

    followed = rng.random(subjects) < FOLLOWED
    who, when = np.nonzero(followed[:, None] | (MONTHS <= 4))
    people = pd.DataFrame({"y": outcome, "sex": sex, "iq": 86 + 13 * iq, "ses": ses}).iloc[who]
    table = people.reset_index(drop=True)
    table.insert(0, "id", who + 1)
    table.insert(1, "time", MONTHS[when])
    table[names] = np.exp(logs[who, when])
    truth = _large_sample(covariances * outcome_sd / total, between, names)
    truth["effects"] = key_table(exposure=names, time=MONTHS).assign(truth=effects.T.ravel())
    return Simulated(table, Cohort.from_long(table, "id", "time", names), truth)


def _effects(case: int) -> Floats:
    """Months by exposures."""
    t, effects = MONTHS, np.zeros((MONTHS.size, 7))
    if case != 3:
        early, late = -0.2 * (t + 4) + 0.025 * (t + 4) ** 2, 0.2 * (t - 4) - 0.02 * (t - 4) ** 2
        effects[:, 3] = np.where(t < 4, early, late)
    if case == 2:
        effects[:, 4] = (t > 5) * (0.15 * (t - 5) - 0.01 * (t - 5) ** 2)
        effects[:, 6] = (t < 4) * (-0.1 * (t + 4) + 0.0135 * (t + 4) ** 2)
    return effects


def _large_sample(slopes: Floats, between: Floats, names: list[str]) -> dict[str, pd.DataFrame]:
    """The curves and weights, given each log concentration's slope on the standardised outcome.

    A direction has no rows where no exposure leans its way, unless none has any association.
    """
    from lifecourse.numerics.nnls import solve_exactly

    cuts = ndtri(np.arange(1, 10) / 10)
    slopes = slopes * np.exp(-(cuts**2) / 2).sum() / np.sqrt(2 * np.pi)  # of the decile scores
    nodes, masses = np.polynomial.hermite_e.hermegauss(40)
    given = ndtr((np.sqrt(CORRELATION) * nodes[:, None] - cuts) / np.sqrt(1 - CORRELATION)).sum(1)
    gram = np.where(between < 1, masses @ (given - 4.5) ** 2 / masses.sum(), 99 / 12)
    smoother = gaussian_kernel(MONTHS, chosen_bandwidth("auto", MONTHS))
    smoother = smoother * np.where(MONTHS <= 4, 1, FOLLOWED)
    smoother /= smoother.sum(axis=1, keepdims=True)
    curves, weights = [], []
    for direction, sign in {"positive": 1, "negative": -1}.items():
        products = np.ascontiguousarray(sign * (smoother @ slopes).T)
        sizes = solve_exactly(gram[None], products[None])[0]
        found = sizes.any(axis=0)
        shares = sizes / np.where(found, sizes.sum(axis=0), 1)
        curve = key_table(direction=[direction], time=MONTHS)
        curve["truth"] = smoother @ (shares.T * slopes).sum(1)
        curves.append(curve[found | (not slopes.any())])
        rows = key_table(direction=[direction], exposure=names, time=MONTHS)
        weights.append(rows.assign(truth=shares.ravel())[np.tile(found, len(names))])
    return {
        "curve": pd.concat(curves, ignore_index=True),
        "weights": pd.concat(weights, ignore_index=True),
    }


def _correlated(rng: Generator, shape: tuple[int, ...], correlation: float) -> Floats:
    """Standard normal draws with one correlation along the last axis."""
    shared, own = rng.standard_normal((*shape[:-1], 1)), rng.standard_normal(shape)
    return np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own
