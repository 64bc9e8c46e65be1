"""Reading a million rows, beside the library that does the parsing."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.parquet
import pyreadstat
from python_calamine import CalamineWorkbook
from timing import header, row

import lifecourse as lc


def table(rows):
    rng = np.random.default_rng(0)
    numbers = {f"x{j}": rng.lognormal(size=rows).round(4) for j in range(8)}
    numbers["x0"][rng.random(rows) < 0.1] = np.nan
    people = {"id": np.arange(rows), "sex": rng.choice(["female", "male"], rows)}
    return pd.DataFrame(people | {"age": rng.integers(18, 80, rows)} | numbers)


def arrow(path, separator=",", mark="."):
    options = (
        pyarrow.csv.ParseOptions(delimiter=separator),
        pyarrow.csv.ConvertOptions(decimal_point=mark),
    )
    return pyarrow.csv.read_csv(path, None, *options).to_pandas()


def calamine(path):
    names, *rows = (
        CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    )
    return pd.DataFrame(rows, columns=names)


FORMATS = {
    "a.csv": (lambda t, p: t.to_csv(p, index=False), arrow),
    "commas.csv": (
        lambda t, p: t.to_csv(p, index=False, sep=";", decimal=","),
        lambda p: arrow(p, ";", ","),
    ),
    "a.parquet": (pd.DataFrame.to_parquet, lambda p: pyarrow.parquet.read_table(p).to_pandas()),
    "a.dta": (lambda t, p: t.to_stata(p, write_index=False), pyreadstat.read_dta),
    "tenth.xlsx": (lambda t, p: t[: len(t) // 10].to_excel(p, index=False), calamine),
}


def fastest(reads, path):
    """Each one's best of five turns."""
    seconds = np.empty((5, len(reads)))
    for turn, place in np.ndindex(seconds.shape):
        start = time.perf_counter()
        reads[place](path)
        seconds[turn, place] = time.perf_counter() - start
    return seconds.min(axis=0)


def main(arguments):
    header("File", "`read_table`, s", "Over the library that parses it")
    frame = table(1_000_000)
    with tempfile.TemporaryDirectory() as folder:
        for name in filter(arguments.wants, FORMATS):
            path, (write, library) = Path(folder, name), FORMATS[name]
            write(frame, path)
            ours, theirs = fastest([lc.read_table, library], path)
            row(name, f"{ours:.2f}", f"{ours / theirs:.1f}")
