"""JSON of any shape, read through a mapping of JSONPath expressions."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from pytest_uaef.adapters.builder import TraceBuilder
from pytest_uaef.adapters.envelope import is_envelope
from pytest_uaef.adapters.formats import read_into
from pytest_uaef.adapters.messages import ROLES
from pytest_uaef.adapters.values import Data, describe
from pytest_uaef.errors import ConfigError, TraceError, suggest
from pytest_uaef.models import AgentTrace

_NUMBERS = ("input_tokens", "output_tokens", "latency", "cost")
_VALUES = (*_NUMBERS, "input", "final_answer", "error", "model", "tools", "trace_id", "session_id")
_ROW_FIELDS = {
    "messages": ("role", "content", "timestamp", "agent", "tool_calls", "tool_call_id"),
    "tool_calls": (
        *("name", "arguments", "result", "error", "id", "agent", "timestamp", "execution_time"),
    ),
}


class PathMapping:
    """Reads data through a mapping, which is checked at once."""

    def __init__(self, mapping: Mapping[str, Any]) -> None:
        mapping = dict(mapping.get("schema_mapping", mapping))
        _check_keys(mapping, [*_VALUES, *_ROW_FIELDS, "metadata"], "mapping")
        self._metadata = _section(mapping.pop("metadata", {}), "metadata")
        # UAEF's mappings keep the figures under `metadata`.
        promoted = {k: path for k, path in self._metadata.items() if k in (*_NUMBERS, "model")}
        self._values = promoted | {key: mapping[key] for key in _VALUES if key in mapping}
        self._lists = {key: _list_paths(key, mapping[key]) for key in _ROW_FIELDS if key in mapping}
        if not self._lists and "final_answer" not in self._values:
            raise ConfigError("The mapping needs messages, tool_calls or final_answer.")
        for paths in (self._metadata, self._values, *self._lists.values()):
            for path in paths.values():
                _compiled(_checked(path))

    def read(self, data: Any) -> AgentTrace:
        record = self._record(data)
        transcript = TraceBuilder()
        if is_envelope(record):
            read_into(transcript, record)
        # These messages may keep their calls under any name, so they never show that none was made.
        transcript.tells_calls = record.get("tool_calls") is not None
        trace = transcript.finish()
        if not (trace.messages or trace.error):
            raise TraceError(f"The mapping finds nothing in {describe(data)}. Check its paths.")
        return trace

    def _record(self, data: Any) -> Data:
        record = {key: _one(path, data) for key, path in self._values.items()}
        metadata = {key: _one(path, data) for key, path in self._metadata.items()}
        record["metadata"] = {key: value for key, value in metadata.items() if value is not None}
        for key, paths in self._lists.items():
            rows = _rows(paths["path"], data)
            record[key] = rows and [_row(row, paths, _ROW_FIELDS[key]) for row in rows]
        for message in record.get("messages") or []:
            if isinstance(message, dict) and "content" in message:
                if message.get("role") is None:
                    raise TraceError("A message has no role. Check the mapping's role_field.")
                message["role"] = ROLES.get(str(message["role"]).lower(), "assistant")
        if "messages" in record and not record["messages"]:
            raise TraceError(
                f"The mapping's path {self._lists['messages']['path']!r} finds no messages in "
                f"{describe(data)}. Check the path."
            )
        return record


def _section(section: Any, name: str) -> Data:
    if not isinstance(section, Mapping):
        raise ConfigError(f"The mapping's {name} must be a dict, not {describe(section)}.")
    return dict(section)


def _check_keys(section: Data, known: list[str], name: str) -> None:
    for key in section:
        if key not in known:
            raise ConfigError(f"Unknown key {key!r} in the {name}. {suggest(str(key), known)}")


def _list_paths(name: str, section: Any) -> Data:
    section = {"path": section} if isinstance(section, str) else _section(section, name)
    known = ["path", *(f"{field}_field" for field in _ROW_FIELDS[name])]
    _check_keys(section, known, f"mapping's {name}")
    if "path" not in section:
        raise ConfigError(f"The mapping's {name} needs a path.")
    return {key.removesuffix("_field"): path for key, path in section.items()}


def _checked(path: Any) -> str:
    if not isinstance(path, str):
        raise ConfigError(f"A path in the mapping must be text, not {describe(path)}.")
    return path


@cache
def _compiled(path: str) -> Any:
    from jsonpath_ng.exceptions import JSONPathError
    from jsonpath_ng.ext.parser import parse

    try:
        return parse(path)
    except JSONPathError as error:
        raise ConfigError(f"{path!r} in the mapping is not a JSONPath: {error}") from None


def _all(path: str, data: Any) -> list[Any]:
    return [match.value for match in _compiled(path).find(data)]


def _one(path: str, data: Any) -> Any:
    found = _all(path, data)
    return found[-1] if found else None


def _rows(path: str, data: Any) -> list[Any] | None:
    """The rows at a path. With none, [] if the list to pick them from is there, else None."""
    found = [value for value in _all(path, data) if value is not None]
    if found:
        return [row for value in found for row in (value if isinstance(value, list) else [value])]
    holder = re.split(r"\[[*?]", path)[0]
    return [] if holder != path and isinstance(_one(holder or "$", data), list) else None


def _row(row: Any, paths: Data, fields: tuple[str, ...]) -> Any:
    """A row under our names. With no field mapped, it is in a dialect that is read as it is."""
    if not isinstance(row, dict) or paths.keys() == {"path"}:
        return row
    found = {field: paths.get(field, field) for field in fields}
    return {field: row[path] if path in row else _one(path, row) for field, path in found.items()}
