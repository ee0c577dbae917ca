"""Bytes as data: JSON, JSON Lines and server-sent events."""

import json
import re
from typing import Any

from pytest_uaef.adapters.langgraph import MODES
from pytest_uaef.adapters.objects import too_deep
from pytest_uaef.adapters.values import ASIDE, Stream
from pytest_uaef.errors import TraceError

MAX_BYTES = 256 * 2**20
_EVENT_START = re.compile(r"\s*(?::[^\r\n]*[\r\n]+|(?:event|id|retry):[^\r\n]*[\r\n]+)*+data:")
_LINE_END = re.compile(r"\r\n?")
_SPACE = re.compile(r"\s*")


def to_text(content: bytes) -> str:
    if len(content) > MAX_BYTES:
        raise TraceError(
            f"The data is larger than {MAX_BYTES // 2**20} MB. Split it, or export less of it."
        )
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise TraceError(f"Byte {error.start} is not valid text. Save it as UTF-8.") from None


def is_event_stream(text: str) -> bool:
    return _EVENT_START.match(text) is not None


def documents(text: str) -> list[Any]:
    """The JSON documents in a text, one after another, or its event stream as one."""
    if is_event_stream(text):
        return [_events(text)]
    decoder, found = json.JSONDecoder(), []
    position = _skip_space(text, 0)
    try:
        while position < len(text):
            document, position = decoder.raw_decode(text, position)
            found.append(document)
            position = _skip_space(text, position)
    except json.JSONDecodeError as error:
        raise TraceError(
            f"Line {error.lineno}, column {error.colno} is not valid JSON ({error.msg}). A trace "
            "is JSON, JSON Lines or server-sent events; check that it is whole."
        ) from None
    except RecursionError:
        raise too_deep() from None
    except ValueError:
        raise TraceError("The JSON holds a number too long to read.") from None
    return found


def _skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def as_one(found: list[Any]) -> Any:
    """Several documents as one list. Texts among them are whole replies, not pieces of one."""
    if len(found) == 1:
        return found[0]
    return [{"result": each} for each in found] if all(type(e) is str for e in found) else found


def read_body(body: bytes | str) -> Any:
    """What an endpoint sent. A body that does not set out to be JSON or events is the reply."""
    text = to_text(body) if isinstance(body, bytes) else body
    if is_event_stream(text) or re.match(r'\s*(\{\s*"|\[\s*[\[{"]|"[^\n]*"\s*$)', text):
        return as_one(documents(text))
    return text


def _events(text: str) -> Stream:
    events, name = Stream(), ""
    text = _LINE_END.sub("\n", text)
    among_json = re.search(r'^data: ?(\{ *"|\[ *[\[{"]|"[^\n]*"$)', text, re.MULTILINE) is not None
    lines: list[str] = []
    for number, line in enumerate([*text.split("\n"), ""]):
        field, _, value = line.partition(":")
        if field == "data":
            lines.append(value.removeprefix(" "))
        elif field == "event":
            name = value.strip()
        elif not line.strip():
            events += _event(name, lines, number, among_json=among_json)
            name, lines = "", []
    return events


def _event(name: str, lines: list[str], number: int, *, among_json: bool) -> list[Any]:
    text = "\n".join(lines)
    if not lines or text == "[DONE]":
        return []
    is_json = among_json and (text.lstrip()[:1] in ("{", "[", '"') or '{"' in text)
    try:
        # A log may have lost the blank lines between its events.
        found = documents(text) if is_json else [text]
    except TraceError:
        if not text.startswith("["):  # Such as [END].
            raise TraceError(
                f"The event that ends on line {number} is not valid JSON. Check that the stream "
                "is whole."
            ) from None
        found = [text]
    if name == "error":
        return [
            {"error": each.get("error", each) if type(each) is dict else each} for each in found
        ]
    if name in MODES:
        return [[name, each] for each in found]
    return [_labelled(name, each) for each in found]


def _labelled(name: str, event: Any) -> Any:
    """An event keeps its name where that is all that tells it from a piece of the reply."""
    if isinstance(event, dict):
        return {"type": name} | event if ASIDE.search(name) else event
    is_aside = ASIDE.search(name) or name in ("end", "done", "close")
    return {"type": name, "data": event} if is_aside else event
