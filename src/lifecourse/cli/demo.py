"""The demo: the whole main job on a cohort whose truth is known."""

from typing import Any

from lifecourse.cli.analysis import Analysis
from lifecourse.cli.output import check_out, deliver
from lifecourse.methods.lowfr.model import LowFR
from lifecourse.methods.lowfr.simulate import birth_cohort
from lifecourse.model import Settings
from lifecourse.results.fit import Fit
from lifecourse.results.wording import as_text
from lifecourse.tables import amended

FORMULA = "glucose ~ sex + age + bmi_z"
GROUPS = {"DBP": ["mbp", "mcpp"], "DEHP": ["mehp", "mehhp", "meohp", "mecpp"]}


def run(analysis: Analysis[Any]) -> Fit:
    options: dict[str, Any] = {"seed": 1} | analysis.running
    path = analysis.out / "cohort.csv"
    model = LowFR(FORMULA, groups=GROUPS)
    check_out(analysis, ["cohort", *model.result_type().TABLES])
    simulation = birth_cohort(seed=Settings(**options).seed)
    fit = model.fit(simulation.cohort, **options)
    tables, layout = fit.tables(), fit.posterior.layout
    slopes = simulation.slopes(at=layout.centre)
    beside = tables["cumulative_effects"].copy()
    beside.insert(1, "truth", (slopes * layout.sd.reshape(slopes.shape)).sum(axis=1))
    covered = beside["truth"].between(beside["lower"], beside["upper"]).sum()
    parts = [fit.heading(), as_text(beside), "\n".join(fit.findings())]
    parts.append(f"{covered} of the {len(beside)} intervals hold the true value.")
    parts.insert(0, f"Simulated {len(simulation.table)} children and saved them as {path}.")
    tables["cohort"] = amended(simulation.table.copy(), private=True)
    deliver(analysis, fit, tables, "\n\n".join(parts))
    return fit
