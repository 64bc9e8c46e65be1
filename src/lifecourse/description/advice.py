"""Which models suit the shape of the data."""

import pandas as pd

from lifecourse.data.cohort import Cohort
from lifecourse.description.exposures import is_regular
from lifecourse.results.wording import captioned

LOWFR_CELLS, CURVE_TIMES, MIXTURE = 600, 8, 3


def for_cohort(cohort: Cohort, outcomes: int) -> pd.DataFrame:
    """`outcomes` counts the subjects' other numeric columns."""
    exposures, times = len(cohort.exposures), len(cohort.times)
    readings = cohort.readings.size - pd.isna(cohort.readings).sum()
    dense = readings / (len(cohort) * exposures) >= CURVE_TIMES
    binning = "" if is_regular(cohort) else " Bin the irregular times first."
    too_many = " Bin the times or select exposures first." * (exposures * times > LOWFR_CELLS)
    return _table(
        {
            "LowFR": (
                exposures >= MIXTURE and not (dense and too_many),
                f"For {MIXTURE} or more correlated exposures at a few times, with interactions."
                + (binning or too_many),
            ),
            "QuadraticRegression": (
                not (dense and too_many),
                "As LowFR, for exposures that are few or barely correlated."
                + (binning or too_many),
            ),
            "BASOFR": (
                dense,
                f"For curves and windows, from about {CURVE_TIMES} readings a subject.",
            ),
            "ReverseDLM": (times >= 4, "For each exposure's own association over time." + binning),
            "LaggedWQS": (
                times >= 4 and exposures >= MIXTURE,
                "For a mixture's association over many times." + binning,
            ),
            "WQS": (
                times == 1 and exposures >= MIXTURE,
                "For a mixture at one time; it takes a table.",
            ),
            "CovarianceRegression": (
                outcomes >= 2,
                "For how several outcomes vary between groups.",
            ),
            "LatentTrait": (outcomes >= 3, "For several phenotypes that reflect one trait."),
        }
    )


def for_table(measurements: int) -> pd.DataFrame:
    timed = False, "It needs exposures over time: describe a Cohort (--exposures)."
    return _table(
        {
            "WQS": (
                measurements > MIXTURE,
                "For a mixture of exposures at one time, and an outcome.",
            ),
            "CovarianceRegression": (
                measurements >= 2,
                "For how several outcomes vary between groups.",
            ),
            "LatentTrait": (measurements >= 3, "For several phenotypes that reflect one trait."),
            **dict.fromkeys(
                ["LowFR", "QuadraticRegression", "BASOFR", "ReverseDLM", "LaggedWQS"], timed
            ),
        }
    )


def _table(advice: dict[str, tuple[bool, str]]) -> pd.DataFrame:
    rows = [(name, bool(suits), use) for name, (suits, use) in advice.items()]
    table = pd.DataFrame(rows, columns=["model", "suits", "use"])
    return captioned(table, "Which models suit the data's shape; the question decides among them")
