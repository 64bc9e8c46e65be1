"""Risks of a binary outcome, averaged over the cohort's covariates."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from lifecourse.data.table import Table
from lifecourse.methods.lowfr.layout import Layout
from lifecourse.numerics.arrays import Floats

BINS = 25


def baselines(layout: Layout, table: Table, weights: Floats, coefficients: Floats) -> Floats:
    """Each draw's log odds at mean exposures, summarised without keeping any subject's.

    The summary is the mean in each of `BINS` equal shares of weight. There is one for the
    cohort as it is, then one for each shown level of each modifier, with everyone set to it.
    """
    tables = [table] + [
        replace(table, frame=table.frame.assign(**{modifier.name: value}))
        for modifier in layout.modifiers
        for value in modifier.shown
    ]
    flat = coefficients.reshape(-1, coefficients.shape[-1])
    edges = np.linspace(0, weights.sum(), BINS + 1)
    out = np.empty((len(flat), len(tables), BINS))
    for position, each in enumerate(tables):
        rows = layout.covariate_rows(each)
        for draw, coefficient in enumerate(flat):
            log_odds = coefficient @ rows
            order = log_odds.argsort()
            below = np.append(0, weights[order].cumsum())
            totals = np.append(0, (weights * log_odds)[order].cumsum())
            out[draw, position] = np.diff(np.interp(edges, below, totals)) / edges[1]
    return out.reshape(*coefficients.shape[:-1], *out.shape[1:])


def mean_risk(baseline: Floats, shifts: Floats, cluster_sd: Floats | None) -> Floats:
    """The mean risk when all log odds move by each shift; both arrays have a row per draw."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(1 if cluster_sd is None else 15)
    risk = np.zeros_like(shifts)
    for node, weight in zip(nodes, weights / weights.sum(), strict=True):
        moved = baseline if cluster_sd is None else baseline + node * cluster_sd[:, None]
        for column in moved.T:
            risk += weight * expit(shifts + column[:, None])
    return risk / baseline.shape[1]
