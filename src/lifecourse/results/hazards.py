"""The check of proportional hazards, as a table and in words."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from lifecourse.errors import InputError
from lifecourse.results.wording import in_words
from lifecourse.tables import captioned

HAZARD_REFERENCES = {
    "Grambsch and Therneau": "Grambsch PM, Therneau TM. Proportional hazards tests and diagnostics "
    "based on weighted residuals. Biometrika 1994;81:515-526.",
}
CHECKED = "Proportional hazards were checked by the score test of Grambsch and Therneau."
MAX_NAMED = 6


def hazards_table(facts: Mapping[str, Any]) -> pd.DataFrame:
    """From `facts["proportionality"]`, each term's p-value. `adjusted` allows for their number."""
    if not (tests := facts.get("proportionality")):
        raise InputError("Only a fit to a survival outcome has hazards to check.")
    table = pd.DataFrame({"term": list(tests), "p_value": np.array(list(tests.values()), float)})
    table["adjusted"] = np.minimum(table["p_value"] * table["p_value"].count(), 1)
    about = "Tests that a hazard ratio changes over the follow-up; adjusted is Bonferroni's p-value"
    return captioned(table, about, title="Proportional hazards", shown=len(table) <= 100)


def hazards_warning(facts: Mapping[str, Any]) -> list[str]:
    if not facts.get("proportionality"):
        return []
    failed = hazards_table(facts).query("adjusted <= 0.05").sort_values("p_value")
    if failed.empty:
        return ["No term shows clear evidence against proportional hazards."]
    named = [f"{row.term} (p = {row.p_value:.2g})" for row in failed.itertuples()]
    return [
        f"HAZARDS ARE NOT PROPORTIONAL for {in_words(named, MAX_NAMED)}: such a hazard ratio "
        "changes with time, and its estimate is an average over this follow-up."
    ]
