"""The operators and functions of a rule.

Arithmetic is decimal, so `ceil(1100 * 1.1)` is 1210, and has a fixed precision and range, so no
operation can take long or grow large. Text and lists cannot be added or repeated.
"""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from datetime import datetime
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_UP, Context, Decimal
from functools import reduce
from typing import Any

from pytest_uaef._util.times import parse_time
from pytest_uaef.models import readable_json

EXACT = Context(prec=34, Emax=300, Emin=-300)
# Comparisons see fewer digits than were computed, so that 1 / 3 * 3 is 1.
_COMPARED = Context(prec=15, Emax=300, Emin=-300)

# By how much of itself rounding may move a computed figure, and one in prose.
CLOSE, ROUGH = Decimal("0.01"), Decimal("0.05")

_NUMBER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,99})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class Uncheckable(Exception):  # noqa: N818 - it is an outcome, not an error.
    """The run lacks what a rule needs, or holds it in the wrong form. The rule is not met."""


def as_number(value: Any) -> Decimal | None:
    """Text counts if it is a plain number: as text, "1500" would be less than "900"."""
    if isinstance(value, Decimal):
        return value
    if type(value) in (int, float) or (type(value) is str and _NUMBER.fullmatch(value.strip())):
        return Decimal(str(value))
    return None


def number(value: Any) -> Decimal:
    if (found := as_number(value)) is None:
        raise Uncheckable(f"{shown(value)} is not a number")
    return found


def as_moment(value: Any) -> datetime | None:
    """An ISO date or time. One without a zone is in UTC."""
    return parse_time(value) if isinstance(value, str) and _DATE.match(value) else None


def shown(value: Any) -> str:
    if type(value) in (int, float, Decimal):
        exact = _COMPARED.normalize(number(value))
        rounded = exact.normalize(Context(prec=max(exact.adjusted() + 1, 8)))
        # A long number may be an account's, which redaction would not know with commas in it.
        return f"{rounded:,f}" if abs(exact) < 10**8 else str(value)
    if isinstance(value, list | Mapping) and len(value) > 5:
        return f"{len(value)} items"
    return readable_json(value)


def rounds_to(stated: Decimal, unit: Decimal, share: Decimal) -> tuple[Decimal, Decimal]:
    """The range that rounds to a stated figure. Rounding may change it by at most `share`."""
    slack = min(unit / 2, abs(stated) * share)
    return stated - slack, stated + slack


def last_place(value: Decimal) -> Decimal:
    """The unit of a number's last digit, which is at most 1."""
    return Decimal(1).scaleb(min(int(value.as_tuple().exponent), 0))


def truth(value: Any) -> bool:
    """A list is true unless it is empty, and 0 and 1 are a database's. The text "no" is neither."""
    if isinstance(value, bool | list) or (type(value) is int and value in (0, 1)):
        return bool(value)
    raise Uncheckable(f"{shown(value)} is not true or false")


def _items(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise Uncheckable(f"{shown(value)} is not a list")
    return value


def _same(left: Any, right: Any) -> bool | None:
    """None if they are of different kinds, as 1000 and "1,000" are."""
    if type(left) is str and type(right) is str:
        return (as_moment(left) or left) == (as_moment(right) or right)
    first, second = as_number(left), as_number(right)
    if first is not None and second is not None:
        # An id has more digits than a computed number is trusted to.
        exact = {type(left), type(right)} <= {int, str}
        return first == second if exact else _COMPARED.plus(first) == _COMPARED.plus(second)
    alike = type(left) is type(right) or None in (left, right)
    return bool(left == right) if alike or (left in (0, 1) and right in (0, 1)) else None


def equal(left: Any, right: Any) -> bool:
    if (same := _same(left, right)) is None:
        raise Uncheckable(f"{shown(left)} cannot be compared with {shown(right)}")
    return same


def _rank(value: Any) -> Any:
    return as_moment(value) or _COMPARED.plus(number(value))


def _contains(item: Any, whole: Any) -> bool:
    if not isinstance(whole, list):
        return item in whole
    verdicts = {_same(item, each) for each in whole}
    return equal(item, whole[0]) if verdicts == {None} else True in verdicts


def _on_numbers(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values: function(*map(number, values))


def _on_ranks(function: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    return lambda left, right: function(_rank(left), _rank(right))


def _whole(value: Decimal, rounding: str) -> Decimal:
    return _COMPARED.plus(value).to_integral_value(rounding)


def _floor_divide(left: Decimal, right: Decimal) -> Decimal:
    return _whole(EXACT.divide(left, right), ROUND_FLOOR)


def _round(value: Decimal, places: Decimal = Decimal(0)) -> Decimal:
    return value.quantize(EXACT.scaleb(1, -places), ROUND_HALF_UP, EXACT)


def _extreme(choose: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values: choose(_items(values[0]) if len(values) == 1 else values, key=_rank)


def _sum(values: list[Any]) -> Decimal:
    terms = (number(int(each) if type(each) is bool else each) for each in _items(values))
    return reduce(EXACT.add, terms, Decimal(0))


def _hours_between(start: Any, end: Any) -> Decimal:
    first, second = as_moment(start), as_moment(end)
    if first is None or second is None:
        raise Uncheckable(f"{shown(end if first else start)} is not a date such as 2027-03-01")
    return EXACT.divide(number((second - first).total_seconds()), 3600)


OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: _on_numbers(EXACT.add),
    ast.Sub: _on_numbers(EXACT.subtract),
    ast.Mult: _on_numbers(EXACT.multiply),
    ast.Div: _on_numbers(EXACT.divide),
    ast.FloorDiv: _on_numbers(_floor_divide),
    ast.Mod: _on_numbers(EXACT.remainder),
    ast.Pow: _on_numbers(EXACT.power),
    ast.USub: _on_numbers(EXACT.minus),
    ast.Not: operator.not_,
    ast.Eq: equal,
    ast.NotEq: lambda left, right: not equal(left, right),
    ast.Lt: _on_ranks(operator.lt),
    ast.LtE: _on_ranks(operator.le),
    ast.Gt: _on_ranks(operator.gt),
    ast.GtE: _on_ranks(operator.ge),
    ast.In: _contains,
    ast.NotIn: lambda item, whole: not _contains(item, whole),
}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": _on_numbers(EXACT.abs),
    "all": lambda values: all(map(truth, _items(values))),
    "any": lambda values: any(map(truth, _items(values))),
    "ceil": lambda value: _whole(number(value), ROUND_CEILING),
    "days_between": lambda start, end: EXACT.divide(_hours_between(start, end), 24),
    "floor": lambda value: _whole(number(value), ROUND_FLOOR),
    "hours_between": _hours_between,
    "len": len,
    "max": _extreme(max),
    "min": _extreme(min),
    "round": _on_numbers(_round),
    "sum": _sum,
}
