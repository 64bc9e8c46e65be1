"""How each command's time and memory grow with ten times the subjects."""

from itertools import pairwise

from analyses import FAMILIES, GROUPS, PLAIN, on_table, wqs
from large import run_job, simulated
from timing import header, row

SIZES = 2_000, 20_000, 200_000
FAMILY = 3.5  # its mean size


def mixture(subjects):
    return simulated("mixture", subjects=subjects, exposures=10)


def visits(subjects):
    return simulated("lowfr_scenario", 2, subjects=subjects)


def weeks(subjects):
    return simulated("exposure_histories", "window", subjects, times=20, exposures=4, snr=0.05)


# The command, the writer of its data, and how many of the sizes are within the model's limits.
JOBS = (
    (f"lowfr {PLAIN}", visits, 3),
    (f"quadratic {PLAIN}", visits, 3),
    (f"basofr {PLAIN}", weeks, 3),
    (wqs(10), mixture, 3),
    (on_table("exposure-regression", 10), mixture, 3),
    (on_table("qgcomp", 10), mixture, 3),
    (on_table("bkmr", 10), mixture, 2),
    (f"reverse-dlm {PLAIN}", weeks, 3),
    (f"lagged-wqs {PLAIN}", weeks, 3),
    (GROUPS, lambda subjects: simulated("heterogeneous_groups", subjects), 3),
    (FAMILIES, lambda subjects: simulated("families", round(subjects / FAMILY)), 3),
)


def main(arguments):
    header("Command", "CPU s", "Growth", "MB", "Growth")
    for command, writer, sizes in JOBS:
        if arguments.wants(name := command.split()[0]):
            run_job(command, writer(200))  # which compiles it
            spent = [run_job(command, writer(subjects)) for subjects in SIZES[:sizes]]
            cells = []
            for figures in ([each.cpu for each in spent], [each.megabytes for each in spent]):
                cells.append(", ".join(f"{each:.0f}" for each in figures))
                cells.append(", ".join(f"{b / a:.1f}" for a, b in pairwise(figures)))
            row(name, *cells)
