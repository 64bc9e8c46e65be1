"""The LowFR family's priors and data in plain NumPy, for the joint-distribution test."""

from dataclasses import replace

import numpy as np
import pandas as pd
from geweke import z_scores_of_chain
from scipy.special import expit

import lifecourse as lc
from lifecourse.methods.lowfr.chain import FactorChain, Lessons, LowRankChain, Pace
from lifecourse.methods.lowfr.dense import DenseChain
from lifecourse.methods.lowfr.fitting import QuadraticSampler
from lifecourse.methods.lowfr.kernels.exposures import LONG_STEP
from lifecourse.methods.lowfr.kernels.gaps import each_group, find_gaps
from lifecourse.methods.lowfr.priors import Count, Priors
from lifecourse.methods.lowfr.problem import build_problem
from lifecourse.methods.lowfr.regressors import prepare_regressors
from lifecourse.methods.lowfr.start import empty_implied
from lifecourse.regression.augmentation import OutcomePriors

SUBJECTS, PACE = 12, Pace(3, 1, 1, 2)
TIGHT = Priors(
    loading_variance=0.5,
    coefficient_variance=0.3,
    unique=(4.0, 2.0),
    local_df=6.0,
    shape=(12.0, 4.0),
    chain_scales=(0.2, 1.5),
    small_scales=(0.1, 1.0),
    mains=Count(3, (2.0, 2.0), (1.0, 1.0)),
    products=Count(3, (2.0, 2.0), (1.0, 1.0)),
    marginal_slab=2.5,
    diffuse=6.0,
    correlated_variance=(4.0, 0.5),
    horseshoe_scale=0.1,
    outcome=OutcomePriors(4.0, 3.0, 0.3, 0.7),
)


def lowfr(**options):
    return lc.LowFR("y ~ z", **{"factors": 2, "standardize": False} | options)


def quadratic(**options):
    return lc.QuadraticRegression("y ~ z", standardize=False, **options)


LATENT = {"likelihood": "latent"}
CASES = {
    "conditional": (lowfr(), {}),
    "conditional, paced": (lowfr(), {"pace": Pace(6, 3, 2, 1), "settled": 25}),
    "conditional, annealed": (lowfr(modifiers="z"), {"pace": Pace(3, annealing=4)}),
    "conditional, products on either side": (lowfr(factors=1), {"product_sides": 2}),
    "conditional, no direct effects": (lowfr(direct_effects=False), {}),
    "conditional, gaps and non-detects": (lowfr(), {"missing": True, "limit": -0.3}),
    "conditional, guided": (
        lowfr(cluster="site", modifiers="z"),
        {"missing": True, "guided": True},
    ),
    "conditional, expanded": (
        lowfr(),
        {"missing": True, "guided": True, "form": "expanded", "step": 1.01 * LONG_STEP},
    ),
    "conditional, modifier and rank 2": (lowfr(modifiers="z", interaction_rank=2), {}),
    "conditional, two time correlations": (
        lowfr(time_correlation="unstructured", noise_correlation="ar1"),
        {"missing": True},
    ),
    "conditional, splines": (lowfr(time_splines=3, time_correlation="ar1"), {"times": 5}),
    "conditional, binary with clusters": (lowfr(cluster="site"), {"binary": True, "missing": True}),
    "conditional, Student with clusters": (lowfr(family="student", cluster="site"), {}),
    "conditional, three terms": (lowfr(factors=3), {}),
    "conditional, sizes of one": (lowfr(factors=1), {"exposures": 1, "times": 1}),
    "latent": (lowfr(**LATENT, direct_effects=False), {}),
    "latent, gaps and non-detects": (lowfr(**LATENT), {"missing": True, "limit": -0.3}),
    "latent, every option": (
        lowfr(**LATENT, family="student", cluster="site", modifiers="z", noise_correlation="ar1"),
        {},
    ),
    "low-rank": (quadratic(modifiers="z"), {"exposures": 2}),
    "correlated": (quadratic(prior="correlated"), {"exposures": 2, "times": 2}),
    "horseshoe": (quadratic(prior="horseshoe"), {"exposures": 2, "times": 2}),
    "horseshoe, many subjects": (
        quadratic(prior="horseshoe", family="student"),
        {"exposures": 1, "times": 2},
    ),
    "normal": (quadratic(prior="normal", cluster="site"), {"exposures": 1, "times": 2}),
}


def z_scores(case, runs, seed=0, sampler_priors=TIGHT):
    """How far each statistic's mean moved, in standard errors."""
    model, options = CASES[case]
    world = World(model, sampler_priors, np.random.default_rng(seed), **options)

    def statistics():
        return dict(enumerate(world.statistics()))

    steps = world.draw_parameters, world.draw_data, statistics
    return z_scores_of_chain(world.chain, *steps, runs).to_numpy()


def correlation(kind, parameters, lags):
    if kind == "compound":
        return np.where(lags > 0, parameters[0], 1.0)
    if kind == "ar1":
        return parameters[0] ** lags
    a, b, partial = parameters
    c = a * b + partial * np.sqrt((1 - a * a) * (1 - b * b))
    return np.array([[1, a, b], [a, 1, c], [b, c, 1]])


class World:
    """The model written out again, reading and writing a chain's state."""

    def __init__(
        self,
        model,
        priors,
        rng,
        exposures=3,
        times=3,
        missing=False,
        limit=None,
        binary=False,
        guided=False,
        pace=PACE,
        settled=0,
        product_sides=1,
        form="as measured",
        step=0.3,
    ):
        self.rng, self.limit, self.shape = rng, limit, (SUBJECTS, exposures * times)
        names = [f"x{j}_t{t * (t + 1)}" for j in range(exposures) for t in range(times)]
        table = pd.DataFrame(rng.standard_normal(self.shape), columns=names)
        table["y"] = np.arange(SUBJECTS) % 2 if binary else rng.standard_normal(SUBJECTS)
        table = table.assign(z=rng.standard_normal(SUBJECTS), site=np.arange(SUBJECTS) % 4)
        self.missing = np.zeros(self.shape, bool)
        if missing:
            self.missing[:4, times - 1 :: times] = self.missing[3:6, 1] = True
        cohort = lc.Cohort.from_wide(table, "{exposure}_t{time}")
        self.problem = replace(build_problem(model, cohort), priors=priors)
        self.chain, self.form = QuadraticSampler(self.problem).start(rng), form
        if isinstance(self.chain, LowRankChain):
            self.chain.adapt(Lessons(0.0, 0.0, False, float(not guided), np.arange(settled)))
            self.chain.pace, self.chain.product_sides, self.chain.at_once = pace, product_sides, 1
        if guided:
            self.chain.exposure_model.leapfrog_step[:] = step
        if missing:
            self.chain.outcome.inflation[:6] = 1.6

    def draw_parameters(self):
        rng, chain, priors = self.rng, self.chain, TIGHT.outcome
        outcome = chain.outcome
        if self.problem.layout.family != "binary":
            scaled = self.problem.model.has_single_effects
            rate = priors.variance_rate * (self.problem.leftover.within_clusters if scaled else 1)
            outcome.parameters[0] = rate / rng.gamma(priors.variance_shape)
        outcome.parameters[1] = 2 + rng.gamma(2) / priors.df_rate
        outcome.parameters[2] = abs(rng.normal(0, outcome.priors.cluster_scale))
        outcome.intercepts[:] = rng.normal(0, outcome.parameters[2], outcome.intercepts.size)
        if isinstance(chain, DenseChain):
            self.draw_dense()
        if isinstance(chain, LowRankChain):
            self.draw_terms()
            self.draw_direct()
        if isinstance(chain, FactorChain):
            self.draw_covariance()

    def draw_dense(self):
        rng, chain = self.rng, self.chain
        sizes = chain.predictors.sizes
        if chain.prior == "horseshoe":
            chain.log_variances[:] = np.log((TIGHT.horseshoe_scale * rng.standard_cauchy()) ** 2)
            chain.local[sizes[0] :] = rng.standard_cauchy(sizes[1]) ** 2
        if chain.prior == "correlated":
            total = TIGHT.correlated_variance[1] / rng.gamma(TIGHT.correlated_variance[0], size=2)
            shared = rng.random(2)
            chain.log_variances[:] = np.log([*total * (1 - shared), *total * shared])
        variances = np.repeat([TIGHT.coefficient_variance, *np.exp(chain.log_variances)], sizes)
        chain.coefficients = rng.normal(0, np.sqrt(variances * chain.local))

    def draw_terms(self):
        rng, terms, coefficients = self.rng, self.chain.terms, self.chain.coefficients
        coefficients[:] = rng.normal(0, TIGHT.coefficient_variance**0.5, coefficients.shape)
        terms.shapes[:] = rng.gamma(TIGHT.shape[0], size=terms.shapes.shape) / TIGHT.shape[1]
        for term, start in enumerate(terms.chain_starts):
            terms.multipliers[term] = rng.gamma(terms.shapes[start, int(term > start)])
            sd = terms.multipliers[start : term + 1].prod() ** -0.5
            if term == start and terms.scale_ranges[term, 0] < terms.scale_ranges[term, 1]:
                terms.scales[term] = np.exp(rng.uniform(*np.log(TIGHT.chain_scales)))
            for side, scale in ((terms.factor, terms.scales[start]), (terms.time, 1.0)):
                entries = self.entries(side)[term]
                entries[:] = scale * sd * rng.standard_t(TIGHT.local_df, entries.shape)

    def draw_covariance(self):
        rng, (loadings, log_unique, correlations) = self.rng, self.chain.covariance
        loadings[:] = rng.normal(0, TIGHT.loading_variance**0.5, loadings.shape)
        log_unique[:] = np.log(TIGHT.unique[1] / rng.gamma(TIGHT.unique[0], size=len(loadings)))
        for row, kind in zip(correlations, self.problem.correlations, strict=True):
            row[0] = rng.random()
            while kind == "unstructured":  # uniform over correlation matrices, by rejection
                a, b, c = rng.uniform(-1, 1, 3)
                row[:] = a, b, (c - a * b) / np.sqrt((1 - a * a) * (1 - b * b))
                if abs(row[2]) < 1:
                    break

    def draw_direct(self):
        rng, direct = self.rng, self.chain.direct
        mains, products = direct.mains, direct.products
        direct.scales[:] = np.exp(rng.uniform(*np.log(TIGHT.small_scales), direct.scales.size))
        sd = direct.scales[:, None] * direct.small_sds
        direct.small[:] = rng.normal(0, sd)
        direct.diffuse[:] = rng.standard_normal(direct.diffuse.shape)
        kind, chances = direct.pairs[:, 3], rng.dirichlet(direct.kinds) if direct.kinds.size else []
        of_products = np.array(chances)[kind] / np.bincount(kind)[kind]
        for singles, count, chances in (
            (mains, TIGHT.mains, mains.prior.chances),
            (products, TIGHT.products, of_products),
        ):
            for group in range(len(singles.atoms) if singles.atoms.size else 0):
                slots, prior = singles.atoms.shape[1], singles.prior
                rate = rng.beta(*count.weak)
                on, atoms = rng.random(slots) < rate, rng.choice(chances.size, slots, p=chances)
                singles.atoms[group] = np.where(on, atoms, -1)
                singles.slabs[group] = rng.integers(prior.slabs.size, size=slots)
                sd = prior.slabs[singles.slabs[group]] * prior.units[atoms]
                singles.sizes[group] = on * rng.normal(0, sd)

    @staticmethod
    def entries(side):
        size = side.vectors.shape[1]
        return [*side.vectors, *side.matrices.reshape(-1, size, size)]

    def exposure_model(self):
        """The covariances of the factors, of the noise, and the loadings over all times."""
        (loadings, log_unique, parameters), lags = self.chain.covariance, self.problem.layout.lags
        kinds = self.problem.correlations
        factors = np.kron(np.eye(loadings.shape[1]), correlation(kinds[0], parameters[0], lags))
        noise = np.kron(
            np.diag(np.exp(log_unique[0])), correlation(kinds[-1], parameters[-1], lags)
        )
        return factors, noise, np.kron(loadings, np.eye(len(lags)))

    def draw_data(self):
        rng, chain, outcome = self.rng, self.chain, self.chain.outcome
        if isinstance(chain, FactorChain):
            *covariances, loadings = self.exposure_model()
            factors, noise = (
                np.linalg.cholesky(each) @ rng.standard_normal((len(each), SUBJECTS))
                for each in covariances
            )
            chain.x = np.ascontiguousarray((loadings @ factors + noise).T)
            chain.latent = None if chain.latent is None else factors
            below = np.zeros(self.shape, bool)
            if self.limit is not None:
                below[:, :4] = (chain.x[:, :4] < self.limit) & ~self.missing[:, :4]
            readings = np.where(self.missing, np.nan, np.where(below, self.limit or 0, chain.x))
            chain.problem = replace(self.problem, gaps=find_gaps(readings, below))
            chain.observe(prepare_regressors(chain.problem, form=self.form))
            chain.gaps, chain.implied = chain.problem.gaps, empty_implied(chain.problem)

        mean, inflation = self.mean(), outcome.inflation
        variance, df, _ = outcome.parameters
        if self.problem.layout.family == "binary":
            log_odds = mean / np.sqrt(inflation)
            outcome.values[:] = rng.random(SUBJECTS) < expit(log_odds)
            # A Polya-Gamma variable is an infinite weighted sum of exponentials.
            rates = (2 * np.pi**2 * (np.arange(200) + 0.5) ** 2)[:, None] + log_odds**2 / 2
            weights = (rng.exponential(size=rates.shape) / rates).sum(0) + 1 / (400 * np.pi**2)
            outcome.weights[:] = weights / inflation
            outcome.response[:] = (outcome.values - 0.5) * np.sqrt(inflation) / weights
            return
        student = self.problem.layout.family == "student"
        weights = rng.gamma(df / 2, 2 / df, SUBJECTS) if student else 1.0
        outcome.weights[:] = weights / (variance * inflation)
        outcome.values[:] = outcome.response[:] = rng.normal(mean, outcome.weights**-0.5)

    def mean(self):
        chain, outcome, layout = self.chain, self.chain.outcome, self.problem.layout
        mean = outcome.intercepts[outcome.cluster] if outcome.cluster.size else 0.0
        if isinstance(chain, DenseChain):
            return mean + chain.coefficients @ chain.predictors.rows
        gaps, smoother = chain.problem.gaps, layout.smoother
        x, spread = self.moments(gaps)
        projection = smoother
        if isinstance(chain, FactorChain):
            factors, noise, loadings = self.exposure_model()
            precision = np.linalg.inv(loadings @ factors @ loadings.T + noise)
            in_basis = np.kron(np.eye(self.problem.factors), layout.basis.T)
            projection = in_basis @ factors @ loadings.T @ precision
            if chain.latent is not None:
                x, spread = chain.x, 0 * spread
        scores = projection @ x.T if getattr(chain, "latent", None) is None else chain.latent
        mean = mean + chain.coefficients[0] @ self.problem.covariates
        terms, gamma = chain.terms, 0.0
        for term, pair in enumerate(zip(*map(self.entries, terms[:2]), strict=True)):
            effect = np.kron(*pair)
            if effect.ndim == 1:
                mean = mean + effect @ scores * terms.modifiers[term]
            else:
                mean = mean + (scores * (effect @ scores)).sum(axis=0)
                gamma = gamma + projection.T @ effect @ projection
        if chain.direct.small.size:
            slopes, products = self.direct_effects()
            mean = mean + (slopes @ x.T * chain.direct.multipliers).sum(axis=0)
            mean, gamma = mean + (x @ products * x).sum(axis=1), gamma + products
        return mean + (spread * gamma).sum(axis=(1, 2))

    def direct_effects(self):
        """Each group's slopes, and the matrix of products, in the cells."""
        direct, mains, singles = (
            self.chain.direct,
            self.chain.direct.mains,
            self.chain.direct.products,
        )
        atoms, products = direct.directions, np.zeros((self.shape[1],) * 2)
        slopes = direct.small @ atoms + (mains.sizes[..., None] * atoms[mains.atoms]).sum(axis=1)
        for (a, b, count, _), size in zip(
            direct.pairs[singles.atoms[0]], singles.sizes[0], strict=True
        ):
            products += size * atoms[a : a + count].T @ atoms[b : b + count]
        if direct.diffuse.size:
            products += np.outer(*direct.diffuse @ direct.diffuse_root @ atoms)
        return slopes, products

    def moments(self, gaps):
        """Each subject's mean and covariance given what is observed; `expect` has its own test."""
        rows, spread = self.chain.problem.moments, np.zeros((*self.shape, self.shape[1]))
        for members, root in each_group(gaps, rows):
            spread[members] += root.T @ root
        return rows[:SUBJECTS], spread

    def statistics(self):
        """Bounded functions of the parameters and of how they fit the data."""
        chain, outcome, mean = self.chain, self.chain.outcome, self.mean()
        residuals = (outcome.response - mean) * np.sqrt(outcome.weights)
        values = [*np.log(outcome.parameters / [1, 8, 1]), *mean[:2], *outcome.intercepts[:1]]
        values += [np.log(np.mean(residuals**2)), np.log(np.mean(residuals[:4] ** 2))]
        values += [np.log(outcome.weights.mean()), np.mean(residuals * np.tanh(mean))]
        if isinstance(chain, DenseChain):
            values += [*chain.coefficients[::3], *chain.log_variances / 3 + 1]
            values += [np.log(chain.local).mean()]
        else:
            terms = chain.terms
            values += [*chain.coefficients[0], *np.log(terms.multipliers / 3)]
            values += [*np.log(terms.shapes[terms.chain_starts].ravel() / 3)]
            for entries in (*self.entries(terms.factor), *self.entries(terms.time)):
                values += [entries.flat[-1], np.log(4 * np.mean(entries**2))]
            if (direct := chain.direct).small.size:
                slopes, products = self.direct_effects()
                values += [*np.log(2 * terms.scales[direct.chains]), *np.log(3 * direct.scales)]
                values += [*slopes[:, 0], products[-1, 0], np.log(20 * np.mean(direct.small**2))]
                for singles in (direct.mains, direct.products):
                    on = singles.atoms >= 0
                    values += [*on.sum(axis=1) / 2 - 0.5, (on * singles.slabs).sum() / 2]
                    values += [4 * np.abs(singles.sizes).sum()]
                values += [*direct.diffuse[:, 0], 2 * np.log(np.mean(direct.diffuse**2))]
                kinds = direct.pairs[direct.products.atoms[direct.products.atoms >= 0], 3]
                values += [np.sum(kinds == 0) / 2, (kinds.size - len(set(kinds))) / 2]
        if isinstance(chain, FactorChain):
            loadings, log_unique, correlations = chain.covariance
            factors, noise, expanded = self.exposure_model()
            distances = (
                np.linalg.solve(expanded @ factors @ expanded.T + noise, chain.x.T) * chain.x.T
            )
            values += [*loadings[0], np.log(2 * np.mean(loadings**2)), *log_unique[0]]
            values += [*correlations.ravel(), *chain.x[3, :3], 4 * np.log(distances.mean())]
            if chain.latent is not None:
                values += [chain.latent[0, 0], 3 * np.log(np.mean(chain.latent**2))]
                values += [
                    3 * np.log(np.mean((chain.x.T - expanded @ chain.latent) ** 2) / noise[0, 0])
                ]
        values = np.tanh(values)
        return np.append(values, values**2)
