"""False findings, bias and coverage of the default LowFR's cumulative effects."""

import numpy as np
from common import PATTERN, SHORT, covers, parser, run_all
from scipy.special import expit

import lifecourse as lc

SEEDS = 500_000


def fit(table, replicate, prepare=lambda cohort: cohort, formula="y ~ 1"):
    cohort = prepare(lc.Cohort.from_wide(table, PATTERN))
    return lc.LowFR(formula).fit(cohort, seed=replicate, **SHORT | {"draws": 250, "tune": 60})


def compare(fitted, simulation, scale=1.0):
    truth = scale * simulation.slopes(at=fitted.posterior.layout.centre).sum(axis=1)
    table = fitted.cumulative_effects(per="unit")
    return table["estimate"].to_numpy(), truth, covers(table, truth)


def scenario(replicate):
    """The paper's three scenarios in turn."""
    simulation = lc.simulate.lowfr_scenario(1 + replicate % 3, seed=SEEDS + replicate)
    return simulation, simulation.table.copy(), np.random.default_rng([SEEDS, replicate])


def no_effect(replicate):
    """A log-normal outcome, unrelated to the exposures, with 2% of it five times too large."""
    _, table, rng = scenario(replicate)
    table["y"] = rng.lognormal(0, 0.8, len(table)) * np.where(rng.random(len(table)) < 0.02, 5, 1)
    return {"excludes zero": 1 - covers(fit(table, replicate).cumulative_effects(), 0).mean()}


def non_detects(replicate):
    """The most active exposure is a log concentration, and 40% of it is under the limit."""
    simulation, table, _ = scenario(replicate)
    active = np.abs(simulation.alpha.sum(axis=1)).argmax()
    name = simulation.exposures[active]
    columns = [f"{name}_t{time}" for time in (1, 2, 3)]
    limit = np.quantile(table[columns], 0.4)
    substituted = table.assign(**table[columns].mask(table[columns] < limit, limit - np.log(2) / 2))
    fits = {
        "censored": fit(
            table, replicate, lambda cohort: cohort.with_detection_limits({name: limit})
        ),
        "substituted": fit(substituted, replicate),
        "fully observed": fit(table, replicate),
    }
    row = {}
    for method, fitted in fits.items():
        estimate, truth, covered = compare(fitted, simulation)
        row[f"{method}: relative bias"] = estimate[active] / truth[active] - 1
        row[f"{method}: coverage of that exposure"] = float(covered[active])
        row[f"{method}: coverage of all"] = covered.mean()
    return row


def missed_visits(replicate):
    """A quarter of all visits are missed at random."""
    simulation, table, rng = scenario(replicate)
    for time in (1, 2, 3):
        table.loc[rng.random(len(table)) < 0.25, table.columns.str.endswith(f"_t{time}")] = np.nan
    return {"coverage": compare(fit(table, replicate), simulation)[2].mean()}


def binary(replicate):
    """The log odds are the true mean, scaled to an SD of 1.5."""
    simulation, table, rng = scenario(replicate)
    x = table.filter(like="_t").to_numpy()
    mean = x @ simulation.alpha.ravel() + (x @ simulation.gamma * x).sum(axis=1)
    scale = 1.5 / mean.std()
    table["y"] = rng.random(len(table)) < expit(scale * (mean - mean.mean()) - 0.5)
    return {"coverage": compare(fit(table, replicate), simulation, scale)[2].mean()}


STUDIES = {study.__name__: study for study in (no_effect, non_detects, missed_visits, binary)}


def main():
    options = parser(__doc__, shared=False)
    options.add_argument("--replicates", type=int, default=150)
    options.add_argument("--studies", nargs="+", default=list(STUDIES), choices=STUDIES)
    arguments = options.parse_args()
    for name in arguments.studies:
        rows = run_all(STUDIES[name], [(replicate,) for replicate in range(arguments.replicates)])
        summary = rows.agg(["mean", "sem"]).T
        for number in (1, 2, 3):
            summary[f"scenario {number}"] = rows[number - 1 :: 3].mean()
        print(f"\n{name}\n{summary.round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
