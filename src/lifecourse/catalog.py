"""The models, and the opening of their saved fits. To add a model, import it here."""

import os
from typing import TYPE_CHECKING, Any

from lifecourse.methods.basofr.model import BASOFR as BASOFR
from lifecourse.methods.bkmr.model import BKMR as BKMR
from lifecourse.methods.covreg.model import CovarianceRegression as CovarianceRegression
from lifecourse.methods.exposure.model import ExposureRegression as ExposureRegression
from lifecourse.methods.latent.model import LatentTrait as LatentTrait
from lifecourse.methods.lowfr.model import LowFR as LowFR
from lifecourse.methods.lowfr.model import QuadraticRegression as QuadraticRegression
from lifecourse.methods.qgcomp.model import QuantileGComputation as QuantileGComputation
from lifecourse.methods.wqs.model import WQS as WQS
from lifecourse.methods.wqs.model import LaggedWQS as LaggedWQS
from lifecourse.methods.wqs.model import ReverseDLM as ReverseDLM
from lifecourse.options import explain

if TYPE_CHECKING:
    from lifecourse.results.fit import Fit

MODELS: dict[str, Any] = {
    each.DECLARED.command: each for each in list(globals().values()) if hasattr(each, "DECLARED")
}
for _model in MODELS.values():
    _model.__doc__ = f"{_model.__doc__}\n\n{explain(_model)}"


def load(path: str | os.PathLike[str]) -> "Fit":
    """Open a fit written by `fit.save`."""
    from lifecourse.results import pooled, storage

    saved = storage.read(path)
    try:
        kind = {model.__name__: model for model in MODELS.values()}[saved.record["model"]]
        if saved.format < storage.FORMAT_VERSION:
            saved = kind.migrate(saved)
        model = kind(**saved.record["options"])
        return (
            pooled.restore(model, saved) if "imputations" in saved.record else model.restore(saved)
        )
    except (KeyError, TypeError):
        raise storage.damaged(path) from None
