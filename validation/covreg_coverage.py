"""How often 95% intervals hold the truth, and reference ranges new people, in simulated surveys."""

import pandas as pd
from common import covers, parser

import lifecourse as lc

OUTCOMES, FORMULA = ["log(acr)", "dbp", "log(glucose)"], "sex + age_group + region"


def score(settings, method, seed):
    simulated = lc.simulate.heterogeneous_groups(**settings, seed=seed)
    model = lc.CovarianceRegression(OUTCOMES, FORMULA, rank=settings["rank"], method=method)
    short = {"chains": 2, "draws": 150, "tune": 40} if method == "bayes" else {}
    fit = model.fit(simulated.data, seed=seed, cores=1, progress=False, **short)
    row = {"modes": fit.facts["modes"] > 1}
    for name, truth in simulated.truth.items():
        table = fit.table(name).merge(truth)
        row[name] = covers(table, table["truth"]).mean()
    new = lc.simulate.heterogeneous_groups(1_000, rank=settings["rank"], seed=10**6 + seed).table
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
    scores = pd.DataFrame(score(settings, method, seed) for seed in range(replicates))
    print(scores.agg(["mean", "sem"]).round(3))
