"""Which exposures matter, when, for which outcomes, and for whom?

Names are imported on first use, because the numerical libraries take seconds to load.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lifecourse.catalog import MODELS as _MODELS

if TYPE_CHECKING:
    from lifecourse import simulate as simulate
    from lifecourse.catalog import *  # noqa: F403
    from lifecourse.data.cohort import Cohort as Cohort
    from lifecourse.data.joining import read_table as read_table
    from lifecourse.description.describe import describe as describe
    from lifecourse.errors import ConvergenceWarning as ConvergenceWarning
    from lifecourse.errors import InputError as InputError
    from lifecourse.jobs.comparison import compare as compare
    from lifecourse.jobs.cross_validation import cross_validate as cross_validate
    from lifecourse.jobs.imputation.fit import fit_imputed as fit_imputed
    from lifecourse.jobs.mixture.analysis import analyse_mixture as analyse_mixture
    from lifecourse.jobs.outcomes import scan_outcomes as scan_outcomes
    from lifecourse.jobs.sensitivity import sensitivity as sensitivity
    from lifecourse.jobs.study import simulation_study as simulation_study
    from lifecourse.jobs.variants.scan import scan_variants as scan_variants
    from lifecourse.reporting.figures import plot as plot
    from lifecourse.reporting.report import report as report

_HOMES = {
    **{model.__name__: "catalog" for model in _MODELS.values()},
    "Cohort": "data.cohort",
    "ConvergenceWarning": "errors",
    "InputError": "errors",
    "scan_variants": "jobs.variants.scan",
    "describe": "description.describe",
    "analyse_mixture": "jobs.mixture.analysis",
    "compare": "jobs.comparison",
    "cross_validate": "jobs.cross_validation",
    "fit_imputed": "jobs.imputation.fit",
    "scan_outcomes": "jobs.outcomes",
    "sensitivity": "jobs.sensitivity",
    "simulation_study": "jobs.study",
    "load": "catalog",
    "plot": "reporting.figures",
    "read_table": "data.joining",
    "report": "reporting.report",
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
