"""The chains of the models with low-rank effects, and what they keep of each draw."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.methods.lowfr.condensing import condense
from lifecourse.methods.lowfr.direct_effects import Spreads, set_direct_priors, start_direct
from lifecourse.methods.lowfr.kernels.gaps import redraw
from lifecourse.methods.lowfr.kernels.regression import Covariates, Features, Regression, Schedule
from lifecourse.methods.lowfr.kernels.sweep import (
    Record,
    sweep_conditional,
    sweep_latent,
    sweep_low_rank,
)
from lifecourse.methods.lowfr.problem import Problem
from lifecourse.methods.lowfr.regressors import Regressors
from lifecourse.methods.lowfr.start import (
    empty_implied,
    start_exposures,
    start_outcome,
    start_terms,
)
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.regression.augmentation import GAUSSIAN
from lifecourse.regression.single_effects import OFF
from lifecourse.sampling.runner import Draw


class Pace(NamedTuple):
    """These are fields of a `Schedule`."""

    sweeps: int = 4  # per draw
    mains_every: int = 1
    loadings_every: int = 1
    rounds: int = 1
    relaxations: tuple[float, float] = -0.7, -0.9
    annealing: int = 0


class Lessons(NamedTuple):
    """What warm-up showed."""

    strength: float  # of the signal
    mains: float  # how many single main effects were on
    own_effect: bool  # some exposure's direct effect over all times was clear
    acceptance: float  # the share of the loadings' proposals that the outcome took
    settled: Integers  # the products that were beyond doubt


# Time goes to the direct effects under a weak signal, or when many are on; else to the loadings.
WEAK_SIGNAL, STRONG_SIGNAL = Pace(4, 1, 2), Pace(1, 1, 1)
AT_FIRST = Pace(1)
# Gaps are redrawn once a draw. Where they are many, that is what mixes slowest.
GAPPY, MANY_GAPS = 0.2, Pace(2, 1, 1, 3)
# A large study's strong signal pins the loadings, which then need every sweep and a long warm-up.
# Its two sides barely depend on one another, and over-relaxed draws would only keep their size.
LARGE, LARGE_AND_STRONG = 1_000, Pace(2, 2, 1, relaxations=(-0.3, -0.3))
LATENT, LATENT_AT_FIRST = Pace(7, 1, 14, 1, (-0.95, -0.95)), 4  # and its sweeps in warm-up
# Under a strong signal, an exposure's clear effect of its own may be one single effect or part of
# many small ones. Only annealing passes often between the two, unless the study is large.
OWN_EFFECTS = WEAK_SIGNAL._replace(annealing=16)
BUSY = 3  # single main effects on at once, past which they need every sweep
ROUND_COST, MAX_ROUNDS = 12, 8
DRAWS_AT_ONCE = 10  # in one call of a kernel, unless they are slow or gaps come between them
GUIDE_BELOW = 0.5  # the acceptance under which a guide repays its cost


class LowRankChain:
    """Low-rank effects of the exposures themselves."""

    def __init__(
        self, problem: Problem, regressors: Regressors, spreads: Spreads, rng: Generator
    ) -> None:
        self.problem, self.spreads, self.rng, self.sweeps = problem, spreads, rng, 0
        self.outcome = start_outcome(problem, regressors.response)
        plain = self.outcome.family == GAUSSIAN and not self.outcome.cluster.size
        self.family = None if plain else self.outcome.family
        self.coefficients = np.zeros((1, len(problem.covariates)))
        self.terms = start_terms(problem, regressors, rng)
        self.direct = start_direct(problem, regressors, spreads, self.terms, rng)
        self.large = problem.outcome.size > LARGE
        self.pace = AT_FIRST if problem.model.has_single_effects and not self.large else Pace()
        # One factor's side is only a scale, so it is the time side that vies with the products.
        self.product_sides = 2 if self.large and self.terms.factor.vectors.shape[1] == 1 else 1
        self.acceptance = np.ones(1)
        self.adapted = False  # until then, the weak signal's prior keeps many single effects on
        self.at_once = 1 if self.large or problem.gaps.cells.size else DRAWS_AT_ONCE
        self.ahead: list[Floats] = []  # draws made, but not yet asked for
        self.observe(regressors)

    def observe(self, regressors: Regressors) -> None:
        """Take up these regressors, which change when the subjects' weights do."""
        self.regressors = regressors
        if regressors.response is not None:
            self.outcome.values[:] = self.outcome.response[:] = regressors.response
        self.smoothed = self.problem.layout.smoother @ regressors.cells

    def adapt(self, lessons: Lessons) -> None:
        """Fix the priors that depend on the signal, and spend time where mixing is slowest."""
        problem, direct, terms, strength = self.problem, self.direct, self.terms, lessons.strength
        if not problem.model.has_single_effects:
            return
        set_direct_priors(problem, self.spreads, direct, strength)
        direct.settled[:] = False
        direct.settled[lessons.settled] = True
        if problem.facts["has_factors"]:
            chains = [0, direct.chains[-1]][: 1 + bool(terms.factor.matrices.size)]
            least = problem.priors.least_scales(strength, self.spreads.outcome_sd)
            terms.scale_ranges[chains, 0] = least[: len(chains)]
            np.maximum(terms.scales, terms.scale_ranges[:, 0], out=terms.scales)
        rounds = self._affordable_rounds()
        adapted, self.adapted = self.adapted, True
        if adapted and strength >= 0.5 and lessons.own_effect and not self.large:
            pace = OWN_EFFECTS
        elif strength < 0.5 or (adapted and lessons.mains > BUSY) or problem.model.modifiers:
            pace = WEAK_SIGNAL
        elif self.large:
            pace = LARGE_AND_STRONG
        else:
            pace = STRONG_SIGNAL if rounds == 1 else WEAK_SIGNAL
        if pace is WEAK_SIGNAL and problem.gaps.cells.size > GAPPY * problem.gaps.observed.size:
            pace, rounds = MANY_GAPS, min(rounds, MANY_GAPS.rounds)
        self.pace = pace._replace(rounds=rounds)

    def _affordable_rounds(self) -> int:
        """A round's cost is in the cube of the linear effects; a sweep's, in its predictors."""
        linear = self.terms.factor.vectors.size + self.direct.small.shape[1]
        block = self.coefficients.size + self.terms.factor.matrices.size + linear
        pooling = self.regressors.pooling
        ratio = (pooling.observations * block + pooling.matrix.size) * block / linear**3
        return int(np.clip(round(ratio / ROUND_COST), 1, MAX_ROUNDS))

    def compile(self) -> None:
        self._advance(0, tuning=False)

    def draw(self, tuning: bool) -> Draw:
        """As one row of numbers: a dozen small arrays would cost a tenth as much as a sweep."""
        if not self.ahead:
            self.ahead = list(self._advance(1 if tuning else self.at_once, tuning))
        return {"state": self.ahead.pop(0)}

    def unpack(self, draws: Draw) -> Draw:
        """What `draw` packed, by name. Any leading axes stay."""
        states, kept, start = draws["state"], {}, 0
        for name, values in self._state().items():
            start, columns = start + values.size, states[..., start : start + values.size]
            if values.size:
                shape = *states.shape[:-1], *values.shape
                kept[name] = columns.view(values.dtype).reshape(shape).astype(float)
        return self._with_direct(kept) if self.direct.small.size else kept

    def _state(self) -> Draw:
        """What is kept, not copied. What the model lacks is empty."""
        terms, direct = self.terms, self.direct
        state = {"coefficients": self.coefficients[0], "outcome": self.outcome.parameters}
        for name, (vectors, matrices) in (("factor", terms.factor), ("time", terms.time)):
            state[f"{name}_vectors"] = vectors
            state[f"{name}_matrices"] = matrices.reshape(-1, *[vectors.shape[1]] * 2)
        return state | {
            "small": direct.small,
            "atoms": direct.mains.atoms,
            "sizes": direct.mains.sizes,
            "products": direct.products.atoms[0],
            "diffuse": direct.diffuse,
            "product_sizes": direct.products.sizes[0],
        }

    def _with_direct(self, kept: Draw) -> Draw:
        """The direct effects as a fit keeps them, in place of the sampler's slots."""
        direct, blends = self.direct, self.problem.blends
        small, atoms, sizes = (kept.pop(name) for name in ("small", "atoms", "sizes"))
        own, on = np.zeros(small.shape), np.nonzero(atoms != OFF)
        np.add.at(own, (*on[:-1], atoms[on].astype(int)), sizes[on])
        kept["direct"] = (small + own) @ blends / self.problem.modifier_spreads[:, None]
        own = own[..., : blends.shape[1]]
        kept["single_effects"], any_direct = own[..., 0, :].copy(), own.any(axis=(-2, -1))
        if "products" in kept:
            any_direct |= (kept["products"] != OFF).any(axis=-1)
            kept["diffuse"] = kept["diffuse"] @ (direct.diffuse_root @ direct.directions)
        return kept | {"any_direct": np.asarray(any_direct, float)}

    def _sweeps_per_draw(self, tuning: bool) -> int:
        return self.pace.sweeps

    def _advance(self, count: int, tuning: bool) -> Floats:
        """By `count` draws, which are returned as rows."""
        first, each, regressors = self.sweeps, self._sweeps_per_draw(tuning), self.regressors
        self.sweeps += count * each
        rate = tuning / math.sqrt(1 + first)
        schedule = Schedule(first, self.sweeps, each, *self.pace[1:], self.product_sides, rate)
        variance = self.problem.priors.coefficient_variance
        covariates = Covariates(regressors.covariates, self.coefficients, variance)
        regression = Regression(
            regressors.pooling, covariates, self.terms, self.direct, self.outcome, self.family
        )
        state = tuple(values.ravel().view(float) for values in self._state().values())
        record = Record(state, np.empty((count, sum(map(len, state)))))
        self._sweep(schedule, regression, record)
        return record.draws

    def _sweep(self, schedule: Schedule, regression: Regression, record: Record) -> None:
        features = Features(self.smoothed, self.regressors.atoms)
        sweep_low_rank(self.rng, schedule, regression, record, features)


class FactorChain(LowRankChain):
    """Low-rank effects of the factors behind the exposures."""

    def __init__(
        self, problem: Problem, regressors: Regressors, spreads: Spreads, rng: Generator
    ) -> None:
        self.guided = False
        super().__init__(problem, regressors, spreads, rng)
        self.exposure_model, self.covariance = start_exposures(problem, rng)
        self.implied = empty_implied(problem)
        self.acceptance = self.exposure_model.acceptance
        self.gaps, self.x = problem.gaps, problem.moments[: problem.outcome.size].copy()
        self.latent: Floats | None = None
        if problem.model.is_latent:
            loadings, unique = self.covariance.loadings, np.exp(self.covariance.log_unique[0])
            weights = np.linalg.solve(loadings @ loadings.T + np.diag(unique), loadings).T
            expected = np.kron(weights, problem.layout.basis) @ self.x.T
            self.latent, self.pace = expected + rng.normal(0, 0.3, expected.shape), LATENT
        else:
            self.gaps, self.x = condense(self.gaps, self.x)

    def observe(self, regressors: Regressors) -> None:
        super().observe(regressors)
        # Stand-ins mean nothing without their further rows; subjects' own are near enough.
        rows = regressors.pooling.observations if regressors.response is None else None
        exposures = np.ascontiguousarray(self.smoothed[:, : rows if self.guided else 0])
        self.guiding = exposures.reshape(len(self.problem.layout.exposures), -1)

    def adapt(self, lessons: Lessons) -> None:
        super().adapt(lessons)
        if self.latent is not None:
            self.pace = LATENT
        elif lessons.acceptance < GUIDE_BELOW and not self.guided:
            self.guided, layout = True, self.problem.layout
            self.observe(self.regressors)
            self.exposure_model.leapfrog_step[:] *= 2  # see `LONG_STEP`
            count = 7 + len(layout.exposures) // 5  # fewer steps, as each now costs more
            self.exposure_model = self.exposure_model._replace(leapfrog_count=count)

    def _sweeps_per_draw(self, tuning: bool) -> int:
        if self.latent is not None and tuning:
            return LATENT_AT_FIRST
        return super()._sweeps_per_draw(tuning)

    def _sweep(self, schedule: Schedule, regression: Regression, record: Record) -> None:
        exposures = self.exposure_model, self.covariance, self.implied, self.x
        arguments = self.rng, schedule, regression, record, *exposures
        if self.latent is not None:
            sweep_latent(*arguments, self.gaps, self.latent)
        else:
            sweep_conditional(*arguments, *self.regressors[:2], self.guiding)
            if record.draws.size and self.gaps.cells.size:
                redraw(self.rng, self.gaps, self.implied.precision, self.x)

    def _state(self) -> Draw:
        return super()._state() | {
            "loadings": self.covariance.loadings,
            "log_unique": self.covariance.log_unique[0],
            "correlations": self.covariance.correlations,
            "weights": self.implied.weights,
            "maps": self.implied.maps,
        }

    def unpack(self, draws: Draw) -> Draw:
        kept = super().unpack(draws)
        kept["unique_variances"] = np.exp(kept.pop("log_unique"))
        return kept
