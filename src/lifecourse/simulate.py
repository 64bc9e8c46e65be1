"""Generators of data with known truth."""

from lifecourse.data.planned import planned_study
from lifecourse.methods.basofr.simulate import exposure_histories
from lifecourse.methods.covreg.simulate import heterogeneous_groups
from lifecourse.methods.latent.simulate import families
from lifecourse.methods.lowfr.simulate import Simulation, birth_cohort, lowfr_scenario
from lifecourse.methods.wqs.simulate import lagged_mixture, mixture

__all__ = [
    "Simulation",
    "birth_cohort",
    "exposure_histories",
    "families",
    "heterogeneous_groups",
    "lagged_mixture",
    "lowfr_scenario",
    "mixture",
    "planned_study",
]
