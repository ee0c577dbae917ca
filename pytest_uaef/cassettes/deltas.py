"""A stream's pieces of text, joined so that they can be redacted and read, and split again.

`texts` has each text whole, and `cuts` the lengths of its pieces. In `events`, `{"$text": N}`
stands for the next piece of a text, and `times` counts events that differ in nothing else.
"""

from collections.abc import Iterator
from itertools import accumulate, groupby, pairwise
from typing import Any

from pytest_uaef.cassettes.texts import Plain, document

_PIECE, _NUMBER = "$text", "sequence_number"
_IN_A_DELTA = frozenset(
    {"delta", "content", "text", "refusal", "transcript", "arguments", "partial_json", "input"}
    | {"thinking", "reasoning", "reasoning_content", "summary"}
)
_ELSEWHERE = frozenset(
    {
        "candidates.content.parts.text",
        "candidates.content.parts.functionCall.partialArgs.stringValue",
        *("choices.text", "outputs.text", "choices.message.content"),
        *("completion", "generation", "outputText", "text"),
    }
)
# These tell the texts of one stream apart.
_PLACES = ("index", "contentBlockIndex", "output_index", "content_index", "summary_index")
_KINDS = ("thought", "jsonPath")


def joined(events: list[Plain]) -> Plain:
    pieces: dict[object, tuple[int, list[str]]] = {}

    def take(node: Any, path: tuple[str, ...], place: tuple[object, ...]) -> Any:
        if isinstance(node, dict):
            place += tuple((key, str(node[key])) for key in (*_PLACES, *_KINDS) if node.get(key))
            return {key: take(item, (*path, key), place) for key, item in node.items()}
        if isinstance(node, list):
            return [take(item, path, place) for item in node]
        if path == (_NUMBER,):
            return None
        if not (node and isinstance(node, str) and path and _is_piece(path)):
            return node
        # Some servers send each of several calls whole, under one index.
        if path[-1] == "arguments" and (path, place) not in pieces and document(node) is not None:
            return node
        number, own = pieces.setdefault((path, place), (len(pieces), []))
        own.append(node)
        return {_PIECE: number}

    marked = (each | {"data": _taken(each["data"], take)} for each in events)
    runs = ((event, len(list(same))) for event, same in groupby(marked))
    return {
        "events": [event | ({"times": times} if times > 1 else {}) for event, times in runs],
        "texts": ["".join(own) for _, own in pieces.values()],
        "cuts": [" ".join(str(len(piece)) for piece in own) for _, own in pieces.values()],
    }


def _taken(data: Any, take: Any) -> Any:
    kind = str(data.get("type", "")) if isinstance(data, dict) else ""
    # OpenAI's closing events repeat a whole text under the key that has pieces elsewhere.
    if kind.endswith(".done"):
        return data | ({_NUMBER: None} if _NUMBER in data else {})
    return take(data, (), ())


def _is_piece(path: tuple[str, ...]) -> bool:
    return path[-1] in _IN_A_DELTA if "delta" in path else ".".join(path) in _ELSEWHERE


def in_one_piece(response: Plain, numbers: set[int]) -> Plain:
    """Forget how these texts were cut: that would show the length of a redacted value."""
    events = [
        {key: item for key, item in event.items() if key != "times"}
        if (own := set(_texts_in(event))) and own <= numbers
        else event
        for event in response["events"]
    ]
    cuts = ["" if number in numbers else cut for number, cut in enumerate(response["cuts"])]
    return response | {"events": events, "cuts": cuts}


def _texts_in(node: Any) -> Iterator[int]:
    if isinstance(node, dict) and _PIECE in node:
        yield node[_PIECE]
    elif isinstance(node, dict | list):
        for item in node.values() if isinstance(node, dict) else node:
            yield from _texts_in(item)


def split(response: Plain) -> Iterator[Plain]:
    pieces = list(map(_pieces, response["texts"], response["cuts"]))

    def fill(node: Any) -> Any:
        if isinstance(node, dict):
            if _PIECE in node:
                return next(pieces[node[_PIECE]], "")
            return {key: fill(item) for key, item in node.items()}
        return list(map(fill, node)) if isinstance(node, list) else node

    events = (event for event in response["events"] for _ in range(event.get("times", 1)))
    for number, event in enumerate(events):
        data = fill(event["data"])
        if isinstance(data, dict) and _NUMBER in data:
            data[_NUMBER] = number
        yield event | {"data": data}


def _pieces(text: str, cuts: str) -> Iterator[str]:
    bounds = [0, *accumulate(map(int, cuts.split()[:-1])), None]
    return (text[start:end] for start, end in pairwise(bounds))
