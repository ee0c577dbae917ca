"""What a name such as `dateOfBirth` or `DB_PASSWORD` says about its value."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from pytest_uaef.privacy.dates import DATE
from pytest_uaef.privacy.finding import PLACEHOLDER, Finding
from pytest_uaef.privacy.numbers import CARD, PHONE, SSN, is_card
from pytest_uaef.privacy.people import (
    any_text,
    first_and_last_name,
    postal_address,
    words_of_name,
    written_name,
)
from pytest_uaef.privacy.view import MASK


class Label(NamedTuple):
    """`locate` gives the sensitive part of a value, or None for one such as "unknown"."""

    kind: str
    locate: Callable[[str], re.Match[str] | None]

    def find(self, text: str, start: int, end: int) -> list[Finding]:
        """Find the sensitive parts of the value `text[start:end]`."""
        value = text[start:end]
        part = MASK not in value and self.locate(value)
        if not part:
            return []
        span = start + part.start(), start + part.end()
        return words_of_name(text, *span) if self.kind == "name" else [Finding(self.kind, *span)]


# These keys pass their parent's label on, as in {"phone": {"number": ...}}. The capitals are
# DynamoDB's types.
WRAPPERS = ("value", "number", "stringValue", "S", "N", "SS", "NS", "L", "M")
# How the key ends that holds a record's name, as in {"name": "DB_PASSWORD", "value": ...}.
NAME_KEYS = "name|key|header|field|label|variable|var|param|parameter|property|attribute|type|id"
# These keys say what they hold only together with their parent, as in {"name": {"first": ...}}.
NEEDS_PARENT = (
    "name|(?:display|formatted)_?name|first|last|middle|given|family|full|formatted|lines?_?[1-3]?"
)
# What stands where a secret would: a state, a type, a mask or a reference to a variable.
_NO_SECRET = re.compile(
    r"(?i:none|null|nil|true|false|yes|no|n/a|ok|str|string|int|integer|object|required|optional"
    r"|unknown|undefined|missing|empty|invalid|incorrect|wrong|expired|hidden|redacted|xxx+"
    r"|passed|failed|success|pending|done|sent|valid|enabled|disabled"
    r"|[\s*\u2022.,:_#?-]*|your[_-].*"
    r"|<[^<>]*>|\[redacted[^\]]*\]|\$\{\w+\}|\{\{?\s?\w+\s?\}\}?)|\$[A-Z_]+|os\.(?:environ|getenv).*"
)
_ANYTHING = re.compile(r".+", re.DOTALL)
_OPAQUE = re.compile(r"(?=.+[0-9A-Z])(?=.*[a-z0-9])\S{8,}|\S{20,}")
SCHEME = re.compile(r"(?i:bearer|basic|token|digest|api-?key|bot) +")
_CODE = re.compile(r"[0-9]{3,8}")
_WEEKDAY = re.compile(r"[A-Za-z,. (]*")
_FOREIGN_DATE = re.compile(r"\d\d?\D{1,16}(?:19|20)\d\d|\d{4}\D\d\d?\D\d\d?\D?|\d{6}|\d{8}")


def _secret(value: str) -> re.Match[str] | None:
    return None if _NO_SECRET.fullmatch(value) else _ANYTHING.match(value)


def _opaque(value: str) -> re.Match[str] | None:
    """For names that also hold ordinary words, as in `"authorization": "approved"`."""
    if _NO_SECRET.fullmatch(value) or value.startswith(("/", "http", "arn:")):
        return None
    return _OPAQUE.fullmatch(value)


def generated(value: str) -> re.Match[str] | None:
    """For names with a qualifier that is not known, which may hold a setting or a time."""
    is_mixed = any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    return _opaque(value) if is_mixed and not DATE.match(value) else None


def _header(value: str) -> re.Match[str] | None:
    scheme = SCHEME.match(value)
    if not scheme:
        return _opaque(value) or ("=" in value and _secret(value)) or None
    return _secret(value[scheme.end() :]) and _ANYTHING.match(value, scheme.end())


def _birth_date(value: str) -> re.Match[str] | None:
    date = DATE.search(value, 0, 48)
    if date and _WEEKDAY.fullmatch(value, 0, date.start()):
        return date
    return _FOREIGN_DATE.fullmatch(value)


def _card(value: str) -> re.Match[str] | None:
    match = CARD.fullmatch(value)
    return match if match and is_card(value) else None


_NUMBER = "(?:_?(?:number|num|no))?"
HEADER = Label("credential", _header)
SECRET = Label("credential", _secret)
OPAQUE = Label("credential", _opaque)
_PEOPLE = (
    "(?:customer|passenger|patient|person|people|employee|guest|travell?er|recipient|sender|student"
    "|(?:card|account|policy)?_?holder|beneficiary|applicant|candidate|contact|buyer|payee|payer"
    "|insured|claimant|driver|spouse|mother|father|guardian|attendee|resident|borrower|caller)s?"
)
ROLES = "(?:customer|passenger|patient|employee|guest|travell?er|recipient|applicant|student)s?"
_MAYBE_PEOPLE = (
    "(?:(?:user|owner|author|member|client|manager|assignee|profile|billing|shipping|tenant|doctor)s?"
    "|address|facts)"
)
# The last words of a name in snake case. Plurals are listed where they hold no count.
_NAMES = (
    (
        "dobs?|d_o_b|dates?_?of_?birth|birth_?(?:date|day)s?|date_born|born(?:_on)?",
        Label("date_of_birth", _birth_date),
    ),
    (
        "[a-z]*pass_?words?|passwd|pass_?phrase|pass_?code|secrets?"
        "|(?:db|smtp|mysql|redis|admin|user|root|ftp|mail|proxy)_?(?:pass|pwd?)"
        "|(?:api|secret|secret_?access|private|account|subscription|signing|encryption)_?keys?"
        "|(?:access|refresh|auth|api|bearer|session|security)_?token",
        SECRET,
    ),
    ("authorization|cookie", HEADER),
    ("token|pwd?|credentials?|access_?key", OPAQUE),
    (
        f"(?:pin{_NUMBER}|cvv2?|cvc|otp)(?:_code)?|security_?code",
        Label("credential", _CODE.fullmatch),
    ),
    (
        f"(?:(?:tele|cell)?phone|mobile|cell|tel|fax|msisdn|whatsapp){_NUMBER}s?|contact_?number",
        Label("phone", PHONE.fullmatch),
    ),
    (f"(?:ssn|social_?security){_NUMBER}s?", Label("ssn", SSN.fullmatch)),
    (f"(?:(?:credit|debit)?card|cc|pan){_NUMBER}s?", Label("credit_card", _card)),
    (
        "(?:first|last|middle|given|family|sur|fore|maiden|nick)_?names?|[fl]name"
        f"|name_(?:first|last|middle|given|family|full|on_(?:card|account))|{_PEOPLE}_?names?",
        Label("name", any_text),
    ),
    (
        f"(?:full|legal|real|preferred)_?names?|name_formatted|{_MAYBE_PEOPLE}_names?"
        f"|(?:{_PEOPLE}|{_MAYBE_PEOPLE})_(?:display|formatted)_?name|(?:card|account)_?holder",
        Label("name", written_name),
    ),
    (
        "street(?:_?(?:address|name|line))?|addr(?:ess)?_?(?:lines?|line_?[1-3]|[1-3])"
        "|addresses_lines?_?[1-3]?",
        Label("address", any_text),
    ),
    (ROLES, Label("name", first_and_last_name)),
    ("addr|address(?:es)?(?:_formatted|_full)?|ship_to", Label("address", postal_address)),
)
# Words after a name that leave its meaning as it is.
QUALIFIER = (
    "confirm(?:ation|ed)?|again|repeat(?:ed)?|retyped?|verify|verification|hash(?:ed)?|digest|salt"
    "|plain|clear|(?:plain|clear)?text|raw|value|string|str|b64|base_?64|hex|enc|encoded|encrypted"
    "|new|old|current|previous|temp|tmp|prod|production|staging|dev|test|live|primary|secondary"
    "|backup|home|work|header|full|pem"
)
_NAME = re.compile(
    rf"(?:^|_)(?:{'|'.join(f'({names})' for names, _ in _NAMES)})(?:_?(?:{QUALIFIER}))*(?:_?\d)?$"
)
# Any other words after these may still name the secret itself, as in API_KEY_BILLING.
_QUALIFIED_SECRET = re.compile(
    r"(?:^|_)(?:pass_?word|passwd|secret|(?:api|private)_?key|(?:access|auth)_token)_"
)
_ABOUT_A_SECRET = re.compile(
    r"_(?:id|name|arn|ref|file|path|dir|url|uri|type|policy|length|len|version|algorithm|algo"
    r"|method|scheme|format|pattern|regex|rule|field|env|var|prefix|status|error|at|date|region)s?$"
)
# Questions and actions about a secret, and tokens that only mark a place.
_HARMLESS_NAME = re.compile(
    r"^(?:has|is|no|needs|requires?|use|forgot|reset|change|get|check|ask)_(?!token|password_)"
    r"|(?:^|_)(?:e_?mail|ip|mac|wallet|host|server|repo|repository)_(?:addr|full_name)"
    r"|(?:^|_)(?:page|next|prev|previous|continuation|pagination|cursor|sync|idempotency|request|client"
    r"|input|output|max|first|last|per|stop|eos|bos|pad|start|starting|end)_token$"
)
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+")
LONGEST_NAME = 48


@lru_cache(maxsize=4096)
def _label_for(name: str) -> Label | None:
    words = _WORD_BREAK.sub("_", PLACEHOLDER.sub("x", name)).lower().strip("_")
    match = _NAME.search(words)
    if _HARMLESS_NAME.search(words):
        return None
    if match and match.lastindex:
        return _NAMES[match.lastindex - 1][1]
    is_secret = _QUALIFIED_SECRET.search(words) and not _ABOUT_A_SECRET.search(words)
    return Label("credential", generated) if is_secret else None


def label_for(name: str) -> Label | None:
    """None for an ordinary name. Only its last words count."""
    return _label_for(name[-LONGEST_NAME:])


_NEEDS_PARENT = re.compile(NEEDS_PARENT, re.IGNORECASE)
_PAIR_NAME = re.compile(r"[\w./:-]{1,80}(?: \w{1,20}){0,2}")
ONLY_PEOPLE_HAVE = re.compile(
    r"e[_-]?mail(?:_?address)?|dob|date[_ ]?of[_ ]?birth|birth_?da(?:te|y)|ssn"
    "|(?:first|last)_?name",
    re.IGNORECASE,
)
_FIELD_NAME = re.compile(r"[a-z]+(?:[_A-Z-][a-z]+)*")
_COMMON_FIELD = re.compile(
    r"(?i)(?:user_?)?(?:name|id)?|e-?mail|login|role|host|port|url|age|city|zip|type|status|value"
)


def label_under(key: str, parent: Callable[[], str]) -> Label | None:
    """Label a key such as `first` by its parent's key, which is looked up only then."""
    return label_for(f"{parent()}_{key}") if _NEEDS_PARENT.fullmatch(key) else None


def label_of_pair(name: str, value: Any, in_list: bool, length: int = 2) -> Label | None:
    """Label the item after `name` in a list of `length`, unless that lists the names of fields."""
    label = label_for(name) if _PAIR_NAME.fullmatch(name) else None
    if not label or not isinstance(value, str):
        return label if length == 2 else None
    is_word = value.replace("_", "").replace(" ", "").isalpha()
    if is_word and (label_for(value) or _COMMON_FIELD.fullmatch(value)):
        return None
    if length > 2:
        return label if label.kind == "credential" and generated(value.replace(" ", "")) else None
    return label if in_list or not _FIELD_NAME.fullmatch(value) else None
