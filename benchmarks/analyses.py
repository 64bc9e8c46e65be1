"""The analyses that are timed whole: a command, and the maker of its table."""

import shlex
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import lifecourse as lc

WIDE = "--exposures {exposure}_t{time}"
BIRTHS = f"--formula 'glucose ~ sex + age + bmi_z' {WIDE}"
PLAIN = f"--formula 'y ~ 1' {WIDE}"
SITES = f"--formula 'y ~ factor(site)' {WIDE}"
SURVEY = "--case-weights weight --strata stratum --psu psu"
GROUPS = "covreg --outcomes log(acr) dbp log(glucose) --mean 'sex + age_group + region' --rank 1"
FAMILIES = (
    "latent-trait --continuous glucose sbp hdl --binary fatty_liver retinopathy --latent "
    "'age + snp' "
    "--direct sex --subject id --cluster family"
)


def made(generator, *arguments, **options):
    return lambda: getattr(lc.simulate, generator)(*arguments, **options, seed=11).table


def with_sites(make, count):
    return lambda: make().assign(site=lambda table: table.index % count)


def with_gaps(make, share):
    def make_with_gaps():
        table = make()
        readings = table.filter(regex=r"_t\d+$")
        gaps = np.random.default_rng(0).random(readings.shape) < share
        gaps[:, 0] = False
        return table.assign(**readings.mask(gaps))

    return make_with_gaps


def with_design(make):
    def make_with_design():
        table, rng = make(), np.random.default_rng(0)
        years = np.ceil(10 * rng.exponential(np.exp(-0.3 * table["y"])))
        table = table.assign(years=years.clip(max=12), died=1 * (years < 12))
        psu, stratum = np.divmod(table.index % 30, 15)
        return table.assign(weight=rng.uniform(1, 5, len(table)), stratum=stratum, psu=psu)

    return make_with_design


def wqs(exposures, outcome="y"):
    return f"wqs --formula '{outcome} ~ sex + age' --exposures " + " ".join(
        f"x{j + 1}" for j in range(exposures)
    )


def on_table(command, exposures, outcome="y"):
    return wqs(exposures, outcome).replace("wqs", command, 1)


def weeks(subjects, exposures=15, times=32):
    return made("exposure_histories", "window", subjects, times=times, exposures=exposures, snr=0.5)


ANALYSES = {
    "lowfr, paper": (f"lowfr {BIRTHS}", made("birth_cohort")),
    "lowfr, ten times": (f"lowfr {BIRTHS}", made("birth_cohort", subjects=2300)),
    "lowfr, 30 exposures": (
        f"lowfr {PLAIN}",
        made("lowfr_scenario", 1, exposures=30, subjects=400),
    ),
    "lowfr, 40% gaps": (f"lowfr {BIRTHS}", with_gaps(made("birth_cohort"), 0.4)),
    "lowfr, 60 levels": (f"lowfr {SITES}", with_sites(made("lowfr_scenario", 2, subjects=400), 60)),
    "quadratic, paper": (f"quadratic {BIRTHS}", made("birth_cohort")),
    "quadratic, ten times": (f"quadratic {BIRTHS}", made("birth_cohort", subjects=2300)),
    "basofr, paper": (f"basofr {PLAIN}", made("exposure_histories")),
    "basofr, ten times": (f"basofr {PLAIN}", made("exposure_histories", subjects=5000)),
    "basofr, 1,000 times, weak": (
        f"basofr {PLAIN}",
        made("exposure_histories", times=1000, snr=0.1, missing=0.3),
    ),
    "basofr, binary, 60 levels": (
        f"basofr {SITES}",
        with_sites(made("exposure_histories", "window", 3000, times=40, snr=0.5, binary=True), 60),
    ),
    "basofr, preterm birth": (
        f"basofr --formula 'Surv(pmin(span_end, 36), span_end < 37) ~ 1' {WIDE}",
        made("exposure_histories", "none", 2000, times=42, spans=True),
    ),
    "basofr, counts in 60 clusters": (
        f"basofr {PLAIN} --family count --cluster site",
        with_sites(made("exposure_histories", "window", 3000, times=40, snr=0.5, binary=True), 60),
    ),
    "wqs, paper": (wqs(34), made("mixture", exposures=34)),
    "wqs, ten times": (wqs(34), made("mixture", exposures=34, subjects=5000)),
    "wqs, 200 exposures, weak": (
        f"{wqs(200)} --ensemble subsets",
        made("mixture", exposures=200, effect=0.05),
    ),
    "wqs, survival": (wqs(34, "Surv(years, died)"), with_design(made("mixture", exposures=34))),
    "wqs, survey, by sex": (
        f"{wqs(20)} {SURVEY} --modifiers sex",
        with_design(made("mixture", exposures=20, subjects=5000)),
    ),
    "exposure-regression, paper": (
        on_table("exposure-regression", 34),
        made("mixture", exposures=34),
    ),
    "exposure-regression, 2,000 exposures": (
        on_table("exposure-regression", 2000),
        made("mixture", exposures=2000, subjects=1500),
    ),
    "exposure-regression, Cox splines in a survey": (
        f"{on_table('exposure-regression', 20, 'Surv(years, died)')} --shape spline {SURVEY}",
        with_design(made("mixture", exposures=20, subjects=5000)),
    ),
    "qgcomp, paper": (on_table("qgcomp", 18), made("mixture", exposures=18, subjects=1000)),
    "qgcomp, ten times": (on_table("qgcomp", 18), made("mixture", exposures=18, subjects=10_000)),
    "bkmr, paper": (on_table("bkmr", 5), made("mixture", exposures=5, subjects=400)),
    "bkmr, 2,000 by 10": (on_table("bkmr", 10), made("mixture", exposures=10, subjects=2000)),
    "bkmr, 10 exposures at 3 times": (f"bkmr {PLAIN}", made("lowfr_scenario", 1)),
    "reverse-dlm, paper": (f"reverse-dlm {PLAIN}", weeks(162)),
    "reverse-dlm, ten times": (f"reverse-dlm {PLAIN}", weeks(1620)),
    "lagged-wqs, paper": (f"lagged-wqs {PLAIN}", weeks(162)),
    "lagged-wqs, clusters": (f"lagged-wqs {PLAIN} --cluster site", with_sites(weeks(162), 60)),
    "lagged-wqs, ten times": (f"lagged-wqs {PLAIN}", weeks(1620)),
    "lagged-wqs, 300 times": (f"lagged-wqs {PLAIN}", weeks(200, 4, 300)),
    "covreg, paper": (GROUPS, made("heterogeneous_groups", 2600)),
    "covreg, ten times": (GROUPS, made("heterogeneous_groups", 26_000)),
    "covreg, 30% gaps": (GROUPS, made("heterogeneous_groups", 2600, missing=0.3)),
    "covreg, weighted": (f"{GROUPS} --case-weights weight", made("heterogeneous_groups", 2600)),
    "latent-trait, paper": (FAMILIES, made("families")),
    "latent-trait, ten times": (FAMILIES, made("families", 2000)),
    "latent-trait, 40% gaps": (FAMILIES, made("families", missing=0.4)),
}


@contextmanager
def laid_out(name):
    """The command's words, and a folder that holds its table."""
    command, make = ANALYSES[name]
    first, *flags = shlex.split(command)
    with tempfile.TemporaryDirectory() as folder:
        make().to_csv(Path(folder, "data.csv"), index=False)
        yield [first, "data.csv", *flags, "--seed=1", "--no-progress"], folder
