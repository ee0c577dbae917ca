"""Values in text whose label is another value or a tag: records, pairs and XML."""

import re
from collections.abc import Iterator

from pytest_uaef.privacy.finding import Detector, Finding
from pytest_uaef.privacy.labels import (
    NAME_KEYS,
    ONLY_PEOPLE_HAVE,
    Label,
    label_for,
    label_of_pair,
    label_under,
)
from pytest_uaef.privacy.values import BEFORE_VALUE, OPENING_QUOTE, closing_quote, read_bare

_REACH = 300
_QUOTE = r"""\\{0,15}["']"""
_CLOSED = re.compile(r"\{[^{}]*\}|\([^()]*\)")
# What parts two records: a bracket, a tag, an empty line or the dash of a YAML list.
_BORDER = re.compile(r"[{}()<>\0]|\n\s*?(?:\n|- )")
_NAME_FIELD = re.compile(
    rf"""(?:{NAME_KEYS})(?:{_QUOTE})? ?[:=] ?(?:{_QUOTE})?([\w./:@-]++(?: \w++(?![:=])){{0,3}})""",
    re.IGNORECASE,
)
_PARENT_BACKWARDS = re.compile(r"""[\[\s,]*+[:=]? ?(?:["']\\{0,15})?([\w.-]{1,48})""")
_FIELD_OF_PERSON = re.compile(rf"""\b(?:{ONLY_PEOPLE_HAVE.pattern})[\\"'*]*:""", re.IGNORECASE)
_BEFORE_VALUE = re.compile(BEFORE_VALUE)
_VALUE = rf"values?(?:{_QUOTE})? ?[:=]"
_VALUE_FIELD = re.compile(_VALUE, re.IGNORECASE)
_REST_OF_LINE = re.compile(r"[^\r\n\0,;)}]{0,4096}")


def _without_closed(text: str) -> str:
    return _CLOSED.sub("", _CLOSED.sub("", text))


def _record_around(text: str, start: int, end: int) -> tuple[str, str]:
    """Give the parts of a record before and after a field, without the objects inside it."""
    before = _BORDER.split(_without_closed(text[max(0, start - _REACH) : start]))[-1]
    return before, _BORDER.split(_without_closed(text[end : end + _REACH]), 1)[0]


def label_in_record(key: str, text: str, position: int) -> Label | None:
    """Label a key such as `name` by its object's own key, or by the fields next to it."""

    def parent() -> str:
        before = _without_closed(text[max(0, position - _REACH) : position].rpartition("\0")[2])
        outside, brace, _ = before.rpartition("{")
        found = brace and _PARENT_BACKWARDS.match(outside[-80:][::-1])
        return found[1][::-1] if found else ""

    def owner() -> str:
        fields = " ".join(_record_around(text, position, position))
        return "user" if _FIELD_OF_PERSON.search(fields) else ""

    return label_under(key, parent) or label_under(key, owner)


def _read_record(text: str, start: int, end: int) -> Iterator[Finding]:
    """Read `value: x` by the `name: y` of the same record, before it or after it."""
    gap = _BEFORE_VALUE.match(text, end)
    assert gap is not None
    quote = OPENING_QUOTE.match(text, gap.end())
    value = quote or _REST_OF_LINE.match(text, gap.end())
    assert value is not None
    close = closing_quote(text, quote) if quote else value.end()
    before, after = _record_around(text, start, close)
    # Without borders, as in lines of `name=a value=b`, the names after it are the next record's.
    names = _NAME_FIELD.findall(_VALUE_FIELD.split(before)[-1])
    names = names or _NAME_FIELD.findall(_VALUE_FIELD.split(after)[0])
    if text.endswith("<", 0, start - len(before)):
        names.append(before.partition(" ")[0])
    label = next(filter(None, map(label_for, names)), None)
    if label and quote:
        yield from label.find(text, quote.end(), close)
    elif label and label.kind == "credential":
        yield from read_bare(label, "value", "=", text, gap.end())
    elif label:
        yield from label.find(text, gap.end(), close)


_PAIR_START = re.compile(
    rf"(?P<in_list>[\[,]\s{{0,40}})?[\[(]\s{{0,40}}b?{_QUOTE}(?P<name>[\w ./:-]{{1,80}})\Z"
)
_PAIR_COMMA = re.compile(rf"{_QUOTE},\s{{0,40}}b?")
_PAIR_END = re.compile(rf"{_QUOTE}\s{{0,40}}[\])]")


def read_pair(text: str, name_end: int) -> list[Finding]:
    """Read `["Authorization", "Basic x"]`, or the same as a tuple."""
    comma = _PAIR_COMMA.match(text, name_end)
    quote = comma and OPENING_QUOTE.match(text, comma.end())
    opening = quote and _PAIR_START.search(text, max(0, name_end - 128), name_end)
    if not quote or not opening:
        return []
    close = closing_quote(text, quote)
    value, in_list = text[quote.end() : close], bool(opening["in_list"])
    label = _PAIR_END.match(text, close) and label_of_pair(opening["name"], value, in_list)
    return label.find(text, quote.end(), close) if label else []


_LONGEST_ELEMENT = 16384
_CDATA = "<![CDATA["
_ELEMENT = re.compile(r"<(?P<tag>[\w:.-]++)(?P<attributes>[^<>\0]*+)>\s*+(?:<!\[CDATA\[)?")
_NAME_ELEMENT = re.compile(
    rf"(?:{NAME_KEYS})>([^<>]{{1,80}})</[\w:]+>\s*(?:<(?!value)[\w:]+>[^<>]*</[\w:]+>\s*)??\Z", re.I
)
_NEXT_NAME_ELEMENT = re.compile(rf"</[\w:]+>\s*<[\w:]*(?:{NAME_KEYS})>([^<>]{{1,80}})<", re.I)
_CLOSED_ELEMENT = re.compile(r"<[^<>/][^<>]*>[^<>]*</[^<>]*>")
_OPEN_TAG = re.compile(r"<([\w:.-]+)[^<>]*>\s*\Z")


def _read_element(text: str, end: int, _after: int) -> Iterator[Finding]:
    """Read back from the `</` that ends an element's text."""
    closing, floor = end, max(0, end - _LONGEST_ELEMENT)
    start = text.rfind("<", floor, end)
    if (marks := text.rfind("]]>", max(start, end - 80, 0), end)) >= 0:
        previous = text.rfind("]]>", floor, marks)
        cdata = text.rfind(_CDATA, max(floor, previous), marks)
        start, end = text.rfind("<", floor, max(cdata, 0)), marks
    element = _ELEMENT.match(text, start, end) if start >= 0 else None
    if element and "\0" not in text[start:end] and (label := _label_of(text, element, closing)):
        yield from label.find(text, element.end(), start + len(text[start:end].rstrip()))


def _label_of(text: str, element: re.Match[str], closing: int) -> Label | None:
    tag, start = element["tag"].rpartition(":")[2], element.start()
    before = text[max(0, start - _REACH) : start]
    names = [tag, *_NAME_FIELD.findall(element["attributes"])]
    if tag.lower().endswith(("value", "string")):
        sibling = _NAME_ELEMENT.search(before) or _NEXT_NAME_ELEMENT.match(text, closing)
        names += sibling.groups() if sibling else ()
    return next(filter(None, map(label_for, names)), None) or label_under(
        tag, lambda: "".join(_OPEN_TAG.findall(_CLOSED_ELEMENT.sub("", before)))
    )


DETECTORS = (Detector(_VALUE, _read_record), Detector("</", _read_element))
