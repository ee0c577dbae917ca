"""How a model rewrote a value that it was given, as a rule that says nothing about the value."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date
from itertools import product
from urllib.parse import quote, unquote

from pytest_uaef.cassettes.texts import escaped
from pytest_uaef.privacy import dates

_WORD = re.compile(r"[^\W\d_]+|\d+")
_CASES = ("same", "lower", "upper", "title")
_PLAIN: dict[str, Callable[[str], str]] = {
    "same": str,
    "lower": str.lower,
    "upper": str.upper,
    "title": str.title,
    "quoted": lambda value: quote(value, safe=""),
    "unquoted": unquote,
    "escaped": escaped,
    "unescaped": lambda value: re.sub(r'\\(["\\])', r"\1", value),
    "compact": lambda value: re.sub(r"\W", "", value),
}
_MONTHS = "January February March April May June July August September October November December"
_NUMERIC_DATES = [
    separator.join(order)
    for separator in ("-", "/", ".", "")
    for month, day in (("{mm}", "{dd}"), ("{m}", "{d}"))
    for order in (("{y}", month, day), (month, day, "{y}"), (day, month, "{y}"))
]
_WORDED_DATES = [
    form.replace("M", month).replace("D", day)
    for form in (
        "M D, {y}",
        "M D {y}",
        "D M {y}",
        "D M, {y}",
        "D of M {y}",
        "D of M, {y}",
        "D-M-{y}",
    )
    for month, day in product(("{month}", "{mon}"), ("{d}", "{dd}", "{d}{th}"))
]
_FEWEST_DIGITS, _LONGEST_COUNTRY_CODE = 4, 3


def rule_for(given: str, written: str) -> str | None:
    return next((rule for rule in _rules(given, written) if rewrite(given, rule) == written), None)


def _rules(given: str, written: str) -> Iterator[str]:
    yield from _PLAIN
    # Such as a name that the model read out of an email address, or the street of an address.
    if written.lower() in given.lower() and (count := len(_WORD.findall(written))):
        starts = range(len(_WORD.findall(given)))
        yield from (f"words {at} {count} {case}" for at, case in product(starts, _CASES))
    if dates.DATE.fullmatch(given):
        forms = product(range(len(dates.readings(given))), _NUMERIC_DATES + _WORDED_DATES)
        yield from (f"date {reading} {form}" for reading, form in forms)
    elif re.fullmatch(r"[\d\W]+", written) and len(digits := _digits(written)) >= _FEWEST_DIGITS:
        yield f"digits {re.sub('[0-9]', '#', written)}"
        # The model put a country code before the number, in place of any leading zero.
        added = len(digits) - len(_digits(given).lstrip("0"))
        if written.startswith("+") and 0 < added <= _LONGEST_COUNTRY_CODE:
            yield f"digits {written[: added + 1]}{re.sub('[0-9]', '#', written[added + 1 :])}"


def rewrite(value: str, rule: str) -> str | None:
    """Give None if the rule does not fit the value."""
    name, _, form = rule.partition(" ")
    if name == "digits":
        digits = _digits(value)[-form.count("#") :]
        return form.replace("#", "{}").format(*digits) if len(digits) == form.count("#") else None
    if name == "words":
        at, count, case = form.split()
        words = list(_WORD.finditer(value))[int(at) :][: int(count)]
        return _PLAIN[case](value[words[0].start() : words[-1].end()]) if words else None
    if name == "date":
        reading, _, form = form.partition(" ")
        readings = sorted(each for each in dates.readings(value) if _day(each))
        day = _day(readings[min(int(reading), len(readings) - 1)]) if readings else None
        return _written(day, form) if day else None
    return _PLAIN[name](value)


def _digits(text: str) -> str:
    return re.sub(r"[^0-9]", "", text)


def _day(reading: dates.Day) -> date | None:
    with suppress(ValueError):
        return date(int(reading[0]), *reading[1:])
    return None


def _written(day: date, form: str) -> str:
    month = _MONTHS.split()[day.month - 1]
    ending = "th" if 4 <= day.day <= 20 else {1: "st", 2: "nd", 3: "rd"}.get(day.day % 10, "th")
    numbers = {"y": day.year, "m": day.month, "d": day.day, "mm": f"{day:%m}", "dd": f"{day:%d}"}
    return form.format(month=month, mon=month[:3], th=ending, **numbers)
