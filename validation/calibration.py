"""False findings, bias and coverage of the default LowFR's cumulative effects."""

from functools import partial
from types import SimpleNamespace

import numpy as np
from common import PATTERN, covers, parser, study
from scipy.special import expit

import lifecourse as lc

SEEDS = 500_000
BRIEF = {"chains": 2, "draws": 250, "tune": 60}


def made(table, simulation, scale=1.0, limits=None, active=None):
    cohort = lc.Cohort.from_wide(table, PATTERN).with_detection_limits(limits or {})
    return SimpleNamespace(data=cohort, simulation=simulation, scale=scale, active=active)


def score(fit, made):
    truth = made.scale * made.simulation.slopes(at=fit.posterior.layout.centre).sum(axis=1)
    table, active = fit.cumulative_effects(per="unit"), made.active
    scores = {"coverage": covers(table, truth).mean()}
    if active is not None:
        scores["that exposure's relative bias"] = table["estimate"][active] / truth[active] - 1
        scores["that exposure's coverage"] = covers(table, truth)[active]
    return scores


def scenario(replicate):
    """The paper's three scenarios in turn."""
    simulation = lc.simulate.lowfr_scenario(1 + replicate % 3, seed=SEEDS + replicate)
    return simulation, simulation.table.copy(), np.random.default_rng([SEEDS, replicate])


def no_effect(seed):
    """A log-normal outcome, unrelated to the exposures, with 2% of it five times too large."""
    simulation, table, rng = scenario(seed)
    table["y"] = rng.lognormal(0, 0.8, len(table)) * np.where(rng.random(len(table)) < 0.02, 5, 1)
    return made(table, simulation, scale=0.0)


def non_detects(treatment, seed):
    """The most active exposure is a log concentration, and 40% of it is under the limit."""
    simulation, table, _ = scenario(seed)
    active = np.abs(simulation.alpha.sum(axis=1)).argmax()
    name = simulation.exposures[active]
    columns = [f"{name}_t{time}" for time in (1, 2, 3)]
    limit = np.quantile(table[columns], 0.4)
    if treatment == "substituted":
        table[columns] = table[columns].mask(table[columns] < limit, limit - np.log(2) / 2)
    return made(table, simulation, 1.0, {name: limit} if treatment == "censored" else {}, active)


def missed_visits(seed):
    """A quarter of all visits are missed at random."""
    simulation, table, rng = scenario(seed)
    for time in (1, 2, 3):
        table.loc[rng.random(len(table)) < 0.25, table.columns.str.endswith(f"_t{time}")] = np.nan
    return made(table, simulation)


def binary(seed):
    """The log odds are the true mean, scaled to an SD of 1.5."""
    simulation, table, rng = scenario(seed)
    x = table.filter(like="_t").to_numpy()
    mean = x @ simulation.alpha.ravel() + (x @ simulation.gamma * x).sum(axis=1)
    scale = 1.5 / mean.std()
    table["y"] = rng.random(len(table)) < expit(scale * (mean - mean.mean()) - 0.5)
    return made(table, simulation, scale)


STUDIES = {each.__name__: each for each in (no_effect, missed_visits, binary)}
STUDIES |= {name: partial(non_detects, name) for name in ("censored", "substituted", "observed")}


def main():
    options = parser(__doc__, shared=False)
    options.add_argument("--replicates", type=int, default=150)
    options.add_argument("--studies", nargs="+", default=list(STUDIES), choices=STUDIES)
    arguments = options.parse_args()
    for name in arguments.studies:
        rows = study(lc.LowFR("y ~ 1"), STUDIES[name], range(arguments.replicates), score, **BRIEF)
        rows = rows.drop(columns="model").set_index("seed")
        summary = rows.agg(["mean", "sem"]).T
        for number in (1, 2, 3):
            summary[f"scenario {number}"] = rows[rows.index % 3 == number - 1].mean()
        print(f"\n{name}\n{summary.round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
