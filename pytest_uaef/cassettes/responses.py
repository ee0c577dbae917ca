"""A model's response as data, and back: JSON, server-sent events or AWS's event stream."""

import json
import re
import struct
from base64 import b64decode, b64encode
from collections.abc import Iterator
from typing import Any
from zlib import crc32

from pytest_uaef.cassettes.deltas import joined, split
from pytest_uaef.cassettes.texts import Plain, document

CONTENT_TYPES = {
    "json": "application/json",
    "sse": "text/event-stream",
    "aws": "application/vnd.amazon.eventstream",
}
_LINE_END = re.compile(r"\r\n|\r|\n")
_FAILED = ("error", "response.failed")
# Padding, whose length depends on the text beside it.
_PADDING = ("obfuscation", "p")


class UnreadableError(Exception):
    """The response is in no format that can be redacted."""


def decode(content_type: str, content: bytes) -> Plain | None:
    """Give None for a failure that came with the status 200, such as "overloaded" in a stream."""
    try:
        if CONTENT_TYPES["aws"] in content_type:
            kind, events = "aws", list(_aws_events(content))
        elif CONTENT_TYPES["sse"] in content_type or content.startswith((b"data:", b"event:")):
            kind, events = "sse", list(_sse_events(content.decode("utf-8-sig")))
        else:
            body = json.loads(content)
            return None if _is_failure(body) else {"format": "json", "body": body}
    except Exception as error:  # botocore has its own kinds, and is imported only for its streams.
        raise UnreadableError(f"{content_type or 'of no stated type'}") from error
    if not events or any(e.get("event") in _FAILED or _is_failure(e["data"]) for e in events):
        return None
    for data in (event["data"] for event in events if isinstance(event["data"], dict)):
        for name in _PADDING:
            data.pop(name, None)
    return {"format": kind, **joined(events)}


def _is_failure(data: Any) -> bool:
    if not isinstance(data, dict):
        return False
    return bool(data.get("error")) or data.get("type") in _FAILED or data.get("status") == "failed"


def _sse_events(text: str) -> Iterator[Plain]:
    name, lines = None, []
    for line in [*_LINE_END.split(text), ""]:
        field, _, value = line.partition(":")
        if field == "event":
            name = value.strip()
        elif field == "data":
            lines.append(value.removeprefix(" "))
        elif line.startswith("{"):  # Google ends a stream with its error as bare JSON.
            name, lines = "error", [line]
        elif not line:
            if lines:
                data = "\n".join(lines)
                yield ({"event": name} if name else {}) | {"data": document(data) or data}
            name, lines = None, []


def _aws_events(content: bytes) -> Iterator[Plain]:
    from botocore.eventstream import EventStreamBuffer

    buffer = EventStreamBuffer()
    buffer.add_data(content)
    for message in buffer:
        is_event = message.headers.get(":message-type") == "event"
        name = message.headers[":event-type"] if is_event else "error"
        data = json.loads(message.payload or "{}")
        yield {
            "event": name,
            "data": json.loads(b64decode(data["bytes"])) if name == "chunk" else data,
        }


def encode(response: Plain) -> list[bytes]:
    """Give the response's body, with a chunk for each event."""
    if response["format"] == "json":
        return [json.dumps(response["body"]).encode()]
    return list(map(_sse_chunk if response["format"] == "sse" else _aws_chunk, split(response)))


def _sse_chunk(event: Plain) -> bytes:
    data = event["data"] if isinstance(event["data"], str) else json.dumps(event["data"])
    lines = [f"event: {event['event']}"] if "event" in event else []
    lines += [f"data: {line}" for line in data.split("\n")]
    return "\n".join([*lines, "", ""]).encode()


def _aws_chunk(event: Plain) -> bytes:
    payload = json.dumps(event["data"]).encode()
    if event["event"] == "chunk":
        payload = json.dumps({"bytes": b64encode(payload).decode()}).encode()
    fields = {
        b":event-type": event["event"].encode(),
        b":content-type": b"application/json",
        b":message-type": b"event",
    }
    # The type 7 is a string.
    headers = b"".join(
        bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
        for name, value in fields.items()
    )
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + struct.pack(">I", crc32(prelude)) + headers + payload
    return message + struct.pack(">I", crc32(message))
