"""Values that were found once, and the other places where they stand."""

import re
from collections.abc import Iterator

from pytest_uaef.privacy import dates
from pytest_uaef.privacy.finding import PEOPLE_KINDS, Finding
from pytest_uaef.privacy.labels import label_for
from pytest_uaef.privacy.numbers import digits_of
from pytest_uaef.privacy.occurrences import follows_url_escape, occurrences, url_spellings
from pytest_uaef.privacy.people import KnownPeople
from pytest_uaef.privacy.view import SEPARATOR, readable, unescaped

_SHORTEST = 4
_DISTINCTIVE = 8
# An underscore with no word beyond it is Markdown's emphasis.
_JOINED_BEFORE = re.compile(r"(?<=[^\W_])|(?<=[^\W_]_)|(?<=[^\W_]__)|(?<=\d[.,:/-])\d", re.ASCII)
_JOINED_AFTER = re.compile(r"_{0,2}[^\W_]|(?<=\d)[.,:/-]\d", re.ASCII)
_WORD_BEFORE = re.compile(r"[A-Za-z_]+\Z")


class KnownValues:
    def __init__(self) -> None:
        self.people = KnownPeople()
        self._values: set[str] = set()
        self._kinds: dict[str, str] = {}
        self._unquoted: dict[str, str] = {}
        self._needles: dict[str, str] = {}
        self._written_dates: dict[str, str] = {}
        self._birth_dates: set[dates.Day] = set()
        self._birth_years: set[str] = set()

    def add(self, kind: str, value: str) -> None:
        if kind in PEOPLE_KINDS:
            self.people.add(kind, value)
            return
        if value in self._values:
            return
        self._values.add(value)
        self.note_kind(value, kind)
        needle = readable(value)
        days = dates.readings(needle) if kind == "date_of_birth" else None
        if days and dates.DATE.fullmatch(needle):
            # Searching for the year finds the date however it is written.
            self._birth_dates.update(days)
            self._written_dates[needle] = kind
            self._birth_years.update(year for year, _, _ in days)
            return
        quoted = needle.replace("\\", "\\\\").replace('"', '\\"')
        if quoted != needle:
            self._unquoted[quoted] = needle
        spellings = [needle, quoted]
        if kind in ("phone", "ssn", "credit_card"):
            spellings.append(digits_of(needle))
        for spelling in spellings:
            # A password that is "password" must not take the labels of other passwords with it.
            is_label = spelling.isalpha() and label_for(spelling)
            if len(spelling) >= _SHORTEST and SEPARATOR not in spelling and not is_label:
                self._needles.setdefault(spelling, kind)

    def spelt_as(self, text: str) -> str:
        """The value that a piece of a longer text stands for, without its escapes."""
        value = unescaped(text)
        return self._unquoted.get(value, value)

    def note_kind(self, value: str, kind: str) -> None:
        self._kinds.setdefault(value, kind)

    def kind_of(self, value: str, found_as: str) -> str:
        """Give a password that is also a name the kind that `pii_leak` looks for."""
        return self._kinds.get(value, found_as) if found_as in PEOPLE_KINDS else found_as

    def kind_of_number(self, digits: str) -> str | None:
        """A short number may be anything, so only a long one is taken for a known value."""
        return self._needles.get(digits) if len(digits) > _DISTINCTIVE else None

    def find(self, text: str) -> Iterator[Finding]:
        if not (self._needles or self._birth_years):
            return
        needles = url_spellings(self._needles | self._written_dates, text) | self._needles
        for start, needle in occurrences(text, needles.keys() | self._birth_years):
            end = start + len(needle)
            if needle in needles and _stands_alone(text, start, end):
                yield Finding(needles[needle], start, end)
            date = dates.date_around(text, start) if needle in self._birth_years else None
            if date and not self._birth_dates.isdisjoint(dates.readings(date[0])):
                yield Finding("date_of_birth", *date.span())


def _stands_alone(text: str, start: int, end: int) -> bool:
    value = text[start:end]
    if len(value) < _DISTINCTIVE or value.isalpha():
        return not (_is_joined_before(text, start) or _JOINED_AFTER.match(text, end))
    longer_number = start > 0 and text[start - 1 : start + 1].isdigit()
    longer_number = longer_number and not follows_url_escape(text, start)
    return not (longer_number or (end < len(text) and text[end - 1 : end + 1].isdigit()))


def _is_joined_before(text: str, start: int) -> bool:
    """A number is no part of its own label, as in PIN4821."""
    if not _JOINED_BEFORE.match(text, start) or follows_url_escape(text, start):
        return False
    word = text[start].isdigit() and _WORD_BEFORE.search(text, max(0, start - 20), start)
    return not (word and (label := label_for(word[0])) and label.kind == "credential")
