"""LowFR at many times, on three real weekly exposures, of which one has a planted curve."""

import numpy as np
import pandas as pd
from basofr_planted import SHAPES, plant, read_exposures
from common import covers, parser

import lifecourse as lc

EXPOSURES, SHARES = ["pm25", "no2", "temp"], (0.05, 0.2)
MODELS = {"default": lc.LowFR("y ~ 1"), "splines alone": lc.LowFR("y ~ 1", time_splines=6)}


def scores(fit, slopes):
    table = fit.main_effects(per="unit")
    truth = np.concatenate([slopes[name] for name in table["exposure"].unique()])
    covered, peak = np.asarray(covers(table, truth)), abs(truth).max()
    misses = np.maximum(table["lower"] - truth, truth - table["upper"]).clip(lower=0)
    name, curve = next(iter(slopes.items()))
    total = fit.cumulative_effects(per="unit").set_index("exposure").loc[[name]]
    return {
        "with effect": covered[truth != 0].mean(),
        "flagged": 1 - covered[truth == 0].mean(),
        "total": float(covers(total, curve.sum())[0]),
        "error": np.sqrt(np.mean((table["estimate"] - truth) ** 2)) / peak,
        "interval score": np.mean(table["upper"] - table["lower"] + 40 * misses) / peak,
    }


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--replicates", type=int, default=96)
    options.add_argument("--seed", type=int, default=2061)
    arguments = options.parse_args()
    real, rows = read_exposures(arguments.shared), []
    for replicate in range(arguments.replicates):
        rng, shape = np.random.default_rng([arguments.seed, replicate]), list(SHAPES)[replicate % 8]
        exposures = {str(name): real[name] for name in np.roll(EXPOSURES, replicate // 16)}
        cohort, slopes = plant(exposures, shape, SHARES[replicate // 8 % 2], False, rng)
        for name, model in MODELS.items():
            fit = model.fit(cohort, seed=replicate, chains=1, draws=200, progress=False)
            rows.append({"model": name, "shape": shape} | scores(fit, slopes))
    for by in (["model"], ["model", "shape"]):
        print(pd.DataFrame(rows).groupby(by).mean(numeric_only=True).round(3))
