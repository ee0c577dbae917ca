"""One linear pass over a text: RE2 finds the triggers, and the detectors read around them."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from hashlib import sha256
from typing import Any

from pytest_uaef.errors import ConfigError
from pytest_uaef.privacy import addresses, assignments, commands, credentials, numbers, records
from pytest_uaef.privacy.finding import (
    KINDS,
    PEOPLE_KINDS,
    Finding,
    merged,
    placeholder_label,
    replaced,
)
from pytest_uaef.privacy.known import KnownValues
from pytest_uaef.privacy.linear import compile_linear
from pytest_uaef.privacy.view import MASK, SEPARATOR, View, ascii_bytes, pieces

_DETECTORS = (
    *credentials.DETECTORS,
    *assignments.DETECTORS,
    *records.DETECTORS,
    *commands.DETECTORS,
    *numbers.DETECTORS,
    *addresses.DETECTORS,
)
_KIND = re.compile(r"[A-Za-z][A-Za-z0-9_ -]*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_UNMASKED = re.compile(f"[^{MASK}]+")
_TOUCHES = re.compile(r"(?<=\w)(?:[.,:-]?[\w(+]| [\d(+])|(?<=\w[.,:-])[\w(+]|(?<=\d )[\d(+]")
_MOST_PASSES = 4
# The findings of strings of this length are kept: prompts and tools' results repeat in a run.
_SHORTEST_KEPT, _LONGEST_KEPT = 400, 100_000
# Strings and findings, counted together.
_MOST_KEPT = 20_000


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
        known_labels = "|".join(map(placeholder_label, (*KINDS, *PEOPLE_KINDS, *self._patterns)))
        self.placeholder = re.compile(rf"\[(?:{known_labels})_[1-9][0-9]*\]")
        self._kept: dict[bytes, list[Finding]] = {}
        self._kept_count = 0

    def scan(self, strings: Sequence[str]) -> dict[str, list[Finding]]:
        """The findings of each of these distinct strings that has any."""
        view = View(strings, self.placeholder)
        return view.by_string(self.find(view.text))

    def find(self, text: str, known: KnownValues | None = None) -> list[Finding]:
        """Findings in a view's text, which may overlap. `known` learns them, and adds its own."""
        found: list[Finding] = []
        people: list[Finding] = []
        whole = text
        for _ in range(_MOST_PASSES):
            new = self._find_in_strings(text)
            if known:
                for kind, start, end in new:
                    known.add(kind, text[start:end])
                people += [each for each in new if each.kind in PEOPLE_KINDS]
                new += known.find(text)
            new = [each for each in new if each.kind not in PEOPLE_KINDS]
            found += new
            # Values that touch can hide each other, so look again with these masked.
            if not any(_TOUCHES.match(text, edge) for _, *edges in new for edge in edges):
                break
            text = replaced(text, merged(new), lambda _, value: MASK * len(value))
        return [*found, *people, *known.people.find(whole)] if known else found

    def _find_in_strings(self, text: str) -> list[Finding]:
        """Look up each long string, and scan the others together."""
        found = []
        rest = []
        # From each of these positions on, the others lag behind the text by so much.
        lag_from, lags = [0], [0]
        offset = 0
        for piece in text.split(SEPARATOR):
            size = len(piece)
            if _SHORTEST_KEPT <= size < _LONGEST_KEPT:
                found += [_moved(each, offset) for each in self._find_kept(piece)]
                lag_from.append(offset - lags[-1])
                lags.append(lags[-1] + size + 1)
            else:
                rest.append(piece)
            offset += size + 1
        for each in self._find_anew(SEPARATOR.join(rest)):
            found.append(_moved(each, lags[bisect_right(lag_from, each.start) - 1]))
        return found

    def _find_kept(self, text: str) -> list[Finding]:
        """Scan a text once. Only its hash and the positions of its findings are kept."""
        key = sha256(text.encode(errors="surrogatepass")).digest()
        if (found := self._kept.get(key)) is None:
            if self._kept_count >= _MOST_KEPT:
                self._kept, self._kept_count = {}, 0
            found = self._kept[key] = self._find_anew(text)
            self._kept_count += 1 + len(found)
        return found

    def _find_anew(self, text: str) -> list[Finding]:
        return [*self._find_own(text), *_find_built_in(text)]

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


def _moved(finding: Finding, by: int) -> Finding:
    return Finding(finding.kind, finding.start + by, finding.end + by)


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
            # An address may hold a phone number, which is a finding of its own.
            if finding.kind not in PEOPLE_KINDS:
                position = max(position, finding.end)
    return found
