"""Reading a judge's reply strictly. Nothing is clamped, repaired or guessed."""

import html
import json
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from pytest_uaef._util.json import without_repeats
from pytest_uaef.judge.errors import BadReplyError
from pytest_uaef.judge.prompt import Question, escaped, sendable

LEVELS = (1, 2, 3, 4, 5)

# Servers compile each new schema, and constrained decoding takes an enum but no numeric bounds.
SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {
        "evidence_quote": {"type": "string"},
        "reasoning": {"type": "string"},
        "score": {"type": "integer", "enum": list(LEVELS)},
    },
    "required": ["evidence_quote", "reasoning", "score"],
    "additionalProperties": False,
}

_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
_ESCAPED_SPACE = re.compile(r"\\[nrt]")
_TYPOGRAPHY = str.maketrans('\u2018\u2019\u201c\u201d"\u2010\u2013\u2014\u2212', "'''''----", "\\")


@dataclass(frozen=True)
class Verdict:
    """`level` runs from 1 to 5. `notes` say how the request had to differ from the settings."""

    evidence_quote: str
    reasoning: str
    level: int
    notes: tuple[str, ...] = ()

    @property
    def score(self) -> float:
        return (self.level - 1) / 4


def read_text(reply: str) -> str:
    """The reply without the thinking that some models put first."""
    text = reply.strip()
    if text.startswith("<think>"):
        text = text.partition("</think>")[2].strip()
    if not text:
        raise BadReplyError("the reply was empty")
    return text


def read_json(reply: str) -> Any:
    """JSON that is the whole reply. An object amid prose may be the agent's, repeated."""
    text = read_text(reply)
    fenced = _FENCED.fullmatch(text)
    try:
        return json.loads(
            fenced[1] if fenced else text, object_pairs_hook=without_repeats, parse_constant=int
        )
    except (ValueError, RecursionError):
        raise BadReplyError("the reply was not one JSON value and nothing else", text) from None


def read_verdict(reply: str, question: Question) -> list[Any]:
    """The quote, the reasoning and the level of a reply that passes every check."""
    fields = read_json(reply)
    if not isinstance(fields, dict) or fields.keys() != SCHEMA["properties"].keys():
        raise BadReplyError("the keys must be exactly evidence_quote, reasoning and score", reply)
    quote, reasoning, level = (fields[key] for key in SCHEMA["required"])
    if isinstance(level, bool) or level not in LEVELS:
        raise BadReplyError("score must be a whole number from 1 to 5", json.dumps(level))
    if not (isinstance(quote, str) and isinstance(reasoning, str) and reasoning.strip()):
        raise BadReplyError("evidence_quote and reasoning must both be text", reply)
    return [_found(quote, question.sources.values()), reasoning, int(level)]


def _found(quote: str, sections: Iterable[str]) -> str:
    """The quote without our escaping. It may be copied from the text, or from what we sent."""
    texts = [sendable(section) for section in sections]
    if not quote.strip():
        if any(text.strip() for text in texts):
            raise BadReplyError("evidence_quote is empty")
        return ""
    if _occurs(quote, map(escaped, texts)):
        return html.unescape(quote)
    for candidate in (quote, html.unescape(quote)):
        if _occurs(candidate, texts):
            return candidate
    raise BadReplyError("evidence_quote does not occur in the sections that may be quoted", quote)


def _occurs(quote: str, texts: Iterable[str]) -> bool:
    # A backslash and an n may be JSON's line break, or the start of a folder's name.
    return any(
        (wanted := fold(quote)) and wanted in fold(text)
        for text in texts
        for fold in (_spaced, _folded)
    )


def _spaced(text: str) -> str:
    return " ".join(text.split())


def _folded(text: str) -> str:
    """Without what a model changes as it copies: case, spacing, typography and JSON's escapes."""
    text = _ESCAPED_SPACE.sub(" ", unicodedata.normalize("NFKC", text).casefold())
    return _spaced(text.translate(_TYPOGRAPHY))
