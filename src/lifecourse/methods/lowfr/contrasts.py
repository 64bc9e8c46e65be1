"""The changes in exposure that contrasts and surfaces compare."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from lifecourse.data.times import Time, locate
from lifecourse.data.units import from_measured
from lifecourse.errors import InputError, Names, check_known
from lifecourse.methods.lowfr.layout import Layout
from lifecourse.methods.lowfr.posterior import Posterior
from lifecourse.numerics.arrays import Floats

ALL = "All exposures"

Times = Time | Iterable[Time] | None  # None is all of them
Axis = Names | tuple[Names, Times]


class Changes(NamedTuple):
    keys: pd.DataFrame
    start: Floats  # standardised, as keys (or one row for all) by cells
    end: Floats


def each_and_groups(posterior: Posterior) -> dict[str, Sequence[str]]:
    exposures = posterior.layout.exposures
    return {name: [name] for name in exposures} | {ALL: exposures, **posterior.model.groups}


def contrasts(
    posterior: Posterior,
    exposures: Names | Mapping[str, Names] | None = None,
    times: Times = None,
    levels: Sequence[float] = (-1, 1),
    per: str = "sd",
) -> Changes:
    """One row for `exposures`, or a row for each entry of a mapping; by default, the groups."""
    layout = posterior.layout
    if exposures is None:
        exposures = {name: name for name in (ALL, *posterior.model.groups)}
    elif not isinstance(exposures, Mapping):
        exposures = {_label(exposures, " + "): exposures}
    if np.shape(levels) != (2,) or not np.isfinite(np.array(levels, float)).all():
        raise InputError(f"levels must be two numbers, such as (-1, 1), not {levels!r}.")
    masks = np.array([_mask(posterior, each, times) for each in exposures.values()])
    keys = pd.DataFrame({"exposures": list(exposures)})
    keys = keys.assign(times=_label(times, ", "), **{"from": levels[0], "to": levels[1]})
    return Changes(keys, *(_standardised(layout, masks, level, per) for level in levels))


def surface(
    posterior: Posterior, axes: list[Axis], grid: Iterable[float] | None, per: str
) -> Changes:
    """The change from mean exposures to each point of a grid over two sets of cells."""
    layout, masks = posterior.layout, [_mask(posterior, *_split(axis)) for axis in axes]
    if (masks[0] * masks[1]).any():
        raise InputError(
            "The surface's two axes share an exposure at the same time, which cannot be at two "
            "levels. Give them different exposures or times."
        )
    steps = np.linspace(-2, 2, 21) if grid is None else np.array(grid, float)
    keys = pd.DataFrame({"x": np.repeat(steps, len(steps)), "y": np.tile(steps, len(steps))})
    x, y = (
        _standardised(layout, mask, keys[[name]].to_numpy(), per)
        for mask, name in zip(masks, "xy", strict=True)
    )
    return Changes(keys, np.zeros((1, layout.centre.size)), x + y)


def levels_set(layout: Layout, changes: Changes) -> dict[str, Floats]:
    """By exposure, the values that each row moves it between, on the scale that was fitted."""
    ends = np.stack(np.broadcast_arrays(changes.start, changes.end), axis=-1)
    values = layout.centre[:, None] + layout.scale[:, None] * np.where(ends, ends, np.nan)
    by_exposure = values.reshape(len(values), len(layout.exposures), -1).swapaxes(0, 1)
    return dict(zip(layout.exposures, by_exposure, strict=True))


def _split(axis: Axis) -> tuple[Names, Times]:
    return axis if isinstance(axis, tuple) and len(axis) == 2 else (axis, None)


def axis_label(axis: Axis) -> str:
    exposures, times = _split(axis)
    when = "all times" if times is None else f"time {_label(times, ', ')}"
    return f"{_label(exposures, ' + ')} at {when}"


def _standardised(layout: Layout, mask: Floats, level: float | Floats, per: str) -> Floats:
    if per != "value":
        return mask * level * layout.step(per)
    logged = (mask > 0) & layout.cells()["exposure"].isin(layout.logged).to_numpy()
    return mask * (from_measured(level, logged) - layout.centre) / layout.scale


def _mask(posterior: Posterior, names: Names, times: Times) -> Floats:
    """One on the cells of these exposures and groups at these times, and zero elsewhere."""
    layout, known = posterior.layout, each_and_groups(posterior)
    names = [names] if isinstance(names, str) or not np.iterable(names) else list(names)
    check_known("exposure or group", names, known)
    rows = np.isin(layout.exposures, [member for name in names for member in known[name]])
    columns = np.isin(range(len(layout.times)), locate("time", times, layout.times))
    if not rows.any() or not columns.any():
        raise InputError("Name at least one exposure and one time.")
    return 1.0 * np.outer(rows, columns).ravel()


def _label(names: Times, joint: str) -> str:
    return "all" if names is None else joint.join(map(str, np.array(names, object).reshape(-1)))
