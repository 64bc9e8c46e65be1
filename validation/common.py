"""What the studies share: their arguments, the reference replicates, and a pool of processes."""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

import lifecourse as lc
from lifecourse.model import available_cores

PATTERN = "{exposure}_t{time}"
# Enough for means and 95% intervals to be scored over many replicates, at a fraction of the cost.
SHORT = {"chains": 2, "draws": 400, "cores": 1, "progress": False}

warnings.simplefilter("ignore", lc.ConvergenceWarning)


def parser(about, shared=True):
    made = argparse.ArgumentParser(description=about)
    if shared:
        made.add_argument("shared", type=Path, help="the folder that holds data/ and reference/")
    return made


def authors_replicate(shared, scenario, replicate):
    """One of the authors' data sets, counted from 0."""
    saved = np.load(shared / "reference/lowfr/table2_replicates.npz")
    x, y, alpha, gamma = (
        saved[f"s{scenario}_{name}"][replicate].astype(float)
        for name in ("x", "y", "alpha", "gamma")
    )
    names = [f"x{j + 1}" for j in range(x.shape[1])]
    columns = [f"{name}_t{t + 1}" for name in names for t in range(x.shape[2])]
    table = pd.DataFrame(x.reshape(len(x), -1), columns=columns).assign(id=range(len(x)), y=y)
    return lc.simulate.Simulation(table, names, alpha, gamma, np.zeros_like(alpha))


def run_all(function, tasks):
    """A frame with the row, or rows, that `function` returns for each tuple of arguments."""
    with ProcessPoolExecutor(available_cores()) as pool:
        return pd.DataFrame(pool.map(function, *zip(*tasks, strict=True)))


def covers(table, truth):
    return ((table["lower"] <= truth) & (truth <= table["upper"])).to_numpy()


def agreement(table, mean, sd):
    """The largest gap in means, in reference SDs, and the range of the ratios of SDs."""
    gap, ratio = np.abs(table["estimate"] - mean) / sd, table["sd"] / sd
    return f"means within {gap.max():.3f} SD; SD ratios {ratio.min():.3f} to {ratio.max():.3f}"
