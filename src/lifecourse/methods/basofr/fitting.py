"""From a model and a cohort to a fit."""

import numpy as np
from numpy.random import Generator

from lifecourse.methods.basofr.chain import FunctionalChain
from lifecourse.methods.basofr.evidence import gather_evidence
from lifecourse.methods.basofr.model import BASOFR
from lifecourse.methods.basofr.posterior import Posterior
from lifecourse.methods.basofr.problem import Problem, build_problem
from lifecourse.methods.basofr.result import FunctionalFit
from lifecourse.methods.basofr.working import frame_of_rows, standardise
from lifecourse.regression.predictive import Predictive
from lifecourse.regression.proportionality import check_hazards
from lifecourse.sampling.diagnostics import Diagnostics, diagnose
from lifecourse.sampling.runner import Draw, sample
from lifecourse.settings import Settings


def fit_model(model: BASOFR, data: object, settings: Settings) -> FunctionalFit:
    problem = build_problem(model, data)
    sampler = FunctionalSampler(problem, settings.monitor)
    draws, run, diagnostics = sample(sampler, settings)
    scaling, facts = sampler.scaling, problem.facts() | {"likelihood": sampler.likelihood}
    arrays = gather_evidence(problem, sampler.working, scaling, draws)
    arrays["predictor_means"] = scaling.means
    if problem.study.response.follow_up:
        facts["proportionality"] = sampler.check_hazards(draws)
    return FunctionalFit.finish(model, facts, (scaling.natural(draws), run, diagnostics), arrays)


class FunctionalSampler:
    def __init__(self, problem: Problem, monitor: str | None) -> None:
        self.problem, self.monitor = problem, monitor
        self.working, self.scaling, likelihood = standardise(problem)
        self.likelihood = likelihood.facts()
        self.prior = self.working.curve_prior(problem.layout) if problem.layout.cells else None

    def start(self, rng: Generator) -> FunctionalChain:
        return FunctionalChain(self.working, rng, self.prior)

    def adapt(self, draws: Draw) -> None:
        """Nothing needs tuning."""

    def diagnose(self, draws: Draw) -> Diagnostics:
        problem, draws = self.problem, self.scaling.natural(draws)
        predictive = Predictive.of(self.likelihood, problem.model.plain_formula, draws["outcome"])
        posterior = Posterior(problem.layout, draws, self.scaling.means, predictive)
        values = posterior.reported(self.monitor)[1]
        return diagnose(values.reshape(len(draws["outcome"]), -1, values.shape[1]))

    def check_hazards(self, draws: Draw) -> dict[str, float]:
        """Of each covariate, and of each exposure's whole effect so far at the posterior mean."""
        study, layout, working = self.problem.study, self.problem.layout, self.working
        mean = draws["working"].mean(axis=(0, 1))
        effects = [working.fitted(mean * own) for own in layout.exposure_predictors]
        order = self.scaling.order
        rows = order if working.places is None else order[working.places[0]]
        frame = frame_of_rows(study, working.likelihood, rows)
        return check_hazards(frame, np.column_stack(effects), layout.exposures)
