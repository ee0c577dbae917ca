"""Which of the expected calls were made in their order."""

from collections.abc import Callable, Sequence
from math import isqrt

from pytest_uaef.metrics.matching.arguments import Matching
from pytest_uaef.metrics.matching.index import CallIndex
from pytest_uaef.metrics.matching.places import PlaceIndex, Places
from pytest_uaef.models import ToolCall


def in_order(expected: Sequence[str], actual: Sequence[str]) -> set[int]:
    """Find the places in `expected` of a longest common subsequence of names."""
    rest = iter(actual)
    if all(name in rest for name in expected):
        return set(range(len(expected)))
    index = PlaceIndex((name, place) for place, name in enumerate(actual))
    return _longest_common(len(expected), len(actual), lambda row: index[expected[row]])


def calls_in_order(
    expected: Sequence[ToolCall], actual: Sequence[ToolCall], rule: Matching
) -> set[int]:
    """Find the places in `expected` of a longest common subsequence of calls."""
    rest = iter(actual)
    if all(any(rule.calls(wanted, call) for call in rest) for wanted in expected):
        return set(range(len(expected)))
    index = CallIndex(actual, rule)
    return _longest_common(len(expected), len(actual), lambda row: index.matching(expected[row]))


def is_unbroken_run(
    expected: Sequence[ToolCall], actual: Sequence[ToolCall], rule: Matching
) -> bool:
    """Tell whether the expected calls were made one straight after the other."""
    if len(expected) <= len(actual) and all(map(rule.calls, expected, actual)):
        return True
    index, starts = CallIndex(actual, rule), (1 << len(actual)) - 1
    for row, wanted in enumerate(expected):
        starts &= index.matching(wanted, sure=False) >> row
    # A matcher is asked only about the starts that are still possible.
    for row, wanted in enumerate(expected):
        starts = index.matching(wanted, among=starts << row) >> row
    return bool(starts)


def _longest_common(rows: int, columns: int, matches: Callable[[int], Places]) -> set[int]:
    """Fill the usual table a row at a time (Crochemore and others 2001), and walk back through it.

    A row has a bit for each column, clear where the length grows. Only some rows are kept, and
    the others are worked out again on the way back.
    """
    everything, step = (1 << columns) - 1, max(isqrt(rows), 64)

    def block(start: int, row: Places) -> list[Places]:
        table = [row]
        for at in range(start, min(start + step, rows)):
            found = row & matches(at)
            table.append(row := ((row + found) | (row - found)) & everything)
        return table

    tops = [everything]
    for start in range(0, rows - step, step):
        tops.append(block(start, tops[-1])[-1])
    kept, left = set(), everything
    for number, top in reversed(list(enumerate(tops))):
        table = block(number * step, top)
        for at in reversed(range(len(table) - 1)):
            grows = ~table[at + 1] & left
            if grows.bit_count() > (~table[at] & left).bit_count():
                kept.add(number * step + at)
                left = (1 << grows.bit_length() - 1) - 1
    return kept
