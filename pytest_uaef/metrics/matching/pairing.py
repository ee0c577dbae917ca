"""Pairing expected calls with actual ones."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from math import inf, lcm
from typing import NamedTuple

from pytest_uaef.metrics.matching.arguments import Matching
from pytest_uaef.metrics.matching.assignment import best_pairs
from pytest_uaef.metrics.matching.index import CallIndex
from pytest_uaef.metrics.matching.places import Places, by_value
from pytest_uaef.models import ToolCall
from pytest_uaef.models.plain import needs_marks

MATCH = inf

# Shares are counted in whole numbers, so that equal sums are found equal.
_WHOLE = lcm(*range(1, 33))
_FEW_PAIRS, _ROUNDS = 64, 4
_CANONICAL = json.JSONEncoder(sort_keys=True, allow_nan=False, check_circular=False)


class Pair(NamedTuple):
    expected: int
    actual: int
    gain: float


def pair_calls(
    expected: Sequence[ToolCall],
    actual: Sequence[ToolCall],
    rule: Matching,
    *,
    matches_first: bool = False,
) -> list[Pair]:
    """Pair calls of the same name for the greatest total similarity, whatever their order.

    With `matches_first`, a full match outweighs any number of partial ones, and gains `MATCH`.
    """
    places: dict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, calls in enumerate((expected, actual)):
        for index, call in enumerate(calls):
            places[call.name][side].append(index)
    pairs = []
    for rows, columns in places.values():
        if rows and columns and not rule.subset:
            twins = _twins({row: expected[row] for row in rows}, {c: actual[c] for c in columns})
            pairs += [Pair(*twin, MATCH if matches_first else 1) for twin in twins.items()]
            rows, columns = sorted({*rows} - {*twins}), sorted({*columns} - {*twins.values()})
        if rows and columns:
            sides = [expected[row] for row in rows], [actual[column] for column in columns]
            found = _best(*sides, rule, matches_first)
            pairs += [Pair(rows[row], columns[column], gain) for row, column, gain in found]
    return sorted(pairs)


def _best(
    expected: list[ToolCall], actual: list[ToolCall], rule: Matching, matches_first: bool
) -> list[Pair]:
    """Pair calls of one name."""

    def gain_of(row: int, column: int) -> float:
        wanted, call = expected[row], actual[column]
        return (
            MATCH if matches_first and rule.calls(wanted, call) else rule.similarity(wanted, call)
        )

    if len(expected) == len(actual) == 1:
        return [Pair(0, 0, gain_of(0, 0))]
    full = (len(expected) + 1) * _WHOLE
    if len(expected) * len(actual) <= _FEW_PAIRS:
        table = [[gain_of(r, c) for c in range(len(actual))] for r in range(len(expected))]
        rows = [by_value(full if g == MATCH else round(g * _WHOLE) for g in row) for row in table]
        found = best_pairs(len(expected), len(actual), rows.__getitem__)
        return [Pair(row, column, table[row][column]) for row, column, _ in found]
    return _best_of_many(expected, actual, rule, gain_of, full if matches_first else None)


def _best_of_many(
    expected: list[ToolCall],
    actual: list[ToolCall],
    rule: Matching,
    gain_of: Callable[[int, int], float],
    full: int | None,
) -> list[Pair]:
    """Pair as if every matcher matched, and ask it about other calls only where it does not.

    No pairing can beat one whose hoped-for gains all prove true. `full` is a full match's gain.
    """
    index = CallIndex(actual, rule)
    sure: set[int] = set()

    def gains(row: int) -> dict[int, Places]:
        wanted, is_sure = expected[row], row in sure
        matches = index.matching(wanted, sure=is_sure) if full else 0
        groups = defaultdict(int, {full: matches} if full and matches else {})
        # Among many calls that do not match, the closest is not worth asking every matcher.
        similar = index.similar(wanted, sure=is_sure and not full)
        for (same, keys), places in similar.items():
            if places := places & ~matches:
                groups[same * _WHOLE // keys if keys else _WHOLE] |= places
        return groups

    def disappointed(hoped: float, gain: float) -> bool:
        if full:
            return hoped == full and gain != MATCH
        return gain < hoped / _WHOLE - 1e-9

    for round_number in range(1, _ROUNDS + 2):
        hopes = best_pairs(len(expected), len(actual), gains)
        pairs = [Pair(row, column, gain_of(row, column)) for row, column, _ in hopes]
        wrong = {
            p.expected
            for p, hope in zip(pairs, hopes, strict=True)
            if disappointed(hope[2], p.gain)
        }
        if wrong <= sure:
            break
        sure.update(wrong if round_number < _ROUNDS else range(len(expected)))
    return pairs


def _twins(expected: dict[int, ToolCall], actual: dict[int, ToolCall]) -> dict[int, int]:
    """Find identical calls, which some best pairing keeps together.

    That holds only if no expectation is looser than another: no matcher, none unchecked.
    """
    if needs_marks([call.arguments for side in (expected, actual) for call in side.values()]):
        return {}
    try:
        wanted, made = (
            {place: _CANONICAL.encode(call.arguments) for place, call in side.items()}
            for side in (expected, actual)
        )
    except (TypeError, ValueError, RecursionError):
        return {}
    unchecked = "null" in wanted.values()
    if unchecked and len(set(wanted.values())) > 1:
        return {}
    waiting = defaultdict(list)
    for place, text in reversed(made.items()):
        waiting["null" if unchecked else text].append(place)
    return {row: waiting[text].pop() for row, text in wanted.items() if waiting[text]}
