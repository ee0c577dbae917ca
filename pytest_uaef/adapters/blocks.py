"""The parts of a message: text, reasoning, calls and results, in every dialect."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from pytest_uaef._util.times import parse_time
from pytest_uaef.adapters.usage import Spend
from pytest_uaef.adapters.values import Data, as_list, dig, error_text, first
from pytest_uaef.errors import TraceError
from pytest_uaef.models import ToolCall, as_text, to_plain

Role = Literal["system", "user", "assistant", "tool"]

_CALL_ID = ("call_id", "tool_call_id", "toolUseId", "tool_use_id", "toolCallId", "id")
_ARGUMENTS = ("arguments", "args", "input", "tool_input", "parameters", "kwargs", "action")
_CALL_KEYS = ("toolUse", "function_call", "functionCall")
_RESULT_KEYS = ("toolResult", "function_response", "functionResponse")
_CALL_TYPES = ("tool_use", "_call", "tool-call")
_RESULT_TYPES = ("tool_result", "tool-result", "_call_output", "_call_response", "tool-return")
_REASONING_TYPES = ("thinking", "reasoning", "reasoning_content")
_PROMPT_ROLES: dict[str, Role] = {
    "system-prompt": "system",
    "user-prompt": "user",
    # The framework asks the model to try again. It is not the user, and starts no turn.
    "retry-prompt": "system",
}
# The OpenAI Agents SDK marks a failed call with this sentence and nothing else.
SDK_FAILURE = "An error occurred while running the tool."


@dataclass(slots=True)
class Entry:
    """A message as it was read, before results are joined to their calls."""

    role: Role
    text: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    reasoning: str | None = None
    agent: str | None = None
    id: str | None = None
    timestamp: datetime | None = None
    model: str | None = None
    spend: Spend | None = None
    # For the role "tool":
    call_id: str | None = None
    tool: str | None = None
    result: Any = None
    failed: bool = False
    declined: bool = False

    def add_reasoning(self, thought: str | None) -> None:
        self.reasoning = "\n".join(filter(None, [self.reasoning, thought])) or None


def read_call(raw: Any) -> ToolCall:
    """One call. Arguments that the source leaves out stay unknown."""
    if not isinstance(raw, dict):
        return ToolCall.model_validate(raw)
    inner = raw.get("function") or raw.get("custom")
    named = inner if isinstance(inner, dict) else raw
    name = first(named, "name", "tool_name", "tool", "toolName", "function")
    if not name:
        raise TraceError("a tool call has no name")
    fields = {
        "name": name,
        "id": _id_of(raw),
        **arguments_field(first(named, *_ARGUMENTS, "raw_arguments")),
    }
    if named is raw:
        fields |= _outcome(raw)
    return ToolCall.model_validate(fields)


def arguments_field(arguments: Any) -> Data:
    if arguments is None or isinstance(arguments, str | dict):
        return {"arguments": to_plain(arguments)}
    return {"raw_arguments": as_text(arguments)}


def _outcome(raw: Data) -> Data:
    """What a flat call record may hold beside its name and arguments."""
    return {
        "result": to_plain(first(raw, "result", "output", "observation", "response")),
        "error": error_text(raw["error"]) if raw.get("error") else None,
        "agent": raw.get("agent"),
        "timestamp": parse_time(raw.get("timestamp")),
        "execution_time": raw.get("execution_time"),
    }


def _id_of(raw: Data) -> str | None:
    found = first(raw, *_CALL_ID)
    return None if found is None else as_text(found) or None


def read_result(raw: Data) -> Entry:
    """A tool's answer, from a tool message or from a result block."""
    value = unwrap_result(first(raw, "content", "output", "response", "result"))
    failed = (
        raw.get("status") == "error"
        or bool(first(raw, "is_error", "isError"))
        or raw.get("outcome") not in (None, "success")
        or raw.get("part_kind") == "retry-prompt"
        or (raw.get("type") == "function_call_output" and as_text(value).startswith(SDK_FAILURE))
    )
    entry = result_entry(value, _id_of(raw), first(raw, "name", "tool_name"), failed=failed)
    entry.declined = raw.get("outcome") == "denied"
    return entry


def result_entry(value: Any, call_id: str | None, tool: str | None, *, failed: bool) -> Entry:
    if isinstance(value, str):
        return Entry("tool", value, call_id=call_id, tool=tool, result=value, failed=failed)
    # An MCP server flags a failure inside its result.
    failed = failed or dig(value, "isError") is True
    plain = to_plain(value)
    return Entry("tool", as_text(plain), call_id=call_id, tool=tool, result=plain, failed=failed)


def unwrap_result(value: Any) -> Any:
    """The text or the data inside content blocks. A list of other things is the result itself."""
    if not (isinstance(value, list) and value and all(map(_is_result_block, value))):
        return value
    parts = [first(block, "text", "json") for block in value]
    if all(isinstance(part, str) for part in parts):
        return "\n".join(parts)
    return parts[0] if len(parts) == 1 else parts


def _is_result_block(block: Any) -> bool:
    return isinstance(block, dict) and (
        block.keys() in ({"text"}, {"json"})
        or (block.get("type") in ("text", "input_text", "json") and len(block) > 1)
    )


def kind_of(block: Data) -> str:
    kind = block.get("part_kind") or block.get("type")
    return kind if isinstance(kind, str) else ""


def is_item(row: Data) -> bool:
    """Whether this is a block that stands alone in a history, as in the Responses API."""
    kind = kind_of(row)
    return kind.endswith(_CALL_TYPES + _RESULT_TYPES) or kind.startswith(("reasoning", "mcp_"))


def read_blocks(role: Role, blocks: list[Any]) -> list[Entry]:
    """The messages in a list of blocks. A result is one of its own, whoever carried it."""
    entries: list[Entry] = []
    current: Entry | None = None
    for block in blocks:
        if apart := _standalone(block):
            entries.append(apart)
            current = None
            continue
        piece = current or Entry(role)
        if _extend(piece, block) and current is None:
            entries.append(current := piece)
    # A user who sends only a picture still starts a turn.
    return entries or [Entry(role)]


def _standalone(block: Any) -> Entry | None:
    if not isinstance(block, dict):
        return None
    kind = kind_of(block)
    if isinstance(inner := first(block, *_RESULT_KEYS), dict):
        return read_result(inner)
    if kind.endswith(_RESULT_TYPES) or (kind == "retry-prompt" and block.get("tool_name")):
        return read_result(block)
    if kind in _PROMPT_ROLES:
        entry = read_blocks(_PROMPT_ROLES[kind], as_list(block.get("content")))[0]
        entry.timestamp = parse_time(block.get("timestamp"))
        return entry
    return None


def _extend(entry: Entry, block: Any) -> bool:
    """Add a block to a message, and say whether it held anything that a trace keeps."""
    if not isinstance(block, dict):
        entry.text += as_text(block)
        return True
    kind = kind_of(block)
    if (thought := _reasoning(block, kind)) is not None:
        entry.add_reasoning(thought)
        entry.model = entry.model or dig(block, "reasoningContent", "providerData", "modelId")
    elif (call := _call_in(block, kind)) is not None:
        entry.calls.append(call)
    elif (text := _text_in(block, kind)) is not None:
        entry.text += text
    else:
        return False
    return True


def _reasoning(block: Data, kind: str) -> str | None:
    if (converse := block.get("reasoningContent")) is not None:
        return as_text(dig(converse, "reasoningText", "text") or dig(converse, "text"))
    if kind not in _REASONING_TYPES and block.get("thought") is not True:
        return None
    keys = ("thinking", "reasoning", "reasoning_content", "summary", "text", "content")
    found = next((block[key] for key in keys if block.get(key)), None)
    return "\n".join(
        as_text(part.get("text") if isinstance(part, dict) else part) for part in as_list(found)
    )


def _call_in(block: Data, kind: str) -> ToolCall | None:
    if isinstance(inner := first(block, *_CALL_KEYS), dict):
        return read_call({"parameters": {}} | inner)
    if not kind.endswith(_CALL_TYPES):
        return None
    if "part_kind" in block:  # Pydantic AI writes None for a call with no arguments.
        return read_call(block | {"parameters": {}})
    # A tool that the provider hosts is named by its type alone.
    call = read_call(
        block | {"name": first(block, "name", "toolName") or kind.removesuffix("_call")}
    )
    if block.get("status") == "failed":
        call.error = call.error or "failed"
    return call


def _text_in(block: Data, kind: str) -> str | None:
    if (cited := dig(block, "citationsContent", "content")) is not None:
        return read_blocks("assistant", cited)[0].text
    if "json" in block:
        return as_text(block["json"])
    text = first(block, "text", "refusal") or dig(block, "guardContent", "text", "text")
    if text is None and kind == "text":
        text = block.get("content")
    return None if text is None else as_text(text)
