"""The models that the latent trait's studies and benchmarks share."""

from dataclasses import replace

import lifecourse as lc

REFERENCE = lc.LatentTrait(
    continuous=["y1", "y2", "y3"],
    binary=["b1", "b2"],
    latent="snp + age",
    direct="sex",
    subject="id",
    cluster="family",
)
FAMILIES = replace(
    REFERENCE, continuous=["glucose", "sbp", "hdl"], binary=["fatty_liver", "retinopathy"]
)
# Each one's changes to the simulator's arguments, and to the model.
SCENARIOS = {
    "mixed, 3 visits, 10% missing": ({"visits": 3, "missing": 0.1}, {}),
    "random slopes": ({"slope_sd": 0.06}, {"subject_slopes": "age"}),
    "one visit": ({"visits": 1}, {}),
    "binary only": ({}, {"continuous": []}),
}
