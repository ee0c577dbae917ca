"""Frameworks' objects as the plain data that their serialised forms have. None is imported."""

import dataclasses
import math
from collections.abc import AsyncIterable, Callable, Iterable, Iterator, Mapping, Sequence
from enum import Enum
from functools import cache
from io import IOBase
from types import SimpleNamespace
from typing import Any
from uuid import UUID

from pytest_uaef._util.async_bridge import run_sync
from pytest_uaef._util.json import MAX_DEPTH
from pytest_uaef.adapters.pauses import approval_request
from pytest_uaef.adapters.values import Data, Stream
from pytest_uaef.errors import TraceError, describe_exception
from pytest_uaef.models.plain import CYCLE, repeats_more_than

MAX_VALUES = 5_000_000
_MEASURE_AFTER = 100_000
_STREAM_DEPTH = 2
_SCALARS = frozenset({str, int, float, bool, bytes, type(None)})


def too_deep() -> TraceError:
    return TraceError(
        f"The data is nested more than {MAX_DEPTH} levels deep, or holds itself. "
        "Pass only the agent's messages or spans."
    )


def to_builtin(native: Any, *, counted: bool = True) -> Any:
    """A copy in dicts and lists. Streams are read to their end, and their errors pass through."""
    kind: type = type(native)
    if (convert := _lookup(kind, "outermost")) is not None:
        native = convert(native)
    return _Copier(MAX_VALUES if counted else math.inf).copy_whole(native, 0)


class _Copier:
    def __init__(self, limit: float) -> None:
        self._left = limit
        self._inside: set[int] = set()
        self._whole: Any = None
        self._measure_at = -math.inf

    def copy_whole(self, value: Any, depth: int) -> Any:
        """Copy the data, or an item of a stream. One that proves large is measured first."""
        self._whole, self._measure_at = value, self._left - _MEASURE_AFTER
        return self.copy(value, depth)

    def _spend(self, count: int, depth: int) -> None:
        self._left -= count
        if self._left < self._measure_at:
            self._measure_at = -math.inf
            if repeats_more_than(MAX_VALUES, self._whole):
                raise TraceError(
                    "The data refers to the same parts so often that it is too large to write "
                    "out. Pass only the agent's messages or spans, with ids in place of objects."
                )
        if self._left < 0:
            raise TraceError(
                f"The data holds more than {MAX_VALUES:,} values, or never ends. "
                "Pass one conversation at a time."
            )
        if depth > MAX_DEPTH:
            raise too_deep()

    def copy(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if kind is dict:
            self._spend(len(value), depth)
            copy = {}
            for key, item in value.items():
                plain = item if type(item) in _SCALARS else self.copy(item, depth + 1)
                copy[key if type(key) is str else str(key)] = plain
            return copy
        if kind is list or kind is tuple:
            self._spend(len(value), depth)
            return [
                item if type(item) in _SCALARS else self.copy(item, depth + 1) for item in value
            ]
        if kind in _SCALARS:
            return value
        if id(value) in self._inside:
            return CYCLE
        self._inside.add(id(value))
        try:
            return self._copy_object(value, depth)
        finally:
            self._inside.discard(id(value))

    def _copy_object(self, value: Any, depth: int) -> Any:
        kind: type = type(value)
        # A stream or a file deep in the data is not ours to use up.
        if depth > _STREAM_DEPTH and _is_stream(value):
            return value
        if (convert := _lookup(kind, "anywhere") or _generic(kind)) is not None:
            return self.copy(convert(value), depth)
        if isinstance(value, Stream) or _is_stream(value):
            stream = Stream()
            if isinstance(value, AsyncIterable):
                run_sync(self._drain(value, stream, depth))
            else:
                for item in value:
                    self._take(item, stream, depth)
            return stream
        return value

    async def _drain(self, source: AsyncIterable[Any], stream: Stream, depth: int) -> None:
        async for item in source:
            self._take(item, stream, depth)

    def _take(self, item: Any, stream: Stream, depth: int) -> None:
        self._spend(1, depth)
        stream.append(
            item if type(item) in _SCALARS else self.copy_whole(item, depth + _STREAM_DEPTH + 1)
        )


def _is_stream(value: Any) -> bool:
    if isinstance(value, Iterator | AsyncIterable):
        return True
    return isinstance(value, Iterable) and type(value).__name__.endswith("EventStream")


Converter = Callable[[Any], Any]


@cache
def _generic(kind: type) -> Converter | None:
    rules: list[tuple[bool, Converter]] = [
        (issubclass(kind, Enum), lambda member: member.value),
        (issubclass(kind, str | UUID), str.__str__ if issubclass(kind, str) else str),
        (issubclass(kind, bytearray), bytes),
        (issubclass(kind, BaseException), describe_exception),
        (issubclass(kind, IOBase), _content),
        (issubclass(kind, Mapping), dict),
        (issubclass(kind, SimpleNamespace), vars),
        (dataclasses.is_dataclass(kind), _fields),
        (issubclass(kind, Sequence) and not issubclass(kind, Stream), list),
    ]
    return next((convert for applies, convert in rules if applies), None)


def _content(file: Any) -> bytes:
    content = file.read()
    return content.encode() if isinstance(content, str) else bytes(content)


def _fields(value: Any) -> Data:
    return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}


def _strands_agent(agent: Any) -> Data:
    state = getattr(agent, "_interrupt_state", None)
    interrupts = state.interrupts.values() if state and state.activated else ()
    asked = [each.reason or each.name for each in interrupts if each.response is None]
    return {
        "__interrupt__": asked or None,
        "messages": agent.messages,
        "system": agent.system_prompt,
        "tools": agent.tool_registry.get_all_tool_specs(),
        "model": (agent.model.get_config() or {}).get("model_id"),
        "agent_name": agent.name,
        "metrics_summary": agent.event_loop_metrics.get_summary(),
        "framework": "strands",
    }


def _strands_result(result: Any) -> Data:
    return {
        "type": "agent_result",
        "message": result.message,
        "metrics": result.metrics.get_summary(),
        "structured_output": getattr(result, "structured_output", None),
        "stop_reason": result.stop_reason,
        "interrupts": getattr(result, "interrupts", None),
    }


def _strands_group(result: Any) -> Data:
    nodes = getattr(result, "node_history", None) or getattr(result, "execution_order", [])
    return {
        "type": "multiagent_result",
        "status": result.status,
        "results": result.results,
        "node_history": [node.node_id for node in nodes],
        "execution_time": result.execution_time,
        "interrupts": getattr(result, "interrupts", None),
    }


def _openai_item(item: Any) -> Data:
    return dict(item.to_input_item()) | {"agent": item.agent.name}


def _unless_rejected(item: Any, result: Any) -> Any:
    """A rejection may have the user's own words, and then reads like any result."""
    if item.type != "tool_call_output_item":
        return item
    call_id = (data := _openai_item(item)).get("call_id")
    calls = (each.raw_item for each in result.new_items if each.type == "tool_call_item")
    name = next((getattr(c, "name", "") for c in calls if getattr(c, "call_id", 0) == call_id), "")
    approved = getattr(result.context_wrapper, "is_tool_approved", None)
    return data | {"outcome": "denied"} if approved and approved(name, call_id) is False else data


def _openai_result(result: Any) -> Data:
    if not getattr(result, "is_complete", True):
        raise TraceError("The streamed run has not finished. Read its stream_events() first.")
    asked = result.input
    items = [item for item in result.new_items if item.type != "tool_approval_item"]
    agents = list({id(item.agent): item.agent for item in items}.values()) or [result.last_agent]
    models = [getattr(agent.model, "model", agent.model) for agent in agents]
    history = [{"role": "user", "content": asked}] if isinstance(asked, str) else asked
    return {
        "messages": [*history, *(_unless_rejected(item, result) for item in items)],
        "final_answer": result.final_output,
        "system": agents[0].instructions if isinstance(agents[0].instructions, str) else None,
        # Usage is not told apart by model, so several models cannot be priced.
        "model": models[0] if all(model == models[0] for model in models) else None,
        "tools": [
            {"name": tool.name, "description": tool.description, "parameters": schema}
            for agent in agents
            for tool in agent.tools
            if (schema := getattr(tool, "params_json_schema", None)) is not None
        ],
        "usage": result.context_wrapper.usage,
        "framework": "openai_agents",
    } | _paused_on([(i.name, i.arguments) for i in getattr(result, "interruptions", ())])


def _paused_on(calls: list[tuple[str, Any]]) -> Data:
    """A run that waits for approval, under LangGraph's key for it. It has no answer yet."""
    asked = [approval_request(name, arguments) for name, arguments in calls]
    return {"__interrupt__": asked, "final_answer": None} if asked else {}


def _pydantic_result(result: Any) -> Data:
    output = getattr(result, "output", None)
    data = {"messages": result.all_messages(), "final_answer": output}
    if type(output).__name__ != "DeferredToolRequests":
        return data
    requests: Any = output
    approvals = _paused_on([(call.tool_name, call.args) for call in requests.approvals])
    results = [f"Give the result of {call.tool_name}." for call in requests.calls]
    return data | {
        "__interrupt__": approvals.get("__interrupt__", []) + results,
        "final_answer": None,
    }


def _graph_state(values: Any, interrupts: Any, *, paused: bool = False) -> Any:
    is_paused = (paused or interrupts) and isinstance(values, dict)
    return values | {"__interrupt__": interrupts} if is_paused else values


def _graph_snapshot(state: Any) -> Any:
    """One that has nodes left to run has not carried out its last calls."""
    return _graph_state(state.values, getattr(state, "interrupts", ()), paused=bool(state.next))


def _otel_span(span: Any) -> Data:
    return {
        "name": span.name,
        "trace_id": f"{span.context.trace_id:032x}",
        "span_id": f"{span.context.span_id:016x}",
        "parent_id": f"{span.parent.span_id:016x}" if span.parent else None,
        "start_time": span.start_time,
        "end_time": span.end_time,
        "attributes": span.attributes,
        "events": [{"name": event.name, "attributes": event.attributes} for event in span.events],
        "status": {"code": span.status.status_code.name, "message": span.status.description},
    }


# By package and class. An agent is read only when it is what was passed: events refer to theirs.
_CONVERTERS: dict[tuple[str, str, str], Converter] = {
    ("outermost", "strands", "Agent"): _strands_agent,
    ("anywhere", "strands", "AgentResult"): _strands_result,
    ("anywhere", "strands", "MultiAgentResult"): _strands_group,
    ("anywhere", "strands", "EventLoopMetrics"): lambda metrics: metrics.get_summary(),
    ("anywhere", "agents", "RunResultBase"): _openai_result,
    ("anywhere", "agents", "RunItemBase"): _openai_item,
    ("anywhere", "agents", "AgentBase"): lambda agent: agent.name,
    ("anywhere", "pydantic_ai", "AgentRunResult"): _pydantic_result,
    ("anywhere", "pydantic_ai", "StreamedRunResult"): _pydantic_result,
    ("anywhere", "pydantic_ai", "StreamedRunResultSync"): _pydantic_result,
    ("anywhere", "langgraph", "StateSnapshot"): _graph_snapshot,
    ("anywhere", "langgraph", "GraphOutput"): lambda out: _graph_state(out.value, out.interrupts),
    ("anywhere", "opentelemetry", "ReadableSpan"): _otel_span,
    ("anywhere", "opentelemetry", "InMemorySpanExporter"): lambda spans: spans.get_finished_spans(),
    ("anywhere", "pydantic", "BaseModel"): dict,
}


@cache
def _lookup(kind: type, place: str) -> Converter | None:
    keys = ((place, base.__module__.partition(".")[0], base.__name__) for base in kind.__mro__)
    return next((_CONVERTERS[key] for key in keys if key in _CONVERTERS), None)
