"""The draws as the quantities that are reported, in the data's own units."""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from lifecourse.methods.latent.layout import Covariates, Layout
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.results.estimates import Quantities, labelled
from lifecourse.sampling.runner import Draw
from lifecourse.tables import key_table

CLEAR = 4  # an anchor's loading is at least this many SDs from zero
REPORTED = (
    "latent_effects",
    "loadings",
    "direct_effects",
    "variance_components",
    "phenotype_effects",
)
LEVELS = ("subject", "cluster")


class Parameters(NamedTuple):
    """On the standardised scale: one value of each, or pooled draws of them."""

    loadings: Floats
    sigma: Floats
    tau: Floats
    effects: Floats
    coefficients: Floats
    subject_covariance: Floats
    cluster_covariance: Floats
    departures: Floats  # phenotypes by latent terms

    def mean(self) -> "Parameters":
        return Parameters(*(each.mean(axis=0) for each in self))

    def take(self, which: int | Integers) -> "Parameters":
        return Parameters(*(each[which] for each in self))

    def offsets(self, covariates: Covariates) -> Floats:
        """What the covariates add to each phenotype directly: (draws by) rows by phenotypes."""
        return covariates.direct @ self.coefficients.mT + covariates.latent @ self.departures.mT

    def random_terms(self, covariates: Covariates) -> list[Floats]:
        """The subject's and the cluster's, scaled for effects that are standard normal."""
        covariances = self.subject_covariance, self.cluster_covariance
        return list(map(np.matmul, covariates[2:], map(np.linalg.cholesky, covariances)))


def orient(layout: Layout, draws: Draw) -> tuple[Draw, str | None]:
    """Turn each draw's trait so that the anchor's loading is positive; and name the anchor.

    The posterior is the same under a change of the trait's sign, so this equals the constraint.
    """
    model, loadings = layout.model, draws["loadings"]
    if model.signs == "non-negative":
        return draws, None
    size = np.abs(loadings).reshape(-1, loadings.shape[2])
    clarity = size.mean(axis=0) / (size.std(axis=0) + 1e-300)
    clear = (clarity >= CLEAR) & size.all(axis=0)
    anchor = int(clear.argmax() if clear.any() else clarity.argmax())
    if model.anchor is not None:
        anchor = model.phenotypes.index(model.anchor)
    signs = np.sign(loadings[..., anchor])
    # Where the anchor is in its spike, the other loadings say which way the trait points.
    typical = (signs[..., None] * loadings).mean(axis=(0, 1))
    signs = np.where(signs == 0, np.copysign(1, loadings @ typical), signs)[..., None]
    turned = {name: draws[name] * signs + 0.0 for name in ("loadings", "effects") if name in draws}
    return draws | turned, model.phenotypes[anchor]


@dataclass(frozen=True)
class Posterior:
    layout: Layout
    parameters: Parameters
    loading_evidence: Floats
    effect_evidence: Floats
    reach: Floats | None  # draws by variants by phenotypes and one more; see `State`

    @classmethod
    def of(cls, layout: Layout, draws: Draw) -> "Posterior":
        pooled = {name: each.reshape(-1, *each.shape[2:]) for name, each in draws.items()}
        none = np.empty((len(pooled["loadings"]), 0))
        roots = {level: pooled.get(f"{level}_root", none[..., None][..., :0]) for level in LEVELS}
        found = {f"{level}_covariance": root @ root.mT for level, root in roots.items()}
        found["departures"] = np.zeros((*pooled["loadings"].shape, len(layout.latent_names)))
        parameters = Parameters(*((found | pooled).get(name, none) for name in Parameters._fields))
        evidence = pooled["loading_evidence"], pooled.get("effect_evidence", none)
        return cls(layout, parameters, *evidence, pooled.get("reach"))

    @property
    def scales(self) -> Floats:
        return np.array([each.scale for each in self.layout.phenotypes])

    def latent_effects(self) -> Quantities:
        keys = pd.DataFrame({"term": pd.Series(self.layout.latent_names, dtype=str)})
        return Quantities(keys, self.parameters.effects / self.layout.terms["latent"].scale[1:])

    def loadings(self) -> Quantities:
        keys = pd.DataFrame({"phenotype": self.layout.model.phenotypes})
        return Quantities(keys, self.parameters.loadings * self.scales)

    def through_trait(self) -> Floats:
        """Draws by phenotypes by latent terms."""
        return self.loadings().draws[:, :, None] * self.latent_effects().draws[:, None]

    def totals(self) -> Floats:
        """Likewise, with the departures."""
        units = self.scales[:, None] / self.layout.terms["latent"].scale[1:]
        return self.through_trait() + self.parameters.departures * units

    def phenotype_effects(self) -> Quantities:
        """Each latent term's whole effect on each phenotype. Without departures it adds nothing."""
        names = self.layout.latent_names if self.layout.may_depart else []
        draws = self.totals().mT[:, : len(names)]
        return _quantities(draws, term=names, phenotype=self.layout.model.phenotypes)

    def direct_effects(self) -> Quantities:
        """An intercept is for all covariates at zero, the latent ones too."""
        layout, direct = self.layout, self.layout.terms["direct"]
        draws = self.parameters.coefficients * self.scales[:, None] / direct.scale
        draws[..., 0] -= draws @ direct.centre + self.totals() @ layout.terms["latent"].centre[1:]
        draws[..., 0] += [each.centre for each in layout.phenotypes]
        return _quantities(draws, phenotype=layout.model.phenotypes, term=direct.names)

    def variance_components(self) -> Quantities:
        found, layout, parameters = {}, self.layout, self.parameters
        for level, terms in reversed(layout.levels.items()):
            covariance = getattr(parameters, f"{level}_covariance")
            sds = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
            for k, name in enumerate(terms.names):
                found[level, name, "sd"] = sds[:, k] / terms.scale[k]
            for k, m in combinations(range(len(terms.names)), 2):
                pair = f"{terms.names[k]}, {terms.names[m]}"
                found[level, pair, "correlation"] = covariance[:, k, m] / (sds[:, k] * sds[:, m])
        for j, each in enumerate(layout.phenotypes):
            if layout.repeated[j]:
                found["phenotype", each.name, "sd"] = parameters.tau[:, j] * each.scale
        for j, each in enumerate(layout.phenotypes):
            if each.levels is None:
                found["residual", each.name, "sd"] = parameters.sigma[:, j] * each.scale
        keys = pd.DataFrame(list(found), columns=["component", "term", "measure"], dtype=str)
        return Quantities(keys, np.reshape(list(found.values()), (-1, len(parameters.tau))).T)

    def reported(self, tables: tuple[str, ...] = REPORTED) -> tuple[list[str], Floats]:
        return labelled((name, getattr(self, name)()) for name in tables)


def _quantities(draws: Floats, **axes: list[str]) -> Quantities:
    return Quantities(key_table(**axes), draws.reshape(len(draws), -1))
