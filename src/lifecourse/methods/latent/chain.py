"""One chain: its start, the tuning of its Metropolis moves, and the draws that it keeps."""

from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.linalg import solve_triangular

from lifecourse.methods.latent.kernels.marginal import log_densities
from lifecourse.methods.latent.kernels.moves import Moves
from lifecourse.methods.latent.kernels.nested import covariance_root
from lifecourse.methods.latent.kernels.state import Panel, Priors, State, unpack
from lifecourse.methods.latent.kernels.sweep import sweep
from lifecourse.methods.latent.layout import Layout, Rows
from lifecourse.methods.latent.panel import spread_is_sd
from lifecourse.sampling.runner import Draw

BRIEF = 1_000  # draws; a chain that needs more makes two sweeps for each
ACCEPTANCE = 0.45
FIRST_STRIDE = 1.5  # in conditional SDs
MEASURED_AT = (0, 2, 5, 10, 15, 22, 30, 40, 50, 60)  # the warm-up draws that measure the curvature
CENTRED_FROM, MIRRORED_FROM = 25, 40  # likewise; 200,000 subjects take 20 to reach the mode
WALKS = 3  # for each mirror that is refused, and at most one a sweep


class LatentChain:
    def __init__(
        self, rows: Rows, panel: Panel, priors: Priors, layout: Layout, rng: Generator
    ) -> None:
        repeated, self.reported = layout.repeated, len(layout.terms["direct"].names)
        self.panel, self.priors, self.rng = panel, priors, rng
        self.state = _start(rows, panel, priors, repeated, rng)
        free = np.ones(priors.lowest.size, bool)
        parts = unpack(free, len(repeated))
        parts.log_gains[: panel.continuous] = parts.sigma[panel.continuous :] = False
        parts.log_gains[-1], parts.tau[:] = self.state.effects.size > 0, repeated
        self.free = np.flatnonzero(free)
        moves = self.free.size
        # A gain starts each sweep at zero, and a probit's own parameters follow its variables. The
        # other phenotypes' SDs do a little, as those variables tell how much of each is the trait.
        steady, seeking = free.copy(), np.zeros_like(free)
        parts, binary = unpack(steady, len(repeated)), slice(panel.continuous, None)
        parts.log_gains[:] = parts.loadings[binary] = parts.tau[binary] = False
        parts = unpack(seeking, len(repeated))
        parts.sigma[:] = parts.tau[:] = panel.continuous < len(repeated) or not panel.observed.all()
        self.moves = Moves(
            directions=np.zeros((moves, free.size)),
            rulers=np.zeros((moves, free.size)),
            centre=np.zeros(free.size),
            mirrored=np.zeros(moves, bool),
            seeking=seeking[free],
            walked=np.ones(moves),
            strides=np.full(moves, FIRST_STRIDE),
            headings=rng.choice([-1.0, 1.0], moves),
            accepted=np.zeros(2 * moves + 1),
        )
        self.curvature = np.eye(moves) * len(rows.subject)
        self.steady, self.refused = steady[free], np.ones(moves)
        self.tuned = self.drawn = 0

    def compile(self) -> None:
        sweep(self.rng, self.panel, self.priors, self.state, self.moves, 0)
        log_densities(self.panel, self.priors, self.state, np.empty((0, 0)))

    def draw(self, tuning: bool) -> Draw:
        if self.tuned == 0 or (tuning and self.tuned in MEASURED_AT):
            self._measure_curvature()
        self.tuned += tuning or not self.tuned
        if not tuning:
            self.drawn += 1
            self.moves.walked[:] = WALKS * self.refused
        sweep(self.rng, self.panel, self.priors, self.state, self.moves, 1 + (self.drawn > BRIEF))
        if tuning:
            self._tune()
        return self._kept()

    def _tune(self) -> None:
        moves, count = self.moves, self.free.size
        excess = moves.accepted[:count] - ACCEPTANCE
        moves.strides[:] = np.minimum(moves.strides * np.exp(excess * 1.5 / self.tuned**0.5), 3)
        share = 1.5 / max(self.tuned - CENTRED_FROM, 1.5)
        moves.centre[:] += share * (self.state.point - moves.centre)
        if self.tuned > MIRRORED_FROM:
            refused = 1 - moves.accepted[-count:]
            self.refused += (refused - self.refused) / (self.tuned - MIRRORED_FROM + 1)
        moves.mirrored[:] = self.steady & (self.tuned >= MIRRORED_FROM)

    def _measure_curvature(self) -> None:
        """Point the moves along directions in which the marginal posterior is uncorrelated.

        They are triangular, so that the SDs, which come last and may sit at zero, join few.
        """
        size = self.free.size
        widths = np.diag(self.curvature) ** -0.5
        first, second = np.tril_indices(size)
        shifts = 0.5 * (np.diag(widths)[first] + np.diag(widths)[second])
        points = np.tile(self.state.point, (2 * len(shifts) + 1, 1))
        points[1:, self.free] += np.vstack([shifts, -shifts])
        heights = log_densities(self.panel, self.priors, self.state, points)
        forward, back = heights[1:].reshape(2, -1)
        drops = np.empty((size, size))
        drops[first, second] = drops[second, first] = 2 * heights[0] - forward - back
        if np.isfinite(drops).all():
            own = np.diag(drops)
            values, vectors = np.linalg.eigh(2 * drops - (own[:, None] + own) / 2)
            # Away from the mode some curvature is negative, but its size still sets the scale.
            found = (vectors * np.abs(values)) @ vectors.T / np.outer(widths, widths) + np.eye(size)
            weight = 1.0 if self.tuned <= 10 else 0.3
            self.curvature += weight * (found - self.curvature)
        root = np.linalg.cholesky(self.curvature)
        self.moves.directions[:, self.free] = solve_triangular(root, np.eye(size), lower=True)
        self.moves.rulers[:, self.free] = root.T

    def _kept(self) -> Draw:
        state, own = self.state, self.panel.nesting.subject_terms
        at, shared = unpack(state.point, len(state.responses)), len(self.panel.nesting.terms) - own
        departures = state.coefficients[:, self.panel.direct_terms :]
        kept = {
            "loadings": at.loadings,
            "sigma": at.sigma,
            "tau": at.tau,
            "subject_root": covariance_root(at.spreads, own),
            "cluster_root": covariance_root(at.spreads[own * (own + 1) // 2 :], shared),
            "effects": state.effects,
            "coefficients": state.coefficients[:, : self.reported],
            "departures": departures,
            "reach": state.reach[self.priors.is_variant & bool(departures.size)],
            "loading_evidence": state.loading_evidence,
            "effect_evidence": state.effect_evidence,
        }
        return {name: values.copy() for name, values in kept.items() if values.size}


def _start(rows: Rows, panel: Panel, priors: Priors, repeated: list[bool], rng: Generator) -> State:
    """Scattered about the first principal component of what the coefficients leave."""
    responses = np.ascontiguousarray(np.where(np.isnan(rows.values), 0, rows.values).T)
    binary = slice(panel.continuous, None)
    responses[binary] = panel.signs[binary] * np.abs(rng.normal(size=responses[binary].shape))
    products = (panel.observed * responses) @ panel.direct.T
    ridges = np.ones(products.shape)  # a latent term may not vary where a phenotype is measured
    ridges[:, : panel.direct_terms] = priors.direct_precision
    grams = panel.direct_grams + ridges[:, None] * np.eye(len(panel.direct))
    coefficients = np.linalg.solve(grams, products[..., None])[..., 0]
    fitted = coefficients @ panel.direct
    residuals = (responses - fitted) * panel.observed
    sds = np.sqrt((residuals**2).sum(axis=1) / panel.observed.sum(axis=1)) + 1e-12
    component = np.linalg.eigh(residuals @ residuals.T / np.outer(sds, sds))[1][:, -1]
    noise = sds[:, None] * rng.normal(size=responses.shape)
    responses = np.ascontiguousarray(np.where(panel.observed, responses, fitted + noise))

    scattered = partial(rng.uniform, 0.4, 0.9)
    count, is_sd = len(responses), spread_is_sd(rows)
    point = np.zeros(priors.lowest.size)
    at = unpack(point, count)
    component *= np.copysign(1 / np.abs(component).max(), component.sum())
    component = component.clip(0.1) if priors.non_negative else component
    at.loadings[:] = sds * scattered(count) * component
    at.spreads[:] = is_sd * scattered(is_sd.size)
    at.sigma[:], at.tau[:] = sds * scattered(count), sds * scattered(count) * repeated
    at.sigma[:] = np.maximum(at.sigma, unpack(priors.lowest, count).sigma)
    at.sigma[binary] = 1
    effects = np.zeros(priors.effect_precision.size)
    evidence, reach = (np.zeros(count), effects.copy()), np.zeros((effects.size, count + 1))
    return State(point, effects, coefficients, responses, *evidence, effects + 1, reach)
