"""How the data were prepared, in sentences for a paper's methods."""

from collections.abc import Iterable, Mapping, Sequence

from lifecourse.data.codes import written
from lifecourse.data.steps import Step
from lifecourse.data.titles import split_title
from lifecourse.errors import as_list

SHARES = {"sqrt2": "the limit divided by √2", "half": "half the limit", "limit": "the limit"}


def steps_in_words(steps: Sequence[Step], titles: Mapping[str, str]) -> list[str]:
    """In the order done. Stacks are gathered into one sentence."""
    stacks = [_series(each["files"]) for each in steps if each["step"] == "stack"]
    sentences = [f"Files were stacked ({'; '.join(stacks)})."] * bool(stacks)
    sentences += [_sentence(each, titles) for each in steps]
    return list(dict.fromkeys(filter(None, sentences)))


def _series(items: Iterable[object]) -> str:
    *rest, last = [f"{each:g}" if isinstance(each, float) else str(each) for each in items]
    return f"{', '.join(rest)} and {last}" if rest else last


def _sentence(step: Step, titles: Mapping[str, str]) -> str:
    def named(names: object) -> str:
        return _series(split_title(titles.get(name, name))[0] for name in as_list(names))

    some = named(step["exposures"]) if step.get("exposures") else "exposures"
    match step:
        case {"step": "join", "on": keys}:
            return f"Tables were joined on {_series(keys)}, keeping every row of the first."
        case {"step": "read", "everywhere": everywhere, "by_column": by_column}:
            codes = [f"{_series(everywhere)} in every column"] if everywhere else []
            codes += [f"{_series(each)} in {named(k)}" for k, each in by_column.items() if each]
            return f"Codes were read as missing ({'; '.join(codes)})." * bool(codes)
        case {"step": "recode", "column": name, "levels": levels}:
            groups: dict[str, list[str]] = {}
            for old, new in levels.items():
                groups.setdefault("missing" if new is None else written(new), []).append(old)
            said = _series(f"{new} (from {', '.join(olds)})" for new, olds in groups.items())
            return f"We recoded {named(name)} as {said}."
        case {"step": "derive", "column": name, "expression": text}:
            return f"We derived {named(name)} as {text}."
        case {"step": "from_long", "origin": str(origin)}:
            return f"Time was measured in {step.get('unit', 'days')} since {named(origin)}."
        case {"step": "from_series", "lags": lags}:
            first, last = lags if isinstance(lags, list) else (0, lags)
            return f"Each row of the series had its exposures at lags {first} to {last}."
        case {"step": "select", "times": times} if times is not None:
            return f"Only exposures at times {_series(as_list(times))} were used."
        case {"step": "with_spans"}:
            ends = (("start", "from"), ("end", "up to"))
            span = " ".join(f"{word} {named(step[end])}" for end, word in ends if step.get(end))
            return f"Each subject's exposure was counted {span}."
        case {"step": "with_detection_flags"}:
            return "Non-detects were identified by the laboratory's flags, and kept its values."
        case {"step": "with_detection_limits", "limits": limits} if limits:
            said = "; ".join(f"{named(name)}, {limit}" for name, limit in limits.items())
            return f"Values under the limit of detection ({said}) were non-detects."
        case {"step": "correct_specific_gravity", "reference": reference}:
            return f"We corrected {some} for dilution, to a specific gravity of {reference:g}."
        case {"step": "correct_creatinine"}:
            return f"We corrected {some} for dilution by dividing by creatinine."
        case {"step": "substitute_non_detects"}:
            return f"Non-detects of {some} were given {SHARES[step.get('rule', 'sqrt2')]}."
        case {"step": "sum_exposures", "sums": sums}:
            kind = "molar sum" if step.get("molar_masses") else "sum"
            said = "; ".join(f"{named(k)} as the {kind} of {named(v)}" for k, v in sums.items())
            return f"We calculated {said}."
        case {"step": "log"}:
            return f"We took natural logarithms of {some}."
        case {"step": "bin_times"}:
            grid = step.get("edges") or step["width"]
            how = f"with edges {_series(grid)}" if isinstance(grid, list) else f"of width {grid:g}"
            return f"Each subject's readings were averaged in bins of time {how}."
    return ""
