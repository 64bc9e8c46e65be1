"""The saved fit: one netCDF file of arrays and JSON. Nothing in it is ever run."""

import io
import json
import os
from typing import Any, NamedTuple

from numpy.typing import NDArray

from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Arrays, Floats
from lifecourse.writing import as_path, replacing

FORMAT_VERSION = 3


class Contents(NamedTuple):
    record: dict[str, Any]
    arrays: Arrays
    draws: dict[str, Floats]  # chains by draws by ...
    dimensions: dict[str, tuple[str, ...]]  # of the draws, past those two
    format: int = FORMAT_VERSION


def write(path: str | os.PathLike[str], contents: Contents) -> None:
    import h5netcdf

    # Made in memory, because HDF5 crashes the interpreter if the disk fills under it.
    with h5netcdf.File(image := io.BytesIO(), "w") as file:
        file.attrs.update(lifecourse_format=FORMAT_VERSION, record=json.dumps(contents.record))
        posterior, arrays = file.create_group("posterior"), file.create_group("arrays")
        for name, values in contents.draws.items():
            _store(posterior, name, ("chain", "draw", *contents.dimensions[name]), values)
        for name, array in contents.arrays.items():
            _store(arrays, name, tuple(f"{name}_{axis}" for axis in range(array.ndim)), array)
    with replacing(path) as scratch:
        scratch.write_bytes(image.getbuffer())


def _store(group: Any, name: str, dimensions: tuple[str, ...], values: NDArray[Any]) -> None:
    for dimension, size in zip(dimensions, values.shape, strict=True):
        if dimension not in group.dimensions:
            group.dimensions[dimension] = size
    group.create_variable(name, dimensions, data=values, fletcher32=bool(dimensions))


def _variables(group: Any) -> Arrays:
    return {name: variable[...] for name, variable in group.variables.items()}


def read(path: str | os.PathLike[str]) -> Contents:
    import h5netcdf

    source = as_path("path", path)
    if not source.is_file():
        raise InputError(f"There is no file {source}.")
    try:
        with h5netcdf.File(source, "r") as file:
            version = int(file.attrs["lifecourse_format"])
            if version <= FORMAT_VERSION:
                record, draws = json.loads(file.attrs["record"]), _variables(file["posterior"])
                arrays = _variables(file["arrays"]) if version > 1 else {}
                return Contents(record, arrays, draws, {}, version)
    except (OSError, KeyError, ValueError, RuntimeError):
        raise damaged(source) from None
    raise InputError(
        f"{source} was saved by a newer lifecourse (format {version}; this one reads up to "
        f"{FORMAT_VERSION}). Upgrade lifecourse to open it."
    )


def damaged(path: str | os.PathLike[str]) -> InputError:
    return InputError(f"{path} is damaged, or is not a fit saved by lifecourse. Run the fit again.")
