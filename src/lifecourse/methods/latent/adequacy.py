"""Whether one trait describes the phenotypes: their correlations, and each one's weight in it."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from lifecourse.methods.latent.layout import Rows
from lifecourse.methods.latent.moments import Residuals
from lifecourse.methods.latent.posterior import Parameters, Posterior
from lifecourse.numerics.arrays import Floats

REPLICATES = 30
MIN_PAIRS = 10
# A correlation is missed if the gap is both large enough to matter, and this many SDs.
LARGE, CLEAR = 0.1, 3.5


def compare_correlations(posterior: Posterior, rows: Rows, rng: Generator) -> Floats:
    """For each pair: the data's correlation, and the mean and SD of those in replicated data."""
    residuals, continuous = Residuals(rows), len(posterior.layout.model.continuous)
    pairs = np.triu_indices(rows.values.shape[1], 1)
    enough = (residuals.observed.T.astype(float) @ residuals.observed)[pairs] >= MIN_PAIRS

    def correlations(values: Floats) -> Floats:
        return np.where(enough, residuals.correlations(values)[pairs], np.nan)

    places = np.linspace(0, len(posterior.parameters.loadings) - 1, REPLICATES).astype(int)
    drawn = map(posterior.parameters.take, places)
    replicated = [correlations(_replicate(rng, rows, at, continuous)) for at in drawn]
    spread = np.std(replicated, axis=0, ddof=1)
    return np.column_stack([correlations(rows.values), np.mean(replicated, axis=0), spread])


def _replicate(rng: Generator, rows: Rows, at: Parameters, continuous: int) -> Floats:
    """New subjects and clusters with the same covariates."""
    trait = rows.covariates.latent @ at.effects + rng.normal(size=rows.subject.size)
    levels = rows.subject, rows.cluster[rows.subject]
    for terms, group in zip(at.random_terms(rows.covariates), levels, strict=True):
        trait += np.vecdot(terms, rng.normal(size=(group[-1] + 1, terms.shape[1]))[group])
    values = at.offsets(rows.covariates) + trait[:, None] * at.loadings
    values += at.tau * rng.normal(size=(rows.cluster.size, at.tau.size))[rows.subject]
    values += at.sigma * rng.normal(size=values.shape)
    values[:, continuous:] = values[:, continuous:] > 0
    return values


def correlations(phenotypes: list[str], compared: Floats) -> pd.DataFrame:
    first, second = np.array(phenotypes)[np.array(np.triu_indices(len(phenotypes), 1))]
    observed, fitted, spread = compared.T
    missed = np.abs(observed - fitted) > np.maximum(LARGE, CLEAR * spread)
    names = {"phenotype_1": first, "phenotype_2": second}
    return pd.DataFrame(names | {"observed": observed, "fitted": fitted, "missed": missed})


def weights(posterior: Posterior) -> Floats:
    """Each phenotype's share of what a visit says of the trait, as a posterior median."""
    at = posterior.parameters
    information = at.loadings**2 / (at.sigma**2 + at.tau**2)
    # A probit variable's sign holds less than the variable, however precise that is.
    binary = information[:, len(posterior.layout.model.continuous) :]
    binary[:] = binary / (np.pi / 2 + (np.pi / 2 - 1) * binary)
    return np.median(information / (information.sum(axis=1, keepdims=True) + 1e-300), axis=0)
