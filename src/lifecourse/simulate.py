"""Generators of data with known truth."""

from lifecourse.methods.covreg.simulate import heterogeneous_groups
from lifecourse.methods.lowfr.simulate import Simulation, birth_cohort, lowfr_scenario

__all__ = ["Simulation", "birth_cohort", "heterogeneous_groups", "lowfr_scenario"]
