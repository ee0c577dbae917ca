"""Where any of many strings stand in a text."""

import re
from collections.abc import Iterator, Mapping, Set
from urllib.parse import quote

from pytest_uaef.privacy.linear import compile_linear
from pytest_uaef.privacy.view import ascii_bytes

# Up to here, a search for each string is quicker than one pass for all.
FEW = 64
_URL_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}")


def occurrences(text: str, needles: Set[str]) -> Iterator[tuple[int, str]]:
    """Yield each needle that the text holds, after its start."""
    if len(needles) <= FEW:
        for needle in needles:
            start = text.find(needle)
            while start >= 0:
                yield start, needle
                start = text.find(needle, start + len(needle))
        return
    # Reversed, a value comes before those that begin it, and so wins.
    ordered = sorted({re.escape(_bytes(needle)) for needle in needles}, reverse=True)
    for match in compile_linear(b"|".join(ordered)).finditer(_bytes(text)):
        if (needle := text[match.start() : match.end()]) in needles:
            yield match.start(), needle


def url_spellings(kinds: Mapping[str, str], text: str) -> dict[str, str]:
    """Give the kind of each value under its URL-encoded spellings, if `text` could hold those."""
    spellings: dict[str, str] = {}
    has_escapes = "%" in text and _URL_ESCAPE.search(text)
    if has_escapes:
        for value, kind in kinds.items():
            quoted = quote(value, safe="", errors="replace")
            spellings[quoted] = spellings[quoted.replace("%20", "+")] = kind
    if "+" in text:
        spellings |= {value.replace(" ", "+"): kind for value, kind in kinds.items()}
    return {spelling: kind for spelling, kind in spellings.items() if spelling not in kinds}


def follows_url_escape(text: str, start: int) -> bool:
    """Tell whether what looks like part of a word before `start` is an escape, such as %20."""
    return start > 2 and _URL_ESCAPE.match(text, start - 3) is not None


def _bytes(text: str) -> bytes:
    """Give one byte for each character, and keep the letters of one script apart."""
    if text.isascii():
        return ascii_bytes(text)
    return text.encode("utf-32-le", "surrogatepass")[::4]
