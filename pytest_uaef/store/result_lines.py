"""A result as a line of JSON. A long text is stored once, however many results hold it.

Long texts are taken out of the result, and its `text_paths` say where they belong. The line's
`texts` has an entry for each: `{"value": ...}`, or `{"same_as": [LINES_BACK, INDEX]}`. Encryption
seals the result and each text apart, so an encrypted run can be copied without its key.
"""

import json
from collections.abc import Callable, Iterator
from hashlib import sha256
from typing import Any, NamedTuple

from pytest_uaef.models import Trial, to_json
from pytest_uaef.privacy.encryption import SEALED, Cipher, is_sealed

_LONG = 256
_IDS = ("test", "case_id", "repeat")

_Path = tuple[str | int, ...]


class EncodedResult(NamedTuple):
    """The JSON of a result without its ids and long texts, and the JSON of each of those texts."""

    body: str
    texts: list[str]

    @property
    def is_sealed(self) -> bool:
        return is_sealed(self.body)


def encode_result(plain: dict[str, Any]) -> EncodedResult:
    """Encode a result that is plain data. `plain` is not changed."""
    body = {key: value for key, value in plain.items() if key not in _IDS}
    paths, texts = [], []
    for path, value in _repeatable_parts(plain):
        if (type(value) is not str or len(value) >= _LONG) and len(text := to_json(value)) >= _LONG:
            paths.append(path)
            texts.append(text)
    copies = {id(body)}
    for *way, last in paths:
        parent: Any = body
        for step in way:
            if id(parent[step]) not in copies:
                parent[step] = parent[step].copy()
                copies.add(id(parent[step]))
            parent = parent[step]
        parent[last] = None
    return EncodedResult(to_json(body | {"text_paths": paths} if paths else body), texts)


def _repeatable_parts(plain: dict[str, Any]) -> Iterator[tuple[_Path, Any]]:
    trace = plain.get("trace", {})
    callers: list[tuple[_Path, dict[str, Any]]] = [(("trace",), trace)]
    callers += [(("trace", "messages", n), m) for n, m in enumerate(trace.get("messages", ()))]
    for path, caller in callers:
        yield from (((*path, key), caller[key]) for key in ("content", "tools") if key in caller)
        for n, call in enumerate(caller.get("tool_calls") or ()):
            if "result" in call:
                yield (*path, "tool_calls", n, "result"), call["result"]
    for n, document in enumerate(plain.get("ground_truth", {}).get("context_documents") or ()):
        yield ("ground_truth", "context_documents", n), document
    for n, sent in enumerate(plain.get("inputs") or ()):
        yield ("inputs", n), sent


class LineWriter:
    """Makes the lines of one file, in order, and encrypts them if that is on."""

    def __init__(self, cipher: Cipher) -> None:
        self._cipher, self._count = cipher, 0
        self._places: dict[bytes, tuple[int, int]] = {}

    def line(self, result: EncodedResult, trial: Trial) -> str:
        seal = str if result.is_sealed else self._cipher.seal
        entries = []
        for index, text in enumerate(result.texts):
            here = self._count, index
            line, first = place = self._places.setdefault(sha256(text.encode()).digest(), here)
            reference = f'"same_as":[{self._count - line},{first}]'
            entries.append(f'{{"value":{seal(text)}}}' if place == here else f"{{{reference}}}")
        self._count += 1
        ids = to_json({name: getattr(trial, name) for name in _IDS})
        texts = f',"texts":[{",".join(entries)}]' if entries else ""
        return f"{seal(result.body)[:-1]},{ids[1:-1]}{texts}}}"


class StoredLine(NamedTuple):
    """A line that was read: its fields, and the values of its long texts."""

    fields: dict[str, Any]
    texts: list[Any]

    @classmethod
    def resolve(cls, fields: dict[str, Any], earlier: Callable[[int], list[Any]]) -> "StoredLine":
        """`earlier` gives the `texts` of the line that is so many lines back."""
        entries = fields.pop("texts", [])

        def value_of(entry: dict[str, Any]) -> Any:
            if "same_as" in entry:
                back, index = entry["same_as"]
                entry = (earlier(back) if back else entries)[index]
            return entry["value"]

        return cls(fields, list(map(value_of, entries)))

    def encoded(self) -> EncodedResult:
        """Give the result as it was stored, encrypted or not."""
        body = {key: value for key, value in self.fields.items() if key not in _IDS}
        return EncodedResult(to_json(body), list(map(to_json, self.texts)))

    def decoded(self, cipher: Cipher, place: str) -> dict[str, Any]:
        """Give the result as plain data, decrypted and with its texts in their places."""
        data, texts = dict(self.fields), self.texts
        if SEALED in data:
            data = json.loads(cipher.unseal(data.pop(SEALED), place)) | data
            texts = [json.loads(cipher.unseal(text[SEALED], place)) for text in texts]
        for (*way, last), text in zip(data.pop("text_paths", []), texts, strict=True):
            parent = data
            for step in way:
                parent = parent[step]
            parent[last] = text
        return data
