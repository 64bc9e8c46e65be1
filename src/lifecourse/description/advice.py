"""Which models suit the shape of the data."""

import pandas as pd

from lifecourse.data.cohort import Cohort
from lifecourse.description.exposures import is_regular
from lifecourse.tables import captioned

LOWFR_CELLS, CURVE_TIMES, MIXTURE = 600, 8, 3
MIXTURES = ("WQS", "QuantileGComputation", "BKMR")
USES = {
    "ExposureRegression": "For each exposure by itself, as most papers begin.",
    "LowFR": f"For {MIXTURE} or more correlated exposures at a few times, with interactions.",
    "QuadraticRegression": "As LowFR, for exposures that are few or barely correlated.",
    "BASOFR": f"For curves and windows, from about {CURVE_TIMES} readings a subject.",
    "ReverseDLM": "For each exposure's own association over time.",
    "LaggedWQS": "For a mixture's association over many times.",
    "WQS": "For a mixture of exposures at one time, and an outcome.",
    "QuantileGComputation": "For the joint effect of raising every exposure, at one time.",
    "BKMR": "For curves and interactions within a mixture at one time.",
    "CovarianceRegression": "For how several outcomes vary between groups.",
    "LatentTrait": "For several phenotypes that reflect one trait.",
}


def for_cohort(cohort: Cohort, outcomes: int) -> pd.DataFrame:
    """`outcomes` counts the subjects' other numeric columns."""
    exposures, times = len(cohort.exposures), len(cohort.times)
    dense = pd.notna(cohort.readings).sum() / (len(cohort) * exposures) >= CURVE_TIMES
    binning = "" if is_regular(cohort) else " Bin the irregular times first."
    too_many = " Bin the times or select exposures first." * (exposures * times > LOWFR_CELLS)
    mixture, few = exposures >= MIXTURE, not (dense and too_many)
    suits = {"LowFR": mixture and few, "QuadraticRegression": few, "BASOFR": dense}
    suits |= {"ReverseDLM": times >= 4, "LaggedWQS": times >= 4 and mixture}
    suits["ExposureRegression"] = not binning
    first = dict.fromkeys(["LowFR", "QuadraticRegression"], binning or too_many)
    first |= dict.fromkeys(["ReverseDLM", "LaggedWQS"], binning)
    return _table(suits | dict.fromkeys(MIXTURES, times == 1 and mixture), outcomes, first)


def for_table(measurements: int) -> pd.DataFrame:
    timed = " It needs exposures over time: describe a Cohort (--exposures)."
    suits = dict.fromkeys(MIXTURES, measurements > MIXTURE) | {
        "ExposureRegression": measurements > 1
    }
    return _table(suits, measurements, dict.fromkeys([*USES][1:6], timed))


def _table(suits: dict[str, bool], outcomes: int, first: dict[str, str]) -> pd.DataFrame:
    """`first` says what to do before a model can be used."""
    suits = suits | {"CovarianceRegression": outcomes >= 2, "LatentTrait": outcomes >= 3}
    rows = [(name, bool(suits.get(name)), use + first.get(name, "")) for name, use in USES.items()]
    table = pd.DataFrame(rows, columns=["model", "suits", "use"])
    return captioned(table, "Which models suit the data's shape; the question decides among them")
