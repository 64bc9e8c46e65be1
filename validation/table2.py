"""The LowFR paper's Table 2, on the authors' replicates and on fresh ones."""

from functools import partial

import numpy as np
import pandas as pd
from common import authors_replicate, covers, parser, study

import lifecourse as lc

FRESH_SEEDS = 100_000  # the priors were chosen on seeds below this
MODELS = {
    "published": (lc.LowFR.published("y ~ 1", standardize=False), 200),
    "default": (lc.LowFR("y ~ 1"), 400),
    "correlated": (lc.QuadraticRegression("y ~ 1", prior="correlated", standardize=False), 150),
    "horseshoe": (lc.QuadraticRegression("y ~ 1", prior="horseshoe", standardize=False), 100),
}
ERRORS = ["main_mse", "int_mse", "cumulative_mse"]


def simulate(shared, source, scenario, seed):
    if source == "shared":
        return authors_replicate(shared, scenario, seed)
    return lc.simulate.lowfr_scenario(scenario, seed=FRESH_SEEDS * scenario + seed)


def score_all(shared, source, name, scenario, count):
    (model, draws), data = MODELS[name], partial(simulate, shared, source, scenario)
    rows = study({name: model}, data, range(count), score, chains=2, draws=draws, tune=60)
    return rows.assign(scenario=scenario, replicate=rows.pop("seed") + 1)


def score(fit, simulation):
    slopes = simulation.slopes(at=fit.posterior.layout.centre)
    first, second = np.triu_indices(slopes.size)
    cumulative = fit.cumulative_effects(per="unit")
    cumulative[["estimate", "lower", "upper"]] *= 2  # the paper's rise from -1 to +1
    scored = {
        "main": (fit.main_effects(per="unit"), slopes.ravel(), simulation.alpha.ravel()),
        "int": (
            fit.interactions(per="unit"),
            simulation.gamma[first, second] * (2 - (first == second)),
            None,
        ),
        "cumulative": (cumulative, 2 * slopes.sum(axis=1), simulation.alpha.sum(axis=1)),
    }
    row = {}
    for kind, (table, truth, at_zero) in scored.items():
        row[f"{kind}_mse"] = ((table["estimate"] - truth) ** 2).mean()
        row[f"{kind}_coverage"] = covers(table, truth).mean()
        if at_zero is not None:  # as in the paper, an effect is real if it is not zero at zero
            found = (table["lower"] > 0).astype(int) - (table["upper"] < 0)
            row[f"{kind}_tp"] = (found == np.sign(at_zero))[at_zero != 0].mean()
            row[f"{kind}_tn"] = (found == 0)[at_zero == 0].mean()
    return row


def paired_ratios(scores, model, baseline):
    """The ratio of mean errors, with its Monte Carlo standard error over paired replicates."""
    ours, theirs = (
        scores[scores["model"] == name].set_index(["scenario", "replicate"])[ERRORS]
        for name in (model, baseline)
    )
    scale = theirs.groupby("scenario").mean()
    ratio = ours.groupby("scenario").mean() / scale
    error = (ours - theirs.mul(ratio, level="scenario")).groupby("scenario").sem() / scale
    return ratio.map("{:.3f}".format) + " +- " + error.map("{:.3f}".format)


def main():
    options = parser(__doc__)
    options.add_argument("--fresh", type=int, default=40, help="replicates of each scenario")
    options.add_argument("--models", nargs="+", default=list(MODELS), choices=MODELS)
    arguments = options.parse_args()
    authors = pd.read_csv(arguments.shared / "reference/lowfr/table2_authors_scores.csv")
    for source, count, baseline in (
        ("shared", 30, "authors"),
        ("fresh", arguments.fresh, "published"),
    ):
        if not count:
            continue
        cases = [(name, scenario, count) for name in arguments.models for scenario in (1, 2, 3)]
        scores = pd.concat([score_all(arguments.shared, source, *case) for case in cases])
        if source == "shared":
            scores = pd.concat([scores, authors.assign(model="authors")])
        means = scores.drop(columns="replicate").groupby(["scenario", "model"]).mean()
        print(f"\n{source} replicates\n{means.to_string(float_format='{:.3g}'.format)}")
        present = set(scores["model"])
        for model in {"default", "published"} & present - {baseline} if baseline in present else ():
            print(
                f"\n{model} over {baseline}\n{paired_ratios(scores, model, baseline)}", flush=True
            )


if __name__ == "__main__":
    main()
