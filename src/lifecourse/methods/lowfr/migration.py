"""Fits saved in formats 1 and 2, rewritten in today's terms with their tables unchanged."""

import numpy as np

from lifecourse.methods.lowfr.atoms import SUMS
from lifecourse.methods.lowfr.layout import Layout
from lifecourse.numerics.arrays import Floats
from lifecourse.results.storage import Contents


def migrate(saved: Contents) -> Contents:
    draws, facts, options = dict(saved.draws), saved.record["facts"], saved.record["options"]
    separable = facts.pop("separable_estimate")  # LowFR filled gaps by its factor model instead
    facts["ratios"] = "mean"  # as they were reported, and perhaps published
    if "prior" in options:
        facts["covariance"] = np.kron(*separable).tolist()
        options["direct_effects"] = options["prior"] != "low-rank"
    if "gate" in draws:
        draws |= _direct_effects(Layout.from_json(facts["layout"]), draws)
    return saved._replace(draws=draws)


def _direct_effects(layout: Layout, draws: dict[str, Floats]) -> dict[str, Floats]:
    """They were a size per exposure times one time pattern, and a size per pair of sums."""
    size, columns, dictionary = len(layout.exposures), layout.basis.shape[1], layout.dictionary
    old, pattern = draws["direct"], columns**-0.5 + draws.pop("timing")
    groups = 1 + sum(len(modifier.centre) for modifier in layout.modifiers)
    direct = np.zeros((*old.shape[:2], groups, size, len(dictionary.timings)))
    direct[:, :, 0, :, -columns:] = old[..., :size, None] * pattern[..., None, :]
    new = {"direct": direct.reshape(*direct.shape[:3], -1), "any_direct": draws.pop("gate")}
    if (sizes := old[..., size:] / columns).size:
        sums = np.flatnonzero(dictionary.products[:, 3] == SUMS)
        new |= {"products": sums + np.zeros_like(sizes), "product_sizes": sizes}
    return new
