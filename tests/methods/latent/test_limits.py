import numpy as np
import pytest

import lifecourse as lc


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"direct": "sex + log(age)"}, "'age' is in both direct and latent"),
        (
            {"latent": "1", "direct": "snp", "variants": "snp"},
            "'snp' is in both direct and variants",
        ),
        ({"direct": "visit", "subject_slopes": "visit"}, "in both direct and subject_slopes"),
        ({"latent": "sbp"}, "'sbp' is both a phenotype and in latent"),
        ({"binary": ["sbp"]}, "'sbp' is listed as both"),
        ({"continuous": ["sbp"], "binary": []}, "at least two phenotypes"),
        ({"continuous": ["sbp", "log(sbp)"]}, "made from the same column"),
        ({"continuous": ["scale(sbp)"]}, "does its own centring"),
        ({"continuous": ["glucos"]}, "Did you mean 'glucose'"),
        ({"binary": [], "continuous": ["sbp", "retinopathy"]}, "column 'retinopathy', row 0"),
        ({"subject_slopes": "snp"}, "'snp' never changes within a subject"),
        ({"cluster": None, "cluster_slopes": "age"}, "cluster_slopes needs cluster"),
        ({"variants": "age"}, "column 'age', row 0: .* not an allele count"),
        ({"variant_scale": 0.5}, "no effect without variants"),
        ({"anchor": "hld"}, "Did you mean 'hdl'"),
        ({"anchor": "hdl", "signs": "non-negative"}, "anchor has no effect"),
        ({"loading_inclusion": 0}, "loading_inclusion must be a number"),
    ],
)
def test_bad_models(trait, visits, options, message):
    with pytest.raises(lc.InputError, match=message):
        trait(**options).fit(visits)


def at_row_4(value):
    return lambda column: column.mask(column.index == 4, value)


@pytest.mark.parametrize(
    ("column", "change", "message"),
    [
        ("fatty_liver", at_row_4("maybe"), "'fatty_liver' takes 3 values .* 'maybe', 'no', 'yes'"),
        ("fatty_liver", lambda c: c.index % 3, "'fatty_liver' takes 3 values .* '0', '1', '2'"),
        ("family", at_row_4(9), "rows 3 and 4: subject '2' is in both '1' and '9'"),
        ("family", lambda c: 1, "'family' has one level"),
        ("family", lambda c: c.index // 3, "a cluster of its own"),
        ("id", at_row_4(np.nan), "row 4: the subject's ID is missing"),
        ("sbp", lambda c: c.index // 3 * 1.5, "'sbp' never changes within a subject"),
        ("sbp", lambda c: c.index % 2, "'sbp' takes two values"),
        ("sbp", lambda c: 7, "'sbp' is constant"),
        ("sbp", lambda c: np.nan, "'sbp' has 0 values"),
        ("sbp", at_row_4(np.inf), "column 'sbp', row 4: the value is infinite"),
    ],
)
def test_bad_data(trait, visits, column, change, message):
    with pytest.raises(lc.InputError, match=message):
        trait().fit(visits.assign(**{column: change(visits[column])}))


def test_copies_under_another_name(trait, visits):
    with pytest.raises(lc.InputError, match="'age' is aliased with 'months'"):
        trait(direct="months").fit(visits.assign(months=12 * visits["age"]))
    with pytest.raises(lc.InputError, match="'sbp' and 'hdl' are the same but for their units"):
        trait().fit(visits.assign(hdl=visits["sbp"] / 7.5))
    with pytest.raises(lc.InputError, match=r"where 'hdl' is measured: .*'sex\[T.male\]' is const"):
        trait().fit(visits.assign(hdl=visits["hdl"].where(visits["sex"] == "male")))


def test_slopes_need_visits(trait, visits):
    with pytest.raises(lc.InputError, match="more than one visit"):
        trait(subject_slopes="age").fit(visits[visits["visit"] == 1])


def test_too_much_memory(trait, visits, monkeypatch):
    monkeypatch.setattr("lifecourse.settings.MAX_BYTES", 1e5)
    with pytest.raises(lc.InputError, match="past the limit"):
        trait().fit(visits)


def test_new_data_with_an_unseen_level(fitted, visits):
    with pytest.raises(lc.InputError, match="row 0: the fit never saw the level 'maybe'"):
        fitted.trait_scores(visits.assign(retinopathy="maybe"))


@pytest.mark.parametrize(
    "options", [{"count": 0}, {"missing": 1}, {"loadings": {"bmi": 1}}, {"null_variants": 10**7}]
)
def test_bad_simulations(options):
    with pytest.raises(lc.InputError):
        lc.simulate.families(**options)
