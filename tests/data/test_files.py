import gzip
from datetime import date
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse.data.files import reading
from lifecourse.data.table import as_table

FRAME = pd.DataFrame(
    {"id": ["007", "008", "009"], "lead": [0.0, np.nan, 1.25], "site": ["Oslo", "Bern", "Oslo"]}
)
WRITERS = {
    "a.parquet": lambda path: FRAME.set_index("id").to_parquet(path),
    "a.xlsx": lambda path: FRAME.to_excel(path, index=False, startrow=2, startcol=1),
    "a.dta": lambda path: pyreadstat.write_dta(FRAME, path),
    "a.sav": lambda path: pyreadstat.write_sav(FRAME, path),
    "a.XPT": lambda path: pyreadstat.write_xport(FRAME, path),
}


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_reads_the_same_gzipped_or_not(tmp_path, write, name):
    WRITERS[name](tmp_path / name)
    contents = (tmp_path / name).read_bytes()
    for path in (tmp_path / name, write(gzip.compress(contents), f"{name}.gz")):
        pd.testing.assert_frame_equal(
            lc.read_table(path), FRAME, check_dtype=False, check_exact=True
        )
    with pytest.raises(lc.InputError, match=f"Cannot read .*{name}"):
        lc.read_table(write(contents[:40], name))


def test_a_workbook_as_people_type_it(tmp_path):
    rows = [["Results, 2020"], [], ["id", "bpa ", "seen"], [1, 0.125, date(2020, 3, 1)]]
    rows += [[2, "<0,05", None], [], [3, " 1,5", "NA"], [4, ".", None]]
    table = as_table(workbook(tmp_path / "a.xlsx", data=rows, notes=[["Made by the lab"]]))
    values, below = table.readings("bpa")
    np.testing.assert_array_equal(values, [0.125, 0.05, 1.5, np.nan])
    assert below.tolist() == [False, True, False, False]
    assert table.frame.index.tolist() == [4, 5, 7, 8]
    assert table.labels("seen").dropna().tolist() == ["2020-03-01"]


def test_two_tables_in_a_workbook_need_a_choice(tmp_path):
    path = workbook(tmp_path / "a.xlsx", old=[["a", "b"], [1, 2]], new=[["a", "b"], [3, 4]])
    with pytest.raises(lc.InputError, match=r"'old', 'new'.*sheet="):
        lc.read_table(path)
    assert lc.read_table(path, sheet="new")["a"].tolist() == [3]


def test_value_labels_and_missing_codes(tmp_path):
    frame = pd.DataFrame(
        {"school": [3.0, 1, 9, 2], "age": [30.0, 85, 999, 41], "bmi": [20.0, -1, 22, 23]}
    )
    labels = {"school": {1: "Low", 2: "Middle", 3: "High"}, "age": {85: "85+", 999: "Refused"}}
    path = tmp_path / "a.sav"
    pyreadstat.write_sav(
        frame, path, variable_value_labels=labels, missing_ranges={"school": [9], "bmi": [-1]}
    )
    found = lc.read_table(path)
    assert found["school"].cat.categories.tolist() == ["Low", "Middle", "High"]
    assert found.isna().sum().tolist() == [1, 1, 1]
    assert found["age"].max() == 85
    assert "999.0 (Refused)" in found.attrs["lifecourse_notes"][0]
    assert lc.read_table(path, labels=False)["school"].dropna().tolist() == [3, 1, 2]

    coded = pd.DataFrame({"x": pd.Series([1.5, "a"], dtype=object)})
    pyreadstat.write_dta(coded, tmp_path / "a.dta", missing_user_values={"x": ["a"]})
    np.testing.assert_array_equal(lc.read_table(tmp_path / "a.dta")["x"], [1.5, np.nan])


def test_more_missing_codes_are_counted(write):
    found = lc.read_table(write("a,b\n-99.0,x\n2,unknown\n"), missing=[-99, "unknown"])
    assert found.isna().to_numpy().tolist() == [[True, False], [False, True]]
    assert "a: 1, b: 1" in found.attrs["lifecourse_notes"][0]


def test_a_decimal_comma_survives_a_trip_through_a_frame(write):
    frame = lc.read_table(write("a;b\n1,234;0,5\n<0,125;2\n"))
    assert as_table(frame).readings("a")[0].tolist() == [1.234, 0.125]
    for doubtful in (write('a,b\n"1,234",1\n'), pd.DataFrame({"a": ["1,234"]}, dtype="string")):
        with pytest.raises(lc.InputError, match="fraction or thousands"):
            lc.read_table(doubtful)


@given(st.lists(st.from_regex(r"[0-9]{1,20}", fullmatch=True), min_size=1, max_size=8))
def test_digits_are_never_lost(ids):
    found = lc.read_table(pd.DataFrame({"id": ids}, dtype="string"))
    assert found["id"].astype(str).tolist() == ids


def test_a_file_past_the_limit_is_refused(write, monkeypatch):
    monkeypatch.setattr(reading, "MAX_BYTES", 10**7)
    with pytest.raises(lc.InputError, match="which is the limit"):
        lc.read_table(write(gzip.compress(b"1\n" * 10**7, 1), "a.csv.gz"))


def test_a_join_keeps_the_first_table_and_counts_the_unmatched(write, quick, table):
    people = write(table[["id", "glucose", "sex"]][:-5].to_csv(index=False, sep=";", decimal=","))
    laboratory = table.drop(columns="glucose")[3:].iloc[::-1].astype({"id": float})
    joined = lc.read_table([people, laboratory], on="id")
    pd.testing.assert_frame_equal(joined[3:], table[joined.columns][3:-5], check_dtype=False)
    note = "3 of 225 rows have no match in it, and 5 of its 227 rows match none"
    assert note in lc.describe(joined).summary()


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("id,b\n007,1\n007,2\n", "row 3: '007' is repeated"),
        ("id,b\n7,1\n10,2\n", "'007' and b.csv has '7'"),
        ("id,b\n1,1\n", "No ID in a.csv"),
        ("code,b\n1,1\n", "no column 'id' in b.csv"),
    ],
)
def test_doubtful_joins_are_refused(write, second, message):
    with pytest.raises(lc.InputError, match=message):
        lc.read_table([write("id,a\n007,1\n10,2\n", "a.csv"), write(second, "b.csv")], on="id")


def test_columns_that_disagree_are_both_kept(write):
    files = write("id,v,age\n1,1,30\n1,2,31\n", "a.csv"), write("id,v,age\n1,2,40\n", "b.csv")
    joined = lc.read_table(files, on=["id", "v"])
    assert list(joined) == ["id", "v", "age (a.csv)", "age (b.csv)"]


def test_a_transport_file_cut_short_is_refused(tmp_path, write):
    frame = pd.DataFrame(np.arange(1.0, 301).reshape(-1, 3), columns=list("abc"))
    pyreadstat.write_xport(frame, tmp_path / "a.xpt")
    for lost in (1, 24, 80, 160):
        with pytest.raises(lc.InputError, match="cut short"):
            lc.read_table(write((tmp_path / "a.xpt").read_bytes()[:-lost], "b.xpt"))


def test_a_transport_file_may_be_latin_1_and_pandas_may_read_it(tmp_path, write):
    frame = pd.DataFrame({"pb_t1": [1.5, 0.0], "site": ["@vry", "Oslo"]})
    pyreadstat.write_xport(
        frame, tmp_path / "a.xpt", column_labels=["@g", ""], file_format_version=5
    )
    latin = (tmp_path / "a.xpt").read_bytes().replace(b"@g", b"\xb5g").replace(b"@v", b"\xc9v")
    assert lc.read_table(write(latin, "b.xpt"))["site"].tolist() == ["Évry", "Oslo"]
    for data in (
        pd.read_sas(tmp_path / "a.xpt", encoding="ascii"),
        write("pb_t1\n1.5\n5.397605e-79\n"),
    ):
        with pytest.raises(lc.InputError, match="log of 0"):
            lc.Cohort.from_wide(data, "{exposure}_t{time}").log()


def test_a_parquet_index_that_is_also_a_column(tmp_path):
    FRAME.set_index("id", drop=False).to_parquet(tmp_path / "a.parquet")
    assert list(lc.read_table(tmp_path / "a.parquet")) == list(FRAME)
    FRAME.rename_axis("id").to_parquet(tmp_path / "a.parquet")
    assert list(lc.read_table(tmp_path / "a.parquet")) == ["id (index)", *FRAME]


def test_error_cells_are_counted_and_merged_cells_filled(tmp_path):
    rows = [["Title"], ["id", "site", "y"], [1, "Oslo", 1.5], [2, None, "#DIV/0!"], [3, None, 2]]
    book = openpyxl.load_workbook(workbook(tmp_path / "a.xlsx", data=rows))
    for cells in ("A1:C1", "B3:B4"):
        book["data"].merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    found = lc.read_table(tmp_path / "a.xlsx")
    assert found["site"].fillna("").tolist() == ["Oslo", "Oslo", ""]
    np.testing.assert_array_equal(found["y"], [1.5, np.nan, 2])
    assert "(y: 1)" in found.attrs["lifecourse_notes"][1]
    book["data"].merge_cells("A5:B5")
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(lc.InputError, match="row 5: columns 1 to 2 are merged"):
        lc.read_table(tmp_path / "a.xlsx")


def test_a_header_of_two_rows(tmp_path):
    rows = [["id", "site", "Blood", None], [None, None, "pb", "hg"], [1, "Oslo", 2, 3]]
    book = openpyxl.load_workbook(workbook(tmp_path / "a.xlsx", data=rows))
    for cells in ("A1:A2", "B1:B2", "C1:D1"):
        book["data"].merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    found = lc.read_table(tmp_path / "a.xlsx").to_dict("records")
    assert found == [{"id": 1, "site": "Oslo", "pb": 2, "hg": 3}]


def test_merged_cells_of_an_open_document(tmp_path):
    def cell(text, more=""):
        kind = 'office:value-type="string"'
        return f"<table:table-cell {kind} {more}><text:p>{text}</text:p></table:table-cell>"

    rows = [cell("id") + cell("site"), cell("a") + cell("Oslo", 'table:number-rows-spanned="2"')]
    rows += [cell("b") + "<table:covered-table-cell/>"]
    spaces = " ".join(
        f'xmlns:{each}="urn:oasis:names:tc:opendocument:xmlns:{each}:1.0"'
        for each in ("office", "table", "text")
    )
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with ZipFile(tmp_path / "a.ods", "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest/>")
        file.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="a">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    assert lc.read_table(tmp_path / "a.ods")["site"].tolist() == ["Oslo", "Oslo"]


def test_single_precision_at_the_limit_is_detected():
    frame = pd.DataFrame({"bpa_t1": np.float32([0.7, 0.6999, 99.9])})
    for data in (frame, frame.astype(float)):
        cohort = lc.Cohort.from_wide(lc.read_table(data, missing=[99.9]), "{exposure}_t{time}")
        assert cohort.with_detection_limits({"bpa": 0.7}).below.ravel().tolist() == [0, 1, 0]
        assert np.isnan(cohort.readings[2, 0])


def test_bytes_as_pandas_leaves_them_are_text():
    assert as_table(pd.DataFrame({"site": [b"\xc9vry"]})).labels("site")[0] == "Évry"
