"""LatentTrait's smallest bulk ESS per CPU second beside NUTS and plain Gibbs, and its growth.

All count warm-up. Ours is a whole converged fit, from the file, without compilation.
"""

import re
import subprocess
import sys
import time
from pathlib import Path

import latent_gibbs
import numpy as np

import lifecourse as lc
from lifecourse.data.table import as_table
from lifecourse.methods.latent.problem import pose
from lifecourse.sampling.diagnostics import diagnose

sys.path.append(str(Path(__file__).parents[1] / "validation"))
from common import parser
from latent_common import FAMILIES, REFERENCE

options = parser(__doc__)
options.add_argument("--seeds", type=int, default=5)
options.add_argument("--no-baseline", action="store_true")
arguments = options.parse_args()
path = arguments.shared / "reference/latent/family.csv.gz"


def timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


if not arguments.no_baseline:
    script = path.with_name("nuts_baseline.py")
    line = subprocess.check_output([sys.executable, "-B", script], text=True)
    print("NUTS:", re.findall(r"[\d.]+", line)[-1])

REFERENCE.fit(path, seed=0, draws=10, tune=0, progress=False)
rates, times = [], []
for seed in range(1, arguments.seeds + 1):
    fit, seconds = timed(REFERENCE.fit, path, seed=seed, cores=1, progress=False)
    rates.append(fit.convergence.ess_bulk / seconds)
    times.append(seconds)
spread = f"{min(rates):.0f} to {max(rates):.0f} over seeds"
print(f"LatentTrait: {np.mean(rates):.0f} ({spread}), in {np.mean(times):.1f} CPU s", flush=True)

rows, rng = pose(REFERENCE, as_table(path), 1).rows, np.random.default_rng(1)
latent_gibbs.sample(rows, 3, rng, 1)
draws, seconds = timed(
    lambda: np.array([latent_gibbs.sample(rows, 3, rng, 25_000) for _ in range(4)])
)
ess = diagnose(draws[:, 1_000:]).ess_bulk.min()
print(f"plain Gibbs: {ess / seconds:.1f} (ESS {ess:.0f} in {seconds:.0f} CPU s)", flush=True)

for count in (200, 800, 3_200, 12_800):
    table = lc.simulate.families(count, seed=1).table
    fit, seconds = timed(FAMILIES.fit, table, seed=1, chains=1, draws=100, progress=False)
    _, scoring = timed(fit.trait_scores, table)
    print(
        f"{len(table)} rows: 200 draws in {seconds:.2f} CPU s, or {1e6 * seconds / len(table):.0f} "
        f"microseconds a row; trait scores in {scoring:.1f} s",
        flush=True,
    )
