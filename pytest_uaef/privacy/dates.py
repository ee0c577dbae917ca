"""Full dates, in the ways that people and programs write them."""

import re
from collections.abc import Set
from functools import lru_cache

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_YEAR = r"(?:19|20)\d\d"
# As in date(1990, 4, 5).
_ARGUMENTS = r"(?<=\(\d{4}), ?\d\d?, ?\d\d?"
_YEAR_FIRST = rf"{_YEAR}(?:[-/.]\d\d?[-/.]\d\d?|[01]\d[0-3]\d|[ -]{_MONTH}[ -]\d\d?|{_ARGUMENTS})"
_BEFORE_YEAR = rf"(?:\d\d?[-/.]\d\d?[-/.]|{_MONTH} {_DAY},? |{_DAY}(?: of |[ -])?{_MONTH},?[ -]?)"

DATE = re.compile(
    rf"(?:(?<![a-z0-9])|(?<=%[23][0-9a-f]))(?:{_YEAR_FIRST}|{_BEFORE_YEAR}(?:{_YEAR}|\d\d(?!:)))(?!\d)",
    re.ASCII | re.IGNORECASE,
)
_PART = re.compile(rf"{_YEAR}|\d\d?|{'|'.join(_MONTHS)}")

Day = tuple[str, int, int]


@lru_cache(maxsize=64)
def readings(date: str) -> Set[Day]:
    """Each (year, month, day) that a match of DATE may mean. None without a four-digit year."""
    parts = _PART.findall(date.lower())
    if len(parts) != 3:
        return set()
    if len(parts[0]) == 4:
        year, orders = parts[0], [(parts[1], parts[2])]
    elif len(parts[2]) == 4:
        year, orders = parts[2], [(parts[0], parts[1]), (parts[1], parts[0])]
    else:
        return set()
    return {
        (year, _MONTHS.index(month) + 1 if month.isalpha() else int(month), int(day))
        for month, day in orders
        if day.isdigit()
    }


def date_around(text: str, year_start: int) -> re.Match[str] | None:
    """The date whose year starts here."""
    if date := DATE.match(text, year_start):
        return date
    dates = DATE.finditer(text, max(0, year_start - 24), year_start + 5)
    return next((date for date in dates if date.end() == year_start + 4), None)
