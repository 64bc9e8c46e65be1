import pickle
from dataclasses import replace

import numpy as np
import pytest

import lifecourse as lc
from lifecourse.sampling import checkpoint, runner, vault
from lifecourse.sampling.fingerprint import fingerprint


class Killed(Exception):
    pass


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    monkeypatch.setattr(checkpoint, "INTERVAL", 0.0)
    monkeypatch.setattr(checkpoint, "LARGE", 1000)


@pytest.fixture
def blocks(monkeypatch):
    """Counts blocks of draws, and kills the run before the one numbered `fatal`."""
    advance, count = runner.Chains.advance, {"done": 0, "fatal": None}

    def counting(*arguments, **options):
        if count["done"] == count["fatal"]:
            count.update(done=0, fatal=None)
            raise Killed
        count["done"] += 1
        advance(*arguments, **options)

    monkeypatch.setattr(runner.Chains, "advance", counting)
    return count


@pytest.fixture
def histories():
    return lc.simulate.exposure_histories("window", 100, times=10, binary=True, seed=1).data


@pytest.mark.parametrize("fatal", [2, 8])
def test_a_killed_fit_resumes_to_the_same_draws(
    quick, simulation, histories, blocks, tmp_path, fatal
):
    cases = (lc.LowFR("glucose ~ sex"), simulation.cohort), (lc.BASOFR("y ~ 1"), histories)
    for model, data in cases:
        options = {"seed": None, "tune": 100, "checkpoint": tmp_path / "chains"}
        blocks.update(done=0, fatal=fatal)
        with pytest.raises(Killed):
            quick(model, data, **options)
        assert b"glucose" not in (tmp_path / "chains").read_bytes()
        resumed, after = quick(model, data, **options, cores=1), blocks["done"]
        whole = quick(model, data, seed=resumed.seed, tune=100)
        assert after < blocks["done"] - after
        assert resumed.summary() == whole.summary()
        for name, draws in whole.draws.items():
            np.testing.assert_array_equal(resumed.draws[name], draws)
        assert not (tmp_path / "chains").exists()


def test_other_data_start_afresh(quick, histories, blocks, tmp_path):
    model, other = lc.BASOFR("y ~ 1"), replace(histories, readings=histories.readings[::-1].copy())
    blocks["fatal"] = 6
    with pytest.raises(Killed):
        quick(model, histories, checkpoint=tmp_path / "chains")
    assert (
        quick(model, other, checkpoint=tmp_path / "chains").summary()
        == quick(model, other).summary()
    )


def test_a_foreign_file_is_neither_run_nor_replaced(quick, histories, write):
    path = write(pickle.dumps(Killed), "chains")
    assert vault.read_encrypted(path, fingerprint()) is None
    with pytest.raises(lc.InputError, match="is not a checkpoint"):
        quick(lc.BASOFR("y ~ 1"), histories, checkpoint=path)


def test_fingerprints_follow_contents(table):
    def of(frame, **options):
        return fingerprint(
            lc.LowFR("y ~ 1", **options), lc.Cohort.from_wide(frame, "{exposure}_t{time}")
        )

    changed = table.assign(sex=table["sex"].iloc[::-1].to_numpy())
    assert of(table) == of(pickle.loads(pickle.dumps(table)))
    assert (
        len({of(table), of(changed), of(table, factors=2), of(table.rename(columns={"age": "a"}))})
        == 4
    )


def test_draws_past_the_memory_limit_are_refused_at_once(quick, histories, blocks, monkeypatch):
    with pytest.raises(lc.InputError, match="4,000,000 draws in all"):
        quick(lc.BASOFR("y ~ 1"), histories, draws=10**9)
    monkeypatch.setattr(runner, "MAX_BYTES", 10**6)
    with pytest.raises(lc.InputError, match=r"The draws would take .* at most \d+ draws"):
        quick(lc.BASOFR("y ~ 1"), histories, draws=10**5)
    assert blocks["done"] == 1
