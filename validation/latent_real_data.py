"""LatentTrait on public data: liver disease, lipids in mice, blood pressure and gum disease."""

import time
from dataclasses import replace

import numpy as np
import pandas as pd
from common import parser

import lifecourse as lc
from lifecourse.methods.latent.simulate import inherit

data = parser(__doc__).parse_args().shared / "data"
RUN = {"seed": 1, "cores": 1, "progress": False}


def show(name, run):
    start = time.process_time()
    fit = run()
    print(f"== {name}: {time.process_time() - start:.1f} CPU s\n{fit.summary()}\n", flush=True)
    return fit


liver = {
    "continuous": ["log(bili)", "albumin", "log(protime)"],
    "binary": ["ascites", "hepato", "spiders"],
    "latent": "day + age + trt",
    "subject": "id",
}
for name, model in {
    "pbcseq": lc.LatentTrait(**liver),
    "pbcseq with slopes": lc.LatentTrait(**liver, subject_slopes="day"),
    "pbcseq, published": lc.LatentTrait.published(**liver),
}.items():
    show(name, lambda model=model: model.fit(data / "pbcseq/pbcseq.csv", **RUN))

mice = data / "hs_mice"
lipids = lc.LatentTrait(
    continuous=["hdl", "ldl", "tot_cholesterol"], direct="sex", subject="id", cluster="family"
)
files = mice / "hs_mice.csv", mice / "genotypes.csv.gz"
show("hs_mice", lambda: lc.scan_variants(lipids, *files, variant_map=mice / "snp_map.csv", **RUN))

# The same mice with invented variants, passed to each litter from two invented parents.
litters, rng = pd.read_csv(files[0]), np.random.default_rng(1)
father = 2 * pd.factorize(litters["family"])[0] + 1
founders = np.zeros(father.max() + 1, int)
pedigree = pd.DataFrame({"father": [*founders, *father], "mother": [*founders, *father + 1]})
nulls = pd.DataFrame(inherit(rng, pedigree, rng.uniform(0.05, 0.5, 20_000))[founders.size :])
nulls = pd.concat([litters["id"], nulls], axis=1)
print(f"Null variants: {lc.scan_variants(lipids, litters, nulls, top=0, **RUN).inflation:.3f}\n")

# One of those variants at a time, given an effect of 0.6 SDs per allele on one lipid.
verdicts, one_variant = [], replace(lipids, variants=["snp"])
for k in range(90):
    name, snp = lipids.continuous[k % 3], nulls[k]
    planted = litters.assign(snp=snp, **{name: litters[name] + 0.6 * litters[name].std() * snp})
    fit = one_variant.fit(planted, **RUN | {"seed": k, "chains": 1, "draws": 200, "tune": 60})
    verdicts.append(fit.pleiotropy()["pleiotropic"][0] > 0.5)
print(f"Variants of one lipid called pleiotropic: {sum(verdicts)} of {len(verdicts)}\n")

adults = pd.read_csv(data / "nhanes_2009_kidney/nhanes_2009_kidney.csv")
for departures in (True, False):
    heart = lc.LatentTrait(
        continuous=["sbp", "dbp", "bmi", "log(glucose)"], latent="age", departures=departures
    )
    fit = show("NHANES", lambda heart=heart: heart.fit(adults, **RUN))
    younger, older = (fit.predict(pd.DataFrame({"age": [age]}))["estimate"] for age in (50, 51))
    least_squares = np.polyfit(adults["age"], adults[["sbp", "dbp"]], 1)[0]
    print(f"Slopes on age: {(older - younger).to_numpy()[:2]}; least squares: {least_squares}\n")

measures = ["gingival", "bleeding", "pd_avg", "pd_ge4", "pd_ge5", "cal_avg", "cal_ge2", "cal_ge3"]
measures += ["calculus", "plaque"]
wide = pd.read_csv(data / "opt_pregnancy/opt_pregnancy.csv")
long = pd.wide_to_long(wide, measures, "id", "visit", sep="_t").reset_index()
gums = lc.LatentTrait(
    continuous=measures, latent="group * factor(visit) + age", direct="clinic", subject="id"
)
show("opt_pregnancy", lambda: gums.fit(long, **RUN))
