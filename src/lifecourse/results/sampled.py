"""What the result of every sampled model has in common."""

import warnings
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from lifecourse.errors import ConvergenceWarning, as_list, check_known
from lifecourse.numerics.arrays import Floats
from lifecourse.plots.checks import traces
from lifecourse.plots.forest import forest
from lifecourse.results import storage
from lifecourse.results.estimates import summarise
from lifecourse.results.fit import Fit
from lifecourse.results.wording import counted
from lifecourse.sampling.diagnostics import MAX_R_HAT, MIN_ESS, Diagnostics, diagnose
from lifecourse.sampling.runner import Run
from lifecourse.tables import Drawing, captioned

if TYPE_CHECKING:
    import xarray

TRACES = 4


@dataclass(frozen=True)
class Convergence:
    """The worst diagnostics over all reported quantities."""

    converged: bool
    r_hat: float
    ess_bulk: float
    ess_tail: float

    @classmethod
    def of(cls, diagnostics: Diagnostics) -> Self:
        r_hat, bulk, tail = diagnostics
        worst = (float(value) for value in (r_hat.max(), bulk.min(), tail.min()))
        return cls(diagnostics.shortfall <= 1, *worst)


@dataclass(frozen=True, eq=False, repr=False)
class SampledFit(Fit):
    """A fit made of posterior draws."""

    draws: dict[str, Floats]  # chains by draws by ...
    run: Run
    convergence: Convergence

    DIMENSIONS: ClassVar[dict[str, tuple[str, ...]]]  # of each entry of `draws`

    @classmethod
    def finish(
        cls,
        model: Any,
        facts: dict[str, Any],
        sampled: tuple[dict[str, Floats], Run, Diagnostics],
        arrays: storage.Arrays | None = None,
    ) -> Self:
        """The result of a run, with a warning if it cannot be trusted."""
        draws, run, diagnostics = sampled
        fit = cls(model, facts, draws, run, Convergence.of(diagnostics), arrays=arrays or {})
        if not fit.converged:
            warnings.warn(fit.verdict(), ConvergenceWarning, stacklevel=5)
        return fit

    @abstractmethod
    def monitored(self) -> tuple[list[str], Floats]:
        """The name and the draws of each quantity that convergence is judged on."""

    @abstractmethod
    def labelled_draws(self) -> dict[str, "xarray.DataArray"]:
        """The main reported quantities, with their coordinates."""

    @property
    def converged(self) -> bool:
        return self.convergence.converged

    @property
    def interrupted(self) -> bool:
        return self.run.interrupted

    @property
    def seed(self) -> int:
        return self.run.seed

    def diagnostics(self) -> pd.DataFrame:
        """R-hat and effective sample sizes of each quantity that convergence is judged on."""
        names, draws = self.monitored()
        return pd.DataFrame({"quantity": names, **diagnose(draws)._asdict()})

    def trace(self, quantities: str | list[str] | None = None) -> pd.DataFrame:
        """Each chain's draws of these rows of `diagnostics()`; by default the slowest to mix."""
        names, draws = self.monitored()
        if quantities is None:
            ess = diagnose(draws, tails=False).ess_bulk
            places = np.argsort(ess, kind="stable")[:TRACES].tolist()
        else:
            quantities = as_list(quantities)
            check_known("quantity", quantities, names)
            places = [names.index(name) for name in quantities]
        chain, draw = np.indices(draws.shape[:2]).reshape(2, -1) + 1
        traced = {names[place]: draws[:, :, place].ravel() for place in places}
        table = pd.DataFrame({"chain": chain, "draw": draw * self.run.thin, **traced})
        return captioned(
            table, "The quantities that mixed most slowly", traces, shown=False, title="Chains"
        )

    def verdict(self) -> str:
        """Whether the fit can be trusted, in a sentence or two."""
        run, worst = self.run, self.convergence
        figures = (
            f"{run.chains} chains of {run.draws} draws{', interrupted' * run.interrupted}; largest "
            f"R-hat {worst.r_hat:.3f}, smallest bulk ESS {worst.ess_bulk:.0f} and tail ESS "
            f"{worst.ess_tail:.0f}; seed {run.seed}"
        )
        if self.converged:
            return f"Converged ({figures})."
        return (
            f"NOT CONVERGED ({figures}). R-hat must be at most {MAX_R_HAT} and ESS at least "
            f"{MIN_ESS}, so do not report these estimates. Take more draws, or simplify the model."
        )

    def _convergence(self) -> list[str]:
        run, worst = self.run, self.convergence
        return [
            "Estimates are posterior means with equal-tailed 95% credible intervals, from "
            f"{counted(run.chains, 'chain')} of {run.draws:,} draws. Over all monitored quantities "
            f"the largest R-hat was {worst.r_hat:.3f}, and the smallest bulk and tail effective "
            f"sample sizes were {worst.ess_bulk:,.0f} and {worst.ess_tail:,.0f} (Vehtari et al. "
            f"2021), so the chains {'converged' if self.converged else 'DID NOT CONVERGE'}."
        ]

    def to_datatree(self) -> "xarray.DataTree":
        """The posterior as ArviZ reads it."""
        import xarray

        posterior = xarray.Dataset(self.labelled_draws())
        posterior.coords.update({axis: range(posterior.sizes[axis]) for axis in ("chain", "draw")})
        return xarray.DataTree.from_dict({"posterior": posterior})

    def by_chain(self, draws: Floats) -> Floats:
        """Pooled draws by quantities, as chains by draws by quantities."""
        return draws.reshape(self.run.chains, len(draws) // self.run.chains, draws.shape[1])

    def tabulate(
        self,
        found: tuple[pd.DataFrame, Floats | Iterable[Floats]],
        level: float,
        about: str,
        *,
        per: str | None = None,
        ratios: bool = False,
        shrunk: bool = False,
        figure: Drawing | None = forest,
        **fields: Any,
    ) -> pd.DataFrame:
        """The table of keys and their pooled draws, which may come in consecutive pieces."""
        keys, draws = found
        pieces = [draws] if isinstance(draws, np.ndarray) else draws
        table = summarise(keys, map(self.by_chain, pieces), level, ratios, shrunk)
        if per is not None:
            table["per"] = per
        return captioned(table, about, figure, level=level, **fields)

    def label_axes(
        self, quantities: dict[str, tuple[Floats, dict[str, Any]]]
    ) -> dict[str, "xarray.DataArray"]:
        """From each quantity's pooled draws and the labels along its axes."""
        import xarray

        labelled = {}
        for name, (draws, axes) in quantities.items():
            shaped = draws.reshape(self.run.chains, -1, *map(len, axes.values()))
            labelled[name] = xarray.DataArray(shaped, axes, ["chain", "draw", *axes])
        return labelled

    def _contents(self) -> storage.Contents:
        record = super()._contents().record
        record |= {"run": asdict(self.run), "convergence": asdict(self.convergence)}
        return storage.Contents(record, self.arrays, self.draws, self.DIMENSIONS)

    @classmethod
    def restore(cls, model: Any, saved: storage.Contents) -> Self:
        record = saved.record
        made = saved.draws, Run(**record["run"]), Convergence(**record["convergence"])
        return cls(model, record["facts"], *made, arrays=saved.arrays, version=record["version"])
