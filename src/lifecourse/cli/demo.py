"""The demo: from raw files to a manuscript, on an invented cohort whose truth is known."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lifecourse.cli import analyse, recipe
from lifecourse.cli.analysis import Analysis
from lifecourse.cli.output import check_out, deliver
from lifecourse.methods.lowfr.simulate import birth_cohort
from lifecourse.results.fit import Fit
from lifecourse.results.wording import as_text
from lifecourse.settings import Settings
from lifecourse.tables import amended

PAPER = """\
# The demo's analysis, from its raw files. Change it, then: lifecourse run paper.toml
command = "lowfr"
out = "paper"
docx = true
seed = {seed}

data = "clinic_*.csv"
join = ["laboratory.csv"]
id = "id"
missing = ["bmi_z=99"]
recode = {{ sex = {{ 1 = "female", 2 = "male" }} }}
derive = {{ age = "age_months / 12" }}

exposures = "{{exposure}}_t{{time}}"
log = true

subset = ["age >= 8.2"]
formula = "glucose ~ sex + age + bmi_z"
groups = {{ DBP = ["mbp", "mcpp"], DEHP = ["mehp", "mehhp", "meohp", "mecpp"] }}
per = "doubling"
contrast = ["DBP@1"]
table_by = "sex"

[titles]
glucose = "Glucose (mg/dL)"
sex = "Sex"
age = "Age (years)"
age_months = "Age (months)"
bmi_z = "BMI z-score"
bpa = "BPA"
mep = "MEP"
mbp = "MnBP"
mcpp = "MCPP"
mibp = "MiBP"
mbzp = "MBzP"
mehp = "MEHP"
mehhp = "MEHHP"
meohp = "MEOHP"
mecpp = "MECPP"
"""


def run(demo: Analysis[Any]) -> Fit:
    running: dict[str, Any] = {"seed": 1} | demo.running
    demo = replace(demo, given={**demo.given, "docx": True})
    simulation = birth_cohort(seed=Settings(**running).seed)
    raw, paper = _raw_files(simulation.table), PAPER.format(seed=running["seed"])
    check_out(demo, ["cohort", r"paper\.toml", *raw])

    def with_truth(
        _: object, fit: Any, tables: dict[str, pd.DataFrame], summary: str, **options: Any
    ) -> None:
        beside = tables["cumulative_effects"].copy()
        slopes = simulation.slopes(at=fit.posterior.layout.centre)
        beside.insert(1, "truth", np.log(2) * slopes.sum(axis=1))
        covered = beside["truth"].between(beside["lower"], beside["upper"]).sum()
        parts = [
            f"Simulated {len(simulation.table)} children as raw files in {demo.out}, and analysed "
            "them as paper.toml there says. They are also in cohort.csv, ready to fit.",
            fit.heading(),
            as_text(beside),
            "\n".join(fit.findings_for(options)),
            f"{covered} of the {len(beside)} intervals hold the true value.",
        ]
        files = raw | {"cohort": simulation.table}
        private = {name: amended(table.copy(), private=True) for name, table in files.items()}
        deliver(demo, fit, tables | private, "\n\n".join(parts), {"paper.toml": paper}, **options)

    with tempfile.TemporaryDirectory() as folder:
        for name, table in raw.items():
            table.to_csv(Path(folder, f"{name}.csv"), index=False)
        (path := Path(folder, "paper.toml")).write_text(paper, "utf-8")
        analysis = recipe.read(path, demo.out)
        return analyse.run(replace(analysis, given={**analysis.given, **running}), with_truth)


def _raw_files(cohort: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """As a study would hold it: by clinic, in codes, and with concentrations apart."""
    clinics = cohort[["id", "glucose"]].assign(
        sex=cohort["sex"].map({"female": 1, "male": 2}),
        age_months=(12 * cohort["age"]).round().astype(int),
        bmi_z=cohort["bmi_z"].mask(cohort["id"] % 50 == 0, 99),
    )
    laboratory = cohort[["id"]].join(np.exp(cohort.filter(regex=r"_t\d$")).round(3))
    half = len(cohort) // 2
    return {
        "clinic_north": clinics[:half],
        "clinic_south": clinics[half:],
        "laboratory": laboratory,
    }
