"""How much less a weighted or dependent sample says than its likelihood would claim.

Raising the likelihood to one over this design effect (Rao and Scott 1984) widens the posterior to
the design's variance. Unlike a correction made afterwards, it also tempers the evidence for which
effects exist.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import fft, special

from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.groups import summing
from lifecourse.regression.families import Response
from lifecourse.regression.frame import ModelFrame
from lifecourse.regression.glm import decompose, regress

MAX_COMPONENTS, ROWS_PER_COMPONENT = 10, 30  # of the exposures, in the fit that gives residuals
# A cluster's latent variables are drawn untempered, which takes up to about this much off the
# posterior's variance.
LATENT_SHORTFALL = 1.3


class Sample(Protocol):
    @property
    def df(self) -> int: ...

    def deviations(self, influences: Floats) -> Floats:
        """Whose cross-product is the covariance of the influences' totals."""


@dataclass(frozen=True)
class SerialSample:
    """Rows in order of time, whose scores may be correlated with their neighbours'.

    The variance is that of their slowest cosines (Lazarus, Lewis, Stock and Watson 2018).
    """

    rows: int

    @property
    def df(self) -> int:
        return max(int(0.4 * self.rows ** (2 / 3)), 2)

    def deviations(self, influences: Floats) -> Floats:
        cosines = fft.dct(influences, axis=0, norm="ortho")[1 : self.df + 1]
        return cosines * np.sqrt(self.rows / self.df)


def design_effects(frame: ModelFrame, exposures: Floats, sample: Sample) -> tuple[float, Floats]:
    """One for the exposures, and one for each covariate. None is under 1.

    All are raised by as much as t's intervals, on the design's degrees of freedom, are wider than
    the normal's.
    """
    response, covariates = frame.response, frame.covariates
    varied = _unexplained(exposures, covariates, response.weights)
    sizes = np.linalg.norm(varied, axis=0)
    heard = sizes > 1e-6 * np.linalg.norm(exposures, axis=0)
    varied = varied[:, heard] / sizes[heard]
    informative = frame.outcome.sum() if frame.event else frame.outcome.size
    count = int(np.clip(informative // ROWS_PER_COMPONENT, 1, MAX_COMPONENTS))
    components = varied @ np.linalg.eigh(varied.T @ varied)[1][:, ::-1][:, :count]
    design = np.column_stack([covariates, components[:, np.linalg.norm(components, axis=0) > 1e-6]])
    means = response.expected(regress(response, design, "model").linear)
    scores, information = row_scores(response, means)

    rows, back = decompose(np.sqrt(information)[:, None] * design)
    scores = scores / np.maximum(1 - (rows**2).sum(axis=0), 0.1)  # as the jackknife does
    slopes = _unexplained(np.column_stack([components[:, :1], varied]), covariates, information)
    directions = np.column_stack([design @ back @ back[: covariates.shape[1]].T, slopes])
    influences = scores[:, None] * directions
    effects = _squares(sample.deviations(influences)) / (information @ directions**2)
    if frame.clusters.size:  # the random intercepts already allow for their part
        plain = influences / np.sqrt(response.weights)[:, None]
        effects *= _squares(plain) / np.maximum(_squares(summing(frame.clusters) @ plain), 1e-300)
        effects *= 1 if response.family.name == "gaussian" else LATENT_SHORTFALL
    effects = np.maximum(effects, 1) * (special.stdtrit(sample.df, 0.975) / 1.959964) ** 2
    own, found = np.split(effects, [covariates.shape[1]])
    return (_shared(found, sample.df) if found.size else own.max()), own


def _shared(effects: Floats, df: int) -> float:
    """It leans to the largest of the exposures' own, and is at least the first, their component's.

    Each is noisy, so the largest stands by itself only where chance cannot explain it.
    """
    chance = effects.mean() * special.chdtri(df, 0.05 / effects.size) / df
    leaning = max(effects[0], effects @ effects / effects.sum())
    return float(effects.max() if effects.max() > chance else leaning)


def fit_dispersion(response: Response, means: Floats) -> float:
    """A negative binomial's, by maximum likelihood at these means."""
    counts = response.values

    def loss(log_size: float) -> float:
        size = np.exp(log_size)
        rising = special.gammaln(counts + size) - special.gammaln(size) - counts * log_size
        return -response.weights @ (rising - (counts + size) * np.log1p(means / size))

    from scipy.optimize import minimize_scalar

    return float(np.exp(-round(minimize_scalar(loss, bounds=(-5, 16)).x, 2)))


def row_scores(response: Response, means: Floats) -> tuple[Floats, Floats]:
    """Each row's weighted score and information about its linear predictor, at these means."""
    family, weights = response.family, response.weights
    residuals, scale = response.values - means, np.ones(means.size)
    if family.name == "count":
        scale += fit_dispersion(response, means) * means
    elif not family.ratio:
        scale *= np.average(residuals**2, weights=weights)
    return weights * residuals / scale, weights * family.variance(means) / scale


def _unexplained(columns: Floats, covariates: Floats, weights: Floats) -> Floats:
    basis = covariates @ decompose(np.sqrt(weights)[:, None] * covariates)[1]
    return columns - basis @ ((basis.T * weights) @ columns)


def _squares(columns: Floats) -> Floats:
    return np.einsum("ij,ij->j", columns, columns)
