"""The models' answers on one scale, then each model's own."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from inspect import signature
from typing import Any, ClassVar, NamedTuple

import pandas as pd

from lifecourse.errors import ConvergenceWarning
from lifecourse.jobs.mixture import figures, wording
from lifecourse.jobs.mixture.model import MEMBERS, Mixture
from lifecourse.jobs.pools import Failure
from lifecourse.results.fit import Fit
from lifecourse.results.summary import Summary
from lifecourse.results.wording import in_words
from lifecourse.tables import amended, captioned, info

ESTIMATE = ["estimate", "sd", "lower", "upper"]
# Those of a model's own tables that a paper would show. Its fit has the rest.
SHOWN = (
    *("effects", "mixture_effect", "weights", "inclusion", "overall_effect", "dose_response"),
    *("modified_effects", "modifier_differences", "time_differences", "risks"),
)


class Member(NamedTuple):
    name: str
    joint: bool  # whether it adjusts each exposure for the others
    fit: Any = None
    effects: pd.DataFrame | None = None  # its `interquartile_effects`
    error: Exception | None = None

    @property
    def failure(self) -> str:
        return Failure(self.error).reason if self.error else ""

    @property
    def trusted(self) -> bool:
        return self.error is None and self.fit.converged

    def rows(self, overall: bool) -> pd.DataFrame:
        """The effect of all exposures, or that of each."""
        keys = ["exposure"] * (not overall)
        found = pd.DataFrame(index=[0], columns=[*keys, *ESTIMATE], dtype=float)
        if self.effects is not None:
            found = self.effects[:1] if overall else self.effects[int(self.joint) :]
        named = found[[*keys, *ESTIMATE]].assign(converged=self.trusted, failure=self.failure)
        named.insert(0, "model", self.name)
        return captioned(named, "")


@dataclass(frozen=True, eq=False, repr=False)
class MixtureAnalysis(Summary):
    """`overall()` and `by_exposure()` compare the models. `fits` holds each one's fit, by name."""

    fits: dict[str, Fit] = field(default_factory=dict)

    TABLES: ClassVar = (
        *("overall", "by_exposure", "flow"),
        *(f"{command.replace('-', '_')}_({'|'.join(SHOWN)})" for command in MEMBERS),
    )

    def saved(self) -> dict[str, Fit]:
        return {fit.model.DECLARED.command: fit for fit in self.fits.values()}

    @property
    def headline(self) -> str:
        return f"Mixture analysis: {next(iter(self.fits.values())).effect_scale.outcome}"


@dataclass(frozen=True, eq=False, repr=False)
class _Together(Fit):
    """The models as one fit, for what any fit says of its subjects and methods."""

    members: Sequence[Member]

    EFFECTS_PER: ClassVar = "from the 25th to the 75th percentile of exposure"

    def verdict(self) -> str:
        return wording.verdict(self.members, self.facts["seed"])

    def description(self) -> list[str]:
        sums = self.facts.get("sums_left_out")
        return (
            [f"Only fitted alone, as the mixture has its parts: {in_words(sums)}."] if sums else []
        )

    def findings(self) -> list[str]:
        return []

    def model_methods(self) -> str:
        return wording.methods(self.members)


def side_by_side(
    mixture: Mixture,
    members: Sequence[Member],
    subjects: Mapping[str, Any],
    described: Mapping[str, pd.DataFrame],
    per: str,
    seed: int,
) -> MixtureAnalysis:
    """`subjects` holds the facts of the frame that all share."""
    fits = {each.name: each.fit for each in members if each.error is None}
    first = next(iter(fits.values()))
    facts = first.facts | {**subjects, "seed": seed}
    headings = {name: words[0].upper() + words[1:] for name, words in wording.NAMES.items()}
    facts["titles"] = headings | facts.get("titles", {})
    together = _Together(mixture, facts, members)
    scale, moved = first.effect_scale, "from the 25th to the 75th percentile"

    def compared(overall: bool, about: str, figure: Any, title: str) -> pd.DataFrame:
        rows = [each.rows(overall) for each in members if each.joint or not overall]
        table = pd.concat(rows or [members[0].rows(True)[:0]], ignore_index=True)
        about = f"Difference in {scale.measure} with {about} {moved}"
        return scale.apply(captioned(table, about, figure, title=title))

    frames = {
        "overall": compared(True, "every exposure moved", figures.overall, "The whole mixture"),
        "by_exposure": compared(False, "one exposure moved", figures.by_exposure, "Each exposure"),
    }
    for name, fit in fits.items():
        for kind in (each for each in fit.table_names() if each in SHOWN):
            table = fit.table(
                kind, **{"per": per} if "per" in signature(getattr(fit, kind)).parameters else {}
            )
            title = f"{headings[name]}: {kind.replace('_', ' ')}"
            about = "NOT CONVERGED. " * (not fit.converged) + info(table).about
            key = f"{fit.model.DECLARED.command.replace('-', '_')}_{kind}"
            frames[key] = amended(table, title=title, about=about)
    frames |= {"flow": together.flow(), **described}
    verdict, converged = together.verdict(), all(each.trusted for each in members)
    if not converged:
        warnings.warn(verdict, ConvergenceWarning, stacklevel=5)
    return MixtureAnalysis(
        title=f"Mixture analysis: {mixture.formula}",
        frames=frames,
        lines=[together.participants(), *together.description()],
        log=together.log,
        found=wording.findings(members, frames["overall"], frames["by_exposure"], facts["unmoved"]),
        how=together.methods(),
        trust=verdict,
        converged=converged,
        seed=seed,
        printed=["overall" if len(frames["overall"]) else "by_exposure"],
        labels=together.labels,
        cited=[each for fit in fits.values() for each in fit.references()],
        fits=fits,
    )
