"""Tables with a row per visit. A row that lacks a covariate keeps its place, with no estimate."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from lifecourse.data.table import Table
from lifecourse.errors import InputError
from lifecourse.methods.latent.layout import Covariates
from lifecourse.methods.latent.posterior import Parameters, Posterior
from lifecourse.methods.latent.smoothing import average_over_draws
from lifecourse.numerics.arrays import Flags, Floats
from lifecourse.regression.intervals import check_level
from lifecourse.results.estimates import summarise

SCORE_DRAWS = 100
PREDICTION_DRAWS = 250  # per chain
BATCH = 500


def trait_scores(posterior: Posterior, table: Table, level: float) -> pd.DataFrame:
    check_level(level)
    layout, model = posterior.layout, posterior.layout.model
    usable = layout.has_covariates(table)
    if model.cluster is not None:
        usable &= ~table.is_missing(model.cluster)
    rows = layout.rows(_usable_rows(table, usable))
    first, second = average_over_draws(
        rows,
        len(model.continuous),
        posterior.parameters,
        SCORE_DRAWS,
        lambda _, found: (found.trait, found.trait**2 + found.trait_variance),
    )
    mean, sd = scores = np.full((2, len(table)), np.nan)
    scores[:, np.flatnonzero(usable)[rows.order]] = first, np.sqrt(second - first**2)
    margin = ndtri((1 + level) / 2) * sd
    keys = _keys(model.subject, table)
    return keys.assign(estimate=mean, sd=sd, lower=mean - margin, upper=mean + margin)


def predictions(posterior: Posterior, table: Table, chains: int, level: float) -> pd.DataFrame:
    layout, names = posterior.layout, posterior.layout.model.phenotypes
    usable = layout.has_covariates(table)
    covariates = layout.covariates(_usable_rows(table, usable))
    _, distinct, which = np.unique(
        np.hstack(covariates), axis=0, return_index=True, return_inverse=True
    )
    places = np.arange(len(posterior.parameters.loadings)).reshape(chains, -1)
    some = posterior.parameters.take(places[:, :: -(-places.shape[1] // PREDICTION_DRAWS)].ravel())

    def pieces() -> Iterator[Floats]:
        for start in range(0, distinct.size, BATCH):
            part = Covariates(*(each[distinct[start : start + BATCH]] for each in covariates))
            expected = _expected(posterior, some, part)
            yield expected.reshape(chains, len(expected) // chains, -1)

    source = np.full(len(table), -1)
    source[usable] = which.ravel()
    cells = (source[:, None] * len(names) + np.arange(len(names))).ravel()
    estimates = summarise({}, pieces(), level).reindex(cells).reset_index(drop=True)
    keys = _keys(layout.model.subject, table)
    keys = keys.loc[keys.index.repeat(len(names))].reset_index(drop=True)
    return keys.assign(phenotype=names * len(table), **estimates)


def _expected(posterior: Posterior, at: Parameters, covariates: Covariates) -> Floats:
    """Draws by rows by phenotypes, averaged over the random effects."""
    fixed, continuous = at.effects @ covariates.latent.T, len(posterior.layout.model.continuous)
    mean = at.offsets(covariates) + fixed[..., None] * at.loadings[:, None]
    variance = np.ones_like(fixed)
    own, shared = covariates.subject_terms, covariates.cluster_terms
    variance += np.vecdot(own @ at.subject_covariance, own)
    variance += np.vecdot(shared @ at.cluster_covariance, shared)
    loadings, tau = at.loadings[:, None, continuous:], at.tau[:, None, continuous:]
    spread = np.sqrt(1 + tau**2 + variance[..., None] * loadings**2)
    mean[..., continuous:] = ndtr(mean[..., continuous:] / spread)
    return mean * posterior.scales + [each.centre for each in posterior.layout.phenotypes]


def _usable_rows(table: Table, usable: Flags) -> Table:
    if not usable.any():
        raise InputError(f"No row of {table.source} has every column that the model needs.")
    return table.rows(usable)


def _keys(subject: str | None, table: Table) -> pd.DataFrame:
    """`row` is the frame's index, or the file's row as a spreadsheet numbers it."""
    keys = pd.DataFrame({"row": table.frame.index.to_flat_index()})
    if subject in table.names:
        taken = ("row", "phenotype", "estimate", "sd", "lower", "upper", "ess", "r_hat", "outside")
        keys["subject" if subject in taken else subject] = table.column(str(subject)).to_numpy()
    return keys
