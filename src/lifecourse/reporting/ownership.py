"""Whose a results folder is: one run's at a time, and of its files only those a run recorded."""

import hashlib
import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import tomli_w
from filelock import FileLock, Timeout

from lifecourse.errors import InputError, listed

# The second name is used when the first is the user's own file.
RECIPES = "analysis.toml", "analysis-as-run.toml"
UNFINISHED = ".unfinished"  # checkpoints, and the tasks that a job has done
LOCK = ".lifecourse-lock"


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Keep other runs out. The system frees the lock of a run that is killed."""
    lock = FileLock(folder / LOCK, timeout=0)
    with ExitStack() as stack:
        try:
            for path in [*reversed(folder.parents), folder]:
                if not path.is_dir():
                    path.mkdir(exist_ok=True)
                    stack.callback(_tidy, path)
            lock.acquire()
        except Timeout:
            raise InputError(
                f"Another run is writing to {folder}. Wait for it, or choose another --out."
            ) from None
        except OSError as error:
            raise InputError(
                f"Cannot write to {folder}: {error.strerror}. Choose another --out."
            ) from None
        stack.callback(lock.release)
        stack.callback(_tidy, folder / LOCK)  # while it is still ours
        yield


def _tidy(path: Path) -> None:
    """Remove a file, or a folder if it is empty."""
    with suppress(OSError):
        path.rmdir() if path.is_dir() else path.unlink()


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def record_files(recipe: str, files: Iterable[Path], path: Path) -> None:
    """Write the recipe, ending with each file's checksum and then its own."""
    checksums = {file.name: checksum(file) for file in sorted(files)}
    text = f"{recipe}\n[record.files]\n{tomli_w.dumps(checksums)}"
    path.write_bytes(_signed(text, path.name).encode())


def _signed(text: str, name: str) -> str:
    return f'{text}"{name}" = "{hashlib.sha256(text.encode()).hexdigest()}"\n'


def replaceable(folder: Path, inputs: Iterable[Path]) -> set[str]:
    """The files that are still as the last run wrote them, and that this run does not read."""
    recipe = last_recipe(folder)
    try:
        text = recipe.read_text("utf-8-sig")
        files = tomllib.loads(text)["record"]["files"]
    except (OSError, ValueError, KeyError, TypeError):
        return set()
    sources = [path for path in inputs if path.exists()]
    free = [
        path
        for path in folder.iterdir()
        if path.is_file() and not path.is_symlink() and not any(map(path.samefile, sources))
    ]
    if isinstance(files, list):  # a record from before checksums were kept
        return {path.name for path in free if path.name in [*files, recipe.name]}
    recorded = (path for path in free if path.name in files)
    own = {path.name for path in recorded if files[path.name] == checksum(path)}
    unedited = text == _signed(text.rpartition(f'"{recipe.name}" = ')[0], recipe.name)
    return own | {recipe.name} if unedited else own


def last_recipe(folder: Path) -> Path:
    return folder / RECIPES[(folder / RECIPES[1]).exists()]


def protect(folder: Path, names: Iterable[str], own: set[str]) -> None:
    """Refuse to write `names` over files that are not `own`."""
    if taken := sorted({name for name in names if os.path.lexists(folder / name)} - own):
        raise InputError(
            f"The results would overwrite {listed(taken)} in {folder}. lifecourse replaces no "
            "input, and only files that are as it wrote them. Move yours, or choose another --out."
        )


def named_like(folder: Path, patterns: Iterable[str]) -> list[str]:
    """In lower case, as results are named, since some disks ignore case."""
    names = (path.name.lower() for path in folder.glob("*"))
    return list(filter(re.compile("|".join(patterns)).fullmatch, names))
