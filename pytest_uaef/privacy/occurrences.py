"""Where any of many strings stand in a text."""

import re
from collections.abc import Iterator, Set

from pytest_uaef.privacy.linear import compile_linear
from pytest_uaef.privacy.view import ascii_bytes

# Up to here, a search for each string is quicker than one pass for all.
FEW = 64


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


def _bytes(text: str) -> bytes:
    """Give one byte for each character, and keep the letters of one script apart."""
    if text.isascii():
        return ascii_bytes(text)
    return text.encode("utf-32-le", "surrogatepass")[::4]
