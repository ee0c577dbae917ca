"""One linear pass over a text: RE2 finds the triggers, and the detectors read around them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

from pytest_uaef.errors import ConfigError
from pytest_uaef.privacy import addresses, assignments, credentials, numbers
from pytest_uaef.privacy.finding import KINDS, Finding, merged, placeholder_label, replaced
from pytest_uaef.privacy.known import KnownValues
from pytest_uaef.privacy.linear import compile_linear
from pytest_uaef.privacy.view import MASK, View, ascii_bytes, pieces

_DETECTORS = (
    *credentials.DETECTORS,
    *assignments.DETECTORS,
    *numbers.DETECTORS,
    *addresses.DETECTORS,
)
_KIND = re.compile(r"[A-Za-z][A-Za-z0-9_ -]*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_UNMASKED = re.compile(f"[^{MASK}]+")
_TOUCHES = re.compile(r"(?<=\w)(?:[.,:-]?[\w(+]| [\d(+])|(?<=\w[.,:-])[\w(+]|(?<=\d )[\d(+]")
_MOST_PASSES = 4


def find_pii(text: str, patterns: Mapping[str, str] | None = None) -> list[Finding]:
    """The personal data and credentials in `text`, in order and never overlapping.

    `patterns` adds kinds of your own, each with a regular expression in RE2's syntax; a bad one
    is a ConfigError. Placeholders are not findings.
    """
    return scanner_for(patterns).scan([text]).get(text, [])


def scanner_for(patterns: Mapping[str, str] | None) -> "Scanner":
    for kind, pattern in (patterns or {}).items():
        if not isinstance(kind, str) or not _KIND.fullmatch(kind):
            raise ConfigError(
                f"pii_patterns: {kind!r} cannot name a kind. Start with a letter and use ASCII "
                "letters, digits and underscores, as in 'employee_id'."
            )
        if not isinstance(pattern, str) or not pattern:
            raise ConfigError(
                f"pii_patterns.{kind}: expected a regular expression as text, such as 'E-[0-9]+'."
            )
    return _scanner(tuple((patterns or {}).items()))


class Scanner:
    """The built-in detectors and one set of the user's patterns."""

    def __init__(self, patterns: Sequence[tuple[str, str]]) -> None:
        self._patterns = {kind: _compile_own(kind, pattern) for kind, pattern in patterns}
        known_labels = "|".join(map(placeholder_label, (*KINDS, *self._patterns)))
        self.placeholder = re.compile(rf"\[(?:{known_labels})_[1-9][0-9]*\]")

    def scan(self, strings: Sequence[str]) -> dict[str, list[Finding]]:
        """The findings of each of these distinct strings that has any."""
        view = View(strings, self.placeholder)
        return view.by_string(self.find(view.text))

    def find(self, text: str, known: KnownValues | None = None) -> list[Finding]:
        """Findings in a view's text, which may overlap. `known` learns them, and adds its own."""
        found: list[Finding] = []
        for _ in range(_MOST_PASSES):
            new = [*self._find_own(text), *_find_built_in(text)]
            if known:
                for kind, start, end in new:
                    known.add(kind, text[start:end])
                new += known.find(text)
            found += new
            # Values that touch can hide each other, so look again with these masked.
            if not any(_TOUCHES.match(text, edge) for _, *edges in new for edge in edges):
                break
            text = replaced(text, merged(new), lambda _, value: MASK * len(value))
        return found

    def _find_own(self, joined: str) -> Iterator[Finding]:
        if not self._patterns:
            return
        # String by string, so that `^` and `$` mean what the user expects.
        for offset, piece in pieces(joined):
            text = piece if piece.isascii() else _SURROGATE.sub("\ufffd", piece)
            for kind, (pattern, group) in self._patterns.items():
                for match in pattern.finditer(text):
                    for part in _UNMASKED.finditer(text, *match.span(group)):
                        yield Finding(kind, offset + part.start(), offset + part.end())


_scanner = lru_cache(maxsize=32)(Scanner)


def _compile_own(kind: str, pattern: str) -> tuple[Any, int]:
    """The pattern, and the number of the group that it reports."""
    try:
        compiled = compile_linear(pattern)
    except ValueError as error:
        raise ConfigError(
            f"pii_patterns.{kind}: {pattern!r} is not a valid pattern ({error}). Patterns use "
            "RE2's syntax, which has no lookaround or backreferences. To redact only a part of "
            "a match, write that part as (?P<value>...)."
        ) from None
    return compiled, compiled.groupindex.get("value", 0)


@cache
def _triggers() -> tuple[Any, re.Pattern[bytes]]:
    # RE2 is fast only without groups, so it says where, and `re` then says which.
    triggers = [detector.trigger.encode() for detector in _DETECTORS]
    whole = "|".join(each.trigger + each.followed_by for each in _DETECTORS)
    return compile_linear(whole.encode()), re.compile(b"(%b)" % b")|(".join(triggers))


def _find_built_in(text: str) -> list[Finding]:
    where, which = _triggers()
    folded = ascii_bytes(text).lower()
    found: list[Finding] = []
    position = 0
    while hit := where.search(folded, position):
        start, position = hit.span()
        trigger = which.match(folded, start, min(position, start + 64))
        assert trigger is not None
        assert trigger.lastindex is not None
        detector = _DETECTORS[trigger.lastindex - 1]
        position = trigger.end() if detector.followed_by else position
        for finding in detector.read(text, start, position):
            found.append(finding)
            position = max(position, finding.end)
    return found
