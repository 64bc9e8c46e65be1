"""The functions of a formula that formulaic lacks, or that differ there from R's."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from formulaic.transforms import TRANSFORMS, stateful_transform
from numpy.typing import ArrayLike

from lifecourse.data.rcode import AS_NUMBER
from lifecourse.numerics.arrays import Floats


@stateful_transform
def natural_spline(
    x: Floats, df: int | None = None, knots: ArrayLike | None = None, _state: Any = None
) -> Any:
    """R's ns(): natural cubic splines with knots at quantiles, and no intercept."""
    if knots is None and "knots" not in _state:
        knots = np.quantile(x, np.linspace(0, 1, (df or 1) + 1)[1:-1])
    knots = None if knots is None else np.atleast_1d(knots)
    return TRANSFORMS["cr"](x, knots=knots, constraints="center", _state=_state)


@stateful_transform
def b_spline(x: Floats, *arguments: Any, _state: Any = None, **options: Any) -> Any:
    """As in R, the end pieces continue beyond the fitted range."""
    return TRANSFORMS["bs"](x, *arguments, _state=_state, **{"extrapolation": "extend"} | options)


def linear_spline(x: Floats, knots: ArrayLike) -> dict[str, Floats]:
    """A continuous broken line, whose coefficients are the slopes between the knots."""
    edges = np.unique(np.asarray(knots, float))
    pieces = {f"up to {edges[0]:g}": np.minimum(x, edges[0])}
    for start, end in pairwise(edges):
        pieces[f"{start:g} to {end:g}"] = np.clip(x, start, end) - start
    return pieces | {f"from {edges[-1]:g}": np.maximum(x - edges[-1], 0)}


def _of_one(function: np.ufunc) -> Callable[[ArrayLike], Floats]:
    """NumPy would take a second argument as the place for the result."""
    return lambda x: function(np.asarray(x, float))


ELEMENTWISE = ("abs", "exp", "floor", "log10", "log1p", "log2", "sqrt", "trunc")
CONTEXT = {
    **{name: _of_one(getattr(np, name)) for name in ELEMENTWISE},
    "ceiling": _of_one(np.ceil),
    "round": lambda x, digits=0: np.round(x, digits),
    "log": lambda x, base=np.e: np.log(np.asarray(x, float)) / np.log(base),
    "pmin": lambda x, y: np.minimum(x, y),
    "pmax": lambda x, y: np.maximum(x, y),
    "ifelse": lambda test, yes, no: np.asarray(np.where(test, yes, no), float),
    "lspline": linear_spline,
    "bs": b_spline,
    "ns": natural_spline,
    "cr": natural_spline,
    "c": lambda *values: list(values),
    AS_NUMBER: _of_one(np.positive),
}
