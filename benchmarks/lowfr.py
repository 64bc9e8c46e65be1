"""LowFR's smallest ESS per CPU second beside the NUTS baseline's, on scenario 1, replicate 1.

Both count warm-up, and take the smallest bulk ESS over main effects and interactions. Ours is a
whole converged fit: preparation and convergence checks are included, and compilation is not.
"""

import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import lifecourse as lc

sys.path.append(str(Path(__file__).parents[1] / "validation"))
from common import authors_replicate, parser

options = parser(__doc__)
options.add_argument("--seeds", type=int, default=5)
options.add_argument("--no-baseline", action="store_true")
arguments = options.parse_args()

baseline = np.nan
if not arguments.no_baseline:
    script = arguments.shared / "reference/lowfr/nuts_baseline.py"
    line = subprocess.check_output([sys.executable, "-B", script], text=True)
    baseline = float(re.findall(r"[\d.]+", line)[-1])
    print(f"NUTS: {line.strip()}")

cohort = authors_replicate(arguments.shared, 1, 0).cohort
models = {"default": lc.LowFR("y ~ 1"), "published": lc.LowFR.published("y ~ 1", standardize=False)}
for name, model in models.items():
    model.fit(cohort, seed=0, draws=10, progress=False)
    rates = []
    for seed in range(1, arguments.seeds + 1):
        start = time.process_time()
        fit = model.fit(cohort, seed=seed, cores=1, progress=False)
        seconds = time.process_time() - start
        rates.append(
            min(fit.main_effects()["ess"].min(), fit.interactions()["ess"].min()) / seconds
        )
    spread = f"{min(rates):.0f} to {max(rates):.0f} over seeds"
    print(f"{name}: {np.mean(rates):.0f} ({spread}), {np.mean(rates) / baseline:.0f} times NUTS")
