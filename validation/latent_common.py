"""The models that the latent trait's studies and benchmarks share."""

from dataclasses import replace

from common import parser

import lifecourse as lc

BRIEF = {"chains": 1, "draws": 100, "tune": 60, "top": 0, "cores": 1, "progress": False}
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


def study_arguments(about, studies):
    """The study asked for, and its seeds."""
    options = parser(about, shared=False)
    options.add_argument("study", choices=studies)
    options.add_argument("replicates", type=int)
    options.add_argument("--first", type=int, default=0, help="the first seed")
    arguments = options.parse_args()
    return arguments.study, range(arguments.first, arguments.first + arguments.replicates)
