"""From a model and a table to a fit."""

from typing import Any

from numpy.random import Generator, default_rng

from lifecourse.data.table import Table
from lifecourse.errors import InputError
from lifecourse.methods.latent.adequacy import compare_correlations
from lifecourse.methods.latent.chain import LatentChain
from lifecourse.methods.latent.limits import check_variants
from lifecourse.methods.latent.model import VARIANT_SCALE, LatentTrait
from lifecourse.methods.latent.panel import build_panel, build_priors, with_cluster_noise
from lifecourse.methods.latent.posterior import REPORTED, Posterior, orient
from lifecourse.methods.latent.priors import KINDS
from lifecourse.methods.latent.problem import Problem, build_problem
from lifecourse.methods.latent.result import LatentFit
from lifecourse.model import Settings
from lifecourse.sampling.diagnostics import Diagnostics, diagnose
from lifecourse.sampling.runner import Draw, Run, sample


def fit_model(model: LatentTrait, data: Table, settings: Settings) -> LatentFit:
    given = model.variant_inclusion is not None or model.variant_scale != VARIANT_SCALE
    if given and not model.variants:
        raise InputError(
            "variant_inclusion and variant_scale have no effect without variants. Name the "
            "columns of allele counts in variants."
        )
    check_variants(model, data)
    problem = build_problem(model, data, settings.chains)
    return LatentFit.finish(model, *sample_problem(problem, settings))


def sample_problem(
    problem: Problem, settings: Settings
) -> tuple[dict[str, Any], tuple[Draw, Run, Diagnostics]]:
    """The facts and the draws that make a fit."""
    draws, run, diagnostics = sample(LatentSampler(problem, settings.monitor), settings)
    draws, anchor = orient(problem.layout, draws)
    posterior = Posterior.of(problem.layout, draws)
    compared = compare_correlations(posterior, problem.rows, default_rng(run.seed))
    facts = {"anchor": anchor, "correlations": compared.tolist(), "kinds": KINDS.tolist()}
    return problem.facts | facts, (draws, run, diagnostics)


class LatentSampler:
    def __init__(self, problem: Problem, monitor: str | None = None) -> None:
        self.layout, model = problem.layout, problem.layout.model
        self.rows, variances = with_cluster_noise(
            self.layout, problem.rows, problem.widening.direct
        )
        # Latent effects are in the loadings' units, and a model may have none.
        effects = ("latent_effects", "loadings", "phenotype_effects")
        self.watched = effects if monitor == "latent_effects" else REPORTED
        self.panel = build_panel(self.rows, len(model.continuous), model.departures)
        self.priors = build_priors(self.layout, self.rows, variances, problem.widening.latent)

    def start(self, rng: Generator) -> LatentChain:
        return LatentChain(self.rows, self.panel, self.priors, self.layout, rng)

    def adapt(self, draws: Draw) -> None:
        """Chains share nothing: each tunes its own moves."""

    def diagnose(self, draws: Draw) -> Diagnostics:
        values = Posterior.of(self.layout, orient(self.layout, draws)[0]).reported(self.watched)[1]
        return diagnose(values.reshape(*draws["loadings"].shape[:2], -1))
