"""The levels of the modifiers, each of which has indices of its own."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lifecourse.data.table import Table
from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Flags, Floats
from lifecourse.regression.modifiers import Subgroups


def members(subgroups: Sequence[Subgroups], table: Table) -> Flags:
    """The levels of all the modifiers in turn, by subjects."""
    found = [np.empty((0, len(table)), bool)]
    for each in subgroups:
        name, terms = each.modifier, each.terms(table).T
        found.append(terms > 0 if each.levels else np.equal.outer(each.shown[:2], terms[1]))
        if (outside := ~found[-1].any(axis=0)).any():
            raise InputError(
                f"{table.place(name, int(outside.argmax()))}: WQS fits weights in each level of "
                f"a modifier, and {name!r} is a number with more than two values. If they are "
                f"codes, write C({name}) in the formula; otherwise group them (derive, --derive)."
            )
    return np.vstack(found)


def level_keys(subgroups: Sequence[Subgroups]) -> pd.DataFrame:
    """The modifier and level of each row of `members`."""
    return pd.concat([each.keys(pd.DataFrame(index=[0])) for each in subgroups], ignore_index=True)


def crossed(subgroups: Sequence[Subgroups], members: Flags, scores: Floats) -> Floats:
    """Rows by subjects: the scores, then those within each level but a modifier's first."""
    later = [place > 0 for each in subgroups for place in range(len(each.shown))]
    return np.vstack([scores, *(scores * rows for rows in members[later])])
