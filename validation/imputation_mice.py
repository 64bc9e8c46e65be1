"""Imputation and pooling against R's mice, on NHANES adults."""

import time

import numpy as np
import pandas as pd
from common import parser

import lifecourse as lc
from lifecourse.regression.pooling import rubin

ADULTS = "data/nhanes_2009_kidney/adults_with_missing.csv"
EDUCATION = "factor(education, ref='college_grad')"
MODEL = lc.ExposureRegression(
    f"log(acr) ~ gender + bmi + sbp + log(glucose) + {EDUCATION}", ["age"]
)


def pooled(adults, seed):
    """The coefficients, named as in R. mice imputes the outcome too, which adds only noise."""
    options = {"auxiliary": ["race", "dbp"], "seed": seed, "cores": 1, "progress": False}
    fit = lc.fit_imputed(MODEL, adults, 50, **options)
    table = pd.concat([fit.effects(per="unit").assign(term="age"), fit.covariate_effects()[1:]])
    names = table["term"].replace({"gender[T.male]": "male", "log(glucose)": "log_glucose"})
    return table.set_index(names.str.replace(r".*\[T\.(\w+)\]", r"education\1", regex=True))


if __name__ == "__main__":
    shared = parser(__doc__).parse_args().shared
    answers = pd.read_csv(shared / "reference/regression/imputation.csv", index_col=[0, 1])
    mice, other = answers.loc["pmm"], answers.loc["pmm_seed2"]

    fits = pd.read_csv(shared / "reference/regression/imputation_fits.csv")
    fits = fits.pivot(index="imputation", columns="term")
    ours = rubin(fits["estimate"][mice.index].to_numpy(), fits["se"][mice.index].to_numpy(), 2916)
    pairs = {"estimate": ours.estimate, "se": ours.sd, "df": ours.df}
    print("Pooling mice's own fits, the largest relative errors:")
    print({name: f"{np.abs(own / mice[name] - 1).max():.1e}" for name, own in pairs.items()})

    print(f"Missing information: within {np.abs(ours.missing_information - mice['fmi']).max():.4f}")

    adults = pd.read_csv(shared / ADULTS)
    for seed in range(1, 4):
        start = time.process_time()
        table = pooled(adults, seed)
        theirs = mice.loc[table.index]
        gap, ratio = (
            (table["estimate"] - theirs["estimate"]) / theirs["se"],
            table["sd"] / theirs["se"],
        )
        print(
            f"Seed {seed}: within {gap.abs().max():.2f} SE; ratios of SEs {ratio.min():.3f} "
            f"to {ratio.max():.3f}; {time.process_time() - start:.2f} CPU s"
        )
    gap = (other["estimate"] - mice["estimate"]) / mice["se"]
    print(f"mice's two seeds: within {gap.abs().max():.2f} SE; {mice['cpu_s'].iloc[0]} CPU s")
