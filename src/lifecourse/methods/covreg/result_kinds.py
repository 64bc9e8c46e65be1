"""The two kinds of result: a posterior, and the likelihood's maximum."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from lifecourse.methods.covreg.parameters import Parameters
from lifecourse.methods.covreg.quantities import (
    Estimator,
    all_values,
    group_names,
    kinds,
    monitored_groups,
    outcome_keys,
)
from lifecourse.methods.covreg.result import CovarianceFit
from lifecourse.methods.covreg.uncertainty import Drawn, Linearised
from lifecourse.numerics.arrays import Floats
from lifecourse.results.sampled import SampledFit
from lifecourse.results.wording import counted

if TYPE_CHECKING:
    import xarray


@dataclass(frozen=True, eq=False, repr=False)
class PosteriorFit(CovarianceFit, SampledFit):
    DIMENSIONS: ClassVar = {
        "coefficients": ("term", "outcome"),
        "loadings": ("covariance_term", "rank", "outcome"),
        "baseline": ("outcome", "outcome_2"),
    }

    @cached_property
    def fitted(self) -> Parameters:
        return Parameters.of(self.draws, len(self.layout.covariance.terms))

    @property
    def estimator(self) -> Estimator:
        return Estimator(self.model.outcomes, self.fitted, Drawn(self.run.chains), self.tails)

    has_density = True

    def monitored(self) -> tuple[list[str], Floats]:
        groups = monitored_groups(self.population, len(self.model.outcomes))
        values = np.concatenate([*all_values(self.fitted, groups.profiles)])
        return self.estimator.all_names(groups), self.by_chain(values.T)

    def labelled_draws(self) -> dict[str, "xarray.DataArray"]:
        groups, quantities = monitored_groups(self.population, len(self.model.outcomes)), {}
        for kind in kinds(self.model.outcomes):
            values = np.concatenate([*self.estimator.values(kind, groups.profiles)])
            names = [", ".join(row) for row in outcome_keys(kind, self.model.outcomes).to_numpy()]
            axes = {"group": group_names(groups)}
            axes["pair" if kind == "correlations" else "outcome"] = names
            quantities[kind] = np.moveaxis(values, 2, 0), axes
        return self.label_axes(quantities)


@dataclass(frozen=True, eq=False, repr=False)
class LikelihoodFit(CovarianceFit):
    @cached_property
    def estimator(self) -> Estimator:
        errors = Linearised(self.arrays["errors"])
        return Estimator(self.model.outcomes, self._sets, errors, self.tails)

    @cached_property
    def _sets(self) -> Parameters:
        return Parameters.of(self.arrays, len(self.layout.covariance.terms))

    @cached_property
    def fitted(self) -> Parameters:
        return self._sets.take(slice(1))

    @property
    def converged(self) -> bool:
        return bool(self.facts["bounded"] and self.facts["agreeing"] > 1)

    def verdict(self) -> str:
        facts = self.facts
        figures = (
            f"log likelihood {facts['log_likelihood']:.2f}, reached by {facts['agreeing']} of "
            f"{facts['searches']} searches from {counted(facts['starts'], 'start')}"
        )
        if self.converged:
            return f"Converged ({figures})."
        reason = "A higher maximum may exist"
        if not facts["bounded"]:
            reason = "The likelihood grows without limit as a small group's covariance collapses"
        return (
            f"NOT CONVERGED ({figures}). {reason}, so do not report these estimates. Use "
            "method='bayes', or simplify the model."
        )
