"""Masking the text that changes from run to run, such as today's date."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from pytest_uaef.cassettes.texts import Plain, leaves, map_leaves
from pytest_uaef.privacy import PLACEHOLDER
from pytest_uaef.privacy.finding import Finding, merged, replaced

IGNORED = re.compile(r"\[IGNORED_(\d+)\]")


class Ignored:
    """`patterns` are the setting's, and `texts` are those that we know to change."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = list(map(re.compile, patterns))
        self.texts: set[str] = set()

    def _spans(self, text: str) -> list[Finding]:
        literal = (re.compile(re.escape(each)) for each in tuple(self.texts) if each in text)
        found = merged(
            Finding("ignored", *match.span("value" if "value" in pattern.groupindex else 0))
            for pattern in (*self._patterns, *literal)
            for match in pattern.finditer(text)
        )
        kept = [match.span() for match in PLACEHOLDER.finditer(text)] if found else []
        return [
            each
            for each in found
            if each.start < each.end
            if not any(start < each.end and each.start < end for start, end in kept)
        ]

    def found_in(self, request: Plain) -> Iterator[str]:
        for text in map(_as_text, leaves(request)):
            yield from (text[start:end] for _, start, end in self._spans(text))

    def masked(self, calls: list[Plain]) -> list[Plain]:
        """Mask the requests, and what each response repeats of the requests so far."""
        if not (self._patterns or self.texts):
            return calls
        last = max(map(int, IGNORED.findall(json.dumps(calls))), default=0)
        given: dict[str, str] = {}

        def mask(_: str, value: str) -> str:
            return given.setdefault(value, f"[IGNORED_{last + len(given) + 1}]")

        def in_request(leaf: Any) -> Any:
            spans = self._spans(text := _as_text(leaf))
            is_masked = spans and (text is leaf or spans[0][1:] == (0, len(text)))
            return replaced(text, spans, mask) if is_masked else leaf

        def in_response(leaf: Any) -> Any:
            if not (given and isinstance(leaf, str)):
                return leaf
            values = "|".join(map(re.escape, sorted(given, key=len, reverse=True)))
            return re.sub(rf"(?<!\w)(?:{values})(?!\w)", lambda found: given[found[0]], leaf)

        return [
            call
            | {
                "request": map_leaves(call["request"], in_request),
                "response": call["response"]
                and {
                    key: part if key in ("format", "cuts") else map_leaves(part, in_response)
                    for key, part in call["response"].items()
                },
            }
            for call in calls
        ]


def _as_text(leaf: Any) -> str:
    return leaf if isinstance(leaf, str) else str(leaf) if type(leaf) in (int, float) else ""
