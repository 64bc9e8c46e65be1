"""The models, by command name, and the opening of their saved fits."""

import os
from typing import TYPE_CHECKING, Any

from lifecourse.methods.basofr.model import BASOFR
from lifecourse.methods.covreg.model import CovarianceRegression
from lifecourse.methods.latent.model import LatentTrait
from lifecourse.methods.lowfr.model import LowFR, QuadraticRegression
from lifecourse.methods.wqs.model import WQS, LaggedWQS, ReverseDLM

if TYPE_CHECKING:
    from lifecourse.results.fit import Fit

MODELS: dict[str, Any] = {
    "lowfr": LowFR,
    "quadratic": QuadraticRegression,
    "basofr": BASOFR,
    "wqs": WQS,
    "reverse-dlm": ReverseDLM,
    "lagged-wqs": LaggedWQS,
    "covreg": CovarianceRegression,
    "latent-trait": LatentTrait,
}


def load(path: str | os.PathLike[str]) -> "Fit":
    """Open a fit written by `fit.save`."""
    from lifecourse.results import storage

    saved = storage.read(path)
    try:
        kind = {model.__name__: model for model in MODELS.values()}[saved.record["model"]]
        if saved.format < storage.FORMAT_VERSION:
            saved = kind.migrate(saved)
        model = kind(**saved.record["options"])
        return model.result_type().restore(model, saved)
    except (KeyError, TypeError):
        raise storage.damaged(path) from None
