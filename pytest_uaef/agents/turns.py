"""Joining an agent's replies into one trace, with nothing counted twice."""

from itertools import pairwise
from typing import Any

from pytest_uaef.adapters.pauses import is_paused
from pytest_uaef.agents.resuming import after_pause
from pytest_uaef.errors import TraceError
from pytest_uaef.models import AgentTrace, Message, Usage
from pytest_uaef.models.trace import SIMULATED, total_of

_SPENT = ("input_tokens", "output_tokens", "cost")
_DESCRIPTION = ("tools", "framework", "model", "trace_id", "session_id", "timestamp")


class Dialogue:
    """Each reply may hold its own turn, or repeat any number of earlier ones."""

    def __init__(self) -> None:
        self.error: str | None = None
        self._inputs: list[str] = []
        self._turns: list[AgentTrace] = []
        # The turns that repeated the history and gave one figure of usage for all of it.
        self._undivided: list[int] = []
        self._recorded: AgentTrace | None = None
        self._paused: AgentTrace | None = None

    @property
    def history(self) -> list[dict[str, str]]:
        return [
            {"role": role, "content": content or ""}
            for text, turn in zip(self._inputs, self._turns, strict=True)
            for role, content in (("user", text), ("assistant", turn.final_answer))
        ]

    @property
    def lacks_calls(self) -> bool:
        return any(turn.tool_calls is None for turn in self._turns)

    def add(self, text: str, reply: AgentTrace) -> None:
        paused, self._paused = self._paused, reply if is_paused(reply) else None
        if paused:
            reply = after_pause(paused, reply)
        parts = reply.turns
        if start := self._first_new(parts, text):
            if len(reply.turn_usage or ()) != len(parts):
                self._undivided.append(len(self._turns))
            reply = self._rest_of(reply, parts, start)
        asked = reply.with_question(text).messages
        messages = [m for m in asked if not (self._turns and m.role == "system")]
        self._inputs.append(text)
        self._turns.append(reply.model_copy(update={"messages": messages, "turn_usage": None}))
        self.error = reply.error

    def _first_new(self, parts: list[AgentTrace], text: str) -> int:
        """Where this turn starts. What precedes it is history, or examples in the prompt."""
        if len(parts) == 1:
            return 0
        openings = list(map(_opening, parts))
        if same := [index for index, opening in enumerate(openings) if opening == text]:
            start = same[min(self._inputs.count(text), len(same) - 1)]
        else:  # The agent words the input in its own way.
            seen = {m.content for turn in self._turns for m in turn.messages if m.role == "user"}
            new = (i for i, each in enumerate(openings) if each not in seen.union(self._inputs))
            start = next(new, len(parts) - 1)
        replied = any(m.role == "assistant" for part in parts[:start] for m in part.messages)
        return start if replied else 0

    def _rest_of(self, reply: AgentTrace, parts: list[AgentTrace], start: int) -> AgentTrace:
        own = parts[start:]
        prompts = [m for m in parts[0].messages if m.role == "system"]
        update = {"messages": prompts + total_of(own, "messages")}
        if len(reply.turn_usage or ()) == len(parts):
            update |= {name: total_of(own, name) for name in _SPENT}
        # Calls that no message holds, and handoffs, are lists that grow with the history.
        calls = total_of(own, "tool_calls")
        update["tool_calls"] = self._beyond_earlier(reply, "tool_calls") if calls is None else calls
        update["handoffs"] = self._beyond_earlier(reply, "handoffs")
        return reply.model_copy(update=update)

    def _beyond_earlier(self, reply: AgentTrace, name: str) -> Any:
        items = getattr(reply, name)
        earlier = [item for turn in self._turns for item in getattr(turn, name) or ()]
        return items[len(earlier) :] if items and items[: len(earlier)] == earlier else items

    def fill_from(self, recorded: AgentTrace) -> None:
        """Take the work from the host's record. The timing stays ours."""
        parts = [recorded] if len(self._turns) == 1 else recorded.turns
        if len(parts) < len(self._turns) and _opening(recorded) is not None:
            raise TraceError(f"They show only {len(parts)} of the {len(self._turns)} turns.")
        self._recorded = recorded
        if len(parts) != len(self._turns) or any(part.tool_calls is None for part in parts):
            return
        replies, inputs = self._turns, self._inputs
        self._turns, self._inputs, self._undivided, self._paused = [], [], [], None
        for text, reply, part in zip(inputs, replies, parts, strict=True):
            # A stream of bare text runs the remarks between calls into the answer.
            said, logged = (reply.final_answer or "").strip(), (part.final_answer or "").strip()
            answer = part.final_answer if logged and said.endswith(logged) else reply.final_answer
            messages = list(part.messages)
            if not logged:
                messages.append(Message(role="assistant", content=answer or ""))
            update = {"final_answer": answer, "latency": reply.latency, "messages": messages}
            self.add(text, part.model_copy(update=update | {"metadata": reply.metadata}))

    def mark_simulated(self, scripted: int) -> None:
        """Mark the user's message in each turn after the case's own."""
        for turn in self._turns[scripted:]:
            at, asked = next((i, m) for i, m in enumerate(turn.messages) if m.role == "user")
            marked = asked.metadata | {SIMULATED: True}
            turn.messages[at] = asked.model_copy(update={"metadata": marked})

    def trace(self) -> AgentTrace:
        turns = list(map(_with_calls_placed, self._turns)) if self._turns[1:] else self._turns
        if self._undivided and self._undivided == list(range(1, len(turns))):
            turns = _without_running_totals(turns)
        update = {name: total_of(turns, name) for name in ("messages", *Usage.model_fields)}
        # A turn that failed before it showed anything must not hide the calls made before it.
        shown = turns[:-1] if self.error and turns[-1].tool_calls is None else turns
        update["tool_calls"] = total_of(shown, "tool_calls")
        handoffs = [turn for turn in turns if turn.handoffs is not None]
        update["handoffs"] = total_of(handoffs, "handoffs")
        sources = [*turns, *filter(None, [self._recorded])]
        for name in _DESCRIPTION:
            update[name] = next(filter(None, (getattr(each, name) for each in sources)), None)
        for name in ("tool_calls", "handoffs", *_SPENT) if self._recorded else ():
            update[name] = getattr(self._recorded, name) if update[name] is None else update[name]
        if len(turns) > 1:
            names = set(Usage.model_fields)
            update["turn_usage"] = [Usage(**turn.model_dump(include=names)) for turn in turns]
        update["metadata"] = {key: value for turn in turns for key, value in turn.metadata.items()}
        return turns[-1].model_copy(update=update | {"error": self.error})


def _opening(turn: AgentTrace) -> str | None:
    return next((message.content for message in turn.messages if message.role == "user"), None)


def _with_calls_placed(turn: AgentTrace) -> AgentTrace:
    """In a conversation, only the message that holds a call says which turn made it."""
    if not turn.tool_calls or any(message.tool_calls for message in turn.messages):
        return turn
    messages = list(turn.messages)
    at = len(messages) - (messages[-1].role == "assistant")
    messages.insert(at, Message(role="assistant", tool_calls=turn.tool_calls))
    return turn.model_copy(update={"messages": messages})


def _without_running_totals(turns: list[AgentTrace]) -> list[AgentTrace]:
    """Usage that comes with the whole history may be the conversation's so far, or the turn's.

    It is a running total if it always grows, and by enough: each model call reads the history, so
    it takes at least as many input tokens as the calls of the turn before did.
    """
    own = [turns[0]]
    for before, turn in pairwise(turns):
        pairs = {name: (getattr(before, name), getattr(turn, name)) for name in _SPENT}
        grown = {name: now - then for name, (then, now) in pairs.items() if then and now}
        own.append(turn.model_copy(update=grown))
        if any(amount <= 0 for amount in grown.values()):
            return turns
    per_call = [
        (turn.input_tokens or 0) / max(sum(m.role == "assistant" for m in turn.messages), 1)
        for turn in own
    ]
    return own if per_call == sorted(per_call) else turns
