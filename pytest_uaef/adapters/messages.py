"""The one reader of messages: OpenAI, Anthropic, Converse, LangChain, Pydantic AI and GenAI."""

from typing import Any

from pydantic import ValidationError

from pytest_uaef._util.times import parse_time
from pytest_uaef.adapters.blocks import (
    Entry,
    Role,
    is_item,
    kind_of,
    read_blocks,
    read_call,
    read_result,
)
from pytest_uaef.adapters.usage import read_usage
from pytest_uaef.adapters.values import Data, as_dict, as_list, decoded, describe, dig, first
from pytest_uaef.errors import TraceError, first_problem
from pytest_uaef.models import ToolCall, as_text

ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "customer": "user",
    # In Pydantic AI, only the user-prompt parts of a request come from the user.
    "request": "system",
    "assistant": "assistant",
    "ai": "assistant",
    "agent": "assistant",
    "bot": "assistant",
    "model": "assistant",
    "response": "assistant",
    "tool": "tool",
    "function": "tool",
}
_BODY_KEYS = ("content", "parts", "contents", "text", "message")
_CONVERSE_BLOCKS = {"text", "json", "image", "toolUse", "toolResult", "reasoningContent"}
_CHAT_KEYS = {"role", "content", "tool_calls", "function_call", "tool_call_id", "name"}


def opened(row: Any) -> Any:
    """A message out of the wrapper that LangChain or a stored session put it in."""
    if isinstance(row, list) and len(row) == 2 and isinstance(row[0], str) and row[0] in ROLES:
        return {"role": row[0], "content": row[1]}
    if not isinstance(row, dict) or "role" in row:
        return row
    if "lc" in row and isinstance(row.get("kwargs"), dict):
        return {"type": as_list(row.get("id"))[-1], **row["kwargs"]}
    if "type" in row and isinstance(row.get("data"), dict) and "content" in row["data"]:
        return {"type": row["type"], **row["data"]}
    return row["message"] if "message_id" in row and "message" in row else row


def _role(row: Data) -> Role | None:
    name = row.get("role") or (row.get("kind") if "parts" in row else row.get("type"))
    if not isinstance(name, str):
        return None
    return ROLES.get(name) or ROLES.get(name.lower().removesuffix("chunk").removesuffix("message"))


def is_message(row: Any) -> bool:
    row = opened(row)
    if not isinstance(row, dict):
        return False
    if "role" in row:
        return any(key in row for key in (*_BODY_KEYS, "tool_calls", "function_call"))
    return is_item(row) or (_role(row) is not None and ("content" in row or "parts" in row))


def is_history(data: Any) -> bool:
    return isinstance(data, list) and bool(data) and is_message(data[0])


def framework_of(rows: list[Any]) -> str | None:
    """The framework whose marks the last message bears."""
    row = as_dict(opened(rows[-1])) if rows else {}
    if "tracking_id" in row:
        return "strands"
    if "kind" in row and "parts" in row:
        return "pydantic_ai"
    return "langchain" if "role" not in row and _role(row) else None


def read_messages(rows: list[Any]) -> list[Entry]:
    entries: list[Entry] = []
    joinable = False
    for index, row in enumerate(rows):
        try:
            found = read_message(row)
        except (TraceError, ValidationError) as error:
            problem = first_problem(error) if isinstance(error, ValidationError) else error
            raise TraceError(f"Message {index + 1} cannot be read: {problem}.") from None
        in_items = isinstance(row, dict) and "type" in row
        in_items = in_items and (is_item(row) or row["type"] == "message")
        if joinable and in_items and found and _continues(entries[-1], found[0]):
            _absorb(entries[-1], found.pop(0))
        entries += found
        joinable = in_items and bool(entries)
    return entries


def _continues(last: Entry, entry: Entry) -> bool:
    """The Responses API spreads one reply over items: its reasoning, its text, then its calls."""
    if not (last.role == entry.role == "assistant" and last.agent == entry.agent):
        return False
    return entry.spend is None and (bool(entry.calls) or not (last.text or last.calls))


def _absorb(last: Entry, entry: Entry) -> None:
    last.text += entry.text
    last.calls += entry.calls
    last.add_reasoning(entry.reasoning)


def read_message(row: Any) -> list[Entry]:
    """One native message. It may hold several of ours, since each result is one."""
    row = opened(row)
    role = _role(row) if isinstance(row, dict) else None
    if role is None:
        return _roleless(row)
    if len(row) == 2 and isinstance(content := row.get("content"), str) and role != "tool":
        return [Entry(role, content)]
    if role == "tool" and not _holds_results(row):
        entries = [read_result(row)]
    else:
        entries = _spoken(role, row)
    if not row.keys() <= _CHAT_KEYS:
        _annotate(entries, row)
    return entries


def _roleless(row: Any) -> list[Entry]:
    if isinstance(row, dict) and "role" in row:
        raise TraceError("its role is none of system, user, assistant and tool")
    if isinstance(row, dict) and is_item(row):
        entries = read_blocks("assistant", [row])
        entries[0].agent = row.get("agent")
        return [] if entries[0] == Entry("assistant", agent=entries[0].agent) else entries
    if dig(row, "type") in ("remove", "compaction", "item_reference"):
        return []
    raise TraceError(f"it is {describe(row)}, with no role")


def _holds_results(row: Data) -> bool:
    blocks = first(row, "content", "parts")
    return isinstance(blocks, list) and any(
        isinstance(block, dict) and ("toolResult" in block or is_item(block)) for block in blocks
    )


def _spoken(role: Role, row: Data) -> list[Entry]:
    body = first(row, *_BODY_KEYS)
    if isinstance(body, list):
        entries = read_blocks(role, body)
    else:
        entries = [Entry(role, as_text(body or row.get("refusal") or body))]
    if role == "assistant":
        if calls := _listed_calls(row):
            _list_once(entries, calls)
        for entry in entries:
            entry.agent = first(row, "agent", "name")
    elif row.get("type") == "human":
        entries[0].agent = row.get("name")
    return entries


def _listed_calls(row: Data) -> list[ToolCall]:
    valid, invalid = as_list(row.get("tool_calls")), as_list(row.get("invalid_tool_calls"))
    raw = valid + invalid or row.get("function_call")
    raw = raw or first(as_dict(row.get("additional_kwargs")), "tool_calls", "function_call")
    calls = list(map(read_call, as_list(decoded(raw))))
    for call in calls[len(valid) : len(valid) + len(invalid)]:
        call.error = call.error or "The arguments could not be parsed."
    return calls


def _list_once(entries: list[Entry], listed: list[ToolCall]) -> None:
    """A call may be both listed and a block. The listed form has the parsed arguments."""
    for entry in entries:
        if entry.calls:
            ids = {None, *(call.id for call in listed)}
            entry.calls = [call for call in entry.calls if call.id not in ids]
    if entries[-1].role != "assistant":
        entries.append(Entry("assistant"))
    entries[-1].calls += listed


def _annotate(entries: list[Entry], row: Data) -> None:
    head = entries[0]
    head.id = first(row, "id", "tracking_id")
    for entry in entries:
        entry.timestamp = entry.timestamp or parse_time(row.get("timestamp"))
    if head.role != "assistant":
        return
    about = as_dict(row.get("response_metadata"))
    model = first(row, "model", "model_name") or first(about, "model_name", "model", "model_id")
    head.model = model or head.model
    head.spend = read_usage(
        first(row, "usage_metadata", "usage")
        or dig(row, "metadata", "usage")
        or first(about, "token_usage", "usage")
    )
    thought = first(row, "reasoning", "reasoning_content")
    thought = thought or dig(row, "additional_kwargs", "reasoning_content")
    if isinstance(thought, str):
        head.reasoning = head.reasoning or thought or None


_CONTAINERS = (
    *("messages", "contents", "generations", "choices", "candidates", "update", "output"),
    *("outputs", "inputs", "input", "new_message", "message", "question", "query", "prompt"),
    *("answer", "response", "result", "content", "text", "args", "kwargs"),
)


def find_messages(payload: Any, role: Role) -> list[Entry]:
    """The messages in a recorded input or output, if any. Bare text is spoken by `role`."""
    data = decoded(payload)
    if isinstance(data, str):
        return [Entry(role, data)] if data else []
    if is_message(data):
        row = opened(data)
        return read_message(row) if _role(row) or is_item(row) else []
    if isinstance(data, list):
        if rows := [row for row in data if is_message(row)]:
            return read_messages([row for row in map(opened, rows) if _role(row) or is_item(row)])
        if data and all(isinstance(b, dict) and _is_block(b) for b in data):
            return read_blocks(role, data)
        # Several texts are a function's arguments, and any of them may be the question.
        alone = len(data) == 1 or all(isinstance(item, dict) for item in data)
        return find_messages(data[0], role) if data and alone else []
    for key in _CONTAINERS if isinstance(data, dict) else ():
        if found := find_messages(data.get(key), role):
            return found
    return []


def _is_block(block: Data) -> bool:
    converse = len(block) == 1 and not _CONVERSE_BLOCKS.isdisjoint(block)
    return converse or kind_of(block) in ("text", "thinking", "reasoning")
