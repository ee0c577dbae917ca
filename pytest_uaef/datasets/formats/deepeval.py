"""deepeval's goldens, which also record what the agent did."""

from typing import Any

from pytest_uaef.datasets.row import Row, fold
from pytest_uaef.models import AgentTrace, Message, as_text

_TRACE_COLUMNS = {
    "inputtokencount": "input_tokens",
    "outputtokencount": "output_tokens",
    "tokencost": "cost",
    "completiontime": "latency",
    "modelidentifier": "model",
}


def record_trace(fields: dict[str, Any]) -> None:
    """Replaces the fields that tell what the agent did by a trace. A stated `trace` wins."""
    metadata = fields["metadata"]
    if retrieved := fields.pop("retrieval_context", None):
        metadata["retrieval_context"] = retrieved
        fields.setdefault("context_documents", retrieved)
    done = {name: fields.pop(name) for name in ("actual_output", "tools_called") if name in fields}
    if not done or fields.get("trace") is not None:
        metadata |= done
        return
    answer, calls = done.get("actual_output"), done.get("tools_called")
    inputs = [turn.input for turn in fields.get("turns", ())] or [fields.get("input", "")]
    messages = [Message(role="user", content=as_text(text)) for text in inputs]
    if calls:
        messages.append(Message(role="assistant", tool_calls=calls))
        messages += [
            Message(role="tool", content=as_text(call.result), tool_call_id=call.id)
            for call in calls
            if call.result is not None
        ]
    if answer is not None:
        messages.append(Message(role="assistant", content=answer))
    usage = {_TRACE_COLUMNS[fold(k)]: v for k, v in metadata.items() if fold(k) in _TRACE_COLUMNS}
    fields["trace"] = AgentTrace(messages=messages, tool_calls=calls, **usage)


def messages_as_turns(row: Row, turns: list[Any]) -> list[Any]:
    """Turns written as role and content: each user message with the replies that follow it."""
    if not all(isinstance(turn, dict) and "role" in turn for turn in turns):
        return turns
    joined: list[dict[str, Any]] = []
    for number, message in enumerate(turns, 1):
        rest = {k: v for k, v in message.items() if k not in ("role", "content") and v is not None}
        if message["role"] == "user":
            joined.append(rest | {"input": message.get("content")})
        elif message["role"] != "assistant":
            raise row.error("turns", f"message {number} is not by user or assistant. Remove it.")
        elif joined:  # A greeting before the first user message answers nothing.
            earlier, later = joined[-1].get("tools_called"), rest.get("tools_called")
            if isinstance(earlier, list) and isinstance(later, list):
                rest["tools_called"] = earlier + later
            joined[-1] |= rest | {"actual_output": message.get("content")}
    if not joined:
        raise row.error("turns", "no message is by the user. Add one.")
    return joined
