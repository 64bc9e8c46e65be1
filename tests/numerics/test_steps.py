from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import lsq_linear

from lifecourse.numerics.steps import StepSearch

CELLS = 12


def problem(seed):
    rng = np.random.default_rng(seed)
    doses = rng.normal(size=(60, CELLS)) + rng.normal(size=(60, 1))
    gram = doses.T @ doses
    target = gram @ rng.normal(size=CELLS).cumsum()
    return gram, target, StepSearch(gram, target, np.arange(CELLS + 1))


@given(st.integers(0, 10_000), st.floats(0.01, 0.9))
def test_the_path_holds_the_fused_lassos_partition_at_any_penalty(seed, share):
    gram, target, search = problem(seed)
    root, differences = np.linalg.cholesky(gram), np.diff(np.eye(CELLS), axis=0)
    a, b = np.linalg.solve(root, differences.T), np.linalg.solve(root, target)
    penalty = share * np.abs(np.linalg.lstsq(a, b)[0]).max()
    dual = lsq_linear(a, b, (-penalty, penalty), method="bvls").x
    solution = np.linalg.solve(gram, target - differences.T @ dual)
    edges = [0, *np.flatnonzero(np.abs(np.diff(solution)) > 1e-7) + 1, CELLS]
    assert edges in [steps.edges.tolist() for steps in search.fused_lasso_path()]


@given(st.integers(0, 10_000))
def test_simplifications_run_down_to_zero_with_their_true_losses(seed):
    gram, target, search = problem(seed)
    *_, longest = search.fused_lasso_path()
    found = list(search.simplifications(longest))
    assert [steps.size for steps in found] == list(range(longest.size))[::-1]
    for steps in found:
        values = steps.values()
        assert steps.loss == pytest.approx(values @ gram @ values - 2 * values @ target, abs=1e-4)


@pytest.mark.parametrize(("start", "stop"), list(combinations(range(0, CELLS + 1, 3), 2)))
def test_a_single_window_is_recovered_exactly(start, stop):
    gram, window = problem(0)[0], np.isin(np.arange(CELLS), range(start, stop)) * 2.0
    search = StepSearch(gram, gram @ window, np.arange(CELLS + 1))
    path = list(search.fused_lasso_path())
    single = [steps for steps in [*path, *search.simplifications(path[-1])] if steps.size == 1]
    assert single[-1].values() == pytest.approx(window)
