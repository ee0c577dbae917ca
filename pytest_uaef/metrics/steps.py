"""A trace as one sequence of what was said, called and returned."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from pytest_uaef.metrics.matching.calls import format_call
from pytest_uaef.models import AgentTrace, Message, ToolCall, as_text, to_plain
from pytest_uaef.models.trace import SIMULATED

Kind = Literal["system", "user", "assistant", "reasoning", "call", "result"]


class Step(NamedTuple):
    """A call's `text` is empty: read its `call`."""

    kind: Kind
    text: str = ""
    agent: str | None = None
    call: ToolCall | None = None
    is_simulated: bool = False

    @property
    def who(self) -> str | None:
        """What a report adds to the step's role."""
        return SIMULATED if self.is_simulated else self.agent


def steps_of(trace: AgentTrace) -> list[Step]:
    """Each thing once, whether the trace holds it in its messages or only beside them.

    Calls that no message holds come just before the last reply.
    """
    messages = _with_final_answer(trace)
    answered = Counter(m.tool_call_id for m in messages if m.role == "tool" and m.content)
    steps = [step for message in messages for step in _message_steps(message, answered)]
    loose = [step for call in loose_calls(trace) for step in _call_steps([call], None, answered)]
    at = len(steps) - 1 if steps and steps[-1].kind == "assistant" else len(steps)
    return [*steps[:at], *loose, *steps[at:]]


def loose_calls(trace: AgentTrace) -> list[ToolCall]:
    """The calls that no message holds, and so belong to no known turn."""
    held = Counter((call.id, call.name) for m in trace.messages for call in m.tool_calls)
    return [call for call in trace.tool_calls or () if not _take(held, (call.id, call.name))]


def turns_with_earlier(trace: AgentTrace) -> list[tuple[AgentTrace, AgentTrace | None]]:
    """Each turn, with a trace of all before it. Calls of no known turn count as earlier."""
    if trace.turn_count < 2:
        return [(trace, None)]
    whole = trace.model_copy(update={"messages": _with_final_answer(trace)})
    before = AgentTrace(tool_calls=loose_calls(trace))
    turns: list[tuple[AgentTrace, AgentTrace | None]] = []
    for turn in whole.turns:
        turns.append((turn, before))
        before = before.model_copy(update={"messages": [*before.messages, *turn.messages]})
    return turns


def escalates(call: ToolCall) -> bool:
    """Whether, by its name, the call hands the matter to a person."""
    return "escalat" in call.name.lower() or "human" in call.name.lower()


def render(steps: Iterable[Step]) -> str:
    """A transcript. Only a step starts at the margin, so no text can pose as another speaker.

    Ids and times are left out: they differ in every run, and would defeat the verdict cache.
    """
    return "\n".join("\n  ".join(_line(step).splitlines()) for step in steps)


def _line(step: Step) -> str:
    label = {"call": "tool call", "result": "tool result"}.get(step.kind, step.kind)
    speaker = f"[{label}: {step.agent}]" if step.agent else f"[{label}]"
    if step.call is None:
        return f"{speaker} {step.text or '(empty)'}"
    return f"{speaker} {format_call(step.call)}{'' if step.call.error is None else ' (failed)'}"


def _with_final_answer(trace: AgentTrace) -> list[Message]:
    answer = trace.final_answer
    replies = (m.content for m in reversed(trace.messages) if m.role == "assistant")
    if answer is None or any(answer.strip() == reply.strip() for reply in replies):
        return trace.messages
    return [*trace.messages, Message(role="assistant", content=answer)]


def _message_steps(message: Message, answered: Counter[Any]) -> Iterator[Step]:
    if message.role == "tool":
        if message.content:
            yield Step("result", message.content)
        return
    if message.reasoning:
        yield Step("reasoning", message.reasoning, message.agent)
    if message.content or not message.tool_calls:
        is_simulated = message.metadata.get(SIMULATED) is True
        yield Step(message.role, message.content, message.agent, None, is_simulated)
    yield from _call_steps(message.tool_calls, message.agent, answered)


def _call_steps(calls: Sequence[ToolCall], agent: str | None, answered: Counter[Any]) -> list[Step]:
    """The calls, and then those of their results that no tool message carries."""
    steps = [Step("call", "", call.agent or agent, call) for call in calls]
    for call in calls:
        outcome = call.error if call.result is None else call.result
        if not _take(answered, call.id) and outcome is not None:
            steps.append(Step("result", as_text(to_plain(outcome))))
    return steps


def _take(counts: Counter[Any], key: object) -> bool:
    counts[key] -= 1
    return counts[key] >= 0
