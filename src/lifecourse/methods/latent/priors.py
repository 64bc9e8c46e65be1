"""The parts of the prior that are not plain options of the model."""

import numpy as np

from lifecourse.methods.latent.layout import Layout
from lifecourse.numerics.arrays import Floats

SD_FREEDOM = 3.0  # of the half-t priors
CORRELATION_SHAPE = 2.0  # of the LKJ priors
VARIANT_INCLUSION = 0.5


def latent_priors(layout: Layout) -> tuple[Floats, Floats]:
    """Each latent effect's prior SD if it is not zero, and the probability that it is not."""
    model = layout.model
    is_variant = np.array([name in model.variants for name in layout.latent_names], bool)
    return (
        np.where(is_variant, model.variant_scale, model.effect_scale),
        np.where(is_variant, model.variant_inclusion or VARIANT_INCLUSION, 1.0),
    )
