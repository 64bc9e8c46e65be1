"""Posterior predictive checks in which no subject's outcome informs its own prediction."""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.random import Generator

from lifecourse.data.cohort import Cohort
from lifecourse.data.formula import split_formula
from lifecourse.errors import ConvergenceWarning, InputError
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.options import check_count
from lifecourse.plots.checks import calibration_curve, held_out
from lifecourse.regression.frame import CohortFrame
from lifecourse.regression.intervals import check_level
from lifecourse.results.estimates import describe
from lifecourse.results.fit import Fit
from lifecourse.tables import captioned, info

# Predictions are mostly noise, so they need far fewer draws than effects do.
REFIT = {"chains": 2, "draws": 250, "progress": False}


def assign_folds(clusters: Integers, folds: int, rng: Generator) -> Integers:
    """Each row's fold. A cluster stays in one."""
    return rng.permutation(clusters.max() + 1)[clusters] % folds


def check_checkable(formula: str) -> None:
    if split_formula(formula).times:
        raise InputError(
            "Predictive checks need every outcome, and a censored time is unknown. For a survival "
            "outcome use proportional_hazards() and cross_validate(...)."
        )


def held_out_checks(
    fit: Fit,
    study: CohortFrame,
    simulate: Callable[[Fit, Cohort, Generator], Floats],
    folds: int,
    level: float,
) -> pd.DataFrame:
    """Refit without each fold, and compare its subjects' outcomes with `simulate`'s draws.

    A cluster stays in one fold. `percentile` is where the outcome falls among its draws, which
    is uniform if the model is right; `replicate` is one of those draws.
    """
    check_level(level)
    check_checkable(fit.model.formula)
    cohort, rng = study.cohort, np.random.default_rng(fit.seed)
    units = study.observations().clusters
    check_count("folds", folds, 2)
    fold_of, tables = assign_folds(units, folds, rng), []
    for fold in np.unique(fold_of):
        held, seed = fold_of == fold, int(rng.integers(2**31))
        try:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                refit = fit.model.fit(cohort.take(~held), seed=seed, **REFIT)
            draws, observed = simulate(refit, cohort.take(held), rng), study.outcome[held]
        except InputError as error:
            raise InputError(
                f"The predictive checks cannot leave out fold {fold + 1}. {error}"
            ) from None
        ties = rng.random(observed.size) * (draws == observed).mean(axis=0)
        table = describe(draws, level).set_axis(np.flatnonzero(held))
        table.insert(0, "observed", observed)
        tables.append(
            table.assign(
                percentile=(draws < observed).mean(axis=0) + ties,
                replicate=draws[-1],
                fold=fold + 1,
            )
        )
    table = pd.concat([cohort.keys(), pd.concat(tables).sort_index()], axis=1)
    if np.ptp(study.response.weights):
        table["weight"] = study.response.weights
    return captioned(table, f"Held-out predictions of {study.outcome_name}", held_out, level=level)


def calibration(checks: pd.DataFrame, bins: int = 10) -> pd.DataFrame:
    """Held-out checks in bins of the prediction, which can be shared: no row is one subject's."""
    level = info(checks).level
    bins = max(1, min(bins, len(checks) // 10))
    numbers = pd.qcut(checks["estimate"].rank(method="first"), bins, labels=False).to_numpy()
    weights, sizes = np.asarray(checks.get("weight", np.ones(len(checks)))), np.bincount(numbers)
    shares = weights / np.bincount(numbers, weights)[numbers]
    covered = (checks["percentile"] - 0.5).abs() <= level / 2
    predicted, observed, coverage = (
        np.bincount(numbers, shares * each)
        for each in (checks["estimate"], checks["observed"], covered)
    )
    squares = np.bincount(numbers, (shares * (checks["observed"] - observed[numbers])) ** 2)
    table = pd.DataFrame({"bin": np.arange(bins) + 1, "n": sizes, "predicted": predicted})
    table = table.assign(
        observed=observed, standard_error=np.sqrt(squares * sizes / (sizes - 1)), coverage=coverage
    )
    about = f"{info(checks).about}, and the coverage of their {level:.0%} intervals"
    return captioned(table, about, calibration_curve)
