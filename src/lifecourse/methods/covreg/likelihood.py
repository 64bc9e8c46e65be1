"""Maximum likelihood, with the errors that Fisher's information implies."""

from typing import Any

import numpy as np

from lifecourse.methods.covreg.modes import FAINT, climb, find_modes
from lifecourse.methods.covreg.problem import Problem
from lifecourse.numerics.arrays import Floats

NUDGE = 1e-4  # in the sampler's coordinates
FLAT = 1e-12  # of the largest information: a direction that the data say nothing about
AT_ONCE = 2_000_000  # numbers


def maximise(problem: Problem) -> tuple[dict[str, Floats], dict[str, Any]]:
    """Arrays for the fit, and facts about the search, whose starts are always the same.

    The first set of parameters is the estimate. The rest come in pairs, a nudge either way along
    each axis of the information; `errors` turns a pair's difference into that axis's SD.
    """
    found = find_modes(problem, np.random.default_rng(0), FAINT)
    guarded = found.modes[0]
    best = climb(problem, guarded.position, 1e-9)
    before, after = (_narrowest(problem, mode.position) for mode in (guarded, best))
    bounded = bool(after > 0.1 * before)
    best = best if bounded else guarded

    estimate = problem.split(best.position)
    sizes, axes = np.linalg.eigh(_information(problem, best.position))
    steps = NUDGE * np.concatenate([np.zeros((1, len(axes))), axes.T, -axes.T])
    parts = _unflatten(steps, estimate)
    arrays = problem.restore(*(centre + part for centre, part in zip(estimate, parts, strict=True)))
    arrays["errors"] = 1 / (2 * NUDGE * np.sqrt(sizes.clip(FLAT * sizes[-1])))
    facts = {"log_likelihood": best.height + problem.constant, "bounded": bounded}
    return arrays, facts | found.facts()


def _narrowest(problem: Problem, position: Floats) -> float:
    """If this collapses once the prior is gone, the likelihood has a spike and no maximum."""
    return float(np.linalg.eigvalsh(problem.covariances(position)).min())


def _unflatten(steps: Floats, like: tuple[Floats, Floats, Floats]) -> list[Floats]:
    """Rows of free parameters, as changes in the coefficients, loadings and baseline."""
    *parts, triangle = np.split(steps, np.cumsum([like[0].size, like[1].size]), axis=1)
    baseline, (i, j) = np.zeros((len(steps), *like[2].shape)), np.tril_indices(len(like[2]))
    baseline[:, i, j] = baseline[:, j, i] = triangle
    coefficients, loadings = (parts[k].reshape(len(steps), *like[k].shape) for k in (0, 1))
    return [coefficients, loadings, baseline]


def _information(problem: Problem, position: Floats) -> Floats:
    """A cell adds n dm'P dm for its mean m, and n tr(P dS P dS) / 2 for its covariance S."""
    coefficients, loadings, _ = problem.split(position)
    cells, p, covariances = problem.cells, problem.shape[1], problem.covariances(position)
    units, (i, j) = np.zeros((p * (p + 1) // 2, p, p)), np.tril_indices(p)
    units[np.arange(len(units)), i, j] = units[np.arange(len(units)), j, i] = 1
    first, size = coefficients.size, coefficients.size + loadings.size + len(units)
    information, step = np.zeros((size, size)), max(1, AT_ONCE // (size * p * p))
    for start in range(0, len(cells.counts), step):
        part = slice(start, start + step)
        seen, design = cells.seen[part], problem.covariance_design[part]
        masked = np.where(seen[:, :, None] & seen[:, None], covariances[part], np.eye(p))
        roots = np.linalg.inv(np.linalg.cholesky(masked)) * seen[:, None]  # P = R'R
        weights = np.sqrt(cells.counts[part])[:, None]
        slopes = np.einsum("ca,cmi->cmai", problem.mean_design[part] * weights, roots)
        slopes = slopes.reshape(-1, first)
        information[:first, :first] += slopes.T @ slopes
        vectors = np.tensordot(design, loadings, 1) @ roots.swapaxes(1, 2)
        half = np.einsum("cmi,ckl->cmlki", roots, vectors)
        by_loading = np.einsum("ca,cmlki->cmlaki", design, half + half.swapaxes(1, 2))
        by_baseline = np.einsum("cmi,uij,clj->cmlu", roots, units, roots, optimize=True)
        by_loading = by_loading.reshape(len(seen), p, p, loadings.size)
        slopes = np.concatenate([by_loading, by_baseline], axis=3) * weights[:, :, None, None]
        slopes = slopes.reshape(-1, size - first)
        information[first:, first:] += 0.5 * slopes.T @ slopes
    return information
