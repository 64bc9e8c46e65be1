"""The folder that a command leaves: the report, the saved fit, and a CSV file per table."""

import re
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
    outputs = _earlier_results(folder, tables)
    for source in inputs:
        if source.exists() and any(path.samefile(source) for path in outputs):
            raise InputError(f"The results would overwrite {source}. Choose another --out folder.")
    try:
        existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Choose another --out."
        ) from None


def write_folder(fit: Fit, tables: Mapping[str, pd.DataFrame], folder: Path) -> None:
    """Tables of an earlier fit in the folder are removed, or they would pass for this one's."""
    earlier = _earlier_results(folder, fit.TABLES)
    fit.save(folder / "fit.nc")
    write_report(fit, tables, folder / "report.html")
    tables = {**tables, "exclusions": fit.exclusions()}
    for name, table in tables.items():
        write_csv(table, folder / f"{name}.csv")
    for path in earlier if folder / "fit.nc" in earlier else []:
        if path.suffix == ".csv" and path.stem not in tables:
            path.unlink()


def _earlier_results(folder: Path, tables: Iterable[str]) -> list[Path]:
    names = "|".join([*tables, "exclusions", "calibration", r"surface_\d+"])
    pattern = re.compile(rf"report\.html|fit\.nc|({names})\.csv")
    return [path for path in folder.glob("*") if pattern.fullmatch(path.name)]


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """An apostrophe goes before any label that a spreadsheet would otherwise evaluate."""
    labels = table.select_dtypes(exclude=["number", "bool"])
    safe = labels.astype(object).replace(FORMULA, r"'\1", regex=True)
    with replacing(path) as scratch:
        table.assign(**safe).to_csv(scratch, index=False)
