"""From a model and its data to a fit."""

import numpy as np

from lifecourse.data.cohort import Cohort
from lifecourse.data.table import Table
from lifecourse.methods.bkmr.kernels.covariance import FLOOR, surfaces
from lifecourse.methods.bkmr.model import BKMR
from lifecourse.methods.bkmr.posterior import Posterior
from lifecourse.methods.bkmr.priors import Choices
from lifecourse.methods.bkmr.problem import Problem, build_problem
from lifecourse.methods.bkmr.result import KernelFit
from lifecourse.methods.bkmr.sampler import KernelSampler
from lifecourse.numerics.arrays import Floats
from lifecourse.regression.augmentation import COUNT, DISPERSION, GAUSSIAN, Outcome, whiten
from lifecourse.regression.proportionality import check_hazards
from lifecourse.sampling.diagnostics import Diagnostics, diagnose
from lifecourse.sampling.runner import Draw, sample
from lifecourse.settings import Settings

MEAN_OF = 100  # draws of the surface, for the check of proportional hazards


def fit_model(model: BKMR, data: Table | Cohort, settings: Settings) -> KernelFit:
    sampler = ReportingSampler(model, build_problem(model, data), settings.monitor)
    draws, run, diagnostics = sample(sampler, settings)
    posterior, basis = sampler.posterior(draws), sampler.tuning.basis
    facts = sampler.problem.facts | {
        "priors": sampler.choices.to_json(),
        "pivots": basis.subjects.size,
        "pivot_error": sampler.error(draws),
        "proportionality": _hazards(sampler.problem, posterior),
    }
    sampled = posterior.by_chain, run, diagnostics
    return KernelFit.finish(model, facts, sampled, {"knots": posterior.knots})


class ReportingSampler(KernelSampler):
    def __init__(self, model: BKMR, problem: Problem, monitor: str | None) -> None:
        pivots = None if isinstance(model.pivots, str) else model.pivots
        super().__init__(problem.regression, problem.outcome, pivots)
        self.model, self.problem, self.monitor = model, problem, monitor
        self.choices = Choices.from_json(problem.facts["priors"])

    def adapt(self, draws: Draw) -> None:
        """Narrow the slopes' prior, if clusters, covariates or exposures leave little noise."""
        outcome, before = self.typical(draws), self.choices.slope
        if before and outcome.family in (GAUSSIAN, COUNT):  # the others' noise is fixed
            self.choices = self.choices.narrowed(self._error(outcome) / self.problem.spread)
            ratio = (self.choices.slope or before) / before
            self.regression.priors.centres[-1] += np.log(ratio)
            for shapes in (draws["shape"], *(chain.shape for chain in self.chains)):
                shapes[..., FLOOR] *= ratio**2
        super().adapt(draws)

    def _error(self, outcome: Outcome) -> float:
        """The standard error of the slope on a typical exposure alone."""
        if outcome.family == COUNT:  # whose working weights overstate its information
            variances = np.exp(-outcome.offset) + outcome.parameters[DISPERSION]
            outcome = outcome._replace(weights=outcome.case_weights / variances)
        rows = self.regression.points[: len(self.problem.layout.cells)].copy()
        whiten(outcome, rows)
        return float((rows**2).sum() / len(rows)) ** -0.5

    def diagnose(self, draws: Draw) -> Diagnostics:
        values = self.posterior(draws).reported(self.monitor)[1]
        return diagnose(values.reshape(len(self.chains), -1, values.shape[1]))

    def posterior(self, draws: Draw) -> Posterior:
        """In the units of the outcome and the covariates."""
        facts = self.problem.facts
        shapes, scale = draws["shape"].copy(), facts["outcome_scale"]
        shapes[..., -1] *= scale
        coefficients = scale * draws["coefficients"] @ self.problem.natural
        coefficients[..., 0] += facts["outcome_centre"]
        natural = {
            "shape": shapes,
            "weights": scale * draws["weights"],
            "coefficients": coefficients,
        }
        effects = coefficients + self._held_by_surface(natural["shape"], natural["weights"])
        effects[..., 0] += facts["likelihood"]["centre"]
        natural |= {"covariate_effects": effects, "outcome": draws["outcome"]}
        return Posterior(self.model, facts, natural, self.tuning.knots)

    def _held_by_surface(self, shapes: Floats, weights: Floats) -> Floats:
        """With the exposures at their medians, the surface is part of the intercept, and of each
        modifier's own effect. This is that part, by least squares.
        """
        layout, points = self.problem.layout, self.regression.points
        rounded = np.round(points[layout.modifier_rows] * 16) / 16  # to fewer distinct values
        rounded = np.vstack([np.zeros(points.shape[1]), rounded])
        _, first, profile = np.unique(rounded, axis=1, return_index=True, return_inverse=True)
        medians = layout.at([0.5] * first.size)
        profiles = layout.standardised(medians, points[layout.modifier_rows, first])
        projection = [
            np.bincount(profile, row) for row in np.linalg.pinv(self.problem.frame.covariates)
        ]
        chains = zip(shapes, weights, strict=True)
        heights = np.array([surfaces(*each, self.tuning.knots, profiles) for each in chains])
        return heights @ np.transpose(projection)


def _hazards(problem: Problem, posterior: Posterior) -> dict[str, float]:
    """The surface is tested as a whole."""
    if not problem.frame.response.follow_up:
        return {}
    shapes, weights = posterior.draws["shape"], posterior.draws["weights"]
    some = np.linspace(0, len(shapes) - 1, MEAN_OF).astype(int)
    heights = surfaces(shapes[some], weights[some], posterior.knots, problem.regression.points)
    return check_hazards(problem.frame, heights.mean(axis=0)[:, None], ["the exposures"])
