"""What a fit and a summary of many have in common: they print, and they can be reported."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar, Literal

from lifecourse.results.wording import printable
from lifecourse.tables import Drawing

if TYPE_CHECKING:
    from lifecourse.results.fit import Fit

Part = Literal["data", "results", "checks"]


class Result(ABC):
    LEADING_FIGURE: ClassVar[str | None] = None  # the table that `plot` draws, if not the first
    # Where the report's figure is not the table's own. These rows are in different units.
    REPORT_FIGURES: ClassVar[dict[str, Drawing | None]] = {
        "covariate_effects": None,
        "parameters": None,
    }
    # The part of the report that a table goes in, and in what order, if not the results.
    PARTS: ClassVar[dict[str, Part]] = {
        **dict.fromkeys(("characteristics", "flow", "excluded", "detection", "cut_points"), "data"),
        **dict.fromkeys(("parameters", "proportional_hazards", "calibration", "trace"), "checks"),
    }
    GLOSSARY: ClassVar = ""  # on columns that their headings do not explain

    def saved(self) -> "dict[str, Fit]":
        """The fits that a command keeps, by their files' names."""
        return {}

    @abstractmethod
    def summary(self) -> str:
        """The findings and the leading table, as text."""

    def __repr__(self) -> str:
        return printable(self.summary())
