import numpy as np
import pytest

import lifecourse as lc


def test_a_contrast_is_its_slopes_and_products(fit):
    slopes = fit.main_effects().query("exposure in ['mbp', 'mcpp'] and time < 3")["estimate"].sum()
    inside = " and ".join(f"exposure_{n} in ['mbp', 'mcpp'] and time_{n} < 3" for n in "12")
    products = fit.interactions().query(inside)["estimate"].sum()
    found = fit.contrast("DBP", times=[1, 2], levels=(0.5, 2))
    assert found["estimate"][0] == pytest.approx(1.5 * slopes + 3.75 * products)


def test_groups_may_overlap_without_counting_twice(fit):
    assert fit.contrast()["exposures"].tolist() == ["All exposures", "DBP"]
    found = fit.contrast({"one": ["DBP", "mbp"], "other": ["mcpp", "mbp"]})
    assert (
        found["estimate"][0] == found["estimate"][1] == pytest.approx(fit.contrast()["estimate"][1])
    )


def test_a_surface_is_masked_where_its_interval_covers_zero(fit):
    surface = fit.surface(("DBP", 1), ("DBP", [2])).set_index(["x", "y"])
    assert surface["estimate"][1, 1] == pytest.approx(
        fit.contrast("DBP", [1, 2], levels=(0, 1))["estimate"][0]
    )
    assert surface["estimate"][2, 0] == pytest.approx(
        fit.contrast("DBP", 1, levels=(0, 2))["estimate"][0]
    )
    covers = (surface["lower"] <= 0) & (surface["upper"] >= 0)
    assert 0 < covers.mean() < 1
    np.testing.assert_array_equal(surface["masked"].isna(), covers)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.contrast("mpb"), "no exposure or group 'mpb'"),
        (lambda fit: fit.contrast("mbp", times=4), "no time 4"),
        (lambda fit: fit.contrast(levels=1), "two numbers"),
        (lambda fit: fit.contrast(scale="risk_ratio"), "needs a binary outcome"),
        (lambda fit: fit.surface("DBP", "mbp"), "share an exposure"),
        (lambda fit: fit.main_effects(by="sex"), "no modifier 'sex'"),
        (lambda fit: fit.main_effects(per="decile"), "per must be"),
        (lambda fit: fit.tables(pre="iqr"), "no option 'pre'"),
        (lambda fit: lc.plot(fit.contrast(), per="iqr"), "'per' when making the table"),
        (lambda fit: fit.main_effects(level=95), "between 0 and 1"),
    ],
)
def test_bad_requests_are_named(fit, ask, message):
    with pytest.raises(lc.InputError, match=message):
        ask(fit)
