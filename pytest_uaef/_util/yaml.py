"""YAML as people wrote it: `0042`, `no`, `12:30` and `2024-05-20` stay text."""

import re
from collections.abc import Callable
from typing import Any

import yaml

from pytest_uaef._util.json import MAX_DEPTH
from pytest_uaef.errors import UaefError

ITEM = "[]"

Keys = tuple[str, ...]

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_BOOLEANS = {
    spelling: value
    for value in (True, False)
    for spelling in (str(value), str(value).lower(), str(value).upper())
}
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})((?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?)")
_HARMLESS_TAGS = {None, *(f"tag:yaml.org,2002:{name}" for name in ("str", "seq", "map"))}
_MERGE = "<<"


def parse_yaml(
    text: str,
    place: object,
    *,
    error: type[UaefError] = UaefError,
    keep_text: Callable[[Keys], bool] = lambda keys: False,
) -> Any:
    """One YAML document as plain JSON data; None when it is empty.

    Unquoted values are text unless they are null, true, false or a number as JSON spells it. Keys
    are always text. Where `keep_text` accepts the keys that lead to a value (`ITEM` for a list's
    items), its numbers and booleans stay text too. Bad syntax, a repeated key, a tag, deep nesting
    and aliases that expand far past the text's size raise `error`, naming `place` and the line.
    """
    try:
        return _Builder(text, keep_text).document()
    except yaml.MarkedYAMLError as fault:
        mark = fault.problem_mark
        where = f"{place}, line {mark.line + 1}" if mark else place
        hint = fault.note or "Check the indentation, and quote text that holds ': ' or a symbol."
        raise error(f"{where}: {fault.problem}. {hint}") from None
    except (yaml.YAMLError, UnicodeError) as fault:
        raise error(f"{place}: {str(fault).splitlines()[0]}. Remove that character.") from None


def _fault(event: Any, problem: str, hint: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark, note=hint)


class _Builder:
    """Builds from parser events: PyYAML's own composer has no limits, and is slower."""

    def __init__(self, text: str, keep_text: Callable[[Keys], bool]) -> None:
        self._next: Callable[[], Any] = _LOADER(text).get_event
        self._keep_text = keep_text
        self._anchors: dict[str, list[Any]] = {}
        self._alias_budget = 200_000 + 3 * len(text)
        self._replaying = False

    def document(self) -> Any:
        self._next()
        if isinstance(self._next(), yaml.StreamEndEvent):
            return None
        value = self._value(self._next(), (), 0)
        self._next()
        if not isinstance(event := self._next(), yaml.StreamEndEvent):
            raise _fault(event, "a second document starts here", "Remove the '---' line.")
        return value

    def _value(self, event: Any, keys: Keys, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise _fault(event, f"nested more than {MAX_DEPTH} levels deep", "Flatten the data.")
        if event.anchor is not None:
            if type(event) is yaml.AliasEvent:
                return self._replay(event, keys, depth)
            if not self._replaying:
                return self._record(event, keys, depth)
        return self._build(event, keys, depth)

    def _build(self, event: Any, keys: Keys, depth: int) -> Any:
        if event.tag not in _HARMLESS_TAGS:
            raise _fault(event, f"the tag {event.tag} is not read", "Remove it, or quote the text.")
        if type(event) is yaml.ScalarEvent:
            return self._scalar(event.value, keys) if event.implicit[0] else event.value
        if type(event) is yaml.MappingStartEvent:
            return self._mapping(keys, depth + 1)
        return self._items((*keys, ITEM), depth + 1)

    def _items(self, keys: Keys, depth: int) -> list[Any]:
        items = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            items.append(self._value(event, keys, depth))
        return items

    def _scalar(self, text: str, keys: Keys) -> Any:
        if text in _NULLS:
            return None
        number = _NUMBER.fullmatch(text)
        if not (number or text in _BOOLEANS) or self._keep_text(keys):
            return text
        if not number:
            return _BOOLEANS[text]
        return float(text) if number[1] else int(text)

    def _mapping(self, keys: Keys, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            if type(event) is not yaml.ScalarEvent:
                raise _fault(event, "a key must be text", "Quote text that starts with { or [.")
            key = event.value
            if key in own:
                raise _fault(event, f"the key {key!r} appears twice", "Remove or rename one.")
            if key == _MERGE and event.implicit[0]:
                merged |= self._merged(event, keys, depth)
            else:
                own[key] = self._value(self._next(), (*keys, key), depth)
        return merged | own if merged else own

    def _merged(self, event: Any, keys: Keys, depth: int) -> dict[str, Any]:
        if type(first := self._next()) is yaml.SequenceStartEvent:
            parts = self._items(keys, depth + 1)
        else:
            parts = [self._value(first, keys, depth + 1)]
        if not all(isinstance(part, dict) for part in parts):
            raise _fault(event, "'<<' merges only mappings", "Give it the alias of a mapping.")
        return {key: item for part in reversed(parts) for key, item in part.items()}

    def _record(self, event: Any, keys: Keys, depth: int) -> Any:
        events, source = [event], self._next

        def next_and_keep() -> Any:
            events.append(source())
            return events[-1]

        self._next = next_and_keep
        value = self._build(event, keys, depth)
        self._next = source
        self._anchors[event.anchor] = events
        return value

    def _replay(self, alias: Any, keys: Keys, depth: int) -> Any:
        """Builds an anchor's value afresh, so that no two places share a list or a mapping."""
        if (events := self._anchors.get(alias.anchor)) is None:
            hint = "Define it above, or quote text that starts with *."
            raise _fault(alias, f"the alias *{alias.anchor} has no anchor", hint)
        self._alias_budget -= sum(1 + len(getattr(e, "value", "")) // 64 for e in events)
        if self._alias_budget < 0:
            raise _fault(alias, "aliases expand far past the file's size", "Use fewer of them.")
        outer = self._next, self._replaying
        self._next, self._replaying = iter(events).__next__, True
        value = self._value(self._next(), keys, depth + 1)
        self._next, self._replaying = outer
        return value
