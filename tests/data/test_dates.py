import pandas as pd
import pytest

import lifecourse as lc

VISITS = pd.DataFrame(
    {
        "id": [1, 1, 2],
        "seen": pd.to_datetime(["2020-01-16", "2020-03-05", "2021-01-07"]),
        "start": pd.to_datetime(["2020-01-02", "2020-01-02", "2020-12-03"]),
        "birth": pd.to_datetime(["2020-02-27", "2020-02-27", "2021-09-09"]),
        "x": 1.0,
    }
)


def written(form):
    return VISITS.assign(
        **{name: VISITS[name].dt.strftime(form) for name in ("seen", "start", "birth")}
    )


def cohort(table, **options):
    return lc.Cohort.from_long(
        table, "id", "seen", ["x"], **{"origin": "start", "unit": "weeks"} | options
    )


@pytest.mark.parametrize(
    "form",
    [
        None,
        "%Y-%m-%d",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%d%b%Y",
        "%d %B %Y",
        "%B %d, %Y",
        "%Y/%m/%d 00:00",
        "%Y-%m-%dT00:00:00+02:00",
    ],
)
def test_dates_become_time_since_each_origin(form):
    found = cohort(written(form) if form else VISITS)
    assert [found.times[place] for place in found.visit_times] == [2, 9, 5]
    assert found.with_spans(end="birth").spans()[1].tolist() == [8, 40]


def test_day_and_month_are_never_guessed():
    table = written("%d/%m/%Y")[1:]
    with pytest.raises(lc.InputError, match=r"day or the month first.*dayfirst"):
        cohort(table)
    assert cohort(table, dayfirst=True).times == (5, 9)
    with pytest.raises(lc.InputError, match=r"row 0: '16/01/2020' is not a date in the order"):
        cohort(written("%d/%m/%Y"), dayfirst=False)


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%d%b%Y", "%d %B %Y", "%B %d, %Y", "%d-%b-%y", "%a %d %b %Y"]
)
def test_dates_need_an_origin(form):
    with pytest.raises(lc.InputError, match=r"is a date.*origin="):
        cohort(written(form), origin=None, unit="days")


def test_a_number_is_no_date():
    with pytest.raises(lc.InputError, match="'43831' is not a date"):
        cohort(VISITS.assign(start=43831))
