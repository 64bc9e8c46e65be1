"""Windows from the draws of any curve, by decision analysis (Kowal 2021).

The curve's part in the outcome is A @ curve, where row i of A is subject i's doses. Step
functions are fitted to the posterior mean's predictions, and those that predict almost as well
as the best one form the acceptable family. Every loss is quadratic, so A'A and A'r suffice.
"""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.steps import StepSearch

GOLDEN = (5**0.5 - 1) / 2
SUPPORT = 0.8
EDGE_ROUNDS = 5


@dataclass(frozen=True)
class Evidence:
    draws: Floats  # of the curve: draws by times
    widths: Floats  # of time, that each stands for
    sigma: Floats  # draws of the noise's SD
    gram: Floats  # A'A
    score: Floats  # A'r, where r is the residuals at the posterior mean
    squares: float  # r'r
    subjects: int

    def chance_of_nothing(self) -> float:
        """That the curve moves the predictions by less than a standard error."""
        return float(np.mean(((self.draws @ self.gram) * self.draws).sum(axis=1) < self.sigma**2))

    def chance_real(self, times: slice, sign: float) -> float:
        """That the curve's mean over `times` has this sign, by more than a standard error."""
        means = self.draws[:, times] @ self.widths[times] / self.widths[times].sum()
        return float(np.mean(sign * means * abs(self.gram[times, times].sum()) ** 0.5 > self.sigma))


@dataclass(frozen=True)
class Decision:
    family: pd.DataFrame  # a row per candidate, the simplest first
    steps: Floats  # the simplest acceptable one, at each time

    def windows(self) -> list[slice]:
        """Each longest run of times at which the steps have one sign."""
        signs = np.sign(self.steps)
        runs = [list(run) for sign, run in groupby(range(signs.size), signs.__getitem__) if sign]
        return [slice(run[0], run[-1] + 1) for run in runs]


def decide(
    evidence: Evidence,
    bounds: Integers,
    epsilon: float,
    zero_tail: float | None,
    nothing_tail: float = 0.0,
) -> Decision:
    """Steps may change at `bounds`, positions from 0 to the number of times.

    With `zero_tail`, steps may also be zero, but only over times whose total effect has each
    sign with at least that posterior probability, and everywhere only if the chance of nothing is
    at least `nothing_tail`. A window is then kept only if its total effect has the step's sign
    with probability `SUPPORT`.
    """
    gram, mean = evidence.gram, evidence.draws.mean(axis=0)
    sizes, candidates = _candidates(evidence, bounds, zero_tail)
    if not sizes[0] and evidence.chance_of_nothing() < nothing_tail:
        sizes, candidates = sizes[1:], candidates[1:]
    errors = mean - candidates
    losses = evidence.squares + 2 * errors @ evidence.score + ((errors @ gram) * errors).sum(axis=1)

    # Given a draw, a candidate's predictive loss less the best one's is normal.
    best = candidates[losses.argmin()]
    pulls, misses = (best - candidates) @ gram, evidence.draws - best
    distances = np.maximum((pulls * (best - candidates)).sum(axis=1), 0)
    centres = distances + 2 * misses @ pulls.T
    spreads = 2 * np.outer(evidence.sigma, distances**0.5)
    chances = np.where(distances > 0, ndtr(-centres / (spreads + 1e-300)).mean(axis=0), 1.0)
    chosen = int((chances >= epsilon).argmax())

    noise = ndtri((0.5 + GOLDEN * np.arange(len(misses))) % 1)[:, None]  # evenly spread, not random
    floor = evidence.subjects * evidence.sigma**2 + ((misses @ gram) * misses).sum(axis=1)
    excess = 100 * (centres + noise * spreads) / floor[:, None]
    family = pd.DataFrame(
        {
            "levels": sizes,
            "changes": np.count_nonzero(np.diff(candidates), axis=1),
            "loss": losses / evidence.subjects,
            "excess": (100 * centres / floor[:, None]).mean(axis=0),
            "excess_lower": np.quantile(excess, epsilon, axis=0),
            "excess_upper": np.quantile(excess, 1 - epsilon, axis=0),
            "probability": chances,
            "acceptable": chances >= epsilon,
            "simplest": np.arange(len(sizes)) == chosen,
        }
    )
    decision = Decision(family, candidates[chosen].copy())
    # Among collinear doses, a spike can predict well where the curve has no such sign.
    for times in decision.windows() if zero_tail is not None else ():
        totals = evidence.draws[:, times] @ evidence.widths[times]
        if (totals * decision.steps[times.start] > 0).mean() < SUPPORT:
            decision.steps[times] = 0
    return decision


def draw_edges(draws: Floats, widths: Floats) -> Integers:
    """The first and last times, by draws, of the positive box that is nearest each draw.

    At a given height the nearest box is the run that most exceeds half that height, and the best
    height is the run's mean. Alternating the two from zero finds the feature of greatest area.
    """
    areas = np.pad((draws * widths).cumsum(axis=1), ((0, 0), (1, 0)))
    lengths, rows = np.pad(widths.cumsum(), (1, 0)), np.arange(len(draws))
    heights = np.zeros(len(draws))
    for _ in range(EDGE_ROUNDS):
        excess = areas - np.outer(heights / 2, lengths)
        troughs = np.minimum.accumulate(excess[:, :-1], axis=1)
        last = (excess[:, 1:] - troughs).argmax(axis=1)
        first = (troughs == troughs[rows, last, None]).argmax(axis=1)
        area = areas[rows, last + 1] - areas[rows, first]
        heights = area / (lengths[last + 1] - lengths[first])
    return np.array([first, last])


def _candidates(
    evidence: Evidence, bounds: Integers, zero_tail: float | None
) -> tuple[list[int], Floats]:
    """For each number of levels other than zero, the step function nearest the mean curve."""
    search = StepSearch(evidence.gram, evidence.gram @ evidence.draws.mean(axis=0), bounds)
    found = list(search.fused_lasso_path())
    if zero_tail is not None:
        totals = np.pad((evidence.draws * evidence.widths).cumsum(axis=1), ((0, 0), (1, 0)))
        for steps in search.simplifications(found[-1]):
            positive = (np.diff(totals[:, bounds[steps.edges]]) > 0).mean(axis=0)
            if (np.minimum(positive, 1 - positive)[~steps.free] >= zero_tail).all():
                found.append(steps)
    nearest = {steps.size: steps for steps in sorted(found, key=lambda steps: -steps.loss)}
    sizes = sorted(nearest)
    return sizes, np.repeat([nearest[size].values() for size in sizes], np.diff(bounds), axis=1)
