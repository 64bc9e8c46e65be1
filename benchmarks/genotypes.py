"""Files of genotypes for 2,000 subjects with four visits each."""

import numpy as np
from bed_reader import create_bed

import lifecourse as lc
from lifecourse.methods.latent.simulate import inherit

SUBJECTS, CHUNK = 2_000, 5_000


def chunks(data, variants):
    """Subjects by variants: the one with an effect, and then null ones."""
    rng = np.random.default_rng(1)
    for start in range(0, variants, CHUNK):
        frequencies = rng.uniform(0.05, 0.5, min(CHUNK, variants - start))
        counts = inherit(rng, data.pedigree[:SUBJECTS], frequencies)
        if start == 0:
            counts[:, 0] = data.genotypes["snp"][:SUBJECTS]
        yield counts


def write_bed(path, data, variants):
    places = np.arange(variants)
    properties = {"iid": np.arange(SUBJECTS) + 1, "chromosome": places * 22 // variants + 1}
    with create_bed(path, SUBJECTS, variants, properties | {"bp_position": places}) as bed:
        for counts in chunks(data, variants):
            for column in counts.T.copy():
                bed.write(column)


def write_text(path, data, variants):
    line = np.full(2 * variants, ord(","), np.uint8)
    with path.open("wb") as file:
        file.write(",".join(["id", *(f"v{k}" for k in range(variants))]).encode() + b"\n")
        for subject, counts in enumerate(np.hstack(list(chunks(data, variants))), 1):
            line[1::2] = counts + ord("0")
            file.write(b"%d%b\n" % (subject, line.tobytes()))


def write_files(folder, name, variants):
    data = lc.simulate.families(600, seed=1)
    data.table[data.table["id"] <= SUBJECTS].to_parquet(folder / "data.parquet")
    (write_bed if name.endswith(".bed") else write_text)(folder / name, data, variants)
