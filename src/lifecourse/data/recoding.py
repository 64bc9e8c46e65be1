"""Recoded and derived columns. Each is noted, and recorded so that it can be repeated."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lifecourse.data.codes import Code, is_numeral, written
from lifecourse.data.expressions import columns, evaluate
from lifecourse.data.labels import UNLABELLED
from lifecourse.data.steps import Step, step
from lifecourse.data.table import Table
from lifecourse.data.times import natural_key
from lifecourse.data.titles import retitled
from lifecourse.errors import InputError, listed
from lifecourse.options import described

Recodes = Mapping[str, Mapping[Code | tuple[Code, ...], Code | None]]  # by column
Levels = dict[str, Code | None]  # new values, by old ones as text
NOTHING = ("", "NA")  # for None, which a command and its file cannot write


def prepare(
    table: Table,
    recode: Recodes | None = None,
    derive: Mapping[str, str] | None = None,
    titles: Mapping[str, str] | None = None,
) -> Table:
    """In that order. A derived column may use those before it."""
    for name, given in (recode or {}).items():
        table = recoded(table, name, _levels(table, name, given))
    for name, text in (derive or {}).items():
        if not isinstance(name, str) or not isinstance(text, str) or not name.strip():
            raise InputError(
                "derive maps new columns to expressions, as in {'bmi': 'weight / height^2'}, not "
                f"{name!r} to {described(text)}."
            )
        table = derived(table, name, text)
    return replace(table, titles=retitled(table.titles, titles or {}, table.names))


def _levels(table: Table, name: str, given: object) -> Levels:
    if not isinstance(given, Mapping) or not given:
        raise InputError(
            f"recode maps each column's old values to new ones, as in {{{name!r}: {{1: 'male', "
            f"2: 'female'}}}}, not to {described(given)}."
        )
    levels: Levels = {}
    for olds, new in given.items():
        if not isinstance(new, str | Real | None):
            raise InputError(f"In recode, {olds!r} of {name!r} needs one new value, not {new!r}.")
        value = None if pd.isna(new) or new in NOTHING else new
        for old in olds if isinstance(olds, tuple) else [olds]:
            if as_key(old) in levels:
                raise InputError(f"In recode, {name!r} has {old!r} twice. Keep one.")
            levels[as_key(old)] = float(value) if isinstance(value, Real) else value
    # A file's value labels have taken the place of their codes by now.
    present = set(keys_of(table, name).fillna("NA"))
    labels = {as_key(code): label for code, label in table.value_labels.get(name, {}).items()}
    if not any(old in present or labels.get(old) in present for old in levels):
        raise InputError(
            f"Column {name!r} of {table.source} has none of {listed(levels)} to recode. It has "
            f"{listed(sorted(present), 6)}."
        )
    ordered = {labels[old] if labels.get(old) in present else old: v for old, v in levels.items()}
    return ordered | {old: new for old, new in levels.items() if old in present}


def as_key(value: object) -> str:
    """So that 1, 1.0 and "1" are one code. A long ID keeps its digits, and 007 its zeros."""
    text = "NA" if pd.isna(value) else str(value).strip().removesuffix(UNLABELLED)
    return written(float(text)) if "." in text and is_numeral(text) else text


def keys_of(table: Table, name: str) -> pd.Series:
    """Each cell as `as_key` writes it."""
    codes, labels = pd.factorize(
        replace(table, frame=table.column(name).to_frame()).typed().labels(name)
    )
    return pd.Series(np.array([*map(as_key, labels), None], object)[codes], table.frame.index)


def recoded(table: Table, name: str, levels: Levels) -> Table:
    """Words become a factor, in the order given. Values that are not listed stay."""
    keys = keys_of(table, name)
    keys = keys.fillna("NA") if "NA" in levels else keys
    targets = list(dict.fromkeys(new for new in levels.values() if new is not None))
    present = list(keys.dropna().unique())
    others = [key for key in present if key not in levels and key not in map(as_key, targets)]
    worded = any(isinstance(new, str) and not is_numeral(new) for new in targets)
    were_words = not all(is_numeral(key) for key in present if key in levels)
    # Part of a column cannot turn from codes to words, nor from words to numbers.
    strays = [key for key in others if worded or not is_numeral(key)]
    if targets and strays and worded != were_words:
        table.refuse(
            name,
            keys.isin(strays),
            f"recode gives no new value to {listed(sorted(strays), 6)}. Give each one, or None "
            "(NA in the command) if it means missing.",
        )
    new = keys.map({key: levels.get(key, key) for key in present})
    numerals = [*map(is_numeral, others)]
    if any(numerals) and (worded or not all(numerals)):  # numbers among non-detects, say
        column = pd.array(new.map(written, na_action="ignore"), "string[pyarrow]")
        table = table.typed()  # as these have decimal points
    elif worded or not all(numerals):
        order = dict.fromkeys([*map(written, targets), *_in_order(table, name, others)])
        column = pd.Categorical(new.map(written, na_action="ignore"), list(order))
    else:
        column = new.to_numpy(float, na_value=np.nan)
    counts = keys.value_counts()
    said = [
        f"{old} as {'missing' if to is None else written(to)} ({counts.get(old, 0)})"
        for old, to in levels.items()
    ]
    kept = f"; its {len(others)} other values were kept" * bool(others)
    note = f"Recoded {name}: {', '.join(said)}{kept}."
    return _with(table, name, column, note, step("recode", column=name, levels=levels))


def _in_order(table: Table, name: str, levels: list[str]) -> list[str]:
    column = table.column(name)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return [key for key in map(as_key, column.cat.categories) if key in levels]
    return sorted(levels, key=natural_key)


def derived(table: Table, name: str, text: str, repeating: bool = False) -> Table:
    column, inputs = evaluate(text, table, repeating), columns(text)
    gaps = column.isna().to_numpy()
    lacking = np.any([np.zeros_like(gaps), *map(table.is_missing, inputs)], axis=0)
    replaces = name in table.names
    note = f"{'Replaced' if replaces else 'Derived'} {name} = {text}."
    if made := (gaps & ~lacking).sum():
        note += f" It is missing in {made} rows that have all its columns."
    if filled := (lacking & ~gaps).sum():
        note += f" It has a value in {filled} rows that lack one of its columns."
    record = step("derive", column=name, expression=text, replaces=replaces)
    titles = {each: title for each, title in table.titles.items() if each != name}  # for its unit
    return _with(replace(table, titles=titles), name, column.array, note, record).trusting([name])


def _with(table: Table, name: str, column: ArrayLike, note: str, record: Step) -> Table:
    if name in table.names:
        frame = table.frame.assign(**{name: column})
    else:  # pandas warns of adding to a frame of many separate columns
        frame = pd.concat([table.frame, pd.Series(column, table.frame.index, name=name)], axis=1)
    return replace(table, frame=frame, notes=(*table.notes, note), steps=(*table.steps, record))
