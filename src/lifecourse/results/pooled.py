"""A model's own result, pooled over imputations.

Its class is made on use, from the model's: each table is made by every imputation's fit, and
pooled. The wording reads those tables, so it needs to know nothing of this.
"""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, make_dataclass, replace
from functools import cache, cached_property, wraps
from inspect import getmembers_static, isfunction, unwrap
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lifecourse.errors import ConvergenceWarning
from lifecourse.numerics.arrays import Floats
from lifecourse.regression.pooling import rubin
from lifecourse.results import storage
from lifecourse.results.estimates import key_columns
from lifecourse.results.fit import Fit
from lifecourse.results.pooled_tables import evenly, pool_tables
from lifecourse.results.sampled import Convergence, SampledFit
from lifecourse.results.summarised import Summarised
from lifecourse.tables import info

if TYPE_CHECKING:
    import xarray

MAX_STACKED = 4_000  # draws of each chain, from all imputations together
PLAIN = (str, float, int, tuple)  # options that can be told apart by their text
UNPOOLED = ("table", "exclusions", "flow", "trace")
RULES = "Estimates were pooled by Rubin's rules, with Barnard and Rubin's degrees of freedom."
DRAWS = "The model was fitted to each imputation, and their posterior draws were pooled."
REFERENCES = {
    "van Buuren 2018": "van Buuren S. Flexible Imputation of Missing Data, 2nd edition. Chapman "
    "and Hall/CRC, 2018.",
    "Barnard and Rubin": "Barnard J, Rubin DB. Small-sample degrees of freedom with multiple "
    "imputation. Biometrika 1999;86:948-955.",
}

Tables = dict[str, pd.DataFrame]


@dataclass(frozen=True, eq=False, repr=False)
class PooledFit(Fit):
    """Its facts are the first imputation's, and its arrays and draws are of all together."""

    members: Sequence[Any] = field(kw_only=True)  # each imputation's own fit

    def pooled(self, make: Callable[[int], Tables], level: float = 0.95) -> Tables:
        """The tables that `make` gives for each imputation, by its number."""
        made, draws = [], []
        for number in range(len(self.members)):
            with Summarised() as summarised:
                made.append(make(number))
            draws.append(summarised)
        return {name: pool_tables([each[name] for each in made], level, draws) for name in made[0]}

    @cached_property
    def _made(self) -> dict[str, pd.DataFrame]:
        return {}

    @property
    def converged(self) -> bool:
        return all(each.converged for each in self.members)

    @property
    def has_density(self) -> bool:
        return False

    def data_lines(self) -> list[str]:
        participants, *rest = super().data_lines()
        return [participants, self.labels.text(self.facts["imputation"]), *rest]

    def __reduce__(self) -> tuple[Any, ...]:
        return _assembled, (self.members, self.facts)

    def _contents(self) -> storage.Contents:
        """Each imputation's record, with its arrays end to end, as many small ones are slow."""
        parts: dict[str, list[Floats]] = {}
        records = []
        for saved in (each._contents() for each in self.members):
            shapes: dict[str, Any] = {"arrays": {}, "draws": {}}
            for kind, own in shapes.items():
                for name, values in getattr(saved, kind).items():
                    own[name] = values.shape
                    parts.setdefault(f"{kind}_{name}", []).append(values.ravel())
            records.append(saved.record | {"shapes": shapes})
        record = Fit._contents(self).record | {"imputations": records}
        return storage.Contents(record, {k: np.concatenate(v) for k, v in parts.items()}, {}, {})


@dataclass(frozen=True, eq=False, repr=False)
class PooledDraws(PooledFit, SampledFit):
    @cached_property
    def _slowest(self) -> SampledFit:
        slowest = max(self.members, key=lambda each: (not each.converged, each.convergence.r_hat))
        run = replace(slowest.run, seed=self.run.seed)
        return replace(slowest, run=run, convergence=self.convergence)

    def verdict(self) -> str:
        return f"{self._slowest.verdict()} These are the worst of {len(self.members)} imputations."

    def _convergence(self) -> list[str]:
        return [*self._slowest._convergence(), "Those figures are the worst of any imputation."]

    def monitored(self) -> tuple[list[str], Floats]:
        return self._slowest.monitored()

    def trace(self, quantities: str | list[str] | None = None) -> pd.DataFrame:
        """Of the imputation whose chains mixed worst."""
        return self._slowest.trace(quantities)

    def labelled_draws(self) -> dict[str, "xarray.DataArray"]:
        """Every imputation's chains, side by side."""
        import xarray

        each = [member.labelled_draws() for member in self.members]
        length = min(member.run.draws // member.run.thin for member in self.members)
        return {
            name: xarray.concat([own[name][:, -length:] for own in each], "chain", join="inner")
            for name in each[0]
        }


def pool(members: Sequence[Fit], seed: int, description: str) -> PooledFit:
    """With a warning if any fit cannot be trusted."""
    first = members[0]
    how = [DRAWS if isinstance(first, SampledFit) else RULES] * (len(members) > 1)
    fit = _assembled(
        members, first.facts | {"seed": seed, "imputation": " ".join([description, *how])}
    )
    if not fit.converged:
        warnings.warn(fit.verdict(), ConvergenceWarning, stacklevel=4)
    return fit


def restore(model: Any, saved: storage.Contents) -> PooledFit:
    left, members = dict(saved.arrays), []

    def take(name: str, shape: list[int]) -> Floats:
        values, left[name] = np.split(left[name], [math.prod(shape)])
        return values.reshape(shape)

    for record in saved.record["imputations"]:
        arrays, draws = (
            {name: take(f"{kind}_{name}", shape) for name, shape in record["shapes"][kind].items()}
            for kind in ("arrays", "draws")
        )
        own = type(model)(**record["options"])  # as a search may have ended elsewhere
        members.append(own.restore(storage.Contents(record, arrays, draws, {})))
    return _assembled(members, saved.record["facts"])


def _assembled(members: Sequence[Any], facts: dict[str, Any]) -> PooledFit:
    first = members[0]
    whole = {"arrays": first.pool_arrays(members), "version": first.version, "members": members}
    sampled = _stacked(members, facts["seed"]) if isinstance(first, SampledFit) else {}
    kind: Any = type(first)
    return _pooled_class(kind)(first.model, facts, **whole, **sampled)


def _stacked(members: Sequence[SampledFit], seed: int) -> dict[str, Any]:
    """Each chain runs through every imputation in turn, for the `DERIVED` tables.

    They use no draws whose shape may differ between imputations, as a factor model's can.
    """
    lengths = [each.run.draws // each.run.thin for each in members]
    length, draws = min(*lengths, -(-MAX_STACKED // len(members))), {}
    for name, first in members[0].draws.items():
        alike = (
            own if (own := each.draws[name]).shape[2:] == first.shape[2:] else first
            for each in members
        )
        draws[name] = np.concatenate(
            [evenly(own.swapaxes(0, 1), length).swapaxes(0, 1) for own in alike], axis=1
        )
    converged, r_hat, bulk, tail = zip(
        *(vars(each.convergence).values() for each in members), strict=True
    )
    return {
        "draws": draws,
        "run": replace(members[0].run, seed=seed, draws=length * len(members), thin=1),
        "convergence": Convergence(all(converged), max(r_hat), min(bulk), min(tail)),
    }


@cache
def _pooled_class(kind: type[Fit]) -> Any:
    tables = {
        name: _derived(method) if name in kind.DERIVED else _pooling(name, method)
        for name, method in getmembers_static(kind, isfunction)
        if method.__annotations__.get("return") is pd.DataFrame
        and not name.startswith("_")
        and name not in UNPOOLED
    }
    bases = PooledDraws if issubclass(kind, SampledFit) else PooledFit, kind
    namespace = tables | {"__doc__": kind.__doc__, "REFERENCES": kind.REFERENCES | REFERENCES}
    return make_dataclass(
        kind.__name__, [], bases=bases, namespace=namespace, frozen=True, eq=False, repr=False
    )


def _pooling(name: str, method: Callable[..., pd.DataFrame]) -> Callable[..., pd.DataFrame]:
    defaults = unwrap(method).__kwdefaults__ or {}

    @wraps(method)
    def pooling(fit: PooledFit, *arguments: Any, **options: Any) -> pd.DataFrame:
        def of_one(number: int) -> Tables:
            return {name: getattr(fit.members[number], name)(*arguments, **options)}

        def pooled() -> pd.DataFrame:
            table = fit.pooled(of_one, options.get("level", 0.95))[name]
            if "windows" in info(table).figure_options:  # which must be the pooled ones
                table.attrs = method(fit, *arguments, **options).attrs
            return table

        # Findings and reports ask for the same tables again and again.
        if arguments or not all(isinstance(each, PLAIN) for each in options.values()):
            return pooled()
        key = f"{name}{sorted((defaults | options).items())}"
        if key not in fit._made:
            fit._made[key] = pooled()
        return fit._made[key].copy()

    return pooling


def _derived(method: Callable[..., pd.DataFrame]) -> Callable[..., pd.DataFrame]:
    @wraps(method)
    def derived(fit: PooledFit, *arguments: Any, **options: Any) -> pd.DataFrame:
        with Summarised() as summarised:
            table = method(fit, *arguments, **options)
        if "missing_information" in table or not {"sd", "upper"} <= set(table):
            return table
        if isinstance(fit, SampledFit):
            draws = (summarised.find(*row) for row in table[["sd", "upper"]].to_numpy())
            return table.assign(missing_information=[_missing_from(fit, each) for each in draws])
        by_rows = _pooling(method.__name__, method)(fit, *arguments, **options)
        keys = table[key_columns(table)].astype(str)
        found = keys.merge(by_rows.astype(dict.fromkeys(keys, str)), how="left")
        return table.assign(missing_information=found["missing_information"].to_numpy(float))

    return derived


def _missing_from(fit: Any, draws: Floats | None) -> float:
    """The missing information in one quantity's stacked draws."""
    if draws is None:
        return np.nan
    each = draws.reshape(fit.run.chains, len(fit.members), -1)
    return float(rubin(each.mean(axis=(0, 2)), each.std(axis=(0, 2)), np.inf).missing_information)
