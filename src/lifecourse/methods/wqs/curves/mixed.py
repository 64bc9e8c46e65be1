"""The paper's reverse model, X(t) = b0(t) + b1(t) Y + gamma z + u + e, and Holm's correction."""

import numpy as np

from lifecourse.methods.wqs.curves.problem import Problem
from lifecourse.numerics.arrays import Floats
from lifecourse.regression.glm import decompose
from lifecourse.regression.intervals import t_multiplier, t_p_values

LOG_RATIOS = (-14, 10)  # of the intercepts' variance to the residuals'


def mixed_curve(problem: Problem, response: Floats, splines: int) -> tuple[Floats, Floats]:
    """b1(t) and its standard error by maximum likelihood, from a response as times by subjects.

    Both are NaN at a time with no response.
    """
    from scipy.optimize import minimize_scalar

    from lifecourse.numerics.splines import b_splines

    curve = np.full((2, len(response)), np.nan)
    seen = ~np.isnan(response).all(axis=1)
    if not seen.any():
        return curve[0], curve[1]
    count = min(splines, seen.sum())
    basis = b_splines(problem.positions[seen], count) if count > 1 else np.ones((seen.sum(), 1))
    times, subjects = np.nonzero(~np.isnan(response[seen]))
    values = problem.response.values
    outcome = ((values - values.mean()) / values.std())[subjects]
    columns = basis[times] * outcome[:, None], basis[times], problem.covariates[subjects, 1:]
    rows, back = decompose(np.hstack(columns))
    rows = np.vstack([rows, response[seen][times, subjects]])
    gram, sizes = rows @ rows.T, np.bincount(subjects)
    sums = np.array([np.bincount(subjects, row) for row in rows])

    def fitted(log_ratio: float) -> tuple[float, Floats, Floats]:
        """The profile deviance, the coefficients and their covariance."""
        ratio = np.exp(log_ratio)
        whitened = gram - (sums * (ratio / (1 + sizes * ratio))) @ sums.T
        inverse = np.linalg.inv(whitened[:-1, :-1])
        coefficients = inverse @ whitened[:-1, -1]
        variance = max(whitened[-1, -1] - coefficients @ whitened[:-1, -1], 1e-12) / times.size
        deviance = times.size * np.log(variance) + np.log1p(sizes * ratio).sum()
        return deviance, coefficients, variance * inverse

    best = minimize_scalar(lambda x: fitted(x)[0], bounds=LOG_RATIOS, method="bounded")
    _, coefficients, covariance = fitted(best.x)
    reading = basis @ back[:count]
    curve[:, seen] = reading @ coefficients, np.sqrt(np.vecdot(reading @ covariance, reading))
    return curve[0], curve[1]


def holm(t: Floats, df: float, level: float) -> tuple[Floats, Floats]:
    """The adjusted p-values of one curve's statistics, and their intervals' multipliers.

    A rejected time has the multiplier of its own step, and the rest that of the step that failed.
    """
    p_value, multiplier = np.full((2, t.size), np.nan)
    order = np.argsort(-np.abs(t))[: np.isfinite(t).sum()]
    left = order.size - np.arange(order.size)
    adjusted = np.maximum.accumulate(left * t_p_values(np.abs(t[order]), df))
    p_value[order] = np.minimum(adjusted, 1)
    for place, tests in zip(order, np.maximum(left, (adjusted > 1 - level).sum()), strict=True):
        multiplier[place] = t_multiplier(1 - (1 - level) / tests, df)
    return p_value, multiplier
