"""The share of data sets with a finding when no exposure is associated with the outcome."""

from common import parser
from wqs_scenarios import FORMULA, Scenario, mean_scores

import lifecourse as lc

PERMUTATIONS = 19  # the fewest that allow a test at 5%; its validity does not depend on them
SHARED = {
    "correlated": Scenario(),
    "strong confounding": Scenario(confounding=0.7),
    "80% non-detects": Scenario(floor=0.8),
    "two detection limits": Scenario(batches=True),
    "exposures correlated at 0.9": Scenario(correlation=0.9),
    "skewed outcome": Scenario(outcome="skewed"),
    "binary outcome, confounded": Scenario(outcome="binary", confounding=0.7),
    "variance rises with x1": Scenario(outcome="unequal"),
}
OVER_TIME = SHARED | {
    "independent over time": Scenario(autocorrelated=False),
    "irregular times": Scenario(visits="irregular"),
    "two detection limits, binned": Scenario(batches=True, visits="irregular"),
    "dropout by outcome": Scenario(visits="dropout"),
}
SUBSETS = {"ensemble": "subsets", "resamples": 20}
SCENARIOS = {
    "WQS": SHARED
    | {
        "overdispersed counts": Scenario(outcome="count", options={"family": "count"}),
        "case weights": Scenario(options={"case_weights": "weight"}),
        "subsets, 50 exposures, 40 subjects": Scenario(40, 50, options=SUBSETS),
        "one holdout": Scenario(options={"holdout": 0.6}),
        "5 holdouts": Scenario(options={"holdout": 0.6, "splits": 5, "resamples": 20}),
    },
    "ReverseDLM": OVER_TIME,
    "LaggedWQS": OVER_TIME
    | {"subsets, 36 exposures, 30 subjects": Scenario(30, 36, options=SUBSETS)},
    "WQS.published": {"no holdout": Scenario(options={"holdout": 0})},
    "ReverseDLM.published": {"correlated": Scenario()},
    "LaggedWQS.published": {"correlated": Scenario()},
}


def has_finding(fit):
    if "mixture_effect" in fit.table_names():
        return {"any": (fit.mixture_effect()["p_value"] <= 0.05).any()}
    return {"any": len(fit.windows()) > 0}


def share_with_findings(name, label, scenario, count):
    kind, _, published = name.partition(".")
    build, options = getattr(lc, kind), dict(scenario.options)
    if published:
        build = build.published
    elif "holdout" not in options:
        options["permutations"] = PERMUTATIONS
    names, make = ([scenario.names], scenario.table) if kind == "WQS" else ([], scenario.cohort)
    model = build(FORMULA, *names, **options)
    return mean_scores(model, name + label, count, make, has_finding)["any"]


if __name__ == "__main__":
    command = parser(__doc__, shared=False)
    command.add_argument("--replicates", type=int, default=200)
    command.add_argument("--models", nargs="+", choices=SCENARIOS, default=SCENARIOS)
    command.add_argument("--only", default="", help="scenarios whose names hold this text")
    arguments = command.parse_args()
    for name in arguments.models:
        for label, scenario in SCENARIOS[name].items():
            if arguments.only in label:
                share = share_with_findings(name, label, scenario, arguments.replicates)
                print(f"{name}, {label}: {share:.2%}", flush=True)
