"""A model's exposures, whether the user gave a cohort or named a table's columns."""

from lifecourse.data.cohort import Cohort
from lifecourse.data.table import Source
from lifecourse.errors import InputError, Names, as_list


def as_cohort(data: Cohort | Source, names: Names | None = None) -> Cohort:
    """With no `names`, a cohort keeps all its exposures."""
    if isinstance(data, Cohort):
        return data.select(names) if names else data
    if not names:
        raise InputError(
            "Name the table's columns of exposures with exposures=[...] (--exposures)."
        )
    return Cohort.from_table(data, as_list(names))
