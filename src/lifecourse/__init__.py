"""Which exposures matter, when, for which outcomes, and for whom?

Names are imported on first use, because the numerical libraries take seconds to load.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lifecourse import simulate as simulate
    from lifecourse.catalog import load as load
    from lifecourse.data.cohort import Cohort as Cohort
    from lifecourse.data.joining import read_table as read_table
    from lifecourse.description.describe import describe as describe
    from lifecourse.errors import ConvergenceWarning as ConvergenceWarning
    from lifecourse.errors import InputError as InputError
    from lifecourse.jobs.comparison import compare as compare
    from lifecourse.jobs.cross_validation import cross_validate as cross_validate
    from lifecourse.jobs.outcomes import scan_outcomes as scan_outcomes
    from lifecourse.jobs.sensitivity import sensitivity as sensitivity
    from lifecourse.jobs.study import simulation_study as simulation_study
    from lifecourse.jobs.variants.scan import scan_variants as scan_variants
    from lifecourse.methods.basofr.model import BASOFR as BASOFR
    from lifecourse.methods.covreg.model import CovarianceRegression as CovarianceRegression
    from lifecourse.methods.latent.model import LatentTrait as LatentTrait
    from lifecourse.methods.lowfr.model import LowFR as LowFR
    from lifecourse.methods.lowfr.model import QuadraticRegression as QuadraticRegression
    from lifecourse.methods.wqs.model import WQS as WQS
    from lifecourse.methods.wqs.model import LaggedWQS as LaggedWQS
    from lifecourse.methods.wqs.model import ReverseDLM as ReverseDLM
    from lifecourse.plots.choose import plot as plot
    from lifecourse.reporting.page import report as report

_HOMES = {
    "Cohort": "data.cohort",
    "ConvergenceWarning": "errors",
    "InputError": "errors",
    "LowFR": "methods.lowfr.model",
    "QuadraticRegression": "methods.lowfr.model",
    "WQS": "methods.wqs.model",
    "ReverseDLM": "methods.wqs.model",
    "LaggedWQS": "methods.wqs.model",
    "LatentTrait": "methods.latent.model",
    "scan_variants": "jobs.variants.scan",
    "BASOFR": "methods.basofr.model",
    "describe": "description.describe",
    "compare": "jobs.comparison",
    "cross_validate": "jobs.cross_validation",
    "scan_outcomes": "jobs.outcomes",
    "sensitivity": "jobs.sensitivity",
    "simulation_study": "jobs.study",
    "CovarianceRegression": "methods.covreg.model",
    "load": "catalog",
    "plot": "plots.choose",
    "read_table": "data.joining",
    "report": "reporting.page",
    "simulate": "simulate",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module 'lifecourse' has no attribute {name!r}")
    module = import_module(f"lifecourse.{_HOMES[name]}")
    return module if name == "simulate" else getattr(module, name)


def __dir__() -> list[str]:
    return __all__
