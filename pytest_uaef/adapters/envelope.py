"""A dict around a run: a graph's state, an endpoint's reply, an API's response, UAEF's inputs."""

from collections.abc import Callable
from typing import Any

from pytest_uaef._util.times import parse_time
from pytest_uaef.adapters import langgraph, spans
from pytest_uaef.adapters.blocks import read_call
from pytest_uaef.adapters.builder import TraceBuilder
from pytest_uaef.adapters.messages import find_messages, framework_of, opened
from pytest_uaef.adapters.pauses import interrupt_values
from pytest_uaef.adapters.tools import read_tools
from pytest_uaef.adapters.usage import Spend, amount, read_usage
from pytest_uaef.adapters.values import Data, as_dict, as_list, describe, dig, error_text, first
from pytest_uaef.errors import TraceError
from pytest_uaef.models import Handoff, Message, ToolCall, as_text, to_plain

Read = Callable[[TraceBuilder, Any], None]

HISTORY_KEYS = ("messages", "traj", "trajectory", "history", "conversation")
# What a run left behind, the fullest first.
_RECORD_KEYS = (
    *("full_trace", "per_turn_traces", "stream_events", "event_stream", "completion", "stream"),
    *HISTORY_KEYS,
    *("trace", "trace_events", "spans", "runs", "events"),
)
QUESTION_KEYS = ("user_input", "input", "inputs", "question", "query", "prompt")
_STATED_ANSWER_KEYS = ("final_answer", "structured_response", "final_output")
_ANSWER_KEYS = (
    "final_response",
    "response",
    "answer",
    "output",
    "outputs",
    "reply",
    "output_text",
    "completion",
)
# Beside a history these may be anything, so they count only where it has no reply.
_VAGUE_ANSWER_KEYS = ("result", "choices", "candidates", "message", "text", "content", "body")
_CALL_KEYS = ("tool_calls", "tools_called", "intermediate_steps")
_AGENTS_KEYS = ("agent_traces", "agents")
_OUTPUT_KEYS = frozenset(
    _RECORD_KEYS + _STATED_ANSWER_KEYS + _ANSWER_KEYS + _VAGUE_ANSWER_KEYS + _CALL_KEYS
) | {*_AGENTS_KEYS, "actions", "error"}
# A graph's state is the user's own: its `cost` may be an order's, its `error` one that it overcame.
_NOT_OURS_IN_A_STATE = ("cost", "total_cost", "error", "agents", "handoffs", "system", "tools")


def is_envelope(data: Any) -> bool:
    if not isinstance(data, dict):
        return False
    # Alone, the key is an update in a stream.
    paused = "__interrupt__" in data and len(data) > 1
    return paused or any(data[key] is not None for key in _OUTPUT_KEYS & set(data))


def read_envelope(
    transcript: TraceBuilder, data: Data, read: Read, knows: Callable[[Any], bool]
) -> None:
    """Read what the dict holds with `read`, then let its own fields add to that."""
    since = len(transcript.timeline)
    if framework_of(as_list(data.get("messages"))) == "langchain":
        data = {key: value for key, value in data.items() if _is_ours_in_a_state(key, value)}
        transcript.note(framework="langchain" if "llm_output" in data else "langgraph")
    if failure := _stated_failure(data):
        data = data | {"error": failure}
    _read_facts(transcript, data)
    question = find_messages(first(data, *QUESTION_KEYS), "user")
    if question:
        transcript.start_turn()
    with transcript.within(
        data.get("agent_name") if isinstance(data.get("agent_name"), str) else None
    ):
        data = data | {_read_record(transcript, data, read, knows): None}
        _read_agents(transcript, data, read)
        _read_answer(transcript, data, since, read, knows)
        _read_calls(transcript, data, since)
    if (interrupts := data.get("__interrupt__")) is not None:
        transcript.pause(interrupt_values(interrupts))
    if asked := [entry.text for entry in question if entry.role == "user"]:
        transcript.ask(asked[-1], since)
    if stated := _totals(data):
        transcript.state_totals(stated, since)


def _is_ours_in_a_state(key: str, value: Any) -> bool:
    if key in _CALL_KEYS:
        return isinstance(value, list)
    return key not in _NOT_OURS_IN_A_STATE and (key != "latency" or isinstance(value, int | float))


def _stated_failure(data: Data) -> Any:
    """A handler that catches its own exception puts it where the answer would have been."""
    held = [key for key in _OUTPUT_KEYS if data.get(key)]
    code = data.get("statusCode")
    failed = data.get("status") == "error" or (isinstance(code, int) and code >= 400)
    if failed and set(held) <= set(_VAGUE_ANSWER_KEYS):
        return first(data, *_VAGUE_ANSWER_KEYS) or "The reply's status is an error."
    return None


def _read_facts(transcript: TraceBuilder, data: Data) -> None:
    transcript.join_session(first(data, "session_id", "sessionId", "runtimeSessionId"))
    model = first(data, "model", "model_id", "modelId") or dig(data, "llm_output", "model_name")
    texts = {"model": model, "framework": data.get("framework"), "trace_id": data.get("trace_id")}
    transcript.note(**{name: text for name, text in texts.items() if isinstance(text, str)})
    transcript.note(timestamp=parse_time(data.get("timestamp")))
    if data.get("error") or data.get("workflow_status") == "failed":
        transcript.note(error=error_text(data.get("error")) or "The workflow failed.")
    prompt = find_messages(first(data, "system", "system_prompt", "instructions"), "system")
    transcript.instruct(prompt[0].text if prompt else None)
    transcript.offer(read_tools(first(data, "tools", "functions", "toolConfig")))
    if "traj" in data:  # A benchmark's record keeps its outcome beside the messages.
        data = {"metadata": {key: value for key, value in data.items() if key != "traj"}}
    if metadata := as_dict(data.get("metadata")):
        transcript.facts.setdefault("metadata", {}).update(to_plain(metadata))


def _read_record(
    transcript: TraceBuilder, data: Data, read: Read, knows: Callable[[Any], bool]
) -> str:
    """Read the fullest record of the run, and return its key."""
    for key in _RECORD_KEYS:
        record = data.get(key)
        if not record or isinstance(record, str):
            continue
        if key == "trace" and "final_response" in data and spans.lacks_its_spans(record):
            continue
        if key == "stream_events" and langgraph.is_stream(record):
            named = first(data, "agent_node_names", "agent_node_name")
            langgraph.read_stream(transcript, record, as_list(named))
        elif key == "per_turn_traces":
            for turn in record:
                read(transcript, turn)
        # Under these names, what cannot be read would be calls lost without a word.
        elif key in ("messages", "stream_events", "event_stream") or knows(record):
            read(transcript, record)
        else:
            continue
        return key
    return ""


def _read_agents(transcript: TraceBuilder, data: Data, read: Read) -> None:
    agents = as_dict(first(data, *_AGENTS_KEYS))
    for name in dict.fromkeys([*as_list(data.get("agent_order")), *agents]):
        if name in agents:
            with transcript.within(name, briefed=True):
                read(transcript, agents[name])
    if (events := first(data, "coordination_events", "handoffs")) and isinstance(events, list):
        stated = [
            Handoff(**{name: event.get(name) for name in Handoff.model_fields})
            for event in events
            if str(event.get("event_type", "handoff")).lower() != "response"
        ]
        transcript.facts["handoffs"] = [*(transcript.facts.get("handoffs") or []), *stated]


def _read_answer(
    transcript: TraceBuilder, data: Data, since: int, read: Read, knows: Callable[[Any], bool]
) -> None:
    spoken = any(message.role == "assistant" for message in transcript.messages(since))
    keys = [*_STATED_ANSWER_KEYS, *_ANSWER_KEYS]
    if not (spoken and transcript.answer is not None) and not data.get("error"):
        keys += _VAGUE_ANSWER_KEYS
    given = [key for key in keys if data.get(key) is not None]
    if not given:
        return
    key = next((key for key in given if data[key]), given[0])
    answer = data[key][0] if key in ("choices", "candidates") and data[key] else data[key]
    if isinstance(answer, str) and spoken and not answer:
        return
    if key in _STATED_ANSWER_KEYS or isinstance(answer, str | int | float):
        transcript.conclude(as_text(answer), since)
    elif knows(answer) and not spoken:
        read(transcript, answer)
    elif (found := find_messages(answer, "assistant")) and found[-1].role == "assistant":
        if not spoken:
            transcript.extend(found)
        elif not found[-1].calls:
            transcript.conclude(found[-1].text, since)


def _read_calls(transcript: TraceBuilder, data: Data, since: int) -> None:
    actions = [row for row in as_list(data.get("actions")) if dig(row, "tool")] or None
    stated = [*map(data.get, _CALL_KEYS), actions, dig(data, "tools_info", "tool_calls")]
    listed = next((each for each in stated if each), first(data, *_CALL_KEYS))
    if listed is None:
        return
    if not isinstance(listed, list):
        raise TraceError(f"The tool calls are {describe(listed)}, where a list is expected.")
    transcript.tells_calls = True
    messages = transcript.messages(since)
    if len(listed) <= sum(len(message.tool_calls) for message in messages):
        return
    calls = [_listed_call(each, transcript.agent) for each in listed]
    if sum(m.role == "user" for m in messages) > 1 or any(m.tool_calls for m in messages):
        transcript.unplaced_calls = calls
        return
    replies = [
        index
        for index, item in enumerate(transcript.timeline[since:], since)
        if isinstance(item, Message) and item.role == "assistant"
    ]
    made = Message(role="assistant", tool_calls=calls, agent=transcript.agent)
    transcript.timeline.insert(replies[-1] if replies else len(transcript.timeline), made)


def _listed_call(row: Any, agent: str | None) -> ToolCall:
    if isinstance(row, dict) and isinstance(row.get("action"), dict) and "name" not in row:
        row = [row["action"], row.get("observation")]
    if isinstance(row, list) and len(row) == 2:  # LangChain's (action, observation).
        row = opened(row[0]) | {"result": row[1]}
    call = read_call(row)
    call.agent = call.agent or agent
    return call


def _totals(data: Data) -> Spend | None:
    summary = as_dict(data.get("metrics_summary"))
    usage = first(data, "usage", "token_usage", "usage_metadata", "usageMetadata")
    usage = usage or dig(data, "llm_output", "token_usage") or summary.get("accumulated_usage")
    usage = usage or dig(data, "tools_info", "token_usage")
    flat = {name: data.get(name) for name in ("input_tokens", "output_tokens")}
    stated = read_usage(flat) or read_usage(usage) or Spend()
    milliseconds = first(data, "latency_ms") or dig(data, "metrics", "latencyMs")
    milliseconds = milliseconds or dig(summary, "accumulated_metrics", "latencyMs")
    seconds = first(data, "latency", "total_latency")
    if seconds is None:
        seconds = summary.get("total_duration") or (milliseconds / 1000 if milliseconds else None)
    stated.latency = amount(seconds)
    if (cost := first(data, "cost", "cost_usd", "total_cost")) is not None:
        stated.cost = amount(cost)
    return None if stated == Spend() else stated
