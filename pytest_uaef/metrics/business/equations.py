"""The sums that a text writes out, redone."""

# ruff: noqa: RUF001 - look-alike characters are what it reads.

import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import accumulate, pairwise
from typing import NamedTuple

from pytest_uaef.metrics.business.expressions import parsed
from pytest_uaef.metrics.business.grounding.number_parser import Figure, precision
from pytest_uaef.metrics.business.values import CLOSE, ROUGH, Uncheckable, equal, number

MAX_OPERANDS = 30

_UNIT = r"(?: ?(?!x\b)[a-z]{1,12}(?:/[a-z]{1,12})?\b){0,2}(?: \([a-z ]{1,40}\))?"
_JOINT = re.compile(
    rf"{_UNIT}(?P<close>[ )]{{0,6}})(?P<sign>[-+*/x×÷=≈])"
    rf"(?P<open>[ (]{{0,6}})(?P<minus>-?)[$€£¥₹]?",
    re.IGNORECASE,
)
_SIGNS = {"x": "*", "X": "*", "×": "*", "÷": "/"}
_MEASURE = re.compile(
    r"\b(sec|min|hour|hr|day|week|month|quarter|year|g|kg|ton|tonne|lb|m|km|mile|cent|dollar)"
    r"(?:ond|ute)?s?\b",
    re.IGNORECASE,
)


class Equation(NamedTuple):
    """Arithmetic as a text writes it. `actual` is None if the stated result is right."""

    text: str
    operands: list[Figure]
    result: Figure
    actual: Decimal | None


def equations_in(text: str, figures: list[Figure]) -> Iterator[Equation]:
    """Each run of figures and signs that ends in "= figure", such as 1,200 x 1.25 = 1,500."""
    runs: list[tuple[list[Figure], list[re.Match[str]]]] = [(figures[:1], [])]
    for left, right in pairwise(figures):
        if joint := _JOINT.fullmatch(text, left.end, right.start):
            runs[-1][0].append(right)
            runs[-1][1].append(joint)
        else:
            runs.append(([right], []))
    for run, joints in runs:
        equals = [at for at, joint in enumerate(joints) if joint["sign"] in "=≈"]
        for start, end in pairwise([-1, *equals]):
            if 1 < end - start <= MAX_OPERANDS:
                operands = run[start + 1 : end + 1]
                values = _values(text, operands, joints[start + 1 : end])
                # A side leads to the next figure, as in "3 x 4 = 12 + 1 = 13", or else to the
                # last, as in "2 x (3 + 4) = 2 x 7 = 14".
                ends = ((run[at + 1], joints[at]) for at in (end, equals[-1]))
                yield from _judged(text, operands, values, list(ends))


def _values(text: str, operands: list[Figure], joints: list[re.Match[str]]) -> list[Decimal]:
    """What the side may come to. Nothing if it starts with a word, and so cannot be redone."""
    before = text[max(operands[0].start - 12, 0) : operands[0].start].rstrip("$€£¥₹")
    signs = (
        f"{j['close']}{_SIGNS.get(j['sign'], j['sign'])}{j['open']}{j['minus']}" for j in joints
    )
    shape = "".join(f"n{at}{sign}" for at, sign in enumerate([*signs, ""]))
    depths = list(accumulate((mark == "(") - (mark == ")") for mark in shape))
    opened = -min(depths)
    if re.search(r"[\w)] ?[-+*/×÷] ?\(*$", before) or not before.endswith("(" * opened):
        return []
    minus = "-" * before.endswith("-")
    values = []
    with suppress(ValueError):
        expression = parsed(f"{'(' * opened}{minus}{shape}{')' * (depths[-1] + opened)}")
        for chosen in _readings(operands):
            with suppress(Uncheckable):
                values.append(
                    number(expression.value({f"n{i}": v for i, v in enumerate(chosen)}.get))
                )
    return values


def _readings(operands: list[Figure]) -> Iterator[list[Decimal]]:
    """The usual reading of all, then those in which one operand or all are read another way."""
    usual = [each.readings[0].value for each in operands]
    yield usual
    for at, operand in enumerate(operands):
        for other in operand.readings[1:]:
            yield [*usual[:at], other.value, *usual[at + 1 :]]
    if (last := [each.readings[-1].value for each in operands]) != usual:
        yield last
    if len(operands) == 2 and operands[1].text.endswith("%"):
        yield [usual[0], usual[0] * usual[1]]  # "1,200 + 25%" adds a quarter.


def _judged(
    text: str,
    operands: list[Figure],
    values: list[Decimal],
    ends: list[tuple[Figure, re.Match[str]]],
) -> Iterator[Equation]:
    if not values:
        return
    right = next((r for r, sign in ends if any(_gives(value, r, sign) for value in values)), None)
    result = right or ends[0][0]
    written = text[operands[0].start : result.end]
    written = "(" * (written.count(")") - written.count("(")) + written
    # "2 hours + 30 minutes = 2.5 hours" converts its units, which we do not follow.
    units = _MEASURE.findall(text, operands[0].start, result.end + 10)
    if right or len({unit.lower() for unit in units}) < 2:
        yield Equation(written, operands, result, None if right else values[0])


def _gives(value: Decimal, result: Figure, equals: re.Match[str]) -> bool:
    """Rounded up or down, as whole units often are."""
    value, rough = -value if equals["minus"] else value, equals["sign"] == "≈"
    for stated, unit in result.readings:
        gap, unit = abs(value - stated), max(unit, precision(stated, True)) if rough else unit
        if equal(value, stated) or (gap < unit and gap <= stated * (ROUGH if rough else CLOSE)):
            return True
    return False
