"""From a model frame to the likelihood that a sampler works on."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.regression.augmentation import (
    NOT_TIMED,
    Outcome,
    OutcomePriors,
    cluster_means,
    new_outcome,
)
from lifecourse.regression.baseline import Baseline, times_at_risk
from lifecourse.regression.design_effects import Sample, design_effects, fit_dispersion
from lifecourse.regression.families import Response
from lifecourse.regression.frame import ModelFrame
from lifecourse.regression.rates import TimeAtRisk

# What counts as one SD of the outcome, on each link's scale.
SPREADS = {"binary": 2.0, "count": 1.0, "survival": 1.5}


@dataclass(frozen=True)
class Likelihood:
    """A survey's is weighted, and its weights sum to the subjects over the design effect."""

    response: Response
    clusters: Integers
    baseline: Baseline | None
    design_effect: float | None
    stretch: Floats  # what each covariate's own design effect does to its spread

    @classmethod
    def of(cls, frame: ModelFrame, exposures: Floats) -> Self:
        """`exposures` is rows by directions, with no gaps: those that a design effect is for."""
        plain, sample = cls.plain(frame), frame.sample if frame.surveyed else None
        return plain.tempered(frame, exposures, sample) if sample else plain

    @classmethod
    def plain(cls, frame: ModelFrame) -> Self:
        response = frame.response
        baseline = response.follow_up and Baseline.learn(*times_at_risk(response))
        return cls(response, frame.clusters, baseline, None, np.ones(frame.covariates.shape[1]))

    def tempered(self, frame: ModelFrame, exposures: Floats, sample: Sample) -> Self:
        """By the design effect in `frame`, whose rows depend on one another as `sample` says."""
        effect, own = design_effects(frame, exposures, sample)
        effect = float(f"{effect:.3g}")
        response = replace(self.response, weights=_rounded(self.response.weights / effect))
        return replace(self, response=response, design_effect=effect, stretch=np.sqrt(own / effect))

    def take(self, rows: Integers) -> Self:
        """In another order, or with repeats. Clusters are numbered as they then come."""
        clusters = pd.factorize(self.clusters[rows])[0] if self.clusters.size else self.clusters
        return replace(self, response=self.response.take(rows), clusters=clusters)

    @property
    def cluster_weights(self) -> Floats:
        return cluster_means(self.clusters, self.response.weights)

    @property
    def family(self) -> str:
        return self.response.family.name

    @cached_property
    def centre(self) -> float:
        """A count's crude log rate, which the sampler's intercept is measured from."""
        return float(self.response.start()[0]) if self.family == "count" else 0.0

    @cached_property
    def offset(self) -> Floats:
        given = self.response.offset
        return _rounded(self.centre + (0 * self.response.values if given is None else given))

    @cached_property
    def at_risk(self) -> TimeAtRisk:
        if not self.baseline:
            return NOT_TIMED
        spans, masses, events, shares = self.baseline.at_risk(*times_at_risk(self.response))
        return TimeAtRisk(_rounded(spans), _rounded(masses), events, shares)

    @cached_property
    def spread(self) -> float:
        """The outcome's SD, or what stands for it on the link's scale."""
        return SPREADS.get(self.family) or float(self.response.values.std(ddof=1))

    @cached_property
    def error(self) -> float:
        """The standard error of the slope on one standardised predictor, in the same units."""
        values, weights = self.response.values, self.response.weights
        if self.family == "survival":
            return float(weights @ values) ** -0.5
        if self.family == "count":
            means = np.exp(self.offset)
            dispersion = fit_dispersion(self.response, means)
            return float(weights @ (means / (1 + dispersion * means))) ** -0.5
        variance = np.cov(values, aweights=weights, ddof=0)
        return (
            float((variance if self.family == "binary" else 1 / variance) * weights.sum()) ** -0.5
        )

    def start(self, priors: OutcomePriors, values: Floats | None = None) -> Outcome:
        """A chain's state. `values` may be a continuous outcome on a scale of the model's own."""
        values = self.response.values if values is None else values
        given = self.response.weights, self.offset, self.at_risk
        return new_outcome(self.family, np.array(values, float), self.clusters, priors, *given)

    def facts(self) -> dict[str, Any]:
        """What `Predictive` needs."""
        return {
            "family": self.family,
            "clustered": bool(self.clusters.size),
            "centre": self.centre,
            "baseline": self.baseline and asdict(self.baseline),
            "design_effect": self.design_effect,
            "stretch": self.stretch.tolist(),
        }


def _rounded(values: Floats) -> Floats:
    """Without the last digits, which depend on units, and which a chain would magnify."""
    return values.astype(np.float32).astype(float)
