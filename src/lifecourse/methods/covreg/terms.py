"""The interactions that a formula has, and those that it could have."""

from itertools import combinations, product

from formulaic import Formula

from lifecourse.data.syntax import ALIAS, Expression, parse


def interacting(expression: Expression) -> list[list[int]]:
    """The variables in each interaction, by position."""
    return [_places(str(term)) for term in Formula(expression.aliased) if len(term.factors) > 1]


def missing_interactions(formula: str) -> dict[frozenset[str], str]:
    """For each pair of predictors with main effects but no interaction, the terms of one."""
    expression = parse(formula)
    mains: dict[str, list[str]] = {}
    present = set()
    for term in map(str, Formula(expression.aliased)):
        columns = frozenset(expression.variables[place].column for place in _places(term))
        present.add(columns)
        if len(columns) == 1:
            mains.setdefault(min(columns), []).append(_written(expression, term))
    return {
        frozenset(pair): " + ".join(map(":".join, product(mains[pair[0]], mains[pair[1]])))
        for pair in combinations(mains, 2)
        if frozenset(pair) not in present
    }


def _places(term: str) -> list[int]:
    return list(dict.fromkeys(map(int, ALIAS.findall(term))))


def _written(expression: Expression, term: str) -> str:
    """As a formula must have it, with unusual names in backticks."""
    names = [
        each.label if each.factor or each.label.isidentifier() else f"`{each.label}`"
        for each in expression.variables
    ]
    return ALIAS.sub(lambda match: names[int(match[1])], term)
