"""The sentences of a methods section that every model shares."""

from collections.abc import Mapping
from typing import Any

from lifecourse.labels import Labels, split_outside_brackets
from lifecourse.results.scales import EffectScale
from lifecourse.results.wording import in_words, without_code

MAX_NAMED = 30  # exposures
# By the words that cite it.
REFERENCES = {
    "Vehtari et al. 2021": "Vehtari A, Gelman A, Simpson D, Carpenter B, Bürkner PC. "
    "Rank-normalization, folding, and localization: an improved R-hat for assessing convergence "
    "of MCMC. Bayesian Analysis 2021;16:667-718.",
    "Wang, Sarkar, Carbonetto and Stephens 2020": "Wang G, Sarkar A, Carbonetto P, Stephens M. A "
    "simple new approach to variable selection in regression, with application to genetic fine "
    "mapping. Journal of the Royal Statistical Society B 2020;82:1273-1300.",
    "Rubin's rules": "Rubin DB. Multiple Imputation for Nonresponse in Surveys. Wiley, 1987.",
    "Benjamini and Hochberg": "Benjamini Y, Hochberg Y. Controlling the false discovery rate: a "
    "practical and powerful approach to multiple testing. Journal of the Royal Statistical "
    "Society B 1995;57:289-300.",
}


def cited(text: str, references: Mapping[str, str]) -> list[str]:
    """In the order in which the text cites them."""
    present = sorted((key for key in references if key in text), key=text.index)
    return list(dict.fromkeys(references[key] for key in present))


def subjects(
    analysed: int, exclusions: Mapping[str, int], labels: Labels, people: int | None = None
) -> str:
    """`people` counts the subjects, if some have several rows."""
    rows, whose = ("outcomes", f", of {people:,} subjects") if people else ("subjects", "")
    reasons = [f"{n:,} ({without_code(reason, labels)})" for reason, n in exclusions.items() if n]
    if not reasons:
        return f"We analysed all {analysed:,} {rows}{whose}."
    return (
        f"Of {analysed + sum(exclusions.values()):,} {rows}, we left out "
        f"{'in turn ' * (len(reasons) > 1)}{in_words(reasons)}, and analysed {analysed:,}{whose}."
    )


def design(model: Any, labels: Labels) -> list[str]:
    """From those of the shared fields that the model has, and that are set."""
    parts = {"case_weights": "weights", "strata": "strata", "psu": "primary sampling units"}
    given = {name: getattr(model, name, None) for name in (*parts, "cluster")}
    named = {name: labels.of(column) for name, column in given.items() if column}
    lines = []
    if survey := [f"{part} ({named[name]})" for name, part in parts.items() if name in named]:
        lines.append(f"The analysis allowed for the sampling design: its {in_words(survey)}.")
    if "cluster" in named:
        lines.append(f"Observations were clustered by {named['cluster']}.")
    return lines


def variables(model: Any, scale: EffectScale, labels: Labels) -> list[str]:
    """The outcome, the exposures and the covariates, of a model that has a formula."""
    names = [labels.of(name) for name in labels.exposures]
    outcome, right = split_outside_brackets(model.formula, "~")
    lines = [f"The outcome was {scale.outcome}{', on the log scale' * scale.percent}."]
    if outcome.startswith("Surv("):
        *times, _ = map(labels.of, split_outside_brackets(outcome[len("Surv(") : -1], ","))
        lines = [f"The outcome was the time to {scale.outcome}, given by {in_words(times)}."]
    if names:
        which = in_words(names) if len(names) <= MAX_NAMED else f"{len(names):,} in number"
        lines.append(f"The exposure{'s were' if len(names) > 1 else ' was'} {which}.")
    terms = split_outside_brackets(right, "+")
    offsets = [term[len("offset(") : -1] for term in terms if term.startswith("offset(")]
    covariates = [_term(term, labels) for term in terms if not term.startswith("offset(")]
    if covariates := [term for term in covariates if term != "1"]:
        lines.append(f"Estimates were adjusted for {in_words(covariates)}.")
    else:
        lines.append("No covariates were adjusted for.")
    lines += [f"The offset was {labels.of(offset)}." for offset in offsets]
    if modifiers := getattr(model, "modifiers", None) or getattr(model, "modifier", None):
        names = [modifiers] if isinstance(modifiers, str) else modifiers
        lines.append(f"Effects could differ by {in_words([labels.of(name) for name in names])}.")
    return lines


def _term(term: str, labels: Labels) -> str:
    crossed = [labels.term(part) for part in split_outside_brackets(term, "*")]
    return crossed[0] if len(crossed) == 1 else f"{', '.join(crossed)} with their interaction"


def missing_data(facts: Mapping[str, Any]) -> list[str]:
    lacking = any(reason.startswith("missing") for reason in facts["exclusions"])
    lines = [facts["imputation"]] if "imputation" in facts else []
    if lacking and not lines:
        lines.append("Those left out for a missing value are counted above; none was imputed.")
    if kept := facts.get("incomplete_subjects"):
        lines.append(f"The {kept:,} with only some measurements were kept, with those they had.")
    if count := facts.get("non_detects"):
        lines.append(f"Of the exposures' values, {count:,} were below their detection limits.")
    return lines or ["No subject was left out for a missing value."]


def widened_priors(facts: Mapping[str, Any]) -> list[str]:
    sentence = (
        "Where covariates largely determined one another, their priors' SDs were multiplied by "
        "about the root of their variance inflation factors; where a few extreme values inflated a "
        "covariate's SD, by about that inflation."
    )
    return [sentence] * facts.get("widened", False)


def software(version: str, seed: int | None) -> str:
    return f"The software was lifecourse {version}{f', with seed {seed}' * (seed is not None)}."
