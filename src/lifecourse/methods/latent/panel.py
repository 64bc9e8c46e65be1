"""The data and the priors, in the form that the kernels take."""

import numpy as np
from scipy.special import ndtri

from lifecourse.methods.latent import priors
from lifecourse.methods.latent.kernels.state import Nesting, Panel, Priors, split, unpack
from lifecourse.methods.latent.layout import Layout, Rows
from lifecourse.methods.latent.moments import own_cluster_variances
from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.numerics.groups import summing

# Of a phenotype's SD. Below this, the marginal likelihood is lost in rounding.
SMALLEST_SIGMA = 1e-4
# Of over-relaxation, were a sign to tell all. They leave a subject SD uncorrelated with its start.
ROUNDS, MAX_ROUNDS = 1.6, 12
BATCH = 6_000  # rows, and then the rest of the last cluster


def build_panel(rows: Rows, continuous: int, departures: bool) -> Panel:
    latent, direct, own, shared = (np.ascontiguousarray(each.T) for each in rows.covariates)
    terms, first_rows = np.vstack([own, shared]), _firsts(rows.subject)
    first_subjects = _firsts(rows.cluster)
    batch = np.unique(first_rows[first_subjects[:-1]] // BATCH, return_inverse=True)[1]
    batches = _firsts(batch)
    first_cluster = batches[batch[rows.cluster]]  # of each subject's batch
    nesting = Nesting(
        batches=batches,
        subject=(rows.subject - first_subjects[first_cluster][rows.subject]).astype(np.uint32),
        first_rows=first_rows,
        cluster=(rows.cluster - first_cluster).astype(np.uint32),
        first_subjects=first_subjects,
        visits=np.diff(first_rows).astype(float),
        terms=terms,
        subject_terms=len(own),
        varies=(terms != 1).any(axis=1),
    )
    observed = np.ascontiguousarray(np.isfinite(rows.values).T, np.int8)
    covariates, direct_terms = split(nesting, np.vstack([latent, direct]), terms[:0]), len(direct)
    if departures:
        direct = np.vstack([direct, latent])
    return Panel(
        nesting,
        continuous,
        signs=np.ascontiguousarray(np.where(rows.values.T > 0, 1, -1), np.int8),
        observed=observed,
        direct=direct,
        direct_terms=direct_terms,
        covariates=covariates,
        random=split(nesting, terms, terms[:0]),
        direct_grams=np.array([(direct * seen) @ direct.T for seen in observed]),
        direct_sums=np.array(
            [np.add.reduceat(direct * seen, first_rows[:-1], axis=1) for seen in observed]
        ),
        schedules=np.column_stack(np.unique(nesting.visits, return_counts=True)),
        rounds=_rounds(np.mean(rows.values > 0, axis=0, where=observed.T > 0)),
    )


def _rounds(events: Floats) -> Integers:
    """The rarer an event, the less of its probit variable's information is in the sign."""
    events = events.clip(1e-3, 1 - 1e-3)
    shares = np.exp(-(ndtri(events) ** 2)) / (2 * np.pi * events * (1 - events))
    return np.ceil(ROUNDS / shares).clip(max=MAX_ROUNDS).astype(int)


def _firsts(group: Integers) -> Integers:
    """Unsigned, which spares the kernels a check for negative indices."""
    return np.searchsorted(group, np.arange(group[-1] + 2)).astype(np.uint32)


def with_cluster_noise(layout: Layout, rows: Rows, widening: Floats) -> tuple[Rows, Floats]:
    """With one more direct term for each variant, and the prior variances of all direct effects.

    Relatives may share more of one phenotype than the trait explains. They share variants too, so
    that would look like a departure. Only its part along a variant's cluster means matters: the
    term is those means, scaled so that its effect has the variance of a cluster's.
    """
    model, (latent, direct, *_) = layout.model, rows.covariates
    variances = np.tile((widening * model.effect_scale) ** 2, (len(layout.phenotypes), 1))
    if not (model.departures and model.variants and model.cluster):
        return rows, variances
    dosages = latent[:, layout.is_variant][np.diff(rows.subject, prepend=-1) != 0]
    sums = summing(rows.cluster) @ (dosages - dosages.mean(axis=0))
    means = sums / np.bincount(rows.cluster)[:, None]
    means *= np.linalg.norm(sums, axis=0) / ((sums * means).sum(axis=0) + 1e-9)
    direct = np.hstack([direct, means[rows.cluster[rows.subject]]])
    own = own_cluster_variances(rows, len(model.continuous))[:, None].repeat(means.shape[1], axis=1)
    covariates = rows.covariates._replace(direct=direct)
    return rows._replace(covariates=covariates), np.hstack([variances, own])


def build_priors(layout: Layout, rows: Rows, direct_variances: Floats, widening: Floats) -> Priors:
    """`widening` is that of the latent terms."""
    model, count, is_sd = layout.model, len(layout.phenotypes), spread_is_sd(rows)
    lowest = np.full(4 * count + 1 + is_sd.size, -np.inf)
    bounds = unpack(lowest, count)
    bounds.spreads[is_sd], bounds.tau[:] = 0, 0
    bounds.sigma[:] = SMALLEST_SIGMA * np.nanstd(rows.values, axis=0)
    if model.signs == "non-negative":
        bounds.loadings[:] = 0
    scales, inclusion = priors.latent_priors(layout)
    patterns, chances = priors.patterns(count)
    return Priors(
        effect_precision=(widening * scales) ** -2,
        effect_inclusion=inclusion,
        is_variant=layout.is_variant,
        departure_precision=(widening * priors.departure_scales(layout)) ** -2,
        departure_inclusion=priors.DEPARTURE_INCLUSION,
        patterns=patterns,
        pattern_chances=chances,
        trait_chances=priors.trait_chances(inclusion),
        direct_precision=1 / direct_variances,
        loading_precision=model.loading_scale**-2,
        loading_inclusion=model.loading_inclusion,
        non_negative=model.signs == "non-negative",
        sd_scale=model.sd_scale,
        sd_df=priors.SD_DF,
        correlation_shape=priors.CORRELATION_SHAPE,
        lowest=lowest,
    )


def spread_is_sd(rows: Rows) -> Flags:
    """Which of a point's spreads are SDs; the rest are partial correlations."""
    levels: list[Floats] = [rows.covariates.subject_terms, rows.covariates.cluster_terms]
    return np.concatenate([np.equal(*np.tril_indices(each.shape[1])) for each in levels])
