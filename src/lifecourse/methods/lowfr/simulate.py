"""Simulated cohorts with known effects."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lifecourse.arguments import checked
from lifecourse.data.cohort import Cohort
from lifecourse.data.simulated import PATTERN
from lifecourse.numerics.arrays import Floats
from lifecourse.options import check_value


@dataclass(frozen=True, eq=False)
class Simulation:
    """A wide table, and the truth: E[y | x] = constant + alpha'x + x' Gamma x.

    x lists each exposure at each time in turn, measured from `centre`.
    """

    table: pd.DataFrame
    exposures: list[str]
    alpha: Floats  # exposures by times
    gamma: Floats  # symmetric
    centre: Floats

    @property
    def cohort(self) -> Cohort:
        return Cohort.from_wide(self.table, PATTERN, id="id")

    data = cohort

    @property
    def truth(self) -> dict[str, pd.DataFrame]:
        """As a default fit reports it: slopes per SD, at these subjects' mean exposures."""
        readings = self.cohort.grid()[0]
        slopes = self.slopes(np.nanmean(readings, axis=0)) * np.nanstd(readings, axis=0, ddof=1)
        totals = pd.DataFrame({"exposure": self.exposures, "truth": slopes.sum(axis=1)})
        return {"cumulative_effects": totals}

    def slopes(self, at: Floats | None = None) -> Floats:
        """The true main effects per unit, as exposures by times, at `at` (by default `centre`)."""
        shift = np.zeros(self.alpha.size) if at is None else np.ravel(at) - self.centre.ravel()
        return self.alpha + 2 * (self.gamma @ shift).reshape(self.alpha.shape)


@checked
def lowfr_scenario(
    scenario: int,
    *,
    subjects: int = 200,
    exposures: int = 10,
    times: int = 3,
    seed: int | None = None,
) -> Simulation:
    """Scenario 1, 2 or 3 of the LowFR paper, with the outcome `y` and exposures `x1`, `x2`, ...

    In 1 and 2 the outcome depends on five factors behind the exposures, with main effects of
    rank 1 and 2. In 3 it depends directly on four exposures and ten pairs.
    """
    check_value("scenario", scenario, scenario in (1, 2, 3), "1, 2 or 3")
    rng = np.random.default_rng(seed)
    if scenario == 3:
        x = _matrix_normal(rng, subjects, _compound(exposures, 0.7), _compound(times, 0.7))
        alpha, gamma = _direct_truth(rng, exposures, times)
        mean = _polynomial(x, alpha, gamma)
    else:
        count, loadings = 5, rng.standard_normal((exposures, 5))
        factors = _matrix_normal(rng, subjects, np.eye(count), _compound(times, 0.5))
        x = loadings @ factors
        x += _matrix_normal(rng, subjects, 0.25 * np.eye(exposures), _compound(times, 0.5))
        theta = np.zeros((count, times))
        for _ in range(scenario):
            theta += np.outer(_sparse(rng, count, 2, 1, 2), rng.dirichlet(np.ones(times)))
        weights = rng.dirichlet(np.ones(times**2)).reshape(times, times)
        omega = np.kron(_sparse(rng, count**2, 3, 1, 2).reshape(count, count), weights)
        mean = _polynomial(factors, theta, omega)
        alpha, gamma = _induced(loadings, np.full(exposures, 0.25), theta, omega)
    names = [f"x{j + 1}" for j in range(exposures)]
    table = _wide(x, names, {"y": mean + rng.standard_normal(subjects)})
    return Simulation(table, names, alpha, gamma, np.zeros_like(alpha))


@checked
def birth_cohort(*, subjects: int = 230, seed: int | None = None) -> Simulation:
    """An invented cohort shaped like the LowFR paper's: ten log concentrations by trimester.

    Children's `glucose` (mg/dL) falls with early exposure to two parent compounds, and a
    quarter of mothers miss a visit.
    """
    rng = np.random.default_rng(seed)
    # Each chemical's typical log concentration, then its loadings on four sources.
    chemicals = {
        "bpa": (0.1, 0.1, 0.1, 0.0, 0.6),
        "mep": (4.8, 0.0, 0.2, 0.9, 0.1),
        "mbp": (4.3, 0.2, 0.9, 0.2, 0.1),
        "mcpp": (0.3, 0.2, 0.8, 0.1, 0.2),
        "mibp": (0.6, 0.1, 0.3, 0.8, 0.0),
        "mbzp": (1.3, 0.1, 0.2, 0.0, 0.8),
        "mehp": (1.7, 0.8, 0.1, 0.0, 0.1),
        "mehhp": (3.0, 1.0, 0.2, 0.1, 0.1),
        "meohp": (2.4, 1.0, 0.2, 0.1, 0.1),
        "mecpp": (3.5, 0.9, 0.1, 0.1, 0.2),
    }
    typical, loadings = np.hsplit(np.array(list(chemicals.values())), [1])
    unique = np.array([0.4, 0.25, 0.15, 0.2, 0.3, 0.3, 0.25, 0.05, 0.05, 0.1])
    over_time = _compound(3, 0.4)
    factors = _matrix_normal(rng, subjects, np.eye(4), over_time)
    x = loadings @ factors + _matrix_normal(rng, subjects, np.diag(unique), over_time)
    early = np.array([0.6, 0.35, 0.05])
    theta = np.outer([0.0, -4.0, -3.0, 0.0], early)
    omega = np.kron(np.outer([0, 1, 0, 0], [0, 0, 0.8, 0]), np.outer(early, early))

    sex = rng.choice(["female", "male"], subjects)
    age, bmi = rng.uniform(8, 14, subjects).round(1), rng.normal(0.5, 1.1, subjects).round(2)
    glucose = 84 + 1.5 * (sex == "male") + 0.4 * age + 1.2 * bmi + rng.normal(0, 5, subjects)
    glucose += _polynomial(factors, theta, omega)
    absent = rng.choice(subjects, subjects // 4, replace=False)
    x[absent, :, rng.integers(3, size=absent.size)] = np.nan
    columns = {"glucose": glucose.round(1), "sex": sex, "age": age, "bmi_z": bmi}
    table = _wide((x + typical).round(3), list(chemicals), columns)
    alpha, gamma = _induced(loadings, unique, theta, omega)
    return Simulation(table, list(chemicals), alpha, gamma, np.repeat(typical, 3, axis=1))


def _compound(size: int, correlation: float) -> Floats:
    return correlation + (1 - correlation) * np.eye(size)


def _matrix_normal(rng: np.random.Generator, count: int, rows: Floats, columns: Floats) -> Floats:
    noise = rng.standard_normal((count, len(rows), len(columns)))
    return np.linalg.cholesky(rows) @ noise @ np.linalg.cholesky(columns).T


def _sparse(rng: np.random.Generator, size: int, count: int, low: float, high: float) -> Floats:
    values, count = np.zeros(size), min(count, size)
    sizes = rng.uniform(low, high, count) * rng.choice([-1, 1], count)
    values[rng.choice(size, count, replace=False)] = sizes
    return values


def _direct_truth(rng: np.random.Generator, size: int, times: int) -> tuple[Floats, Floats]:
    means = _sparse(rng, size, 4, 0.2, 0.4)[:, None]
    alpha = means + (means != 0) * rng.normal(0, 0.05, (size, times))
    pairs = np.zeros((size, size))
    pairs[np.triu_indices(size)] = _sparse(rng, size * (size + 1) // 2, 10, 0.05, 0.15)
    products = np.triu(np.kron(pairs, np.ones((times, times))))
    products += (products != 0) * rng.normal(0, 0.01, products.shape)
    return alpha, (products + products.T) / 2


def _induced(
    loadings: Floats, unique: Floats, theta: Floats, omega: Floats
) -> tuple[Floats, Floats]:
    """The effects of the exposures that effects of the factors imply (Corollary 3.2)."""
    weights = np.linalg.solve(loadings @ loadings.T + np.diag(unique), loadings)
    expansion = np.kron(weights, np.eye(theta.shape[1]))
    return weights @ theta, expansion @ (omega + omega.T) @ expansion.T / 2


def _polynomial(x: Floats, linear: Floats, quadratic: Floats) -> Floats:
    flat = x.reshape(len(x), -1)
    return flat @ linear.ravel() + ((flat @ quadratic) * flat).sum(axis=1)


def _wide(x: Floats, names: list[str], columns: dict[str, Floats]) -> pd.DataFrame:
    cells = {
        PATTERN.format(exposure=name, time=t + 1): x[:, j, t]
        for j, name in enumerate(names)
        for t in range(x.shape[2])
    }
    return pd.DataFrame({"id": np.arange(1, len(x) + 1)} | columns | cells)
