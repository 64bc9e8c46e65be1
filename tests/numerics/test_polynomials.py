import math

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from lifecourse.numerics.jit import kernel
from lifecourse.numerics.polynomials import FLOOR, quick_exp, quick_log


@kernel
def exp_and_log(power):
    return quick_exp(power), quick_log(math.exp(power))


@example(-math.inf)
@given(st.floats(-700, 0))
def test_the_quick_functions_agree_with_the_librarys(power):
    exp, log = exp_and_log(power)
    assert exp == pytest.approx(math.exp(power) * (power > FLOOR), rel=1e-12, abs=0)
    assert log == pytest.approx(power if power > -math.inf else math.nan, abs=1e-12, nan_ok=True)
