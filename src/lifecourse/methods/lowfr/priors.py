"""Every prior constant. Normal priors are given by variance, gamma priors by shape and rate."""

from dataclasses import dataclass, field

from lifecourse.sampling.outcome import OutcomePriors


@dataclass(frozen=True)
class Priors:
    loading_variance: float = 10.0
    coefficient_variance: float = 10.0
    unique: tuple[float, float] = (1.0, 1.0)  # inverse-gamma
    local_freedom: float = 3.0  # the same as gamma(1.5, 1.5) local precisions
    shape: tuple[float, float] = (2.0, 1.0)  # of the multipliers' gamma shapes
    direct_probability: float = 0.5
    direct_freedom: float = 2.0
    direct_main_scale: float = 0.12  # outcome SDs per exposure SD
    direct_product_scale: float = 0.02
    direct_timing_sd: float = 0.5  # relative to an equal weight
    correlated_variance: tuple[float, float] = (1.0, 1.0)  # inverse-gamma
    horseshoe_scale: float = 1.0
    outcome: OutcomePriors = field(default_factory=OutcomePriors)
