"""Small readers for loosely typed data."""

import json
import re
from collections.abc import Mapping
from typing import Any

from pytest_uaef.models import as_text

Data = dict[str, Any]

# The names of events that a stream holds beside its reply.
ASIDE = re.compile(
    "ping|alive|heartbeat|status|progress|think|thought|reason|tool|source", re.IGNORECASE
)

_KEYS_SHOWN = 8


class Stream(list[Any]):
    """Pieces that arrived one after another, so that pieces of text belong together."""


def first(data: Mapping[str, Any], *keys: str) -> Any:
    """The value of the first of these keys that holds one."""
    for key in keys:
        if (value := data.get(key)) is not None:
            return value
    return None


def dig(data: Any, *keys: str) -> Any:
    """The value under nested keys, or None where the way ends."""
    for key in keys:
        if not isinstance(data, dict):
            return None
        data = data.get(key)
    return data


def as_dict(value: Any) -> Data:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [] if value is None else [value]


def decoded(value: Any) -> Any:
    """The data in a JSON text, however often it was encoded. Anything else is left as it is."""
    while isinstance(value, str) and value.lstrip()[:1] in ("{", "[", '"'):
        try:
            value = json.loads(value)
        except ValueError:
            break
    return value


def error_text(error: Any) -> str:
    """What an error field says, be it a text or an object with a message."""
    return as_text(dig(error, "message") or error)


def describe(data: Any) -> str:
    """The shape of some data, for an error message. It shows keys and never values."""
    if isinstance(data, list):
        if not data:
            return "an empty list"
        inner = "a list" if isinstance(data[0], list) else describe(data[0])
        return f"a list of {len(data)} whose first item is {inner}"
    if isinstance(data, dict):
        if not data:
            return "an empty dict"
        # A key that is no plain name may be somebody's content.
        names = [key for key in data if isinstance(key, str) and key.isidentifier()]
        shown = [name[:40] for name in names[:_KEYS_SHOWN]]
        return f"a dict with the keys {', '.join(shown + ['...'] * (len(shown) < len(data)))}"
    return "None" if data is None else f"a value of type {type(data).__name__}"
