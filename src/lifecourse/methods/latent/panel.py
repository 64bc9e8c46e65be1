"""The data and the priors, in the form that the kernels take."""

import numpy as np

from lifecourse.methods.latent.kernels.state import Nesting, Panel, Priors, split, unpack
from lifecourse.methods.latent.layout import Layout, Rows
from lifecourse.methods.latent.priors import CORRELATION_SHAPE, SD_FREEDOM, latent_priors
from lifecourse.numerics.arrays import Flags, Floats, Integers

# Of a phenotype's SD. Below this, the marginal likelihood is lost in rounding.
SMALLEST_SIGMA = 1e-4


def build_panel(rows: Rows, continuous: int) -> Panel:
    latent, direct, own, shared = (np.ascontiguousarray(each.T) for each in rows.covariates)
    terms, first_rows = np.vstack([own, shared]), _firsts(rows.subject)
    nesting = Nesting(
        subject=rows.subject.astype(np.uint32),
        first_rows=first_rows,
        cluster=rows.cluster.astype(np.uint32),
        first_subjects=_firsts(rows.cluster),
        visits=np.diff(first_rows).astype(float),
        terms=terms,
        subject_terms=len(own),
        varies=np.flatnonzero((terms != 1).any(axis=1)),
    )
    observed = np.ascontiguousarray(np.isfinite(rows.values).T, float)
    return Panel(
        nesting,
        continuous,
        signs=np.ascontiguousarray(np.where(rows.values.T > 0, 1.0, -1.0)),
        observed=observed,
        incomplete=np.flatnonzero(~observed.all(axis=0)),
        latent=latent,
        direct=direct,
        covariates=split(nesting, np.vstack([latent, direct])),
        random=split(nesting, terms),
        direct_grams=np.array([(direct * seen) @ direct.T for seen in observed]),
        direct_sums=np.array(
            [np.add.reduceat(direct * seen, first_rows[:-1], axis=1) for seen in observed]
        ),
        schedules=np.column_stack(np.unique(nesting.visits, return_counts=True)),
    )


def _firsts(group: Integers) -> Integers:
    """Unsigned, which spares the kernels a check for negative indices."""
    return np.searchsorted(group, np.arange(group[-1] + 2)).astype(np.uint32)


def build_priors(layout: Layout, rows: Rows) -> Priors:
    model, count, is_sd = layout.model, len(layout.phenotypes), spread_is_sd(rows)
    lowest = np.full(4 * count + 1 + is_sd.size, -np.inf)
    bounds = unpack(lowest, count)
    bounds.spreads[is_sd], bounds.tau[:] = 0, 0
    bounds.sigma[:] = SMALLEST_SIGMA * np.nanstd(rows.values, axis=0)
    if model.signs == "non-negative":
        bounds.loadings[:] = 0
    scales, inclusion = latent_priors(layout)
    return Priors(
        effect_precision=scales**-2,
        effect_inclusion=inclusion,
        direct_precision=model.effect_scale**-2,
        loading_precision=model.loading_scale**-2,
        loading_inclusion=model.loading_inclusion,
        non_negative=model.signs == "non-negative",
        sd_scale=model.sd_scale,
        sd_freedom=SD_FREEDOM,
        correlation_shape=CORRELATION_SHAPE,
        lowest=lowest,
    )


def spread_is_sd(rows: Rows) -> Flags:
    """Which of a point's spreads are SDs; the rest are partial correlations."""
    levels: list[Floats] = [rows.covariates.subject_terms, rows.covariates.cluster_terms]
    return np.concatenate([np.equal(*np.tril_indices(each.shape[1])) for each in levels])
