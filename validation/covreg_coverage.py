"""How often 95% intervals hold the truth, and reference ranges new people, in simulated surveys."""

from functools import partial

from common import covers, parser, study

import lifecourse as lc

OUTCOMES, FORMULA = ["log(acr)", "dbp", "log(glucose)"], "sex + age_group + region"


def score(rank, fit, simulated):
    row = {"modes": fit.facts["modes"] > 1}
    for name, truth in simulated.truth.items():
        table = fit.table(name).merge(truth)
        row[name] = covers(table, table["truth"]).mean()
    new = lc.simulate.heterogeneous_groups(1_000, rank=rank, seed=10**6 + fit.seed).table
    return row | {"ranges": (fit.percentiles(new)["position"] == "within").mean()}


if __name__ == "__main__":
    command = parser(__doc__, shared=False)
    command.add_argument("--replicates", type=int, default=150)
    command.add_argument("--method", default="bayes")
    command.add_argument("--subjects", type=int, default=1_500)
    command.add_argument("--rank", type=int, default=1)
    command.add_argument("--missing", type=float, default=0.0)
    settings = vars(command.parse_args())
    method, replicates = settings.pop("method"), settings.pop("replicates")
    model = lc.CovarianceRegression(
        OUTCOMES, FORMULA, rank=settings["rank"], method=method, robust=False
    )
    simulate = partial(lc.simulate.heterogeneous_groups, **settings)
    short = {"chains": 2, "draws": 150, "tune": 40} if method == "bayes" else {}
    scores = study(model, simulate, range(replicates), partial(score, model.rank), **short)
    print(scores.drop(columns=["model", "seed"]).agg(["mean", "sem"]).round(3))
