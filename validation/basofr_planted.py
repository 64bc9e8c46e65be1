"""BASOFR's default beside the dynamic horseshoe, on real exposures with a planted curve.

Each fit's scores are added to a CSV file, from which a run resumes and the tables are printed.
"""

from itertools import groupby, product
from pathlib import Path

import numpy as np
import pandas as pd
from common import PATTERN, covers, parser
from scipy.special import expit

import lifecourse as lc

BRIEF = {"chains": 1, "tune": 60, "cores": 1, "progress": False}
MODELS = {  # with the draws for each
    "default": (lc.BASOFR("y ~ 1"), 640),
    "horseshoe": (lc.BASOFR("y ~ 1", prior="dynamic-horseshoe", integration="trapezoid"), 400),
}
SHARES = (0.02, 0.05, 0.15)  # of the outcome's variance, or of the latent one's if it is binary
SHAPES = {  # of time from 0 to 1, and a place from 0.2 to 0.8
    "window": lambda t, at: abs(t - at) < 0.11,
    "spike": lambda t, at: abs(t - at) < 0.04,
    "two": lambda t, at: 1.0 * (abs(t - 0.2) < 0.09) - (abs(t - 0.7) < 0.09),
    "bump": lambda t, at: np.exp(-50 * (t - at) ** 2) * (abs(t - at) < 0.3),
    "wave": lambda t, at: t + np.sin(2 * np.pi * (t + at)),
    "ramp": lambda t, at: (t - at).clip(0),
    "decay": lambda t, at: np.exp(-3 * t / at),
    "skewed": lambda t, at: (u := (t - at + 0.2).clip(0) / 0.07) * np.exp(-u) * (u < 7),
    "none": lambda t, at: 0 * t,
}
BOXES = ("window", "spike", "two")
# The exposures that replicates take in turn, of which the first has the effect; the replicates of
# each shape and share; and those of noise.
SETTINGS = {
    "weekly": ([["pm25"], ["temp"]], 100, 400),
    "binary": ([["pm25"], ["temp"]], 100, 100),
    "two exposures": ([["no2", "co"], ["pm25", "temp"]], 10, 100),
    "other exposures": ([["no2"], ["so2"], ["co"], ["cca"], ["daily"]], 100, 100),
    "gasoline": ([["nir"]], 7, 0),
}


def read_exposures(shared):
    """Subjects by times, standardised at each time."""
    tables = {
        name: pd.read_csv(next((shared / "data" / name).glob(f"{name}.csv*")))
        for name in ("bdlim_births", "dti_pasat", "gasoline")
    }
    wide = dict.fromkeys(("pm25", "temp", "no2", "so2", "co"), tables["bdlim_births"])
    wide |= {"cca": tables["dti_pasat"], "nir": tables["gasoline"]}
    found = {
        name: table.filter(regex=rf"^{name}_\d+$").dropna().to_numpy(float)
        for name, table in wide.items()
    }
    daily = lc.simulate.exposure_histories("none", 1000, times=120, seed=0).table
    found["daily"] = daily.filter(like="pm25_t").to_numpy()
    return {name: (x - x.mean(axis=0)) / x.std(axis=0) for name, x in found.items()}


def plant(exposures, shape, share, binary, rng):
    """A cohort, and its true slopes by exposures by times."""
    x = next(iter(exposures.values()))
    slopes = np.zeros((len(exposures), x.shape[1]))
    slopes[0] = SHAPES[shape](np.linspace(0, 1, x.shape[1]), rng.uniform(0.2, 0.8))
    noise_sd = np.pi / np.sqrt(3) if binary else 1.0
    slopes *= noise_sd * np.sqrt(share / (1 - share)) / ((x @ slopes[0]).std() or 1)
    signal = x @ slopes[0]
    y = rng.random(len(x)) < expit(signal - 1) if binary else rng.normal(signal)
    columns = [f"{name}_t{time}" for name in exposures for time in range(x.shape[1])]
    table = pd.DataFrame(np.hstack(list(exposures.values())), columns=columns).assign(y=y)
    return lc.Cohort.from_wide(table, PATTERN), dict(zip(exposures, slopes, strict=True))


def score_curve(curve, slopes):
    """Less each curve's ends, which the trapezoid rule counts half."""
    curve = curve.assign(
        truth=np.concatenate([slopes[name] for name in curve["exposure"].unique()])
    )
    curve = curve[curve["time"].between(1, curve["time"].max() - 1)]
    truth, covered, real = curve["truth"], covers(curve, curve["truth"]), curve["truth"] != 0
    misses = (curve["lower"] - truth).clip(lower=0) + (truth - curve["upper"]).clip(lower=0)
    held = truth.between(curve["band_lower"], curve["band_upper"]).groupby(curve["exposure"]).all()
    error = np.sqrt(np.mean((curve["estimate"] - truth) ** 2))
    return {
        "coverage": covered.mean(),
        "with effect": pd.Series(covered[real]).mean(),
        "flagged": pd.Series(~covered[~real]).mean(),
        "band": held[next(iter(slopes))],
        "error": error / truth.abs().max() if real.any() else np.nan,
        "interval score": np.mean(curve["upper"] - curve["lower"] + 40 * misses),
    }


def score_windows(windows, slopes, boxes):
    """A window is true if the curve has its sign anywhere in it. Counts are of windows."""
    counts = dict.fromkeys(["windows", "true", "probability", "effects", "edges", "edges held"], 0)
    for window in windows.itertuples():
        signed = slopes[window.exposure] * (1 if window.direction == "positive" else -1)
        inside = slice(window.start, window.end + 1)
        counts["windows"] += 1
        counts["true"] += (signed[inside] > 0).any()
        counts["probability"] += window.probability
        counts["effects"] += window.lower <= slopes[window.exposure][inside].sum() <= window.upper
        for real, run in groupby(range(signed.size), (signed > 0).__getitem__) if boxes else ():
            first, *_, last = list(run) * 2
            if real and first <= window.end and window.start <= last:
                counts["edges"] += 2
                counts["edges held"] += window.start_lower <= first <= window.start_upper
                counts["edges held"] += window.end_lower <= last <= window.end_upper
    return counts | {"any window": counts["windows"] > 0, "found": counts["true"] > 0}


def cases(setting, most):
    _, replicates, of_noise = SETTINGS[setting]
    shares = (0.5, 0.9) if setting == "gasoline" else SHARES  # it has 60 subjects
    for replicate, shape in product(range(most or max(replicates, of_noise)), SHAPES):
        if replicate < (of_noise if shape == "none" else replicates):
            yield from (
                (shape, share, replicate) for share in ((0,) if shape == "none" else shares)
            )


def run(setting, exposures, out, seed, most):
    done = pd.read_csv(out) if out.exists() else pd.DataFrame(columns=range(4))
    done = set(done.iloc[:, :4].itertuples(index=False, name=None))
    for shape, share, replicate in cases(setting, most):
        if (setting, shape, share, replicate) in done:
            continue
        numbers = list(SETTINGS).index(setting), list(SHAPES).index(shape), round(100 * share)
        rng, turns = np.random.default_rng([seed, *numbers, replicate]), SETTINGS[setting][0]
        chosen = {name: exposures[name] for name in turns[replicate % len(turns)]}
        cohort, slopes = plant(chosen, shape, share, setting == "binary", rng)
        rows = []
        for name, (model, draws) in list(MODELS.items())[: 1 if shape == "none" else 2]:
            fit = model.fit(cohort, seed=replicate, draws=draws, **BRIEF)
            case = {"setting": setting, "shape": shape, "share": share, "replicate": replicate}
            scores = score_curve(fit.curve(per="unit"), slopes)
            scores |= score_windows(fit.windows(per="unit"), slopes, shape in BOXES)
            rows.append(case | {"model": name} | {key: float(scores[key]) for key in scores})
        pd.DataFrame(rows).to_csv(out, mode="a", header=not out.exists(), index=False)


def summarise(rows, by):
    means = (
        rows.drop(columns="replicate").groupby([*by, "model"], sort=False).mean(numeric_only=True)
    )
    means["edges"] = means.pop("edges held") / means["edges"]
    for count in ("true", "probability", "effects"):
        means[count] /= means["windows"]
    means["data sets"] = rows.groupby([*by, "model"], sort=False).size()
    return means.drop(columns=["share", "windows"], errors="ignore").round(3).to_string()


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("out", type=Path, help="the CSV file of scores")
    options.add_argument("settings", nargs="*", help=f"to run, of {list(SETTINGS)}")
    options.add_argument("--seed", type=int, default=2027)
    options.add_argument("--replicates", type=int, help="at most this many")
    arguments = options.parse_args()
    for setting in arguments.settings:
        exposures = read_exposures(arguments.shared)
        run(setting, exposures, arguments.out, arguments.seed, arguments.replicates)
    rows = pd.read_csv(arguments.out)
    planted = rows[rows["shape"] != "none"]
    for by in (["setting"], ["setting", "share"]):
        print(summarise(planted, by), end="\n\n")
    print(summarise(rows, ["setting", "shape"]))
