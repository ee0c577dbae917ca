"""The body of a remote agent's reply, by its content type."""

import json
from typing import Any

from pytest_uaef.agents.base import Reply
from pytest_uaef.agents.exchange import Exchange


def as_reply(result: Exchange, name: str) -> Reply:
    """Decode a call whose first piece is the content type, and whose others are the body."""
    data, error = None, result.error
    if result.pieces:
        kind, *chunks = result.pieces
        data, problem = _decoded(kind.lower(), b"".join(chunks).decode("utf-8-sig", "replace"))
        error = error or problem
    return Reply(data, result.latency, error and f"{name}: {error}")


def _decoded(kind: str, text: str) -> tuple[Any, str | None]:
    if not text.strip():
        return None, "the reply is empty"
    if "html" in kind:
        return None, "the reply is a web page. Check the address and the credentials"
    if "event-stream" in kind:
        return _whole_events(text)
    try:
        if "ndjson" in kind or "jsonl" in kind:
            return [json.loads(line) for line in text.split("\n") if line.strip()], None
        if "json" in kind or text.lstrip().startswith(("{", "[")):
            return json.loads(text), None
    except (ValueError, RecursionError) as error:
        if "json" in kind:
            return None, f"the reply is not valid JSON ({error})"
    return text, None


def _whole_events(text: str) -> tuple[str | None, str | None]:
    """A server that ends a stream by hanging up shows a cut only in its last line."""
    whole, _, rest = text.replace("\r\n", "\n").replace("\r", "\n").rpartition("\n")
    last = rest.removeprefix("data:").strip()
    try:
        if rest.strip() and last != "[DONE]":
            json.loads(last)
    except (ValueError, RecursionError):
        return f"{whole}\n\n" if whole else None, "the stream was cut in the middle of an event"
    return f"{text}\n\n", None
