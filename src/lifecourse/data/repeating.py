"""Prepare new data as a fit's own were."""

from collections.abc import Sequence
from dataclasses import replace

from lifecourse.data.codes import Missing
from lifecourse.data.cohort import Cohort
from lifecourse.data.expressions import columns
from lifecourse.data.recoding import as_key, derived, keys_of, recoded
from lifecourse.data.steps import DATA, RECORDED, Step
from lifecourse.data.table import Source, Table, as_table
from lifecourse.errors import InputError


def repeat_steps(steps: Sequence[Step], data: Cohort | Source) -> Cohort | Table:
    """Steps that the data have had are skipped, as are those whose columns they lack.

    A cohort's exposures are left as the user prepared them, for the fit to check.
    """
    if isinstance(data, Cohort):
        subjects = _repeat_on_columns(steps, replace(data.subjects, steps=data.steps))
        for each in subjects.steps[len(data.steps) :]:
            if each["column"] in (*data.columns, *data.exposures):
                raise InputError(
                    f"For the fit, {each['column']!r} was changed by {each['step']}=, but not in "
                    "the new cohort. Give the new table itself, and every step will be repeated."
                )
        return replace(data, subjects=subjects, steps=subjects.steps)
    reads = [each for each in steps if each["step"] == "read"]
    if getattr(data, "attrs", {}).get("lifecourse_steps"):
        reads = [each for each in reads if each not in data.attrs["lifecourse_steps"]]  # type: ignore[union-attr]
    missing = Missing(
        tuple(code for each in reads for code in each["everywhere"]),
        {name: tuple(codes) for each in reads for name, codes in each["by_column"].items()},
    )
    table = as_table(data, missing=missing, labels=all(each["labels"] for each in reads))
    found: Cohort | Table = _repeat_on_columns(steps, table)
    for each in steps:
        # A saved fit is only trusted to name these methods, and no file.
        if (name := each["step"]) in RECORDED:
            given = {key: value for key, value in each.items() if key not in ("step", *DATA)}
            if isinstance(found, Cohort):
                found = getattr(found, name)(**given)
            else:
                if name != "from_long" and given.get("id") not in found.names:
                    given.pop("id", None)
                found = getattr(Cohort, name)(found, **given)
    return found


def _repeat_on_columns(steps: Sequence[Step], table: Table) -> Table:
    own = {each["column"] for each in table.steps if each["step"] in ("recode", "derive")}
    steps = [s for s in steps if s["step"] in ("recode", "derive") and s["column"] not in own]
    shown = [each["column"] for each in steps if _is_done(each, table)]
    for each in steps:
        name, recoding = each["column"], each["step"] == "recode"
        inputs = [name] if recoding else columns(each["expression"])
        if name in shown or not set(inputs) <= set(table.names):
            continue
        if shown and name in inputs and (not recoding or _recodes_its_own(each)):
            raise InputError(
                f"In {table.source}, {shown[0]!r} is prepared already, so it is unclear whether "
                f"{name!r} is. Give the data as they were before any step, or say that it is with "
                f"lc.read_table(..., derive={{{name!r}: '`{name}`'}})."
            )
        if recoding:
            table = recoded(table, name, each["levels"])
        else:
            table = derived(table, name, each["expression"], repeating=True)
    return table


def _is_done(step: Step, table: Table) -> bool:
    """Whether data with no record of the step show its result."""
    if step["column"] not in table.names:
        return False
    if step["step"] == "derive":
        return not step["replaces"]
    present, olds = set(keys_of(table, step["column"]).dropna()), set(step["levels"])
    news = {as_key(new) for new in step["levels"].values()}
    return bool(present & (news - olds)) and not present & (olds - news)


def _recodes_its_own(step: Step) -> bool:
    """Whether doing it twice differs from doing it once, as with a reversed scale."""
    return any(step["levels"].get(as_key(new), new) != new for new in step["levels"].values())
