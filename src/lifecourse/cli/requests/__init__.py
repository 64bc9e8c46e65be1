"""What a command can be asked for beyond its fit's default tables; a module per method.

Each lists the `TABLES` it may add, and has two functions. `add_arguments(add)` declares the
flags, so its module must import quickly. `plan(arguments, model, data)` checks them before any
fitting, and returns a function that yields the name and table of each extra result once there is
a fit. A `private` table is about subjects, and stays out of the report.
"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

Add = Callable[..., object]
Tables = Iterator[tuple[str, "pd.DataFrame"]]
Plan = Callable[[Any], Tables]

# Flags that go to the findings, and to each default table that takes an option of that name.
TABLE_OPTIONS = ("per", "levels")


def add_per(add: Add) -> None:
    about = "the step in exposure (default: sd)"
    add("--per", choices=("sd", "unit", "iqr"), default="sd", help=about)
