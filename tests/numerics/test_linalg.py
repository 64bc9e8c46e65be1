import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from lifecourse.numerics import linalg, tiles
from lifecourse.numerics.jit import kernel, source_digest


@kernel
def log_product(values):
    return linalg.log_product(values)


@kernel
def everything(a, b, square):
    inverse, log_determinant = linalg.invert(square)
    products = linalg.times_transposed(a, b), linalg.transposed_times(a, b), linalg.lower_gram(a)
    return inverse, log_determinant, linalg.divide(a, linalg.transposed_times(a, b))[0], products


@example(1_010, 0)  # past every size at which loops give way to LAPACK
@given(st.integers(1, linalg.TILED_SIZE + 20), st.integers(0, 2**32))
def test_loops_and_lapack_agree_with_numpy(size, seed):
    a, b = np.random.default_rng(seed).normal(size=(2, size + 5, size))
    square = a.T @ a
    inverse, log_determinant, quotient, products = everything(a, b, square)
    np.testing.assert_allclose(inverse @ square, np.eye(size), atol=1e-8)
    np.testing.assert_allclose(log_determinant, np.linalg.slogdet(square)[1], atol=1e-8)
    np.testing.assert_allclose(quotient @ a.T @ b, a, atol=1e-5)
    products = *products[:2], np.tril(products[2])
    for found, expected in zip(products, (a @ b.T, a.T @ b, np.tril(a @ a.T)), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-10)


@kernel
def by_tiles(a, b):
    product = np.empty((a.shape[0], b.shape[1]))
    tiles.write_product(a, a.shape[1], 1, b, product)
    return product, tiles.dot_products(a, linalg.transposed(b), False)


@given(st.integers(1, 9), st.sampled_from([0, 1, 7, tiles.RUN + 3]), st.integers(1, 70))
def test_tiles_agree_with_numpy_on_any_processor(rows, inner, columns):
    rng = np.random.default_rng(columns)
    a, b = rng.normal(size=(rows, inner)), rng.normal(size=(inner, columns))
    for found in by_tiles(a, b):
        np.testing.assert_allclose(found, a @ b, atol=1e-10)


def test_a_failed_factorisation_is_nan():
    for size in (2, 9, linalg.CHOLESKY_LOOPS + 1):
        assert np.isnan(everything(np.eye(size), np.eye(size), -np.eye(size))[1])


@given(st.integers(0, 200), st.sampled_from([0.1, 200.0]), st.integers(0, 2**32))
def test_a_product_of_any_size_has_its_log(count, spread, seed):
    logs = np.random.default_rng(seed).uniform(-spread, spread, count)
    np.testing.assert_allclose(log_product(np.exp(logs)), logs.sum(), atol=1e-9)


def test_the_cache_key_follows_compiled_sources_only(tmp_path):
    (tmp_path / "compiled.py").write_text("from lifecourse.numerics.jit import helper\n")
    before = source_digest(tmp_path)
    (tmp_path / "plain.py").write_text("x = 1\n")
    assert source_digest(tmp_path) == before
    (tmp_path / "compiled.py").write_text("from lifecourse.numerics.jit import helper\nx = 1\n")
    assert source_digest(tmp_path) != before
