"""Saying how the actual calls differ from the expected ones."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from pytest_uaef._util.text import join_clauses
from pytest_uaef.metrics.matching.arguments import Matching, finite
from pytest_uaef.metrics.matching.order import calls_in_order
from pytest_uaef.metrics.matching.pairing import MATCH, pair_calls
from pytest_uaef.models import ToolCall, readable_json

_ABSENT = object()


class Difference(NamedTuple):
    """`call` is the actual call, or the expected one if it is missing.

    `changes` holds (path, actual, expected) for each argument that differs, as text. `expected`
    and `actual` are the places of the calls in their lists.
    """

    kind: Literal["missing", "changed", "unexpected", "misplaced"]
    call: ToolCall
    changes: Sequence[tuple[str, str, str]] = ()
    expected: int | None = None
    actual: int | None = None

    def describe(self, instead_of: str = "expected") -> str:
        if not self.changes:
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
    pairs = pair_calls(expected, actual, rule, matches_first=True)
    found, used = {pair.expected for pair in pairs}, {pair.actual for pair in pairs}
    differences = [
        Difference("missing", c, (), i) for i, c in enumerate(expected) if i not in found
    ]
    for row, column, gain in pairs:
        if gain != MATCH:
            changes = changed_arguments(expected[row], actual[column], rule)
            differences.append(Difference("changed", actual[column], changes, row, column))
    differences += [
        Difference("unexpected", c, actual=i) for i, c in enumerate(actual) if i not in used
    ]
    places = [pair.actual for pair in pairs if pair.gain == MATCH]
    if not ordered or places == sorted(places):
        return differences
    rows = [pair.expected for pair in pairs if pair.gain == MATCH]
    kept = calls_in_order([expected[row] for row in rows], actual, rule)
    return differences + [
        Difference("misplaced", expected[row], (), row)
        for i, row in enumerate(rows)
        if i not in kept
    ]


def changed_arguments(
    expected: ToolCall, actual: ToolCall, rule: Matching
) -> list[tuple[str, str, str]]:
    """List (path, actual, expected) for each argument that differs."""
    if expected.arguments is None or actual.arguments is None:
        return list(_changes(expected.arguments, actual.raw_arguments, "", "", rule))
    wanted, given = dict(expected.arguments), dict(actual.arguments)
    for key in wanted.keys() & given.keys():
        wanted[key], given[key] = finite(wanted[key], given[key])
    return list(_changes_by_key(wanted, given, "", rule))


def _changes_by_key(
    expected: Mapping[Any, Any], actual: Mapping[Any, Any], path: str, rule: Matching
) -> Iterator[tuple[str, str, str]]:
    for name in expected if rule.subset else {**expected, **actual}:
        sides = expected.get(name, _ABSENT), actual.get(name, _ABSENT)
        yield from _changes(*sides, f"{path}.{name}".lstrip("."), str(name), rule)


def _changes(
    expected: Any, actual: Any, path: str, key: str, rule: Matching
) -> Iterator[tuple[str, str, str]]:
    if _ABSENT is not expected and _ABSENT is not actual and rule.values(expected, actual, key):
        return
    if isinstance(expected, Mapping) and isinstance(actual, Mapping):
        yield from _changes_by_key(expected, actual, path, rule)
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
