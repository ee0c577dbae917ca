"""Any value as plain JSON data, in bounded time even if it holds itself."""

import dataclasses
import json
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import BaseModel, ConfigDict

from pytest_uaef._util.json import MAX_DEPTH
from pytest_uaef.models.expansion import MAX_REPEATED, overflow_depth, repr_overflows

CYCLE = "[circular reference]"
_AS_IS = frozenset({str, int, bool, type(None)})
_SAMPLE_EVERY = 251
_SEQUENCES = (list, tuple)
_SIZED = (dict, *_SEQUENCES, set, frozenset)
_TOO_DEEP = "[nested too deeply]"
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


class Compact(BaseModel):
    """A model whose plain form leaves out the fields that hold their default."""

    model_config = ConfigDict(defer_build=True)

    def __repr_args__(self) -> Iterator[tuple[str | None, Any]]:
        for name, value in super().__repr_args__():
            yield name, to_plain(value) if repr_overflows(value) else value


def to_plain(value: Any) -> Any:
    """Convert `value` to strict JSON data. It never raises, so no value can cost the user a run.

    A model loses the fields that hold their default. What JSON cannot hold, such as NaN or an
    argument matcher, becomes text that is the same in every process. A cycle is marked where it
    closes. Past `MAX_REPEATED`, a shared part is written once and marked in its other places.
    """
    if type(value) in _AS_IS:
        return value
    try:
        return _Walk().convert(value, 0)
    except _GaveUpError:
        return _converted(value)[0]


def needs_marks(value: Any) -> bool:
    """Tell whether a value holds itself or repeats too much, so that a walk of it may not end."""
    if type(value) in _AS_IS:
        return False
    walk = _converted(value)[1]
    return walk.has_cycle or walk.has_cut


def repeats_more_than(limit: int, value: Any) -> bool:
    """Tell whether a value repeats too much even with its cycles marked."""
    return _converted(value, limit)[1].has_cut


def _converted(value: Any, limit: int = MAX_REPEATED) -> tuple[Any, "_Walk"]:
    walk = _Walk()
    try:
        return walk.convert(value, 0), walk
    except _GaveUpError:
        walk = _MarkingWalk(gives_up=overflow_depth(value, _opened, limit, MAX_DEPTH) is not None)
    try:
        return walk.convert(value, 0), walk
    except _GaveUpError:
        walk = _CuttingWalk()
    return walk.convert(value, 0), walk


class _GaveUpError(Exception):
    """The value needs a more careful walk."""


class _Walk:
    """Converts ordinary data, and gives up early on data that is very deep or mostly repeats."""

    gives_up = True
    has_cycle = has_cut = False
    # Whether it met a key or a type that the JSON encoder may write in another way.
    has_unusual = False
    _until_sample, _repeated = _SAMPLE_EVERY, 0
    _sampled: set[int] | None = None

    def convert(self, value: Any, depth: int) -> Any:
        kind: Any = type(value)
        if kind is float:
            return value if math.isfinite(value) else str(value)
        if depth > MAX_DEPTH:
            return value if kind in _AS_IS else self._too_deep()
        depth += 1
        self._until_sample -= len(value) if kind is dict or kind is list else 4
        if self._until_sample < 0:
            self._sample(value)
        if kind is dict:
            plain = {}
            for name, item in value.items():
                plain[name if type(name) is str else self._key(name)] = (
                    item if type(item) in _AS_IS else self.convert(item, depth)
                )
            return plain
        if kind is list:
            items = []
            for item in value:
                items.append(item if type(item) in _AS_IS else self.convert(item, depth))
            return items
        if defaults := _defaults(kind):
            return self._model(value, defaults, depth)
        return value if kind in _AS_IS else self._unusual(value, depth)

    def _key(self, name: Any) -> str:
        self.has_unusual = True
        return str(name)

    def _model(self, value: Any, defaults: dict[str, Any], depth: int) -> dict[str, Any]:
        plain = {}
        for name, item in value.__dict__.items():
            default = defaults.get(name, item)
            # The type comes first: a matcher such as mock.ANY equals everything.
            if item is not default and (type(item) is not type(default) or item != default):
                plain[name] = item if type(item) in _AS_IS else self.convert(item, depth)
        return plain

    def _unusual(self, value: Any, depth: int) -> Any:
        self.has_unusual |= type(value) is not tuple
        if isinstance(value, _SIZED):
            self._until_sample -= len(value)
        if isinstance(value, _SEQUENCES):
            return [item if type(item) in _AS_IS else self.convert(item, depth) for item in value]
        if isinstance(value, Mapping | BaseModel):
            return {str(key): self.convert(item, depth) for key, item in dict(value).items()}
        if isinstance(value, Enum):
            return self.convert(value.value, depth)
        if isinstance(value, set | frozenset):
            return sorted((self.convert(item, depth) for item in value), key=repr)
        if isinstance(value, date | time):
            return value.isoformat()
        if isinstance(value, str | Decimal | PurePath | UUID):
            return str(value)
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            names = (field.name for field in dataclasses.fields(value))
            return {name: self.convert(getattr(value, name), depth) for name in names}
        if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
            return self.convert(value.tolist(), depth)
        return self._repr(value)

    def _repr(self, value: Any) -> str:
        if repr_overflows(value):
            self.has_cut = True
        else:
            with suppress(Exception):
                return without_addresses(repr(value))
        return f"<{type(value).__name__}>"

    def _too_deep(self) -> str:
        if self.gives_up:
            raise _GaveUpError
        return _TOO_DEEP

    def _sample(self, value: Any) -> None:
        """Note where the walk is. Noting every object would slow ordinary data down."""
        self._sampled = self._sampled or set()
        if id(value) in self._sampled:
            self._repeated += _SAMPLE_EVERY - self._until_sample
        self._sampled.add(id(value))
        self._until_sample = _SAMPLE_EVERY
        if self.gives_up and self._repeated > 30_000 + 100 * len(self._sampled):
            raise _GaveUpError


class _FullWalk(_Walk):
    """Writes everything out, down to the greatest depth."""

    gives_up = False


class _MarkingWalk(_Walk):
    """Marks each cycle where it closes."""

    def __init__(self, gives_up: bool) -> None:
        self.gives_up = gives_up
        self._inside: dict[int, Any] = {}

    def convert(self, value: Any, depth: int) -> Any:
        if id(value) in self._inside:
            self.has_cycle = True
            return CYCLE
        self._inside[id(value)] = value
        plain = super().convert(value, depth)
        del self._inside[id(value)]
        return plain

    def _too_deep(self) -> str:
        return _TOO_DEEP


class _CuttingWalk(_MarkingWalk):
    """Writes each large part only once."""

    _SMALL, _DEEPEST_MODEL = 20, 8

    def __init__(self) -> None:
        super().__init__(gives_up=False)
        self._written = 0
        # Each is kept beside its number, so that no other object can take its id.
        self._large: dict[int, tuple[int, Any]] = {}

    def convert(self, value: Any, depth: int) -> Any:
        if id(value) in self._large and not self._keeps_its_type(value, depth):
            self.has_cut = True
            return f"[repeat of part {self._large[id(value)][0]}]"
        before, plain = self._written, super().convert(value, depth)
        self._written += _own_size(plain)
        if self._written - before > self._SMALL:
            self._large.setdefault(id(value), (len(self._large) + 1, value))
        return plain

    def _keeps_its_type(self, value: Any, depth: int) -> bool:
        """A stored result could not be read with a mark in place of a model or its field."""
        parent = next(reversed(self._inside.values()), None)
        in_model = isinstance(value, Compact) or isinstance(parent, Compact)
        return in_model and depth <= self._DEEPEST_MODEL


class _ShallowWalk(_FullWalk):
    """Collects a value's parts in place of converting them."""

    def __init__(self) -> None:
        self.parts: list[Any] = []

    def convert(self, value: Any, depth: int) -> Any:
        if depth == 0 or type(value) is float or type(value) in _AS_IS:
            return super().convert(value, depth)
        return self.parts.append(value)


def _opened(value: Any) -> tuple[int, list[Any]]:
    walk = _ShallowWalk()
    return _own_size(walk.convert(value, 0)), walk.parts


def _own_size(plain: Any) -> int:
    """Count the items at the top of plain data. Text counts once more per 100 characters."""
    items = plain.values() if type(plain) is dict else plain if type(plain) is list else [plain]
    return len(items) + sum(len(item) // 100 for item in items if type(item) is str)


@lru_cache(maxsize=256)
def _defaults(kind: Any) -> dict[str, Any]:
    """Of the stored fields, if it is one of our models."""
    return {
        name: field.get_default(call_default_factory=True, validated_data={})
        for name, field in (kind.model_fields if issubclass(kind, Compact) else {}).items()
        if not field.exclude
    }


def without_addresses(text: str) -> str:
    """An object's address would make equal things look different in every process."""
    return _ADDRESS.sub("", text)


def _unmarked(value: Any) -> Any:
    return _FullWalk().convert(value, 0)


_SORTED = json.JSONEncoder(sort_keys=True, allow_nan=False, check_circular=False, default=_unmarked)


def sorted_json(value: Any) -> str:
    """Write the text behind a digest. Digests are stored, so it has marks only where it must."""
    walk = _Walk()
    try:
        plain, depth = walk.convert(value, 0), None
        if not walk.has_unusual:
            return _SORTED.encode(plain)
    except _GaveUpError:
        # The encoder goes deeper than a walk does.
        depth = overflow_depth(value, _opened, 10 * MAX_REPEATED, 10 * MAX_DEPTH)
    if depth is None:
        with suppress(TypeError, ValueError, RecursionError):  # Odd keys, NaN or a cycle.
            return _SORTED.encode(value)
    return _SORTED.encode(
        _unmarked(value) if depth is None or depth > MAX_DEPTH else to_plain(value)
    )
