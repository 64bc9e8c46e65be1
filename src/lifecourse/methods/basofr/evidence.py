"""What the decision analysis needs of the subjects: A'A and A'r for each curve.

A is the doses and r the residuals at the posterior mean. For an outcome with a link they are those
of its weighted least-squares approximation. Cluster intercepts are integrated out of both.
"""

import numpy as np

from lifecourse.methods.basofr.problem import Problem
from lifecourse.methods.basofr.products import Columns, given_intercepts
from lifecourse.methods.basofr.working import Scaling, Working
from lifecourse.numerics.arrays import Floats
from lifecourse.regression.augmentation import BASELINE, CLUSTER_SD, DISPERSION, VARIANCE
from lifecourse.regression.rates import cumulative_hazards
from lifecourse.sampling.runner import Draw


def gather_evidence(
    problem: Problem, working: Working, scaling: Scaling, draws: Draw
) -> dict[str, Floats]:
    """The sparse search lets the covariates' effects follow each step function, by projection."""
    layout, places = problem.layout, np.argsort(scaling.order)
    parameters = draws["outcome"].mean(axis=(0, 1))
    fitted = working.fitted(draws["working"].mean(axis=(0, 1)))
    weights, residuals = _approximate(working, fitted, parameters)
    weighted = working.weighted(weights, scaling.scale * residuals).take(places)
    size = len(layout.terms) if problem.model.window_search == "sparse" else 0
    covariates, since = working.columns.early[places, :size], layout.since

    clusters = working.clusters[:, places] if working.likelihood.clusters.size else None
    width = len(layout.grid) + size + 1
    grams = np.zeros((len(layout.curves), width, width))
    sums = np.zeros((len(grams), 0 if clusters is None else clusters.shape[0], width))
    for curve, rows, doses in layout.doses(problem.study.table, problem.histories):
        early, late = np.split(doses, [doses.shape[1] - since.size], axis=1)
        columns = Columns(np.hstack([covariates[rows], early]), late, since)
        grams[curve] += columns.gram(weighted.take(rows))
        if clusters is not None:
            sums[curve] += columns.sums(weighted.take(rows), clusters[:, rows])

    # A subgroup's curve saw only its own subjects' covariates and residuals.
    shared, own = np.r_[:size, -1], slice(size, -1)
    others = Columns(covariates, covariates[:, :0], since[:0])
    grams[:, shared[:, None], shared] = others.gram(weighted)
    if clusters is not None:
        sums[..., shared] = others.sums(weighted, clusters)
        totals = clusters @ weighted.weights[:, 0]
        noise = parameters[VARIANCE] if working.continuous else 1.0
        variances = parameters[CLUSTER_SD] ** 2 / noise / working.likelihood.cluster_weights
        grams = np.array(
            [given_intercepts(*each, totals, variances) for each in zip(grams, sums, strict=True)]
        )
    lead = grams[:, :size]
    grams -= lead.mT @ np.linalg.pinv(lead[..., :size], rtol=1e-12, hermitian=True) @ lead
    return {
        "grams": grams[:, own, own],
        "scores": grams[:, own, -1],
        "squares": grams[0, -1:, -1],
    }


def _approximate(working: Working, fitted: Floats, parameters: Floats) -> tuple[Floats, Floats]:
    """Each row's weight and residual, relative to the noise if the outcome is continuous."""
    likelihood, response = working.likelihood, working.likelihood.response
    if likelihood.clusters.size and likelihood.family in ("count", "survival"):
        fitted = fitted + parameters[CLUSTER_SD] ** 2 / 2
    means = response.family.mean(fitted + likelihood.offset)
    if likelihood.baseline:
        cumulative_hazards(likelihood.at_risk, parameters[BASELINE:], means)
    slopes = response.family.variance(means)
    excess = 1 + parameters[DISPERSION] * means if likelihood.family == "count" else 1
    return response.weights * slopes / excess, (response.values - means) / slopes
