import gzip

import numpy as np
import pandas as pd
import polars
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse.data.table import as_table

CLEAN = "id,site,PM2.5 (µg/m³),age\n007,Évry,1.5,30\n008,Oslo,,41\n009,Évry,-0.25,29\n"
EXPECTED = {
    "id": ["007", "008", "009"],
    "site": ["Évry", "Oslo", "Évry"],
    "PM2.5 (µg/m³)": [1.5, np.nan, -0.25],
    "age": [30, 41, 29],
}
EUROPEAN = CLEAN.replace(",", ";").replace("1.5", "1,5").replace("0.25", "0,25")
SPELLINGS = {
    "clean": CLEAN,
    "semicolons and decimal commas": EUROPEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "Windows lines": CLEAN.replace("\n", "\r\n"),
    "old Mac lines": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows text": CLEAN.encode("cp1252"),
    "a title": "Births, 2020\n\n" + CLEAN,
    "a padded title": "Births,,,\n,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n008", "\n\n,,,\n  \n008") + "\n\n",
    "an empty column": CLEAN.replace("\n", ",\n"),
    "stray spaces": CLEAN.replace(",", " , "),
    "quotes after spaces": CLEAN.replace(",Oslo", ', "Oslo"'),
    "NA": CLEAN.replace(",,", ",NA,"),
    "a dot": CLEAN.replace(",,", ",.,"),
    "a typographic minus": CLEAN.replace("-0", "−0"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_way_of_saving_a_file_reads_the_same(write, spelling):
    frame = lc.read_table(write(SPELLINGS[spelling]))
    pd.testing.assert_frame_equal(frame, pd.DataFrame(EXPECTED), check_dtype=False)


def test_gzip(write):
    assert lc.read_table(write(gzip.compress(CLEAN.encode()), "a.csv.gz"))["age"].sum() == 100


def test_blank_text_in_a_frame_is_missing():
    np.testing.assert_array_equal(
        as_table(pd.DataFrame({"a": ["1", " "]})).numbers("a"), [1, np.nan]
    )


def test_polars_frames_are_tables():
    assert as_table(polars.DataFrame({"a": [1.5, None]})).numbers("a")[0] == 1.5


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=20))
def test_numbers_survive_text_exactly_under_either_mark(values):
    for mark in ".,":
        frame = pd.DataFrame({"a": [repr(value).replace(".", mark) for value in values]})
        assert as_table(frame, mark).numbers("a").tolist() == values


def test_an_ambiguous_number_asks_for_the_mark(write):
    path = write('a,b\n"1,234",1\n"2,500",2\n')
    with pytest.raises(lc.InputError, match=r"column 'a', row 2: '1,234'.*decimal="):
        as_table(path).numbers("a")
    assert as_table(path, ".").numbers("a").tolist() == [1234, 2500]
    assert as_table(path, ",").numbers("a").tolist() == [1.234, 2.5]


def test_other_columns_settle_the_mark(write):
    assert as_table(write('a,b\n"1,234",1.5\n')).numbers("a")[0] == 1234


def test_errors_give_the_row_as_a_spreadsheet_shows_it(write):
    with pytest.raises(
        lc.InputError, match=r"data\.csv, column 'b', row 6: 'high' is not a number"
    ):
        as_table(write("Title\n\na,b,c\n1,2,3\n\n4,high,6\n")).numbers("b")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "row 3: expected 3 cells"),
        ("a,b,c\n1,2,3\n4,5,5,5\n6,7,8\n", "row 3: expected 3 cells"),
        ("id,b\n1,2\n2,3\nTotal,5\n", "row 4: 'Total' is a summary"),
        (b"PK\x03\x04\x00\x00\x08\x00\x81\x8d", "not a text table"),
    ],
)
def test_unreadable_files_are_refused(write, content, message):
    with pytest.raises(lc.InputError, match=message):
        lc.read_table(write(content))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(lc.InputError, match=r"absent\.csv"):
        lc.read_table(tmp_path / "absent.csv")


def test_a_repeated_column_is_refused_when_used(write):
    table = as_table(write("a,a,b\n1,2,3\n"))
    assert table.numbers("b")[0] == 3
    with pytest.raises(lc.InputError, match="more than one column 'a'"):
        table.numbers("a")


@pytest.mark.parametrize(
    "content",
    [
        'id,y,note\n1,3,ok\n2,4,"moved\n3,5,ok\n4,6,ok\n',
        'id,note,y\n1,ok,3\n2,"moved,4\n3,ok,5\n4,ok,6\n',
        'id,y,note\n1,3,ok\n2,4,"moved\n3,5,ok\n4,6,"ill"\n5,7,ok\n',
        'id,y,note\n1,3,ok\n2,4,"moved\n3,5,ok\n4,6,grew 2"\n5,7,ok\n',
        'id,y,note\n1,3,ok\n2,4,"moved\n' + "3,5,ok\n" * 30_000,
    ],
    ids=range(5),
)
def test_a_stray_quote_swallows_no_rows(write, content):
    with pytest.raises(lc.InputError, match="row 3: a quote opens"):
        lc.read_table(write(content))


def test_quoted_lines_and_inches_are_cells(write):
    found = lc.read_table(write('id,y,note\n1,3,"moved,\nthen ""ill"""\n2,4,grew 2"\n'))
    assert found["note"].tolist() == ['moved,\nthen "ill"', 'grew 2"']


@pytest.mark.parametrize(
    "content",
    [
        '"id" "site" "y"\n"1" 101 "New York" 3.5\n"2" 102 "Oslo" NA\n',
        '"id" "site" "y"\n"1" 101 "New York" 3,5\n"2" 102 "Oslo" NA\n',
        '"id"\t"site"\t"y"\n"1"\t101\t"New York"\t3.5\n"2"\t102\t"Oslo"\tNA\n',
        "id\tsite\ty\n1\t101\tNew York\t3.5\n2\t102\tOslo\tNA\n",
        '  id  site        y\r\n 101  "New York"  3.5 \r\n 102  Oslo        NA\r\n',
        "id,site,y\n101,New York,3.5,\n102,Oslo,,\n",
    ],
)
def test_r_and_others_write_tables_their_own_way(write, content):
    expected = pd.DataFrame({"id": [101, 102], "site": ["New York", "Oslo"], "y": [3.5, np.nan]})
    pd.testing.assert_frame_equal(lc.read_table(write(content)), expected, check_dtype=False)


def test_row_names_that_say_something_are_kept(write):
    found = lc.read_table(write('"x" "y"\n"A7" 1 2\n"B2" 3 4\n'))
    assert found["(column 1)"].tolist() == ["A7", "B2"]


def test_unquoted_decimal_commas_are_not_row_names(write):
    with pytest.raises(lc.InputError, match="expected 2 cells"):
        lc.read_table(write("id,y\n1,3,5\n2,4,5\n"))


@pytest.mark.parametrize(
    "content", [",y\nA,1\nB,2\n", "Title,\n,y\nA,1\nB,2\n", ",,y\nA,a,1\nB,a,2\n"]
)
def test_a_header_may_have_a_blank_corner(write, content):
    assert lc.read_table(write(content))["y"].tolist() == [1, 2]


def test_decimal_ids_stay_apart_but_measurements_are_numbers(write):
    ids = [f"12.{member}" for member in range(1, 12)]
    rows = "".join(f"{each},{each},{'3.10' if each == '12.1' else 3.1}\n" for each in ids)
    found = lc.read_table(write(f"child_id,animal,lipid\n{rows}"))
    assert found["child_id"].tolist() == found["animal"].tolist() == ids
    assert (found["lipid"] == 3.1).all()
