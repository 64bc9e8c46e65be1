"""The chains' start, and what they learn in warm-up."""

from copy import deepcopy

import numpy as np
from numpy.random import Generator

from lifecourse.methods.bkmr import accuracy
from lifecourse.methods.bkmr.chain import Basis, KernelChain, Regression, Tuning, learn_proposals
from lifecourse.methods.bkmr.pivots import likely_kernels, pivoted_cholesky
from lifecourse.methods.bkmr.priors import dispersed_shape
from lifecourse.numerics.arrays import Floats
from lifecourse.regression.augmentation import Outcome
from lifecourse.sampling.runner import Draw

FIRST_PIVOTS = 200
PRIOR_SHAPES = 50
MAX_VISITED = 100


class KernelSampler:
    """Its first pivots suit the prior, the next the early draws, and the last are also checked."""

    def __init__(self, regression: Regression, outcome: Outcome, pivots: int | None) -> None:
        self.regression, self.outcome, self.pivots = regression, outcome, pivots
        self.rng, self.adapted = np.random.default_rng(0), False
        self.chains: list[KernelChain] = []
        chances = self.rng.random(PRIOR_SHAPES)
        shapes = np.array([dispersed_shape(self.rng, regression.priors, each) for each in chances])
        self.tuning = self._tune(shapes, shapes[:0], outcome)

    def start(self, rng: Generator) -> KernelChain:
        self.chains.append(KernelChain(self.tuning, deepcopy(self.outcome), rng))
        return self.chains[-1]

    def adapt(self, draws: Draw) -> None:
        shapes = np.concatenate(list(draws["shape"]))
        tuning = self._tune(shapes, shapes, self.chains[0].outcome)
        self.tuning, self.adapted = tuning, True
        for chain in self.chains:
            chain.tuning = tuning

    def error(self, draws: Draw) -> float:
        """That of the log likelihood, at draws that had no part in choosing the pivots."""
        shapes = np.concatenate(list(draws["shape"]))
        basis, outcome, checked = (
            self.tuning.basis,
            self.chains[0].outcome,
            shapes[accuracy.spaced(shapes)],
        )
        exact = accuracy.exact_evidence(self.regression, outcome, basis.subjects, checked)
        return accuracy.error(basis, outcome, checked, exact)

    def _tune(self, likely: Floats, visited: Floats, outcome: Outcome) -> Tuning:
        regression, points, checked = (
            self.regression,
            self.regression.points,
            accuracy.spaced(likely),
        )
        checking = self.adapted and not self.pivots and len(likely) > 2 * checked.size
        shapes = np.delete(likely, checked, axis=0) if checking else likely
        shapes = self.rng.permutation(shapes)[:MAX_VISITED]
        kernels = likely_kernels(self.rng, regression.priors, shapes)
        if checking:
            basis = accuracy.enough_pivots(regression, outcome, kernels, likely[checked])
        else:
            basis = Basis(
                regression, *pivoted_cholesky(kernels, points, self.pivots or FIRST_PIVOTS)
            )
        basis.keep_gram(outcome)
        narrowing = accuracy.narrowing(basis, outcome, visited) if len(visited) else None
        proposals = learn_proposals(regression, visited)
        return Tuning(basis, narrowing, proposals, kernels, outcome.weights.sum())
