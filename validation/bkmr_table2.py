"""BKMR and grouped BKMR in the LowFR paper's Table 2, beside LowFR, on the authors' replicates.

A surface has no coefficients, so each is the difference that would give it were the surface
quadratic: between exposures at -1 and +1, with the rest at zero.
"""

import numpy as np
import pandas as pd
import table2
from common import authors_replicate, covers, parser

import lifecourse as lc
from lifecourse.results.estimates import describe

BRIEF = {"chains": 1, "draws": 200, "tune": 60, "cores": 1, "progress": False}
# Each model, and whether it takes the cohort, in which an exposure's times are a group.
MODELS = {
    "BKMR": (lc.BKMR, False),
    "grouped BKMR": (lc.BKMR, True),
    "BKMR.published": (lc.BKMR.published, False),
    "grouped BKMR.published": (lc.BKMR.published, True),
}


def score(fit, simulation):
    posterior, (exposures, times) = fit.posterior, simulation.alpha.shape
    cells = np.eye(exposures * times)
    first, second = np.triu_indices(len(cells))

    def heights(values):
        return posterior.surface(posterior.layout.standardised(values))

    wholes, one, other = np.kron(np.eye(exposures), np.ones(times)), cells[first], cells[second]
    same = first == second
    one, other = (each / (1 + same[:, None]) for each in (one, other))
    products = sum(a * b * heights(a * one + b * other) for a in (-1, 1) for b in (-1, 1))
    scored = {
        "main": ((heights(cells) - heights(-cells)) / 2, simulation.alpha.ravel()),
        "int": (products / np.where(same, 2, 4), simulation.gamma[first, second] * (2 - same)),
        "cumulative": (heights(wholes) - heights(-wholes), 2 * simulation.alpha.sum(axis=1)),
    }
    row = {}
    for kind, (draws, truth) in scored.items():
        table = describe(draws, 0.95)
        row[f"{kind}_mse"] = ((table["estimate"] - truth) ** 2).mean()
        row[f"{kind}_coverage"] = covers(table, truth).mean()
    return row


def main():
    options = parser(__doc__)
    options.add_argument("--replicates", type=int, default=30, help="of each scenario")
    options.add_argument("--models", nargs="+", default=list(MODELS), choices=MODELS)
    arguments, rows = options.parse_args(), []
    for replicate in range(arguments.replicates):
        for scenario in (1, 2, 3):
            simulation = authors_replicate(arguments.shared, scenario, replicate)
            keys, columns = {"scenario": scenario}, list(simulation.table.filter(regex="_t"))
            for name in arguments.models:
                make, grouped = MODELS[name]
                data = simulation.cohort if grouped else simulation.table
                fit = make("y ~ 1", () if grouped else columns).fit(data, seed=replicate, **BRIEF)
                rows.append(keys | {"model": name} | score(fit, simulation))
            fit = lc.LowFR("y ~ 1").fit(simulation.cohort, seed=replicate, **BRIEF)
            rows.append(keys | {"model": "LowFR"} | table2.score(fit, simulation))
        means = (
            pd.DataFrame(rows, columns=rows[0]).groupby(["scenario", "model"], sort=False).mean()
        )
        print(
            f"\nAfter {replicate + 1} replicates\n{means.to_string(float_format='{:.3g}'.format)}",
            flush=True,
        )


if __name__ == "__main__":
    main()
