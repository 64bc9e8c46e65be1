"""From a model and a cohort to a fit."""

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from lifecourse.methods.basofr.chain import FunctionalChain, Working
from lifecourse.methods.basofr.model import BASOFR
from lifecourse.methods.basofr.posterior import Posterior
from lifecourse.methods.basofr.problem import Problem, build_problem
from lifecourse.methods.basofr.result import FunctionalFit
from lifecourse.model import Settings
from lifecourse.numerics.arrays import Floats
from lifecourse.sampling.diagnostics import Diagnostics, diagnose
from lifecourse.sampling.runner import Draw, sample


def fit_model(model: BASOFR, data: object, settings: Settings) -> FunctionalFit:
    sampler = FunctionalSampler(build_problem(model, data), settings.monitor)
    draws, run, diagnostics = sample(sampler, settings)
    arrays = {"predictor_means": sampler.working.means, **sampler.evidence(draws)}
    draws = sampler.working.natural(draws)
    return FunctionalFit.finish(model, sampler.problem.facts(), (draws, run, diagnostics), arrays)


class FunctionalSampler:
    def __init__(self, problem: Problem, monitor: str | None) -> None:
        self.problem, self.monitor = problem, monitor
        layout, study = problem.layout, problem.study
        predictors = layout.predictors(study.table, problem.histories)
        self.working = Working.of(problem.model, layout, predictors, study.outcome)
        self.prior = self.working.curve_prior(layout) if layout.cells else None

    def start(self, rng: Generator) -> FunctionalChain:
        return FunctionalChain(self.working, rng, self.prior)

    def adapt(self, draws: Draw) -> None:
        """Nothing needs tuning."""

    def diagnose(self, draws: Draw) -> Diagnostics:
        posterior = Posterior(self.problem.layout, self.working.natural(draws), self.working.means)
        values = posterior.reported(self.monitor)[1]
        return diagnose(values.reshape(len(draws["working"]), -1, values.shape[1]))

    def evidence(self, draws: Draw) -> dict[str, Floats]:
        """What the decision analysis needs of the subjects: A'A and A'r for each curve.

        A is the doses and r the residuals at the posterior mean; a binary outcome's are those
        of its weighted least-squares approximation. The sparse search lets the covariates'
        effects follow each step function, by projecting them out of A.
        """
        problem, layout, working = self.problem, self.problem.layout, self.working
        fitted = working.rows @ draws["working"].mean(axis=(0, 1))
        residuals = working.outcome_scale * (working.response - fitted)
        roots = np.ones(fitted.size)
        if working.binary:
            risk = expit(fitted).clip(1e-9, 1 - 1e-9)
            roots = np.sqrt(risk * (1 - risk))
            residuals = (working.response - risk) / roots
        projected = len(layout.terms) if problem.model.window_search == "sparse" else 0
        covariates = np.linalg.qr(working.rows[:, :projected] * roots[:, None])[0]
        residuals -= covariates @ (residuals @ covariates)
        places = np.argsort(working.order)
        others, roots = np.column_stack([covariates, residuals])[places], roots[places]

        curves, times = len(layout.curves), len(layout.grid)
        grams, cross = np.zeros((curves, times, times)), np.zeros((curves, times, projected + 1))
        for curve, rows, doses in layout.doses(problem.study.table, problem.histories):
            doses *= roots[rows, None]
            grams[curve] += doses.T @ doses
            cross[curve] += doses.T @ others[rows]
        grams -= cross[..., :-1] @ cross[..., :-1].transpose(0, 2, 1)
        squares = np.array([residuals @ residuals])
        return {"grams": grams, "scores": cross[..., -1], "squares": squares}
