"""The result of LatentTrait."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from lifecourse.data.reach import Reach
from lifecourse.data.table import as_table
from lifecourse.errors import InputError
from lifecourse.methods.latent import adequacy, evidence, figures, prediction, wording
from lifecourse.methods.latent.layout import Layout
from lifecourse.methods.latent.posterior import REPORTED, Posterior
from lifecourse.numerics.arrays import Floats
from lifecourse.results.estimates import Quantities
from lifecourse.results.sampled import SampledFit
from lifecourse.tables import amended, captioned

if TYPE_CHECKING:
    import xarray

SCAN_TABLES = ("variants", "top_variants", "refits", "refit_effects", "qq", "counts")
FIT_TABLES = (
    "loadings",
    "latent_effects",
    "pleiotropy",
    "phenotype_effects",
    "bayes_factors",
    "direct_effects",
    "variance_components",
    "correlations",
)


@dataclass(frozen=True, eq=False, repr=False)
class LatentFit(SampledFit):
    """Tables of estimates. Those with intervals take `level`, the probability that one holds.

    The trait's unit is the SD of its own noise at a visit. Phenotypes keep their units, and
    binary ones are on the probit scale.
    """

    # With a scan's, so that no folder keeps one from an earlier run.
    TABLES: ClassVar = (*SCAN_TABLES, *FIT_TABLES)
    DIMENSIONS: ClassVar = {
        "loadings": ("phenotype",),
        "sigma": ("phenotype",),
        "tau": ("phenotype",),
        "subject_root": ("subject_term", "subject_term_2"),
        "cluster_root": ("cluster_term", "cluster_term_2"),
        "effects": ("latent_term",),
        "coefficients": ("phenotype", "direct_term"),
        "departures": ("phenotype", "latent_term"),
        "reach": ("variant", "reached"),
        "loading_evidence": ("phenotype",),
        "effect_evidence": ("latent_term",),
    }

    @cached_property
    def posterior(self) -> Posterior:
        layout = Layout.from_json(self.facts["layout"] | {"model": self.model})
        return Posterior.of(layout, self.draws)

    @property
    def anchor(self) -> str | None:
        """The phenotype that rises with the trait; None if all are made to."""
        return self.facts["anchor"]

    @property
    def events(self) -> dict[str, str]:
        """The level that counts as the event, for each binary phenotype."""
        phenotypes = self.posterior.layout.phenotypes
        return {each.name: each.levels[-1] for each in phenotypes if each.levels}

    def loadings(self, *, level: float = 0.95) -> pd.DataFrame:
        """The difference in each phenotype per unit of the trait.

        `inclusion` is the probability that it is not zero, and the estimates allow for that.
        `standardized` is the estimate in SDs of a continuous phenotype.
        """
        about = "Difference in each phenotype per unit of the trait; probit scale if binary"
        table = self._table(self.posterior.loadings(), level, about)
        sds = self.facts["phenotype_sds"]
        table["standardized"] = table["estimate"] / sds
        if (prior := self.model.loading_inclusion) < 1:
            table["inclusion"] = evidence.weigh(self.posterior.loading_evidence, prior)[1]
        by_name = dict(zip(table["phenotype"], sds, strict=True))
        return amended(table, figure=partial(figures.loadings, sds=by_name))

    def latent_effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """The difference in the trait per unit of each latent covariate, or per allele."""
        about = "Difference in the trait per unit of each term"
        table = self._table(self.posterior.latent_effects(), level, about)
        steps = dict(zip(table["term"], self.facts["term_steps"], strict=True))
        return amended(table, figure=partial(figures.latent_effects, by_term=steps))

    def phenotype_effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """The whole difference in each phenotype per unit of each latent covariate, or per allele.

        `through_trait` is the part that follows the loadings, and `departs` the probability that
        there is another part.
        """
        if not self.posterior.layout.may_depart:
            raise InputError(
                "This fit has no departures, so each effect is a loading times a latent effect. "
                "Fit it again with departures=True, and with latent covariates or variants."
            )
        about = (
            "Whole difference in each phenotype per unit of each latent term; departs is the "
            "probability that it does not follow the loadings"
        )
        table = self._table(self.posterior.phenotype_effects(), level, about)
        table["through_trait"] = self.posterior.through_trait().mean(axis=0).T.ravel()
        table["departs"] = (self.posterior.parameters.departures != 0).mean(axis=0).T.ravel()
        return table

    def direct_effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """Each phenotype's intercept, and its difference per unit of each direct covariate."""
        about = "Difference in each phenotype per unit of each term; probit scale if binary"
        return self._table(self.posterior.direct_effects(), level, about)

    def variance_components(self, *, level: float = 0.95) -> pd.DataFrame:
        """The SDs and correlations of the random effects, and the residual SDs."""
        about = (
            "SDs and correlations: of cluster and subject effects on the trait, and of each "
            "phenotype's own subject effects and residuals"
        )
        return self._table(self.posterior.variance_components(), level, about)

    def correlations(self) -> pd.DataFrame:
        """Each pair's correlation given the covariates: in the data, and in data from the fit.

        `missed` marks a gap that is over 0.1 and beyond chance.
        """
        if "correlations" not in self.facts:
            raise InputError("This fit was saved without its correlations. Run the fit again.")
        table = adequacy.correlations(self.model.phenotypes, np.array(self.facts["correlations"]))
        return captioned(table, "Correlations given the covariates: observed, and from one trait")

    def bayes_factors(self) -> pd.DataFrame:
        """The evidence against zero for each loading and each latent covariate.

        Where `at_least` is true, the factor is larger than the draws can measure.
        """
        about = "Bayes factors against zero; at_least marks those too large to measure"
        return captioned(evidence.bayes_factors(self.posterior), about)

    def pleiotropy(self) -> pd.DataFrame:
        """The probability that each variant has an effect: any, on several phenotypes, or on one.

        `phenotype` is the likeliest to be that one.
        """
        if not self.model.variants:
            raise InputError(
                "This model has no variants. Name the columns of allele counts, as in "
                "LatentTrait(..., variants=['snp']), and fit it again."
            )
        about = "Probability that each variant is associated, and with how many phenotypes"
        return captioned(evidence.pleiotropy(self.posterior), about)

    def trait_scores(self, data: Any, *, level: float = 0.95) -> pd.DataFrame:
        """The trait at each row of `data`, given all the phenotypes there of the row's cluster.

        Zero is the trait of a typical subject at the fitted data's mean covariates.
        """
        data, about = as_table(data), "The trait at each visit"
        table = prediction.trait_scores(self.posterior, data, level)
        table = captioned(table, about, figures.trait_scores, level=level, private=True)
        return Reach.of(self.facts).mark_subjects(table, data)

    def predict(self, data: Any, *, level: float = 0.95) -> pd.DataFrame:
        """Each phenotype's expected value, or its event's probability, from covariates alone.

        There is a row per input row and phenotype. Subjects and clusters count as new.
        """
        data = as_table(data)
        table = prediction.predictions(self.posterior, data, self.run.chains, level)
        table = captioned(table, "Predicted phenotypes", level=level, private=True)
        repeated = data.rows(np.arange(len(data)).repeat(len(self.model.phenotypes)))
        return Reach.of(self.facts).mark_subjects(table, repeated)

    def exclusions(self) -> pd.DataFrame:
        """The subjects (`n`) and the `visits` left out, under the first reason that applies."""
        subjects, visits = self.facts["exclusions"], self.facts["lost_visits"]
        counts = [(reason, subjects.get(reason, 0), count) for reason, count in visits.items()]
        table = pd.DataFrame(counts, columns=["reason", "n", "visits"])
        return table.astype({"n": int, "visits": int})

    def _needs(self) -> dict[str, object]:
        return dict.fromkeys(SCAN_TABLES, False) | {
            "latent_effects": self.posterior.layout.latent_names,
            "pleiotropy": self.model.variants,
            "phenotype_effects": self.posterior.layout.may_depart,
            "correlations": "correlations" in self.facts,
            "variance_components": self.model.continuous or self.posterior.layout.levels,
        }

    def monitored(self) -> tuple[list[str], Floats]:
        names, draws = self.posterior.reported()
        return names, self.by_chain(draws)

    def labelled_draws(self) -> dict[str, "xarray.DataArray"]:
        axes = ("term", "phenotype", "direct_effect", "component", "phenotype_effect")
        quantities = {}
        for name, axis in zip(REPORTED, axes, strict=True):
            keys, draws = getattr(self.posterior, name)()
            if labels := [", ".join(key) for key in keys.itertuples(index=False)]:
                quantities[name] = draws, {axis: labels}
        return self.label_axes(quantities)

    description, findings, methods = wording.description, wording.findings, wording.methods

    def _table(self, found: Quantities, level: float, about: str) -> pd.DataFrame:
        if found.keys.empty:
            columns = dict.fromkeys(["estimate", "sd", "lower", "upper", "ess", "r_hat"], 0.0)
            return captioned(found.keys.assign(**columns), about, level=level)
        return self.tabulate(found, level, about, figure=None)
