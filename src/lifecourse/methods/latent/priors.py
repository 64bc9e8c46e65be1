"""The parts of the prior that are not plain options of the model."""

from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from lifecourse.methods.latent.layout import Layout, Rows
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.regression.widening import prior_widening

SD_DF = 3.0  # of the half-t priors
CORRELATION_SHAPE = 2.0  # of the LKJ priors
VARIANT_INCLUSION = 0.5
DEPARTURE_INCLUSION = 0.2  # of a covariate, for each phenotype
# How a variant acts if it does: without and with the trait, by 0, 1 or 2 departures. A second
# effect is unlikely, or noise would often add one to a variant of one phenotype.
KINDS = np.array([[0.0, 0.1, 0.012], [0.87, 0.012, 0.006]])
# A few variants' priors are wider. Otherwise a large effect would be split into several.
WIDTHS = {1: 0.9, 3: 0.1}


class Widening(NamedTuple):
    """Of each term's prior SD. A variant's stays per allele."""

    direct: Floats
    latent: Floats

    @classmethod
    def of(cls, layout: Layout, rows: Rows) -> "Widening":
        names, (latent, direct, *_) = layout.terms["direct"].names, rows.covariates
        terms, matrix = np.array([*names, *layout.latent_names]), np.hstack([direct, latent])
        factors, plain = np.ones(terms.size), np.r_[[True] * len(names), ~layout.is_variant]
        if layout.model.standardize:
            factors[plain] = prior_widening(terms[plain].tolist(), matrix[:, plain])
        return cls(*np.split(factors, [len(names)]))


def latent_priors(layout: Layout) -> tuple[Floats, Floats]:
    """Each latent effect's prior SD if it is not zero, and the probability that its term acts."""
    model = layout.model
    return (
        np.where(layout.is_variant, model.variant_scale, model.effect_scale),
        np.where(layout.is_variant, model.variant_inclusion or VARIANT_INCLUSION, 1.0),
    )


def departure_scales(layout: Layout) -> Floats:
    """A variant's departure is as large as its effect through a typical loading."""
    model = layout.model
    through = model.variant_scale * model.loading_scale
    return np.where(layout.is_variant, through, model.departure_scale)


def patterns(phenotypes: int) -> tuple[Integers, Floats]:
    """Every way in which a variant can act, and the chance of each.

    A row holds the width, whether it acts on the trait, and two departures' phenotypes or -1.
    """
    found = {
        (width, through, *(*departures, -1, -1)[:2]): share * chance / comb(phenotypes, count)
        for width, share in WIDTHS.items()
        for (through, count), chance in np.ndenumerate(KINDS)
        for departures in combinations(range(phenotypes), count)
        if chance
    }
    return np.array(list(found)), np.array(list(found.values()))


def trait_chances(inclusion: Floats) -> Floats:
    """That each term, as a variant, acts on the trait: given 0, 1 or 2 departures."""
    chances = inclusion[:, None, None] * KINDS
    chances[:, 0, 0] = 1 - inclusion
    return chances[:, 1] / chances.sum(axis=1)
