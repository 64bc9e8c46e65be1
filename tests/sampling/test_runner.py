import re
import signal
import threading
import time

import numpy as np
import pytest

from lifecourse.errors import InputError
from lifecourse.sampling import progress, runner
from lifecourse.sampling.diagnostics import diagnose
from lifecourse.sampling.runner import sample
from lifecourse.settings import Settings


class Autoregressive:
    """A sampler whose chains count their draws and mix at a chosen rate."""

    def __init__(self, correlation, interrupt_at=None):
        self.correlation, self.interrupt_at = correlation, interrupt_at

    def start(self, rng):
        sampler = self

        class Chain:
            x, step = rng.normal(), 0

            def compile(self):
                pass

            def draw(self, tuning):
                self.x, self.step = sampler.correlation * self.x + rng.normal(), self.step + 1
                if self.step == sampler.interrupt_at:
                    sampler.interrupt_at = None
                    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                return {"x": np.array([self.x]), "step": np.array(self.step)}

        return Chain()

    def adapt(self, draws):
        pass

    def diagnose(self, draws):
        return diagnose(draws["x"])


def run(sampler, **settings):
    return sample(sampler, Settings(**{"seed": 1, "progress": False} | settings))


def test_a_slow_chain_runs_until_converged_in_bounded_memory():
    draws, provenance, diagnostics = run(Autoregressive(0.96))
    assert diagnostics.shortfall <= 1
    assert provenance.draws > runner.MAX_KEPT >= draws["x"].shape[1]
    assert set(np.diff(draws["step"]).ravel()) == {provenance.thin}


def test_a_chain_that_never_mixes_stops_at_the_cap():
    _, provenance, diagnostics = run(Autoregressive(1.0))
    assert diagnostics.shortfall > 1
    assert provenance.draws == pytest.approx(runner.DRAWS_CAP, rel=0.01)


def test_fixed_draws_follow_the_warm_up():
    draws, _, _ = run(Autoregressive(0.5), chains=3, draws=7, tune=5)
    assert draws["step"].tolist() == [list(range(6, 13))] * 3


def test_an_unseeded_run_records_a_seed_that_repeats_it():
    first, provenance, _ = run(Autoregressive(0.5), seed=None, draws=20)
    np.testing.assert_array_equal(
        run(Autoregressive(0.5), seed=provenance.seed, draws=20)[0]["x"], first["x"]
    )


@pytest.fixture
def interruptible():
    """A process that was started in the background ignores Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_keeps_the_draws_so_far():
    draws, provenance, _ = run(Autoregressive(0.5, interrupt_at=300), draws=10**6, cores=1)
    assert provenance.interrupted
    assert 150 < provenance.draws < 1000
    np.testing.assert_array_equal(
        run(Autoregressive(0.5), draws=provenance.draws)[0]["x"], draws["x"]
    )
    with pytest.raises(KeyboardInterrupt):
        run(Autoregressive(0.5, interrupt_at=10), tune=10**6, cores=1)


def test_progress_goes_to_standard_error(capsys):
    run(Autoregressive(0.5), draws=20, progress=True)
    output = capsys.readouterr()
    assert "Sampling" in output.err
    assert not output.out


def test_a_log_gets_plain_lines_even_while_one_step_goes_on(monkeypatch, capsys):
    monkeypatch.setattr(progress, "MIN_PAUSE", 0.01)
    log = ""
    with progress.progress_bar(True) as report:
        report("Sampling", 0, 4000)
        report("Sampling", 1000, 4000)
        for _ in range(3000):
            time.sleep(0.01)
            if (log := log + capsys.readouterr().err).count("1,000 of") > 1:
                break
    line = r"Sampling: 1,000 of 4,000 done, about \d+ s left \(\d+ s so far\)\n"
    assert len(re.findall(line, log)) > 1
    assert "\x1b" not in log


@pytest.mark.parametrize("bad", [{"chains": 0}, {"draws": 2.5}, {"seed": -1}, {"cores": "two"}])
def test_bad_settings_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        Settings(**bad)
