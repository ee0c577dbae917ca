"""Labelled values in text: `password=hunter2`, `"pin": 1234` or `born on 5 April 1990`."""

import re
from collections.abc import Iterable, Iterator

from pytest_uaef.privacy.dates import DATE
from pytest_uaef.privacy.finding import Detector, Finding
from pytest_uaef.privacy.labels import LONGEST_NAME, QUALIFIER, generated, label_for
from pytest_uaef.privacy.records import label_in_record, read_pair
from pytest_uaef.privacy.values import BEFORE_VALUE, OPENING_QUOTE, closing_quote, read_bare

# The last letters of the names that labels.py knows, and what may follow them.
_ENDINGS = (
    "pass(?:_?(?:word|wd|phrase|code))?|pwd?|phrase|secret|key|token|credential|pin|cvv|cvc|otp"
    "|security|authorization|cookie|phone|mobile|cell|tel|fax|msisdn|whatsapp|contact|ssn|card|cc"
    r"|pan|name|holder|addr(?:ess)?|street|ship_?to|\b(?:first|last|middle|given|family|line)"
)
_ANY_QUALIFIER = "pass_?word|passwd|secret|api[_-]?key|token|name|addr"
_REST_OF_NAME = rf"(?:[ _-]?(?:{QUALIFIER}|number|num|no|code|line|s|\d)){{0,3}}"
_ASSIGNS = r"""(?:\\{0,15}["'`]|\*\*)? ?[:=]"""
_AFTER_NAME = rf"""(?:{_ASSIGNS}| is[: ]|\\{{0,15}}["'],\s*b?\\*["'][^"']*["'][^:])"""
_NAME_END = re.compile(rf"(?:{_REST_OF_NAME}|[\w-]{{1,32}})(?={_AFTER_NAME})", re.IGNORECASE)
# As in .netrc, `aws configure set` or a table's row: only a space, and a generated value.
_BEFORE_SPACE = "password|access_key|session_token|api_?key|auth_?token"
_SPACED_NAME = re.compile(rf"(?:{_BEFORE_SPACE})\Z", re.IGNORECASE)
_SPACED_VALUE = re.compile(
    r" {1,40}(?:\| +)?([^\s\"'`\\\0\1<>()\[\]|=-][^\s\"'`\\\0\1<>()\[\]]{7,256})(?<![.,;:])"
)
# Most labels are JSON keys with a plain value, and need no more than this.
_PLAIN_FIELD = re.compile(r'"(\w{1,48})": ?"([^"\\\0,:\])}][^"\\\0]{0,200})"')

_NAME_BACKWARDS = re.compile(r"([\w.-]+)(?: [A-Za-z]+){0,2}")
_SIGN = re.compile(r"""(?:\\*["'`]|\*\*)? ?(?P<sign>[:=]>?|(?i:is):?)(?:\*\*)?""" + BEFORE_VALUE)
_SAID = ("credential", "name")
_NEXT_IN_LIST = re.compile(r"""\\*["'],\s{0,40}""")


def _read_label(text: str, start: int, end: int) -> Iterable[Finding]:
    field = _PLAIN_FIELD.match(text, text.rfind('"', max(0, start - LONGEST_NAME), start))
    if field and field.start(1) <= start < field.end(1) and (label := label_for(field[1])):
        return label.find(text, *field.span(2))
    name = _NAME_END.match(text, end)
    if name:
        return _read_assignment(text, name.end())
    spaced = _SPACED_VALUE.match(text, end)
    is_secret = spaced and _SPACED_NAME.search(text, max(0, start - 20), end)
    return (
        [Finding("credential", *spaced.span(1))]
        if spaced and is_secret and generated(spaced[1])
        else []
    )


def _read_assignment(text: str, name_end: int) -> Iterator[Finding]:
    backwards = _NAME_BACKWARDS.match(text[max(0, name_end - LONGEST_NAME) : name_end][::-1])
    sign = _SIGN.match(text, name_end)
    if not backwards or not sign:
        yield from read_pair(text, name_end)
        return
    name, phrase = backwards[1][::-1], backwards[0][::-1]
    # The words before can make a label, as in "API key", or undo one, as in "next token".
    label = label_for(phrase) if name.lower() == "token" else label_for(name) or label_for(phrase)
    if not label and sign["sign"] == ":":
        label = label_in_record(name, text, name_end)
    is_arn = sign[0] == ":" and text.endswith(":secret", 0, name_end)
    # "The address is ..." and "the phone is ..." go on in too many ways.
    if not label or is_arn or (sign["sign"][0].isalpha() and label.kind not in _SAID):
        return
    position = sign.end()
    while quote := OPENING_QUOTE.match(text, position):
        close = closing_quote(text, quote)
        found = label.find(text, quote.end(), close)
        yield from found
        following = found and sign["list"] and _NEXT_IN_LIST.match(text, close)
        if not following:
            return
        position = following.end()
    yield from read_bare(label, name, sign["sign"], text, position)


_MARKS = r"""[\s\\"'`*_:=>|(\[,-]"""
_REST_OF_LABEL = r"(?:[_ ]?(?:date|day))?s?"
_DATE_CLASS = r"(?:\w{1,8}\.)?(?:date(?:time)?|timestamp)\([\\\"']{0,16}"
_BEFORE_BIRTH_DATE = re.compile(
    rf"{_REST_OF_LABEL}(?: ?\([a-z/ -]{{1,12}}\))?{_MARKS}{{0,24}}?"
    r"(?:(?:[^\W\d]{1,20}(?:'s)?,? ){0,6}?(?:is|was|are|as|to|on|of|be|[^\W\d]{1,20}:)"
    rf"{_MARKS}{{1,8}}?(?:the )?)?(?:{_DATE_CLASS})?(?={DATE.pattern})",
    re.IGNORECASE,
)
_BIRTH_DATE_ASSIGNED = re.compile(f"{_REST_OF_LABEL}(?={_ASSIGNS})", re.IGNORECASE)
_PLURAL = re.compile(r"(?:date|day|dob)s", re.IGNORECASE)
_BETWEEN_DATES = re.compile(r"""\\*["']?(?:,? and |,\s{0,40})\\*["']?""")


def _read_birth_date(text: str, start: int, end: int) -> Iterator[Finding]:
    gap = _BEFORE_BIRTH_DATE.match(text, end)
    if not gap and (assigned := _BIRTH_DATE_ASSIGNED.match(text, end)):
        yield from _read_assignment(text, assigned.end())
    # Only a plural, or a list, labels the dates that follow the first.
    several = gap and ("[" in gap[0] or _PLURAL.search(text, max(0, start - 9), end + 6))
    while gap and (date := DATE.match(text, gap.end())):
        yield Finding("date_of_birth", *date.span())
        gap = _BETWEEN_DATES.match(text, date.end()) if several else None


DETECTORS = (
    Detector(r"dob|d\.o\.b\.?|birth|\bborn", _read_birth_date),
    Detector(f"(?:{_ENDINGS})", _read_label, f"{_REST_OF_NAME}{_AFTER_NAME}"),
    Detector(f"(?:{_BEFORE_SPACE})", _read_label, r" [ |]*[!-~]{8}"),
    Detector(f"(?:{_ANY_QUALIFIER})", _read_label, f"[a-z0-9_-]{{1,32}}{_ASSIGNS}"),
)
