"""Wall time and peak memory of the command: help, the demo, and cohorts of growing size."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMAND = Path(sys.executable).with_name("lifecourse")
SIZES = (2_000, 20_000)


def measure(label, folder, *arguments):
    """Run with a kernel cache of its own, which starts empty."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "kernels")}
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as output:
        child = subprocess.Popen(
            [COMMAND, *arguments], cwd=folder, env=environment, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        verdict = next((line.strip() for line in output if "chains of" in line), "")
    print(f"{label:22}{seconds:7.2f} s{usage.ru_maxrss / 1e3:6.0f} MB  {verdict[:45]}", flush=True)
    assert status == 0


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    measure("--help", folder, "--help")
    measure("demo, first run", folder, "demo")
    for seed in "123":
        measure(f"demo, seed {seed}", folder, "demo", "--seed", seed)
    for size in SIZES:
        simulate = f"lc.simulate.birth_cohort(subjects={size}, seed=1).table.to_csv('big.csv')"
        subprocess.run(
            [sys.executable, "-c", f"import lifecourse as lc; {simulate}"], cwd=folder, check=True
        )
        model = ["--formula", "glucose ~ sex + age + bmi_z", "--exposures", "{exposure}_t{time}"]
        measure(f"{size} subjects", folder, "lowfr", "big.csv", *model, "--seed", "1")
