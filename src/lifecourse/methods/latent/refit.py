"""The full model for one of a scan's variants."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lifecourse.data.table import Table
from lifecourse.methods.latent import evidence
from lifecourse.methods.latent.fitting import sample_problem
from lifecourse.methods.latent.model import LatentTrait
from lifecourse.methods.latent.posterior import Posterior
from lifecourse.methods.latent.problem import Problem, build_problem
from lifecourse.model import Settings
from lifecourse.numerics.arrays import Floats, Integers

MIN_RELATED = 0.02  # the share of subjects who join a relative's group, for it to matter


class Refit(NamedTuple):
    """Given that the variant has an effect. Any prior probability of that can be applied later."""

    effect: Floats  # chains by draws
    phenotype_effects: Floats  # chains by draws by phenotypes
    log_bayes_factor: float
    shared: float  # see `evidence.reach`
    alone: list[float] | None
    converged: bool


@dataclass(frozen=True)
class FullModel:
    """All of a refit but its variant."""

    model: LatentTrait
    table: Table
    subject_of_row: Integers
    strength: float | None  # of the scan's loadings, if the clusters are not the scan's

    @classmethod
    def of(
        cls, problem: Problem, anchor: str | None, posterior: Posterior, groups: list[Integers]
    ) -> "FullModel":
        """If the scan had no clusters, its groups of relatives take their place."""
        model, table = replace(problem.layout.model, anchor=anchor), problem.table
        sizes = [each.shape[1] for each in groups for _ in each]
        if model.cluster or not 1 < len(sizes) <= (1 - MIN_RELATED) * sum(sizes):
            return cls(model, table, problem.subject_of_row, None)
        labels = np.arange(len(sizes)).repeat(sizes)[np.argsort(np.concatenate(groups, None))]
        table, name = _with_column(table, "relatives", labels[problem.subject_of_row])
        strength = float(np.linalg.norm(posterior.parameters.loadings, axis=1).mean())
        return cls(replace(model, cluster=name), table, problem.subject_of_row, strength)

    def refit(self, dosages: Floats, settings: Settings) -> Refit:
        """`dosages` has an entry per subject."""
        table, name = _with_column(self.table, "the variant", dosages[self.subject_of_row])
        model = replace(self.model, variants=[name], variant_inclusion=1.0)
        problem = build_problem(model, table, settings.chains)
        settings = replace(settings, monitor="latent_effects")
        draws, _, diagnostics = sample_problem(problem, settings)[1]
        posterior = Posterior.of(problem.layout, draws)
        place = problem.layout.latent_names.index(name)
        effect, (shared, alone) = draws["effects"][..., place], evidence.reach(posterior, name)
        if self.strength:  # clusters take a share of the trait's noise, which is its unit
            effect = effect * np.linalg.norm(draws["loadings"], axis=2) / self.strength
        return Refit(
            effect,
            posterior.totals()[..., place].reshape(draws["loadings"].shape),
            float(evidence.weigh(posterior.effect_evidence[:, place], 1.0)[0]),
            shared,
            None if alone is None else alone.tolist(),
            diagnostics.shortfall <= 1,
        )


def _with_column(table: Table, name: str, values: Floats | Integers) -> tuple[Table, str]:
    while name in table.names:
        name += "_"
    return replace(table, frame=table.frame.assign(**{name: values})), name
