"""Open a scan's genotypes, place its variants, and match its subjects."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from lifecourse.data.files.reading import STATISTICAL, WORKBOOKS
from lifecourse.data.table import Table
from lifecourse.errors import InputError, listed
from lifecourse.jobs.variants import dosages, plink
from lifecourse.jobs.variants.genotypes import Genotypes, Notation
from lifecourse.numerics.arrays import Integers

READ_WHOLE = (".parquet", ".pq", *WORKBOOKS, *STATISTICAL)
MAP_COLUMNS = {
    "variant": ("variant", "variant_id", "snp", "snp_id", "marker", "rsid", "id", "name"),
    "chromosome": ("chromosome", "chrom", "chr"),
    "position": ("position", "pos", "bp", "mbp", "mb", "cm"),
}


@contextmanager
def open_genotypes(
    source: object, id: str | None, default_id: str, notation: Notation
) -> Iterator[Genotypes]:
    """A PLINK file set, or a table of dosages whose IDs are in the column `id`."""
    if not isinstance(source, str | os.PathLike):
        yield dosages.from_frame(source, id, default_id, notation)
        return
    path = Path(source).expanduser()
    if not path.is_file() and Path(f"{path}.bed").is_file():
        path = Path(f"{path}.bed")
    if path.suffix in plink.SUFFIXES:
        if id is not None:
            raise InputError("A PLINK file set's IDs are those of its .fam. Leave genotype_id out.")
        yield plink.from_bed(path.with_suffix(".bed"))
        return
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if Path(path.name.lower().removesuffix(".gz")).suffix in READ_WHOLE:
        yield dosages.from_frame(notation.read(path).frame, id, default_id, notation, path.name)
        return
    with TemporaryDirectory(prefix="lifecourse-") as folder:
        yield dosages.from_text(path, id, default_id, notation, Path(folder, "dosages"))


def find_columns(table: Table, roles: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """The column with the first of each role's spellings that the table has, in any case."""
    names = {name.lower().lstrip("#"): name for name in table.names}
    return {role: names[each] for role in roles for each in reversed(roles[role]) if each in names}


def read_map(table: Table) -> pd.DataFrame:
    """Each variant's chromosome and position, indexed by its name."""
    found = find_columns(table, MAP_COLUMNS)
    for role, spellings in MAP_COLUMNS.items():
        if role not in found:
            raise InputError(
                f"The variant map {table.source} has no column for the {role}. Name it one of "
                f"{listed(spellings)}."
            )
    variants = table.labels(found["variant"])
    position = table.trusting(table.names).numbers(found["position"])
    if len(twice := variants[variants.duplicated() & variants.notna()]):
        raise InputError(
            f"The variant map {table.source} lists {twice.iloc[0]!r} twice. Keep one row."
        )
    places = {
        "chromosome": table.labels(found["chromosome"]).to_numpy(object, na_value=None),
        "position": position.astype(int) if (position % 1 == 0).all() else position,
    }
    return pd.DataFrame(places, variants.to_numpy(object))[variants.notna().to_numpy()]


def place_variants(genotypes: Genotypes, places: pd.DataFrame | None) -> pd.DataFrame:
    """A variant that the map lacks is kept, with no place."""
    variants = genotypes.variants
    if places is None:
        return variants
    if "chromosome" in variants:
        raise InputError("A PLINK file set's map is its .bim. Leave variant_map out.")
    names = variants["variant"]  # to which PLINK's .raw adds the counted allele
    names = names.where(names.isin(places.index), names.str.replace(r"_[^_]+$", "", regex=True))
    if not names.isin(places.index).any():
        raise InputError(
            f"The variant map lists {listed(places.index, 3)}, but {genotypes.source} has "
            f"{listed(variants['variant'], 3)}. Name the variants alike in both."
        )
    return variants.join(places.reindex(names).set_axis(variants.index))


def match_subjects(ids: pd.Series, source: str, genotypes: Genotypes) -> Integers:
    """Each ID's row among the genotypes, or -1. IDs are compared as text."""
    if genotypes.ids.duplicated().any():
        repeated = genotypes.ids[genotypes.ids.duplicated()].iloc[0]
        raise InputError(
            f"Subject {repeated!r} is in {genotypes.source} more than once. Give each subject one "
            "row, with an ID that is unique across families."
        )
    rows = pd.Index(genotypes.ids).get_indexer(ids)
    if np.all(rows < 0):
        raise InputError(
            f"No subject of {source} ({listed(ids.unique(), 3)}) is in {genotypes.source} "
            f"({listed(genotypes.ids, 3)}). Write the IDs alike in both."
        )
    return rows
