"""What one cell means. A reader raises ValueError with the cause and the fix."""

import ast
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from pytest_uaef.datasets.row import fold
from pytest_uaef.datasets.strict_json import parse_json
from pytest_uaef.errors import first_problem, suggest
from pytest_uaef.models import ToolCall, as_text, to_plain

_CALL_KEYS = {
    **{fold(name): name for name in ToolCall.model_fields},
    **dict.fromkeys(("toolname", "tool"), "name"),
    **dict.fromkeys(("args", "kwargs", "parameters", "params"), "arguments"),
    **dict.fromkeys(("input", "toolinput", "inputparameters"), "arguments"),
    **dict.fromkeys(("output", "mocktooloutput"), "result"),
    **dict.fromkeys(("callid", "toolcallid", "tooluseid"), "id"),
}
_CALL_NOTES = frozenset({"type", "description", "reasoning", "index", "turn"})
_SEPARATOR = re.compile(r"[,;|\n→]|->")
_TOOL_NAME = re.compile(r"\w[^(){}\[\]\"'=]*")
_NO_CALLS = frozenset({"none", "nocalls", "notools", "notool"})
_UNCLEAR_BLANKS = frozenset({"n/a", "na", "nan", "null", "#n/a"})
_MARKDOWN_TABLE = re.compile(r"^ *\||\| *:?---", re.MULTILINE)
_MAX_LITERAL = 1_000_000


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _unpack(value: Any) -> Any:
    """The list or mapping that a cell spells: as JSON, or as Python, which pandas writes."""
    if not (isinstance(value, str) and value.lstrip().startswith(("[", "{"))):
        return value
    try:
        return parse_json(value)
    except ValueError:
        if "'" in value and len(value) < _MAX_LITERAL:
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return to_plain(ast.literal_eval(value.strip()))
        raise


def _read_name(value: Any) -> str:
    if isinstance(value, list | dict):
        raise ValueError("it holds several values. Give one word or number.")
    # pandas turns a column of whole numbers with a gap into floats.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _read_list(value: Any) -> list[Any]:
    value = _unpack(value)
    if isinstance(value, str):
        return [part.strip() for part in _SEPARATOR.split(value) if part.strip()]
    return list(value) if isinstance(value, list | tuple) else [value]


def _read_mapping(value: Any) -> dict[str, Any]:
    if not isinstance(value := _unpack(value), dict):
        raise ValueError('it must be a mapping, such as {"order_id": "A7"}.')
    return value


def _read_stubs(value: Any) -> dict[str, Any]:
    if not isinstance(value := _unpack(value), dict):
        raise ValueError('it must map tools to answers, such as {"refund": {"result": "ok"}}.')
    return value


def _read_turns(value: Any) -> list[Any]:
    if not isinstance(value := _unpack(value), list | tuple):
        raise ValueError("it must be a list, with one item for each turn.")
    return list(value)


def _read_trace(value: Any) -> Any:
    is_path = isinstance(value, str) and not re.match(r'\s*(\[\s*)?\{\s*["\']', value)
    return value.strip() if is_path else _unpack(value)


def _read_documents(value: Any) -> list[str]:
    """Text is one document, unless it is exactly a list of texts."""
    if isinstance(value, str):
        with suppress(ValueError):
            items = _unpack(value)
            if isinstance(items, list) and all(isinstance(item, str) for item in items):
                return items
    return [as_text(item) for item in (value if isinstance(value, list | tuple) else [value])]


def read_joined_documents(value: Any) -> list[str]:
    """Documents as deepeval writes them in one cell, joined by bars."""
    documents = _read_documents(value)
    if documents == [value] and not _MARKDOWN_TABLE.search(value):
        return [part for part in value.split("|") if part.strip()]
    return documents


def _read_calls(value: Any) -> list[ToolCall]:
    items = _read_list(value)
    if len(items) == 1 and isinstance(items[0], str) and fold(items[0]) in _NO_CALLS:
        return []
    calls = []
    for number, item in enumerate(items, 1):
        try:
            calls.append(_read_call(item))
        except ValidationError as error:
            raise ValueError(
                f"call {number}: {first_problem(error)}. "
                'Write it as {"name": "lookup", "arguments": {"id": 7}}.'
            ) from None
    if isinstance(value, str) and not calls and "[" not in value:
        raise ValueError("it names no tool. Write none for no calls, or leave it blank.")
    return calls


def _read_call(item: Any) -> ToolCall:
    if isinstance(item, str):
        if item.casefold() in _UNCLEAR_BLANKS or not _TOOL_NAME.fullmatch(item):
            raise ValueError(
                "it is neither JSON nor tool names. Write names (lookup, refund), JSON for calls "
                "with arguments, none for no calls, or leave it blank."
            )
    elif isinstance(item, dict):
        item = _call_fields(item)
    call = ToolCall.model_validate(item)
    if call.raw_arguments is not None:
        raise ValueError(f"the arguments of {call.name!r} are no JSON object. Fix them.")
    return call


def _call_fields(call: dict[str, Any]) -> dict[str, Any]:
    if isinstance(function := call.get("function"), dict):
        call = {key: value for key, value in call.items() if key != "function"} | function
    schema = call.get("parameters")
    if isinstance(schema, dict) and schema.get("type") == "object" and "properties" in schema:
        raise ValueError(
            "it holds a tool's schema, not a call. If the column lists the tools on offer, "
            'keep it with columns={"metadata": ...}.'
        )
    fields: dict[str, Any] = {}
    for key, value in call.items():
        field = _CALL_KEYS.get(fold(key))
        if field is None and fold(key) not in _CALL_NOTES:
            hint = suggest(str(key), ("name", "arguments"))
            raise ValueError(f"a call has the unknown key {key!r}. {hint}")
        if field in fields:
            raise ValueError(f"a call gives its {field} twice. Remove {key!r}.")
        if field and not is_blank(value):
            fields[field] = value
    return fields


READERS: dict[str, Callable[[Any], Any]] = {
    "id": _read_name,
    "input": lambda value: value,
    "expected_output": as_text,
    "expected_tool_calls": _read_calls,
    "expected_arguments": _read_mapping,
    "context_documents": _read_documents,
    "tool_stubs": _read_stubs,
    "expected_state": _read_mapping,
    "simulated_user": _unpack,
    "session_id": _read_name,
    "turn_id": _read_name,
    "turns": _read_turns,
    "trace": _read_trace,
    "actual_output": as_text,
    "tools_called": _read_calls,
    "retrieval_context": read_joined_documents,
    "tags": lambda value: [_read_name(tag) for tag in _read_list(value) if not is_blank(tag)],
    "metadata": _read_mapping,
}
