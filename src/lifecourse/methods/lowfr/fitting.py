"""From a model and a cohort to a fit."""

from copy import deepcopy

import numpy as np
from numpy.random import Generator

from lifecourse.methods.lowfr.chain import FactorChain, Lessons, LowRankChain
from lifecourse.methods.lowfr.dense import DenseChain, build_predictors
from lifecourse.methods.lowfr.direct_effects import common_chance, count_priors, measure_spreads
from lifecourse.methods.lowfr.model import LowFR, QuadraticModel, QuadraticRegression
from lifecourse.methods.lowfr.monitoring import MONITORED_INTERACTIONS, reported
from lifecourse.methods.lowfr.posterior import Posterior
from lifecourse.methods.lowfr.priors import signal_strength
from lifecourse.methods.lowfr.problem import Problem, build_problem, sampling_weights
from lifecourse.methods.lowfr.regressors import Regressors, prepare_regressors
from lifecourse.methods.lowfr.result import QuadraticFit
from lifecourse.methods.lowfr.risks import baselines
from lifecourse.methods.lowfr.rough_slopes import RoughSlopes, has_rough_slopes
from lifecourse.methods.lowfr.small_products import SmallProducts, has_small_products
from lifecourse.model import Settings
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.regression.augmentation import VARIANCE
from lifecourse.regression.single_effects import OFF
from lifecourse.sampling.diagnostics import Diagnostics, diagnose
from lifecourse.sampling.runner import Draw, Run, sample

SETTLED_SDS = 6  # from zero; a product's absences would otherwise be rare, but long
CLEAR_SDS = 4  # from zero; effects of the factors alone leave direct effects within 2


def fit_model(model: QuadraticModel, data: object, settings: Settings) -> QuadraticFit:
    sampler = QuadraticSampler(build_problem(model, data), settings.monitor)
    sampled = sampler.run(settings)  # first, as resuming a checkpoint replaces the problem
    return QuadraticFit.finish(model, sampler.problem.facts, sampled)


class QuadraticSampler:
    """What the runner needs of every model here."""

    def __init__(self, problem: Problem, monitor: str | None = None) -> None:
        self.problem, self.monitor, model = problem, monitor, problem.model
        dense = isinstance(model, QuadraticRegression) and model.prior != "low-rank"
        self.shared = build_predictors(problem) if dense else prepare_regressors(problem)
        self.spreads = measure_spreads(problem)
        self.chains: list[LowRankChain | DenseChain] = []
        self.additions: dict[type, RoughSlopes | SmallProducts] = {}
        self._record_prior(0.0)

    def run(self, settings: Settings) -> tuple[Draw, Run, Diagnostics]:
        draws, run, diagnostics = sample(self, settings)
        if diagnostics.shortfall > 1:
            diagnostics = self.diagnose(draws, whole=True)
        return self._complete(draws), run, diagnostics

    def start(self, rng: Generator) -> LowRankChain | DenseChain:
        problem, model = self.problem, self.problem.model
        if isinstance(self.shared, Regressors):
            kind = FactorChain if isinstance(model, LowFR) else LowRankChain
            self.chains.append(kind(problem, self.shared, self.spreads, rng))
        else:
            self.chains.append(DenseChain(problem, self.shared, rng))
        return self.chains[-1]

    def adapt(self, draws: Draw) -> None:
        draws = self.chains[0].unpack(draws)
        if chains := self._low_rank_chains():
            acceptance = sum(chain.acceptance[0] for chain in chains) / len(chains)
            mains = np.count_nonzero(draws.get("single_effects", 0)) / draws["outcome"][..., 0].size
            own, settled = self._has_own_effect(draws), _settled_products(draws)
            lessons = Lessons(self._strength(draws), mains, own, acceptance, settled)
            self._record_prior(lessons.strength)
            for chain in chains:
                chain.adapt(lessons)
        if self.problem.gaps.cells.size and not self.problem.model.is_latent:
            self._inflate_noise(draws)

    def _strength(self, draws: Draw) -> float:
        """From the exposures' share of the outcome's variance around the covariates."""
        problem = self.problem
        if problem.study.family.ratio or not problem.model.has_single_effects:
            return 0.0
        keys, values = Posterior.of(problem.model, problem.facts, draws).parameters()
        noise = values[:, keys["parameter"].isin(["sigma", "cluster_sd"])]
        whole = (self.spreads.outcome_sd * problem.layout.outcome_scale) ** 2
        return signal_strength(1 - (noise**2).sum(axis=1).mean() / whole)

    def _has_own_effect(self, draws: Draw) -> bool:
        if "direct" not in draws:
            return False
        dictionary = self.problem.layout.dictionary
        slopes = np.concatenate(draws["direct"])[:, 0] @ dictionary.directions
        totals = slopes.reshape(len(slopes), dictionary.exposures, -1).sum(axis=2)
        return bool(np.any(np.abs(totals.mean(axis=0)) > CLEAR_SDS * totals.std(axis=0)))

    def _record_prior(self, strength: float) -> None:
        """`inclusion` shows it. The signal's strength stays fixed after warm-up."""
        problem = self.problem
        if problem.model.has_single_effects:
            chances = count_priors(problem)[0].probabilities(strength).tolist()
            shares = {"always": problem.priors.always, "common": common_chance(problem, strength)}
            problem.facts["single_effects"] = {"counts": chances} | shares

    def _inflate_noise(self, draws: Draw) -> None:
        """Set the extra noise of subjects with gaps, which stays fixed after warm-up.

        Were it to move with the effects, a wider spread of outcomes among those who missed a
        visit would pass for evidence of an effect.
        """
        problem, model = self.problem, self.problem.model
        posterior = Posterior.of(model, problem.facts, draws)
        extra = posterior.polynomial.gap_variance(problem.modifiers, problem.gaps, problem.moments)
        inflation = 1 + extra / draws["outcome"][..., VARIANCE].mean()
        problem.facts["mean_inflation"] = float(
            np.mean(inflation * sampling_weights(problem.study))
        )
        if isinstance(self.shared, Regressors) and self.shared.response is not None:
            self.shared = prepare_regressors(problem, inflation, "compressed")
            for low_rank in self._low_rank_chains():
                low_rank.observe(self.shared)
        else:
            for chain in self.chains:
                chain.outcome.inflation[:] = inflation

    def _low_rank_chains(self) -> list[LowRankChain]:
        return [chain for chain in self.chains if isinstance(chain, LowRankChain)]

    def diagnose(self, draws: Draw, whole: bool = False) -> Diagnostics:
        """Interactions are most of the work. Unless `whole`, they wait until the rest pass."""
        model, facts, chains = self.problem.model, self.problem.facts, len(self.chains)
        posterior = Posterior.of(model, facts, self._complete(draws))

        def judged(values: Floats) -> Diagnostics:
            return diagnose(values.reshape(chains, len(values) // chains, -1))

        found = judged(reported(posterior, self.monitor, interactions=False)[1])
        wanted = model.interaction_rank and self.monitor != model.DECLARED.main_table
        if wanted and (whole or found.shortfall <= 1):
            products = posterior.products(*posterior.largest_pairs(MONITORED_INTERACTIONS), "sd")
            found = Diagnostics(*np.hstack([found, judged(products)]))
        return found

    def _complete(self, draws: Draw) -> Draw:
        """By name, with what later needs the subjects' covariates, which a fit does not keep."""
        draws = self.chains[0].unpack(draws)
        rng = deepcopy(self.chains[0].rng).spawn(1)[0]
        if has_rough_slopes(self.problem):
            draws = self._with(RoughSlopes, draws, rng)
        if has_small_products(self.problem):
            draws = self._with(SmallProducts, draws, rng)
        if self.problem.layout.family != "binary":
            return draws
        layout, study = self.problem.layout, self.problem.study
        found = baselines(layout, study.table, sampling_weights(study), draws["coefficients"])
        return draws | {"baseline": found}

    def _with(self, kind: type[RoughSlopes | SmallProducts], draws: Draw, rng: Generator) -> Draw:
        """The subjects are read once, for the draws at the first check."""
        problem, intercepts = self.problem, self.chains[0].outcome.intercepts
        polynomial = Posterior.of(problem.model, problem.facts, draws).polynomial
        if kind not in self.additions:
            self.additions[kind] = kind.given(problem, polynomial, intercepts)
        return self.additions[kind].added_to(draws, polynomial, rng)


def _settled_products(draws: Draw) -> Integers:
    """Those that are on in every draw of every chain, and too large to go off later."""
    if "products" not in draws:
        return np.empty(0, int)
    products, sizes = (np.concatenate(draws[name]) for name in ("products", "product_sizes"))
    first = np.setdiff1d(products[0].astype(int), OFF)
    held = products == first[:, None, None]
    always, totals = held.any(axis=2).all(axis=1), (sizes * held).sum(axis=2)
    large = np.abs(totals.mean(axis=1)) > SETTLED_SDS * totals.std(axis=1)
    return np.asarray(first[always & large])
