from dataclasses import replace

import numpy as np
import pytest
from joint_distribution import CASES, TIGHT, z_scores

RUNS = 600
LIMIT = 4.3  # among some 2,000 statistics in all, chance exceeds this about 1 time in 30


@pytest.mark.parametrize("case", CASES)
def test_sampler_keeps_the_joint_distribution(case):
    if np.abs(z_scores(case, RUNS)).max() >= LIMIT:  # a fault's z would double, and chance's not
        assert np.abs(z_scores(case, 4 * RUNS, seed=1)).max() < LIMIT


@pytest.mark.parametrize(
    ("case", "fault"),
    [
        ("conditional", {"unique": (5.0, 2.0)}),
        ("conditional", {"mains": TIGHT.mains._replace(weak=(4.0, 2.0))}),
        ("conditional", {"products": TIGHT.products._replace(weak=(3.5, 2.0))}),
        ("conditional", {"small_scales": (0.1, 0.6)}),
        ("latent", {"loading_variance": 1.0}),
        ("latent", {"outcome": TIGHT.outcome._replace(variance_shape=6.0)}),
        ("correlated", {"correlated_variance": (5.0, 0.5)}),
    ],
)
def test_one_broken_conditional_is_caught(case, fault):
    assert np.abs(z_scores(case, RUNS, sampler_priors=replace(TIGHT, **fault))).max() > LIMIT
