"""LowFR's factor part against the same model written in NumPyro and sampled by NUTS.

NUTS cannot move single effects, so they are off; the tests check them by exact enumeration. A
quarter of subjects miss the last visit.
"""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from arviz_stats.base import array_stats
from common import agreement
from numpyro import deterministic, sample
from numpyro.infer import MCMC, NUTS, init_to_median

import lifecourse as lc
from lifecourse.methods.lowfr.fitting import QuadraticSampler
from lifecourse.methods.lowfr.problem import build_problem
from lifecourse.methods.lowfr.result import QuadraticFit
from lifecourse.sampling import runner

numpyro.enable_x64()
EXPOSURES, TIMES, FACTORS, SUBJECTS, ABSENT = 6, 3, 2, 120, 30


def model(x, y, z, inflation, unique_rates, fill):
    """x is standardised, subjects by exposures by times; the first ABSENT lack the last time."""

    def student(name, *shape, df=3.0):
        return sample(name, dist.StudentT(df).expand(shape))

    loadings = sample("loadings", dist.Normal(0, 10**0.5).expand([EXPOSURES, FACTORS]))
    unique = sample("unique", dist.InverseGamma(2.5, unique_rates))
    phi = sample("phi", dist.Uniform())
    between = loadings @ loadings.T + jnp.diag(unique)
    over_time = phi + (1 - phi) * jnp.eye(TIMES)
    for name, rows, seen in (("absent", x[:ABSENT], TIMES - 1), ("present", x[ABSENT:], TIMES)):
        within = over_time[:seen, :seen]
        scatter = np.einsum("ijt,ims->jmts", rows[:, :, :seen], rows[:, :, :seen])
        distance = jnp.einsum(
            "jmts,jm,ts->", scatter, jnp.linalg.inv(between), jnp.linalg.inv(within)
        )
        volume = seen * jnp.linalg.slogdet(between)[1] + EXPOSURES * jnp.linalg.slogdet(within)[1]
        numpyro.factor(name, -0.5 * (len(rows) * volume + distance))

    shapes = sample("shapes", dist.Gamma(2.0, 1.0).expand([3]))
    multipliers = sample("multipliers", dist.Gamma(shapes, 1.0))
    main_sd, product_sd = jnp.cumprod(multipliers[:2])[:, None] ** -0.5, multipliers[2] ** -0.5
    weights = jnp.linalg.solve(between, loadings)
    alpha = (
        weights @ (main_sd * student("beta", 2, FACTORS)).T @ (main_sd * student("omega", 2, TIMES))
    )
    b, w = product_sd * student("b", FACTORS, FACTORS), product_sd * student("w", TIMES, TIMES)
    gamma = jnp.kron(weights @ b @ weights.T, w)

    filled, left = fill
    trace = (gamma * left).sum()
    coefficients = sample("coefficients", dist.Normal(0, 10**0.5).expand([2]))
    mean = coefficients[0] + coefficients[1] * z + filled @ alpha.ravel()
    mean += (filled @ gamma * filled).sum(axis=1) + trace * (np.arange(len(x)) < ABSENT)
    variance = sample("variance", dist.InverseGamma(1.0, 1.0))
    sample("y", dist.Normal(mean, jnp.sqrt(variance * inflation)), obs=y)

    products = gamma + gamma.T - jnp.diag(jnp.diag(gamma))
    deterministic("main_effects", alpha.ravel())
    deterministic("interactions", products[np.triu_indices(len(gamma))])
    deterministic("parameters", jnp.array([jnp.sqrt(variance), phi]))


def main():
    table = lc.simulate.lowfr_scenario(3, subjects=SUBJECTS, exposures=EXPOSURES, seed=3).table
    table.loc[: ABSENT - 1, table.columns.str.endswith("_t3")] = np.nan
    table["z"] = np.random.default_rng(0).normal(size=SUBJECTS)
    ours = lc.LowFR("y ~ z", factors=FACTORS, direct_effects=False)
    problem = build_problem(ours, lc.Cohort.from_wide(table, "{exposure}_t{time}"))
    sampler = QuadraticSampler(problem)
    settings = runner.Settings(seed=1, draws=3000, cores=1, progress=False)
    fit = QuadraticFit.finish(ours, problem.facts, sampler.run(settings))
    layout = problem.layout

    x = problem.gaps.observed.reshape(SUBJECTS, EXPOSURES, TIMES)
    rates = 0.75 / np.diag(np.linalg.inv(problem.estimate.between))
    data = x, problem.outcome, problem.covariates[1], sampler.chains[0].outcome.inflation, rates
    moments = problem.moments  # the expectations, then a root of the gaps' variance
    fill = moments[:SUBJECTS], moments[SUBJECTS:].T @ moments[SUBJECTS:]
    kernel = NUTS(lambda: model(*data, fill), init_strategy=init_to_median, max_tree_depth=8)
    nuts = MCMC(
        kernel,
        num_warmup=700,
        num_samples=2000,
        num_chains=2,
        chain_method="sequential",
        progress_bar=False,
    )
    nuts.run(jax.random.PRNGKey(0))

    parameters = fit.parameters().set_index("parameter").loc[["sigma_complete", "phi"]]
    tables = {
        "main_effects": fit.main_effects(),
        "interactions": fit.interactions(),
        "parameters": parameters,
    }
    for name, found in tables.items():
        units = [layout.outcome_scale, 1] if name == "parameters" else layout.outcome_scale
        draws = np.asarray(nuts.get_samples(group_by_chain=True)[name]) * units
        ess = array_stats.ess(draws, chain_axis=0, draw_axis=1).min()
        verdict = agreement(found, draws.mean((0, 1)), draws.std((0, 1)))
        print(f"{name}: {verdict}; NUTS ESS {ess:.0f}", flush=True)


if __name__ == "__main__":
    main()
