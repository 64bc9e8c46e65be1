"""The test suite's Geweke tests, ten times as long."""

import sys
from pathlib import Path

import numpy as np
from common import run_all

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from joint_distribution import CASES, z_scores


def summarise(case):
    z = z_scores(case, runs=6000, seed=1)
    return {"case": case, "statistics": z.size, "largest z": np.abs(z).max(), "SD of z": z.std()}


if __name__ == "__main__":
    print(run_all(summarise, [(case,) for case in CASES]).round(2).to_string(index=False))
