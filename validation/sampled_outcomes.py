"""The working model for counts and survival, against the exact posterior.

    python validation/sampled_outcomes.py [DRAWS]

The exact posterior is importance-sampled from the likelihood itself, with cluster intercepts
integrated by quadrature. Each case prints the worst shift of a posterior mean, in posterior SDs,
the range of the SDs' ratios, and the least effective draws per draw.
"""

import sys
import time

import numpy as np
from scipy import stats
from scipy.linalg import null_space
from scipy.special import gammaln, logsumexp, softmax

from lifecourse.regression.augmentation import (
    BASELINE,
    CLUSTER_SD,
    OutcomePriors,
    new_outcome,
    update_outcome,
    whiten,
)
from lifecourse.regression.baseline import Baseline
from lifecourse.sampling.diagnostics import diagnose

SLOPES, PRIOR_SD, PROPOSALS = np.array([0, 0.5, -0.3, 0, 0, 0.2]), 5.0, 6000
NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(25)
CASES = {  # family, subjects, log mean, dispersion, cluster size
    "binary, 3% events": ("binary", 1000, -3.6, 0, 0),
    "survival, 3% events": ("survival", 1000, -3.6, 0, 0),
    "survival, 60% events": ("survival", 300, 0, 0, 0),
    "survival in fours, frailty SD 0.8": ("survival", 400, -1.5, 0, 4),
    "counts near 0.05": ("count", 1000, -3, 0.3, 0),
    "Poisson counts near 2": ("count", 300, 0.7, 0, 0),
    "counts near 5,000": ("count", 300, 8.5, 0.4, 0),
    "Poisson counts near 5,000": ("count", 300, 8.5, 0, 0),
    "counts in fours, SD 0.8": ("count", 400, -1, 0.2, 4),
}


def simulate(rng, family, subjects, level, dispersion, size):
    design = np.column_stack([np.ones(subjects), rng.normal(size=(subjects, SLOPES.size - 1))])
    cluster = np.arange(subjects) // size if size else np.zeros(0, int)
    means = np.exp(level + design @ SLOPES + (rng.normal(0, 0.8, subjects)[cluster] if size else 0))
    start = family, cluster, OutcomePriors()
    if family == "survival":
        times, ones = (rng.exponential(size=subjects) / means) ** 0.6, design[:, 0]
        rows = 0 * ones, times.clip(max=1), (times < 1) * 1.0, ones
        baseline = Baseline.learn(*rows)
        outcome = new_outcome(family, rows[2], *start[1:], at_risk=baseline.at_risk(*rows))
        return design, outcome, baseline
    means *= rng.gamma(1 / dispersion, dispersion, subjects) if dispersion else 1
    values = rng.poisson(means).clip(max=1 if family == "binary" else None) * 1.0
    return design, new_outcome(family, values, *start[1:], offset=float(level)), None


def sample(rng, design, outcome, baseline, count):
    """Slopes, the cluster SD if any, then the root dispersion or the baseline's free directions."""
    draws, ridge = [], np.eye(SLOPES.size) / PRIOR_SD**2
    turn = baseline and null_space(outcome.at_risk.shares[None])
    for _ in range(count + 100):
        rows = np.vstack([design.T, outcome.response])
        whiten(outcome, rows)
        root = np.linalg.inv(np.linalg.cholesky(rows[:-1] @ rows[:-1].T + ridge))
        slopes = (root @ (rows[:-1] @ rows[-1]) + rng.normal(size=SLOPES.size)) @ root
        update_outcome(rng, outcome, design @ slopes)
        own, sd = outcome.parameters[BASELINE:], outcome.parameters[CLUSTER_SD : CLUSTER_SD + 1]
        draws.append(
            np.r_[slopes, sd[: outcome.cluster.size], own @ turn if baseline else own**0.5]
        )
    return np.array(draws[100:])


def log_posterior(point, design, outcome, baseline):
    (slopes, own), y = np.split(point, [SLOPES.size]), outcome.values[:, None]
    linear, total = (
        (design @ slopes + outcome.offset)[:, None],
        -0.5 * slopes @ slopes / PRIOR_SD**2,
    )
    if clusters := outcome.intercepts.size:
        sd, own = own[0], own[1:]
        linear, total = linear + sd * NODES, total - 0.5 * sd**2 if sd > 0 else -np.inf
    if baseline:
        logs, spans = (
            (null_space(outcome.at_risk.shares[None]) @ own)[None],
            outcome.at_risk.spans,
        )
        total -= 0.5 * (logs**2).sum() / outcome.priors.baseline_sd**2
        terms = y * (linear + baseline.log_hazard(logs, spans[:, 1]).T)
        terms -= np.exp(linear) * baseline.cumulative(logs, spans[:, 1]).T
    elif own.size:
        size, total = own[0] ** -2, total - own[0] if own[0] > 3e-5 else -np.inf
        odds = linear - np.log(size)
        terms = gammaln(y + size) - gammaln(size) + y * odds - (y + size) * np.logaddexp(0, odds)
    else:
        terms = y * linear - np.logaddexp(0, linear)
    if not clusters:
        return total + terms.sum()
    terms = terms.reshape(clusters, -1, NODES.size).sum(axis=1)
    return total + logsumexp(terms, axis=1, b=NODE_WEIGHTS).sum()


def main(count=20_000):
    for number, (name, case) in enumerate(CASES.items()):
        rng = np.random.default_rng(number)
        problem = simulate(rng, *case)
        start = time.process_time()
        draws = sample(rng, *problem, count)
        seconds, centre = time.process_time() - start, draws.mean(axis=0)
        proposal = stats.multivariate_t(centre, np.cov(draws.T), df=12, seed=rng)
        points = proposal.rvs(PROPOSALS)
        weights = softmax([log_posterior(p, *problem) for p in points] - proposal.logpdf(points))
        mean = weights @ points
        sd = np.sqrt(weights @ (points - mean) ** 2)
        shifts, ratios = abs(centre - mean) / sd, draws.std(axis=0) / sd
        ess = diagnose(draws[None], tails=False).ess_bulk
        print(
            f"{name:34} slopes {shifts[1 : SLOPES.size].max():.3f}, all {shifts.max():.3f} "
            f"(noise {np.sqrt(1 / ess.min() + weights @ weights):.3f}); SDs {ratios.min():.2f} to "
            f"{ratios.max():.2f}; ESS a draw {ess.min() / count:.2f}; "
            f"{1e6 * seconds / count:.0f} microseconds a draw",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
