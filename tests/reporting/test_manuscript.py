import io
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import docx
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.colors import to_hex
from matplotlib.text import Text

import lifecourse as lc
from lifecourse.data.design import Design
from lifecourse.data.syntax import parse
from lifecourse.data.table import as_table
from lifecourse.labels import Labels
from lifecourse.reporting.figures import render
from lifecourse.results.wording import without_code

SAVED = Path(__file__).parents[1] / "results" / "saved"
TITLES = {"y": "Glucose (mg/dL)", "sex": "Sex", "age": "Age (years)"}
TITLES |= {f"x{k}": f"Metal {letter}" for k, letter in enumerate("ABCDE", 1)}
RAW = re.compile(r"\bx[1-5]\b|\[T\.")


def saved(name, **facts):
    fit = lc.load(SAVED / f"{name}.nc")
    return replace(fit, facts=fit.facts | {"titles": TITLES} | facts)


def words(path):
    document = docx.Document(path)
    rows = [[cell.text for cell in row.cells] for table in document.tables for row in table.rows]
    return [paragraph.text for paragraph in document.paragraphs], rows


def test_terms_are_read_as_words():
    frame = pd.DataFrame({"sex": ["f", "m"] * 10, "race": [1, 2, 3, 3] * 5, "age": range(20)})
    formula = parse("sex * log(age + 1) + relevel(factor(race), ref='3') + ns(age, 2) + I(age^2)")
    design = Design.learn(formula, as_table(frame))
    labels = Labels.learn(TITLES, [design], [])
    assert {labels.of(term) for term in design.terms} == {
        "Intercept",
        "Sex: m vs f",
        "log(Age (years) + 1)",
        "race: 1 vs 3",
        "race: 2 vs 3",
        "Age (years), spline term 1",
        "Age (years), spline term 2",
        "Age (years)^2",
        "Sex: m vs f × log(Age (years) + 1)",
    }


def test_a_column_named_like_one_of_our_words_leaves_our_sentences_alone():
    labels = Labels({"time": "Follow-up", "mep": "MEP", "a": "Arsenic", "measured": "All there"})
    assert labels.text("as measured") == "as measured"
    assert labels.text("mep has a slope at every time.") == "MEP has a slope at every time."
    assert labels.cell("a, 2") == "Arsenic, 2"


@given(st.text(min_size=1, max_size=12))
def test_labelling_twice_changes_nothing_more(title):
    labels = Labels({"mep": f"A mep {title}.", "mbp": "MnBP"})
    once = labels.text("Both mep and mbp rose")
    assert once == f"Both A mep {title}. and MnBP rose" == labels.text(once)


@pytest.mark.parametrize("name", ["lowfr-3", "wqs-3"])
def test_figures_have_labels_and_tables_keep_their_keys(name):
    fit = saved(name)
    table = fit.table("weights" if name == "wqs-3" else "credible_sets")
    assert table["exposure"].str.fullmatch(RAW).all()
    (figure := lc.plot(table)).draw_without_rendering()
    texts = " ".join(text.get_text() for text in figure.findobj(Text))
    assert "Metal A" in texts
    assert not RAW.search(texts)


def test_an_exposure_keeps_its_colour():
    fit = saved("lowfr-3")
    points = lc.plot(fit, "cumulative_effects").axes[0].collections[-1].get_edgecolor()
    colours = dict(zip(fit.cumulative_effects()["exposure"], map(to_hex, points), strict=True))
    bars = lc.plot(fit, "credible_sets").axes[0].patches
    assert len(set(colours.values())) == 5
    assert [to_hex(bar.get_facecolor()) for bar in bars] == [
        colours[name] for name in fit.credible_sets()["exposure"]
    ]


def test_the_flow_chart_and_the_methods_count_everyone():
    fit = saved("wqs-3", exclusions={"not age >= 20": 1000, "missing sex": 7})
    assert fit.flow()["remaining"].tolist() == [1157, 157, 150]
    boxes = [text.get_text() for text in lc.plot(fit, "flow").axes[0].texts]
    assert {"1,157 in the data", "7 left out:\nmissing Sex", "150 analysed"} <= set(boxes)
    for phrase in (
        "Of 1,157 subjects",
        "1,000 (not Age (years) ≥ 20)",
        "adjusted for Sex and Age (years)",
        "Metal A, Metal B, Metal C and Metal D",
        "per quantile of the index",
        f"lifecourse {fit.version}, with seed 1",
    ):
        assert phrase in fit.methods()


@pytest.mark.parametrize(
    ("code", "read"),
    [
        ("!(pregnant %in% 1)", "pregnant not in 1"),
        ("!(site %in% c(1, 2)) & age >= 20", "site not in (1, 2) and age ≥ 20"),
        ("did not meet complete.cases(x, y)", "missing x or y"),
        ("cannot tell if x == 1, as x is missing", "cannot tell if “x = 1”, as x is missing"),
        ("did not meet time > 0", "did not meet “Follow-up > 0”"),
        ("missing outcome time", "missing outcome Follow-up"),
        ("is.na(x) | !is.na(y)", "x is missing or y is not missing"),
    ],
)
def test_conditions_are_read_without_code(code, read):
    assert without_code(code, Labels({"time": "Follow-up"})) == read


def test_the_word_file_has_real_tables_and_leads_with_what_was_asked(tmp_path):
    fit, path = saved("lowfr-3"), tmp_path / "paper.docx"
    asked = fit.contrast("x2", times=[1], per="iqr")
    lc.report(fit, path, tables={"asked": asked}, per="iqr")
    paragraphs, rows = words(path)
    assert "Metal B at time 1 from -1 to 1: " in paragraphs[paragraphs.index("Findings") + 1]
    cell = next(row[1] for row in rows if row[0] == "Metal A" and len(row) == 2)
    effect = fit.cumulative_effects(per="iqr").iloc[0]
    numbers = re.fullmatch(r"(\S+) \((\S+), (\S+)\)", cell).groups()
    expected = effect[["estimate", "lower", "upper"]].tolist()
    assert [*map(float, numbers)] == pytest.approx(expected, abs=effect["sd"] / 10)
    text = " ".join([*paragraphs, *map(" ".join, rows)])
    assert "per interquartile range of exposure." in fit.methods(per="iqr") in text
    assert any(line.startswith("Vehtari A") for line in paragraphs)
    assert not RAW.search(text)


@pytest.mark.filterwarnings("error")
def test_users_text_stays_text_in_every_file(tmp_path):
    fit = saved("wqs-3", titles={"x1": "<w:p>&\x00\x0b$\\x$", "y": "a\x1bb"})
    lc.report(fit, tmp_path / "paper.docx")
    paragraphs, rows = words(tmp_path / "paper.docx")
    assert paragraphs[0] == r"WQS: a\x1bb"
    assert any(r"<w:p>&\x00\x0b$\x$" in row for row in rows)
    svg = render({"weights": fit.weights()}, ["svg"])["weights"].files["svg"]
    assert "<w:p>&" in "".join(ElementTree.parse(io.BytesIO(svg)).getroot().itertext())


@pytest.mark.parametrize("imputed", [False, True])
def test_table_1_is_of_those_who_were_fitted(tmp_path, imputed):
    table, path = lc.simulate.mixture(subjects=90, exposures=3, seed=1).table, tmp_path / "a.docx"
    table.loc[:9, "age"] = None
    model = lc.ExposureRegression("y ~ age + sex", ["x1", "x2"])
    fit = lc.fit_imputed(model, table, 2, seed=1, cores=1) if imputed else model.fit(table)
    lc.report(fit, path, data=table, by="sex")
    everyone, *sexes = map(int, next(row for row in words(path)[1] if row[0] == "N")[-3:])
    assert everyone == sum(sexes) == (90 if imputed else 80)
    with pytest.raises(lc.InputError, match="give the data that were fitted"):
        lc.report(fit, path, data=table[:70])


def test_a_kind_of_file_that_cannot_be_written_is_refused(tmp_path):
    with pytest.raises(lc.InputError, match=r"\.docx or \.html"):
        lc.report(saved("wqs-3"), tmp_path / "paper.pdf")
