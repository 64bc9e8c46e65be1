"""The paper's forward search: AIC for the mean, then predictive checks for the covariance."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from lifecourse.errors import InputError
from lifecourse.methods.covreg import wording
from lifecourse.methods.covreg.chain import TemperedChain, Tempering
from lifecourse.methods.covreg.heterogeneity import REPLICATES, heterogeneity_checks
from lifecourse.methods.covreg.model import CovarianceRegression
from lifecourse.methods.covreg.modes import FAINT, constant_height, find_modes
from lifecourse.methods.covreg.parameters import Parameters
from lifecourse.methods.covreg.problem import build_problem, gather_subjects
from lifecourse.methods.covreg.subjects import Subjects
from lifecourse.methods.covreg.terms import missing_interactions
from lifecourse.model import Settings
from lifecourse.results.wording import as_text
from lifecourse.sampling.progress import Report, progress_bar
from lifecourse.sampling.runner import TUNE

BETTER = 0.9  # a larger model must cut the misfit to this share, which is beyond chance
REFUSED = "cannot be fitted: a group is empty or of one, or there are too many terms"
COLUMNS = ["part", "change", "rank", "aic", "pairs", "failing", "misfit", "kept", "note"]


@dataclass(frozen=True, eq=False, repr=False)
class Search:
    steps: pd.DataFrame  # a row for each model tried
    model: CovarianceRegression  # the last one kept, ready to fit

    def __repr__(self) -> str:
        return f"{as_text(self.steps)}\n\n{wording.formulas(self.model)}"


def forward_search(model: CovarianceRegression, data: object, settings: Settings) -> Search:
    with threadpool_limits(1, "blas"):
        return search_among(model, gather_subjects(model, data), settings)


def search_among(model: CovarianceRegression, subjects: Subjects, settings: Settings) -> Search:
    model = replace(model, covariance=model.covariance_formula, forward_search=False)
    build_problem(model, subjects, settings.chains)  # a fault in the first model is the user's
    with progress_bar(settings.progress) as report:
        searcher = _Searcher(subjects, report)
        model = searcher.choose_covariance(searcher.choose_mean(model))
    steps = pd.DataFrame(searcher.steps, columns=COLUMNS)
    return Search(wording.with_caption(steps, "search_steps"), model)


class _Trial(NamedTuple):
    model: CovarianceRegression
    pairs: int
    failing: list[frozenset[str]]  # worst first
    misfit: float  # the sum over pairs of the statistic's squared z-score


@dataclass
class _Searcher:
    subjects: Subjects
    report: Report
    steps: list[dict[str, Any]] = field(default_factory=list)

    def choose_mean(self, model: CovarianceRegression) -> CovarianceRegression:
        """Add the interaction that lowers AIC most, until none does. The covariance is constant."""
        self.report("Choosing the mean", 0, None)
        best, candidates = self._aic(model), list(missing_interactions(model.mean).values())
        self._record("mean", model.mean, 0, aic=best, kept=True)
        while candidates:
            scores = {}
            for terms in candidates:
                try:
                    scores[terms] = self._aic(replace(model, mean=f"{model.mean} + {terms}"))
                except InputError:
                    self._record("mean", f"+ {terms}", 0, kept=False, note=REFUSED)
            candidates = sorted(scores, key=scores.__getitem__)
            if not candidates or scores[candidates[0]] >= best:
                for terms in candidates:
                    self._record("mean", f"+ {terms}", 0, aic=scores[terms], kept=False)
                break
            terms = candidates.pop(0)
            model, best = replace(model, mean=f"{model.mean} + {terms}"), scores[terms]
            self._record("mean", f"+ {terms}", 0, aic=best, kept=True)
        return model

    def choose_covariance(self, model: CovarianceRegression) -> CovarianceRegression:
        """Take the first step that helps, until every pair fits or no step does."""
        current, tried = self._check(model), set()
        self._record_trial(model.covariance_formula, current, True)
        while current.failing:
            for change, larger in _steps_up(current):
                if (change, larger.rank) in tried:
                    continue
                tried.add((change, larger.rank))
                try:
                    trial = self._check(larger)
                except InputError:
                    self._record("covariance", change, larger.rank, kept=False, note=REFUSED)
                    continue
                kept = not trial.failing or (
                    trial.misfit < BETTER * current.misfit
                    and len(trial.failing) <= len(current.failing)
                )
                self._record_trial(change, trial, kept)
                if kept:
                    current = trial
                    break
            else:
                break
        return current.model

    def _aic(self, model: CovarianceRegression) -> float:
        problem = build_problem(replace(model, rank=0), self.subjects, 1)[1]
        terms, p = problem.mean_design.shape[1], problem.shape[1]
        return 2 * (terms * p + p * (p + 1) / 2 - constant_height(problem) - problem.constant)

    def _check(self, model: CovarianceRegression) -> _Trial:
        """At the highest mode found: one untempered chain there, or the maximum itself."""
        self.report(f"Checking rank {model.rank}: {model.covariance}", 0, None)
        coded, problem = build_problem(model, self.subjects, 1)
        rng, sampled = np.random.default_rng(0), model.method == "bayes"
        best = find_modes(problem, rng, 1.0 if sampled else FAINT).modes[0]
        positions = [best.position]
        if sampled:
            chain = TemperedChain(problem, Tempering(), [best], rng)
            positions = [chain.draw(at < TUNE)["position"] for at in range(TUNE + REPLICATES)]
        arrays = problem.restore(*problem.split(np.array(positions[-REPLICATES:])))
        parameters = Parameters.of(arrays, len(coded.layout.covariance.terms))
        table = heterogeneity_checks(parameters, coded, rng, model.robust)
        squares = ((table["observed"] - table["estimate"]) / table["sd"]) ** 2
        worst = table.loc[squares.sort_values(ascending=False).index]
        failing = [frozenset(row[:2]) for row in worst.itertuples(index=False) if not row.fits]
        return _Trial(model, len(table), failing, float(squares.sum()))

    def _record_trial(self, change: str, trial: _Trial, kept: bool) -> None:
        scores = {"pairs": trial.pairs, "failing": len(trial.failing), "misfit": trial.misfit}
        self._record("covariance", change, trial.model.rank, **scores, kept=kept)

    def _record(self, part: str, change: str, rank: int, **scores: Any) -> None:
        self.steps.append({"part": part, "change": change, "rank": rank, "note": "", **scores})


def _steps_up(trial: _Trial) -> list[tuple[str, CovarianceRegression]]:
    """The rank comes first if most pairs fail, and otherwise after the failing pairs' terms."""
    model = trial.model
    higher = [model.rank + 1] * (model.rank < len(model.outcomes))
    rank = [(f"rank {each}", replace(model, rank=each)) for each in higher]
    available = missing_interactions(model.covariance_formula) if model.rank else {}
    # The failing pairs themselves, then pairs that share a factor with the worst of them.
    order = trial.failing + [pair for pair in available if pair & trial.failing[0]]
    terms = [available[pair] for pair in dict.fromkeys(order) if pair in available]
    added = [(f"+ {t}", replace(model, covariance=f"{model.covariance} + {t}")) for t in terms]
    return rank + added if 2 * len(trial.failing) > trial.pairs else added + rank
