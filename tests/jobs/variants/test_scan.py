import pickle
import sys
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import polars
import pytest
from bed_reader import to_bed
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import lifecourse as lc
from lifecourse.cli.main import main
from lifecourse.jobs.variants import scan as scanning
from lifecourse.jobs.variants.genotypes import Notation
from lifecourse.jobs.variants.inputs import open_genotypes

MODEL = lc.LatentTrait(
    continuous=["glucose", "sbp", "hdl"],
    binary=["fatty_liver"],
    latent="age",
    direct="sex",
    subject="id",
    cluster="family",
)
BRIEF = {"seed": 1, "chains": 1, "draws": 12, "tune": 20, "top": 0, "cores": 1, "progress": False}


@pytest.fixture(scope="module")
def data():
    return lc.simulate.families(120, visits=2, effect=0.8, missing=0.1, null_variants=6000, seed=1)


@pytest.fixture(scope="module")
def scan(data):
    options = {
        "variant_map": data.variant_map,
        "top": 2,
        "seed": 1,
        "chains": 2,
        "cores": 1,
        "progress": False,
    }
    return lc.scan_variants(MODEL, data.table, data.genotypes, **options)


@pytest.fixture
def few(data):
    return data.genotypes[["id", "snp", *(f"v{k}" for k in range(1, 8))]].copy()


def brief(table, genotypes, model=MODEL, **options):
    with warnings.catch_warnings(action="ignore", category=lc.ConvergenceWarning):
        return lc.scan_variants(model, table, genotypes, **BRIEF | options)


def write_bed(path, genotypes):
    properties = {"iid": genotypes["id"].astype(str), "sid": genotypes.columns[1:]}
    properties |= {"chromosome": ["X"] * 4 + ["2"] * 4, "bp_position": range(10, 90, 10)}
    to_bed(path, genotypes.iloc[:, 1:].to_numpy(float, copy=True), properties)
    return path


def test_the_variant_is_found_and_the_rest_are_null(scan):
    assert scan.converged
    table = scan.variants()
    assert list(table["variant"][table["p_value"] < scan.threshold]) == ["snp"]
    assert 0.9 < scan.inflation < 1.1
    assert table.query("variant != 'snp'")["z"].std() == pytest.approx(1, abs=0.04)
    top, refits = scan.top_variants(), scan.refits()
    assert list(refits["variant"]) == list(top["variant"][:2])
    assert refits["pleiotropic"][0] > 0.99
    assert refits["one_phenotype"][0] < 0.01
    effects = scan.refit_effects().query("variant == 'snp'")
    assert list(np.sign(effects["estimate"])) == [1, 1, -1, 1]
    assert refits["pleiotropic"][1] < 0.3  # though it is the best of 6,000 null variants
    assert refits["bayes_factor"][1] > 10
    shrunk = top["estimate"][1] / (1 + (top["sd"][1] / 0.2) ** 2)
    assert refits["estimate"][1] == pytest.approx(shrunk, rel=0.15)


def test_a_saved_scan_and_its_figures(scan, tmp_path):
    scan.save(tmp_path / "scan.nc")
    loaded = lc.load(tmp_path / "scan.nc")
    assert loaded.summary() == scan.summary()
    for name, table in scan.tables().items():
        assert_frame_equal(loaded.table(name), table)
    manhattan = lc.plot(loaded).axes[0]
    assert [label.get_text() for label in manhattan.get_xticklabels()] == list(
        map(str, range(1, 23))
    )
    assert manhattan.texts[0].get_text() == "snp"
    assert f"{scan.inflation:.3f}" in lc.plot(scan.qq()).axes[0].get_title()


def test_every_source_gives_the_same_tests(data, few, tmp_path):
    few["v1"] = few["v1"].mask(few.index % 7 == 0)
    expected = brief(data.table, few).variants()
    few = few.sample(frac=1, random_state=1)
    few.to_csv(tmp_path / "dosages.csv.gz", index=False, na_rep="NA")
    few.rename(columns={"id": "IID"}).to_csv(tmp_path / "d.txt", sep=";", decimal=",", index=False)
    write_bed(tmp_path / "set.bed", few)
    few.to_parquet(tmp_path / "d.parquet")
    sources = [(tmp_path / "dosages.csv.gz", None), (tmp_path / "d.txt", "IID")]
    sources.append((tmp_path / "d.parquet", None))
    for source, column in [*sources, (tmp_path / "set", None), (polars.from_pandas(few), None)]:
        found = brief(data.table[::-1], source, genotype_id=column).variants()
        assert_frame_equal(found[expected.columns], expected)


@pytest.mark.parametrize("separator", [" ", "\t", "   "])
def test_plink_s_raw_columns_are_not_variants(data, few, tmp_path, separator):
    few["v1"] = few["v1"].astype("Int8").mask(few.index % 7 == 0)
    expected = brief(data.table, few, variant_map=data.variant_map).variants()
    raw = few.drop(columns="id").add_suffix("_A").assign(v1_HET=0)
    first = {
        "FID": 0,
        "IID": few["id"],
        "PAT": 0,
        "MAT": 0,
        "SEX": 1 + few.index % 2,
        "PHENOTYPE": -9,
    }
    raw = pd.concat([pd.DataFrame(first), raw if separator == " " else raw.iloc[:, :-1]], axis=1)
    (tmp_path / "g.raw").write_text(raw.to_csv(index=False, na_rep="NA").replace(",", separator))
    for source in (tmp_path / "g.raw", raw):
        found = brief(data.table, source, variant_map=data.variant_map)
        assert_frame_equal(found.variants().iloc[:, 1:], expected.iloc[:, 1:])
        assert "not variants: 'FID', 'PAT', 'MAT', 'SEX', 'PHENOTYPE'" in found.summary()


def test_tasks_can_be_pickled_and_their_size_changes_nothing(data, few, tmp_path, monkeypatch):
    expected, counts = brief(data.table, few, top=1), []

    def elsewhere(work, shared, tasks, **options):
        work, shared, tasks = pickle.loads(pickle.dumps((work, shared, tasks)))
        counts.append((len(tasks), options["client"]))
        return [work(shared, task) for task in tasks]

    monkeypatch.setattr(scanning, "run_tasks", elsewhere)
    monkeypatch.setattr("lifecourse.jobs.variants.genotypes.TASK", 3 * len(few))
    found = brief(data.table, write_bed(tmp_path / "set.bed", few), top=1, client="client")
    assert counts == [(3, "client"), (1, "client")]
    assert list(found.variants()["z"]) == pytest.approx(list(expected.variants()["z"]))
    assert_frame_equal(found.refits(), expected.refits())


def test_everything_untested_is_counted(data, few):
    male = data.table.groupby("id")["sex"].first().eq("male").to_numpy() * 1
    few = few.assign(v1=0.3, v2=np.nan, v3=male, v4=few["v4"].mask(few.index >= len(few) - 4))
    few["v5"], few["v6"] = 2 - few["v7"], (few.index == 0) * 1  # the carrier is not analysed
    few["id"] = few["id"].mask(few["id"] <= 3, -few["id"])
    found = brief(data.table, pd.concat([few, few[:1].assign(id=-9)]))
    assert dict(found.counts().to_numpy()) == {
        "subjects analysed": len(few) - 3,
        "subjects with no genotypes": 3,
        "genotyped IDs not in the data": 4,
        "variants read": 8,
        "variants tested": 4,
        "variants with no variation": 2,
        "variants with no calls": 1,
        "variants aliased with the covariates": 1,
        "missing calls set to the variant's mean": 4,
    }
    assert "3 subjects with no genotypes, and 4 genotyped IDs" in found.summary()
    assert "4 tested (no variation: 2;" in found.summary()
    z = found.variants().set_index("variant")["z"]
    assert z["v5"] == pytest.approx(-z["v7"])
    assert list(z.index[z.isna()]) == ["v1", "v2", "v3", "v6"]


def test_a_scan_with_nothing_to_test_still_reports(data, few, tmp_path):
    found = brief(data.table, few[["id"]].assign(v=1), top=3)
    assert "No variant could be tested." in found.summary()
    assert lc.plot(found).axes
    assert found.qq().empty


cells = st.sampled_from(["0", "1", "2", "0.25", "1e-1", " 1.5", '"2"', "", "NA", "."])


@given(
    st.lists(st.tuples(cells, cells), min_size=1, max_size=4),
    st.sampled_from(",\t;|"),
    st.integers(0, 2),
)
def test_text_is_read_cell_for_cell(tmp_path_factory, rows, separator, place):
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    ids = [f"00{k}{separator}x" for k in range(len(rows))]
    lines = [
        separator.join([*row[:place], f'"{id}"', *row[place:]])
        for id, row in zip(["id", *ids], [("a", "b"), *rows], strict=True)
    ]
    path.write_bytes("\ufeff".encode() + "\r\n".join([*lines, "", ""]).encode())
    with open_genotypes(path, None, "id", Notation()) as source:
        values = source.reader.read(np.arange(len(rows)), range(2))
    expected = [[pd.to_numeric(cell.strip('" '), "coerce") for cell in row] for row in rows]
    np.testing.assert_allclose(values, expected, rtol=1e-6)
    assert list(source.ids) == ids
    assert not source.reader.path.exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,a,b\n1,0,1\n2,0,-9\n", "g.csv, column 'b', row 3: '-9' is not an allele count"),
        ("a,id,b\n0,1,AG\n", "column 'b', row 2: 'AG' is not an allele count"),
        ("id,a,b\n1,0\n", "row 2: expected 3 cells"),
        ("mouse,a\n1,0\n", "no column 'id'.*genotype_id"),
        ("id,a,a\n1,0,0\n", "more than one column 'a'"),
        ("id,a\n1,0\n1,1\n", "Subject '1' is in g.csv more than once"),
        ("id,a\n,0\n", "row 2: the subject's ID is missing"),
        ("id,a\nx1,0\n", r"No subject of the table \('1', .* \('x1'\)"),
        ("id\n1\n", "no variants"),
        ("", "no column 'id'"),
        (b"id,a\n\xff\xfe", "not a text table"),
    ],
)
def test_bad_tables_of_dosages(data, write, text, message):
    with pytest.raises(lc.InputError, match=message):
        brief(data.table[:90], write(text, "g.csv"))


def test_bad_requests(data, few):
    table = data.table[:90]
    for options, message in [
        ({"model": replace(MODEL, subject=None)}, "needs subject"),
        ({"model": replace(MODEL, variants="snp")}, "holds no variants"),
        ({"model": replace(MODEL, variant_scale=1)}, "top is 0"),
        ({"model": "glucose"}, "needs a LatentTrait"),
        ({"top": -1}, "top must be"),
        ({"variant_map": data.variant_map.drop(columns="position")}, "no column for the position"),
        ({"variant_map": data.variant_map[-3:]}, "Name the variants alike"),
        ({"genotypes": few.assign(v2=3)}, "column 'v2', row 0: '3' is not an allele count"),
        ({"genotypes": "nowhere.csv"}, "no file nowhere.csv"),
    ]:
        with pytest.raises(lc.InputError, match=message):
            brief(table, **{"genotypes": few} | options)


def test_bad_plink_sets(data, few, tmp_path, monkeypatch):
    table, path = data.table[:90], write_bed(tmp_path / "set.bed", few)
    with pytest.raises(lc.InputError, match="Leave variant_map out"):
        brief(table, path, variant_map=data.variant_map)
    for content, message in [(path.read_bytes()[:-5], "wrong size"), (b"id,a", "does not start")]:
        path.write_bytes(content)
        with pytest.raises(lc.InputError, match=message):
            brief(table, path)
    path.with_suffix(".fam").unlink()
    with pytest.raises(lc.InputError, match=r"no file .*set\.fam"):
        brief(table, path)
    monkeypatch.setitem(sys.modules, "bed_reader", None)
    with pytest.raises(lc.InputError, match=r"lifecourse\[plink\]"):
        brief(table, path)


def test_the_command(data, few, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table, few = (each.assign(id=each["id"].map("person-{}".format)) for each in (data.table, few))
    table.to_csv("visits.csv", index=False)
    few.to_csv("dosages.csv", index=False)
    data.variant_map[1:].to_csv("variants.csv", index=False)
    command = "scan-variants visits.csv --genotypes dosages.csv --variant-map variants.csv --top 1"
    command += " --continuous glucose sbp hdl --binary fatty_liver --latent age --direct sex"
    command += " --subject id --cluster family --seed 1 --chains 1 --draws 12 --tune 20"
    assert main([*command.split(), "--out", "."]) == 2
    assert "would overwrite 'variants.csv'" in capsys.readouterr().err
    assert main(command.split()) == 3
    assert "do not report the refits of 'snp'" in capsys.readouterr().err
    expected = brief(table, few, top=1)
    assert_frame_equal(pd.read_csv("results/refits.csv"), expected.refits())
    written = pd.read_csv("results/variants.csv")
    assert list(written["p_value"]) == pytest.approx(list(expected.variants()["p_value"]))
    assert list(written["variant"][written["position"].isna()]) == ["v1"]
    page = (tmp_path / "results/report.html").read_text()
    assert "The inflation factor is" in page
    assert "person-" not in page
    assert b"person-" not in (tmp_path / "results/fit.nc").read_bytes()


@pytest.mark.parametrize("form", ["g.csv", "g.parquet", "frame"])
@pytest.mark.parametrize("missing", [[-9, "?", 0], {"v*": [-9, "?"]}])
def test_declared_codes_and_decimal_marks_reach_the_genotypes(tmp_path, form, missing):
    """A code that is an allele count, such as PLINK's 0 for a phenotype, leaves those alone."""
    frame = pd.DataFrame({"id": [1, 2, 3], "v1": [0, -9.0, 2], "v2": ["0,125", "?", "1"]})
    frame.to_csv(tmp_path / "g.csv", index=False)
    frame.to_parquet(tmp_path / "g.parquet")
    given = frame if form == "frame" else tmp_path / form
    with open_genotypes(given, None, "id", Notation.given(",", missing)) as source:
        found = source.reader.read(np.arange(3), range(2))
    np.testing.assert_equal(found, [[0, 0.125], [np.nan, np.nan], [2, 1]])
    with pytest.raises(lc.InputError), open_genotypes(given, None, "id", Notation()):
        pass


@pytest.mark.filterwarnings("ignore::lifecourse.ConvergenceWarning")
def test_a_subset_is_as_if_the_others_were_absent(data):
    few, condition = data.genotypes.iloc[:, :20], "family <= 60"
    part = lc.scan_variants(replace(MODEL, subset=condition), data.table, few, **BRIEF)
    alone = lc.scan_variants(MODEL, data.table.query(condition), few, **BRIEF)
    assert_frame_equal(part.variants(), alone.variants())
    first = part.exclusions().iloc[0]
    assert (first["reason"], first["visits"]) == (
        f"did not meet {condition}",
        (data.table["family"] > 60).sum(),
    )
