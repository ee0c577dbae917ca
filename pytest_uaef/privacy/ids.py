"""Ids and names without personal data."""

import hashlib
import re
from collections.abc import Iterator, Mapping

from pytest_uaef.privacy.finding import Finding, merged, replaced
from pytest_uaef.privacy.scanner import scanner_for

REDACTED = "REDACTED"
# What format 1 put in place of a value. A reader can test a guess against it.
FORMAT_1_HASH = re.compile(r"pii_[0-9a-f]{10}")

_PART = re.compile(r"[A-Za-z0-9.()+]+(?: [A-Za-z0-9.()+]+)*")
_MANY_DIGITS = re.compile(r"\d(?:\D{0,2}\d){8}|\d\.\d+\.\d+\.\d")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_PARAMETERS = re.compile(r"\[(.+)\]")
# +1-555-123-4567 and a card in groups have four parts.
_MOST_PARTS = 4


def redact_id(text: str, patterns: Mapping[str, str] | None = None) -> str:
    """Put `REDACTED` in place of each value that is found in an id, and of format 1's hashes."""
    return FORMAT_1_HASH.sub(REDACTED, replaced(text, _find(text, patterns), lambda *_: REDACTED))


def format_1_id(text: str, patterns: Mapping[str, str] | None = None) -> str:
    """Give the id as format 1 stored it, with a hash in place of each value, to look it up."""
    return replaced(text, _find(text, patterns), _hash)


def _find(text: str, patterns: Mapping[str, str] | None) -> list[Finding]:
    windows = [(0, len(text)), *_windows(text)]
    found = scanner_for(patterns).scan(list(dict.fromkeys(text[a:b] for a, b in windows)))
    return merged(
        Finding(kind, offset + start, offset + end)
        for offset, stop in windows
        for kind, start, end in found.get(text[offset:stop], ())
        if not text[offset + start : offset + end].startswith(REDACTED)
    )


def _windows(text: str) -> Iterator[tuple[int, int]]:
    """Ids join their parts with `-` and `_`, which elsewhere show that a number is no phone's."""
    if parameters := _PARAMETERS.search(text, max(0, text.find("[")), text.rfind("]") + 1):
        yield parameters.span(1)
    if _MANY_DIGITS.search(text):
        without_uuids = _UUID.sub(lambda uuid: "/" * len(uuid[0]), text)
        parts = [part.span() for part in _PART.finditer(without_uuids)]
        for index, (start, _) in enumerate(parts):
            for _, end in parts[index : index + _MOST_PARTS]:
                yield start, end


def _hash(_kind: str, value: str) -> str:
    return "pii_" + hashlib.sha256(value.encode(errors="surrogatepass")).hexdigest()[:10]
