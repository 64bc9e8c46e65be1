"""A paper's table of exposures: how often each was detected, and its geometric mean."""

import re

import numpy as np
import pandas as pd

from lifecourse.data.cohort import Cohort
from lifecourse.data.records import BELOW, DETECTED
from lifecourse.data.units import to_measured
from lifecourse.description.columns import tied_at_floor
from lifecourse.description.means import Group
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.results.wording import in_words
from lifecourse.tables import captioned

MAX_TIMES = 12  # past which exposures are curves, and no paper lists them


def detection_table(cohort: Cohort, subjects: Group) -> pd.DataFrame:
    rows = []
    for j, name in enumerate(cohort.exposures):
        for place, time in enumerate(cohort.times):
            visits = np.flatnonzero(cohort.visit_times == place)
            values, status = np.full(len(cohort), np.nan), np.zeros(len(cohort), np.int8)
            who = cohort.visit_subjects[visits]
            values[who] = to_measured(cohort.readings[visits, j], name in cohort.logged)
            status[who] = cohort.status[visits, j]
            known = subjects.having(values)
            counts = {"n": len(known), "missing": len(subjects) - len(known)}
            rows.append({"exposure": name, "time": time} | counts | _summary(values, status, known))
    table = pd.DataFrame(rows)
    weighted = subjects.weights is not None
    # Values under zero show that the file holds logs or scores, which have no geometric mean.
    scores = bool((cohort.readings[:, ~np.isin(cohort.exposures, list(cohort.logged))] < 0).any())
    limited = any("detection" in each["step"] for each in cohort.steps)
    limited |= (table["detected"] < table["n"]).any()
    unused = {"^time": cohort.timeless, "^missing": not table["missing"].any()}
    unused |= {"^weighted": not weighted, "^geometric": scores, "detected": not limited}
    table = table.drop(
        columns=[k for k in table if any(unused[p] and re.search(p, k) for p in unused)]
    )
    parts = ["detection"] * bool(limited) + ["geometric means"] * (not scores) + ["quartiles"]
    about = f"The exposures' {in_words(parts)}{', weighted' * weighted}"
    if cohort.below.any() and not scores:
        about += "; in a mean, a non-detect with no value counts as its limit over √2"
    return captioned(table, about, title="Exposures")


def _summary(values: Floats, status: Integers, group: Group) -> dict[str, float]:
    detected = status == DETECTED
    if detected.all() and tied_at_floor(values[~np.isnan(values)]):
        detected = values > np.nanmin(values)
    filled = np.where(status == BELOW, values / np.sqrt(2), values)
    positive = (filled > 0) & (filled < np.inf)
    logs = group.mean(np.log(filled, where=positive, out=np.full(filled.size, np.nan)))
    count = detected[group.rows].sum()
    return {
        "detected": count,
        "percent_detected": 100 * count / len(group) if len(group) else np.nan,
        "weighted_percent_detected": group.mean(100.0 * detected)["estimate"],
        "geometric_mean": np.exp(logs["estimate"]),
        "geometric_mean_lower": np.exp(logs["lower"]),
        "geometric_mean_upper": np.exp(logs["upper"]),
    } | group.quartiles(np.where(detected, values, -np.inf))
