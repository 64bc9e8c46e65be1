"""Generators of data with known truth."""

from lifecourse.methods.lowfr.simulate import Simulation, birth_cohort, lowfr_scenario
from lifecourse.methods.wqs.simulate import lagged_mixture, mixture

__all__ = ["Simulation", "birth_cohort", "lagged_mixture", "lowfr_scenario", "mixture"]
