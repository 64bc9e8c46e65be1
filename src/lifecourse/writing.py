"""Writing files so that a failure leaves what was there before."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lifecourse.errors import InputError, refusing
from lifecourse.options import described

SCRATCH = ".writing-"


def as_path(name: str, value: object) -> Path:
    """The argument `name`, which must name a file or a folder."""
    if not isinstance(value, str | os.PathLike) or value == "":
        raise InputError(f"{name} must be the name of a file or folder, not {described(value)}.")
    return Path(value).expanduser()


@contextmanager
def scratch_folder(target: Path, within: Path) -> Iterator[Path]:
    """A folder on the same disk as `target`, from which files can be renamed into place."""
    meant = Path(*(part for part in target.parts if not part.startswith(SCRATCH)))
    with refusing(f"Cannot write {meant}", OSError, advice="Choose another place."):
        within.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=within, prefix=SCRATCH) as folder:
            yield Path(folder)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only once it is fully written."""
    target = as_path("path", path)
    with scratch_folder(target, target.parent) as folder:
        yield folder / target.name
        (folder / target.name).replace(target)
