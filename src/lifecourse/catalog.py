"""The models, by command name, and the opening of their saved fits."""

import os
from typing import TYPE_CHECKING, Any

from lifecourse.methods.covreg.model import CovarianceRegression
from lifecourse.methods.lowfr.model import LowFR, QuadraticRegression

if TYPE_CHECKING:
    from lifecourse.results.fit import Fit

MODELS: dict[str, Any] = {
    "lowfr": LowFR,
    "quadratic": QuadraticRegression,
    "covreg": CovarianceRegression,
}


def load(path: str | os.PathLike[str]) -> "Fit":
    """Open a fit written by `fit.save`."""
    from lifecourse.results import storage

    saved = storage.read(path)
    try:
        kind = {model.__name__: model for model in MODELS.values()}[saved.record["model"]]
        model = kind(**saved.record["options"])
        return model.result_type().restore(model, saved)
    except (KeyError, TypeError):
        raise storage.damaged(path) from None
