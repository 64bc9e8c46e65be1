"""PLINK 1 binary files, through bed-reader."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from lifecourse.errors import InputError
from lifecourse.jobs.variants.genotypes import Genotypes
from lifecourse.numerics.arrays import Floats, Integers

SUFFIXES = (".bed", ".bim", ".fam")
MAGIC = b"\x6c\x1b\x01"  # of a file that is stored variant by variant


@dataclass(frozen=True)
class Bed:
    path: Path
    shape: tuple[int, int]  # known, so that no chunk reads the .fam and .bim again

    def read(self, subjects: Integers, variants: range) -> Floats:
        from bed_reader import open_bed

        with open_bed(self.path, *self.shape, num_threads=1) as bed:
            return bed.read(np.s_[subjects, variants.start : variants.stop], "float32", "C")


def from_bed(path: Path) -> Genotypes:
    """The counted allele is the first of the .bim, as in PLINK."""
    try:
        from bed_reader import open_bed
    except ImportError:
        raise InputError(
            "Reading PLINK files needs bed-reader. Run: pip install 'lifecourse[plink]'"
        ) from None
    for each in map(path.with_suffix, SUFFIXES):
        if not each.is_file():
            raise InputError(f"There is no file {each}. A PLINK set has a .bed, a .bim and a .fam.")
    unused = dict.fromkeys(["fid", "father", "mother", "sex", "pheno", "cm_position", "allele_2"])
    try:
        with path.open("rb") as file:
            if file.read(len(MAGIC)) != MAGIC:
                raise ValueError("it does not start as a .bed file does")
        with open_bed(path.absolute(), properties=unused) as bed:
            ids, shape = pd.Series(bed.iid, dtype="string[pyarrow]"), bed.shape
            variants = {"variant": bed.sid, "chromosome": bed.chromosome}
            variants |= {"position": bed.bp_position, "allele": bed.allele_1}
    except (OSError, ValueError, IndexError, AssertionError) as error:
        raise InputError(
            f"Cannot read {path} and its .bim and .fam: {error}. Make them again with plink "
            "--make-bed."
        ) from None
    if path.stat().st_size != len(MAGIC) + -(-shape[0] // 4) * shape[1]:
        raise InputError(
            f"{path} is the wrong size for the {shape[0]} subjects of its .fam and the {shape[1]} "
            "variants of its .bim. Use three files that were made together."
        )
    reader = Bed(path.absolute(), shape)
    return Genotypes(path.name, ids.str.normalize("NFC"), pd.DataFrame(variants), reader)
