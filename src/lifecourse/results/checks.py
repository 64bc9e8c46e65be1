"""Posterior predictive checks in which no subject's outcome informs its own prediction."""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.random import Generator

from lifecourse.data.cohort import Cohort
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
    return captioned(table, f"Held-out predictions of {study.outcome_name}", held_out, level=level)


def calibration(checks: pd.DataFrame, bins: int = 10) -> pd.DataFrame:
    """Held-out checks in bins of the prediction, which can be shared: no row is one subject's."""
    level = info(checks).level
    bins = max(1, min(bins, len(checks) // 10))
    groups = checks.assign(
        covered=(checks["percentile"] - 0.5).abs() <= level / 2,
        bin=pd.qcut(checks["estimate"].rank(method="first"), bins, labels=False) + 1,
    ).groupby("bin")
    table = groups.agg(
        n=("observed", "size"),
        predicted=("estimate", "mean"),
        observed=("observed", "mean"),
        standard_error=("observed", "sem"),
        coverage=("covered", "mean"),
    ).reset_index()
    about = f"{info(checks).about}, and the coverage of their {level:.0%} intervals"
    return captioned(table, about, calibration_curve)
