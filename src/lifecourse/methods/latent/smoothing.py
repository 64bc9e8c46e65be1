"""What the phenotypes say of each subject's trait, given the parameters.

This is exact for continuous phenotypes. Each binary value is replaced by a Gaussian site, found
by expectation propagation, so nothing here is random. It serves trait scores and the scan.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import log_ndtr

from lifecourse.methods.latent.layout import Covariates, Rows
from lifecourse.methods.latent.posterior import Parameters
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.groups import summing

AT_ONCE = 20_000  # values handled at a time, in whole clusters
DAMPING, TOLERANCE, MAX_ROUNDS = 0.7, 1e-4, 200


class Sites(NamedTuple):
    """Each value as a Gaussian observation of its linear predictor; rows by phenotypes."""

    precision: Floats
    weighted: Floats  # the observation times its precision


class Smoothed(NamedTuple):
    trait: Floats  # each row's mean
    trait_variance: Floats
    predictor: Floats  # rows by phenotypes
    predictor_variance: Floats
    # For a shift in each subject's trait: the score, and an information matrix that is
    # diag(weight) less, within each cluster, shared shared'.
    score: Floats
    weight: Floats
    shared: Floats  # subjects by the cluster's terms


def average_over_draws(
    rows: Rows,
    continuous: int,
    parameters: Parameters,
    count: int,
    wanted: Callable[[Parameters, Smoothed], Sequence[Floats]],
) -> list[Floats]:
    """The mean of each `wanted` array, by row or by subject, over `count` evenly spaced draws."""
    total, pieces = len(parameters.loadings), []
    places = np.linspace(0, total - 1, min(count, total)).astype(int)
    for piece in _pieces(rows):
        sites = find_sites(piece, continuous, parameters.mean())
        found = (
            wanted(at, smooth(piece, at, _with_continuous(sites, piece, continuous, at)))
            for at in map(parameters.take, places)
        )
        pieces.append(reduce(lambda sums, new: list(map(np.add, sums, new)), found))
    return [np.concatenate(each) / places.size for each in zip(*pieces, strict=True)]


def _pieces(rows: Rows) -> Iterator[Rows]:
    cluster = rows.cluster[rows.subject]
    firsts = np.unique(np.searchsorted(cluster, cluster[:: AT_ONCE // rows.values.shape[1]]))
    for part in map(slice, firsts, [*firsts[1:], cluster.size]):
        subject = rows.subject[part]
        clusters = rows.cluster[subject[0] : subject[-1] + 1]
        covariates = Covariates(*(each[part] for each in rows.covariates))
        numbers = subject - subject[0], clusters - clusters[0]
        yield Rows(rows.order[part], *numbers, rows.values[part], covariates)


def find_sites(rows: Rows, continuous: int, at: Parameters) -> Sites:
    """Match each binary value's site to the probit's moments, given all the other sites."""
    sites = _with_continuous(Sites(*np.zeros((2, *rows.values.shape))), rows, continuous, at)
    binary = np.isfinite(rows.values) & (np.arange(rows.values.shape[1]) >= continuous)
    signs = 2 * rows.values[binary] - 1
    for _ in range(MAX_ROUNDS if binary.any() else 0):
        smoothed, old = smooth(rows, at, sites), np.array([each[binary] for each in sites])
        mean, variance = smoothed.predictor[binary], smoothed.predictor_variance[binary]
        others = 1 - old[0] * variance
        mean, variance = (mean - variance * old[1]) / others, variance / others
        z = signs * mean / np.sqrt(1 + variance)
        hazard = np.exp(-0.5 * z**2 - log_ndtr(z)) / np.sqrt(2 * np.pi)
        slope, bend = signs * hazard / np.sqrt(1 + variance), hazard * (hazard + z) / (1 + variance)
        change = np.array([bend, slope + bend * mean]) / (1 - variance * bend) - old
        sites.precision[binary], sites.weighted[binary] = old + DAMPING * change
        if np.abs(change).max() < TOLERANCE:
            break
    return sites


def _with_continuous(sites: Sites, rows: Rows, continuous: int, at: Parameters) -> Sites:
    values = rows.values[:, :continuous]
    sites.precision[:, :continuous] = np.isfinite(values) / at.sigma[:continuous] ** 2
    sites.weighted[:, :continuous] = np.nan_to_num(values) / at.sigma[:continuous] ** 2
    return sites


def smooth(rows: Rows, at: Parameters, sites: Sites) -> Smoothed:
    """Integrate out each row's noise, then each subject's effects, then each cluster's.

    The effects are scaled to unit variance, in the order: each phenotype's, the subject's, the
    cluster's, and lastly the shift whose score is wanted.
    """
    latent, _, own_terms, _ = rows.covariates
    phenotypes, subject = at.loadings.size, rows.subject
    fixed = latent @ at.effects
    offsets = at.offsets(rows.covariates)
    residual = sites.weighted - sites.precision * (offsets + fixed[:, None] * at.loadings)
    pull, kept = residual @ at.loadings, 1 / (1 + sites.precision @ at.loadings**2)
    terms = np.hstack([*at.random_terms(rows.covariates), np.ones((subject.size, 1))])
    # Given the effects, a row's trait is N(fixed + kept (pull + path . effects), kept).
    path = np.hstack([-sites.precision * at.loadings * at.tau, terms])
    by_subject, size = summing(subject), path.shape[1]
    precision = -_gram(by_subject, path * kept[:, None], path)
    precision[:, phenotypes:, phenotypes:] += _gram(by_subject, terms, terms)
    precision[:, range(phenotypes), range(phenotypes)] += by_subject @ sites.precision * at.tau**2
    linear = by_subject @ (path * (kept * pull)[:, None])
    linear[:, :phenotypes] += by_subject @ residual * at.tau

    own = phenotypes + own_terms.shape[1]
    inverse = np.linalg.inv(precision[:, :own, :own] + np.eye(own))
    carried = inverse @ precision[:, :own, own:]
    reduced = precision[:, own:, own:] - precision[:, own:, :own] @ carried
    reduced_linear = linear[:, own:] - np.einsum("ikm,ik->im", carried, linear[:, :own])
    by_cluster, shared = summing(rows.cluster), size - own - 1
    pooled = by_cluster @ reduced[:, :shared, :shared].reshape(len(reduced), shared**2)
    pooled = pooled.reshape(len(pooled), shared, shared) + np.eye(shared)
    root = np.linalg.cholesky(np.linalg.inv(pooled))[rows.cluster]
    standard = np.einsum("ikm,ik->im", root, (by_cluster @ reduced_linear)[rows.cluster, :shared])

    reach = np.concatenate([-carried[:, :, :shared] @ root, root], axis=1)
    mean, covariance = np.einsum("ikm,im->ik", reach, standard), reach @ reach.mT
    mean[:, :own] += np.einsum("ikm,im->ik", inverse, linear[:, :own])
    covariance[:, :own, :own] += inverse
    path = path[:, :-1] * kept[:, None]
    trait = fixed + kept * pull + (path * mean[subject]).sum(axis=1)
    with_trait = sum(covariance[subject, k] * path[:, k, None] for k in range(size - 1))
    variance = kept + (path * with_trait).sum(axis=1)
    lasting = np.diagonal(covariance, axis1=1, axis2=2)[subject, :phenotypes] * at.tau**2
    joint = 2 * np.asarray(with_trait)[:, :phenotypes] * at.tau * at.loadings
    link = np.einsum("ikm,ik->im", root, reduced[:, :shared, -1])
    return Smoothed(
        trait,
        variance,
        offsets + mean[subject, :phenotypes] * at.tau + trait[:, None] * at.loadings,
        lasting + joint + variance[:, None] * at.loadings**2,
        reduced_linear[:, -1] - (link * standard).sum(axis=1),
        reduced[:, -1, -1],
        link,
    )


def _gram(by_group: sparse.csc_array, left: Floats, right: Floats) -> Floats:
    return np.stack([by_group @ (right * column[:, None]) for column in left.T], axis=1)
