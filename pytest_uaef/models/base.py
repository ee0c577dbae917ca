"""What all models share: strictness, a plain JSON form and a digest."""

import dataclasses
import hashlib
import json
import math
import re
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import BaseModel, ConfigDict

MAX_DEPTH = 100
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


class Model(BaseModel):
    # A misspelt field must not pass as "not stated".
    model_config = ConfigDict(
        extra="forbid", populate_by_name=True, coerce_numbers_to_str=True, defer_build=True
    )


def to_plain(value: Any, depth: int = 0) -> Any:
    """`value` as strict JSON data. It never raises, so no value can cost the user a run.

    A model loses the fields that hold their default. What JSON cannot hold, such as NaN or an
    argument matcher, becomes text that is the same in every process.
    """
    kind: Any = type(value)
    if kind is str or value is None or kind is int or kind is bool:
        return value
    if kind is float:
        return value if math.isfinite(value) else str(value)
    if depth > MAX_DEPTH:
        return "[nested too deeply]"
    depth += 1
    if kind is dict:
        return {
            str(key): item if type(item) is str else to_plain(item, depth)
            for key, item in value.items()
        }
    if kind is list:
        return [item if type(item) is str else to_plain(item, depth) for item in value]
    if defaults := _defaults(kind):
        plain = {}
        for name, item in value.__dict__.items():
            default = defaults.get(name, item)
            # The type comes first: a matcher such as mock.ANY equals everything.
            if item is not default and (type(item) is not type(default) or item != default):
                plain[name] = item if type(item) is str else to_plain(item, depth)
        return plain
    return _unusual_to_plain(value, depth)


@lru_cache(maxsize=256)
def _defaults(kind: Any) -> dict[str, Any]:
    """Of the stored fields, if it is one of our models."""
    return {
        name: field.get_default(call_default_factory=True, validated_data={})
        for name, field in (kind.model_fields if issubclass(kind, Model) else {}).items()
        if not field.exclude
    }


def _unusual_to_plain(value: Any, depth: int) -> Any:
    if isinstance(value, list | tuple):
        return to_plain(list(value), depth - 1)
    if isinstance(value, Mapping | BaseModel):
        return to_plain(dict(value), depth - 1)
    if isinstance(value, Enum):
        return to_plain(value.value, depth)
    if isinstance(value, set | frozenset):
        return sorted((to_plain(item, depth) for item in value), key=repr)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, str | Decimal | PurePath | UUID):
        return str(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {f.name: to_plain(getattr(value, f.name), depth) for f in dataclasses.fields(value)}
    if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
        return to_plain(value.tolist(), depth)
    try:
        return without_addresses(repr(value))
    except Exception:
        return f"<{type(value).__name__}>"


def without_addresses(text: str) -> str:
    """An object's address would make equal things look different in every process."""
    return _ADDRESS.sub("", text)


_COMPACT = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False)
_SORTED = json.JSONEncoder(sort_keys=True, allow_nan=False, check_circular=False, default=to_plain)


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
    try:
        text = _SORTED.encode(value)
    except (TypeError, ValueError, RecursionError):  # Odd keys, NaN or a cycle.
        text = _SORTED.encode(to_plain(value))
    return hashlib.sha256(text.encode()).hexdigest()[:length]
