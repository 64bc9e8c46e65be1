"""Which exposures matter, when, for which outcomes, and for whom?

Names are imported on first use, because the numerical libraries take seconds to load.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lifecourse import simulate as simulate
    from lifecourse.catalog import load as load
    from lifecourse.data.cohort import Cohort as Cohort
    from lifecourse.data.table import read_table as read_table
    from lifecourse.errors import ConvergenceWarning as ConvergenceWarning
    from lifecourse.errors import InputError as InputError
    from lifecourse.methods.covreg.model import CovarianceRegression as CovarianceRegression
    from lifecourse.methods.lowfr.model import LowFR as LowFR
    from lifecourse.methods.lowfr.model import QuadraticRegression as QuadraticRegression
    from lifecourse.plots.choose import plot as plot
    from lifecourse.reporting.page import report as report

_HOMES = {
    "Cohort": "data.cohort",
    "ConvergenceWarning": "errors",
    "InputError": "errors",
    "LowFR": "methods.lowfr.model",
    "QuadraticRegression": "methods.lowfr.model",
    "CovarianceRegression": "methods.covreg.model",
    "load": "catalog",
    "plot": "plots.choose",
    "read_table": "data.table",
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
