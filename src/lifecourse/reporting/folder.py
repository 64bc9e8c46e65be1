"""The folder that a command leaves: the report, the saved fit, and a CSV file per table."""

import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from lifecourse.errors import InputError
from lifecourse.reporting.page import write_report
from lifecourse.results.fit import Fit
from lifecourse.results.storage import replacing

# Text that a spreadsheet would run as a formula.
FORMULA = r"^(?![-+]?[\d.]+$)([-+=@\t\r])"


def check_folder(folder: Path, inputs: Iterable[Path], tables: Iterable[str]) -> None:
    """Make sure, before any work, that results can be written and will replace no input."""
    outputs = [
        folder / "report.html",
        folder / "fit.nc",
        *(folder / f"{name}.csv" for name in tables),
    ]
    for source in inputs:
        if any(path.exists() and source.exists() and path.samefile(source) for path in outputs):
            raise InputError(f"The results would overwrite {source}. Choose another --out folder.")
    try:
        existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Choose another --out."
        ) from None


def write_folder(fit: Fit, tables: Mapping[str, pd.DataFrame], folder: Path) -> None:
    fit.save(folder / "fit.nc")
    for name, table in {**tables, "exclusions": fit.exclusions()}.items():
        write_csv(table, folder / f"{name}.csv")
    write_report(fit, tables, folder / "report.html")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """An apostrophe goes before any label that a spreadsheet would otherwise evaluate."""
    labels = table.select_dtypes(exclude=["number", "bool"])
    safe = labels.astype(object).replace(FORMULA, r"'\1", regex=True)
    with replacing(path) as scratch:
        table.assign(**safe).to_csv(scratch, index=False)
