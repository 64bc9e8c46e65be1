"""Agreement with gWQS, and the commands on public data sets."""

import tempfile
from pathlib import Path

import pandas as pd
from common import parser

import lifecourse as lc
from lifecourse.cli.main import main

GWQS = {"gaussian": ("yLBX", 1.0642), "binary": ("ybinLBX", 1.4538)}  # version 3.0.5's b1


def against_gwqs(shared):
    table = pd.read_csv(shared / "data/gwqs_sim/gwqs_sim.csv")
    for family, (outcome, slope) in GWQS.items():
        theirs = pd.read_csv(shared / f"reference/wqs/gwqs_{family}_weights.csv", index_col=0)
        model = lc.WQS.published(f"{outcome} ~ 1", list(table)[:34], quantiles=10, holdout=0)
        fits = [model.fit(table, seed=seed, progress=False) for seed in range(10)]
        slopes = pd.concat([fit.mixture_effect()["estimate"] for fit in fits])
        weights = pd.concat(
            [fit.weights().set_index("exposure")["estimate"] for fit in fits], axis=1
        )
        gap = weights.sub(theirs["mean_weight"], axis=0).abs().max(axis=None)
        print(
            f"{family}, 10 seeds: b1 {slopes.min():.4f} to {slopes.max():.4f}, within "
            f"{(slopes / slope - 1).abs().max():.2%}; weights within {gap:.4f}"
        )


def commands(shared):
    def data(name):
        return shared / f"data/{name}/{name}.csv"

    pollutants = [name for name in pd.read_csv(data("nhanes_pops")) if name.endswith("LA")]
    cells = "LBXWBCSI + LBXLYPCT + LBXMOPCT + LBXNEPCT + LBXEOPCT + LBXBAPCT"
    people = "age_cent + age_sq + male + factor(race_cat) + factor(edu_cat) + factor(bmi_cat3)"
    telomeres = f"log(TELOMEAN) ~ {cells} + {people} + ln_lbxcot"
    metals = "Cadmium,Mercury,Arsenic,Lead,Manganese"
    lagged = (
        data("lwqs_sim"),
        "out ~ sex",
        "pred1,pred2,pred3,pred4,pred5",
        "--id=ID",
        "--time=time",
    )
    elements = ",".join(f"x{j + 1}" for j in range(15))
    null = shared / "reference/wqs/null_cohort.csv.gz", "y ~ sex + iq + ses", elements
    null += "--id=id", "--time=time"
    return {
        "nhanes_pops": ("wqs", data("nhanes_pops"), telomeres, ",".join(pollutants)),
        "child_metals_iq": ("wqs", data("child_metals_iq"), "QI ~ age + Sex", metals),
        "lwqs_sim": ("lagged-wqs", *lagged),
        "lwqs_sim_reverse": ("reverse-dlm", *lagged),
        "null_cohort": ("lagged-wqs", *null),
        "null_cohort_reverse": ("reverse-dlm", *null),
        "null_cohort_published": ("lagged-wqs", *null, "--published", "--direction=positive"),
    }


if __name__ == "__main__":
    command = parser(__doc__)
    command.add_argument("--out", type=Path, help="keep the commands' results in this folder")
    arguments = command.parse_args()
    against_gwqs(arguments.shared)
    with tempfile.TemporaryDirectory() as scratch:
        for name, (verb, path, formula, exposures, *more) in commands(arguments.shared).items():
            print(f"\n== {name}")
            words = [verb, str(path), "--formula", formula, "--exposures", exposures, *more]
            out = Path(arguments.out or scratch, name)
            assert main([*words, "--seed=1", "--cores=1", "--no-progress", f"--out={out}"]) == 0
