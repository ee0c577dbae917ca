"""Pairing expected calls with actual ones, and saying how they differ."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

from pytest_uaef._util.text import join_clauses
from pytest_uaef.metrics.matching.arguments import Matching
from pytest_uaef.metrics.matching.assignment import best_pairs
from pytest_uaef.models import ToolCall, readable_json

T = TypeVar("T")

_ABSENT = object()
_CANONICAL = json.JSONEncoder(sort_keys=True, allow_nan=False, check_circular=False)


class Pair(NamedTuple):
    expected: int
    actual: int
    gain: float


def pair_calls(
    expected: Sequence[ToolCall],
    actual: Sequence[ToolCall],
    gain: Callable[[ToolCall, ToolCall], float],
    identical: float | None = None,
) -> list[Pair]:
    """Pair calls of the same name for the greatest total gain, whatever their order.

    `identical` is the gain of identical calls, if no other call can do as well.
    """
    places: dict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, calls in enumerate((expected, actual)):
        for index, call in enumerate(calls):
            places[call.name][side].append(index)
    pairs = []
    for rows, columns in places.values():
        if identical and rows and columns:
            twins = _twins({row: expected[row] for row in rows}, {c: actual[c] for c in columns})
            pairs += [Pair(row, column, identical) for row, column in twins.items()]
            rows, columns = sorted({*rows} - {*twins}), sorted({*columns} - {*twins.values()})
        if rows and columns:
            gains = [[gain(expected[row], actual[column]) for column in columns] for row in rows]
            pairs += [Pair(rows[r], columns[c], gains[r][c]) for r, c in best_pairs(gains)]
    return sorted(pairs)


def _twins(expected: dict[int, ToolCall], actual: dict[int, ToolCall]) -> dict[int, int]:
    """Identical calls, which some best pairing keeps together, found without trying every pair.

    That holds only if no expectation is looser than another: no matcher, none unchecked.
    """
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


def in_order(expected: Sequence[T], actual: Sequence[T], same: Callable[[T, T], bool]) -> set[int]:
    """The places in `expected` of a longest common subsequence."""
    rest = iter(actual)
    if all(any(same(wanted, item) for item in rest) for wanted in expected):
        return set(range(len(expected)))
    lengths = [[0] * (len(actual) + 1)]
    for wanted in expected:
        above, row = lengths[-1], [0]
        for column, item in enumerate(actual):
            row.append(above[column] + 1 if same(wanted, item) else max(above[column + 1], row[-1]))
        lengths.append(row)
    kept, row_at, column_at = set(), len(expected), len(actual)
    while length := lengths[row_at][column_at]:
        if lengths[row_at - 1][column_at] == length:
            row_at -= 1
        elif lengths[row_at][column_at - 1] == length:
            column_at -= 1
        else:
            row_at, column_at = row_at - 1, column_at - 1
            kept.add(row_at)
    return kept


class Difference(NamedTuple):
    """`call` is the actual call, or the expected one if it is missing.

    `changes` holds (path, actual, expected) for each argument that differs, as text.
    """

    kind: Literal["missing", "changed", "unexpected", "misplaced"]
    call: ToolCall
    changes: Sequence[tuple[str, str, str]] = ()

    def describe(self, instead_of: str = "expected") -> str:
        if self.kind != "changed":
            return format_call(self.call)
        changes = "; ".join(f"{now}, {instead_of} {before}" for _, now, before in self.changes)
        return f"{self.call.name} with {changes}"


def diff_calls(
    expected: Sequence[ToolCall],
    actual: Sequence[ToolCall],
    matching: Matching | None = None,
    *,
    ordered: bool = True,
) -> list[Difference]:
    """What is missing, changed, unexpected or, if `ordered`, out of order, in that order."""
    rule = matching or Matching()

    def gain(wanted: ToolCall, call: ToolCall) -> float:
        # A full match outweighs any number of partial ones.
        return len(expected) + 1 if rule.calls(wanted, call) else rule.similarity(wanted, call)

    pairs = pair_calls(expected, actual, gain, None if rule.subset else len(expected) + 1)
    found, used = {pair.expected for pair in pairs}, {pair.actual for pair in pairs}
    differences = [Difference("missing", c) for i, c in enumerate(expected) if i not in found]
    for pair in pairs:
        if pair.gain <= 1:
            wanted, call = expected[pair.expected], actual[pair.actual]
            given = call.raw_arguments if call.arguments is None else call.arguments
            changes = list(_changes(wanted.arguments, given, "", "", rule))
            differences.append(Difference("changed", call, changes))
    differences += [Difference("unexpected", c) for i, c in enumerate(actual) if i not in used]
    places = [pair.actual for pair in pairs if pair.gain > 1]
    if not ordered or places == sorted(places):
        return differences
    matched = [expected[pair.expected] for pair in pairs if pair.gain > 1]
    kept = in_order(matched, actual, rule.calls)
    return differences + [
        Difference("misplaced", c) for i, c in enumerate(matched) if i not in kept
    ]


def _changes(
    expected: Any, actual: Any, path: str, key: str, rule: Matching
) -> Iterator[tuple[str, str, str]]:
    if _ABSENT is not expected and _ABSENT is not actual and rule.values(expected, actual, key):
        return
    if isinstance(expected, Mapping) and isinstance(actual, Mapping):
        for name in expected if rule.subset else {**expected, **actual}:
            sides = expected.get(name, _ABSENT), actual.get(name, _ABSENT)
            yield from _changes(*sides, f"{path}.{name}".lstrip("."), str(name), rule)
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        for index, (wanted, item) in enumerate(zip(expected, actual, strict=True)):
            yield from _changes(wanted, item, f"{path}[{index}]", "", rule)
    else:
        # Both sides keep their label, by which redaction knows a birth date or a password.
        path = path or "arguments"
        yield path, _labelled(path, actual), _labelled(path, expected)


def _labelled(name: str, value: Any) -> str:
    if value is _ABSENT:
        return f"no {name}"
    return f"{name}={readable_json(value)}"


def format_call(call: ToolCall) -> str:
    """The call in full. Text is cut only after redaction, which a cut value would slip past."""
    if call.arguments is None:
        return f"{call.name}({call.raw_arguments or '...'})"
    return f"{call.name}({', '.join(_labelled(*item) for item in call.arguments.items())})"


def summarise(differences: Sequence[Difference]) -> str:
    words = {"changed": "called", "misplaced": "out of order:"}
    return join_clauses(
        [f"{words.get(each.kind, each.kind)} {each.describe()}" for each in differences]
    )
