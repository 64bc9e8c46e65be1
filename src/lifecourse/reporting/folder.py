"""The folder that a command leaves: the report, the saved fit, tables, figures and the recipe."""

import json
import re
import shutil
import tempfile
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from lifecourse.errors import InputError
from lifecourse.results.fit import Fit
from lifecourse.results.summary import Summary
from lifecourse.writing import SCRATCH, replacing, scratch_folder

# The second name is used when the first is the user's own file.
RECIPES = "analysis.toml", "analysis-as-run.toml"
UNFINISHED = ".unfinished"  # checkpoints, and the tasks that a job has done
# Text that a spreadsheet would run as a formula.
FORMULA = r"^(?![-+]?[\d.]+$)([-+=@\t\r])"


def check_folder(folder: Path, inputs: Iterable[Path], tables: Iterable[str]) -> None:
    """Make sure, before any work, that results can be written and will replace no input."""
    _protect(inputs, [*_named_like_results(folder, tables), *_recorded_files(folder)])
    try:
        existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Choose another --out."
        ) from None


def write_folder(
    result: Fit | Summary,
    findings: list[str],
    tables: Mapping[str, pd.DataFrame],
    folder: Path,
    recipe: str,
    inputs: Iterable[Path],
    cores: int,
) -> None:
    """Everything is written aside first, and only then takes the earlier results' place.

    Those are all removed, or they would pass for this run's. `recipe` ends in its record.
    """
    # Loaded only now, matplotlib reuses the memory that compiling has given up.
    from lifecourse.reporting.figures import FORMATS, render
    from lifecourse.reporting.page import with_trace, write_report

    inputs, earlier = [path for path in inputs if path.exists()], _recorded_files(folder)
    if isinstance(result, Fit) and (folder / "fit.nc").exists():
        earlier += _named_like_results(folder, result.TABLES)
    for leftover in folder.glob(f"{SCRATCH}*"):
        shutil.rmtree(leftover, ignore_errors=True)
    with scratch_folder(folder, folder) as aside:
        tables = with_trace(result, tables)
        images = render(tables, list(FORMATS), cores)
        write_report(result, findings, tables, images, aside / "report.html")
        for name, contents in images.items():
            (aside / name).write_bytes(contents)
        if isinstance(result, Fit):
            result.save(aside / "fit.nc")
            tables = {**tables, "exclusions": result.exclusions()}
        for name, table in tables.items():
            write_csv(table, aside / f"{name}.csv")
        names = sorted(path.name for path in aside.iterdir())
        _protect(inputs, [folder / name for name in names])
        recipe += f"files = {json.dumps(names)}\n"
        names.append(RECIPES[_is_users(folder / RECIPES[0], recipe, inputs)])
        (aside / names[-1]).write_text(recipe, encoding="utf-8")
        for name in names:
            (aside / name).replace(folder / name)
    for path in {*earlier, folder / RECIPES[1]}:
        if path.name not in names and path.exists() and not any(map(path.samefile, inputs)):
            path.unlink()
    if not result.interrupted:
        shutil.rmtree(folder / UNFINISHED, ignore_errors=True)


def _protect(inputs: Iterable[Path], outputs: list[Path]) -> None:
    for source in inputs:
        if source.exists() and any(path.exists() and path.samefile(source) for path in outputs):
            raise InputError(f"The results would overwrite {source}. Choose another --out folder.")


def _record(path: Path) -> dict[str, list[str]]:
    try:
        return dict(tomllib.loads(path.read_text("utf-8"))["record"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _is_users(path: Path, recipe: str, inputs: list[Path]) -> bool:
    """Whether the file was written by hand, or was edited and is now being run."""
    if not _record(path):
        return path.exists()
    return any(map(path.samefile, inputs)) and path.read_text("utf-8") != recipe


def _named_like_results(folder: Path, tables: Iterable[str]) -> list[Path]:
    pattern = re.compile(
        rf"report\.html|fit\.nc|({'|'.join([*tables, 'exclusions', 'trace'])})\.csv"
    )
    return [path for path in folder.glob("*") if pattern.fullmatch(path.name)]


def _recorded_files(folder: Path) -> list[Path]:
    named = [name for each in RECIPES for name in _record(folder / each).get("files", [])]
    return [path for path in folder.glob("*") if path.name in named and path.is_file()]


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """An apostrophe goes before any label that a spreadsheet would otherwise evaluate."""
    safe = table.copy(deep=False)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        safe[name] = table[name].astype(object).replace(FORMULA, r"'\1", regex=True)
    safe.columns = [re.sub(FORMULA, r"'\1", str(name)) for name in table]
    with replacing(path) as scratch:
        safe.to_csv(scratch, index=False)
