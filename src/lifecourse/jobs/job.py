"""What jobs of many fits share: their options, seeds, failures and the table they return."""

import warnings
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lifecourse.errors import ConvergenceWarning, InputError, check_known
from lifecourse.jobs.pools import Failure
from lifecourse.jobs.runner import run_tasks
from lifecourse.model import Model, SampledModel, Settings
from lifecourse.options import described
from lifecourse.results.wording import counted
from lifecourse.tables import Drawing, Narrative, captioned
from lifecourse.writing import as_path, replacing

SAMPLING = ("chains", "draws", "tune")
RUNNING = ("cores", "client", "progress", "resume")
OPTIONS = ("seed", *SAMPLING, *RUNNING)


@dataclass(frozen=True)
class Job:
    seed: int
    fitting: Settings  # for each fit, which has one core
    running: dict[str, Any]

    @classmethod
    def of(cls, models: Sequence[Any], options: dict[str, Any]) -> "Job":
        """With no `seed`, a job that can resume keeps the one it picked."""
        if strays := [each for each in models if not isinstance(each, Model)]:
            raise InputError(
                f"Expected a model, such as lc.LowFR(...), not {described(strays[0])}."
            )
        sampled = any(isinstance(model, SampledModel) for model in models)
        known = [each for each in OPTIONS if sampled or each not in SAMPLING]
        check_known("option", options, known, "a job for this model")
        if options.get("client") is not None and options.get("cores") is not None:
            raise InputError("cores has no effect with a client, whose workers do the work.")
        running = {name: options[name] for name in RUNNING if name in options}
        settings = Settings(**{k: v for k, v in options.items() if k not in ("client", "resume")})
        seed = settings.chosen_seed()
        if running.get("resume") is not None:
            folder = as_path("resume", running["resume"])
            if folder.is_file():
                raise InputError(f"resume must be a folder, but {folder} is a file.")
            seed = _remembered(folder / "seed", seed) if settings.seed is None else seed
        return cls(seed, replace(settings, seed=None, cores=1, progress=False), running)

    def settings(self, label: object, monitor: str | None = None) -> Settings:
        """A task's seed follows from its label, so other tasks may come and go."""
        entropy = np.random.SeedSequence([self.seed, zlib.crc32(str(label).encode())])
        return replace(self.fitting, seed=int(entropy.generate_state(1)[0] >> 1), monitor=monitor)

    def run(self, work: Any, shared: Any, tasks: Sequence[Any], stage: str) -> list[Any]:
        """A failed task gives a `Failure`. If all fail, the first error is raised."""
        results = run_tasks(work, shared, tasks, stage=stage, keep_going=True, **self.running)
        if all(isinstance(result, Failure) for result in results):
            raise results[0].error
        return results

    def finish(
        self,
        table: pd.DataFrame,
        fits: pd.DataFrame,
        about: str,
        figure: Drawing | None,
        **said: Any,
    ) -> pd.DataFrame:
        """Attach what the report says. `fits` has `converged` and `failure` for each fit."""
        failed = int((fits["failure"] != "").sum())
        unsure = len(fits) - failed - int(fits["converged"].sum())
        verdict = (
            f"{counted(len(fits), 'fit')}: {failed} failed and {unsure} did not converge (seed "
            f"{self.seed})."
        )
        if failed or unsure:
            verdict += " The table marks them; do not report their estimates."
            warnings.warn(verdict, ConvergenceWarning, stacklevel=4)
        narrative = Narrative(
            **said, verdict=verdict, converged=not (failed or unsure), seed=self.seed
        )
        return captioned(table, about, figure, narrative=narrative)


def fit_quietly(model: Any, data: Any, settings: Settings) -> Any:
    """The job's table says which fits did not converge."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fit = model.run(data, settings)
    if fit.interrupted:
        raise KeyboardInterrupt
    return fit


def stack(
    keys: Sequence[dict[str, Any]], results: Sequence[Any]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """From each task's keys and its (table, converged): all their rows, and a row per fit."""
    tables, fits = [], []
    for key, result in zip(keys, results, strict=True):
        failed = isinstance(result, Failure)
        table, converged = (pd.DataFrame(index=[0]), False) if failed else result
        fits.append({"converged": converged, "failure": result.reason if failed else ""})
        tables.append(pd.concat([pd.DataFrame(key, table.index), table], axis=1).assign(**fits[-1]))
    whole = pd.concat(tables, ignore_index=True)
    return whole[[*whole.columns.drop(list(fits[0])), *fits[0]]], pd.DataFrame(fits)


def _remembered(path: Path, fresh: int) -> int:
    if path.is_file() and (text := path.read_text("latin-1").strip()).isdecimal():
        return int(text)
    if path.exists():
        raise InputError(f"{path} is not a job's seed, and would be lost. Resume somewhere else.")
    with replacing(path) as scratch:
        scratch.write_text(str(fresh))
    return fresh
