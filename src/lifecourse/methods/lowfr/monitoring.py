"""The quantities that convergence is judged on: all that the default tables report."""

import numpy as np

from lifecourse.methods.lowfr.contrasts import contrasts, each_and_groups
from lifecourse.methods.lowfr.inclusion import included
from lifecourse.methods.lowfr.posterior import RISK_SCALES, Posterior
from lifecourse.numerics.arrays import Flags, Floats
from lifecourse.results.estimates import Quantities, labelled

MONITORED_INTERACTIONS = 500  # the largest
SETTLED = 0.05  # a chance this near 0 or 1 changes too seldom to have, or to need, a large ESS


def reported(
    posterior: Posterior, only: str | None = None, interactions: bool = True
) -> tuple[list[str], Floats]:
    """Each quantity's name, and the draws as draws by quantities.

    A job that reports `only` the main table need not wait for the rest.
    """
    model, tables = posterior.model, []
    if only == model.DECLARED.main_table:
        return labelled([(model.DECLARED.main_table, posterior.slopes("sd", True))])
    joint = contrasts(posterior)
    views = [(None, False)] + [(name, each) for name in model.modifiers for each in (False, True)]
    for by, differences in views:
        tables.append(("main_effects", posterior.slopes("sd", False, by, differences)))
        tables.append(("cumulative_effects", posterior.slopes("sd", True, by, differences)))
        tables.append(("contrast", posterior.changes(*joint, "link", by, differences)))
    if posterior.layout.family == "binary":
        singly = contrasts(posterior, each_and_groups(posterior))
        tables += [(scale, posterior.changes(*singly, scale)) for scale in RISK_SCALES]
    if interactions and model.interaction_rank:
        pairs = posterior.largest_pairs(MONITORED_INTERACTIONS)
        products = Quantities(posterior.pair_keys(*pairs), posterior.products(*pairs, "sd"))
        tables.append(("interactions", products))
    if "single_effects" in posterior.draws:
        tables.append(("inclusion", _unsettled(included(posterior, False), True)))
    tables.append(("covariate_effects", posterior.covariate_effects()))
    parameters = posterior.parameters()
    chances = parameters.keys["parameter"].eq("direct_effects").to_numpy()
    tables.append(("parameters", _unsettled(parameters, chances)))
    if "factor_vectors" in posterior.draws:
        tables.append(("effective_rank", posterior.rank_shares()))
    return labelled(tables)


def _unsettled(found: Quantities, chances: Flags | bool) -> Quantities:
    """Without those of the `chances` that are all but certain."""
    kept = ~(chances & (np.abs(found.draws.mean(axis=0) - 0.5) >= 0.5 - SETTLED))
    return Quantities(found.keys[kept], found.draws[:, kept])
