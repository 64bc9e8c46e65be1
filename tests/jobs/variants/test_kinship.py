"""Relatedness and rare variants in a scan."""

import warnings
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import lifecourse as lc
from lifecourse.cli.main import main
from lifecourse.jobs.variants import markers
from lifecourse.jobs.variants.genotypes import Notation
from lifecourse.jobs.variants.inputs import open_genotypes
from lifecourse.jobs.variants.pedigrees import read_kinship
from lifecourse.methods.latent import grouping
from lifecourse.methods.latent.kernels.tails import Urns, tail_deviates
from lifecourse.methods.latent.simulate import inherit

MODEL = lc.LatentTrait(continuous=["glucose", "sbp", "hdl"], latent="age", subject="id")
BRIEF = {"seed": 1, "chains": 1, "draws": 30, "tune": 30, "top": 0, "cores": 1, "progress": False}


@pytest.fixture(scope="module")
def data():
    return lc.simulate.families(120, visits=2, effect=0, null_variants=6000, seed=2)


def scan(table, genotypes, model=MODEL, **options):
    with warnings.catch_warnings(action="ignore", category=lc.ConvergenceWarning):
        return lc.scan_variants(model, table, genotypes, **BRIEF | options)


def variance(found):
    return (found.variants()["z"] ** 2).mean()


def tabular(father, mother):
    """The relationship matrix by the textbook recursion. Parents count from 1, and 0 is unknown."""
    matrix = np.zeros((len(father) + 1,) * 2)
    for i, (f, m) in enumerate(zip(father, mother, strict=True), 1):
        matrix[i, :i] = matrix[:i, i] = (matrix[f, :i] + matrix[m, :i]) / 2
        matrix[i, i] = 1 + matrix[f, m] / 2
    return matrix[1:, 1:]


def test_kinship_from_any_source_removes_the_inflation(data):
    ids = data.pedigree["id"]
    matrix = pd.DataFrame(tabular(data.pedigree["father"], data.pedigree["mother"]) / 2, ids, ids)
    sources = False, None, data.pedigree, matrix.iloc[::-1]
    none, *rest = (scan(data.table, data.genotypes, kinship=each) for each in sources)
    assert variance(none) > 1.25
    assert [variance(each) for each in rest] == pytest.approx([1, 1, 1], abs=0.06)
    np.testing.assert_allclose(rest[1].variants()["z"], rest[2].variants()["z"], atol=0.01)


def test_identical_twins_count_once(data):
    table = data.table[data.table["visit"] == 1]
    twins = table.assign(id=-table["id"], sbp=table["sbp"] + table["id"] % 3)
    genotypes = pd.concat([data.genotypes, data.genotypes.assign(id=-data.genotypes["id"])])
    assert variance(scan(pd.concat([table, twins]), genotypes)) == pytest.approx(1, abs=0.15)


def test_a_refit_takes_relatives_as_clusters_in_the_scan_s_unit():
    data = lc.simulate.families(150, visits=1, effect=0.6, seed=3)
    runs = {"top": 1, "draws": 200, "tune": 60}
    found = scan(data.table, data.genotypes, kinship=data.pedigree, **runs)
    given = scan(
        data.table, data.genotypes, replace(MODEL, cluster="family"), kinship=data.pedigree, **runs
    )
    assert "groups of relatives as clusters" in found.methods()
    effects = [each.refit_effects()["estimate"][0] for each in (found, given)]
    assert effects[0] == pytest.approx(effects[1], rel=0.1)
    through = found.refits()["estimate"][0] * found.loadings()["estimate"][0]
    assert through == pytest.approx(effects[0], rel=0.1)


def test_ancestry_makes_no_hit_and_no_refit(data):
    rng, second = np.random.default_rng(1), (data.pedigree["family"] % 2 == 0).to_numpy()
    both = [inherit(rng, data.pedigree, rng.uniform(0.2, 0.8, 3000)) for _ in range(2)]
    genotypes = pd.DataFrame(np.where(second[:, None], *both)).assign(id=data.pedigree["id"])
    shift = second[data.table["id"] - 1] * 1.5
    table = data.table.assign(
        **{k: data.table[k] + shift * data.table[k].std() for k in ("glucose", "sbp")}
    )
    model = replace(MODEL, cluster="family")
    assert variance(scan(table, genotypes, model, kinship=False)) > 3
    found = scan(table, genotypes, model, top=1)
    assert variance(found) == pytest.approx(1, abs=0.08)
    assert found.refits()["associated"][0] < 0.5


def test_the_tested_chromosome_is_left_out(data):
    """Linked copies of one variant would otherwise be an axis of kinship, and hide its effect."""
    table = data.table.assign(
        **{
            k: data.table[k] + 0.5 * data.table[k].std() * data.table["snp"]
            for k in ("glucose", "sbp")
        }
    )
    rng, snp = np.random.default_rng(1), data.genotypes["snp"].to_numpy()
    linked = np.where(rng.random((400, snp.size)) < 0.8, snp, rng.permuted([snp] * 400, axis=1))
    genotypes = pd.concat(
        [data.genotypes.iloc[:, :300], pd.DataFrame(linked.T).add_prefix("l")], axis=1
    ).assign(snp=snp)
    names = genotypes.columns[1:]
    chromosome = [k % 6 + 2 if name.startswith("v") else 1 for k, name in enumerate(names)]
    places = pd.DataFrame({"variant": names, "chromosome": chromosome, "position": range(700)})
    found = scan(table, genotypes, variant_map=places)
    assert found.variants().set_index("variant")["p_value"]["snp"] < 1e-6
    assert "leaving out a set of chromosomes" in found.summary()
    assert "too few independent" in scan(table, genotypes.iloc[:, :40]).summary()


def test_markers_are_common_variants_from_the_whole_file(data, tmp_path, monkeypatch):
    monkeypatch.setattr(markers, "MARKERS", 100)
    genotypes = data.genotypes.iloc[:, :1401].copy()
    genotypes.iloc[:, 1:] *= np.int8(1) * (np.arange(1400) % 5 == 0)
    genotypes.to_csv(tmp_path / "g.csv", index=False)
    with open_genotypes(tmp_path / "g.csv", None, "id", Notation()) as source:
        places, factor = markers._markers(source.reader, np.arange(len(genotypes)), 1400)
    assert places.size > 80
    assert places.max() > 1300
    np.testing.assert_allclose(factor, stats.zscore(genotypes.iloc[:, 1 + places]), atol=1e-4)


def test_groups_stay_small_and_large_clusters_are_still_allowed_for(data, monkeypatch):
    monkeypatch.setattr(grouping, "MAX_GROUP", 3)
    whole = read_kinship(data.pedigree, "id", Notation()).among(data.pedigree["id"].astype(str))
    groups = grouping.group_subjects(np.arange(len(data.pedigree)), whole)
    assert [each.shape[1] for each in groups] == [1, 2, 3]
    assert sorted(np.concatenate(groups, None)) == list(range(len(data.pedigree)))
    found = scan(data.table, data.genotypes, replace(MODEL, cluster="family"), kinship=False)
    assert variance(found) == pytest.approx(1, abs=0.1)


@given(st.integers(0, 10**6))
def test_a_pedigree_gives_the_textbook_matrix_with_inbreeding(seed):
    rng = np.random.default_rng(seed)
    father, mother = rng.integers(0, np.arange(1, 13), (2, 12))
    pedigree = pd.DataFrame({"IID": range(1, 13), "Sire": father, "Dam": mother})
    found = read_kinship(pedigree.sample(frac=1, random_state=seed), "id", Notation())
    found = found.among(pedigree["IID"].astype(str))
    whole = found.between(slice(None), slice(None)) + found.explained @ found.explained.T
    np.testing.assert_allclose(whole, tabular(father, mother), atol=1e-12)


def test_bad_kinship(data):
    pedigree, ids = data.pedigree, data.pedigree["id"]
    matrix = pd.DataFrame(np.eye(len(ids)), ids, ids)
    for given_kinship, message in [
        (pedigree[1:].replace({"father": {1: 0}}), "Subjects '1' are not in the pedigree"),
        (pedigree.assign(father=pedigree["id"]), "'1' is their own ancestor"),
        (pd.concat([pedigree, pedigree[:1]]), "is repeated"),
        (pedigree.drop(columns="mother"), "kinship is a pedigree"),
        (matrix.to_numpy(), "needs the subjects' IDs"),
        (matrix + np.tri(len(ids), k=-1) / 4, "mirror image"),
        (1 - matrix, "is not positive"),
        (matrix.replace(0, np.nan), "is missing"),
        ("nowhere.fam", "Cannot read nowhere.fam"),
    ]:
        with pytest.raises(lc.InputError, match=message):
            scan(data.table, data.genotypes.iloc[:, :3], kinship=given_kinship)


def test_the_command_takes_kinship(data, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("lifecourse.cli.analyse.deliver", lambda _, found: print(found.summary()))
    data.table.to_csv("visits.csv", index=False)
    data.genotypes.iloc[:, :5].to_csv("g.csv", index=False)
    data.pedigree.assign(sex=1, case=-9).to_csv("p.fam", sep=" ", header=False, index=False)
    pd.DataFrame(np.eye(len(data.pedigree)), *[data.pedigree["id"].to_numpy()] * 2).to_csv("k.csv")
    command = "scan-variants visits.csv --genotypes g.csv --continuous glucose sbp hdl --subject id"
    command += " --top 0 --seed 1 --chains 1 --draws 8 --tune 8 --cores 1 "
    for flags, words in {
        "--kinship p.fam": "from the pedigree given",
        "--kinship k.csv": "from the matrix given",
        "--no-kinship": "left out, as asked",
        "--no-kinship --kinship p.fam": "contradict",
    }.items():
        main((command + flags).split())
        assert words in "".join(capsys.readouterr())


def test_the_saddlepoint_matches_every_placing_of_the_copies():
    scores = stats.expon.ppf((np.arange(16) + 0.5) / 16)
    scores -= scores.mean()
    sums = np.array([sum(each) for each in combinations(scores.repeat(2), 5)])
    levels = np.array([1e-2, 1e-3])
    z = np.quantile(sums, 1 - levels) / np.sqrt(5 * (1 - 5 / 32) * scores.var())
    deviates = tail_deviates(
        Urns(scores, np.full(16, 2.0), np.array([0, 16])), np.full((2, 1), 5.0), z
    )
    assert list(stats.norm.sf(deviates[:, 0])) == pytest.approx(list(levels), rel=0.25)
    assert np.isinf(deviates[:, 1]).all()


def hits_with_rare_events(rng):
    subjects, variants = 500, 30_000
    values = rng.normal(size=(subjects, 1)) + rng.normal(size=(subjects, 3))
    table = pd.DataFrame(values > 2.7, columns=list("abc")).assign(id=range(subjects))
    counts = np.zeros((subjects, variants), np.int8)
    np.add.at(counts, (rng.integers(subjects, size=(5, variants)), np.arange(variants)), 1)
    counts = counts.clip(max=2)
    counts[:, ::2] = 2 - counts[:, ::2]  # either allele may be the one counted
    genotypes = pd.DataFrame(counts).assign(id=table["id"])
    found = scan(table, genotypes, lc.LatentTrait(binary=list("abc"), subject="id")).variants()
    return (found["p_value"] < 1e-3).sum()


def test_rare_variants_with_rare_events_give_no_excess_of_hits():
    """Many variants share a p-value, so one data set's count moves in large steps."""
    rng = np.random.default_rng(1)
    assert 15 <= np.mean([hits_with_rare_events(rng) for _ in range(3)]) <= 50  # 30 are expected


def test_rare_variants_give_no_excess_of_hits_when_rare_events_run_in_families():
    rng, families, variants = np.random.default_rng(1), 250, 200_000
    family = np.arange(families).repeat(4)
    trait = 2.5 * rng.normal(size=families)[family] + rng.normal(size=family.size)
    values = 0.7 * trait[:, None] + rng.normal(size=(family.size, 3))
    table = pd.DataFrame(values > 4.3, columns=list("abc")).assign(id=range(1000), family=family)
    model = lc.LatentTrait(binary=list("abc"), subject="id", cluster="family")
    # Three relatives and two others carry each. Only those whose carriers have events can be hits.
    lump, turn = [0, 0, 0, 1, 1], np.c_[[0, 1, 2, 0, 1]]
    firsts = rng.integers(family.size, size=(2, variants))[lump]
    carriers = firsts // 4 * 4 + (firsts + turn) % 4
    carriers = carriers[:, (values > 4.3).sum(axis=1)[carriers].sum(axis=0) >= 3]
    counts = np.zeros((family.size, carriers.shape[1]), np.int8)
    counts[carriers, np.arange(carriers.shape[1])] = 1
    genotypes = pd.DataFrame(counts).assign(id=table["id"])
    found = scan(table, genotypes, model, kinship=False).variants()
    assert 70 <= (found["p_value"] < 1e-3).sum() <= 300  # 200 are expected


def test_the_screen_finds_the_relatives_that_all_pairs_would(data, monkeypatch):
    with open_genotypes(data.genotypes, None, "id", Notation()) as source:
        subjects = np.arange(len(data.genotypes))
        whole = markers.estimate_kinship(source.reader, subjects, source.variants).whole
    screened = set(map(tuple, grouping.close_pairs(whole)))
    monkeypatch.setattr(grouping, "_likely_pairs", grouping._all_pairs)
    exact = set(map(tuple, grouping.close_pairs(whole)))
    family = data.pedigree["family"].to_numpy()
    related = {pair for pair in exact if family[pair[0]] == family[pair[1]]}
    assert len(related) > 400
    assert related <= screened
    assert len(screened ^ exact) < 0.02 * len(exact)
    groups = np.array([[0, 1, 2], [3, 4, 9]])
    within = [whole.between(each, each) for each in groups]
    np.testing.assert_allclose(whole.within(groups), within, atol=1e-5)
