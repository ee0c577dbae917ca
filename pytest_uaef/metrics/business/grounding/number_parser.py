"""The figures in a text, however they are spelled."""

# ruff: noqa: RUF001 - look-alike characters are what it reads.

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Literal, NamedTuple

from pytest_uaef.metrics.business.grounding.sign_and_date import slashed_date
from pytest_uaef.metrics.business.values import ROUGH, last_place, rounds_to

_ONES = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: n for n, word in enumerate(_ONES.split())}
_WORDS |= {word: 10 * n for n, word in enumerate(_TENS.split(), start=2)}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "lakh": 10**5, "million": 10**6}
_SCALES |= {"crore": 10**7, "billion": 10**9, "trillion": 10**12}
_SUFFIXES = {"k": 10**3, "b": 10**9, "bn": 10**9} | dict.fromkeys(("m", "mm", "mn", "mio"), 10**6)
_FRACTIONS = {"¼": ".25", "½": ".5", "¾": ".75"}

_WORD, _SCALE, _SUFFIX = "|".join(_WORDS), "|".join(_SCALES), "|".join(_SUFFIXES)
_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|(?-i:May|MAY)|June?|July?|Aug(?:ust)?"
    r"|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\b"
)
_YEAR, _DAY = r"(?:19|20)\d\d\b", r"[0-3]?\d(?:st|nd|rd|th)?\b(?![.,]\d)"
_CURRENCY = r"USD|EUR|GBP|CHF|JPY|INR|CAD|AUD|NZD|CNY|RMB|HKD|SGD|SEK|NOK|DKK|PLN|BRL|MXN|ZAR|Rs\.?"
_SHARE = r"%|per\ ?cent\b|bps\b|basis\ points?\b"
_ABOUT = r"about|around|roughly|nearly|almost|approx\w*\.?|some"
_TOKEN = re.compile(
    rf"""
    # Most of a text is words that start nothing below, and a run of them is passed in one step.
      \b(?:(?!(?:{_WORD}|{_ABOUT}|half|a\ (?:{_SCALE}))\b)[a-z]++\ (?=[a-z]))++
    # Links, placeholders, codes, list numbers, dates, times and ordinals are not figures.
    | https?://[^\s)|]+ | \[[A-Z_]{{1,40}}_\d+\]
    | \b[\da-f]{{8}}(?:-[\da-f]{{4}}){{4}}[\da-f]{{8}}\b
    | ^[ \t#*>-]{{0,8}}(?:\(?\d\d?[.)](?=[ \t])|(?<=\#\ )\d\d?(?:\.\d)+(?=\ (?-i:[A-Z])))
    | \b(?P<year>\d{{4}})(?:[/.]\d\d?[/.]\d\d?\b
        | -\d\d(?:-\d\d(?:T[\d:.+Z-]+)?|(?<=-0\d|-1[012])\b(?<=(?:19|20)\d\d-\d\d)))
    | \b24(?:x7|/7/365)\b | (?<=below\ )zero\b
    | \b\d\d?(?P<mark>[/.])\d\d?(?P=mark)\d{{2,4}}\b | \b\d\d?-\d\d?-{_YEAR}
    | \b\d\d?(?::\d\d){{1,2}}\b | \b\d\d?\ ?[ap]\.?m\b | \b\d{{1,9}}(?:st|nd|rd|th)\b
    | \b{_DAY}[ -]{_MONTH}(?:,?[ -]{_YEAR})? | \b{_MONTH}\.?\ (?:{_YEAR}|{_DAY}(?:,?\ {_YEAR})?)
    | (?P<label>\[\d\d?\] | \b0\d{{2,11}}\b(?![.,]\d)
        | \b(?:step|option|phase|scenario|section)\ \d\d?\b(?![.,]\d|\ ?%))
    | (?P<about>(?:\b(?:{_ABOUT})\ |[~≈]\ ?)[$€£¥₹]?)?
      (?:
        (?:\b(?:{_CURRENCY})|(?<![\w.])|(?<=\.\.)(?=\d)|(?<=\d)x)
        (?P<digits>
          \d{{1,3}}(?:[ '’]\d{{3}}(?!\d)){{1,9}}(?:[.,]\d{{1,30}})?
          | \d{{1,30}}(?:[.,]\d{{1,30}}){{0,9}} | \.\d{{1,30}}
        )(?P<power>e[-+]?\d\d?\b)?(?!\d|(?![x×])[a-z]{{1,9}}\d)
        (?P<scale>\ ?(?:{_SUFFIX})\b|\ (?:{_SCALE})\b)?
      | \b(?P<words>(?:{_WORD}|(?:half\ )?a(?=\ (?:{_SCALE})\b))\b
          (?:[ -](?:(?:{_SCALE})\b(?:\ and(?=\ (?:{_WORD})\b))?|(?:point\ )?(?:{_WORD})\b
            |and\ a\ half\b)){{0,12}})
      )(?P<share>\ ?(?:{_SHARE}))?
      # In "10-15%", the first figure has the unit of the second.
      (?=(?:[-–]|\ (?:–|to|and)\ )[$€£¥₹]?[\d.,]{{1,12}}
        \ ?(?P<later>{_SHARE}|(?:{_SUFFIX}|{_SCALE})\b)|)
    # A name such as SKU-1042 is not a figure either, nor is any part of a longer code.
    | \b(?P<name>[a-z][a-z_]{{0,30}}[-\#]?\d{{1,12}})\b(?![-.]\w) | \b[a-z]\w*(?:[-.]\d\w*)+ | \w+
    """,
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_MONEY = re.compile(rf"(?:[$€£¥₹]|\b(?:{_CURRENCY})) ?$")
_MARKUP = re.compile(r"\*\*|`|[²³]|(?<!\w)_+|(?<!_)_++(?!\w)|\\(?=[,$%])|\{(?=,\})|(?<=\{,)\}")
_DECIMAL_COMMA = re.compile(r"(?<![\d,])\d{1,30},\d\d?(?!,?\d)")
_GROUPED = {
    point: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{others}]\d{{2,3}})*(?<=\d{{3}}))(?:\{point}\d+)?"
    )
    for point, others in ((".", ", '’"), (",", ". '’"))
}


class Reading(NamedTuple):
    """`unit` is the place to which it was rounded."""

    value: Decimal
    unit: Decimal

    def range(self) -> tuple[Decimal, Decimal]:
        return rounds_to(self.value, self.unit, ROUGH)


class Figure(NamedTuple):
    """It has no sign. `readings` holds all that it may mean: 1.500 is 1.5 or 1500.

    A "label" is part of a name or a date. An "amount" is written so that it cannot be one.
    """

    text: str
    readings: list[Reading]
    start: int = 0
    end: int = 0
    kind: Literal["number", "amount", "label"] = "number"


def normalised(text: str) -> str:
    """Unusual digits and spaces as plain ones, without the marks of Markdown or LaTeX."""
    text = _MARKUP.sub("", text).replace(r"\times", "×").replace("−", "-")
    text = re.sub(r"(?:(?<=\d) )?([¼½¾])", lambda found: _FRACTIONS[found[1]], text)
    return unicodedata.normalize("NFKC", text)


def figures_in(text: str, *, loosely: bool = False) -> Iterator[Figure]:
    """`text` is normalised. `loosely` adds the digits of names, the years and parts of lists."""
    commas = bool(_DECIMAL_COMMA.search(text))
    date = None
    for token in _TOKEN.finditer(text):
        if token["digits"] and (
            (date and token.start() < date.end())
            or (date := slashed_date(text, token.start("digits")))
        ):
            if loosely:
                yield from (each._replace(kind="label") for each in _figures(token, False, False))
        elif token["digits"] or (token["words"] and token[0].lower() != "one"):
            yield from _figures(token, loosely, commas)
        elif loosely and (name := token["name"] or token["year"] or token["label"]):
            digits = re.sub(r"\D", "", name)
            # A card is often named by its last four digits.
            readings = [Reading(Decimal(each), Decimal(1)) for each in (digits, digits[-4:])]
            yield Figure(name, readings, kind="label")


def _figures(token: re.Match[str], loosely: bool, commas: bool) -> Iterator[Figure]:
    digits = token["digits"] or ""
    values = _from_digits(digits, commas) if digits else [_from_words(token["words"])]
    # "1200,1500" may be two cells of a table, and so may "77,120" after a comma.
    is_cell = token.string.endswith(",", 0, token.start()) or not _GROUPED["."].fullmatch(digits)
    if not values or (loosely and (is_cell or " " in digits)):
        parts = re.split("[, ]", digits)
        yield from (each for part in parts if len(parts) > 1 for each in figures_in(part))
    if not values:
        return
    start = token.start("digits" if digits else "words")
    money = bool(_MONEY.search(token.string, max(start - 5, 0), start))
    readings = [
        Reading(value * each, precision(value, bool(token["about"] or token["words"])) * each)
        for value in values
        for each in _scales(token, money)
    ]
    text = token.string[start : token.end()]
    is_amount = money or not text.isdigit()
    yield Figure(text, readings, start, token.end(), "amount" if is_amount else "number")


def _scales(token: re.Match[str], money: bool) -> list[Decimal]:
    """What the digits may be multiplied by, the likeliest first."""
    power, written = Decimal(f"1{token['power'] or ''}"), token["scale"] or ""
    scales = [power * _factor(written)]
    # Unless it is money, "5m" may be metres, and "5 B" anything.
    if not money and (written in ("m", "mm") or written[1:].lower() in ("k", "m", "mm", "b")):
        scales = [power, *scales] if written[0] == " " else [*scales, power]
    if token["share"]:
        return [scales[0] * _factor(token["share"]), scales[0]]
    return [*scales, power * _factor(token["later"])] if token["later"] and not written else scales


@lru_cache
def _factor(unit: str) -> Decimal:
    unit = unit.strip().lower()
    if whole := (_SUFFIXES | _SCALES | {"": 1}).get(unit):
        return Decimal(whole)
    return Decimal("0.0001" if unit.startswith("b") else "0.01")


def precision(value: Decimal, rough: bool) -> Decimal:
    """A rough figure, such as "about 1,500", is rounded to its last digit that is not 0."""
    return (
        Decimal(1).scaleb(int(value.normalize().as_tuple().exponent))
        if rough
        else last_place(value)
    )


def _from_digits(digits: str, commas: bool) -> list[Decimal]:
    """1,500 can be one and a half only in a text that shows other decimal `commas`."""
    values = [
        Decimal(re.sub(rf"[^\d{point}]", "", digits).replace(",", "."))
        for point, grouped in _GROUPED.items()
        if grouped.fullmatch(digits)
    ]
    return list(dict.fromkeys(values if commas or "," not in digits else values[:1]))


def _from_words(words: str) -> Decimal:
    total = part = Decimal(0)
    place = Decimal(1)
    for word in re.split("[ -]", words.lower()):
        if _SCALES.get(word, 0) >= 1000:
            total, part, place = total + (part or 1) * _SCALES[word], Decimal(0), Decimal(1)
        elif word in _SCALES:
            part = (part or Decimal(1)) * _SCALES[word]
        elif word == "half":
            part += Decimal("0.5")
        else:
            part += _WORDS.get(word, 0) * place
            place /= 10 if word == "point" or place < 1 else 1
    return total + part
