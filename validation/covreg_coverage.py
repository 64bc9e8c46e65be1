"""How often 95% intervals hold the truth, and reference ranges new people, in simulated surveys."""

import pandas as pd
from common import covers, parser

import lifecourse as lc

OUTCOMES, FORMULA = ["log(acr)", "dbp", "log(glucose)"], "sex + age_group + region"
SCENARIOS = {
    "rank 1": {"subjects": 1_500, "rank": 1},
    "rank 2, 15% missing": {"subjects": 1_500, "rank": 2, "missing": 0.15},
    "rank 1, 400 people": {"subjects": 400, "rank": 1},
}


def score(scenario, method, seed):
    settings = SCENARIOS[scenario]
    simulated = lc.simulate.heterogeneous_groups(**settings, seed=seed)
    model = lc.CovarianceRegression(OUTCOMES, FORMULA, rank=settings["rank"], method=method)
    short = {"chains": 2, "draws": 150, "tune": 40} if method == "bayes" else {}
    fit = model.fit(simulated.data, seed=seed, cores=1, progress=False, **short)
    row = {"scenario": scenario, "method": method, "modes": fit.facts["modes"] > 1}
    for name, truth in simulated.truth.items():
        table = fit.table(name).merge(truth)
        row[name] = covers(table, table["truth"]).mean()
    new = lc.simulate.heterogeneous_groups(1_000, rank=settings["rank"], seed=10**6 + seed).table
    return row | {"ranges": (fit.percentiles(new)["position"] == "within").mean()}


if __name__ == "__main__":
    command = parser(__doc__, shared=False)
    command.add_argument("--replicates", type=int, default=30)
    replicates = range(command.parse_args().replicates)
    for scenario in SCENARIOS:
        for method in ("bayes", "ml"):
            scores = pd.DataFrame(score(scenario, method, seed) for seed in replicates).iloc[:, 2:]
            shares = (
                f"{name} {each.mean():.3f} ({each.sem():.3f})" for name, each in scores.items()
            )
            print(f"{scenario}, {method}:", ", ".join(shares), flush=True)
