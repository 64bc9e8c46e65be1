"""Bayes factors, and the probabilities of inclusion and of pleiotropy."""

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from lifecourse.methods.latent.posterior import Posterior
from lifecourse.methods.latent.priors import latent_priors
from lifecourse.numerics.arrays import Floats

# Past these, a few rare draws decide the average. A loading's evidence is given the trait, which
# its own phenotype helps to draw; a covariate's has the trait integrated out, and reaches further.
LARGEST = {"loading": 1e3, "covariate": 1e8}


def weigh(evidence: Floats, prior: Floats | float) -> tuple[Floats, Floats]:
    """Log Bayes factors against zero, and the probabilities of not being zero.

    `evidence` is draws of the log Bayes factor given the other parameters. Averaging the chances
    that it gives is less noisy than counting zeros, and with no spike is Savage and Dickey's ratio.
    """
    with np.errstate(divide="ignore"):
        total = np.logaddexp(np.log(prior) + evidence, np.log1p(-prior))
    log_factor = logsumexp(evidence - total, axis=0) - logsumexp(-total, axis=0)
    return log_factor, np.exp(np.log(prior) + evidence - total).mean(axis=0)


def bounded(log_factor: Floats, kind: str) -> dict[str, Floats]:
    """The columns that report Bayes factors."""
    at_least = log_factor > np.log(LARGEST[kind])
    factor = np.where(at_least, LARGEST[kind], np.exp(np.where(at_least, 0, log_factor)))
    return {"bayes_factor": factor, "at_least": at_least}


def inclusion(posterior: Posterior) -> Floats:
    return weigh(posterior.loading_evidence, posterior.layout.model.loading_inclusion)[1]


def shared_by_two(posterior: Posterior) -> Floats:
    """Whether each draw has at least two loadings that are not zero."""
    return np.count_nonzero(posterior.parameters.loadings, axis=1) >= 2


def bayes_factors(posterior: Posterior) -> pd.DataFrame:
    layout, model = posterior.layout, posterior.layout.model
    kinds: dict[str, tuple[list[str], Floats, Floats | float]] = {
        "loading": (model.phenotypes, posterior.loading_evidence, model.loading_inclusion),
        "covariate": (layout.latent_names, posterior.effect_evidence, latent_priors(layout)[1]),
    }
    tables = [
        pd.DataFrame({"kind": kind, "name": names} | bounded(weigh(evidence, prior)[0], kind))
        for kind, (names, evidence, prior) in kinds.items()
        if names
    ]
    return pd.concat(tables, ignore_index=True)


def pleiotropy(posterior: Posterior) -> pd.DataFrame:
    layout = posterior.layout
    places = [layout.latent_names.index(name) for name in layout.model.variants]
    evidence, prior = posterior.effect_evidence[:, places], latent_priors(layout)[1][places]
    log_factor, associated = weigh(evidence, prior)
    shared = shared_by_two(posterior)
    pleiotropic = weigh(evidence[shared], prior)[1] * shared.mean() if shared.any() else 0.0
    columns = {"variant": layout.model.variants, **bounded(log_factor, "covariate"), "prior": prior}
    return pd.DataFrame(columns | {"associated": associated, "pleiotropic": pleiotropic})
