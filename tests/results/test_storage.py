import json
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray

import lifecourse as lc

SAVED = Path(__file__).parent / "saved"
MODELS = [
    lc.LowFR(
        "high ~ ns(age, df=3) + sex", modifiers=["sex"], groups={"G": ["mep"]}, cluster="site"
    ),
    lc.LowFR.published("log(glucose) ~ 1", family="student", time_correlation="unstructured"),
    lc.QuadraticRegression("glucose ~ sex", prior="horseshoe", interaction_rank=0),
]


@pytest.mark.parametrize("model", MODELS)
def test_a_loaded_fit_is_the_saved_one(quick, table, tmp_path, model):
    table = table.assign(
        high=table["glucose"] > 90, site=table["id"] % 7, id="patient-" + table["id"].astype(str)
    )
    cohort = lc.Cohort.from_wide(table, "{exposure}_t{time}", id="id").select(["mep", "mbp", "bpa"])
    fit = quick(model, cohort, draws=20)
    fit.save(tmp_path / "fit.nc")
    loaded = lc.load(tmp_path / "fit.nc")
    assert (loaded.model, str(loaded)) == (model, str(fit))
    for name, expected in fit.tables().items():
        pd.testing.assert_frame_equal(loaded.table(name), expected)
    pd.testing.assert_frame_equal(loaded.predict(cohort), fit.predict(cohort))
    assert b"patient-" not in (tmp_path / "fit.nc").read_bytes()
    with xarray.open_datatree(tmp_path / "fit.nc", engine="h5netcdf") as tree:
        assert len(table) not in tree["posterior"].sizes.values()


@pytest.mark.parametrize("name", ["lowfr-1", "published-1", "quadratic-1"])
def test_files_of_every_released_format_open(name):
    fit = lc.load(SAVED / f"{name}.nc")
    expected = json.loads((SAVED / "estimates.json").read_text())[name]
    new = lc.Cohort.from_wide(SAVED / "new_subjects.csv", "{exposure}_t{time}")
    for table, estimates in expected.items():
        found = fit.predict(new) if table == "predict" else fit.table(table)
        assert found["estimate"].tolist() == pytest.approx(estimates)


@pytest.mark.parametrize(
    "name", ["exposure-regression", "qgcomp", "cox", "survival", "pooled", "pooled-draws"]
)
def test_regressions_survival_and_pooled_fits_of_format_3_open_whole(name):
    fit = lc.load(SAVED / f"{name}-3.nc")
    expected = json.loads((SAVED / "designs-3.json").read_text())
    new = pd.DataFrame(expected["subjects"])
    tables = fit.tables() | {"predict": fit.predict(new)}
    for table, columns in expected[name].items():
        for column, values in columns.items():
            found = tables[table][column][: len(values)].to_numpy(float)
            np.testing.assert_allclose(found, np.array(values, float), 1e-5, 1e-8)
    assert fit.summary()
    assert fit.methods()


FULL_DISK = """
import resource, signal, sys
import lifecourse as lc
fit = lc.load(sys.argv[1])
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
for size in (100, 5_000, len(open(sys.argv[1], "rb").read()) // 2):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
    try:
        fit.save(sys.argv[1])
    except lc.InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on files' sizes")
def test_a_full_disk_is_a_message_and_leaves_the_earlier_file(tmp_path):
    earlier, path = (SAVED / "wqs-2.nc").read_bytes(), tmp_path / "fit.nc"
    path.write_bytes(earlier)
    ran = subprocess.run([sys.executable, "-c", FULL_DISK, path], capture_output=True, text=True)
    assert (ran.returncode, ran.stderr, ran.stdout.count(f"Cannot write {path}")) == (0, "", 3)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], earlier)


def test_damaged_newer_and_absent_files_are_explained(fit, tmp_path):
    path = tmp_path / "fit.nc"
    with pytest.raises(lc.InputError, match="no file"):
        lc.load(path)
    fit.save(path)
    with h5py.File(path, "r+") as file:
        file.attrs["lifecourse_format"] = 99
    with pytest.raises(lc.InputError, match="newer lifecourse"):
        lc.load(path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(lc.InputError, match="damaged"):
        lc.load(path)
