"""R-hat and effective sample sizes (Vehtari et al. 2021), for many quantities at once.

They agree with ArviZ, whose loop over quantities would take longer than sampling does.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
from scipy import fft
from scipy.special import ndtri

from lifecourse.numerics.arrays import Floats

MAX_R_HAT = 1.01
MIN_ESS = 400
MIN_DRAWS = 8  # per chain, for the diagnostics to be defined
AT_ONCE = 200_000  # numbers handled at a time, to stay in the processor's cache

_map_batches: ContextVar[Callable[..., Any]] = ContextVar("map_batches", default=map)


@contextmanager
def diagnosing_on(threads: Executor) -> Iterator[None]:
    """Lend `diagnose` a run's threads, which are idle while it works."""
    token = _map_batches.set(threads.map)
    try:
        yield
    finally:
        _map_batches.reset(token)


class Diagnostics(NamedTuple):
    r_hat: Floats
    ess_bulk: Floats
    ess_tail: Floats

    @property
    def shortfall(self) -> float:
        """Roughly how many times more draws the worst quantity needs; at most 1 if converged."""
        return self._shortfall(1.0)

    @property
    def least_shortfall(self) -> float:
        """The same, discounted because the largest R-hat is often large by chance."""
        return self._shortfall(0.5)

    def _shortfall(self, power: float) -> float:
        fewest = np.minimum(self.ess_bulk, self.ess_tail).min()
        excess = np.maximum(self.r_hat.max() - 1, 0) / (MAX_R_HAT - 1)
        return float(np.nan_to_num(np.max([excess**power, MIN_ESS / fewest]), nan=np.inf))


def diagnose(draws: Floats, tails: bool = True) -> Diagnostics:
    """For each column of chains by draws by quantities. Without `tails`, the tail ESS is NaN."""
    chains, length, count = draws.shape
    out = np.full((3, count), np.nan)
    if length >= MIN_DRAWS:
        half, width = length // 2, max(1, AT_ONCE // (chains * length))

        def fill(start: int) -> None:
            series = draws[:, :, start : start + width].transpose(2, 0, 1)
            halves = np.concatenate([series[:, :, :half], series[:, :, -half:]], axis=1)
            out[:, start : start + width] = _diagnose_halves(np.ascontiguousarray(halves), tails)

        list(_map_batches.get()(fill, range(0, count, width)))
    out[:, ~np.isfinite(draws).all(axis=(0, 1))] = np.nan
    return Diagnostics(*out)


def _diagnose_halves(series: Floats, tails: bool) -> tuple[Floats, Floats, Floats]:
    bulk, ordered = _normal_scores(series)
    size = ordered.shape[1]
    median = (ordered[:, size // 2 - 1] + ordered[:, size // 2]) / 2
    folded, _ = _normal_scores(np.abs(series - median[:, None, None]))
    low, high = (ordered[:, int(share * (size - 1)), None, None] for share in (0.05, 0.95))
    tail = np.minimum(_ess(series <= low), _ess(series <= high)) if tails else median * np.nan
    return np.maximum(_r_hat(bulk), _r_hat(folded)), _ess(bulk), tail


def _normal_scores(series: Floats) -> tuple[Floats, Floats]:
    """The normal quantile of each value's rank (ties share theirs), and the sorted values."""
    flat = series.reshape(len(series), -1)
    size, order = flat.shape[1], flat.argsort(axis=1)
    order += size * np.arange(len(flat))[:, None]
    ordered = flat.ravel()[order]
    by_half_rank = ndtri((np.arange(2 * size - 1) / 2 + 0.625) / (size + 0.25)).astype(np.float32)
    scores = np.empty(flat.size, np.float32)
    scores[order] = by_half_rank[::2]
    tied = np.zeros(flat.shape, bool)  # with the next
    np.equal(ordered[:, 1:], ordered[:, :-1], out=tied[:, :-1])
    first, last = np.flatnonzero(np.diff(tied.ravel(), prepend=False)).reshape(-1, 2).T
    lengths = last - first + 1
    places = np.repeat(last + 1 - lengths.cumsum(), lengths) + np.arange(lengths.sum())
    scores[order.ravel()[places]] = np.repeat(by_half_rank[first % size + last % size], lengths)
    return scores.reshape(series.shape), ordered


def _r_hat(series: Floats) -> Floats:
    length = series.shape[2]
    within = series.var(axis=2, ddof=1).mean(axis=1)
    between = series.mean(axis=2).var(axis=1, ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.sqrt((length - 1) / length + between / within)
    return np.where(between == 0, 1.0, ratio)


def _ess(series: Floats) -> Floats:
    """By Geyer's initial monotone sequence. A constant series counts in full."""
    series = series.astype(np.float32, copy=False)
    _, chains, length = series.shape
    means, padded = series.mean(axis=2), fft.next_fast_len(2 * length, real=True)
    spectrum = fft.rfft(series - means[:, :, None], padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariance = fft.irfft(power, padded)[:, :length].astype(float) / length
    within = covariance[:, :1] * length / (length - 1)
    total = covariance[:, :1] + means.var(axis=1, ddof=1)[:, None]
    correlation = 1 - (within - covariance) / np.where(total > 0, total, 1)
    correlation[:, 0] = 1
    pairs = correlation[:, : (length - 2) // 2 * 2].reshape(len(series), -1, 2)
    sums = pairs.sum(axis=2)
    sums[:, -1] = 0
    stop = (sums <= 0).argmax(axis=1)
    time = 2 * np.minimum.accumulate(sums, axis=1).clip(0).sum(axis=1) - 1
    time += pairs[np.arange(len(series)), stop, 0].clip(0)
    size = chains * length
    return np.where(total[:, 0] > 0, size / np.maximum(time, 1 / np.log10(size)), size)
