"""What a scan says in words."""

from typing import Any

import numpy as np

from lifecourse.methods.latent import wording
from lifecourse.methods.latent.scores import STATUSES
from lifecourse.results.wording import counted, interval

RARE = 20  # copies of the minor allele, under which a normal tail is a poor guide
INFLATED, ENOUGH = 1.1, 1_000  # with fewer variants than this, the factor is mostly noise


def description(scan: Any) -> list[str]:
    facts, counts = scan.facts["scan"], np.bincount(scan.tests.status, minlength=len(STATUSES))
    skipped = "; ".join(
        f"{name}: {n}" for name, n in zip(STATUSES[1:], counts[1:], strict=True) if n
    )
    return [
        f"Unmatched IDs: {counted(facts['not_genotyped'], 'subject')} with no genotypes, and "
        f"{counted(facts['not_phenotyped'], 'genotyped ID')} not in the data.",
        f"{counted(scan.tests.status.size, 'variant')} in {facts['source']}: {counts[0]} tested"
        f"{f' ({skipped})' if skipped else ''}.",
    ]


def findings(scan: Any) -> list[str]:
    if not scan.n_tested:
        return [*wording.cautions(scan), "No variant could be tested."]
    table = scan.variants()
    hits = table[table["p_value"] < scan.threshold]
    lines = [
        *wording.cautions(scan),
        f"Associated with the trait at p < {scan.threshold:.2g} (Bonferroni's 5%): "
        f"{len(hits)} of {counted(scan.n_tested, 'variant')}.",
        f"The inflation factor is {scan.inflation:.3f}.",
    ]
    if scan.inflation > INFLATED and scan.n_tested >= ENOUGH:
        lines[-1] += (
            " That is high. It may reflect many linked or real associations, but also ancestry or "
            "kinship that the model lacks, which would make the p-values too small."
        )
    copies = 2 * hits["calls"] * np.minimum(hits["frequency"], 1 - hits["frequency"])
    if rare := int((copies < RARE).sum()):
        lines.append(
            f"Fewer than {RARE} copies of the minor allele lie behind {rare} of the associations, "
            "whose p-values may be too small."
        )
    if "refits" in scan.table_names():
        best = next(scan.refits().itertuples())
        lines.append(
            f"In the full model, one allele more of {best.variant}, the top hit, is associated "
            f"with a difference in the trait of {interval(best)}; being the best of a scan, that "
            f"may be an overestimate. The probability that it is pleiotropic is "
            f"{best.pleiotropic:.2f}, from a prior probability of association of {scan.prior:.2g}."
        )
        lines.append(wording.THROUGH_THE_TRAIT)
    return lines


def methods(scan: Any) -> str:
    text = (
        "That model held no variant. Each variant's additive association with the trait was then "
        "given a score test under the model's covariance, adjusted for the subjects' mean "
        "covariates, with missing calls set to the variant's mean."
    )
    if scan.model.binary:
        text += " Binary phenotypes entered the test by expectation propagation."
    if refits := len(scan.facts["scan"]["refits"]):
        text += (
            f" We refitted the top {counted(refits, 'variant')} singly in the full model, with a "
            f"N(0, {scan.model.variant_scale:g}^2) prior per allele, and a prior probability of "
            f"association of {scan.prior:.2g}."
        )
    return text
