"""Comparing the rows of two queries."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import islice, permutations
from typing import Any

from pytest_uaef._util.text import join_truncated
from pytest_uaef.metrics.business.values import shown
from pytest_uaef.models import to_plain

Row = tuple[Any, ...]

_MOST_ORDERS = 720


def comparable(rows: Iterable[Sequence[Any]]) -> list[Row]:
    return [tuple(map(_cell, row)) for row in rows]


def _cell(value: Any) -> Any:
    """Sums of floats differ in their last digits with the order of the terms."""
    if isinstance(value, float | Decimal):
        return float(f"{value:.12g}") if abs(float(value)) < 1e12 else value
    return value if value is None or isinstance(value, int | str) else str(to_plain(value))


def _column_orders(expected: list[Row], actual: list[Row]) -> Iterator[Sequence[int]]:
    """The ways to pair the columns, whose names and order are free."""
    wanted, given = ([Counter(c) for c in zip(*rows, strict=True)] for rows in (expected, actual))
    fits = [[at for at, column in enumerate(given) if column == each] for each in wanted]
    groups = list(dict.fromkeys(map(tuple, fits)))
    if any(fits.count(list(group)) != len(group) for group in groups):
        return

    def orders(rest: list[tuple[int, ...]]) -> Iterator[dict[tuple[int, ...], Iterable[int]]]:
        for chosen in permutations(rest[0]):
            yield from (
                {rest[0]: chosen} | more for more in (orders(rest[1:]) if rest[1:] else [{}])
            )

    fixed: dict[tuple[int, ...], Iterable[int]] = {g: g for g in groups if len(g) == 1}
    alike = [group for group in groups if len(group) > 1]
    for choice in islice(orders(alike) if alike else [{}], _MOST_ORDERS):
        taking = {group: iter(chosen) for group, chosen in (fixed | choice).items()}
        yield [next(taking[tuple(each)]) for each in fits]


def difference(expected: list[Row], actual: list[Row], ordered: bool) -> str:
    """How the rows differ, in words. Empty if they are the same."""
    if expected == actual:
        return ""
    if expected and actual and len(expected[0]) != len(actual[0]):
        return f"it returns {len(actual[0])} columns, not {len(expected[0])}"
    wanted, verdict = Counter(expected), ""
    for order in _column_orders(expected, actual) if expected and actual else ():
        arranged = [tuple(row[at] for at in order) for row in actual]
        if Counter(arranged) == wanted:
            if not ordered or arranged == expected:
                return ""
            verdict = "it returns the right rows in the wrong order"
    if verdict:
        return verdict
    given = Counter(actual)
    parts = [f"it returns {len(actual)} rows, not {len(expected)}"] * (len(actual) != len(expected))
    for label, rows in (("missing", wanted - given), ("unexpected", given - wanted)):
        if rows:
            first, *others = rows.elements()
            written = f"({', '.join(map(shown, first))})"
            parts.append(f"{label} {join_truncated([written, *others], 1)}")
    return "; ".join(parts)
