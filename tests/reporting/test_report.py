import io
import re

import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse.reporting.figures import render
from lifecourse.reporting.folder import write_csv
from lifecourse.results.wording import formatted


def test_a_forest_plot_draws_its_table(fit):
    axes, table = lc.plot(fit, "cumulative_effects").axes[0], fit.cumulative_effects()
    assert [label.get_text() for label in axes.get_yticklabels()] == table["exposure"].tolist()
    np.testing.assert_array_equal(axes.collections[-1].get_offsets()[:, 0], table["estimate"])
    ends = np.array(axes.collections[0].get_segments())[:, :, 0]
    np.testing.assert_array_equal(ends, table[["lower", "upper"]])


def test_maps_draw_their_tables(fit):
    cells = lc.plot(fit, "heat_map", per="iqr").axes[0].collections[0].get_array()
    np.testing.assert_array_equal(cells.ravel(), fit.main_effects(per="iqr")["estimate"])
    surface = fit.surface("mep", "DBP", grid=[-1, 0, 1])
    drawn = lc.plot(surface).axes[0].collections[0].get_array()
    np.testing.assert_array_equal(drawn.filled(np.nan).T.ravel(), surface["masked"])


def test_traces_show_each_chain(fit):
    (axes,) = lc.plot(fit, "trace", quantities=["parameters[sigma]"]).axes
    sigma = fit.to_datatree().posterior["sigma"]
    np.testing.assert_array_equal([line.get_ydata() for line in axes.lines], sigma)


@pytest.mark.parametrize(
    "name", ["main_effects", "interactions", "contrast", "exposure_correlations"]
)
def test_figures_render(fit, name):
    picture = io.BytesIO()
    lc.plot(fit, name).savefig(picture, format="png")
    assert len(picture.getvalue()) > 5000


def test_an_unknown_figure_suggests_the_nearest(fit):
    with pytest.raises(lc.InputError, match="Did you mean 'main_effects'"):
        lc.plot(fit, "main_efects")


def test_the_report_is_whole_and_keeps_labels_as_text(quick, table, tmp_path):
    name = r"<b>$\oops$</b>"
    table.columns = table.columns.str.replace("mep_", f"{name}_")
    table["glucose"] = table["glucose"] > 90
    fit = quick(lc.LowFR("glucose ~ sex", modifiers=["sex"]), table, draws=20)
    lc.report(fit, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert name not in page
    for expected in (
        "&lt;b&gt;$",
        "NOT CONVERGED",
        "230 subjects",
        "Risks",
        "Modifier differences",
    ):
        assert expected in page
    assert set(re.findall(r'(?:src|href)="(\w+:)', page)) == {"data:"}
    lc.plot(fit, "main_effects", by="sex").savefig(io.BytesIO())


def test_a_wide_ratio_keeps_its_lower_limit():
    row = {"scale": "odds_ratio", "estimate": 79.0, "sd": 600.0, "lower": 0.34, "upper": 1234.0}
    assert formatted(pd.DataFrame([row])).loc[0, "estimate":].tolist() == [
        "79",
        "600",
        "0.34",
        "1234",
    ]


def test_spreadsheets_see_labels_as_text(tmp_path):
    write_csv(
        pd.DataFrame({"label": ["=1+1", "-1", "@x", "a=b"], "estimate": -1.5}), tmp_path / "t.csv"
    )
    assert (tmp_path / "t.csv").read_text().split()[1:] == [
        "'=1+1,-1.5",
        "-1,-1.5",
        "'@x,-1.5",
        "a=b,-1.5",
    ]


def test_figures_are_the_same_on_any_number_of_cores(fit):
    tables = {name: fit.table(name) for name in ("cumulative_effects", "parameters", "contrast")}
    alone = render(tables, ["png", "svg"])
    assert list(alone) == ["cumulative_effects", "parameters", "contrast"]
    assert render(tables, ["png", "svg"], cores=2) == alone
