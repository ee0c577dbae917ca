"""Finding the calls that match an expected one, without comparing it with each."""

import marshal
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

from pytest_uaef.metrics.matching.arguments import SCALARS, Matching, Unordered, as_json, fits_any
from pytest_uaef.metrics.matching.places import PlaceIndex, Places, first
from pytest_uaef.models import ToolCall
from pytest_uaef.models.plain import needs_marks

_ANYWHERE = object()
_LISTS = (list, tuple, set, frozenset)
Path = tuple[Hashable, ...]


class CallIndex:
    """Actual calls by the facts that hold of their arguments, such as "page is 3".

    Facts settle a literal value. For a matcher or an unordered list they only narrow the calls
    down: with `sure` those are then compared, and without it they are all taken to match.
    """

    def __init__(self, calls: Sequence[ToolCall], rule: Matching) -> None:
        self._calls, self._rule = calls, rule
        self._all = (1 << len(calls)) - 1
        self._with = PlaceIndex(
            (fact, place) for place, call in enumerate(calls) for fact in _facts_of_call(call)
        )
        self._sizes = {len(call.arguments) for call in calls if call.arguments is not None}
        # For an expected value: the calls that it was compared with, and those that it matched.
        self._compared: dict[Hashable, tuple[Places, Places]] = {}

    def matching(self, wanted: ToolCall, *, sure: bool = True, among: Places = -1) -> Places:
        """Find the calls for which `Matching.calls` holds."""
        found = among & self._with["name", wanted.name]
        if wanted.arguments is None:
            return found
        found &= self._with["size", None if self._rule.subset else len(wanted.arguments)]
        for compare in (False, True) if sure else (False,):
            for key, value in wanted.arguments.items():
                found = self._holding(key, value, found, compare)
        return found

    def similar(self, wanted: ToolCall, *, sure: bool) -> dict[tuple[int, int], Places]:
        """Group all the calls by the numerator and denominator of `Matching.similarity`."""
        if wanted.arguments is None:
            return {(1, 1): self._all}
        subset, size = self._rule.subset, len(wanted.arguments)
        groups: dict[tuple[int, int], Places] = defaultdict(int)
        for other in self._sizes:
            groups[0, size if subset else size + other] |= self._with["size", other]
        for key, value in wanted.arguments.items():
            present = self._with[(key,), "present"]
            equal = self._holding(key, value, present, sure)
            before, groups = groups, defaultdict(int)
            for (same, keys), places in before.items():
                shared = keys if subset else keys - 1
                for group, some in (
                    ((same + 1, shared), places & equal),
                    ((same, shared), places & (present ^ equal)),
                    ((same, keys), places & ~present),
                ):
                    if some:
                        groups[group] |= some
        if unknown := self._all ^ self._with["size", None]:
            groups[0, 1] |= unknown
        return groups

    def _holding(self, key: str, value: Any, among: Places, sure: bool) -> Places:
        """Find the calls whose argument `key` matches `value`."""
        found, settled = among & self._with[(key,), "present"], True
        endless = found & self._with[(key,), "endless"]
        for fact in [None] if needs_marks(value) else self._required(value, (key,), key):
            if fact is None:
                settled = False
            else:
                found &= self._with[fact]
        doubtful = endless if settled else found | endless
        if not (sure and doubtful):
            return found | endless
        return found & ~doubtful | self._compare(key, value, doubtful)

    def _compare(self, key: str, value: Any, among: Places) -> Places:
        question = key, _identity(value)
        asked, matched = self._compared.get(question, (0, 0))
        while left := among & ~asked:
            given = (self._calls[first(left)].arguments or {})[key]
            alike = self._with[(key,), "identity", _identity(given)] | 1 << first(left)
            asked |= alike
            matched |= alike if self._rule.values(value, given, key) else 0
        self._compared[question] = asked, matched
        return among & matched

    def _required(self, value: Any, path: Path, key: str) -> Iterator[Hashable | None]:
        """Yield the facts that a match must show, and None where they are not enough."""
        value = as_json(value)
        if isinstance(value, SCALARS):
            yield _scalar(path, value) if value == value else None
        elif isinstance(value, Mapping):
            yield path, "keys", None if self._rule.subset else len(value)
            for name, item in value.items():
                yield (*path, name), "present"
                yield from self._required(item, (*path, name), f"{name}")
        elif isinstance(value, (Unordered, *_LISTS)):
            items = list(value.items if isinstance(value, Unordered) else value)
            yield path, "items", len(items)
            in_order = isinstance(value, list | tuple) and not fits_any(key, self._rule.unordered)
            if not in_order or _ANYWHERE in path:
                yield None
                path, in_order = tuple(_ANYWHERE if type(p) is _At else p for p in path), False
            for at, item in enumerate(items):
                yield from self._required(item, (*path, _At(at) if in_order else _ANYWHERE), "")
        else:
            yield None


class _At(int):
    """A place in a list, as a step of a path."""


def _scalar(path: Path, value: Any) -> Hashable:
    return path, "is", isinstance(value, bool), value


def _facts_of_call(call: ToolCall) -> Iterator[Hashable]:
    yield "name", call.name
    if call.arguments is None:
        return
    yield from (("size", None), ("size", len(call.arguments)))
    for key, value in call.arguments.items():
        yield (key,), "identity", _identity(value)
        if needs_marks(value):
            yield from (((key,), "present"), ((key,), "endless"))
        else:
            yield from set(_facts(value, (key,), (key,)))


def _facts(value: Any, path: Path, loose: Path) -> Iterator[Hashable]:
    """Yield each fact under its path, and under `loose`, the path without places in lists."""
    value = as_json(value)
    for where in {path, loose}:
        yield where, "present"
        if isinstance(value, SCALARS):
            yield _scalar(where, value)
        elif isinstance(value, Mapping):
            yield from ((where, "keys", None), (where, "keys", len(value)))
        elif isinstance(value, _LISTS):
            yield where, "items", len(value)
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _facts(item, (*path, name), (*loose, name))
    elif isinstance(value, _LISTS):
        for at, item in enumerate(value):
            yield from _facts(item, (*path, at), (*loose, _ANYWHERE))


def _identity(value: Any) -> Hashable:
    """Give a key that two values share only if no comparison can tell them apart."""
    content: Any = value.items if isinstance(value, Unordered) else value
    if type(content) in (*SCALARS, bool, dict, *_LISTS):
        try:
            # It keeps types apart, writes a shared part once, and refuses other objects.
            return id(type(value)), marshal.dumps(content)
        except ValueError:
            pass
    return id(value)
