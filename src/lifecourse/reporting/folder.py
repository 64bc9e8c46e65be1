"""The folder that a command leaves: the report, the saved fit, tables, figures and the recipe."""

import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from lifecourse.errors import InputError
from lifecourse.reporting import ownership
from lifecourse.reporting.ownership import RECIPES, UNFINISHED
from lifecourse.results.fit import Fit
from lifecourse.results.summary import Summary
from lifecourse.writing import SCRATCH, replacing, scratch_folder

# Text that a spreadsheet would run as a formula.
FORMULA = r"^(?![-+]?[\d.]+$)([-+=@\t\r])"


def check_folder(
    folder: Path,
    inputs: Iterable[Path],
    tables: Iterable[str],
    fit: bool,
    docx: bool = False,
    saved: Iterable[str] = (),
) -> None:
    """Make sure, before any work, that the results will cost nothing but earlier ones.

    `tables` are patterns for all that might be written, or for whole file names, and `saved`
    name any other fits. Only a `fit` may replace another.
    """
    own = ownership.replaceable(folder, inputs)
    if not fit and "fit.nc" in own:
        raise InputError(f"{folder} holds a fit, which would be lost. Choose another --out.")
    patterns = [name if r"\." in name else rf"{name}\.(csv|png|svg)" for name in tables]
    patterns += [
        "report.html",
        RECIPES[1],
        *["fit.nc", "exclusions.csv", r"flow\.(csv|png|svg)"] * fit,
    ]
    patterns += ["report.docx"] * docx + [rf"{name}\.nc" for name in saved]
    ownership.protect(folder, ownership.named_like(folder, patterns), own)


def write_folder(
    result: Fit | Summary,
    options: Mapping[str, Any],
    tables: Mapping[str, pd.DataFrame],
    folder: Path,
    recipe: str,
    inputs: Iterable[Path],
    cores: int,
    docx: bool,
    texts: Mapping[str, str],
) -> None:
    """Everything is written aside first, and only then takes the earlier results' place.

    Those are all removed, or they would pass for this run's. The `tables` were made with
    `options`.
    """
    # Loaded only now, matplotlib reuses the memory that compiling has given up.
    from lifecourse.reporting.figures import render
    from lifecourse.reporting.outline import as_reported
    from lifecourse.reporting.report import written

    for leftover in folder.glob(f"{SCRATCH}*"):
        shutil.rmtree(leftover, ignore_errors=True)
    with scratch_folder(folder, folder) as aside:
        tables = as_reported(result, tables)
        pictures = render(tables, ["png", "svg", *["print"] * docx], cores)
        for kind in ["html", *["docx"] * docx]:
            contents = written(result, tables, pictures, options, word=kind == "docx")
            (aside / f"report.{kind}").write_bytes(contents)
        for name, picture in pictures.items():
            for kind in ("png", "svg"):
                (aside / f"{name}.{kind}").write_bytes(picture.files[kind])
        for name, fit in result.saved().items():
            fit.save(aside / f"{name}.nc")
        for name, text in texts.items():
            (aside / name).write_text(text, "utf-8")
        if isinstance(result, Fit):
            tables = {**tables, "exclusions": result.exclusions()}
        for name, table in tables.items():
            write_csv(table, aside / f"{name}.csv")
        _move_in(aside, folder, recipe, ownership.replaceable(folder, inputs))
    if not result.interrupted:
        shutil.rmtree(folder / UNFINISHED, ignore_errors=True)


def _move_in(aside: Path, folder: Path, recipe: str, own: set[str]) -> None:
    """In such an order that, whenever it stops, the files there are one run's and on record."""
    files = list(aside.iterdir())
    users = RECIPES[0] not in own and (folder / RECIPES[0]).exists()
    ownership.record_files(recipe, files, record := aside / RECIPES[users])
    try:
        ownership.protect(folder, [path.name for path in (record, *files)], own)
    except InputError as error:
        kept = Path(tempfile.mkdtemp(prefix="results-", dir=folder))
        for path in (record, *files):
            path.rename(kept / path.name)
        raise InputError(f"{error} This run's results are in {kept}.") from None
    for name in sorted(own, key=RECIPES.__contains__):
        (folder / name).unlink()
    for path in (record, *files):
        path.rename(folder / path.name)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """An apostrophe goes before any label that a spreadsheet would otherwise evaluate."""
    safe = table.copy(deep=False)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        safe[name] = table[name].astype(object).replace(FORMULA, r"'\1", regex=True)
    safe.columns = [re.sub(FORMULA, r"'\1", str(name)) for name in table]
    with replacing(path) as scratch:
        safe.to_csv(scratch, index=False)
