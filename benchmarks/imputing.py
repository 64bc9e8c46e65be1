"""Twenty imputations, through the library and the command, against one fit to complete cases."""

import tempfile
from pathlib import Path

import numpy as np
from timing import cpu_timed, header, in_python, row

import lifecourse as lc

FORMULA, QUIET = "y ~ sex + age + smoking", {"seed": 1, "cores": 1, "progress": False}
CASES = {
    "qgcomp, 2,000 by 10": (lc.QuantileGComputation, 2_000, 10),
    "qgcomp, 20,000 by 10": (lc.QuantileGComputation, 20_000, 10),
    "exposure-regression, 2,000 by 30": (lc.ExposureRegression, 2_000, 30),
    "wqs, 500 by 10": (lc.WQS, 500, 10),
}


def with_gaps(subjects, exposures):
    table = lc.simulate.mixture(subjects=subjects, exposures=exposures, seed=1).table
    rng = np.random.default_rng(2)
    table["smoking"] = rng.choice(["never", "once", "now", None], subjects, p=[0.5, 0.2, 0.2, 0.1])
    return table.assign(age=table["age"].mask(rng.random(subjects) < 0.15))


def main(arguments):
    header("Imputed analysis", "One fit", "Imputed", "Its tables", "The command", "MB")
    for name in filter(arguments.wants, CASES):
        kind, subjects, count = CASES[name]
        table, exposures = with_gaps(subjects, count), [f"x{j + 1}" for j in range(count)]
        model = kind(FORMULA, exposures)
        model.fit(table, **QUIET)  # so that imports and compiling are not counted
        plain = cpu_timed(model.fit, table, **QUIET)[1]
        fit, imputed = cpu_timed(lc.fit_imputed, model, table, **QUIET)
        words = [kind.DECLARED.command, "a.csv", "--formula", FORMULA, "--exposures", *exposures]
        with tempfile.TemporaryDirectory() as folder:
            table.to_csv(Path(folder, "a.csv"), index=False)
            run = in_python("-m", "lifecourse", *words, "--impute", "--cores", 1, folder=folder)
        seconds = plain, imputed, cpu_timed(fit.tables)[1], run.cpu
        row(name, *(f"{each:.2f}" for each in seconds), f"{run.megabytes:.0f}")
