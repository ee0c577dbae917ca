"""The reply that follows a pause, cut down to what happened after it."""

from itertools import takewhile

from pytest_uaef.adapters.pauses import DECLINED, OUTCOME, WAITING, noted, waiting_calls
from pytest_uaef.models import AgentTrace, Message, ToolCall

_SPENT = ("input_tokens", "output_tokens", "cost")


def after_pause(paused: AgentTrace, reply: AgentTrace) -> AgentTrace:
    """Both are whole replies. A call that waited goes to this turn, in which it ran."""
    waited = waiting_calls(paused)
    old, spoken = _spoken(paused)[:-1], _spoken(reply)
    pairs = list(takewhile(lambda pair: _is_same(*pair), zip(old, spoken, strict=False)))
    if not pairs:
        return _with_their_calls(reply, waited)
    repeated = spoken[: len(pairs)]
    if any(message.role == "user" for message in spoken[len(pairs) :]):
        return reply  # The agent took the answer for a new input.
    done = paused.tool_calls or []
    ran = [call for then, now in pairs for call in _new_calls(then, now)]
    end = next(at for at, message in enumerate(reply.messages) if message is repeated[-1]) + 1
    new_ids = {call.id for call in ran}
    settled = {call.id for call in done} - new_ids
    rest = reply.messages[end:]
    replied = next((at for at, m in enumerate(rest) if m.role != "tool"), len(rest))
    results = [m for m in rest[:replied] if m.tool_call_id not in settled]
    ids = {call.id for call in waited}
    notes = {
        key: rows
        for key in (WAITING, DECLINED)
        if (rows := [r for m in repeated for r in m.metadata.get(key, ()) if r.get("id") in ids])
    }
    messages = [*_made(ran, notes), *results, *rest[replied:]]
    calls = [call for message in messages for call in message.tool_calls]
    update = {name: _growth(getattr(paused, name), getattr(reply, name)) for name in _SPENT}
    if len(pairs) < len(old):  # An inner agent's messages are gone, and their usage with them.
        update = dict.fromkeys(_SPENT)
    handoffs = reply.handoffs and reply.handoffs[len(paused.handoffs or ()) :]
    fields = {"messages": messages, "tool_calls": calls, "handoffs": handoffs, "turn_usage": None}
    return reply.model_copy(update=update | fields)


def _spoken(trace: AgentTrace) -> list[Message]:
    return [message for message in trace.messages if message.role in ("user", "assistant")]


def _is_same(then: Message, now: Message) -> bool:
    return (then.role, then.content, _ids(then)) == (now.role, now.content, _ids(now))


def _ids(message: Message) -> set[str | None]:
    """Those of its calls, whether they have run or not."""
    rows = (row for key in (WAITING, DECLINED) for row in message.metadata.get(key, ()))
    return {*(call.id for call in message.tool_calls), *(row.get("id") for row in rows)}


def _new_calls(then: Message, now: Message) -> list[ToolCall]:
    before = [(call.id, call.name) for call in then.tool_calls]
    return [call for call in now.tool_calls if (call.id, call.name) not in before]


def _made(calls: list[ToolCall], notes: dict[str, list[object]]) -> list[Message]:
    agent = calls[0].agent if calls else None
    message = Message(role="assistant", tool_calls=calls, metadata=notes, agent=agent)
    return [message] if calls or notes else []


def _growth(then: float | None, now: float | None) -> float | None:
    return None if then is None or now is None or now < then else now - then


def _with_their_calls(reply: AgentTrace, waited: list[ToolCall]) -> AgentTrace:
    """A reply that repeats nothing holds the results of the calls that waited, not the calls."""
    messages, ran, declined = list(reply.messages), [], []
    for call in waited:
        result = next((m for m in messages if m.role == "tool" and m.tool_call_id == call.id), None)
        if result is None or (outcome := result.metadata.get(OUTCOME)) is None:
            continue
        if outcome == "declined":
            declined.append(noted(call))
            messages.remove(result)
        else:
            field = "error" if outcome == "failed" else "result"
            ran.append(call.model_copy(update={field: result.content}))
    if not (made := _made(ran, {DECLINED: declined} if declined else {})):
        return reply
    at = next((i for i, m in enumerate(messages) if m.role not in ("system", "user")), 0)
    messages[at:at] = made
    calls = ran + (reply.tool_calls or [])
    return reply.model_copy(update={"messages": messages, "tool_calls": calls})
