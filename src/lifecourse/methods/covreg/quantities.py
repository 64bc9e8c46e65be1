"""Means, variances and correlations, as rows of tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from lifecourse.methods.covreg.groups import Groups, Population
from lifecourse.methods.covreg.layout import describe_group
from lifecourse.methods.covreg.parameters import Parameters, Profiles
from lifecourse.methods.covreg.tails import Tails
from lifecourse.methods.covreg.uncertainty import FISHER, LOG, PLAIN, Drawn, Linearised
from lifecourse.numerics.arrays import Floats, Integers

LINKS = {"means": PLAIN, "variances": LOG, "correlations": FISHER}
MAX_MONITORED = 5_000  # quantities; past that, those of the largest groups


def kinds(outcomes: Sequence[str]) -> list[str]:
    """A lone outcome has no correlations."""
    return list(LINKS)[: 2 + (len(outcomes) > 1)]


def outcome_keys(kind: str, outcomes: Sequence[str]) -> pd.DataFrame:
    if kind == "correlations":
        return pd.DataFrame(combinations(outcomes, 2), columns=["outcome_1", "outcome_2"])
    return pd.DataFrame({"outcome": list(outcomes)})


def per_outcome(groups: Groups, outcomes: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """Put keys beside a table that has a row for each profile and each of `outcomes`."""
    size, count = len(outcomes), len(groups.keys)
    within = np.tile(np.arange(size), count)
    if groups.rows is not None:
        table = table.iloc[np.repeat(groups.rows, size) * size + within]
    keys = groups.keys.iloc[np.repeat(np.arange(count), size)]
    sizes = [keys[["n"]]] if "n" in keys else []
    parts = keys.drop(columns="n", errors="ignore"), outcomes.iloc[within], *sizes, table
    return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)


@dataclass(frozen=True)
class Estimator:
    outcomes: Sequence[str]
    parameters: Parameters
    uncertainty: Drawn | Linearised
    tails: Tails

    def values(self, kind: str, profiles: Profiles) -> Iterator[Floats]:
        """Batches of groups by outcomes, or their pairs, by sets of parameters."""
        return (self._stretched(kind, getattr(x, kind)) for x in self.parameters.moments(profiles))

    def table(self, kind: str, groups: Groups, level: float, checked: bool = True) -> pd.DataFrame:
        """Heavy tails widen the interval, and leave the estimate as it is."""
        summarise = self.uncertainty.summarise if checked else self.uncertainty.describe
        parts = []
        for moments in self.parameters.moments(groups.profiles):
            values = getattr(moments, kind)
            stretched = self._stretched(kind, values).reshape(-1, values.shape[2])
            estimate = self.uncertainty.centre(values).ravel()
            parts.append(summarise(stretched, level, LINKS[kind]).assign(estimate=estimate))
        return per_outcome(groups, outcome_keys(kind, self.outcomes), pd.concat(parts))

    def _stretched(self, kind: str, values: Floats) -> Floats:
        """The sets, spread about their centre by as much as the outcomes' tails call for."""
        stretch = self.tails.stretch(kind)[:, None]
        if (stretch == 1).all():
            return values
        linked = LINKS[kind].there(values)
        centre = self.uncertainty.centre(linked)[..., None]
        return LINKS[kind].back(centre + stretch * (linked - centre))

    def mixing(self, profiles: Profiles) -> pd.DataFrame | None:
        """Per group and outcome, the worse of the diagnostics of its mean and variance."""
        return self.uncertainty.mixing(self.values(k, profiles) for k in ("means", "variances"))

    def all_names(self, groups: Groups) -> list[str]:
        quantities = [
            f"{kind[:-1]} of {' and '.join(names)}"
            for kind in LINKS
            for names in outcome_keys(kind, self.outcomes).to_numpy()
        ]
        return [f"{each}: {group}" for group in group_names(groups) for each in quantities]


def all_values(parameters: Parameters, profiles: Profiles) -> Iterator[Floats]:
    """Batches of quantities by sets, as sampled: each group's means, variances and correlations."""
    for moments in parameters.moments(profiles):
        values = np.concatenate([getattr(moments, kind) for kind in LINKS], axis=1)
        yield values.reshape(-1, values.shape[2])


def group_names(groups: Groups) -> list[str]:
    keys = groups.keys.drop(columns="n", errors="ignore")
    return [describe_group(row) for row in keys.to_dict("records") or [{}]]


def monitored_groups(population: Population, outcomes: int) -> Groups:
    most = max(1, MAX_MONITORED // (outcomes * (outcomes + 3) // 2))
    largest: Integers = np.sort(np.argsort(-population.counts, kind="stable")[:most])
    return population.groups(population.places(None)).take(largest)
