import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse.data.answerable import check_mixture
from lifecourse.data.table import as_table
from lifecourse.regression.frame import table_frame


def people(seed=0):
    rng = np.random.default_rng(seed)
    names = ["y", "a_t1", "a_t2", "b_t1", "b_t2"]
    return pd.DataFrame(rng.lognormal(size=(40, 5)), columns=names).assign(id=range(40))


def gather(frame, formula="y ~ 1", cluster=None):
    return table_frame(lc.LowFR(formula, cluster=cluster), as_table(frame))


def check(frame):
    check_mixture(lc.Cohort.from_wide(frame, "{exposure}_t{time}"))


def test_an_outcome_needs_five_events():
    with pytest.raises(lc.InputError, match="'case' has one value in all but 4"):
        gather(people().assign(case=np.arange(40) < 4), "case ~ 1")
    assert gather(people().assign(case=np.arange(40) < 5), "case ~ 1").outcome.sum() == 5


@pytest.mark.parametrize(
    "name", [".imp", "_Imputation_", "Imputation_", "_mi_m", "imputation", "m"]
)
def test_stacked_imputations_are_known_by_their_column(name):
    stacked = pd.concat([people().drop(columns="id").assign(**{name: k}) for k in (1, 2, 3)])
    with pytest.raises(lc.InputError, match=f"'{name}'.* 3 stacked"):
        gather(stacked)
    assert len(gather(stacked[stacked[name] == 2]).table) == 40


def test_copies_are_known_by_their_ids_unless_the_model_groups_them():
    stacked = pd.concat([people().assign(y=people(k)["y"]) for k in (1, 2)])
    with pytest.raises(lc.InputError, match=r"'id'.* has 2 rows"):
        gather(stacked)
    assert len(gather(stacked, cluster="id").table) == 80


def test_ids_that_start_again_at_each_site_are_different_people():
    sites = pd.concat([people(1).assign(imp=1), people(2).assign(imp=2)])
    assert len(gather(sites).table) == 80


@pytest.mark.parametrize("copy", [lambda x: x, lambda x: (5.15 * x).round(2), np.log])
def test_the_same_exposure_twice(copy):
    frame = people()
    with pytest.raises(lc.InputError, match="'a' and 'c'"):
        check(frame.assign(c_t1=copy(frame["a_t1"]), c_t2=copy(frame["a_t2"])))


def test_close_exposures_are_not_the_same():
    frame, noise = people(), people(1) ** 0.1
    check(frame.assign(c_t1=frame["a_t1"] * noise["a_t1"], c_t2=frame["a_t2"] * noise["a_t2"]))
    growing = {f"{e}_t{t}": t + people(t)[f"{e}_t1"] / 100 for e in "ab" for t in range(60)}
    check(pd.DataFrame(growing))


def test_exposures_must_be_measured_together():
    frame = people()
    frame.loc[:19, ["a_t1", "a_t2"]] = np.nan
    frame.loc[30:, ["b_t1", "b_t2"]] = np.nan
    check(frame)
    frame.loc[20:, ["b_t1", "b_t2"]] = np.nan
    with pytest.raises(lc.InputError, match="0 subjects have both 'a' and 'b'"):
        check(frame)
