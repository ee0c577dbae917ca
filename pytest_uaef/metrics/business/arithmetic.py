"""Redoing the agent's sums: the book's formulas, and the equations that it wrote out."""

from collections.abc import Iterator
from typing import Any

from pytest_uaef.metrics.business.decision import Decision
from pytest_uaef.metrics.business.equations import equations_in
from pytest_uaef.metrics.business.expressions import parsed
from pytest_uaef.metrics.business.grounding.number_parser import figures_in, normalised
from pytest_uaef.metrics.business.rationale import without_objects
from pytest_uaef.metrics.business.values import (
    CLOSE,
    Uncheckable,
    equal,
    last_place,
    number,
    rounds_to,
    shown,
)


def leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Each value that is no container, with the nearest key above it."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from leaves(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, key)
    else:
        yield key, value


def prose_of(decision: Decision) -> str:
    return normalised(without_objects(decision.trace.final_answer or ""))


def formula_fault(decision: Decision, field: str) -> str:
    """Empty if the rationale's field is what its formula gives, to the digits that it states."""
    formula = parsed(decision.book.arithmetic[field])
    try:
        if field not in decision.rationale:
            raise Uncheckable(f"the rationale gives no {field}")
        stated, actual = number(decision.rationale[field]), number(formula.value(decision.lookup))
    except Uncheckable as problem:
        return f"{field} cannot be checked, as {problem}"
    low, high = rounds_to(stated, last_place(stated.normalize()), CLOSE)
    if low <= actual <= high or equal(stated, actual):
        return ""
    return f"{field} is {shown(stated)}, but {formula.filled(decision.lookup)} is {shown(actual)}"


def arithmetic_verdicts(decision: Decision) -> list[str]:
    """One for each sum: what is wrong with it, or nothing."""
    verdicts = [formula_fault(decision, field) for field in decision.book.arithmetic]
    stated = (normalised(v) for _, v in leaves(decision.rationale_if_any) if isinstance(v, str))
    for text in dict.fromkeys([prose_of(decision), *stated]):
        verdicts += [
            "" if each.actual is None else f"{each.text} is wrong: it makes {shown(each.actual)}"
            for each in equations_in(text, list(figures_in(text)))
        ]
    return verdicts
