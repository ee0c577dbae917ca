"""A trial's calls without personal data, and with what playback needs to put it back."""

import json
from typing import Any

from pytest_uaef.cassettes.deltas import in_one_piece
from pytest_uaef.cassettes.spellings import rule_for
from pytest_uaef.cassettes.texts import Plain, leaves
from pytest_uaef.privacy import PLACEHOLDER, Redactor
from pytest_uaef.privacy.redactor import RedactedValue

# These spell the text out token by token.
_TOKENS = ("logprobs", "logprobsResult")
_EMBEDDING = "its embedding would let a reader test a guess at the personal data in its request"
_EXPECTED = "the model wrote personal data that the case expects, but that no request holds"
_RACED = "only redacted values tell it from a call that another thread made at the same time"

# The places of two calls that may start in either order, the earlier one first.
Race = tuple[int, int]


def redact_calls(
    redactor: Redactor, calls: list[Plain], expected: Any, context: Any, races: list[Race]
) -> tuple[list[Plain], dict[str, Plain]]:
    """Give the redacted calls, and what is known of each placeholder in them.

    Labels in `expected` and `context` reveal values too. A response that cannot be kept is None,
    and `withheld` says why.
    """
    parts = [[call["request"], _content(call["response"])] for call in calls]
    parts, expected, _ = redactor.redact([parts, expected, context])
    values, wanted = redactor.values(), json.dumps(expected)
    placeholders: dict[str, Plain] = {}
    given: dict[str, None] = {}
    redacted, unclear = [], _unclear([request for request, _ in parts], races, values)
    for place, (call, (request, content)) in enumerate(zip(calls, parts, strict=True)):
        asked, answered = (_placeholders(each, values) for each in (request, content))
        given |= dict.fromkeys(name for name in asked if name not in placeholders)
        for name in (each for each in (*asked, *answered) if each not in placeholders):
            placeholders[name] = {"number": True} if values[name].is_number else {}
            placeholders[name] |= {} if name in given else _origin(name, given, values)
        unknown = (n for n in answered if n not in given and "from" not in placeholders[n])
        why = _EXPECTED if any(name in wanted for name in unknown) else None
        why = _EMBEDDING if asked and _has_vector(call["response"]) else why
        why = _RACED if place in unclear else why
        response = _response(call["response"], content, is_changed=bool(answered))
        outcome = {"response": None, "withheld": why} if why else {"response": response}
        redacted.append(call | {"request": request} | outcome)
    return redacted, placeholders


def _unclear(
    requests: list[Plain], races: list[Race], values: dict[str, RedactedValue]
) -> set[int]:
    """Find the racing calls that differ only in values which no earlier request shows."""
    if not (races and values):
        return set()
    names = [set(_placeholders(request, values)) for request in requests]
    shapes = [PLACEHOLDER.sub(r"\1", json.dumps(request)) for request in requests]
    return {
        place
        for a, b in races
        if shapes[a] == shapes[b] and requests[a] != requests[b]
        if all(names[each].difference(*names[:a]) for each in (a, b))
        for place in (a, b)
    }


def _content(response: Plain) -> Plain:
    return {key: part for key, part in response.items() if key not in ("format", "cuts")}


def _placeholders(plain: Any, values: dict[str, RedactedValue]) -> list[str]:
    found = PLACEHOLDER.finditer(json.dumps(plain)) if values else ()
    return list(dict.fromkeys(each[0] for each in found if each[0] in values))


def _origin(name: str, given: dict[str, None], values: dict[str, RedactedValue]) -> Plain:
    """Find the value in a request that the model rewrote as this one."""
    rules = ((source, rule_for(values[source].text, values[name].text)) for source in given)
    return next(({"from": source, "rule": rule} for source, rule in rules if rule), {})


def _response(real: Plain, content: Plain, *, is_changed: bool) -> Plain:
    if not is_changed:
        return real
    response: Plain = real | _without_tokens(content)
    if "texts" not in response:
        return response
    pairs = enumerate(zip(real["texts"], response["texts"], strict=True))
    return in_one_piece(response, {number for number, (old, new) in pairs if old != new})


def _without_tokens(node: Any) -> Any:
    if isinstance(node, dict):
        return {
            key: ([] if isinstance(item, list) else None)
            if key in _TOKENS
            else _without_tokens(item)
            for key, item in node.items()
        }
    return list(map(_without_tokens, node)) if isinstance(node, list) else node


def _has_vector(response: Plain) -> bool:
    body = response.get("body")
    if not isinstance(body, dict):
        return False
    names = ("embedding", "embeddings", "embeddingsByType", "predictions")
    is_openai = body.get("object") == "list" and "embedding" in leaves(body.get("data"))
    return is_openai or any(name in body for name in names)
