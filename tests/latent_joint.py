"""The latent trait's prior and likelihood in plain NumPy, for Geweke's test of its sampler."""

from unittest.mock import patch

import numpy as np
from geweke import paired_z_scores

from lifecourse.methods.latent.kernels.moves import Moves
from lifecourse.methods.latent.kernels.state import Priors, State, unpack
from lifecourse.methods.latent.kernels.sweep import sweep
from lifecourse.methods.latent.layout import Covariates, Rows
from lifecourse.methods.latent.panel import build_panel, spread_is_sd
from lifecourse.methods.latent.priors import patterns, trait_chances

CASES = {
    "mixed, with slopes, gaps and selection": {},
    "non-negative loadings": {"non_negative": True, "subject_terms": 1, "cluster_terms": 1},
    "no departures": {"departures": False, "non_negative": True},
    "binary, one visit": {"continuous": 0, "subject_terms": 0, "cluster_terms": 1},
    "no clusters or selection": {"subject_terms": 3, "cluster_terms": 0, "inclusion": 1.0},
}


def small_rows(rng, phenotypes=4, subject_terms=2, cluster_terms=2, missing=0.2):
    """Unequal clusters and visits. The values are zeros and gaps."""
    cluster = np.array([0, 0, 0, 1, 2, 2, 3, 3])
    subject = np.repeat(np.arange(8), [1, 3, 2, 4, 1, 2, 3, 2] if subject_terms else 1)

    def terms(count):
        return np.column_stack([np.ones(subject.size), rng.normal(size=(subject.size, 2))])[
            :, :count
        ]

    values = np.where(rng.random((subject.size, phenotypes)) < missing, np.nan, 0.0)
    covariates = Covariates(terms(3)[:, 1:], terms(2), terms(subject_terms), terms(cluster_terms))
    return Rows(np.arange(subject.size), subject, cluster, values, covariates)


def roots(spreads, rows):
    """Each level's Cholesky factor, by the vine construction."""
    found, spreads = [], list(spreads)
    for terms in rows.covariates[2:]:
        packed = np.zeros((terms.shape[1],) * 2)
        for place in zip(*np.tril_indices(len(packed)), strict=True):
            packed[place] = spreads.pop(0)
        partial = np.tril(np.tanh(packed), -1)
        left = np.cumprod(np.sqrt(1 - partial**2), axis=1) / np.sqrt(1 - partial**2)
        found.append(np.diag(packed)[:, None] * (partial + np.eye(len(packed))) * left)
    return found


class Joint:
    def __init__(
        self,
        rng,
        continuous=2,
        subject_terms=2,
        cluster_terms=2,
        non_negative=False,
        inclusion=0.7,
        departures=True,
    ):
        self.rng, self.rows = rng, small_rows(rng, 4, subject_terms, cluster_terms)
        with patch("lifecourse.methods.latent.panel.BATCH", 5):  # so that there are several
            self.panel = build_panel(self.rows, continuous, departures)
        self.is_sd = spread_is_sd(self.rows)
        self.departures = departures
        self.free = np.ones(17 + self.is_sd.size, bool)
        free, lowest = unpack(self.free, 4), np.full(self.free.size, -np.inf)
        free.log_gains[:continuous] = free.sigma[continuous:] = False
        free.tau[:] = subject_terms > 0
        bounds = unpack(lowest, 4)
        bounds.spreads[self.is_sd] = bounds.sigma[:] = bounds.tau[:] = 0
        bounds.loadings[:] = 0 if non_negative else -np.inf
        effects = np.array([2.0, 4.0]), np.array([1.0, inclusion])
        departing = np.array([False, True]), np.array([3.0, 5.0]), 0.4, *patterns(4)
        rest = (
            np.linspace(1, 4, 8).reshape(4, 2),
            1.5,
            inclusion,
            non_negative,
            0.7,
            8.0,
            2.0,
            lowest,
        )
        self.priors = Priors(*effects, *departing, trait_chances(effects[1]), *rest)
        root = 2.5 * np.eye(self.free.sum()) + 0.2 * np.tril(
            rng.normal(size=(self.free.sum(),) * 2)
        )
        self.directions, self.rulers = np.zeros((2, len(root), self.free.size))
        self.directions[:, self.free] = np.tril(np.linalg.inv(root))
        self.rulers[:, self.free] = root.T

    def moves(self):
        """Walks and both kinds of mirror, at random. Gains only walk."""
        count = len(self.rulers)
        mirrored, seeking = self.rng.random((2, count)) < [[0.7], [0.5]]
        mirrored &= np.flatnonzero(self.free) > 4
        walks = np.full(count, 0.7), np.ones(count), self.rng.choice([-1.0, 1.0], count)
        centre = np.full(self.free.size, 0.5)
        return Moves(
            self.directions, self.rulers, centre, mirrored, seeking, *walks, np.zeros(2 * count + 1)
        )

    def from_prior(self):
        rng, priors, point = self.rng, self.priors, np.zeros(self.free.size)
        at, free = unpack(point, 4), unpack(self.free, 4)

        def half_t(size):
            return priors.sd_scale * np.abs(rng.standard_t(priors.sd_df, size))

        loadings = rng.normal(size=4) * (rng.random(4) < priors.loading_inclusion)
        loadings = np.abs(loadings) if priors.non_negative else loadings
        at.loadings[:] = loadings / np.sqrt(priors.loading_precision)
        sizes = [terms.shape[1] for terms in self.rows.covariates[2:]]
        shapes = [(size - 2 - j) / 2 for size in sizes for i in range(size) for j in range(i + 1)]
        shapes = priors.correlation_shape + np.array(shapes)
        partial = np.arctanh(2 * rng.beta(shapes, shapes) - 1)
        at.spreads[:] = np.where(self.is_sd, half_t(self.is_sd.size), partial)
        at.sigma[:], at.tau[:] = np.where(free.sigma, half_t(4), 1), half_t(4) * free.tau
        acts, widths = rng.random(2) < priors.effect_inclusion, np.ones(2)
        effects = rng.normal(size=2) * acts
        coefficients = rng.normal(size=(4, 2)) / np.sqrt(priors.direct_precision)
        responses = np.empty(self.rows.values.T.shape)
        if self.departures:  # the first latent term is a covariate, and the second a variant
            widths[1], through, *places = rng.choice(priors.patterns, p=priors.pattern_chances)
            effects[1] *= through
            departs = (
                rng.random(4) < priors.departure_inclusion,
                np.isin(range(4), places) & acts[1],
            )
            sizes = rng.normal(size=(4, 2)) * widths / np.sqrt(priors.departure_precision)
            coefficients = np.hstack([coefficients, np.column_stack(departs) * sizes])
        effects *= widths / np.sqrt(priors.effect_precision)
        evidence = np.zeros(4), np.zeros(2)
        return State(point, effects, coefficients, responses, *evidence, widths, np.zeros((2, 5)))

    def renew_data(self, state):
        rng, rows, at = self.rng, self.rows, unpack(state.point, 4)
        trait = rows.covariates.latent @ state.effects + rng.normal(size=rows.subject.size)
        groups = rows.subject, rows.cluster[rows.subject]
        for terms, root, group in zip(
            rows.covariates[2:], roots(at.spreads, rows), groups, strict=True
        ):
            trait += (terms * (rng.normal(size=(8, len(root))) @ root.T)[group]).sum(axis=1)
        values = self.panel.direct.T @ state.coefficients.T + trait[:, None] * at.loadings
        values += at.tau * rng.normal(size=(8, 4))[rows.subject]
        state.responses[:] = (values + at.sigma * rng.normal(size=values.shape)).T
        self.panel.signs[:] = np.sign(state.responses)

    def statistics(self, state):
        """Bounded, as the priors have heavy tails. Those with the data catch a wrong likelihood."""
        at, data = unpack(state.point, 4), np.tanh(state.responses)
        moved = state.point[5:][self.free[5:]]
        values = np.tanh(np.concatenate([moved, state.effects, state.coefficients.ravel()]))
        signed, gaps = np.sign(at.loadings), 1 - self.panel.observed
        together = signed[:, None] * data * (signed @ data)
        repeats = (data[:, 1:] * data[:, :-1]).mean(axis=1)
        with_data = [
            signed != 0,
            state.effects != 0,
            (state.coefficients[:, 2:] != 0).sum(axis=0),
            state.widths[1:] if self.departures else [],
            (np.tanh(state.coefficients) * (data @ self.panel.direct.T)).sum(axis=0),
            together.mean(axis=1),
            (together * gaps).mean(axis=1),
            (data**2).mean(axis=1),
            (data**2).mean(axis=1) * np.tanh(at.sigma),
            repeats * np.tanh(at.tau),
            np.tanh(at.spreads[self.is_sd]) * repeats.mean(),
            np.sign(state.effects) * (signed @ data @ self.rows.covariates.latent),
            data.mean(axis=1) * np.tanh(state.coefficients[:, 0]),
        ]
        return np.concatenate([values, values**2, *with_data])


def z_scores(case, runs, seed=1, spoil=lambda panel, priors: (panel, priors)):
    """`spoil` changes what the sampler is given, so that it targets another posterior."""
    joint = Joint(np.random.default_rng(seed), **CASES[case])
    panel, priors = spoil(joint.panel, joint.priors)

    def run():
        state, moves = joint.from_prior(), joint.moves()
        for turn in range(3):
            joint.renew_data(state)
            if turn == 0:
                start = joint.statistics(state)
            sweep(joint.rng, panel, priors, state, moves, 2)
        return start, joint.statistics(state)

    with np.errstate(invalid="ignore"):
        return paired_z_scores(run, runs)
