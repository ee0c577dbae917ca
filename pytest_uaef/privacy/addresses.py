"""Email addresses, IPv6 addresses and IBANs."""

import ipaddress
import re
from collections.abc import Iterator

from pytest_uaef.privacy.credentials import URL_PASSWORD
from pytest_uaef.privacy.finding import Detector, Finding

# Latin, Greek and Cyrillic only: in scripts without spaces, an address would swallow its sentence.
_LETTER = "A-Za-z\xc0-\u052f"
_MAILBOX_BACKWARDS = re.compile(rf"(?:[{_LETTER}0-9_.+-]|(?i:b2%)|'(?=[{_LETTER}]))+")
_DOMAIN = re.compile(rf"(?:[{_LETTER}0-9-]{{1,63}}+\.){{1,8}}(xn--[a-z0-9]+|[{_LETTER}]{{2,24}})")
_URL_PASSWORD = re.compile(URL_PASSWORD)
# As in icon@2x.png.
_FILE_TYPES = frozenset(["png", "jpg", "jpeg", "gif", "svg", "webp", "js", "css", "json"])


def _read_email(text: str, at: int, end: int) -> Iterator[Finding]:
    domain = _DOMAIN.match(text, end)
    mailbox = domain and _MAILBOX_BACKWARDS.match(text[max(0, at - 128) : at][::-1])
    if not domain or not mailbox:
        return
    login = _URL_PASSWORD.search(text, max(0, at - 400), end + 1)
    if login and login.end() == end:
        return
    name = mailbox[0][::-1].lstrip(".+-")
    is_file = domain[1] in _FILE_TYPES and domain[0].count(".") == 1
    if name and name != "git" and not is_file:
        yield Finding("email", at - len(name), domain.end())


_IPV6 = re.compile(
    r"(?<!\w)(?:[0-9a-f]{1,4}(?::[0-9a-f]{1,4}){7}"
    r"|(?:[23f][0-9a-f]{3}|(?:64|[0-9a-f]{4}):[0-9a-f]{1,4})(?::[0-9a-f]{1,4}){0,6}"
    r"::(?:[0-9a-f]{1,4}(?::[0-9a-f]{1,4}){0,5})?)(?!\w)",
    re.ASCII | re.IGNORECASE,
)
# A fingerprint of bytes, a slice such as [2000::2], or a name such as face::add.
_NOT_IPV6 = re.compile(r"(?:\w\w:)+\w\w|\d+::\d*|\D+")


def _read_ipv6(text: str, start: int, end: int) -> Iterator[Finding]:
    for match in _IPV6.finditer(text, max(0, start - 39), end + 40):
        if match.start() <= start < match.end() and not _NOT_IPV6.fullmatch(match[0]):
            try:
                ipaddress.IPv6Address(match[0])
            except ValueError:
                return
            yield Finding("ip_address", *match.span())


_IBAN_COUNTRIES = {
    15: "NO",
    16: "BE",
    18: "DK FI FK FO GL NL SD",
    19: "MK SI",
    20: "AT BA EE KZ LT LU MN XK",
    21: "CH HR LI LV",
    22: "BG BH CR DE GB GE IE ME RS VA",
    23: "AE GI IL IQ OM SO TL",
    24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "LY PT ST",
    26: "IS TR",
    27: "BI DJ FR GR IT MC MR SM",
    28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
    29: "BR EG PS QA UA",
    30: "JO KW MU YE",
    31: "MT SC",
    32: "LC",
    33: "RU",
}
_IBAN_LENGTHS = {code: size for size, codes in _IBAN_COUNTRIES.items() for code in codes.split()}
# One UUID in some thousands ends in what would pass the checksum.
_UUID_START = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-$", re.IGNORECASE)


def _read_iban(text: str, start: int, end: int) -> Iterator[Finding]:
    length = _IBAN_LENGTHS[text[start : start + 2].upper()]
    rest = re.compile(rf"(?:[ .-]?[A-Za-z0-9]){{{length - 4}}}(?![A-Za-z0-9])").match(text, end)
    if rest and not _UUID_START.search(text, max(start - 19, 0), start):
        rotated = rest[0] + text[start:end]
        if int("".join(str(int(char, 36)) for char in rotated if char.isalnum())) % 97 == 1:
            yield Finding("iban", start, rest.end())


DETECTORS = (
    Detector("@|%40", _read_email),
    Detector(r"::|:(?:[0-9a-f]{1,4}:){6}", _read_ipv6),
    Detector(rf"\b(?:{'|'.join(_IBAN_LENGTHS).lower()})\d\d", _read_iban, "(?:[ .-]?[a-z0-9]){3}"),
)
