"""One run of an agent, whatever framework made it. Unknown is None, never empty or zero."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AliasChoices, Field, model_validator

from pytest_uaef.models.base import Model

Count = Annotated[int, Field(ge=0)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]

# Keys of `metadata`: a message's, if a simulated user wrote it, and the trace's, for how it ended.
SIMULATED, SIMULATION_END = "simulated", "simulation_end"

_ARGUMENT_KEYS = ("arguments", "args", "kwargs", "parameters")


class ToolCall(Model):
    """A call that the agent made, or one that it is expected to make.

    `arguments` is None when they are unknown or, in an expectation, unchecked. JSON text is
    parsed; text that is no JSON object is kept in `raw_arguments`.
    """

    name: str = Field(min_length=1, validation_alias=AliasChoices("name", "tool_name"))
    arguments: dict[str, Any] | None = Field(None, validation_alias=AliasChoices(*_ARGUMENT_KEYS))
    raw_arguments: str | None = None
    result: Any = None
    error: str | None = None
    id: str | None = None
    agent: str | None = None
    timestamp: datetime | None = None
    execution_time: Amount | None = None

    @model_validator(mode="before")
    @classmethod
    def _read_short_forms(cls, data: Any) -> Any:
        if isinstance(data, str):
            return {"name": data}
        if isinstance(data, dict):
            for key in _ARGUMENT_KEYS:
                if isinstance(text := data.get(key), str):
                    parsed = _json_object(text)
                    return data | {key: parsed, "raw_arguments": text if parsed is None else None}
        return data

    @property
    def lacks_arguments(self) -> bool:
        """Whether the source does not show them, not even malformed."""
        return self.arguments is None and self.raw_arguments is None


def _json_object(text: str) -> dict[str, Any] | None:
    try:
        parsed = json.loads(text) if text.strip() else {}
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None


class Message(Model):
    role: Literal["system", "user", "assistant", "tool"]
    content: str = ""
    tool_calls: list[ToolCall] = Field(default_factory=list)
    tool_call_id: str | None = None
    agent: str | None = None
    reasoning: str | None = None
    timestamp: datetime | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)


class Handoff(Model):
    from_agent: str | None = None
    to_agent: str
    message: str | None = None


class ToolSchema(Model):
    """A tool that the agent was offered. `parameters` is its JSON Schema."""

    name: str
    description: str | None = None
    parameters: dict[str, Any] | None = None


class Usage(Model):
    """What some work took: `latency` in seconds, `cost` in US dollars."""

    input_tokens: Count | None = None
    output_tokens: Count | None = None
    latency: Amount | None = None
    cost: Amount | None = None


class AgentTrace(Usage):
    """A single, multi-turn or multi-agent run.

    Left out, `tool_calls` and `final_answer` are read from the messages. `tool_calls=[]` says
    that the agent called nothing, and None that the source does not tell. `final_state` is a
    snapshot of what the agent works on, such as a database, taken after its last turn.
    """

    messages: list[Message] = Field(default_factory=list)
    tool_calls: list[ToolCall] | None = None
    final_answer: str | None = None
    final_state: dict[str, Any] | None = None
    handoffs: list[Handoff] | None = None
    error: str | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    tools: list[ToolSchema] | None = None
    turn_usage: list[Usage] | None = None
    framework: str | None = None
    model: str | None = None
    trace_id: str | None = None
    session_id: str | None = None
    timestamp: datetime | None = None

    @model_validator(mode="after")
    def _derive_from_messages(self) -> Self:
        if self.tool_calls is None:
            self.tool_calls = _calls_in(self.messages) or None
        if self.final_answer is None:
            replies = (m for m in reversed(self.messages) if m.role == "assistant")
            last = next(replies, None)
            if last is not None and not last.tool_calls:
                self.final_answer = last.content
        return self

    def with_question(self, question: str) -> Self:
        """The trace as the reply to a question, unless it has a user's message already."""
        messages = list(self.messages)
        if any(message.role == "user" for message in messages):
            return self
        if not messages and self.final_answer is not None:
            messages.append(Message(role="assistant", content=self.final_answer))
        at = next((i for i, m in enumerate(messages) if m.role != "system"), len(messages))
        messages.insert(at, Message(role="user", content=question))
        return self.model_copy(update={"messages": messages})

    @property
    def turn_count(self) -> int:
        """A turn starts at a user message."""
        return sum(message.role == "user" for message in self.messages)

    def shows_whole(self, turns: int) -> bool:
        """Whether so many turns have an answer, and every call its arguments.

        Spans and their content arrive apart, and a pause between them looks like the end.
        """
        answered = sum(turn.final_answer is not None for turn in self.turns)
        return answered >= turns and not any(c.lacks_arguments for c in self.tool_calls or ())

    @property
    def turns(self) -> list["AgentTrace"]:
        """The trace cut before each user message. A preamble stays with the first turn."""
        starts = [i for i, message in enumerate(self.messages) if message.role == "user"][1:]
        if not starts:
            return [self]
        bounds = zip([0, *starts], [*starts, len(self.messages)], strict=True)
        parts = [self.messages[start:end] for start, end in bounds]
        # Calls that no message holds cannot be given to a turn.
        placed = self.tool_calls is not None and len(self.tool_calls) == len(
            _calls_in(self.messages)
        )
        usage = self.turn_usage or []
        if len(usage) != len(parts):
            usage = [Usage()] * len(parts)
        return [
            AgentTrace(
                messages=part,
                tool_calls=_calls_in(part) if placed else None,
                tools=self.tools,
                metadata=self.metadata,
                **dict(used),
            )
            for part, used in zip(parts, usage, strict=True)
        ]


def total_of(turns: Sequence[AgentTrace], name: str) -> Any:
    """Numbers are added and lists joined. If a part is unknown, so is the whole."""
    values = [getattr(turn, name) for turn in turns]
    return None if not values or None in values else sum(values[1:], values[0])


def _calls_in(messages: list[Message]) -> list[ToolCall]:
    return [call for message in messages for call in message.tool_calls]
