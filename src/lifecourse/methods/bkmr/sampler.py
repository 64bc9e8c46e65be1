"""The chains' start, and what they learn in warm-up."""

from copy import deepcopy

import numpy as np
from numpy.random import Generator

from lifecourse.methods.bkmr import accuracy
from lifecourse.methods.bkmr.chain import Basis, KernelChain, Regression, Tuning, learn_proposals
from lifecourse.methods.bkmr.pivots import likely_kernels, pivoted_cholesky
from lifecourse.methods.bkmr.priors import dispersed_shape
from lifecourse.numerics.arrays import Floats
from lifecourse.regression.augmentation import VARIANCE, Outcome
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
        tuning = self._tune(shapes, shapes, self.typical(draws))
        self.tuning, self.adapted = tuning, True
        for chain in self.chains:
            chain.tuning = tuning

    def error(self, draws: Draw) -> float:
        """That of the log likelihood, at draws that had no part in choosing the pivots."""
        shapes, basis = np.concatenate(list(draws["shape"])), self.tuning.basis
        outcome, checked = self.typical(draws), shapes[accuracy.spaced(shapes)]
        exact = accuracy.exact_evidence(self.regression, outcome, basis.subjects, checked)
        return accuracy.error(basis, outcome, checked, exact)

    def typical(self, draws: Draw) -> Outcome:
        """With the noise at its mean. Away from that, any variance that pivots miss looks like an
        error, or hides one.
        """
        outcome, means = self.chains[0].outcome, draws["outcome"].mean(axis=(0, 1))
        gain = outcome.parameters[VARIANCE] / means[VARIANCE]
        return outcome._replace(parameters=means, weights=gain * outcome.weights)

    def _tune(self, likely: Floats, visited: Floats, outcome: Outcome) -> Tuning:
        regression, checked = self.regression, accuracy.spaced(likely)
        checking = self.adapted and not self.pivots and checked.size >= accuracy.MIN_CHECKS
        shapes = np.delete(likely, checked, axis=0) if checking else likely
        shapes = self.rng.permutation(shapes)[:MAX_VISITED]
        kernels = likely_kernels(self.rng, regression.priors, shapes)
        if checking:
            basis = accuracy.enough_pivots(regression, outcome, kernels, likely[checked])
        else:
            count = self.pivots or FIRST_PIVOTS
            basis = Basis(regression, *pivoted_cholesky(kernels, regression.points, count))
        narrowing = accuracy.narrowing(basis, outcome, visited) if len(visited) else None
        proposals = learn_proposals(regression, visited)
        tuning = Tuning(basis, narrowing, proposals, kernels, outcome.weights.sum())
        tuning.keep(outcome)
        return tuning
