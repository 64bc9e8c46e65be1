"""Where the models agree, what each disagreement means, and the methods paragraph."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from lifecourse.results.estimates import conclusions
from lifecourse.results.hazards import hazards_warning
from lifecourse.results.wording import in_words

if TYPE_CHECKING:
    from lifecourse.jobs.mixture.result import Member

SINGLE, QGCOMP = "ExposureRegression", "QuantileGComputation"
NAMES = {SINGLE: "single-exposure regression", QGCOMP: "quantile g-computation"}
NAMES |= {name: name for name in ("WQS", "BKMR", "LowFR")}
SHORT_NAMES = NAMES | {SINGLE: "One at a time", QGCOMP: "qgcomp"}
SHRINKING = {"BKMR", "LowFR"}
MAX_NAMED = 10


def verdict(members: Sequence["Member"], seed: int) -> str:
    sound = [NAMES[each.name] for each in members if each.trusted]
    said = [f"Fitted in full: {in_words(sound) or 'no model'} (seed {seed})."]
    for each in members:
        if each.error is not None:
            said.append(f"{each.name} FAILED: {each.failure}")
        elif not each.trusted:
            said.append(f"{each.name}: {each.fit.verdict()}")
    checked = (each.fit.facts for each in members if each.trusted and each.joint)
    return " ".join([*said, *hazards_warning(next(checked, {}))])


def findings(
    members: Sequence["Member"],
    overall: pd.DataFrame,
    by_exposure: pd.DataFrame,
    unmoved: list[str],
) -> list[str]:
    trusted = [each for each in members if each.trusted]
    if not trusted:
        return ["No model can be trusted, so nothing is concluded."]
    lines = _overall(overall[overall["converged"]], {each.name: each.fit for each in trusted})
    compared = by_exposure["converged"] & ~by_exposure["exposure"].isin(unmoved)
    lines += _by_exposure(by_exposure[compared], trusted)
    if unmoved:
        lines.append(
            f"The 25th and 75th percentiles are equal for {_some(unmoved)}, so the models cannot "
            "be compared there: only those of quantile scores move it. See each one's own tables."
        )
    fits = {each.name: each.fit for each in trusted}
    if QGCOMP in fits and fits[QGCOMP].model.modifiers:
        lines += [
            f"By {NAMES[QGCOMP]}, {line[0].lower()}{line[1:]}"
            for line in fits[QGCOMP].subgroup_findings()
        ]
    if SINGLE in fits and fits[SINGLE].model.modifiers:
        lines += _single_differences(fits[SINGLE].modifier_differences())
    return lines


def _single_differences(table: pd.DataFrame) -> list[str]:
    lines = []
    for modifier, rows in table.groupby("modifier", sort=False):
        names = list(rows["exposure"][rows["p_interaction"] <= 0.05].unique())
        which = f"{len(names)} of {rows['exposure'].nunique()} exposures: {_some(names)}"
        lines.append(
            f"Alone, the effect differs by {modifier} for {which if names else 'no exposure'}."
        )
    return lines


def _some(names: list[str]) -> str:
    return in_words(names, MAX_NAMED)


def _overall(table: pd.DataFrame, fits: Mapping[str, Any]) -> list[str]:
    if table.empty:
        return []
    scale, signs = next(iter(fits.values())).effect_scale, _signs(table)
    first, *rest = table.itertuples()
    others = "".join(f"; by {NAMES[row.model]}, {scale.size(row)}" for row in rest)
    lines = [
        "Moving every exposure from its 25th to its 75th percentile is associated with "
        f"{scale.effect(first)} by {NAMES[first.model]}{others}."
    ]
    # WQS's net effect has g-computation's interval, so only its own test is further evidence.
    tested = conclusions(fits["WQS"].mixture_effect()) if "WQS" in fits else pd.Series()
    if len(tested) and tested.abs().sum() < 2:
        signs["WQS"] = tested.sum()
    clear = {name for name, sign in signs.items() if sign}
    if rest and len(set(signs.values())) == 1:
        what = (
            f"a {_direction(signs[first.model])} association" if clear else "no clear association"
        )
        lines.append(f"The models agree on {what} of the mixture as a whole.")
    elif rest:
        lines.append(f"On the whole mixture they differ: {_who(signs)}. {_meaning(signs, True)}")
    if tested.abs().sum() == 2:
        lines.append("WQS finds exposures that act each way, which cancel in part in these totals.")
    return lines


def _by_exposure(table: pd.DataFrame, members: Sequence["Member"]) -> list[str]:
    patterns, alone = defaultdict(list), {each.name for each in members if not each.joint}
    if QGCOMP in set(table["model"]):  # whose intervals WQS would only repeat
        table = table[table["model"] != "WQS"]
    for exposure, rows in table.groupby("exposure", sort=False):
        if any((signs := _signs(rows)).values()):
            patterns[tuple(signs.items())].append(str(exposure))
    lines = []
    for pattern in sorted(patterns, key=lambda each: -sum(abs(sign) for _, sign in each)):
        signs, named = dict(pattern), _some(patterns[pattern])
        if len(signs) > 1 and len(set(signs.values())) == 1:
            lines.append(
                f"All the models find a {_direction(pattern[0][1])} association for {named}."
            )
        else:
            meaning = _meaning(signs, alone=alone) if len(signs) > 1 else ""
            lines.append(f"For {named}, {_who(signs)}. {meaning}".strip())
    return lines or ["No model finds a clear association for any one exposure."]


def _signs(table: pd.DataFrame) -> dict[str, int]:
    return dict(zip(table["model"], conclusions(table), strict=True))


def _direction(sign: int) -> str:
    return "positive" if sign > 0 else "negative"


def _who(signs: Mapping[str, int]) -> str:
    parts = [
        f"a {_direction(sign)} association is clear by {in_words(names)}"
        for sign in (1, -1)
        if (names := [NAMES[name] for name in signs if signs[name] == sign])
    ]
    return ", and ".join(parts) + " only" * (0 in signs.values())


def _meaning(signs: Mapping[str, int], whole: bool = False, alone: set[str] | None = None) -> str:
    """The likeliest reason for this pattern of conclusions."""
    clear, alone = {name for name in signs if signs[name]}, (alone or set()) & set(signs)
    shrinking = SHRINKING & set(signs)
    if {1, -1} <= set(signs.values()):
        return (
            "Opposite signs arise when correlated exposures are adjusted for one another, or a "
            "curve turns; claim no direction."
        )
    if clear <= alone:
        return (
            "Unadjusted, an exposure can stand in for those that it is correlated with; the joint "
            "models cannot single it out."
        )
    if alone and not alone & clear and clear == set(signs) - alone:
        return "Taken alone, it may be masked by a correlated exposure that acts the other way."
    if whole and clear == {"WQS"}:
        return (
            "WQS tests one direction at a time, so it finds effects that others cancel in the net."
        )
    if clear == {"BKMR"}:
        return "BKMR alone allows any curve and interaction, so look at its dose-response."
    if clear - alone <= shrinking:
        return (
            "The Bayesian models use the measured values and set inert exposures aside, so they "
            "can be more precise than sums of quantile scores."
        )
    if shrinking and not clear & shrinking:
        spread = "many small effects that add up" if whole else "a weak effect, or chance"
        return f"The Bayesian models shrink weak evidence towards none, so this suggests {spread}."
    return "The rest have wider intervals or smaller estimates, so the evidence is moderate."


def methods(members: Sequence["Member"]) -> str:
    fits = [each for each in members if each.error is None]
    own = [
        f"We fitted {in_words([NAMES[each.name] for each in members])} to the same subjects. To "
        "compare them, we moved all exposures, and then each with the others held fixed, from the "
        "25th to the 75th percentile; one at a time, an exposure was not adjusted for the others.",
        *_each_once(fits),
        *(f"{each.name}: {each.fit.verdict()}" for each in fits if hasattr(each.fit, "draws")),
        *(f"{NAMES[each.name]} could not be fitted." for each in members if each.error),
    ]
    return " ".join(own)


def _each_once(members: Sequence["Member"]) -> list[str]:
    """Every model's own sentences, and then those that several share, with whose they are."""
    whose = defaultdict(list)
    for each in members:
        for sentence in dict.fromkeys(re.split(r"(?<=\.) (?=[A-Z])", each.fit.model_methods())):
            whose[sentence].append(NAMES[each.name])
    said, before = [], None
    for sentence, names in sorted(whose.items(), key=lambda each: (len(each[1]), each[1][1:])):
        if len(names) > 1 and names != before:
            lowered = re.sub(r"^[A-Z][a-z]*\b(?!')", lambda word: word[0].lower(), sentence)
            sentence = f"In {in_words(names)}, {lowered}"
        said.append(sentence)
        before = names
    return said
