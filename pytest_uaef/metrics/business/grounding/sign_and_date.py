"""What the words around some digits say of them: their sign, and whether they are a date."""

# ruff: noqa: RUF001 - look-alike characters are what it reads.

import re
from functools import lru_cache

# How far a sentence is read to each side.
_REACH = 80
_SENTENCE_END = re.compile(r"[.!?;]\s|\n")
_MINUS = re.compile(r"(?<![^\s(:|=])(?<![\d%)] )(?:[-–][$€£¥₹]?|[$€£¥₹][-–])\Z")
# A range, a subtraction, an accountant's brackets or a tolerance.
_UNCLEAR = re.compile(r"[-–(±] ?[$€£¥₹]?\Z")
# Words that may stand in for a minus sign, or that speak of a size, by their stems.
_LESS = re.compile(
    r"f[ae]ll|drop|declin|decreas|reduc|shr[aiu]nk|s[aiu]nk|slip|slid|dip|plung|cut|down$|lower"
    r"|less$|fewer|below|under$|behind|ahead|short|minus|negative|off$|south|west|earl|los[est]"
    r"|deficit|debt|debit|dr$|red$|ow(?:e|ing)|due|overdra|withdr|outflow|spen[dt]|pa(?:y|id)"
    r"|cost|charg|fees?$|expens|purchas|transaction|transfer|refund|credit|discount|coupon|promo"
    r"|rebate|save|tax|deduct|subtract|remov|differ|gap|cheap|backorder|amount|gift|voucher"
)

_PAIR = re.compile(r"(?<!/)(\d\d?)/(\d\d?|(?:19|20)\d\d)\b(?![./,]\d|%)")
_DATED = re.compile(
    r"\b(?:on|due|until|till|since|before|after|date[ds]?|(?:ship|arrive|depart|expire)s"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day)[:,]? \Z",
    re.IGNORECASE,
)
_SCORED = re.compile(r"(?:\b(?:scor|rat[ei]|pass|fail)\w*(?::| is| was| of)?|=) ?\Z", re.IGNORECASE)
_WORKED = re.compile(r" of\b| \([\d.]+%|[-+*/x×÷()\d.,$% ]{0,80}[=≈]")
_COUNTED = re.compile(r" [a-z]{2,}(?<!wa)(?<!ha)(?<!i)(?:s|ed)\b")


@lru_cache(maxsize=1024)
def words_of(text: str) -> frozenset[str]:
    """Those of a sentence, or of a key such as netLoss."""
    return frozenset(word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", text))


def speaks_of_less(words: frozenset[str]) -> bool:
    return any(map(_LESS.match, words))


def sentence_around(text: str, start: int, end: int) -> str:
    before = _SENTENCE_END.split(text[max(start - _REACH, 0) : start])[-1]
    return f"{before} {_SENTENCE_END.split(text[end : end + _REACH])[0]}"


def sign_at(text: str, start: int) -> int:
    """-1 or 1, or 0 if a mark before the figure leaves it open."""
    reach = max(start - 3, 0)
    if _MINUS.search(text, reach, start):
        return -1
    return 0 if _UNCLEAR.search(text, reach, start) else 1


def slashed_date(text: str, start: int) -> re.Match[str] | None:
    """24/7, 03/04, 12/2027 or "on 3/4". With no such cue, 3/15 may be a count, and is checked."""
    if not (pair := _PAIR.match(text, start)) or _WORKED.match(text, pair.end()):
        return None
    low, high = sorted(map(int, pair.groups()))
    reach = max(start - 16, 0)
    if not 1 <= low <= 12 or 31 < high < 1900 or _SCORED.search(text, reach, start):
        return None
    has_cue = high >= 1900 or "/0" in f"/{pair[0]}" or _DATED.search(text, reach, start)
    return pair if pair[0] == "24/7" or (has_cue and not _COUNTED.match(text, pair.end())) else None
