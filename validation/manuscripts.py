"""From raw files to a paper's numbers by one analysis file, against the same analysis in R."""

import shutil
import tempfile
import time
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import common
import numpy as np
import pandas as pd

import lifecourse as lc
from lifecourse.cli.main import main

HERE = Path(__file__).parent
TERMS = {
    "age": "RIDAGEYR",
    "pir": "INDFMPIR",
    "bmi": "BMXBMI",
    "URXUCR": "URXUCR",
    "obese": "obese",
}
LEVELS = {
    "racenh_white": "Non-Hispanic white",
    "racemexican_american": "Mexican American",
    "raceother_hispanic": "Other Hispanic",
    "racenh_black": "Non-Hispanic Black",
    "raceother": "Other",
    "educationlt_high_school": "Less than high school",
    "educationhigh_school": "High school",
    "educationgt_high_school": "More than high school",
}


def run(name, data, folder, change=lambda text: text):
    """The results of an analysis file, put beside a copy of the data."""
    shutil.copytree(data, folder, copy_function=shutil.copyfile)
    folder.chmod(0o755)
    (folder / name).write_text(change((HERE / name).read_text("utf-8")), "utf-8")
    start = time.process_time()
    with redirect_stdout(StringIO()):
        status = main(["run", str(folder / name)])
    print(f"{folder.name}: exit status {status}, {time.process_time() - start:.0f} CPU s")
    return lambda table: pd.read_csv(folder / f"results/{table}.csv")


def compare(what, ours, theirs):
    ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
    gap = np.abs(ours / theirs - 1).max()
    print(f"  {what}: {theirs.size} numbers, largest relative difference {gap:.1e}")
    return gap < 1e-5


def phthalates(shared, out):
    def answers(name):
        return pd.read_csv(shared / f"reference/regression/phthalates_{name}.csv")

    def obesity(text):
        text = text.replace('"BMXBMI ~', '"obese ~')
        return text.replace("seed = 1", 'seed = 1\nmodels = ["exposure-regression"]')

    data = shared / "data/nhanes_phthalates"
    table = run("phthalates.toml", data, out / "bmi")
    yield compare("flow", table("flow")["remaining"], answers("flow")["n"])

    theirs = answers("detection").set_index("term")
    ours = table("detection").set_index("exposure").loc[theirs.index]
    ours = ours.filter(regex="detected|geometric")
    yield compare("detection", ours, theirs.drop(columns=["flag", "df"]))

    theirs, ours = answers("table1").query("term != 'female'"), table("characteristics")
    ours["term"] = ours["level"].where(ours["level"].isin(LEVELS.values()), ours["characteristic"])
    keys = zip(theirs["group"], theirs["term"].map(TERMS | LEVELS), strict=True)
    ours = ours.set_index([ours["group"].str.lower(), "term"]).loc[list(keys)]
    scale = np.where(ours["statistic"] == "percent", 100, 1)[:, None]
    ours = ours[["estimate", "sd", "lower", "upper"]] / scale
    yield compare("Table 1", ours, theirs[["estimate", "se", "lower", "upper"]])

    for outcome, found in {
        "bmi": table,
        "obese": run("phthalates.toml", data, out / "obese", obesity),
    }.items():
        theirs = answers("estimates").query("model == @outcome")
        ours = found("exposure_regression_effects").set_index("exposure")
        ours = ours.loc[theirs["term"].str[5:-1], ["estimate", "sd", "lower", "upper"]]
        theirs = theirs[["estimate", "se", "lower_design_df", "upper_design_df"]]
        yield compare(f"{outcome}, per doubling", ours, theirs)
    print(table("overall").drop(columns="failure").to_string(index=False))


def helix(shared, out):
    """No other software fits LowFR, so the file is compared with a preparation by hand."""
    table = run("helix.toml", shared / "data/helix_exposome", out / "helix")
    frame = pd.read_csv(shared / "data/helix_exposome/with_missing.csv.gz")
    used = frame.dropna(subset=["zbmi", "mother_bmi", "mother_edu"])
    yield compare("flow", table("flow")["remaining"].iloc[[0, -1]], [len(frame), len(used)])
    ours = table("characteristics").query("characteristic == 'mother_bmi' and group != 'all'")
    yield compare("Table 1", ours["estimate"], used.groupby("sex")["mother_bmi"].mean())

    saved = lc.load(out / "helix/results/fit.nc")
    effects = table("cumulative_effects")
    levels = ["Primary", "Secondary", "University"]
    used = used.assign(
        mother_edu=pd.Categorical.from_codes(used["mother_edu"].astype(int) - 1, levels)
    )
    cohort = lc.Cohort.from_wide(used, common.PATTERN).select(list(effects["exposure"]))
    by_hand = saved.model.fit(cohort, seed=1, progress=False).cumulative_effects(per="unit")
    yield compare("cumulative effects", effects["estimate"], by_hand["estimate"])


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--only", choices=["phthalates", "helix"])
    parser.add_argument("--out", type=Path, help="a new folder, to keep the results in")
    arguments = parser.parse_args()
    studies = [each for each in (phthalates, helix) if arguments.only in (None, each.__name__)]
    with tempfile.TemporaryDirectory() as scratch:
        agreed = [
            ok for each in studies for ok in each(arguments.shared, arguments.out or Path(scratch))
        ]
    raise SystemExit(0 if all(agreed) else "Some numbers differ.")
