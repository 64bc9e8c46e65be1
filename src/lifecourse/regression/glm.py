"""Maximum likelihood for any family, with each row's influence on the coefficients."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import stdtridf, stdtrit

from lifecourse.numerics.arrays import Flags, Floats, divide
from lifecourse.regression.families import TINY, Response
from lifecourse.regression.intervals import Estimates, joint_p_value
from lifecourse.regression.variance import SampleDesign

MAX_STEPS, MAX_HALVINGS, SETTLED, STILL = 40, 20, 1e-8, 1e-7
FLAT = 1e-13  # of the largest information: a direction with less has none
ABSORBED = 1e-9  # likewise, of what a direction has if it varies freely within risk sets
FEW_CLUSTERS = 200
PINNED = 1e-4  # a row this close to a leverage of one fixes a coefficient by itself
DRIFT = 0.1  # no linear predictor moves this far in a further step, if the maximum is finite


Errors = Literal["model", "sandwich", "jackknife"] | SampleDesign


class Regression(NamedTuple):
    coefficients: Floats
    covariance: Floats
    linear: Floats  # the fitted values, on the link scale, without the offset
    df: int  # of the residuals, or the design's
    estimable: Flags  # False where the rows cannot tell a coefficient from the others
    separated: Flags  # the rows that maximum likelihood would fit ever more exactly
    unbounded: Floats  # 1 or -1 where it would send a coefficient to that infinity, and otherwise 0
    influence: Floats  # rows by coefficients
    sensitivity: Floats  # likewise, had each row a residual of one SD
    slack: Floats  # one less each row's leverage
    errors: Errors
    exact: bool  # whether the errors rest on no estimated variance
    without: Floats | None  # with few clusters, how leaving out each moves the coefficients

    def combine(self, contrasts: Floats) -> Estimates:
        """Each row of `contrasts` times the coefficients; NaN if the data cannot tell it."""
        unknown = np.abs(contrasts[:, ~self.estimable]).any(axis=1)
        variances = np.maximum(np.vecdot(contrasts @ self.covariance, contrasts), 0)
        df = np.full(len(contrasts), np.inf if self.exact else float(self.df))
        if isinstance(self.errors, SampleDesign) and not self.errors.surveyed:
            df = self.errors.effective_df(self.sensitivity @ contrasts.T)
        if self.without is not None:
            # Few enough that the interval also holds the jackknife's, as the sandwich is too small.
            jackknife = (self.without @ contrasts.T).var(axis=0) * self.df
            reach = stdtrit(self.df, 0.975) * np.sqrt(divide(jackknife, variances).clip(1))
            df = np.minimum(df, stdtridf(0.975, reach))
        known = np.where(unknown, np.nan, 1)
        estimates, unbounded = contrasts @ self.coefficients, np.sign(contrasts @ self.unbounded)
        return Estimates(known * estimates, known * np.sqrt(variances), df, unbounded)

    def joint_p_value(self, contrasts: Floats) -> float:
        """That all the rows of `contrasts` give zero."""
        if not len(contrasts):
            return np.nan
        found, spread = self.combine(contrasts), contrasts @ self.covariance @ contrasts.T
        return joint_p_value(found.estimate, spread, found.df.mean(), self.errors != "model")


def decompose(design: Floats) -> tuple[Floats, Floats]:
    """Orthonormal rows U that span the design's columns, and B with design B = U'."""
    scale = np.linalg.norm(design, axis=0)
    scale[scale == 0] = 1
    left, sizes, right = np.linalg.svd(design / scale, full_matrices=False)
    kept = sizes > TINY * sizes[0]
    return np.ascontiguousarray(left[:, kept].T), right[kept].T / sizes[kept] / scale[:, None]


def regress(response: Response, design: Floats, errors: Errors = "jackknife") -> Regression:
    """The fit, with the family's own errors, robust ones (HC0 or HC3) or those of a design.

    Where the likelihood has no maximum, as for a level with no events, it has Firth's penalty.
    For survival, the intercept only centres the linear predictor, and is not estimable.
    """
    family, weights = response.family, response.weights
    back = decompose(np.sqrt(weights)[:, None] * design)[1]
    columns = spanning = design @ back
    if response.follow_up:
        back = back @ _contrasts(response, spanning)
        columns = design @ back
    linear, information, further = _maximise(response, columns)
    reach = np.linalg.pinv(information, rtol=FLAT, hermitian=True) @ information
    estimable = np.vecdot(back @ reach, (design.T * weights) @ columns) > 1 - 1e-6
    separated, unbounded = np.abs(columns @ further) > DRIFT, np.zeros(len(back))
    if separated.any():
        drifts = back @ further * np.ptp(design, axis=0).clip(np.abs(design).min(axis=0))
        unbounded = np.sign(drifts) * (np.abs(drifts) > DRIFT / 2)
        estimable |= (unbounded != 0) & np.ptp(design, axis=0).astype(bool)
        if response.follow_up:  # only differences between subjects count
            separated = np.abs(columns @ further - np.median(columns @ further)) > DRIFT
            linear = _penalise(response.as_counts(linear), spanning)[1]
            linear = columns @ ((weights * linear) @ columns)
            # The counts take the baseline as known, so their information would be too much.
            information = response.derivatives(columns, linear)[1]
        else:
            separated |= family.variance(response.expected(linear)) <= TINY
            response, linear, information = _penalise(response, columns)
    inverse = np.linalg.pinv(information, rtol=FLAT, hermitian=True)

    mean, df = response.expected(linear), len(design) - spanning.shape[1]
    root = np.sqrt(response.weights * family.variance(mean))
    residuals = response.weights * (response.values - mean) / root
    dispersion = residuals @ residuals / max(df, 1) if family.has_dispersion else 1.0
    centred = response.risk_sets.at(linear).centred(columns) if response.risk_sets else columns
    solved = centred @ inverse
    slack = 1 - root**2 * np.vecdot(solved, centred)
    sensitivity = (solved * (root * np.sqrt(dispersion * weights))[:, None]) @ back.T
    influence = response.scores(columns @ (inverse @ back.T), linear)
    if errors == "jackknife":
        influence /= np.maximum(slack, PINNED)[:, None]
    # A pinned or separated row has no residual to go by, so it is given a typical one.
    blind = separated | (np.abs(slack) <= PINNED)
    influence[blind] = sensitivity[blind]
    without = None
    if isinstance(errors, SampleDesign):
        covariance, df = errors.covariance(influence), errors.df
        if not errors.surveyed and df < FEW_CLUSTERS:
            sizes, axes = np.linalg.eigh(inverse)
            unit = axes * np.sqrt(sizes.clip(0))
            basis, scores = centred @ unit, response.scores(columns @ unit, linear)
            without = errors.jackknife(root[:, None] * basis, scores) @ (back @ unit).T
        if family.name == "survival" and not errors.surveyed:  # as Lin and Wei have it
            covariance *= df / (df + 1)
    elif errors == "model":
        covariance = dispersion * back @ inverse @ back.T
    else:
        covariance = influence.T @ influence
    coefficients = back @ ((weights * linear) @ columns)
    exact = not (family.has_dispersion or isinstance(errors, SampleDesign))
    found = coefficients, covariance, linear, df, estimable, separated, unbounded
    return Regression(
        *found, influence, sensitivity, np.where(blind, 1, slack), errors, exact, without
    )


def descend(
    response: Response, linear: Floats, loss: float, move: Floats
) -> tuple[float, float, bool]:
    """The share of the move that does not raise the loss; the loss there; and if it has settled."""
    enough, share = SETTLED * response.weights.sum(), 1.0
    for _ in range(MAX_HALVINGS):
        if (after := response.loss(linear + share * move)) <= loss + enough:
            break
        share /= 2
    return share, after, loss - after <= enough


def _contrasts(response: Response, columns: Floats) -> Floats:
    """The directions among orthonormal columns that vary within some risk set.

    A baseline hazard absorbs the others, whose information would be only rounding error.
    """
    sizes, axes = np.linalg.eigh(response.derivatives(columns, response.start())[1])
    return axes[:, sizes > ABSORBED * np.average(response.values, weights=response.weights)]


def _maximise(response: Response, columns: Floats) -> tuple[Floats, Floats, Floats]:
    """By Newton's method: the linear predictor, the information, and a further step."""
    if not response.family.ratio:  # the columns are orthonormal
        position, unit = (response.weights * response.values) @ columns, np.eye(columns.shape[1])
        return columns @ position, unit, 0 * position
    linear, settled = response.start(), False
    loss = response.loss(linear)
    for _ in range(MAX_STEPS):
        gradient, information = response.derivatives(columns, linear)
        step = np.linalg.pinv(information, rtol=FLAT, hermitian=True) @ gradient
        move = columns @ step
        if (reach := np.abs(move).max()) < STILL or (settled and reach > DRIFT):
            break
        share, loss, settled = descend(response, linear, loss, move)
        linear = linear + share * move
    return linear, information, step


def _penalise(response: Response, columns: Floats) -> tuple[Response, Floats, Floats]:
    """Firth (1993): each row gains half its leverage in events and, if binary, in non-events."""
    family, weights, linear = response.family, response.weights, np.zeros(len(columns))
    for _ in range(MAX_STEPS):
        root = np.sqrt(weights * family.variance(response.expected(linear)))
        leverage = (decompose(root[:, None] * columns)[0] ** 2).sum(axis=0)
        trials = weights + leverage * (family.name == "binary")
        values = (weights * response.values + leverage / 2) / trials
        before, penalised = linear, replace(response, values=values, weights=trials)
        linear, information, _ = _maximise(penalised, columns)
        if np.abs(linear - before).max() < 1e-3:
            break
    return penalised, linear, information
