"""What the words around some digits say of them: their sign, and whether they are a date."""

# ruff: noqa: RUF001 - look-alike characters are what it reads.

import re
from functools import lru_cache
from typing import Literal

# "bare" is a size that may be of either sign, as in "Coffee: $4.50", but as a source is positive.
Sign = Literal["-", "+", "either", "bare"]

# How far a sentence is read to each side.
_REACH = 80
_SIGN = re.compile(
    r"""(?:
        # A range or a subtraction, an accountant's brackets, a tolerance.
        (?P<either>(?:[\d%)]\ |[-+/])[-–] | \( | ±)
      | (?P<minus>(?<![\w%)])[-–] | \bnegative\  | (?:\b(?:is|was|of|at|to)|:)\ minus\ )
      | (?<![\w%)])\+
      | \b(?:is|are|was|were|be|of|at|has|have|up|rose|grew|gained|increased)
        (?:\ (?:by|to|now|still|only|currently|about|around|roughly|approximately)){0,2}\ ~?
    )(?:[$€£¥₹]\ ?|(?-i:[A-Z]{3})\ ?)?\Z""",
    re.IGNORECASE | re.VERBOSE,
)
_SENTENCE_END = re.compile(r"[.!?;]\s|\n")
# Words that stand in for a minus sign, by their stems.
_LESS = re.compile(
    r"(?<![a-z])(?:f[ae]ll|drop|declin|decreas|reduc|shr[aiu]nk|s[aiu]nk|slip|slid|dip|plung|cut"
    r"|down\b|low|less\b|fewer|below|under\b|behind|short|minus|negative|off\b|south|west|earl"
    r"|los[est]|deficit|debt|debit|ow(?:e|ing)|due|overdra|withdr|outflow|spen[dt]|pa(?:y|id)"
    r"|cost|charg|fees?\b|expens|purchas|transaction|transfer|refund|credit|discount|rebate|sav[ei]"
    r"|deduct|subtract|remov|differ|gap|cheap)"
)

_PAIR = re.compile(r"(?<!/)(\d\d?)/(\d\d?|(?:19|20)\d\d)\b(?![./,]\d|%)")
_DATED = re.compile(
    r"\b(?:on|due|until|till|since|before|after|date[ds]?|(?:mon|tues|wednes|thurs|fri|satur|sun)day)"
    r"[:,]? \Z",
    re.IGNORECASE,
)
_SCORED = re.compile(r"(?:\b(?:scor|rat[ei]|pass|fail)\w*(?::| is| was| of)?|=) ?\Z", re.IGNORECASE)
_WORKED = re.compile(r" of\b| \([\d.]+%|[-+*/x×÷()\d.,$% ]{0,80}[=≈]")
_COUNTED = re.compile(r" [a-z]{2,}(?<!wa)(?<!ha)(?:s|ed)\b")


@lru_cache(maxsize=1024)
def names_less(key: str) -> bool:
    return bool(_LESS.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", key).lower()))


def sign_at(text: str, start: int, end: int) -> Sign:
    """A figure is positive if it is given as a value or a rise, as in "the balance is 12"."""
    found = _SIGN.search(text, max(start - 32, 0), start)
    if found and found["minus"]:
        return "-"
    if found and "+" in found[0] and not found["either"]:
        return "+"
    before = _SENTENCE_END.split(text[max(start - _REACH, 0) : start])[-1]
    after = _SENTENCE_END.split(text[end : end + _REACH])[0]
    if (found and found["either"]) or _LESS.search(f"{before} {after}".lower()):
        return "either"
    return "+" if found else "bare"


def slashed_date(text: str, start: int) -> re.Match[str] | None:
    """3/15, "on 3/4" or 24/7, but not a share: 3/4, "3/15 seats", "3/15 = 0.2"."""
    if not (pair := _PAIR.match(text, start)) or _WORKED.match(text, pair.end()):
        return None
    low, high = sorted(map(int, pair.groups()))
    if not 1 <= low <= 12 or 31 < high < 1900:
        return None
    reach = max(start - 16, 0)
    if pair[0] == "24/7" or "/0" in f"/{pair[0]}" or _DATED.search(text, reach, start):
        return pair
    is_share = _SCORED.search(text, reach, start) or _COUNTED.match(text, pair.end())
    return None if high <= 12 or is_share else pair
