"""The result of a scan: the fit without any variant, each variant's test, and the refits."""

import json
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, log_ndtr, logit, ndtr

from lifecourse.errors import InputError, listed
from lifecourse.methods.latent import evidence, figures, scan_wording
from lifecourse.methods.latent.refit import Refit
from lifecourse.methods.latent.result import SCAN_TABLES, LatentFit
from lifecourse.methods.latent.scores import STATUSES, TESTED, Tests, inflation_factor
from lifecourse.numerics.arrays import Arrays, Floats, Integers
from lifecourse.options import check_count
from lifecourse.regression.intervals import t_multiplier
from lifecourse.results.estimates import summarise
from lifecourse.tables import captioned, key_table

SHOWN = 10  # top variants
QQ_POINTS = 500


def record_scan(
    labels: pd.DataFrame, tests: Tests, refits: dict[int, Refit], matching: dict[str, Any]
) -> tuple[dict[str, Any], Arrays]:
    """The facts and the arrays that a scan adds to its fit. `refits` is by variant's position."""
    kept = [
        {"variant": int(place)} | {k: v for k, v in each._asdict().items() if "effect" not in k}
        for place, each in refits.items()
    ]
    # As bytes, because a saved array holds no text and the facts should stay small.
    text = json.dumps({name: column.tolist() for name, column in labels.items()}).encode()
    arrays = {"labels": np.frombuffer(text, np.uint8), **tests._asdict()}
    arrays |= {f"refit_{place}": each.effect for place, each in refits.items()}
    arrays |= {f"refit_effects_{place}": each.phenotype_effects for place, each in refits.items()}
    return {"scan": matching | {"refits": kept}}, arrays


def strongest(tests: Tests, count: int) -> Integers:
    """The positions of the variants with the smallest p-values, in that order."""
    order = np.argsort(-np.abs(tests.estimate / tests.sd), kind="stable")
    return order[: min(count, np.count_nonzero(tests.status == TESTED))]


@dataclass(frozen=True, eq=False, repr=False)
class VariantScan(LatentFit):
    """The scan's tables, and after them those of the fit without any variant."""

    GLOSSARY: ClassVar = (
        f"{LatentFit.GLOSSARY} For score tests, z is the normal deviate of the p-value, sd is the "
        "estimate over z, and frequency is that of the counted allele."
    )

    @cached_property
    def tests(self) -> Tests:
        return Tests(*(self.arrays[name] for name in Tests._fields))

    @cached_property
    def _labels(self) -> pd.DataFrame:
        return pd.DataFrame(json.loads(self.arrays["labels"].tobytes()))

    @cached_property
    def _z(self) -> Floats:
        return (self.tests.estimate / self.tests.sd)[self.tests.status == TESTED]

    @property
    def n_tested(self) -> int:
        return self._z.size

    @property
    def inflation(self) -> float:
        """The genomic inflation factor: the median chi-squared over its expectation."""
        return inflation_factor(self._z)

    @property
    def threshold(self) -> float:
        """Bonferroni's: a p-value under it is significant at 5% over the whole scan."""
        return 0.05 / max(self.n_tested, 1)

    @property
    def prior(self) -> float:
        """That a variant has an effect. Even odds would flatter the best of many null variants."""
        return float(self.model.variant_inclusion or 1 / (1 + self.n_tested))

    def variants(self, *, level: float = 0.95) -> pd.DataFrame:
        """Each variant's score test, in the input's order. `status` says why one has none."""
        about = "Score test of each variant's association with the trait"
        table = self._tested(slice(None), level)
        figure = partial(figures.manhattan, threshold=self.threshold)
        return captioned(table, about, figure, shown=False)

    def top_variants(self, *, count: int = SHOWN, level: float = 0.95) -> pd.DataFrame:
        """The rows of `variants` with the smallest p-values."""
        check_count("count", count, 1)
        table = self._tested(strongest(self.tests, count), level).drop(columns="status")
        about = "The smallest p-values, with the difference in the trait per allele"
        return captioned(table, about, level=level)

    def refits(self, *, level: float = 0.95) -> pd.DataFrame:
        """The full model for each top hit, one at a time.

        The estimates suppose that the variant has an effect. `associated` is the probability of
        that, and the columns after it are those of `pleiotropy`.
        """
        found = pd.DataFrame(self.facts["scan"]["refits"])
        if found.empty:
            raise InputError("No variant was refitted. Scan again with top above 0.")
        effects = (self.arrays[f"refit_{place}"][..., None] for place in found["variant"])
        names = self._labels["variant"].to_numpy()[found["variant"]]
        log_factor = found["log_bayes_factor"].to_numpy()
        associated = expit(logit(self.prior) + log_factor)
        kinds = found["shared"], list(found["alone"]), self.model.phenotypes
        columns = evidence.bounded(log_factor, "covariate") | evidence.verdicts(associated, *kinds)
        table = summarise({"variant": names}, effects, level).assign(**columns)
        about = "The full model for each top hit: difference in the trait per allele"
        return captioned(table, about, figures.refits, level=level)

    def refit_effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """The whole difference in each phenotype per allele of each top hit, if it acts."""
        names = self.refits()["variant"]
        if "refit_effects" not in self.table_names():
            raise InputError("This scan was saved without those effects. Run it again.")
        keys = key_table(variant=names, phenotype=self.model.phenotypes)
        places = (each["variant"] for each in self.facts["scan"]["refits"])
        effects = (self.arrays[f"refit_effects_{place}"] for place in places)
        table = summarise(keys, effects, level)
        about = "The full model for each top hit: difference in each phenotype per allele"
        return captioned(table, f"{about}; probit scale if binary", level=level)

    def qq(self) -> pd.DataFrame:
        """Observed against expected -log10 p, thinned where dense, with a 95% band under none."""
        count = self.n_tested
        ranks = np.unique(np.geomspace(1, max(count, 1), QQ_POINTS).round().astype(int))[:count]
        ordered = np.sort(np.abs(self._z))[::-1][ranks - 1]
        levels = [[0.5], [0.975], [0.025]]
        median, lower, upper = -np.log10(stats.beta.ppf(levels, ranks, count + 1 - ranks))
        observed = -(log_ndtr(-ordered) + np.log(2)) / np.log(10)
        columns = {"expected": median, "observed": observed, "lower": lower, "upper": upper}
        about = f"Observed against expected p-values; the inflation factor is {self.inflation:.3f}"
        return captioned(pd.DataFrame({"rank": ranks} | columns), about, figures.qq, shown=False)

    def counts(self) -> pd.DataFrame:
        """What became of every subject and every variant."""
        scan, tests = self.facts["scan"], self.tests
        counts = {
            "subjects analysed": self.n_subjects,
            "subjects with no genotypes": scan["not_genotyped"],
            "genotyped IDs not in the data": scan["not_phenotyped"],
            "variants read": tests.status.size,
        }
        for status, name in enumerate(STATUSES):
            label = f"variants {'with ' * name.startswith('no ')}{name}"
            counts[label] = int((tests.status == status).sum())
        missing = self.n_subjects - tests.calls[tests.status == TESTED]
        counts["missing calls set to the variant's mean"] = int(missing.sum())
        table = pd.DataFrame({"what": list(counts), "n": list(counts.values())})
        return captioned(table, "Subjects and variants")

    def _needs(self) -> dict[str, object]:
        own = dict.fromkeys(SCAN_TABLES, True) | {"refits": bool(self.facts["scan"]["refits"])}
        own["refit_effects"] = any(name.startswith("refit_effects") for name in self.arrays)
        return super()._needs() | own

    @property
    def title(self) -> str:
        return f"Scan for variants: {self.model.label()}"

    @property
    def converged(self) -> bool:
        return self.convergence.converged and not self._unconverged()

    def verdict(self) -> str:
        null = LatentFit(self.model, self.facts, self.draws, self.run, self.convergence)
        if failed := self._unconverged():
            return (
                f"NOT CONVERGED: do not report the refits of {listed(failed)}. Take more draws. "
                f"The fit without variants: {null.verdict()}"
            )
        return null.verdict()

    def _printed(self, **options: Any) -> list[pd.DataFrame]:
        names = [name for name in ("top_variants", "refits") if name in self.table_names()]
        tables = [self.table(name, **options) for name in names]
        tables[0] = tables[0].drop(columns=["calls", "lower", "upper", "z"])
        return tables

    def description(self) -> list[str]:
        return [*super().description(), *scan_wording.description(self)]

    def findings(self, *, level: float = 0.95) -> list[str]:
        return scan_wording.findings(self, level)

    def methods(self) -> str:
        return f"{super().methods()} {scan_wording.methods(self)}"

    def _unconverged(self) -> list[str]:
        failed = [each["variant"] for each in self.facts["scan"]["refits"] if not each["converged"]]
        return list(self._labels["variant"].iloc[failed]) if failed else []

    def _tested(self, which: slice | Integers, level: float) -> pd.DataFrame:
        status, calls, frequency, estimate, sd = (each[which] for each in self.tests)
        margin = t_multiplier(level, np.inf) * sd
        columns = {"calls": calls, "frequency": frequency, "estimate": estimate, "sd": sd}
        columns |= {"lower": estimate - margin, "upper": estimate + margin, "z": estimate / sd}
        table = self._labels.iloc[which].reset_index(drop=True).assign(**columns)
        statuses = np.array(STATUSES, object)[status]
        return table.assign(p_value=2 * ndtr(-table["z"].abs()), status=statuses)
