"""The full model for one of a scan's variants."""

from dataclasses import replace
from typing import NamedTuple

from lifecourse.data.table import Table
from lifecourse.methods.latent import evidence
from lifecourse.methods.latent.fitting import sample_problem
from lifecourse.methods.latent.model import LatentTrait
from lifecourse.methods.latent.posterior import Posterior
from lifecourse.methods.latent.problem import pose
from lifecourse.model import Settings
from lifecourse.numerics.arrays import Floats


class Refit(NamedTuple):
    """Given that the variant has an effect. Any prior probability of that can be applied later."""

    effect: Floats  # chains by draws
    phenotype_effects: Floats  # chains by draws by phenotypes
    log_bayes_factor: float
    shared: float  # see `evidence.reach`
    alone: list[float] | None
    converged: bool


def refit(model: LatentTrait, table: Table, dosages: Floats, settings: Settings) -> Refit:
    """`dosages` has an entry per row of `table`."""
    name = "the variant"
    while name in table.names:
        name += "_"
    table = replace(table, frame=table.frame.assign(**{name: dosages}))
    problem = pose(replace(model, variants=[name], variant_inclusion=1.0), table, settings.chains)
    _, (draws, _, diagnostics) = sample_problem(
        problem, replace(settings, monitor="latent_effects")
    )
    posterior, place = Posterior.of(problem.layout, draws), problem.layout.latent_names.index(name)
    shared, alone = evidence.reach(posterior, name)
    return Refit(
        draws["effects"][..., place],
        posterior.totals()[..., place].reshape(draws["loadings"].shape),
        float(evidence.weigh(posterior.effect_evidence[:, place], 1.0)[0]),
        shared,
        None if alone is None else alone.tolist(),
        diagnostics.shortfall <= 1,
    )
