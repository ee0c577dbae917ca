"""Tells the built-in formats apart. They nest, so a reader may come back here for what it holds."""

from collections.abc import Callable
from typing import Any, NamedTuple

from pydantic import ValidationError

from pytest_uaef.adapters import (
    bedrock,
    langgraph,
    series,
    spans,
    strands,
    strands_streams,
    streams,
)
from pytest_uaef.adapters.blocks import Entry
from pytest_uaef.adapters.bodies import read_body
from pytest_uaef.adapters.builder import TraceBuilder, several_conversations
from pytest_uaef.adapters.envelope import is_envelope, read_envelope
from pytest_uaef.adapters.messages import (
    framework_of,
    is_history,
    is_message,
    read_message,
    read_messages,
)
from pytest_uaef.adapters.values import Data, Stream, as_dict, describe, dig
from pytest_uaef.errors import TraceError
from pytest_uaef.models import AgentTrace, to_plain

HINT = (
    "Pass the agent's messages, result or spans; or pass adapter= a JSONPath mapping, or a "
    "function that returns an AgentTrace. A file is read by load_trace()."
)
_OWN_FIELDS = frozenset(AgentTrace.model_fields)


class Format(NamedTuple):
    name: str
    matches: Callable[[Any], bool]
    read: Callable[[TraceBuilder, Any], None]


def _is_messages(data: Any) -> bool:
    if not is_history(data) or langgraph.is_stream(data[:1]) or langgraph.is_one_chunk(data):
        return False
    return not isinstance(data, Stream) or all(map(is_message, data))


def _read_history(transcript: TraceBuilder, rows: list[Any]) -> None:
    since = len(transcript.timeline)
    entries = read_messages(rows)
    framework = framework_of(rows)
    transcript.note(framework=framework)
    transcript.extend(entries)
    # Replies with nothing between them may each be the last of a run that made calls.
    roles = {entry.role for entry in entries}
    transcript.tells_calls |= "assistant" in roles and not roles.isdisjoint(("user", "tool"))
    if framework == "pydantic_ai":
        transcript.instruct(dig(rows[0], "instructions"))
        transcript.time_turns(since)


def _read_lone_message(transcript: TraceBuilder, row: Data) -> None:
    transcript.note(framework=framework_of([row]))
    is_strands = dig(row, "metadata", "usage") is not None
    transcript.extend(strands.last_reply(row) if is_strands else read_message(row))


def _is_spans(data: Any) -> bool:
    # UAEF's wrappers hold records beside an answer of their own.
    wrapped = not as_dict(data).keys().isdisjoint(("final_response", "user_input"))
    return isinstance(data, spans.Session) or (not wrapped and spans.is_spans(data))


def _read_spans(transcript: TraceBuilder, data: Any) -> None:
    spans.read_session(transcript, data if isinstance(data, spans.Session) else _only(data))


def _read_series(transcript: TraceBuilder, data: list[Any]) -> None:
    records = _only(data)
    if series.are_states(records):
        langgraph.read_stream(transcript, records)
        return
    for record in series.without_repeats(records):
        read_into(transcript, record)


def _is_event_list(data: Any) -> bool:
    return isinstance(data, list) and dig((data or [None])[-1], "event_kind") == "agent_run_result"


def _is_series(data: Any) -> bool:
    if not isinstance(data, list) or not data:
        return False
    return all(isinstance(item, list | dict) and _is_whole(item) for item in data)


def _is_whole(item: Any) -> bool:
    """Whether this is a run or a turn in itself, and not a piece of a stream."""
    if isinstance(item, list):
        return bool(item) and (all(map(is_message, item)) or bedrock.is_stream(item))
    return strands.is_result(item) or (is_envelope(item) and not is_message(item))


RECORDS = Format("a list of records", lambda d: _is_series(d) and not _is_updates(d), _read_series)
_FORMATS = [
    Format("text", lambda data: type(data) is str, lambda t, text: t.add(Entry("assistant", text))),
    Format("a body", lambda data: type(data) is bytes, lambda t, b: read_into(t, read_body(b))),
    Format("messages", _is_messages, _read_history),
    Format("a Strands result", strands.is_result, strands.read_result),
    Format("spans", _is_spans, _read_spans),
    Format("a message", lambda data: type(data) is dict and is_message(data), _read_lone_message),
    Format("a Bedrock Agents stream", bedrock.is_stream, bedrock.read_stream),
    Format("a Strands stream", strands_streams.is_stream, strands_streams.read_stream),
    Format("a model's stream", streams.is_model_stream, streams.read_model_stream),
    Format("a Pydantic AI stream", _is_event_list, lambda t, d: read_into(t, d[-1]["result"])),
    Format("a record", is_envelope, lambda t, data: read_envelope(t, data, read_into, _knows)),
    Format("a text stream", streams.is_text_stream, streams.read_text_stream),
    RECORDS,
    Format("a LangGraph stream", langgraph.is_stream, langgraph.read_stream),
]


def _is_updates(records: list[Any]) -> bool:
    """A node may bear a name such as `response`, which makes its update look like a record."""
    return any(len(record) == 1 and langgraph.is_stream(as_dict(record)) for record in records)


def format_of(data: Any) -> Format | None:
    return next((each for each in _FORMATS if each.matches(data)), None)


def _knows(data: Any) -> bool:
    return format_of(data) is not None


def unknown_shape(data: Any) -> TraceError:
    return TraceError(f"No adapter reads {describe(data)}. {HINT}")


def read_into(transcript: TraceBuilder, data: Any) -> None:
    if (found := format_of(data)) is None:
        raise unknown_shape(data)
    found.read(transcript, data)


def is_export(data: Any) -> bool:
    """Whether the data is spans or their logs, of which another file may hold more."""
    return (found := format_of(data)) is not None and found.read is _read_spans


def conversations(data: Any) -> list[Any]:
    """The data in parts, one for each conversation that it holds."""
    found = format_of(data)
    if found and found.read is _read_spans:
        return list(spans.sessions(data))
    return series.group(data) if found and found.read is _read_series else [data]


def _only(data: Any) -> Any:
    found = conversations(data)
    if len(found) > 1:
        raise several_conversations(len(found))
    return found[0]


def read_trace(data: Any) -> AgentTrace:
    """Plain data of any built-in format as a trace, which is never an empty one."""
    if isinstance(data, list) and len(data) == 1 and _is_own(data[0]):
        data = data[0]
    trace = _read_own(data) if _is_own(data) else None
    if trace is None:
        transcript = TraceBuilder()
        read_into(transcript, data)
        trace = transcript.finish()
        if not (trace.messages or trace.error or trace.tool_calls or _is_measured(trace, data)):
            raise TraceError(f"Found no message and no tool call in {describe(data)}. {HINT}")
    return trace


def _is_measured(trace: AgentTrace, data: Any) -> bool:
    """Spans that were recorded without their content still tell what a run took."""
    return trace.input_tokens is not None and _is_spans(data)


def _is_own(data: Any) -> bool:
    if not (isinstance(data, dict) and data and data.keys() <= _OWN_FIELDS):
        return False
    # Our JSON states the calls or the answer as soon as it has a reply. A bare history does not.
    if "tool_calls" in data or "final_answer" in data:
        return True
    roles = [dig(row, "role") for row in data.get("messages") or []]
    return all(role in ("system", "user", "tool") for role in roles)


def _read_own(data: Data) -> AgentTrace | None:
    """Our trace JSON or UAEF's, exactly as it is. None if its parts are in another dialect."""
    fields = _without_none(to_plain(data))
    if isinstance(fields.get("messages"), list):
        fields["messages"] = [_without_none(row) for row in fields["messages"]]
    try:
        trace = AgentTrace.model_validate(fields)
    except ValidationError:
        if _knows(data):
            return None
        raise
    held = [call for message in trace.messages for call in message.tool_calls]
    if held and held == trace.tool_calls:
        trace.tool_calls = held
    labels = {"framework", "model", "trace_id", "session_id", "timestamp", "tools"}
    return trace if to_plain(trace).keys() - labels else None


def _without_none(row: Any) -> Any:
    return {k: v for k, v in row.items() if v is not None} if isinstance(row, dict) else row
