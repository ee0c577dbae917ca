"""What all models share: strictness, JSON text and a digest."""

import hashlib
import json
from typing import Any

from pydantic import ConfigDict

from pytest_uaef.models.plain import Compact, sorted_json
from pytest_uaef.models.plain import to_plain as to_plain


class Model(Compact):
    # A misspelt field must not pass as "not stated".
    model_config = ConfigDict(
        extra="forbid", populate_by_name=True, coerce_numbers_to_str=True, defer_build=True
    )


_COMPACT = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False)


def to_json(plain: Any) -> str:
    """Plain data as one line of ASCII, which survives any pipe and any lone surrogate."""
    return _COMPACT.encode(plain)


def readable_json(value: Any) -> str:
    """Any value as JSON for a person or a model to read."""
    return json.dumps(to_plain(value), ensure_ascii=False)


def as_text(value: Any) -> str:
    """Text as it is, nothing for None, and anything else as JSON."""
    if isinstance(value, str):
        return value
    return "" if value is None else readable_json(value)


def digest(value: Any, length: int = 16) -> str:
    """A short hash of a value that ignores the order of keys."""
    return hashlib.sha256(sorted_json(value).encode()).hexdigest()[:length]
