import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse.cli.main import main

PATTERN = "{exposure}_t{time}"


@pytest.fixture(scope="module")
def simulated():
    return lc.simulate.exposure_histories("peaks", 400, times=60, spans=True, missing=0.03, seed=1)


@pytest.fixture(scope="module")
def fitted(simulated):
    return lc.BASOFR("y ~ 1").fit(simulated.data, seed=1, progress=False)


@pytest.fixture
def weeks():
    table = lc.simulate.exposure_histories("window", 600, times=20, snr=2, seed=2).table
    return table.assign(age=np.random.default_rng(0).uniform(18, 44, 600), sex=["F", "M"] * 300)


def test_the_curve_and_its_windows_are_found(fitted, simulated):
    curve = fitted.curve().merge(simulated.truth["curve"])
    assert fitted.converged
    assert np.corrcoef(curve["estimate"], curve["truth"])[0, 1] > 0.98
    assert (curve["band_lower"] <= curve["lower"]).all()
    assert (curve["band_upper"] > curve["upper"]).all()
    strongest = fitted.windows().set_index("direction")
    assert strongest.loc["positive", "start"] <= 21 <= strongest.loc["positive", "end"] < 35
    assert 28 < strongest.loc["negative", "start"] <= 40 <= strongest.loc["negative", "end"]
    family = fitted.acceptable_family()
    assert (
        family.loc[family["acceptable"], "levels"].min()
        == family.loc[family["simplest"], "levels"].item()
    )
    assert list(fitted.smooth_effects()["term"].unique()) == ["span end"]


def test_a_windows_effect_is_the_curves_integral(fitted):
    curve = fitted.curve(per="iqr").set_index("time")["estimate"]
    for window in fitted.windows(per="iqr").itertuples():
        assert window.estimate == pytest.approx(curve.loc[window.start : window.end].sum())
    whole = fitted.cumulative_effects(per="iqr")["estimate"].item()
    assert whole == pytest.approx(curve.sum())


def test_noise_has_no_window_by_default_but_has_one_as_published(quick):
    cohort = lc.simulate.exposure_histories("none", times=30, seed=3).data
    fit = quick(lc.BASOFR("y ~ 1"), cohort)
    assert fit.windows().empty
    assert {"exposure", "start", "end", "direction", "estimate"} <= set(fit.windows())
    assert "No window" in fit.summary()
    assert len(quick(lc.BASOFR.published("y ~ 1"), cohort).windows()) >= 1


def test_units_origins_and_order_change_nothing(quick, simulated):
    table, model = simulated.table, lc.BASOFR("y ~ 1")
    days = {f"pm25_t{week}": f"pm25_t{7 * week - 100}" for week in range(1, 61)}
    other = table.assign(
        y=1000 * table["y"] + 3000, **{name: 1.8 * table[name] + 32 for name in days}
    )
    other = other.rename(columns=days).iloc[::-1, ::-1]
    first, second = quick(model, table), quick(model, other, cores=1)
    assert np.allclose(second.curve()["estimate"], first.curve()["estimate"] * 1000 / 7, atol=1e-4)
    for edge in ("start", "end"):
        assert second.windows()[edge].tolist() == (7 * first.windows()[edge] - 100).tolist()


def test_a_spans_own_effect_is_no_window(quick):
    table = lc.simulate.exposure_histories("none", 2000, times=42, spans=True, seed=4).table
    readings = table.filter(like="pm25_t")
    table[readings.columns] = readings + 10 + np.arange(42) / 4
    fit = quick(lc.BASOFR("y ~ 1"), table.assign(y=table["y"] + table["span_end"] / 2))
    assert fit.windows().empty
    assert fit.parameters()["estimate"].item() == pytest.approx(1, abs=0.05)
    with pytest.raises(lc.InputError, match="follows from the span end"):
        quick(lc.BASOFR("early ~ 1"), table.assign(early=table["span_end"] < 37))


def test_irregular_times_give_the_same_curve(quick, simulated, fitted):
    visits = (
        pd.wide_to_long(simulated.table, "pm25", i="id", j="time", sep="_t").reset_index().dropna()
    )
    visits["time"] += np.random.default_rng(0).uniform(-0.2, 0, len(visits))
    curve = quick(lc.BASOFR("y ~ 1"), lc.Cohort.from_long(visits, "id", "time", ["pm25"])).curve()
    regular = fitted.curve()
    found = np.interp(regular["time"], curve["time"], curve["estimate"])
    assert len(curve) == 501
    assert np.corrcoef(found, regular["estimate"])[0, 1] > 0.98


def test_linear_broken_and_smooth_covariates(quick, weeks):
    scale, age = weeks["y"].std(), weeks["age"]
    bent = weeks.assign(y=weeks["y"] + scale * (np.maximum(age - 30, 0) + (weeks["sex"] == "M")))
    effects = quick(lc.BASOFR("y ~ sex + lspline(age, c(30))"), bent).covariate_effects()
    assert (effects["estimate"][1:] / scale).tolist() == pytest.approx([1, 0, 1], abs=0.1)
    fit = quick(lc.BASOFR("y ~ s(age) + sex"), bent)
    smooth = fit.smooth_effects()
    truth = np.maximum(smooth["value"] - 30, 0) - np.maximum(age - 30, 0).mean()
    assert np.abs(smooth["estimate"] / scale - truth).max() < 0.4
    assert fit.covariate_effects()["term"].tolist() == ["Intercept", "sex[T.M]"]


def test_each_subgroup_and_exposure_has_its_own_curve(quick):
    table = lc.simulate.exposure_histories(
        "window", 900, times=20, exposures=2, snr=2, seed=5
    ).table
    table["sex"] = np.where(table["id"] % 2, "F", "M")
    table.loc[table["sex"] == "M", "y"] *= -1
    fit = quick(lc.BASOFR("y ~ sex", modifier="sex"), table)
    windows = fit.windows().query("exposure == 'pm25' and start <= 9 <= end")
    assert windows[["level", "direction"]].to_numpy().tolist() == [
        ["F", "negative"],
        ["M", "positive"],
    ]
    whole = fit.cumulative_effects()["estimate"].to_numpy()
    assert fit.modifier_differences()["estimate"].tolist() == pytest.approx(
        whole[1::2] - whole[::2]
    )
    assert np.abs(whole[2:]).max() < 0.2 * np.abs(whole[:2]).min()
    assert fit.to_datatree()["posterior"]["curve"].shape == (2, 100, 2, 2, 20)


@pytest.mark.parametrize(
    "prior", ["single-effects", "dynamic-horseshoe", "p-spline", "local-p-spline"]
)
def test_binary_outcome(quick, prior):
    simulated = lc.simulate.exposure_histories("window", 1500, times=16, snr=1, binary=True, seed=6)
    fit = quick(lc.BASOFR("y ~ 1", prior=prior), simulated.data)
    whole = fit.cumulative_effects().merge(simulated.truth["cumulative_effects"]).iloc[0]
    assert abs(whole["estimate"] - whole["truth"]) < 3 * whole["sd"]
    assert len(fit.windows().query("direction == 'negative' and start <= 7 <= end")) == 1
    risks = fit.predict(simulated.data)["estimate"]
    assert risks.mean() == pytest.approx(simulated.table["y"].mean(), abs=0.01)


def test_predictions_and_subjects_effects(fitted, simulated):
    table, cohort = simulated.table, simulated.data
    predicted = fitted.predict(cohort)
    assert np.corrcoef(predicted["estimate"], table["y"])[0, 1] > 0.97
    one = lc.Cohort.from_wide(table.drop(columns="y").iloc[[7]].dropna(axis=1), PATTERN, id="id")
    assert fitted.predict(one)["estimate"].item() == pytest.approx(predicted["estimate"][7])
    wide = fitted.predict(cohort, noise=True)
    assert 0.92 < table["y"].between(wide["lower"], wide["upper"]).mean() < 0.99

    effects = fitted.subject_effects(cohort)
    groups = fitted.group_effects(cohort, "birth_month")
    expected = effects["estimate"].groupby(table["birth_month"]).mean()
    assert groups["estimate"].tolist() == pytest.approx(expected.tolist())
    whole = (
        table[table["span_end"] == table["span_end"].max()]
        .filter(like="_t")
        .dropna(axis=1, how="all")
        .dropna()
    )
    integral = whole.iloc[0].to_numpy() @ fitted.curve(per="unit")["estimate"]
    absolute = fitted.subject_effects(cohort, baseline="zero")["estimate"]
    assert absolute[whole.index[0]] == pytest.approx(integral)


def test_window_exposures(quick, weeks):
    fit, cohort = quick(lc.BASOFR("y ~ 1"), weeks), lc.Cohort.from_wide(weeks, PATTERN)
    row = fit.window_exposures(cohort, "sex").query("start > 1 and end < 20").iloc[0]
    columns = [f"pm25_t{time}" for time in range(row["start"], row["end"] + 1)]
    assert row["mean"] == pytest.approx(
        weeks.loc[weeks["sex"] == row["group"], columns].mean(axis=None)
    )


def test_short_histories_are_counted_or_named(quick, weeks):
    readings = weeks.filter(like="_t").columns
    weeks.loc[0, readings[2:]], weeks.loc[1, readings[2:-2]], weeks.loc[2, readings] = [np.nan] * 3
    fit = quick(lc.BASOFR("y ~ 1"), weeks)
    assert dict(fit.exclusions().to_numpy()) == {
        "no exposure measured": 1,
        "fewer than 4 readings of pm25": 1,
        "a gap in pm25 over 50% of the span": 1,
    }
    with pytest.raises(lc.InputError, match=r"subject '1': fewer than 4 readings"):
        fit.predict(lc.Cohort.from_wide(weeks, PATTERN, id="id"))
    with pytest.raises(lc.InputError, match=r"Times 21 are outside the fitted span, 1 to 20"):
        fit.predict(lc.Cohort.from_wide(weeks[3:].assign(pm25_t21=0.0), PATTERN))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ 1", {"basis_size": 21}, "basis_size=21 is too large"),
        ("y ~ age", {"modifier": "sex"}, r"Add factor\(sex\)"),
        ("y ~ age", {"modifier": "age"}, "levels"),
        ("y ~ s(sex)", {}, "needs numbers"),
    ],
)
def test_refusals(quick, weeks, formula, options, message):
    with pytest.raises(lc.InputError, match=message):
        quick(lc.BASOFR(formula, **options), weeks)


def test_spans_are_checked_and_never_filled_in(quick, weeks):
    cohort = lc.Cohort.from_wide(weeks.assign(birth=[15, 20, np.nan] * 200), PATTERN)
    fit = quick(lc.BASOFR("y ~ 1"), cohort.with_spans(end="birth"))
    assert dict(fit.exclusions().to_numpy()) == {"missing birth": 200}
    assert "Readings set aside, as outside their spans: 1000." in fit.summary()
    with pytest.raises(lc.InputError, match="would treat the rest as missing"):
        quick(lc.LowFR("y ~ 1"), cohort.with_spans(end="birth"))
    with pytest.raises(lc.InputError, match="not after its start"):
        cohort.with_spans(start="age", end="birth")
    with pytest.raises(lc.InputError, match="non-detects"):
        quick(lc.BASOFR("y ~ 1"), cohort.with_detection_limits({"pm25": -2}))


def test_the_command(simulated, tmp_path, capsys):
    path, out = tmp_path / "births.csv", tmp_path / "out"
    simulated.table.assign(id=lambda table: "child-" + table["id"].astype(str)).to_csv(
        path, index=False
    )
    words = ["basofr", str(path), "--formula", "y ~ 1", "--exposures", PATTERN, "--id", "id"]
    words += ["--span-end", "span_end", "--effects-by", "birth_month", "--subject-effects"]
    assert main([*words, "--per", "unit", "--seed", "1", "--out", str(out)]) == 0
    assert "Each span runs from time 1 to span_end" in capsys.readouterr().out
    loaded = lc.load(out / "fit.nc")
    for name in ("curve", "windows"):
        written = pd.read_csv(out / f"{name}.csv")["estimate"]
        assert written.tolist() == pytest.approx(
            loaded.table(name, per="unit")["estimate"].tolist()
        )
    assert len(pd.read_csv(out / "group_effects.csv")) == 12
    assert "child-7" in (out / "subject_effects.csv").read_text()
    assert not any(b"child-" in (out / name).read_bytes() for name in ("report.html", "fit.nc"))
