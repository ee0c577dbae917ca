"""Matching a real request to a redacted one, which gives the real value of each placeholder.

Redacting the request again would not do: a value may be labelled only by a later call.
"""

import re
from collections.abc import Callable, Iterable
from typing import Any

from pytest_uaef._util.caching import cached_property
from pytest_uaef.cassettes.ignoring import IGNORED
from pytest_uaef.cassettes.spellings import rewrite
from pytest_uaef.cassettes.texts import Plain, document, escaped, map_leaves
from pytest_uaef.privacy import PLACEHOLDER, dates
from pytest_uaef.privacy.people import any_text
from pytest_uaef.privacy.view import unescaped

_LETTERS = r"(?:[^\W\d_]|\\+u[0-9a-fA-F]{4})++"
_NUMBER = r"[+(]?\d[\d ().\xa0\u2010-\u2013-]{0,30}?\d"
# What a placeholder may stand for where nothing labels the value yet. A looser shape would take
# a change to the words around the value for a part of it.
_SHAPES = {
    "NAME": rf"(?:[^\W\d_]['\u2019])?{_LETTERS}",
    "ADDRESS": r"\w[\w ,#/'-]{0,80}?(?:\. [\w ,#/'-]{1,12}?)??\.??",
    "DATE_OF_BIRTH": rf"(?i:{dates.DATE.pattern})",
    "EMAIL": r"[\w.%+'-]+(?:@|%40)[\w-]+(?:\.[\w-]+)+",
    **dict.fromkeys(("PHONE", "SSN", "CREDIT_CARD"), _NUMBER),
}
_ONE_WORD = r"\S+?"

# It gives each value that a request is known to hold, with its kind as in a placeholder.
Search = Callable[[], Iterable[tuple[str, str]]]


class Values:
    """The real values of one cassette's placeholders, as far as requests have shown them."""

    def __init__(self, placeholders: dict[str, Plain]) -> None:
        self.placeholders = placeholders
        self.known: dict[str, str] = {}

    def matches(self, recorded: Plain, request: Plain, search: Search) -> bool:
        """Tell whether the requests are the same, and if so, learn the values."""
        match = _Match(self, search)
        if is_same := match.same(recorded, request):
            self.known = match.known
        return is_same

    def is_ours(self, name: str) -> bool:
        return name in self.placeholders or IGNORED.fullmatch(name) is not None

    def restored(self, response: Plain) -> Plain:
        """A value that the model made up is in no request, and stays a placeholder."""
        for name, facts in self.placeholders.items():
            if name not in self.known and facts.get("from") in self.known:
                value = rewrite(self.known[facts["from"]], facts["rule"])
                self.known |= {} if value is None else {name: value}
        restored: Plain = map_leaves(response, self._restored, keys=True)
        return restored

    def _restored(self, leaf: Any) -> Any:
        if not (isinstance(leaf, str) and "[" in leaf):
            return leaf
        if leaf in self.known:
            return int(self.known[leaf]) if self._is_number(leaf) else self.known[leaf]
        is_json = document(leaf) is not None
        for name in filter(self._is_number, self.known) if is_json else ():
            leaf = leaf.replace(f'"{name}"', self.known[name])

        def value(found: re.Match[str]) -> str:
            text = self.known.get(found[0], found[0])
            return escaped(text) if is_json else text

        return PLACEHOLDER.sub(value, leaf)

    def _is_number(self, name: str) -> bool:
        return "number" in self.placeholders.get(name, ()) and self.known[name].isdecimal()


class _Match:
    def __init__(self, values: Values, search: Search) -> None:
        self._values, self._search, self.known = values, search, dict(values.known)

    @cached_property
    def _found(self) -> list[tuple[str, str]]:
        return sorted(set(self._search()), key=lambda each: (-len(each[1]), each))

    def same(self, recorded: Any, real: Any) -> bool:
        if isinstance(recorded, dict):
            return isinstance(real, dict) and self._same_fields(recorded, real)
        if isinstance(recorded, list):
            is_alike = isinstance(real, list) and len(recorded) == len(real)
            return is_alike and all(map(self.same, recorded, real))
        if recorded == real:
            return isinstance(recorded, bool) is isinstance(real, bool)
        if not isinstance(recorded, str):
            return False
        if type(real) in (int, float):
            is_number = "number" in self._values.placeholders.get(recorded, ())
            text = str(int(real)) if is_number and real % 1 == 0 else str(real)
            return bool(is_number or IGNORED.fullmatch(recorded)) and self._fits(recorded, text)
        if not isinstance(real, str):
            return False
        # Redaction may space the JSON in a string differently.
        if (old := document(recorded)) is not None and (new := document(real)) is not None:
            return self.same(old, new)
        return "number" not in self._values.placeholders.get(recorded, ()) and self._fits(
            recorded, real
        )

    def _same_fields(self, recorded: Plain, real: Plain) -> bool:
        old, new = [k for k in recorded if k not in real], [k for k in real if k not in recorded]
        if len(old) != len(new) or not all(map(self._fits, old, new)):
            return False
        renamed = dict(zip(old, new, strict=True))
        return all(self.same(item, real[renamed.get(key, key)]) for key, item in recorded.items())

    def _fits(self, recorded: str, real: str) -> bool:
        places = [each for each in PLACEHOLDER.finditer(recorded) if self._values.is_ours(each[0])]
        if not places or not real.startswith(recorded[: places[0].start()]):
            return False
        ends = [*(each.start() for each in places[1:]), len(recorded)]
        # Each way to read the text so far: how many placeholders it covers, its end, its values.
        ways, seen = [(0, places[0].start(), self.known)], set()
        while ways:
            index, at, known = ways.pop()
            if index == len(places):
                if at == len(real):
                    self.known = known
                    return True
                continue
            if (index, at) in seen:
                continue
            seen.add((index, at))
            name, label = places[index].group(0, 1)
            after = recorded[places[index].end() : ends[index]]
            readings = self._readings(name, label, known, real, at, after)
            for text, value in reversed(readings):
                learnt = known if name in known or value == name else known | {name: value}
                ways.append((index + 1, at + len(text) + len(after), learnt))
        return False

    def _readings(
        self, name: str, label: str, known: dict[str, str], real: str, at: int, after: str
    ) -> list[tuple[str, str]]:
        """Give each text at this place that the placeholder may stand for, with its value."""
        is_ignored = IGNORED.fullmatch(name) is not None
        is_settled = name in known and not is_ignored
        values = [known[name]] if is_settled else [v for kind, v in self._found if kind == label]
        readings = [
            (text, value)
            for value in (*values, name)
            for text in _spellings(value)
            if real.startswith(text + after, at)
        ]
        if not (readings or is_ignored):
            shape = re.compile(_SHAPES.get(label, _ONE_WORD))
            ends = (end for end in range(at + 1, at + 200) if real.startswith(after, end))
            texts = (real[at:end] for end in ends if end <= len(real))
            # Such as "null" or "not found", which redaction would not have taken for a value.
            texts = (text for text in texts if label not in ("NAME", "ADDRESS") or any_text(text))
            readings = [(text, unescaped(text)) for text in texts if shape.fullmatch(text)]
            readings = [each for each in readings if not is_settled or each[1] == known[name]]
        if is_settled or is_ignored:
            return readings
        # Two placeholders of one kind stood for two values, unless one was a number.
        taken = {
            value
            for other, value in known.items()
            if other.startswith(f"[{label}_") and self._type(other) == self._type(name)
        }
        return [each for each in readings if each[1] not in taken]

    def _type(self, name: str) -> bool:
        return "number" in self._values.placeholders.get(name, ())


def _spellings(value: str) -> Iterable[str]:
    once = [escaped(value), escaped(value, ascii_only=True)]
    return dict.fromkeys([value, *once, *map(escaped, once)])
