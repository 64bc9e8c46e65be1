"""The groups that tables have rows for: those observed, margins of them, and new rows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from lifecourse.data.table import as_table
from lifecourse.errors import InputError, as_list, check_known
from lifecourse.methods.covreg.layout import GRID_ROWS, MIN_GROUP, Coded, Layout
from lifecourse.methods.covreg.parameters import Profiles
from lifecourse.methods.covreg.subjects import complete_rows
from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.numerics.groups import combinations, summing

MAX_LISTED = 1_000_000  # empty groups
SPLITS = 7  # a group's continuous predictors are summarised by at most 2**7 clusters


class Members(NamedTuple):
    """The rows of the designs that margins are mixtures of."""

    mean: Floats
    covariance: Floats
    weights: Floats
    groups: Integers


@dataclass(frozen=True)
class Groups:
    keys: pd.DataFrame  # a row per group, as tables show it
    profiles: Profiles
    rows: Integers | None = None  # each group's profile, if groups share them
    members: Members | None = None

    @classmethod
    def of_rows(cls, layout: Layout, data: object) -> "Groups":
        """A group for each row of a table, in its order."""
        table = as_table(data)
        distinct, rows = complete_rows(table, layout.names)
        profiles = Profiles.points(*layout.designs(distinct))
        columns = {
            each.name: (distinct.labels if each.is_factor else distinct.numbers)(each.name)
            for each in layout.predictors
        }
        keys = pd.DataFrame({name: pd.Series(each).array for name, each in columns.items()})
        keys = keys.reindex(range(len(distinct))).iloc[rows].reset_index(drop=True)
        keys.insert(0, "row", table.frame.index.to_flat_index())
        return cls(keys, profiles, rows)

    def take(self, which: Integers) -> "Groups":
        return Groups(self.keys.iloc[which].reset_index(drop=True), self.profiles.take(which))


@dataclass(frozen=True)
class Population:
    """The people analysed, as counts. It holds nobody's own value of a continuous predictor."""

    layout: Layout
    codes: Integers  # groups by predictors
    counts: Integers  # with each person at the nearest point of any grid
    clusters: Floats  # by predictors: codes, but the cluster's mean of each continuous one
    cluster_counts: Integers
    _made: dict[tuple[int, ...], Groups] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, coded: Coded) -> "Population":
        layout, subjects, codes = coded.layout, coded.subjects, coded.codes
        continuous = np.array([each.continuous for each in layout.predictors], bool)
        group, examples = combinations(codes.T[~continuous], len(codes))
        grid = [len(each.values) for each in layout.predictors if each.continuous]
        listed = codes
        if len(examples) * math.prod(grid) <= 4 * GRID_ROWS:  # else only where people are
            points = np.indices(grid).reshape(len(grid), math.prod(grid)).T
            crossed = np.repeat(codes[examples], len(points), axis=0)
            crossed[:, continuous] = np.tile(points, (len(examples), 1))
            listed = np.concatenate([codes, crossed])
        numbers, firsts = combinations(listed.T, len(listed))
        counts = np.bincount(numbers[: len(codes)], subjects.counts, len(firsts)).astype(int)
        if not grid:
            return cls(layout, listed[firsts], counts, listed[firsts].astype(float), counts)
        exact = codes.astype(float)
        for place in np.flatnonzero(continuous):
            exact[:, place] = subjects.distinct.numbers(layout.names[place])
        clusters = _clusters(exact[subjects.rows], group[subjects.rows], continuous)
        return cls(layout, listed[firsts], counts, *clusters)

    @classmethod
    def restore(cls, layout: Layout, arrays: Mapping[str, Floats]) -> "Population":
        groups, clusters = arrays["groups"], arrays["clusters"]
        return cls(layout, groups[:, 1:], groups[:, 0], clusters[:, 1:], clusters[:, 0])

    def arrays(self) -> dict[str, Floats]:
        return {
            "groups": np.column_stack([self.counts, self.codes]),
            "clusters": np.column_stack([self.cluster_counts, self.clusters]),
        }

    def places(self, by: object) -> list[int]:
        """Where these predictors are among all; by default, all of them."""
        names = self.layout.names
        if by is None:
            return list(range(len(names)))
        if not isinstance(by, str | list | tuple):
            raise InputError(f"by must be a predictor or a list of predictors, not {by!r}.")
        wanted = as_list(by)
        check_known("predictor", wanted, names, "this model")
        return [names.index(name) for name in dict.fromkeys(wanted)]

    def groups(self, places: list[int]) -> Groups:
        """The combinations of these predictors, each a mixture over its people's other ones."""
        if tuple(places) not in self._made:
            self._made[tuple(places)] = self._make_groups(places)
        return self._made[tuple(places)]

    def _make_groups(self, places: list[int]) -> Groups:
        numbers, examples = combinations(self.codes.T[places], len(self.codes))
        codes = self.codes[examples][:, places]
        keys = self.layout.keys(codes, places)
        sized = keys.assign(n=np.bincount(numbers, self.counts).astype(int))
        if len(places) == len(predictors := self.layout.predictors):
            return Groups(sized, Profiles.points(*self.layout.designs(keys)))
        fixed = [at for at, place in enumerate(places) if not predictors[place].continuous]
        held = self.clusters[:, [places[at] for at in fixed]].astype(int)
        pairs = _matches(codes[:, fixed], held)
        rows = self._cluster_rows().iloc[pairs["second"]].reset_index(drop=True)
        for name in keys:
            rows[name] = keys[name].to_numpy()[pairs["first"]]
        weights = self.cluster_counts[pairs["second"]]
        members = Members(*self.layout.designs(rows), weights, pairs["first"].to_numpy())
        return Groups(sized, Profiles.pooled(*members), members=members)

    def empty(self) -> pd.DataFrame:
        sizes = [len(each.values) for each in self.layout.predictors]
        if math.prod(sizes) > MAX_LISTED:
            raise InputError(
                f"{math.prod(sizes):,} combinations of predictors are too many to list."
            )
        codes = np.indices(sizes).reshape(len(sizes), math.prod(sizes)).T
        taken = _matches(codes, self.codes[self.counts > 0])["first"]
        return self.layout.keys(np.delete(codes, taken, axis=0), self.places(None))

    def locate(self, places: list[int], coded: Coded) -> Integers:
        """The row of `groups(places)` that each distinct row of people is in, or else -1."""
        _, examples = combinations(self.codes.T[places], len(self.codes))
        codes = coded.codes[:, places]
        pairs, found = _matches(self.codes[examples][:, places], codes), np.full(len(codes), -1)
        found[pairs["second"]] = pairs["first"]
        return found

    def _cluster_rows(self) -> pd.DataFrame:
        columns = {
            each.name: column if each.continuous else np.array(each.values)[column.astype(int)]
            for each, column in zip(self.layout.predictors, self.clusters.T, strict=True)
        }
        return pd.DataFrame(columns)


def pool_subjects(coded: Coded, places: list[int], weights: Floats) -> tuple[Groups, Integers]:
    """Groups as mixtures of exactly these people, with a weight for each distinct row of them.

    The second result is each distinct row's group, or -1 if that group has no weight.
    """
    codes = coded.codes[:, places]
    numbers, examples = combinations(codes.T, len(codes))
    weighty = np.bincount(numbers, weights) > 0
    numbers, inside = np.where(weighty, weighty.cumsum() - 1, -1)[numbers], weighty[numbers]
    designs = (design[inside] for design in coded.designs)
    profiles = Profiles.pooled(next(designs), next(designs), weights[inside], numbers[inside])
    return Groups(coded.layout.keys(codes[examples[weighty]], places), profiles), numbers


def _matches(first: Integers, second: Integers) -> pd.DataFrame:
    """Every pair of equal rows of codes, by position."""
    both = np.concatenate([first, second])
    numbers = combinations(both.T, len(both))[0]
    sides = [
        pd.DataFrame({"number": part, name: np.arange(len(part))})
        for name, part in zip(("first", "second"), np.split(numbers, [len(first)]), strict=True)
    ]
    return sides[0].merge(sides[1])


def _clusters(rows: Floats, groups: Integers, continuous: Flags) -> tuple[Floats, Integers]:
    """Split each group at medians, down to clusters of a few, and give their means and sizes.

    Groups too small to hide in share one mean of the continuous predictors.
    """
    rows, small = rows.copy(), np.bincount(groups)[groups] < MIN_GROUP
    if small.any():
        donors = small if small.sum() >= MIN_GROUP else np.ones_like(small)
        rows[np.ix_(small, continuous)] = rows[donors][:, continuous].mean(axis=0)
    places = np.flatnonzero(continuous)
    for split in range(SPLITS):
        sizes = np.bincount(groups)
        order = np.lexsort((rows[:, places[split % len(places)]], groups))
        ranks = np.argsort(order) - (sizes.cumsum() - sizes)[groups]
        upper = (sizes[groups] >= 2 * MIN_GROUP) & (ranks >= sizes[groups] // 2)
        groups = combinations([groups, upper], len(groups))[0]
    sizes = np.bincount(groups)
    return summing(groups) @ rows / sizes[:, None], sizes
