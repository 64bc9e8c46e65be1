"""Whether estimates vary between independent seeds as much as their ESS says that they will.

The ratio is the SD of an estimate over seeds, over the sd / sqrt(ess) that its table implies. It is
pooled over the table's rows, and over the tenth of them that mix most slowly.
"""

import numpy as np
from common import SHORT, authors_replicate, parser, run_all
from latent_common import REFERENCE

import lifecourse as lc


def cases(shared):
    """Each one's model, data and tables."""
    scenario, births = authors_replicate(shared, 1, 0).cohort, lc.simulate.birth_cohort(seed=3)
    curve = lc.Cohort.from_wide(shared / "reference/basofr/curve.csv.gz", "x_{time}")
    fev = lc.read_table(shared / "data/fev/fev.csv")
    family = lc.read_table(shared / "reference/latent/family.csv.gz")
    ages = ["fev", "height"], "age + I(age^2) + I(age^3)"
    ranked = {"covariance": "sqrt(age) + age", "rank": 2}
    effects, moments = ["main_effects", "interactions"], ["means", "variances", "correlations"]
    return {
        "LowFR": (lc.LowFR("y ~ 1"), scenario, effects),
        "LowFR, gaps": (lc.LowFR("glucose ~ sex + age"), births.cohort, effects),
        "LowFR.published": (lc.LowFR.published("y ~ 1", standardize=False), scenario, effects),
        "QuadraticRegression": (lc.QuadraticRegression("y ~ 1"), scenario, effects),
        "BASOFR": (lc.BASOFR("y ~ 1"), curve, ["curve"]),
        "CovarianceRegression": (lc.CovarianceRegression(*ages, **ranked), fev, moments),
        "The same, tempered": (
            lc.CovarianceRegression(*ages, **ranked, tempering="always"),
            fev,
            moments,
        ),
        "LatentTrait": (
            REFERENCE,
            family,
            ["latent_effects", "loadings", "direct_effects", "variance_components"],
        ),
    }


def estimates(model, data, tables, converged, seed):
    fit = model.fit(data, seed=seed, **({"cores": 1, "progress": False} if converged else SHORT))
    rows = np.vstack([fit.table(name)[["estimate", "sd", "ess"]] for name in tables])
    return {"rows": rows, "converged": fit.converged}


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--seeds", type=int, default=40)
    options.add_argument("--models", nargs="+", help="by default, all")
    options.add_argument("--converged", action="store_true", help="default fits, not short ones")
    arguments = options.parse_args()
    for name, case in cases(arguments.shared).items():
        if arguments.models and name not in arguments.models:
            continue
        tasks = [(*case, arguments.converged, seed) for seed in range(arguments.seeds)]
        runs = run_all(estimates, tasks)
        estimate, sd, ess = np.stack(runs["rows"]).transpose(2, 0, 1)
        squares = estimate.var(axis=0, ddof=1) / (sd**2 / ess).mean(axis=0)
        slowest = np.argsort(ess.mean(axis=0))[: max(1, squares.size // 10)]
        pooled = (np.sqrt(each.mean()) for each in (squares, squares[slowest]))
        cells = name, squares.size, *pooled, runs["converged"].sum()
        print("| {} | {} | {:.2f} | {:.2f} | {} converged".format(*cells), flush=True)
