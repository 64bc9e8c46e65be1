"""Reading a million rows, beside the library that does the parsing."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.parquet
import pyreadstat
from python_calamine import CalamineWorkbook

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
    header, *rows = (
        CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    )
    return pd.DataFrame(rows, columns=header)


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


def best(read, path):
    """Wall and CPU seconds."""
    runs = []
    for _ in range(5):
        start = np.array([time.perf_counter(), time.process_time()])
        read(path)
        runs.append([time.perf_counter(), time.process_time()] - start)
    return np.min(runs, axis=0)


with tempfile.TemporaryDirectory() as folder:
    frame = table(1_000_000)
    for name in sys.argv[1:] or FORMATS:
        path, (write, library) = Path(folder, name), FORMATS[name]
        write(frame, path)
        ours, theirs = best(lc.read_table, path), best(library, path)
        print(
            name,
            f"{ours[0]:.2f} s; {ours[0] / theirs[0]:.2f} times the library's, or "
            f"{ours[1] / theirs[1]:.2f} in CPU",
        )
