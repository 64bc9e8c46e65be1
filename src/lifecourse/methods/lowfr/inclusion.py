"""Which exposures carry the effects: inclusion probabilities and credible sets."""

import numpy as np
import pandas as pd

from lifecourse.methods.lowfr.posterior import Posterior
from lifecourse.numerics.arrays import Floats
from lifecourse.regression.augmentation import VARIANCE
from lifecourse.results.estimates import Quantities

NEGLIGIBLE = 1.0  # standard errors of a lone exposure's slope; a set must hold more than this
MEMBERS = {"exposure": str, "probability": float, "direction": str, "time": str}
SETS = {"set": int, **MEMBERS, "set_probability": float}  # the columns


def included(posterior: Posterior, by_time: bool) -> Quantities:
    """Whether each exposure has a single effect in each draw, or has one at each time."""
    layout, on = posterior.layout, posterior.draws["single_effects"] != 0
    keys = layout.cells() if by_time else pd.DataFrame({"exposure": layout.exposures})
    return Quantities(keys, 1.0 * (on @ _atoms_of(posterior, by_time).T > 0))


def prior_inclusion(posterior: Posterior, by_time: bool) -> Floats:
    prior = posterior.facts["single_effects"]
    chances = _atoms_of(posterior, by_time) @ posterior.layout.dictionary.chances(prior["always"])
    chances *= 1 - prior.get("common", 0.0)
    return 1 - np.polynomial.polynomial.polyval(1 - chances, prior["counts"])


def _atoms_of(posterior: Posterior, by_time: bool) -> Floats:
    """Exposures or cells, by the atoms that count for them: a time's is its heaviest spline."""
    dictionary = posterior.layout.dictionary
    (times, columns), each = dictionary.basis.shape, len(dictionary.timings)
    counts = np.ones((times if by_time else 1, each))
    if by_time:
        counts[:, -columns:] = np.eye(columns)[dictionary.basis.argmax(axis=1)]
    return np.kron(np.eye(dictionary.exposures), counts)


def credible_sets(posterior: Posterior, level: float) -> pd.DataFrame:
    """Disjoint sets, each the smallest that holds an effect with probability `level`.

    An atom's association with the outcome is a sum over the exposures of their slopes times their
    covariance with it. A set holds an effect in a draw if its members' part of that sum is more
    than negligible, whichever part of the model it came from.
    """
    layout, timings = posterior.layout, posterior.layout.dictionary.timings
    size, directions = len(layout.exposures), layout.dictionary.directions
    slopes = posterior.polynomial.slopes[:, 0].reshape(len(posterior.polynomial), size, -1)
    along = directions @ posterior.free_covariance
    along /= np.sqrt((along * directions).sum(axis=1, keepdims=True))
    along = along.reshape(size, len(timings), size, -1)
    own = np.einsum("jajt,jt->ja", along, slopes.mean(axis=0))

    floor, free, rows, number = NEGLIGIBLE * _standard_error(posterior), list(range(size)), [], 0
    for lead in np.argsort(-np.abs(own).max(axis=1), kind="stable").tolist():
        atom = np.abs(own[lead]).argmax()
        shares = np.sign(own[lead, atom]) * np.einsum("djt,jt->dj", slopes, along[lead, atom])
        if lead in free and (members := _smallest_set(shares, lead, free, floor, level)):
            free, number = [j for j in free if j not in members], number + 1
            rows += [(number, *row) for row in _describe(posterior, slopes, shares, members, floor)]
    return pd.DataFrame(rows, columns=list(SETS)).astype(SETS)


def _standard_error(posterior: Posterior) -> float:
    facts = posterior.facts
    subjects, events = facts["n_subjects"], facts["events"]
    if "standard_error" in facts:
        return float(facts["standard_error"])
    if events is not None:  # a binary fit from before that was kept
        return (events * (1 - events / subjects)) ** -0.5
    variance = posterior.draws["outcome"][:, VARIANCE].mean()
    return float(np.sqrt(variance * (posterior.predictive.design_effect or 1) / subjects))


def _smallest_set(
    shares: Floats, lead: int, free: list[int], floor: float, level: float
) -> list[int]:
    """Add the exposure that most lessens the shortfall until the set holds, then drop any spare."""

    def holds(members: list[int]) -> bool:
        return bool((shares[:, members].sum(axis=1) > floor).mean() >= level)

    members = [lead]
    while not holds(members):
        total = shares[:, members].sum(axis=1, keepdims=True)
        others = [j for j in free if j not in members]
        shortfalls = (floor - total - shares[:, others]).clip(0, floor).mean(axis=0)
        if shortfalls.min(initial=np.inf) >= (floor - total).clip(0, floor).mean():
            return []
        members.append(others[shortfalls.argmin()])
    for spare in sorted(members, key=lambda j: shares[:, j].mean()):
        if holds(fewer := [j for j in members if j != spare]):
            members = fewer
    return members


def _describe(
    posterior: Posterior, slopes: Floats, shares: Floats, members: list[int], floor: float
) -> list[tuple[str, float, str, str, float]]:
    """Each member's probability of carrying the most, and its likeliest timing when it does."""
    layout, shares = posterior.layout, shares[:, members]
    timings = layout.dictionary.timings
    holding, carrier = shares.sum(axis=1) > floor, shares.argmax(axis=1)
    names = ["all", *(str(layout.times[t]) for t in timings[1:].argmax(axis=1))]
    rows = []
    for place, j in enumerate(members):
        carries = holding & (carrier == place)
        fits = slopes[carries if carries.any() else holding, j] @ timings.T
        timing = np.bincount((fits**2 / (timings**2).sum(axis=1)).argmax(axis=1)).argmax()
        direction = "positive" if fits[:, timing].mean() > 0 else "negative"
        rows.append((layout.exposures[j], carries.mean(), direction, names[timing], holding.mean()))
    return sorted(rows, key=lambda row: -row[1])
