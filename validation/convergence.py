"""Whether the default LowFR converges where its factor model has little to hold on to."""

import time

import numpy as np
import pandas as pd
from common import PATTERN, parser
from scipy.special import expit

import lifecourse as lc

# Subjects, exposures, their loadings on the factors, the first one's slope, and what else is hard.
CASES = {
    "independent, small": (120, 3, [], 0.3, ""),
    "independent": (1_000, 8, [], 0.3, ""),
    "nearly independent": (1_000, 8, [0.3], 0.3, ""),
    "no signal": (400, 10, [0.8, 0.6], 0.0, ""),
    "one factor": (400, 6, [1.5], 0.2, ""),
    "5,000 in clusters": (5_000, 6, [0.3], 0.1, "clusters"),
    "3,400 binary, with missed visits": (3_400, 8, [0.8, 0.6], 0.15, "binary"),
}


def cohort(rng, subjects, size, loadings, slope, twist):
    def persistent(count):
        return rng.normal(size=(subjects, count, 1)) + rng.normal(size=(subjects, count, 3))

    loadings = np.array(loadings) * rng.uniform(0.5, 1.2, (size, len(loadings)))
    loadings[size // 2 :, 1:] *= -1
    x = loadings @ persistent(loadings.shape[1]) + persistent(size)
    x /= x.std(axis=0)
    site = rng.integers(50, size=subjects)
    y = slope * x[:, 0].sum(axis=1) + (twist == "clusters") * rng.normal(size=50)[site]
    if twist == "binary":
        y = 1.0 * (rng.random(subjects) < expit(y - 1.5))
        missed = rng.random((subjects, 1, 3)) < 0.25
        x = np.where(missed & ~missed.all(axis=2, keepdims=True), np.nan, x)
    else:
        y += rng.normal(size=subjects)
    names = [f"x{j + 1}_t{t + 1}" for j, t in np.ndindex(size, 3)]
    table = pd.DataFrame(x.reshape(subjects, -1), columns=names).assign(y=y, site=site)
    return lc.Cohort.from_wide(table, PATTERN)


options = parser(__doc__, shared=False)
options.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
for seed in options.parse_args().seeds:
    for name, case in CASES.items():
        model = lc.LowFR("y ~ 1", cluster="site" if case[-1] == "clusters" else None)
        data, start = cohort(np.random.default_rng(seed), *case), time.process_time()
        fit = model.fit(data, seed=seed, cores=1, progress=False)
        slowest = fit.diagnostics().nlargest(1, "r_hat")["quantity"].item()
        seconds = time.process_time() - start
        print(f"{name}: {fit.verdict()} Slowest: {slowest}. {seconds:.0f} CPU s.", flush=True)
