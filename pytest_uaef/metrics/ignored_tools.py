"""What is left of a run without the tools that the setting `ignore_tools` matches."""

from collections.abc import Iterable, Iterator, Sequence

from pytest_uaef.errors import ConfigError
from pytest_uaef.metrics.matching.arguments import fits_any
from pytest_uaef.models import AgentTrace, EvaluationResult, GroundTruth, Message, ToolCall


def checked_globs(globs: Iterable[str]) -> tuple[str, ...]:
    """The globs in one order, so that the same set gives the same fingerprint."""
    for glob in globs:
        if "*" in glob and not glob.strip("*?"):
            raise ConfigError(
                f"ignore_tools: {glob!r} matches every tool, so no tool metric could fail. "
                "Name the tools that change nothing, such as get_*."
            )
    return tuple(sorted(set(globs)))


def kept_calls(calls: Iterable[ToolCall] | None, globs: Sequence[str]) -> list[ToolCall]:
    return [call for call in calls or () if not fits_any(call.name, globs)]


def trace_without(trace: AgentTrace, globs: Sequence[str]) -> AgentTrace:
    """A copy without those calls and their results. Unknown calls stay unknown."""
    if not globs or not trace.tool_calls:
        return trace
    messages = list(_messages_without(trace.messages, globs))
    calls = kept_calls(trace.tool_calls, globs)
    return trace.model_copy(update={"messages": messages, "tool_calls": calls})


def _messages_without(messages: list[Message], globs: Sequence[str]) -> Iterator[Message]:
    # Some sources use an id again, so a result belongs to the last call that had its id.
    is_ignored: dict[str | None, bool] = {}
    for message in messages:
        is_ignored |= {call.id: fits_any(call.name, globs) for call in message.tool_calls}
        if message.tool_calls:
            calls = kept_calls(message.tool_calls, globs)
            if calls or message.content or message.reasoning:
                yield message.model_copy(update={"tool_calls": calls})
        elif not (message.role == "tool" and is_ignored.get(message.tool_call_id)):
            yield message


def truth_without(truth: GroundTruth | None, globs: Sequence[str]) -> GroundTruth | None:
    """A copy that expects none of those calls, in any turn."""
    if not globs or truth is None:
        return truth
    stated = truth.expected_tool_calls
    turns = [truth_without(turn, globs) for turn in truth.turns]
    calls = stated and kept_calls(stated, globs)
    return truth.model_copy(update={"expected_tool_calls": calls, "turns": turns})


def as_scored(result: EvaluationResult) -> EvaluationResult:
    """The result with the trace and the ground truth that its tool metrics saw."""
    if not (globs := result.ignore_tools):
        return result
    trace, truth = trace_without(result.trace, globs), truth_without(result.ground_truth, globs)
    return result.model_copy(update={"trace": trace, "ground_truth": truth})


def ignores_all_expected(truth: GroundTruth | None, globs: Sequence[str]) -> bool | None:
    """Whether the globs match every expected call. None if no call is expected."""
    calls = [c for part in truth.parts for c in part.expected_tool_calls or ()] if truth else []
    return not kept_calls(calls, globs) if calls else None
