"""Time and false discoveries of a scan of many outcomes, on a cohort like the demo's.

A tenth of the outcomes depend on the exposures: half through the sources that exposures share,
and half through one exposure alone. A discovery is false if its true effect is zero or has the
other sign.
"""

import resource
import time

import numpy as np
import pandas as pd
from common import PATTERN, parser

import lifecourse as lc
from lifecourse.tables import info

options = parser(__doc__, shared=False)
options.add_argument("--outcomes", type=int, default=572)
options.add_argument("--cores", type=int)
options.add_argument("--seed", type=int, default=1)
arguments = options.parse_args()

rng = np.random.default_rng(arguments.seed)
simulation = lc.simulate.birth_cohort(seed=arguments.seed)
table, names = simulation.table, simulation.exposures
x = table.filter(regex=r"_t\d$").to_numpy()
z = (x - np.nanmean(x, axis=0)) / np.nanstd(x, axis=0)
correlation = pd.DataFrame(z).corr().to_numpy()
for row in z:  # the outcomes depend on the missed visits too
    gap = np.isnan(row)
    slopes = np.linalg.solve(correlation[~gap][:, ~gap], correlation[~gap][:, gap])
    rest = correlation[gap][:, gap] - correlation[gap][:, ~gap] @ slopes
    if gap.any():
        row[gap] = rng.multivariate_normal(row[~gap] @ slopes, rest, check_valid="ignore")
sources = np.linalg.eigh(correlation[::3, ::3])[1][:, -4:]

outcomes, truth = {}, []
for number in range(arguments.outcomes):
    kind = {0: "shared sources", 1: "one exposure"}.get(number % 20, "none")
    effects = {
        "shared sources": sources @ rng.normal(size=4),
        "one exposure": rng.choice([-1, 1]) * np.eye(len(names))[rng.integers(len(names))],
        "none": np.zeros(len(names)),
    }[kind]
    signal = z @ np.kron(effects, rng.dirichlet(np.ones(3)))
    scale = rng.uniform(0.3, 0.8) / (signal.std() or 1)
    outcomes[f"met{number}"] = scale * signal + 0.1 * table["age"] + rng.normal(size=len(z))
    truth += [
        (f"met{number}", name, kind, effect) for name, effect in zip(names, effects, strict=True)
    ]

cohort = lc.Cohort.from_wide(pd.concat([table, pd.DataFrame(outcomes)], axis=1), PATTERN, id="id")
start = time.perf_counter()
scan = lc.scan_outcomes(
    lc.LowFR("~ sex + age + bmi_z"), cohort, "met*", seed=arguments.seed, cores=arguments.cores
)
print(f"{time.perf_counter() - start:.0f} s. {info(scan).narrative.verdict}")
memory = [
    resource.getrusage(who).ru_maxrss / 1e3
    for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
]
print("Peak memory: {:.0f} MB here, and {:.0f} MB in a worker.".format(*memory))
scan = scan.merge(pd.DataFrame(truth, columns=["outcome", "exposure", "kind", "truth"]))
scan["false"] = scan["discovery"] & (np.sign(scan["estimate"]) != np.sign(scan["truth"]))
print(scan.groupby("kind")[["discovery", "false"]].sum())
print(f"False discoveries: {scan['false'].sum()} of {scan['discovery'].sum()}")
print(
    scan.groupby(["kind", "outcome"])["discovery"]
    .any()
    .groupby("kind")
    .mean()
    .rename("outcomes found")
)
