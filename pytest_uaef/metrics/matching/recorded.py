"""The differences that a metric found, kept with its score so that every report shows the same.

They cannot be worked out again later: a stored result has no options, and its matchers are text.
A record holds places and paths, and so no second copy of an argument's value. The places count
only the calls that `ignore_tools` left.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from pytest_uaef.metrics.ignored_tools import as_scored
from pytest_uaef.metrics.matching.arguments import Matching
from pytest_uaef.metrics.matching.calls import Difference, changed_arguments, diff_calls
from pytest_uaef.metrics.matching.order import in_order
from pytest_uaef.models import EvaluationResult, MetricScore, ToolCall

_KEY = "differences"
_KINDS = ("missing", "changed", "unexpected", "misplaced")
_STEP_END = re.compile(r"[.[]|$")
# These have no options and read only names, so they need no record.
_SELECTION, _SEQUENCE = "tool_selection_accuracy", "tool_sequence_correctness"


def record(
    differences: Sequence[Difference], rows: Sequence[int] = (), columns: Sequence[int] = ()
) -> dict[str, Any]:
    """Make a score's metadata. `rows` and `columns` place the calls, if some were left out."""
    entries = []
    for each in differences:
        entry: dict[str, Any] = {"kind": each.kind}
        if each.expected is not None:
            entry["expected"] = rows[each.expected] if rows else each.expected
        if each.actual is not None:
            entry["actual"] = columns[each.actual] if columns else each.actual
        if each.changes:
            entry["paths"] = [path for path, _, _ in each.changes]
        entries.append(entry)
    return {_KEY: entries}


def record_of_turns(turns: Sequence[MetricScore]) -> dict[str, Any]:
    """Join the records of a conversation's turns, if they have any."""
    records = [(turn, found) for turn, s in enumerate(turns) if (found := _record(s)) is not None]
    joined = [entry | {"turn": turn} for turn, entries in records for entry in entries]
    return {_KEY: joined} if records else {}


def _record(score: MetricScore) -> list[dict[str, Any]] | None:
    """Read the record. A user's metric may keep something else under the same key."""
    entries = score.metadata.get(_KEY)
    if score.dimension == "tool_calling" and isinstance(entries, list):
        ours = (isinstance(e, dict) and e.get("kind") in _KINDS for e in entries)
        return entries if all(ours) else None
    return None


def differences_of(
    result: EvaluationResult, scores: Sequence[MetricScore] = (), *, failed: bool = True
) -> list[Difference]:
    """List the differences from the expected calls that the metrics object to.

    The metrics are `scores`, or else those that failed the result, or else all. If none of them
    matches calls, the calls are compared exactly. `failed` is whether failed calls count.
    """
    result = as_scored(result)
    if result.ground_truth is None or result.trace.tool_calls is None:
        return []
    behind_misses = [score for name in result.missed for score in result.covered_by(name)]
    for some in (scores, behind_misses, result.scores.values()):
        if matching := [each for each in some if _matches_calls(each)]:
            found = _merged([list(_objections(result, each)) for each in matching])
            return [each for each in found if failed or each.call.error is None]
    expected = result.ground_truth.all_expected_calls
    actual = [call for call in result.trace.tool_calls if failed or call.error is None]
    return [] if expected is None else diff_calls(expected, actual)


def _matches_calls(score: MetricScore) -> bool:
    if score.score is None:
        return score.trace_lacks_data and score.dimension == "tool_calling"
    return score.metric_name in (_SELECTION, _SEQUENCE) or _record(score) is not None


def _objections(result: EvaluationResult, score: MetricScore) -> Iterator[Difference]:
    if score.score == 1 or (truth := result.ground_truth) is None:
        return
    parts: dict[int | None, tuple[list[ToolCall] | None, list[ToolCall] | None]]
    parts = {None: (truth.all_expected_calls, result.trace.tool_calls)}
    if truth.expected_tool_calls is None and "per_turn" in score.metadata:
        turns = enumerate(zip(truth.turns, result.trace.turns, strict=False))
        parts = {at: (own.expected_tool_calls, turn.tool_calls) for at, (own, turn) in turns}
    if (entries := _record(score)) is not None:
        for entry in entries:
            expected, actual = parts.get(entry.get("turn"), (None, None))
            yield from _restored(entry, expected or [], actual or [])
        return
    for expected, actual in parts.values():
        if expected is not None and actual is not None:
            yield from _without_record(score, expected, actual)


def _restored(
    entry: dict[str, Any], expected: list[ToolCall], actual: list[ToolCall]
) -> Iterator[Difference]:
    row, column = entry.get("expected"), entry.get("actual")
    wanted = expected[row] if isinstance(row, int) and 0 <= row < len(expected) else None
    made = actual[column] if isinstance(column, int) and 0 <= column < len(actual) else None
    changes = changed_arguments(wanted, made, Matching()) if wanted and made else []
    paths = set(entry.get("paths", ()))
    # A tuple or an object is stored as a list or a dict, whose difference lies further in.
    kept = [
        change
        for change in changes
        if any(change[0][: end.start()] in paths for end in _STEP_END.finditer(change[0]))
    ]
    if call := made or wanted:
        yield Difference(entry["kind"], call, kept, row, column)


def _without_record(
    score: MetricScore, expected: list[ToolCall], actual: list[ToolCall]
) -> list[Difference]:
    found = diff_calls(expected, actual, ordered=False)
    if score.trace_lacks_data:
        return [each for each in found if each.kind == "changed" and each.call.lacks_arguments]
    found = [each for each in found if each.kind != "changed"]
    if score.metric_name == _SEQUENCE:
        absent = {each.expected for each in found}
        made = [call for row, call in enumerate(expected) if row not in absent]
        kept = in_order([call.name for call in made], [call.name for call in actual])
        found += [Difference("misplaced", call) for at, call in enumerate(made) if at not in kept]
    return found


def _merged(found: list[list[Difference]]) -> list[Difference]:
    """For each kind of difference and each tool, take the metric that objects to the most."""
    most: dict[tuple[str, str], list[tuple[int, Difference]]] = defaultdict(list)
    for differences in found:
        groups = defaultdict(list)
        for at, each in enumerate(differences):
            groups[each.kind, each.call.name].append((at, each))
        for key, group in groups.items():
            most[key] = max(most[key], group, key=lambda g: sum(1 + len(d.changes) for _, d in g))
    chosen = [item for group in most.values() for item in group]
    chosen.sort(key=lambda item: (_KINDS.index(item[1].kind), item[0]))
    return [each for _, each in chosen]
