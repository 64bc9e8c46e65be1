import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse.labels import Labels
from lifecourse.plots.curves import curves
from lifecourse.plots.forest import forest
from lifecourse.results.cells import cells, stated
from lifecourse.results.estimates import per_steps
from lifecourse.results.scales import EffectScale
from lifecourse.results.wording import limits
from lifecourse.tables import captioned

LABELS = Labels({"y": "Asthma"})


def effects(scale, figure=forest, **keys):
    logs = np.log([[2.0, 1.25, 3.2], [0.5, 0.25, 1.0]]) / np.log(scale.base)
    table = pd.DataFrame(keys or {"exposure": ["lead", "zinc"]})
    table = table.assign(estimate=logs[:, 0], sd=0.3, lower=logs[:, 1], upper=logs[:, 2])
    return scale.apply(captioned(table, f"Change in {scale.measure} per SD", figure))


def test_odds_ratios_stand_beside_the_logs_and_are_what_people_read():
    scale = EffectScale.of("y", "binary", "yes", LABELS)
    table = effects(scale)
    np.testing.assert_allclose(table.loc[0, "ratio":], [2, 1.25, 3.2])
    assert table.loc[0, "estimate"] == pytest.approx(np.log(2))
    assert cells(table).loc[0].to_dict() == {
        "Exposure": "lead",
        "Odds ratio (95% CI)": "2.00 (1.25, 3.20)",
    }
    said = scale.effect(next(table.itertuples()))
    assert said == "an odds ratio for Asthma = yes of 2.00 (95% interval 1.25 to 3.20)"
    assert stated(table).split("\n")[:2] == [
        "Odds ratio for Asthma = yes per SD:",
        "lead: 2.00 (95% interval 1.25 to 3.20).",
    ]


def test_ratios_are_drawn_on_log_axes():
    scale = EffectScale.of("y", "count", None, LABELS)
    (axes,) = lc.plot(effects(scale)).axes
    assert axes.get_xscale() == "log"
    np.testing.assert_allclose(axes.collections[-1].get_offsets()[:, 0], [2, 0.5])
    (axes,) = lc.plot(effects(scale, curves, exposure="lead", time=[1, 2])).axes
    assert axes.get_yscale() == "log"
    np.testing.assert_allclose([line.get_ydata() for line in axes.lines], [[1, 1], [2, 0.5]])


@pytest.mark.parametrize("outcome", ["log(y)", "log2(y)", "log10(y)"])
def test_a_logged_outcome_is_read_in_percent_whatever_the_base(outcome):
    scale = EffectScale.of(outcome, "gaussian", None, LABELS)
    table = effects(scale)
    np.testing.assert_allclose(table["percent"], [100, -50])
    said = scale.effect(next(table.itertuples()))
    assert said == "a difference in Asthma of 100% (95% interval 25% to 220%)"


@pytest.mark.parametrize("outcome", ["y", "log1p(y)", "log(y) - log(x)", "I(log(y) / 2)"])
def test_other_outcomes_have_no_ratio(outcome):
    assert "ratio" not in effects(EffectScale.of(outcome, "gaussian", None, LABELS))


def test_only_logged_exposures_can_double():
    spreads = {"sd": np.ones(2), "iqr": np.ones(2)}
    np.testing.assert_allclose(np.exp(per_steps("doubling", ["a", "b"], ["a", "b"], **spreads)), 2)
    with pytest.raises(lc.InputError, match="'b' was not"):
        per_steps("doubling", ["a", "b"], ["a"], **spreads)


@given(st.floats(-8, 8), st.floats(1e-4, 5))
def test_a_printed_ratio_is_close_and_its_limits_are_apart(centre, reach):
    ratios = np.exp([centre, centre - reach, centre + reach])
    printed = np.array(limits(ratios, ratio=True), float)
    np.testing.assert_allclose(printed, ratios, rtol=0.051)
    assert 0 < printed[1] < printed[2] or ratios[2] - ratios[1] < 1e-5
