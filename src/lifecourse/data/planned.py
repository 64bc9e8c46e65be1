"""A planned study: the user's own exposures, resampled, with an invented outcome."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

from lifecourse.arguments import checked
from lifecourse.data.cohort import Cohort
from lifecourse.data.records import BELOW
from lifecourse.data.simulated import Simulated
from lifecourse.data.table import MIN_SUBJECTS, Source, Table, as_table
from lifecourse.data.times import Times, locate
from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.options import check_count, check_value, is_number


@checked
def planned_study(
    data: Cohort | Source,
    effects: Mapping[str, float],
    subjects: int,
    *,
    outcome: str = "y",
    times: Times | None = None,
    sd: float = 1.0,
    prevalence: float | None = None,
    time: str | None = None,
    rate: float | None = None,
    offset: str | None = None,
    cluster: str | None = None,
    cluster_sd: float = 0.0,
    seed: int | None = None,
) -> Simulated:
    """Draw `subjects` from a cohort or table, with replacement, and give them an `outcome`.

    `effects` are per SD of each exposure; in a cohort they are cumulative, and spread evenly over
    `times`. The noise has the SD `sd`, or with `prevalence` the outcome is binary and effects are
    log odds. With `time` too, that share have an event before the follow-up in the new column
    `time` ends, and effects are log hazard ratios. With `rate` it is a count with that mean, per
    unit of the column `offset` if there is one. Each level of `cluster` adds an effect with the SD
    `cluster_sd`. Subjects come from those with no gaps; in a cohort each then takes a random
    subject's gaps, so that the outcome also depends on what was not measured.
    """
    check_count("subjects", subjects, MIN_SUBJECTS)
    check_count("seed", seed or 0, 0)
    if not all(map(is_number, [*effects.values(), sd])) or sd <= 0:
        raise InputError("effects must map exposures to numbers, and sd must be above zero.")
    if prevalence is not None and not (is_number(prevalence) and 0 < prevalence < 1):
        raise InputError(f"prevalence must lie between 0 and 1, not {prevalence!r}.")
    if rate is not None and not (is_number(rate) and rate > 0 and prevalence is None):
        raise InputError("rate must be a number above zero, and cannot go with prevalence.")
    if (time and prevalence is None) or (offset and rate is None) or (cluster_sd and not cluster):
        raise InputError("time needs prevalence, offset needs rate, and cluster_sd needs cluster.")
    check_value("cluster_sd", cluster_sd, is_number(cluster_sd) and cluster_sd >= 0, "0 or more")
    rng = np.random.default_rng(seed)
    if isinstance(data, Cohort):
        data = data.without_columns(filter(None, [outcome, time]))
        data.check_whole_spans()
        readings = data.grid()[0]
        values = readings[:, locate("exposure", list(effects), data.exposures)]
        values = values[..., locate("time", times, data.times)]
        source, whole = data.subjects, ~np.isnan(readings).any(axis=(1, 2))
    elif times is not None:
        raise InputError("times needs a Cohort; a table's exposures have none.")
    else:
        source = as_table(data)
        values = np.reshape([*map(source.numbers, effects)], (-1, len(source))).T[..., None]
        whole = ~np.isnan(values).any(axis=(1, 2))
    lengths = source.numbers(offset) if offset else np.ones(len(source))
    whole &= lengths > 0
    if whole.sum() < MIN_SUBJECTS or not np.ptp(values[whole], axis=0).all():
        raise InputError(
            f"A planned study needs {MIN_SUBJECTS} subjects with no gaps, whose exposures vary; "
            f"there are {whole.sum()}. Select or bin the times."
        )
    rows = rng.choice(np.flatnonzero(whole), subjects)
    z = (values[rows] - values[whole].mean(axis=0)) / values[whole].std(axis=0)
    frame = source.frame.iloc[rows].reset_index(drop=True)
    signal = z.mean(axis=2) @ list(effects.values())
    if cluster:
        codes, levels = pd.factorize(source.labels(cluster))
        signal = signal + rng.normal(0, cluster_sd, len(levels))[codes[rows]]
    if rate:
        frame[outcome] = rng.poisson(rate * lengths[rows] * np.exp(signal) / np.exp(signal).mean())
    elif time and prevalence:
        waits = rng.exponential(np.exp(-signal))
        end = np.quantile(waits, prevalence)
        frame[time], frame[outcome] = np.minimum(waits / end, 1), (waits <= end).astype(int)
    else:
        frame[outcome] = _outcome(rng, signal, sd, prevalence)
    table = replace(source, frame=frame, source="the planned study", notes=())
    if not isinstance(data, Cohort):
        return Simulated(frame, table, {})
    truth = {"exposure": data.exposures, "truth": [effects.get(k, 0.0) for k in data.exposures]}
    cohort = _resampled(data, table, rows, rng)
    return Simulated(frame, cohort, {"cumulative_effects": pd.DataFrame(truth)})


def _outcome(
    rng: np.random.Generator, signal: Floats, sd: float, prevalence: float | None
) -> Floats:
    if prevalence is None:
        return rng.normal(signal, sd)
    reach = 50 + np.abs(signal).max()
    intercept = brentq(lambda shift: expit(signal + shift).mean() - prevalence, -reach, reach)
    return (rng.random(signal.size) < expit(signal + intercept)).astype(int)


def _resampled(cohort: Cohort, table: Table, rows: Integers, rng: np.random.Generator) -> Cohort:
    readings, below = cohort.grid()
    gaps = np.isnan(readings[rng.integers(len(readings), size=rows.size)])
    shape = -1, len(cohort.exposures)
    subjects, times = np.indices((rows.size, len(cohort.times))).reshape(2, -1)

    def by_visit(grid: Floats | Flags) -> Floats:
        return np.where(gaps, np.nan, grid[rows]).transpose(0, 2, 1).reshape(shape)

    resampled = cohort._changed(lambda x: by_visit(replace(cohort, readings=x).grid()[0]))
    status = np.nan_to_num(BELOW * by_visit(below)).astype(np.int8)
    resampled = replace(resampled, visit_subjects=subjects, visit_times=times, status=status)
    return replace(resampled, subjects=table, id=None, repeated=False, visits=None)
