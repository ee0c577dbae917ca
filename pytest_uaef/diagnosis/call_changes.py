"""What the agent does wrong in a case, or differently from the baseline."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from pytest_uaef.diagnosis.causes import Cause
from pytest_uaef.metrics.ignored_tools import kept_calls
from pytest_uaef.metrics.matching.arguments import Matching, fits_any
from pytest_uaef.metrics.matching.calls import Difference, diff_calls, format_call
from pytest_uaef.metrics.matching.index import CallIndex
from pytest_uaef.metrics.matching.recorded import differences_of
from pytest_uaef.models import Comparison, EvaluationResult, ToolCall, readable_json, to_plain
from pytest_uaef.models.comparison import FallenCase
from pytest_uaef.models.plain import needs_marks
from pytest_uaef.privacy import PLACEHOLDER

# The evaluations of one trial.
Results = list[EvaluationResult]


def changes_in(
    comparison: Comparison, case: FallenCase, read: tuple[Results, Results] | None = None
) -> list[str]:
    """The likeliest cause first, and never nothing. It reads two trials, unless they are `read`."""
    before, after = read or (
        comparison.baseline.results_of(case.best_before),
        comparison.current.results_of(case.worst_now),
    )
    scores = [
        result.scores[case.metric_name] for result in after if case.metric_name in result.scores
    ]
    worst = min(scores, key=lambda each: 2 if each.score is None else each.score, default=None)
    reason = worst.reasoning if worst else ""
    scored = [reason] if reason else []
    calls, replies = _call_changes(before, after), _reply_changes(before, after)
    if worst and worst.trace_lacks_data and any(r.trace.tool_calls is None for r in after):
        return replies + scored  # What it called is unknown.
    if comparison.current.metrics[case.metric_name].budget:
        return scored + calls + replies or ["takes more"]
    return calls + replies + scored or ["makes the same calls and gives the same answer"]


def _unnumbered(value: Any) -> Any:
    """Placeholders are numbered for each result, so across results the numbers mean nothing."""
    if isinstance(value, str):
        return PLACEHOLDER.sub(r"[\1]", value)
    if isinstance(value, dict):
        return {_unnumbered(key): _unnumbered(item) for key, item in value.items()}
    return [_unnumbered(item) for item in value] if isinstance(value, list) else value


def _ignored(*trials: Results) -> list[str]:
    """A tool that either run ignored is no cause, or a change of the setting would seem one."""
    return list({glob for results in trials for result in results for glob in result.ignore_tools})


def _calls(results: Results, ignored: Sequence[str]) -> list[ToolCall]:
    return _comparable([c for r in results for c in kept_calls(r.trace.tool_calls, ignored)])


def _comparable(calls: Sequence[ToolCall] | None) -> list[ToolCall]:
    return [
        call.model_copy(update={"arguments": _unnumbered(to_plain(call.arguments))})
        if needs_marks(call.arguments) or PLACEHOLDER.search(readable_json(call.arguments))
        else call
        for call in calls or ()
    ]


def _call_changes(before: Results, after: Results) -> list[str]:
    ignored = _ignored(before, after)
    old, new = _calls(before, ignored), _calls(after, ignored)
    truths = [t for r in after if r.ground_truth for t in r.ground_truth.parts]
    expected = [call for truth in truths for call in _comparable(truth.expected_tool_calls)]
    old_good, new_good = ([call for call in side if call.error is None] for side in (old, new))
    had, has = (CallIndex(side, Matching(subset=True)).matching for side in (old_good, new_good))
    lost = {wanted.name for wanted in expected if had(wanted).bit_count() > has(wanted).bit_count()}
    old_names, new_names = ({call.name for call in side} for side in (old_good, new_good))
    failed_before = {call.name for call in old if call.error is not None}

    def rank(name: str) -> tuple[bool, bool]:
        # A noisy agent differs in many harmless look-ups. An expected call that it used to get
        # right tells most, and then a tool that only one of the two runs used.
        return name not in lost, (name in old_names) == (name in new_names)

    ranked = [
        (rank(call.name), f"{format_call(call)} now fails: {call.error}")
        for call in new
        if call.error is not None and call.name not in failed_before
    ]
    ranked += [(rank(each.call.name), _worded(each)) for each in diff_calls(old_good, new_good)]
    return [change for _, change in sorted(ranked, key=lambda item: item[0])]


def _worded(difference: Difference) -> str:
    if _is_unrecorded(difference):
        return Cause("unrecorded", difference.call.name).worded(compared=True)
    text = difference.describe(instead_of="was")
    if difference.kind == "changed":
        return f"now calls {text}"
    return Cause(difference.kind, text).worded(compared=True)


def _is_unrecorded(difference: Difference) -> bool:
    call = difference.call
    return difference.kind == "changed" and call.lacks_arguments


def _reply_changes(before: Results, after: Results) -> list[str]:
    for old_result, new_result in zip(before, after, strict=False):
        old, new = (_unnumbered(r.trace.final_answer or "") for r in (old_result, new_result))
        if old != new:
            # Start near the first difference, which may be far into a long answer.
            differing = (i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
            start = max(next(differing, min(len(old), len(new))) - 30, 0)
            old, new = (("..." if start else "") + text[start : start + 70] for text in (old, new))
            return [f'now answers "{new}", was "{old}"']
    return []


def first_difference(before: Results, after: Results) -> tuple[int, int] | None:
    """How many calls each trial makes before the two part, or None if they never do."""
    ignored = _ignored(before, after)
    old, new = (
        [(c.name, c.arguments, c.raw_arguments, c.error is None) for c in _calls(side, ignored)]
        for side in (before, after)
    )
    shared = next((i for i, (a, b) in enumerate(zip_longest(old, new)) if a != b), None)
    if shared is None:
        return None

    def place(results: Results) -> int:
        names = [call.name for result in results for call in result.trace.tool_calls or ()]
        kept = [at for at, name in enumerate(names) if not fits_any(name, ignored)]
        return [*kept, len(names)][shared]

    return place(before), place(after)


def faults(results: Results, ignored: Sequence[str] = ()) -> Counter[Cause]:
    """The calls that failed, and those that the metrics hold against the ground truth."""
    found: Counter[Cause] = Counter()
    for result in results:
        if result.ground_truth:
            found += _faults(result.trace.tool_calls or [], differences_of(result, failed=False))
    ignored = ignored or _ignored(results)
    return Counter({c: count for c, count in found.items() if not fits_any(c.subject, ignored)})


def _faults(actual: list[ToolCall], differences: list[Difference]) -> Counter[Cause]:
    failed = Counter(call.name for call in actual if call.error is not None)
    found = Counter({Cause("failed", name): count for name, count in failed.items()})
    for each in differences:
        name = each.call.name
        if each.kind == "changed" and each.call.arguments is None:
            found[Cause("unrecorded" if _is_unrecorded(each) else "malformed", name)] += 1
        elif each.kind == "changed":
            paths = {re.sub(r"\[\d+\]", "[]", path) for path, _, _ in each.changes}
            found.update(Cause("changed", name, path) for path in paths)
        elif not (each.kind == "missing" and name in failed):
            found[Cause(each.kind, name)] += 1
    return found


def fault_shifts(before: list[Results], after: list[Results]) -> tuple[set[Cause], set[Cause]]:
    """The faults that a case gained between two runs, and those that it lost.

    Swapping the runs swaps the two sets, so an agent's noise adds to both alike.
    """
    ignored = _ignored(*before, *after)
    old, new = ([faults(results, ignored) for results in side] for side in (before, after))
    return _more(new, old), _more(old, new)


def shifts(before: list[Results], after: list[Results]) -> tuple[set[Cause], set[Cause]]:
    """The same, but where the ground truth tells nothing, each run is held to the other's calls."""
    found = fault_shifts(before, after)
    return found if any(found) else (_departures(before, after), _departures(after, before))


def _departures(model: list[Results], other: list[Results]) -> set[Cause]:
    if any(r.trace.tool_calls is None for results in model + other for r in results):
        return set()
    ignored = _ignored(*model, *other)
    expected = [call for call in _calls(model[0], ignored) if call.error is None]

    def departures(results: Results) -> Counter[Cause]:
        calls = _calls(results, ignored)
        return _faults(calls, diff_calls(expected, [c for c in calls if c.error is None]))

    own, others = (list(map(departures, side)) for side in (model, other))
    return _more(others, own)


def _more(trials: list[Counter[Cause]], than: list[Counter[Cause]]) -> set[Cause]:
    """What a trial has more often, on average."""
    these, those = (sum(side, Counter[Cause]()) for side in (trials, than))
    return {c for c, count in these.items() if count * len(than) > those[c] * len(trials)}
