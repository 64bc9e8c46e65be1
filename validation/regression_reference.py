"""ExposureRegression and QuantileGComputation beside R's answers: the largest relative gaps."""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import lifecourse as lc

SHARED = Path(sys.argv[1])


def data(folder, pattern="*.csv*"):
    return pd.read_csv(next((SHARED / "data" / folder).glob(pattern)))


def reference(name, model):
    return pd.read_csv(SHARED / f"reference/regression/{name}.csv").query("model == @model")


def fitted(model, table):
    model.fit(table)
    start = time.process_time()
    fit = model.fit(table)
    return fit, time.process_time() - start


def row(name, ours, theirs, seconds):
    """The terms are matched by the order of their estimates."""
    ours, theirs = (each.sort_values("estimate") for each in (ours, theirs))
    gaps = np.abs(ours[["estimate", "sd"]].to_numpy() / theirs[["estimate", "se"]].to_numpy() - 1)
    estimate, error = gaps.max(axis=0)
    speed = theirs["cpu_s"].iloc[0] / seconds
    return {"case": name, "estimate": estimate, "error": error, "cpu_s": seconds, "ratio": speed}


def regression(file, name, formula, exposure, table, **options):
    fit, seconds = fitted(lc.ExposureRegression(formula, [exposure], **options), table)
    ours = pd.concat([fit.effects(per="unit"), fit.covariate_effects()])
    return row(f"{file} {name}", ours, reference(file, name), seconds)


def surveys():
    adults = data("nhanes_2009_kidney", "adults_with_missing.csv")
    adults["male"] = 1 * (adults["gender"] == "male")
    design = {"case_weights": "wt_fasting", "strata": "stratum", "psu": "psu"}
    black = design | {"subset": "race == 'nh_black'"}
    linear, binary = "sbp ~ age + male", "I(1 * (acr >= 30)) ~ age + male"
    lone = adults[~(adults["stratum"].isin([75, 76]) & (adults["psu"] == 2))]
    for name, formula, table, options in [
        ("gaussian", f"{linear} + factor(race, ref='nh_white')", adults, design),
        ("logistic", binary, adults, design),
        ("prevalence_ratio", binary, adults, design | {"family": "count"}),
        ("subpop_gaussian", linear, adults, black),
        ("subpop_logistic", binary, adults, black),
        ("weights_only", linear, adults, {"case_weights": "wt_fasting"}),
        ("lone_adjust", linear, lone, design),
    ]:
        yield regression("survey", name, formula, "bmi", table, **options)
    options = {"family": "count", "robust": True}
    yield regression("poisson", "prevalence_ratio_hc0", binary, "bmi", adults, **options)


def liver():
    visits = data("pbcseq").assign(male=lambda table: 1 * (table["sex"] == "m"))
    visits["stop"] = visits.groupby("id")["day"].shift(-1).fillna(visits["futime"])
    visits["died"] = 1 * ((visits["status"] == 2) & (visits["stop"] == visits["futime"]))
    first = visits[visits["day"] == 0].eval("w = 1 + id % 3\ns = id % 4\np = id // 4 % 8")
    return visits, first.assign(entry=(first["age"] * 365.25).round())


def times_to_events():
    (visits, first), terms = liver(), "trt + male + log(bili)"
    cox, whole = f"Surv(futime, status == 2) ~ {terms}", f"{terms} + age + edema"
    for name, formula, table, options in [
        ("efron", f"{cox} + age + edema", first, {}),
        ("robust", f"{cox} + age + edema", first, {"robust": True}),
        ("stratified", f"{cox} + age + strata(edema)", first, {}),
        ("years_efron", f"Surv(ceiling(futime / 365.25), status == 2) ~ {whole}", first, {}),
        ("delayed_entry", f"Surv(entry, entry + futime, status == 2) ~ {terms} + edema", first, {}),
        ("visits", f"Surv(day, stop, died) ~ {whole}", visits, {}),
        ("visits_cluster", f"Surv(day, stop, died) ~ {whole}", visits, {"cluster": "id"}),
        ("survey", f"{cox} + age + edema", first, {"case_weights": "w", "strata": "s", "psu": "p"}),
    ]:
        yield regression("cox", name, formula, "albumin", table, **options)
    rate = f"I(1 * (status == 2)) ~ {whole} + offset(log(futime / 365.25))"
    yield regression("poisson", "rate_quasi", rate, "albumin", first)
    yield regression("poisson", "rate_hc0", rate, "albumin", first, robust=True)
    rate = f"died ~ {whole} + offset(log((stop - day) / 365.25))"
    yield regression("poisson", "visits_cluster", rate, "albumin", visits, cluster="id")


def mixtures():
    pops, simulated = data("nhanes_pops"), data("gwqs_sim")
    counts = "LBXWBCSI + LBXLYPCT + LBXMOPCT + LBXNEPCT + LBXEOPCT + LBXBAPCT"
    factors = "factor(race_cat) + factor(edu_cat) + factor(bmi_cat3)"
    telomeres = f"log(TELOMEAN) ~ age_cent + age_sq + male + ln_lbxcot + {counts} + {factors}"
    pollutants = lc.QuantileGComputation(telomeres, list(pops.filter(regex="^LBX...LA$")))
    binary = lc.QuantileGComputation("ybinLBX ~ sex", list(simulated.filter(regex="^LBX")))
    markers = ["bili", "albumin", "alk_phos", "ast", "protime"]
    cox = lc.QuantileGComputation("Surv(futime, status == 2) ~ age + sex", markers)
    for name, model, table in [
        ("pops", pollutants, pops),
        ("binary", binary, simulated),
        ("cox", cox, liver()[1]),
        ("boot_pops_degree2", replace(pollutants, degree=2), pops),
        ("boot_binary_or", binary, simulated),
        ("boot_binary_rr", binary, simulated),
    ]:
        fit, seconds = fitted(model, table)
        ours = fit.mixture_effect()
        if name.startswith("boot_binary"):
            ours = fit.risks().iloc[[int(name.endswith("rr"))]]
            ours = ours.assign(estimate=np.log(ours["estimate"]), sd=ours["sd"] / ours["estimate"])
        theirs = reference("qgcomp", name)
        yield row(f"qgcomp {name}", ours, theirs[theirs["term"].str.startswith("psi")], seconds)
        if len(curve := reference("qgcomp_curve", name)):
            np.testing.assert_allclose(
                fit.dose_response()["estimate"], curve["mean_prediction"], 1e-5
            )
        if len(weights := reference("qgcomp_weights", name).dropna(subset="weight")):
            np.testing.assert_allclose(
                np.sort(fit.weights()["estimate"]), np.sort(weights["weight"]), 1e-5
            )


if __name__ == "__main__":
    rows = [*surveys(), *times_to_events(), *mixtures()]
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.2g}".format))
