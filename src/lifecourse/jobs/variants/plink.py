"""PLINK 1 binary files, through bed-reader."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from lifecourse.data.table import Table
from lifecourse.errors import InputError, refusing
from lifecourse.jobs.variants.genotypes import Genotypes
from lifecourse.numerics.arrays import Floats, Integers

SUFFIXES = (".bed", ".bim", ".fam")
MAGIC = b"\x6c\x1b\x01"  # of a file that is stored variant by variant


@dataclass(frozen=True)
class Bed:
    path: Path
    shape: tuple[int, int]  # given, or each chunk would count the .fam and .bim's lines

    def read(self, subjects: Integers, variants: range) -> Floats:
        from bed_reader import open_bed

        with open_bed(self.path, *self.shape, num_threads=1) as bed:
            columns = slice(variants.start, variants.stop, variants.step)
            return bed.read((subjects, columns), "float32", "C")


def from_bed(path: Path) -> Genotypes:
    """The counted allele is the first of the .bim, as in PLINK."""
    try:
        import bed_reader  # noqa: F401
    except ImportError:
        raise InputError(
            "Reading PLINK files needs bed-reader. Run: pip install 'lifecourse[plink]'"
        ) from None
    for each in map(path.with_suffix, SUFFIXES):
        if not each.is_file():
            raise InputError(f"There is no file {each}. A PLINK set has a .bed, a .bim and a .fam.")
    try:
        with path.open("rb") as file:
            if file.read(len(MAGIC)) != MAGIC:
                raise ValueError("it does not start as a .bed file does")
        ids = _columns(path.with_suffix(".fam"), {1: "id"})["id"].str.normalize("NFC")
        names = {1: "variant", 0: "chromosome", 3: "position", 4: "allele"}
        variants = _columns(path.with_suffix(".bim"), names).astype({"position": int})
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read {path} and its .bim and .fam: {error}. Make them again with plink "
            "--make-bed."
        ) from None
    shape = len(ids), len(variants)
    if path.stat().st_size != len(MAGIC) + -(-shape[0] // 4) * shape[1]:
        raise InputError(
            f"{path} is the wrong size for the {shape[0]} subjects of its .fam and the {shape[1]} "
            "variants of its .bim. Use three files that were made together."
        )
    return Genotypes(path.name, ids, variants, Bed(path.absolute(), shape), [])


def read_pedigree(path: Path) -> Table:
    with refusing(f"Cannot read {path} as a .fam file", OSError, ValueError):
        cells = _columns(path, {1: "id", 2: "father", 3: "mother"})
    return Table(cells.set_axis(cells.index + 1), path.name)


def _columns(path: Path, names: dict[int, str]) -> pd.DataFrame:
    """bed-reader would pad every cell to the longest allele's width, which can take gigabytes."""
    cells = pd.read_csv(
        path, sep=r"\s+", header=None, usecols=list(names), dtype=str, na_filter=False
    )
    return cells[list(names)].rename(columns=names)
