"""Streams straight from a model's API or an SDK, and streams of plain text."""

import re
from itertools import groupby
from typing import Any

from pytest_uaef.adapters.blocks import is_item, read_blocks
from pytest_uaef.adapters.builder import TraceBuilder
from pytest_uaef.adapters.deltas import CUT_SHORT, join_anthropic, join_chat
from pytest_uaef.adapters.messages import read_message, read_messages
from pytest_uaef.adapters.usage import read_usage
from pytest_uaef.adapters.values import (
    ASIDE,
    Data,
    Stream,
    as_dict,
    as_list,
    dig,
    error_text,
    first,
)
from pytest_uaef.models import as_text

_TEXT_KEYS = ("data", "text", "token", "delta", "chunk", "content", "response")
_TEXT_TYPE = re.compile("text|token|delta|chunk|content|message|response|answer", re.IGNORECASE)


def _is_chat_chunk(event: Any) -> bool:
    return any(dig(choice, "delta") is not None for choice in as_list(dig(event, "choices")))


def _is_response_event(event: Any) -> bool:
    kind = str(dig(event, "type"))
    return kind.startswith("response.") or kind in ("raw_response_event", "run_item_stream_event")


def is_model_stream(data: Any) -> bool:
    return isinstance(data, list) and any(
        dig(event, "type") == "message_start" or _is_chat_chunk(event) or _is_response_event(event)
        for event in data[:3]
    )


def read_model_stream(transcript: TraceBuilder, stream: list[Any]) -> None:
    events = [event for event in stream if isinstance(event, dict)]
    _note_errors(transcript, events)
    if any(map(_is_response_event, events)):
        _read_responses(transcript, events)
        return
    drafts = join_chat(events) if any(map(_is_chat_chunk, events)) else join_anthropic(events)
    transcript.extend(entry for draft in drafts for entry in read_message(draft.message()))
    if drafts and not drafts[-1].finished:
        transcript.note(error=CUT_SHORT)


def _read_responses(transcript: TraceBuilder, events: list[Data]) -> None:
    """The Responses API ends each reply with the whole of it. The Agents SDK adds the results."""
    raw = [as_dict(event.get("data")) or event for event in events]
    endings = ("response.completed", "response.incomplete", "response.failed")
    responses = [event["response"] for event in raw if event.get("type") in endings]
    items = [event["item"] for event in events if event.get("type") == "run_item_stream_event"]
    if items:
        transcript.note(framework="openai_agents")
        transcript.tells_calls = True
    items = items or [item for response in responses for item in as_list(response.get("output"))]
    transcript.extend(read_messages(items))
    for response in responses:
        transcript.note(model=response.get("model"), error=error_text(response.get("error")))
        transcript.charge(read_usage(response.get("usage")), response.get("model"))
    if not items:
        transcript.note(error=CUT_SHORT)


def _note_errors(transcript: TraceBuilder, events: list[Any]) -> None:
    for event in events:
        transcript.note(error=error_text(dig(event, "error") or None))


def _piece(event: Any) -> Any:
    """The text in an event, unless its type says that it is something other than the reply."""
    if not isinstance(event, dict):
        return event
    kind = as_text(event.get("type") or "text")
    if "messages" in event or ASIDE.search(kind) or not _TEXT_TYPE.search(kind):
        return None
    return first(event, *_TEXT_KEYS) or dig(event, "message", "content")


def is_text_stream(data: Any) -> bool:
    if not isinstance(data, list) or not data:
        return False
    if isinstance(data, Stream):
        return any(isinstance(_piece(event), str) for event in data)
    return isinstance(data[0], str) and all(type(e) is str or dig(e, "error") for e in data)


def read_text_stream(transcript: TraceBuilder, stream: list[Any]) -> None:
    _note_errors(transcript, stream)
    blocks: list[Any] = []
    kept = (e for e in stream if is_item(as_dict(e)) or isinstance(_piece(e), str))
    for is_block, run in groupby(kept, lambda event: is_item(as_dict(event))):
        events = list(run)
        blocks += events if is_block else [_joined(events)]
    transcript.extend(read_blocks("assistant", blocks))


def _joined(events: list[Any]) -> str:
    """A stream of pieces may end with the whole of them, in an event of another kind."""
    *pieces, last = map(_piece, events)
    head, tail = ((dig(event, "type"), list(as_dict(event))) for event in (events[0], events[-1]))
    repeats = "".join(pieces) == last and (head != tail or len(set(pieces)) > 1)
    return "".join(pieces if repeats else [*pieces, last])
