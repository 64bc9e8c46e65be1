"""The saved fit: one netCDF file of arrays and JSON. Nothing in it is ever run."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Floats

FORMAT_VERSION = 1


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only once it is fully written."""
    target = Path(path).expanduser()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".writing-") as folder:
            yield Path(folder, target.name)
            Path(folder, target.name).replace(target)
    except OSError as error:
        raise InputError(
            f"Cannot write {target}: {error.strerror}. Choose another place."
        ) from None


def write(
    path: str | os.PathLike[str],
    record: dict[str, Any],
    draws: dict[str, Floats],
    dimensions: dict[str, tuple[str, ...]],
) -> None:
    import h5netcdf

    with replacing(path) as scratch, h5netcdf.File(scratch, "w") as file:
        file.attrs.update(lifecourse_format=FORMAT_VERSION, record=json.dumps(record))
        group = file.create_group("posterior")
        for name, values in draws.items():
            names = ("chain", "draw", *dimensions[name])
            for dimension, size in zip(names, values.shape, strict=True):
                if dimension not in group.dimensions:
                    group.dimensions[dimension] = size
            group.create_variable(name, names, data=values, fletcher32=True)


def read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, Floats]]:
    import h5netcdf

    source = Path(path).expanduser()
    if not source.is_file():
        raise InputError(f"There is no file {source}.")
    try:
        with h5netcdf.File(source, "r") as file:
            version = int(file.attrs["lifecourse_format"])
            if version <= FORMAT_VERSION:
                variables = file["posterior"].variables
                draws = {name: variables[name][...] for name in variables}
                return json.loads(file.attrs["record"]), draws
    except (OSError, KeyError, ValueError, RuntimeError):
        raise damaged(source) from None
    raise InputError(
        f"{source} was saved by a newer lifecourse (format {version}; this one reads up to "
        f"{FORMAT_VERSION}). Upgrade lifecourse to open it."
    )


def damaged(path: str | os.PathLike[str]) -> InputError:
    return InputError(f"{path} is damaged, or is not a fit saved by lifecourse. Run the fit again.")
