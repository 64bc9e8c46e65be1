"""What the kernels work on. Rows are sorted by cluster and subject, and are the last axis.

Work on the rows goes a batch of whole clusters at a time, which stays in the processor's cache.
"""

from typing import NamedTuple

import numpy as np

from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.numerics.jit import borrowed, helper, kernel
from lifecourse.numerics.linalg import dot, multiply, zeros


class Split(NamedTuple):
    """Columns of data, as subjects' means and the visits' deviations from them."""

    values: Floats  # columns by rows
    means: Floats  # columns by subjects
    gram: Floats  # of the deviations
    cross: Floats  # terms by columns by subjects: sums of term times deviation, if the term varies


@borrowed
class Nesting(NamedTuple):
    batches: Integers  # the first cluster of each, and then the end
    subject: Integers  # of each row, counted from the first in its batch
    first_rows: Integers  # of each subject, and then the end
    cluster: Integers  # of each subject, likewise
    first_subjects: Integers  # of each cluster, and then the end
    visits: Floats  # of each subject
    terms: Floats  # random terms by rows: the subject's, then the cluster's
    subject_terms: int
    varies: Flags  # whether each term is other than an intercept


class Batch(NamedTuple):
    rows: slice
    subjects: slice
    first_rows: Integers  # of each of its subjects, and then the end
    first_subjects: Integers  # of each of its clusters, likewise


@borrowed
class Panel(NamedTuple):
    """The data, which chains share."""

    nesting: Nesting
    continuous: int  # so many phenotypes come before the binary ones
    signs: Integers  # phenotypes by rows: 1 for an event and -1 for none
    observed: Integers  # phenotypes by rows: 1 or 0
    direct: Floats  # terms by rows: the intercept, the other direct terms, and any that may depart
    direct_terms: int  # so many come before the latent terms, which all may depart or none
    covariates: Split  # latent, then direct
    random: Split  # of the random terms
    direct_grams: Floats  # per phenotype, over the rows where it is observed
    direct_sums: Floats  # phenotypes by terms by subjects, likewise
    schedules: Floats  # each distinct number of visits, and how many subjects have it
    rounds: Integers  # of each binary phenotype's over-relaxation


@borrowed
class Priors(NamedTuple):
    effect_precision: Floats  # per latent term
    effect_inclusion: Floats
    is_variant: Flags
    departure_precision: Floats
    departure_inclusion: float  # of a covariate
    patterns: Integers  # see `priors.patterns`
    pattern_chances: Floats
    trait_chances: Floats  # that a variant acts on the trait, by term and number of departures
    direct_precision: Floats  # phenotypes by direct terms
    loading_precision: float
    loading_inclusion: float
    non_negative: bool
    sd_scale: float  # every SD is half-t
    sd_df: float
    correlation_shape: float  # LKJ
    lowest: Floats  # the bound on each coordinate of a point


@borrowed
class State(NamedTuple):
    point: Floats  # see `Point`
    effects: Floats  # of the latent terms
    coefficients: Floats  # phenotypes by direct terms, and then departures
    responses: Floats  # phenotypes by rows, with probit variables and imputed values
    loading_evidence: Floats  # log Bayes factors against zero, given the rest of the state
    effect_evidence: Floats  # for a variant that may depart, of any effect
    widths: Floats  # of each latent term's priors, over their usual SDs
    reach: Floats  # a variant's chances of acting on each phenotype alone, and lastly on several


class Point(NamedTuple):
    """Views of the parameters that the marginal likelihood moves together."""

    log_gains: Floats  # working scales: of each probit, and lastly of the latent effects
    loadings: Floats
    spreads: Floats  # the subject's covariance and then the cluster's; see `covariance_root`
    sigma: Floats
    tau: Floats


@helper
def unpack(point: Floats, phenotypes: int) -> Point:
    first, last = 2 * phenotypes + 1, point.size - 2 * phenotypes
    return Point(
        point[: phenotypes + 1],
        point[phenotypes + 1 : first],
        point[first:last],
        point[last : last + phenotypes],
        point[last + phenotypes :],
    )


@helper
def batch_of(nesting: Nesting, b: int) -> Batch:
    firsts = nesting.first_subjects[nesting.batches[b] : nesting.batches[b + 1] + 1]
    start, stop = firsts[0], firsts[firsts.size - 1]
    rows = slice(nesting.first_rows[start], nesting.first_rows[stop])
    return Batch(rows, slice(start, stop), nesting.first_rows[start : stop + 1], firsts)


@helper
def part_of(term: Floats, part: slice, varies: bool) -> Floats:
    """Of an intercept, every batch reads the same ones, which are then in the cache."""
    return term[part] if varies else term[: part.stop - part.start]


@kernel
def split(nesting: Nesting, columns: Floats, others: Floats) -> Split:
    """Its Gram matrix has further columns, of the deviations' products with the `others`."""
    count, subjects = len(columns), nesting.visits.size
    means, gram = np.empty((count, subjects)), zeros(count, count + len(others))
    cross = np.empty((len(nesting.terms), count, subjects))
    for b in range(nesting.batches.size - 1):
        batch = batch_of(nesting, b)
        subject, visits = nesting.subject[batch.rows], nesting.visits[batch.subjects]
        deviations, products = np.empty((count, subject.size)), np.empty(subject.size)
        for c in range(count):
            column, mean, own = columns[c, batch.rows], means[c, batch.subjects], deviations[c]
            sum_runs(column, batch.first_rows, mean)
            for i in range(mean.size):
                mean[i] /= visits[i]
            for t in range(own.size):
                own[t] = column[t] - mean[subject[t]]
            for other in range(c + 1):
                gram[other, c] = gram[c, other] = gram[c, other] + dot(own, deviations[other])
            for other in range(len(others)):
                gram[c, count + other] += dot(own, others[other, batch.rows])
            for k in range(len(cross)):
                if nesting.varies[k]:
                    multiply(nesting.terms[k, batch.rows], own, products)
                    sum_runs(products, batch.first_rows, cross[k, c, batch.subjects])
    return Split(columns, means, gram, cross)


@helper
def sum_runs(values: Floats, firsts: Integers, out: Floats) -> None:
    """The sum of each run of consecutive values, which start at the first run's place."""
    start = firsts[0]
    for run in range(out.size):
        total = 0.0
        for t in range(firsts[run] - start, firsts[run + 1] - start):
            total += values[t]
        out[run] = total
