"""Seasonal exposure histories with a known effect curve."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import expit

from lifecourse.arguments import checked
from lifecourse.data.cohort import Cohort
from lifecourse.data.simulated import PATTERN, Simulated
from lifecourse.errors import unknown
from lifecourse.numerics.arrays import Floats
from lifecourse.options import check_count, check_share, check_value, is_number
from lifecourse.tables import key_table

YEAR = 365 / 295  # in lengths of the longest pregnancy
NOISE_SD, NOISE_LENGTH = 0.7, 0.01
SHORTEST = 30 / 42  # of the spans, when they vary
CURVES: dict[str, Callable[[Floats], Floats]] = {
    "peaks": lambda t: 4 / (1 + np.cosh(60 * t - 20)) - 6 / (1 + np.cosh(60 * t - 40)),
    "steps": lambda t: np.where((t > 1 / 3) & (t < 2 / 3), 0.02, -0.02),
    "window": lambda t: np.where((t > 0.3) & (t < 0.55), -1.0, 0.0),
    "none": np.zeros_like,
}


@checked
def exposure_histories(
    curve: str | Callable[[Floats], Floats] = "peaks",
    subjects: int = 500,
    *,
    snr: float = 5.0,
    times: int | None = None,
    exposures: int = 1,
    spans: bool = False,
    missing: float = 0.0,
    binary: bool = False,
    seed: int | None = None,
) -> Simulated:
    """The paper's simulation: a yearly cycle plus rough noise, and `y` from the first exposure.

    `curve` is a name, or a function on [0, 1]. `snr` is the signal's SD over the noise's. Time
    runs from 0 to 1 in 101 points, or from 1 to `times`. With `spans`, subjects end between 30/42
    of the way and the last time, as the column `span_end` says. `missing` is the share of gaps.
    """
    if not callable(curve) and curve not in CURVES:
        raise unknown("curve", curve, CURVES)
    check_count("subjects", subjects, 2)
    check_count("exposures", exposures, 1)
    check_count("times", times or 101, 4)
    check_value("snr", snr, is_number(snr) and snr > 0, "above 0")
    check_share("missing", missing)
    check_count("seed", seed or 0, 0)
    rng = np.random.default_rng(seed)
    labels = np.arange(1, times + 1) if times else np.arange(101) / 100
    t, phase = np.linspace(0, 1, labels.size), rng.uniform(0, 2 * np.pi, subjects)
    readings = [_history(rng, t, phase) for _ in range(exposures)]
    last = np.full(subjects, t.size - 1)
    if spans:
        last -= np.round(rng.beta(2, 5, subjects) * (1 - SHORTEST) * (t.size - 1)).astype(int)
    after = np.arange(t.size) > last[:, None]

    beta = (curve if callable(curve) else CURVES[curve])(t)
    signal = np.where(after, 0, readings[0]) @ beta / (t.size - 1)
    noise_sd = signal.std() / snr or 1.0
    if binary:
        link = np.pi / np.sqrt(3) / noise_sd  # the logistic distribution's SD
        beta, y = link * beta, (rng.random(subjects) < expit(link * signal)).astype(int)
    else:
        y = signal + rng.normal(0, noise_sd, subjects)

    names = ["pm25", *(f"other{number}" for number in range(1, exposures))]
    month = 1 + (12 * phase / (2 * np.pi)).astype(int)
    parts = [pd.DataFrame({"id": np.arange(1, subjects + 1), "y": y, "birth_month": month})]
    parts += [pd.DataFrame({"span_end": labels[last]})] if spans else []
    for name, values in zip(names, readings, strict=True):
        values[after | (rng.random(values.shape) < missing if missing else False)] = np.nan
        parts.append(pd.DataFrame(values, columns=[f"{name}_t{time:g}" for time in labels]))
    table = pd.concat(parts, axis=1)
    cohort = Cohort.from_wide(table, PATTERN, id="id")

    per_sd = np.sqrt(np.nanvar(readings[0][:, ~after.any(axis=0)], axis=0, ddof=1).mean())
    truth = np.outer(np.eye(1, exposures), beta * per_sd / np.ptp(labels))
    totals = truth.sum(axis=1) * (labels[1] - labels[0])
    tables = {
        "curve": key_table(exposure=names, time=labels).assign(truth=truth.ravel()),
        "cumulative_effects": key_table(exposure=names).assign(truth=totals),
    }
    return Simulated(table, cohort.with_spans(end="span_end") if spans else cohort, tables)


def _history(rng: np.random.Generator, t: Floats, phase: Floats) -> Floats:
    kernel = NOISE_SD**2 * np.exp(-0.5 * ((t - t[:, None]) / NOISE_LENGTH) ** 2)
    values, vectors = np.linalg.eigh(kernel)
    root = vectors * np.sqrt(values.clip(0)) @ vectors.T
    return (
        np.sin(2 * np.pi * t / YEAR + phase[:, None])
        + rng.standard_normal((phase.size, t.size)) @ root
    )
