"""Many strings as the one text that detectors read, and the way back to their positions."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate

from pytest_uaef.privacy.finding import HASH_LENGTH, HASH_PREFIX, Finding, merged

SEPARATOR = "\x00"
MASK = "\x01"

# JSON inside JSON doubles its backslashes. Escaped quotes are kept: they show where a value ends.
_TERMINAL = r"(?P<terminal>\[[0-9;:?]{0,40}[A-Za-z]|\(B)"
_ESCAPE = re.compile(
    rf"\\(?<!\\\\)\\*+(?:(?:u001[bB]|x1[bB]|033|e){_TERMINAL}|(?P<letter>[nrt/])"
    r"|u(?!0022|005[cC]|000[01])(?P<wide>[0-9a-fA-F]{4})|x(?P<narrow>[c-f][0-9a-fA-F]))"
)
# Slower to search for, so it is used only on text that has the escape character.
_ESCAPE_OR_COLOUR = re.compile(rf"{_ESCAPE.pattern}|\x1b{_TERMINAL.replace('terminal', 'raw')}")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "/": "/"}
_HASH = re.compile(f"{HASH_PREFIX}[0-9a-f]{{{HASH_LENGTH}}}")
# Models like to write numbers with typographic spaces and hyphens.
_TYPOGRAPHY = dict.fromkeys("\xa0\u2009\u202f", " ") | dict.fromkeys("\u2010\u2011\u2013", "-")
_TYPOGRAPHY |= {"\uff1a": ":", "\uff20": "@"}


def unescaped(text: str) -> str:
    return _read_escapes(text, _character)


def _read_escapes(text: str, read: Callable[[re.Match[str]], str]) -> str:
    if "\x1b" in text:
        return _ESCAPE_OR_COLOUR.sub(read, text)
    return _ESCAPE.sub(read, text) if "\\" in text else text


def readable(text: str) -> str:
    """A value as it looks in a view."""
    return _plain_typography(unescaped(text))


def ascii_bytes(text: str) -> bytes:
    """One byte for each character, so that RE2's offsets are the text's own."""
    return text.encode("ascii", "replace")


def pieces(text: str) -> Iterator[tuple[int, str]]:
    """Each string's part of a view's text, with its start."""
    start = 0
    for piece in text.split(SEPARATOR):
        yield start, piece
        start += len(piece) + 1


def _character(escape: re.Match[str]) -> str:
    if escape.lastgroup in ("terminal", "raw"):
        # A colour takes no room. Other codes move the cursor, and so part two words.
        return "" if escape[0].endswith(("m", "[K", "(B")) else " "
    return _ESCAPED.get(escape["letter"]) or chr(int(escape["wide"] or escape["narrow"], 16))


def _plain_typography(text: str) -> str:
    if not text.isascii():
        for fancy, plain in _TYPOGRAPHY.items():
            text = text.replace(fancy, plain)
    return text


def _mask(match: re.Match[str]) -> str:
    return MASK * len(match[0])


class View:
    """`text` is the strings joined, with escapes read and earlier redactions masked."""

    def __init__(self, strings: Sequence[str], placeholder: re.Pattern[str]) -> None:
        self.strings = strings
        self._starts = list(accumulate([len(string) + 1 for string in strings], initial=0))
        # From each of these positions on, the view lags behind the joined strings by so much.
        self._lag_from = [0]
        self._lag = [0]
        # Where a colour starts in the joined strings, so that a value before it ends there.
        self._colours: dict[int, int] = {}
        text = _read_escapes(SEPARATOR.join(strings), self._read_escape)
        self.placeholders: list[str] = placeholder.findall(text)
        if self.placeholders:
            text = placeholder.sub(_mask, text)
        self.text = _plain_typography(_HASH.sub(_mask, text))

    def _read_escape(self, escape: re.Match[str]) -> str:
        character = _character(escape)
        if not character:
            self._colours.setdefault(escape.start() - self._lag[-1], escape.start())
        lag = self._lag[-1] + len(escape[0]) - len(character)
        self._lag_from.append(escape.end() - lag)
        self._lag.append(lag)
        return character

    def _joined_position(self, position: int) -> int:
        return position + self._lag[bisect_right(self._lag_from, position) - 1]

    def by_string(self, findings: Iterable[Finding]) -> dict[str, list[Finding]]:
        """Findings in `text` as sorted findings in the strings that hold any."""
        placed: dict[str, list[Finding]] = {}
        shifted = len(self._lag) > 1
        for kind, start, end in merged(findings):
            if shifted:
                start = self._joined_position(start)
                end = self._colours.get(end) or self._joined_position(end)
            index = bisect_right(self._starts, start) - 1
            offset = self._starts[index]
            finding = Finding(kind, start - offset, end - offset)
            placed.setdefault(self.strings[index], []).append(finding)
        return placed
