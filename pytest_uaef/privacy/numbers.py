"""Runs of digits: cards, SSNs, phone numbers and IPv4 addresses.

A distinctive shape counts unless the words before it call it something else, such as an order
number. Any other run counts only when the words around it say what it is.
"""

import re
from collections.abc import Iterator

from pytest_uaef.privacy.finding import Detector, Finding

_GAP = r"(?:[ .-]|[ -]?\(|\)[ .-]?)"
_MORE = rf"(?:{_GAP}?\d)"
# Seven digits or more, except for those that open with an ISO date: traces are full of them.
_OPENINGS = (
    *(rf"\d{{{size}}}{_GAP}\d{_MORE}{{{6 - size}}}" for size in (1, 2, 3)),
    rf"\d{{4}}(?:[ .]|\) ?)?\d{_MORE}{{2}}",
    r"\d{4}-\d{3}",
    r"0\d{3}-\d\d-\d",
    r"\d{1,3}\.\d{1,3}\.\d{1,3}\.\d",
)
_TRIGGER = rf"\b(?:{'|'.join(_OPENINGS)}){_MORE}*"

_EXTENSION = r"(?: ?(?:x|ext\.? ?)\d{1,6})?"
# A number that is joined to more letters or digits is part of an id, a price or a time.
# A comma does not join: it also parts the cells of a CSV row.
_ALONE_BEFORE = r"(?<![\w$€£¥])(?<!\d[.-])"
_ALONE_AFTER = r"(?!\w|[.:-]\d|%(?!\w))"
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_SHAPES = re.compile(
    rf"(?<!\w)(?<!\w\.)(?P<ip_address>{_OCTET}(?:\.{_OCTET}){{3}})(?!\w|\.\d)"
    rf"|{_ALONE_BEFORE}(?:"
    r"(?P<credit_card>(?<!\+)(?:\d{12,19}|\d{4}(?P<gap>[ .-])"
    r"(?:\d{6}(?P=gap)\d{4,5}|\d{4}(?P=gap)\d{4}(?P=gap)\d{1,4}(?P<tail>(?P=gap)\d{3})?)))"
    r"|(?P<ssn>\d{3}-\d\d-\d{4}|(?<!\d )[1-8]\d\d \d\d \d{4}(?! \d))"
    r"|(?P<phone>(?:"
    r"(?:(?:\+?1|001)[ .-]?)?(?:\(\d{3}\)[ -]?\d{3}[ .-]?|\d{3}[.-]\d{3}[.-])\d{4}"
    r"|(?<!\d )(?:\+?1 )?[2-9]\d\d \d{3}[ -]\d{4}(?! \d)"
    rf"|(?:\((?=\+\d{{1,3}}\)))?\+[1-9]{_MORE}{{8,14}}"
    rf"|(?<!\d )00(?=[1-9]\d{{0,2}} )\d{_MORE}{{9,14}}"
    r"|\((?:0[1-9]|0?[1-9]\d{1,3})\) ?\d{3,5}[ -]\d{3,4}"
    r"|(?<!\d )0[1-9](?:\d{0,3}(?P<sep>[ .-])\d{2,4}(?:(?P=sep)\d{2,4}){1,3}|\d{1,3} \d{6,8})"
    rf"){_EXTENSION})"
    rf"){_ALONE_AFTER}",
    re.ASCII,
)
PHONE = re.compile(rf"\+?\(?\d(?:(?:{_GAP}|/| - )?\d){{6,14}}{_EXTENSION}", re.ASCII)
SSN = re.compile(r"\d{3}[ .-]?\d\d[ .-]?\d{4}", re.ASCII)
CARD = re.compile(r"\d(?:[ .-]?\d){11,18}", re.ASCII)
_LOOSE = re.compile(
    rf"{_ALONE_BEFORE}\+?\(?\d{_MORE}{{6,18}}+{_EXTENSION}(?!,\d){_ALONE_AFTER}", re.ASCII
)
_NETWORK = re.compile(
    r"4\d{12}(?:\d{3}){0,2}|(?:5[0-8]|2[2-7]|35)\d{14}|3[47]\d{13}|3[0689]\d{12}"
    r"|6\d{15}(?:\d{3})?|(?:2131|1800)\d{11}"
)
_DATE_OR_DECIMAL = re.compile(r"\d\d?([.-])\d\d?\1(?:19|20)\d\d\b.*|\d{4}\.\d\d\.\d\d|\+?\d+\.\d+")
_INSIDE_ID = re.compile(r"\b(?:[A-Z]{2,}|[0-9a-f]*\d[0-9a-f]*)-\Z")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+|[\0\1]")
_NUMBER_WORDS = _words("number numbers num no nr id ids is was are code s")
_FILLERS = _words(
    "number numbers num no nr is was are s it at on to via me us him her them my your his our "
    "their the a this new back please now be will should has been changed updated file registered"
)
_OTHER_THINGS = _words(
    "order orders invoice tracking ticket reference ref confirmation booking reservation serial "
    "sku isbn ean upc imei part item product transaction txn shipment flight timestamp ts trace "
    "span request po model case price amount total"
)
_ID_WORDS = _OTHER_THINGS | _words("id ids barcode gtin hash seed")
_VERSION_WORDS = _words("version versions ver v release build firmware section chapter upgraded")
_PHONE_WORDS = _words(
    "phone phones phonenumber telephone tel ph mobile mob cell cellphone fax landline hotline "
    "msisdn whatsapp sms dial"
)
# These also stand before other numbers, as in a tool call's id.
_PHONE_HINTS = _words(
    "call called calling text texted message messages reach reached contact ring answer "
    "answering office desk home work"
)
_PHONE_NOUN_AFTER = re.compile(r"[ -]?\(?(?:mobile|cell|fax|office|home|work)\b(?! ?\w|:)", re.I)
_CARD_WORDS = _words("card cards cc pan visa mastercard amex maestro discover creditcard")


def is_card(number: str) -> bool:
    """Whether the digits pass the Luhn check."""
    digits = [int(char) for char in reversed(number) if char.isdigit()]
    total = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return total > 0 and total % 10 == 0


def is_card_under(key: str, digits: str) -> bool:
    """Tell whether a JSON number is a card. Barcodes and 64-bit ids have the rarer lengths."""
    if not (_NETWORK.fullmatch(digits) and is_card(digits)):
        return False
    return len(digits) not in (13, 19) or _ID_WORDS.isdisjoint(_words_before(key, len(key)))


def digits_of(number: str) -> str:
    return "".join(filter(str.isdigit, number))


def _words_before(text: str, start: int) -> list[str]:
    """The nearest first, back to another number or the start of the string."""
    words = []
    for word in reversed(_WORD.findall(text, max(0, start - 48), start)):
        if not word.isalpha():
            break
        words.append(word.lower())
    return words


def _subject(words: list[str], skipped: frozenset[str]) -> str:
    return next((word for word in words if word not in skipped), "")


def _read_run(text: str, start: int, end: int) -> Iterator[Finding]:
    first = start
    while first > max(0, start - 2) and text[first - 1] in "+(":
        first -= 1
    found = False
    # The margin takes in an extension, and shows what the run is joined to.
    for shape in _SHAPES.finditer(text, first, end + 16):
        if shape.start() < end and (finding := _judge_shape(text, shape)):
            found = True
            yield finding
    loose = None if found else _LOOSE.search(text, first, end + 16)
    if loose and loose.start() <= start and (finding := _judge_loose(text, loose)):
        yield finding


def _judge_shape(text: str, shape: re.Match[str]) -> Finding | None:
    start, end = shape.span()
    words = _words_before(text, start)
    if shape["ip_address"]:
        is_address = _is_address(shape[0], text[max(0, start - 16) : start], words)
        return Finding("ip_address", start, end) if is_address else None
    named_otherwise = _subject(words, _NUMBER_WORDS) in _OTHER_THINGS
    if shape[0][0] not in "+(" and (named_otherwise or _is_inside_id(text, start, words)):
        return None
    if shape["credit_card"]:
        # Three more digits may be the end of a long number, or the card's security code.
        for stop in (end, end - 4) if shape["tail"] else (end,):
            if _is_likely_card(text[start:stop], words):
                return Finding("credit_card", start, stop)
        return None
    if shape["ssn"] or (_names_ssn(words) and SSN.fullmatch(shape[0])):
        return Finding("ssn", start, end)
    is_phone = len(digits_of(shape[0])) >= 9 and not _DATE_OR_DECIMAL.fullmatch(shape[0])
    return Finding("phone", start, end) if is_phone else None


def _names_ssn(words: list[str]) -> bool:
    subject = _subject(words, _FILLERS)
    return subject in ("ssn", "social") or (subject == "security" and "social" in words)


def _is_inside_id(text: str, start: int, words: list[str]) -> bool:
    named = bool(words) and (words[0] == "ssn" or words[0] in _PHONE_WORDS | _CARD_WORDS)
    return not named and bool(_INSIDE_ID.search(text, max(0, start - 16), start))


def _is_address(address: str, before: str, words: list[str]) -> bool:
    if address.startswith(("0.", "127.", "255.")):
        return False
    is_pinned = before.endswith(("==", ">=", "<=", "~="))
    is_browser = before.endswith("/") and not before.endswith("//") and address.endswith(".0.0")
    return not (is_pinned or is_browser or _subject(words, _FILLERS) in _VERSION_WORDS)


def _is_likely_card(number: str, words: list[str]) -> bool:
    if not is_card(number):
        return False
    if words[:1] == ["id"]:
        return False
    return bool(_NETWORK.fullmatch(digits_of(number))) or not _CARD_WORDS.isdisjoint(words[:6])


def _judge_loose(text: str, loose: re.Match[str]) -> Finding | None:
    start, end = loose.span()
    if text[start] == "(" and ")" not in loose[0]:
        start += 1
    number = text[start:end]
    words = _words_before(text, start)
    subject = _subject(words, _FILLERS)
    if _names_ssn(words):
        return Finding("ssn", start, end) if SSN.fullmatch(number) else None
    if subject in _CARD_WORDS and CARD.fullmatch(number) and is_card(number):
        return Finding("credit_card", start, end)
    if not PHONE.fullmatch(number) or _DATE_OR_DECIMAL.fullmatch(number):
        return None
    if subject in _PHONE_WORDS:
        return Finding("phone", start, end)
    grouped = not number.isdigit()
    # "Call me at" is about a phone, whatever the digits look like. "call" alone is not.
    hinted = subject in _PHONE_HINTS and (grouped or words[0] in ("at", "on", "me", "us"))
    hinted |= "number" in words[:3] and subject in ("contact", "callback")
    hinted |= words[:3] == ["is", "number", "my"]
    hinted |= grouped and bool(_PHONE_NOUN_AFTER.match(text, end))
    return Finding("phone", start, end) if hinted else None


DETECTORS = (Detector(_TRIGGER, _read_run),)
