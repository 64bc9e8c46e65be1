"""The result of LaggedWQS."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd

from lifecourse.data.cohort import Cohort
from lifecourse.methods.wqs import figures
from lifecourse.methods.wqs import wording as shared
from lifecourse.methods.wqs.curves import wording as curves
from lifecourse.methods.wqs.curves.problem import lowest_limits
from lifecourse.methods.wqs.curves.result import CurveFit
from lifecourse.methods.wqs.ensemble import divide
from lifecourse.methods.wqs.model import DIRECTIONS
from lifecourse.methods.wqs.tables import cut_point_table
from lifecourse.methods.wqs.weights import Slopes, describe_weights, mean_weights
from lifecourse.numerics.arrays import Floats
from lifecourse.regression import permutation, quantiles
from lifecourse.regression.intervals import t_multiplier
from lifecourse.tables import captioned, key_table


@dataclass(frozen=True, eq=False, repr=False)
class LaggedFit(CurveFit):
    """Tables of estimates. They take `level`, the probability that an interval holds."""

    TABLES: ClassVar = (
        "curve",
        "windows",
        "window_weights",
        "weights",
        "weighted_associations",
        "bins",
        "cut_points",
    )
    KEY: ClassVar = "direction"
    UNITS: ClassVar = "Quantiles of the index"

    @property
    def series(self) -> list[str]:
        return list(DIRECTIONS) if self.model.direction == "both" else [self.model.direction]

    def weights(self, *, level: float = 0.95) -> pd.DataFrame:
        """Each exposure's share of the index at each time; `sd` is over the resamples.

        They are blank where no resample found an association in that direction.
        """
        times, directions, _, exposures = self.arrays["tallies"].shape
        described = describe_weights(self.arrays["tallies"], self._slopes(), level)
        columns = {
            name: values.reshape(times, directions * exposures).T.ravel()
            for name, values in described.items()
        }
        about = "Weights in the index. They mean something only within a window"
        return self._over_time(columns, about, level)

    def weighted_associations(self, *, level: float = 0.95) -> pd.DataFrame:
        """The curve shared out by the weights.

        The interval spans the products of the two intervals' ends, and `sd` takes the two as
        independent.
        """
        weights, curve = self.weights(level=level), self._curve(level)
        curve = weights[["direction", "time"]].merge(curve, how="left")
        ends = [weights[a] * curve[b] for a in ("lower", "upper") for b in ("lower", "upper")]
        weight, slope = weights["estimate"], curve["estimate"]
        columns = {
            "estimate": weight * slope,
            "sd": np.hypot(weight * curve["sd"], weights["sd"] * np.hypot(slope, curve["sd"])),
            "lower": np.min(ends, axis=0),
            "upper": np.max(ends, axis=0),
        }
        return self._over_time(columns, f"Weight times association. {curves.units(self)}", level)

    def window_weights(self, *, level: float = 0.95) -> pd.DataFrame:
        """The weights averaged over each window, largest first."""
        windows, names, tables = self.windows(level=level), self.facts["exposures"], []
        slopes = self._slopes()
        for row in windows.itertuples():
            first, last = map(self.facts["times"].index, (row.start, row.end))
            series = self.series.index(row.direction) if row.direction in self.series else 0
            tallies = self.arrays["tallies"][first : last + 1, series]
            within = slopes and _averaged(slopes, slice(first, last + 1), series)
            pooled = divide(tallies, tallies.sum(axis=(1, 2), keepdims=True)).sum(axis=0)
            table = key_table(
                direction=[row.direction], start=[row.start], end=[row.end], exposure=names
            )
            table = table.assign(**describe_weights(pooled, within, level))
            tables.append(table.sort_values("estimate", ascending=False))
        columns = ["direction", "start", "end", "exposure", "estimate", "sd", "lower", "upper"]
        table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)
        about = f"Shares of the index in each window. {shared.reading_weights(self)}"
        return captioned(table, about, figures.weights)

    def bins(self) -> pd.DataFrame:
        """Each time's subjects, and the share of resamples that fit better in each direction.

        `incomplete` counts the visits left out for lacking some of the exposures.
        """
        table = key_table(time=self.facts["times"]).assign(
            subjects=self.arrays["subjects"][:, 0],
            incomplete=self.arrays["incomplete"],
            analysed=self.arrays["usable"][:, 0] > 0,
            share_positive=self.arrays["shares"][:, 0],
            share_negative=self.arrays["shares"][:, 1],
        )
        about = "Subjects at each time, and the share of resamples that favour each direction"
        return captioned(table, about, figures.bins, shown=False)

    def cut_points(self) -> pd.DataFrame:
        """The cut points that score these and any new subjects."""
        return cut_point_table(self)

    def subject_index(self, data: Cohort) -> pd.DataFrame:
        """The index at each visit, a column per direction; blank if an exposure is missing.

        It is not for testing on the fitted subjects. Without an ID, `subject` counts from 0.
        """
        cohort, times = self._align(data, [])
        seen = ~np.isnan(cohort.readings).all(axis=1)
        visits = np.flatnonzero(seen)[np.lexsort((times[seen], cohort.visit_subjects[seen]))]
        subjects, times = cohort.visit_subjects[visits], times[visits]
        weights, scores = mean_weights(self.arrays["tallies"]), self._values(cohort)[visits]
        table = pd.DataFrame({"time": pd.Series(self.facts["times"]).to_numpy()[times]})
        for name, each in zip(self.series, weights.transpose(1, 0, 2), strict=True):
            table[name] = np.where(each.any(axis=1)[times], np.vecdot(scores, each[times]), np.nan)
        ids = cohort.subjects.column(cohort.id).to_numpy()[subjects] if cohort.id else subjects
        table.insert(0, cohort.id or "subject", ids, allow_duplicates=True)
        return captioned(table, "The index, in quantiles", private=True)

    def _slopes(self) -> Slopes | None:
        """As times by directions."""
        if "earlier" in self.facts:
            return None
        values = self.arrays["signs"][..., None] * self.arrays["slopes"][:, None]
        # The errors come from the resamples, so both those and the subjects limit their precision.
        df = 1 / (1 / self.model.resamples + 1 / self.n_subjects)
        errors = self.arrays["slope_errors"][:, None]
        return Slopes(values, errors, self.arrays["opposed"], df)

    def _over_time(self, columns: dict[str, Floats], about: str, level: float) -> pd.DataFrame:
        facts, windows = self.facts, self._shaded(self._curve(level), level)
        table = key_table(direction=self.series, exposure=facts["exposures"], time=facts["times"])
        sizes = np.abs(self.arrays["loadings"]).sum(axis=0)
        leading = [facts["exposures"][j] for j in np.argsort(-sizes, kind="stable")]
        figure = partial(
            figures.components, windows=windows, leading=leading, rough=not facts["bandwidth"]
        )
        return captioned(table.assign(**columns), about, figure, shown=False)

    def _signed(self, t: Floats) -> Floats:
        # The paper's curve runs through the bins of both directions, so it may take either sign.
        either = self.model.direction == "majority" and not self.model.calibrated
        return np.abs(t) if either else t * self.arrays["signs"]

    def _multipliers(self, level: float, df: Floats) -> tuple[Floats, Floats, Floats]:
        below, above = permutation.edges(self.arrays, self.arrays["signs"], level, df)
        tails = np.quantile(self.arrays["pointwise"], [(1 - level) / 2, (1 + level) / 2])
        pointwise = np.maximum(np.abs(tails).max(), t_multiplier(level, df))
        return np.minimum(pointwise, np.minimum(below, above)), below, above

    def _values(self, cohort: Cohort) -> Floats:
        floors = self.arrays["floors"]
        if "earlier" in self.facts and cohort.binned:
            floors = lowest_limits(cohort.readings)
        values = np.where(cohort.below & (cohort.readings <= floors), -np.inf, cohort.readings)
        scores = quantiles.score(values, self.arrays["cuts"])
        scores[np.isnan(scores).any(axis=1)] = np.nan
        return scores

    def description(self) -> list[str]:
        lines = [*curves.description(self), shared.scoring(self), *shared.non_detects(self)]
        lines += shared.opposition(self, self.series)
        if count := self.arrays["incomplete"].sum():
            lines.append(f"{count:,} visits that lack some of the exposures were left out.")
        return lines

    def findings(self, *, level: float = 0.95) -> list[str]:
        lines = curves.findings(self, level=level)
        windows = self.window_weights(level=level).groupby(["direction", "start"], sort=False)
        for place, (_, weights) in enumerate(windows):
            lines[place] += f" {shared.heaviest(weights)}"
        return lines

    def methods(self) -> str:
        bandwidth = self.facts["bandwidth"]
        pooling = f", pooled with its neighbours by a Gaussian kernel of SD {bandwidth:.3g}"
        index = "The index of each subject, from the resamples that left it out,"
        index = index if self.model.calibrated else "The index, on the same subjects,"
        return (
            f"Lagged weighted quantile sum regression was fitted ({shared.PAPER}). "
            f"{shared.scoring(self)} {shared.ensemble(self)} That was done at each time"
            f"{pooling * bool(bandwidth)}, adjusting for the covariates. "
            f"{curves.inference(self, index, 'directions')} {shared.software(self)}"
        )


def _averaged(slopes: Slopes, times: slice, series: int) -> Slopes:
    """Over a window, in which each time counts equally, as it does in the weights."""
    values, opposed = slopes.values[times, series], slopes.opposed[times, series].max(axis=0)
    known = ~np.isnan(values[:, 0])
    values, errors = values[known], slopes.errors[times, 0][known]
    scales = divide(np.ones(len(values)), np.maximum(values, 0).sum(axis=1))
    return Slopes(scales @ values, np.tensordot(scales, errors, 1), opposed, slopes.df)
