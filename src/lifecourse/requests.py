"""What a model's command can be asked for beyond its fit's default tables."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from lifecourse.options import option

if TYPE_CHECKING:
    import pandas as pd

    from lifecourse.data.table import Table

Tables = Iterator[tuple[str, "pd.DataFrame"]]
Plan = Callable[[Any], Tables]
Reader = Callable[[Path], "Table"]  # of another file, with the options that the data were read by


@dataclass(frozen=True)
class BaseRequests:
    """Each field is a flag, so a subclass's module must import quickly."""

    TABLES: ClassVar[tuple[str, ...]] = ()  # patterns for the names of those it may add

    def table_options(self) -> dict[str, Any]:
        """For the findings, and for each default table that takes an option of that name."""
        return {}

    def model_to_fit(self, model: Any) -> Any:
        """Without any option whose flag was meant for a request of the same name."""
        return model

    def plan(self, model: Any, data: Any, read: Reader) -> Plan:
        """Check the requests before any fitting. The plan yields a fit's extra tables, by name."""
        return lambda fit: iter(())


@dataclass(frozen=True)
class EffectRequests(BaseRequests):
    """Of a model with effects per step in an exposure."""

    per: str = option("sd", "the step in exposure", words=("sd", "unit", "iqr", "doubling"))

    def table_options(self) -> dict[str, Any]:
        return {"per": self.per}
