"""Fits saved in formats 1 and 2, whose tables stay as they were."""

import numpy as np

from lifecourse.methods.wqs.weights import CONTRIBUTIONS
from lifecourse.results.storage import Contents


def migrate(saved: Contents) -> Contents:
    record, arrays = saved.record, saved.arrays
    added = {"unbounded": np.zeros(arrays["coefficients"].size), "missed": np.zeros(1)}
    options, facts = record["options"], record["facts"] | {"highest_limits": {}, "earlier": True}
    if "cuts" in arrays:
        options = options | {"opposites": "ignore"}
        added["opposed"] = np.zeros(np.delete(arrays[CONTRIBUTIONS].shape, -2), np.int8)
        added["floors"] = np.full(len(arrays["cuts"]), np.inf)
        added["cut_margins"] = np.array([arrays["cuts"]] * 2)
    else:
        added["floors"] = np.full(arrays["centre"].size, -np.inf)
    return saved._replace(
        record=record | {"options": options, "facts": facts}, arrays=arrays | added
    )
