"""Bayes factors, and the probabilities of inclusion and of pleiotropy."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_expit, logit, logsumexp, softmax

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


def reach(posterior: Posterior, variant: str) -> tuple[float, Floats | None]:
    """If the variant has an effect, the probability that it is on several phenotypes.

    With departures, also the probability that it is on each one alone.
    """
    layout = posterior.layout
    place = layout.latent_names.index(variant)
    prior = latent_priors(layout)[1][place]
    log_chances = log_expit(logit(prior) + posterior.effect_evidence[:, place])
    weights = softmax(log_chances)
    if posterior.reach is None:
        return float(weights @ shared_by_two(posterior)), None
    chances = weights @ posterior.reach[:, layout.is_variant[:place].sum()]
    return float(chances[-1]), chances[:-1]


def verdicts(associated: Floats, shared: Any, alone: Any, phenotypes: list[str]) -> dict[str, Any]:
    """The columns that say how variants act, from `reach` for each."""
    columns = {"associated": associated, "pleiotropic": associated * np.array(shared)}
    if alone[0] is None:
        return columns
    likeliest = [phenotypes[j] for j in np.argmax(alone, axis=1)]
    return columns | {"one_phenotype": associated * np.sum(alone, axis=1), "phenotype": likeliest}


def pleiotropy(posterior: Posterior) -> pd.DataFrame:
    layout, model = posterior.layout, posterior.layout.model
    places = [layout.latent_names.index(name) for name in model.variants]
    prior = latent_priors(layout)[1][places]
    log_factor, associated = weigh(posterior.effect_evidence[:, places], prior)
    shared, alone = zip(*(reach(posterior, name) for name in model.variants), strict=True)
    columns = {"variant": model.variants, **bounded(log_factor, "covariate"), "prior": prior}
    return pd.DataFrame(columns | verdicts(associated, shared, alone, model.phenotypes))
