"""The demo: the whole main job on a cohort whose truth is known."""

from argparse import Namespace

from lifecourse.cli.inputs import fit_options
from lifecourse.cli.output import check_out, deliver
from lifecourse.data.cohort import Cohort
from lifecourse.data.simulated import PATTERN
from lifecourse.errors import InputError
from lifecourse.methods.lowfr.model import LowFR
from lifecourse.methods.lowfr.simulate import birth_cohort
from lifecourse.model import Settings
from lifecourse.reporting.folder import write_csv
from lifecourse.results.fit import Fit
from lifecourse.results.wording import as_text

FORMULA = "glucose ~ sex + age + bmi_z"
GROUPS = {"DBP": ["mbp", "mcpp"], "DEHP": ["mehp", "mehhp", "meohp", "mecpp"]}


def run(arguments: Namespace) -> Fit:
    options, path = fit_options(arguments), arguments.out / "cohort.csv"
    check_out(arguments, [])
    simulation = birth_cohort(seed=Settings(**options).seed)
    if path.exists() and not path.read_bytes().startswith(",".join(simulation.table).encode()):
        raise InputError(f"The demo would overwrite {path}. Choose another --out folder.")
    write_csv(simulation.table, path)
    print(f"Simulated {len(simulation.table)} children and saved them as {path}.\n")

    fit = LowFR(FORMULA, groups=GROUPS).fit(Cohort.from_wide(path, PATTERN, id="id"), **options)
    tables, layout = fit.tables(), fit.posterior.layout
    slopes = simulation.slopes(at=layout.centre)
    beside = tables["cumulative_effects"].copy()
    beside.insert(1, "truth", (slopes * layout.sd.reshape(slopes.shape)).sum(axis=1))
    covered = beside["truth"].between(beside["lower"], beside["upper"]).sum()
    parts = [fit.heading(), as_text(beside), "\n".join(fit.findings())]
    parts.append(f"{covered} of the {len(beside)} intervals hold the true value.")
    deliver(arguments, fit, tables, "\n\n".join(parts))
    return fit
