"""Calls that never ran, because they wait for approval or were refused it.

They are taken out of the trace's calls, and noted in the metadata of the message that made them.
"""

import re
from collections.abc import Sequence
from typing import Any

from pytest_uaef.adapters.values import as_dict, as_list, first
from pytest_uaef.models import AgentTrace, Message, ToolCall, as_text, readable_json, to_plain

# Keys of a message's metadata.
WAITING, DECLINED, PAUSED = "waiting_calls", "declined_calls", "paused"
# On a result whose call is in an earlier reply, since nothing else could show it.
OUTCOME = "outcome"

# The OpenAI Agents SDK's words, which we use in every framework.
YES_OR_NO = "(yes or no)"
NOT_APPROVED = "Tool execution was not approved."
# And those of LangChain's middleware and of Strands' interventions.
REFUSAL = re.compile(
    rf"{re.escape(NOT_APPROVED)}|User rejected the tool call for `|CONFIRMATION_FAILED: "
)
# The exceptions by which frameworks pause, as tracers record them.
PAUSING_ERROR = re.compile(
    r"(?:[\w.]+\.)?(?:GraphInterrupt|NodeInterrupt|ApprovalRequired|CallDeferred)\b|\(?Interrupt\(value="
)


def interrupt_values(interrupts: Any) -> list[Any]:
    """What LangGraph's interrupts ask."""
    return [as_dict(each).get("value", each) for each in as_list(interrupts)]


def approval_request(name: Any, arguments: Any) -> str:
    shown = "" if arguments is None else f" with {as_text(arguments)}"
    return f"Approve the call of {name}{shown}? {YES_OR_NO}"


def question(asked: Sequence[Any], calls: Sequence[ToolCall]) -> str:
    """What the user is shown. With nothing `asked`, it is whether the calls may run."""
    lines = [line for value in asked for line in _lines(value)]
    lines = lines or [approval_request(call.name, call.arguments) for call in calls]
    unnamed = [call for call in calls if not any(call.name in line for line in lines)]
    waits = [f"Waiting: {call.name} with {readable_json(call.arguments)}" for call in unnamed]
    return "\n".join([*lines, *waits]) or f"Continue? {YES_OR_NO}"


def _lines(value: Any) -> list[str]:
    data = as_dict(value)
    requests = [data] if data.get("type") == "tool_approval" else data.get("action_requests")
    if isinstance(requests, list):
        rows = map(as_dict, requests)
        return [approval_request(row.get("name"), first(row, "args", "arguments")) for row in rows]
    return [] if value in (None, "") else [as_text(value)]


def set_aside(messages: list[Message], reasons: dict[int, str]) -> None:
    """Move calls to their messages' metadata. `reasons` has the key for each call's `id()`."""
    for message in messages:
        for call in message.tool_calls:
            if key := reasons.get(id(call)):
                message.metadata.setdefault(key, []).append(noted(call))
        message.tool_calls = [call for call in message.tool_calls if id(call) not in reasons]


def noted(call: ToolCall) -> Any:
    return to_plain(call.model_copy(update={"result": None, "error": None}))


def is_paused(trace: AgentTrace) -> bool:
    return bool(trace.messages and trace.messages[-1].metadata.get(PAUSED))


def waiting_calls(trace: AgentTrace) -> list[ToolCall]:
    rows = (row for message in trace.messages for row in message.metadata.get(WAITING, ()))
    return list(map(ToolCall.model_validate, rows))
