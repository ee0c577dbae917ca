"""Every export format as one kind of span: OTLP, Jaeger, ADOT, the console's, Langfuse's."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pytest_uaef._util.times import parse_time
from pytest_uaef.adapters.values import Data, as_dict, as_list, decoded, dig, first
from pytest_uaef.models import as_text

# Keys that lead from an export's outer layers to its records.
_LAYERS = (
    *("resourceSpans", "resource_spans", "batches", "scopeSpans", "scope_spans"),
    *("instrumentationLibrarySpans", "resourceLogs", "scopeLogs", "logRecords", "sessionSpans"),
    *("spans", "raw_otel_json", "data", "traces", "trace", "runtime_logs", "logs", "events"),
    *("runs", "results", "@message", "message"),
)
_SPAN_ID = ("spanId", "span_id", "spanID")
TRACE_ID_KEYS = ("traceId", "trace_id", "traceID")
_LANGFUSE_TYPES = frozenset(
    {"span", "generation", "event", "agent", "tool", "chain", "retriever"}
    | {"evaluator", "embedding", "guardrail"}
)
OBSERVATION = "langfuse.observation."
# The line with which an application tells UAEF that the next agent starts.
_STEP_LINE = re.compile(
    r"\[Step\s+\d+\] +(\S.{0,80}?)(?: analyzing| consolidating| processing|\.\.\.)", re.IGNORECASE
)


@dataclass(slots=True, eq=False)
class Span:
    id: str | None
    parent: str | None
    trace_id: str | None
    name: str
    start: float | None = None
    end: float | None = None
    attributes: Data = field(default_factory=dict)
    events: list[tuple[str, Data]] = field(default_factory=list)
    # None if it succeeded, and empty if it failed without a word.
    error: str | None = None


@dataclass(slots=True)
class _Log:
    trace_id: str | None
    span_id: str | None
    time: float | None
    name: str
    body: Data
    agent: str | None = None


def is_spans(data: Any) -> bool:
    return next(records_in(data), None) is not None


def lacks_its_spans(data: Any) -> bool:
    """Whether these are only log records, of a kind that says nothing without its span."""
    return is_spans(data) and not decode(data)


def decode(data: Any) -> list[Span]:
    """The spans in an export, each once, with the content of its log records joined to it."""
    spans: dict[Any, Span] = {}
    logs: dict[Any, list[_Log]] = defaultdict(list)
    agent = None
    for kind, record in records_in(data):
        if kind == "log":
            log = _log(record)
            log.agent = agent = _announced_agent(record) or agent
            logs[log.trace_id, log.span_id].append(log)
            continue
        for span in _DECODERS[kind](record):
            spans[(span.trace_id, span.id) if span.id else len(spans)] = span
    by_id = {span.id: span for span in spans.values() if span.id}
    found = list(spans.values())
    for (trace_id, span_id), repeated in logs.items():
        records = _in_order(repeated) if len(repeated) > 1 else repeated
        owner = spans.get((trace_id, span_id)) or (None if trace_id else by_id.get(span_id))
        if owner is None:
            found += _model_calls(records)
        else:
            owner.events += [(log.name, log.body) for log in records]
    return found


def _in_order(logs: list[_Log]) -> list[_Log]:
    # Overlapping exports repeat a record, to the nanosecond.
    unique = {(log.time or id(log), log.name, repr(log.body)): log for log in logs}
    return sorted(unique.values(), key=lambda log: log.time or 0)


def records_in(data: Any) -> Iterator[tuple[str, Data]]:
    if isinstance(data, list):
        for item in data:
            yield from records_in(decoded(item) if _may_be_record(item) else item)
    elif isinstance(data, dict):
        if kind := _kind(data):
            yield kind, data
        elif data.get("field") == "@message":  # A cell of a Logs Insights result.
            yield from records_in([data.get("value")])
        elif "role" not in data and "messages" not in data:
            for key in _LAYERS:
                if key in data:
                    yield from records_in([data[key]])


def _may_be_record(item: Any) -> bool:
    return isinstance(item, str) and item.startswith("{") and ('"body"' in item or "pan" in item)


def _observations(record: Data) -> Any:
    """A page of the API has them under `data`. With an input beside them, it is one trace."""
    rows = as_list(record.get("data"))
    whole = rows and "input" in record and _kind(as_dict(rows[0])) == "observation"
    return rows if whole else record.get("observations")


def _kind(record: Data) -> str | None:
    if "operationName" in record and "spanID" in record:
        return "jaeger"
    has_id = first(record, *_SPAN_ID) is not None or dig(record, "context", "span_id") is not None
    if has_id and "body" not in record and ("name" in record or "startTimeUnixNano" in record):
        return "otel"
    is_log = "body" in record and (has_id or _announced_agent(record))
    if is_log or _event_name(record).startswith("gen_ai."):
        return "log"
    if isinstance(_observations(record), list):
        return "langfuse trace"
    if "run_type" in record and ("inputs" in record or "outputs" in record):
        return "run"
    recorded = first(record, "startTime", "start_time") or record.keys() & {"input", "output"}
    return (
        "observation" if recorded and str(record.get("type")).lower() in _LANGFUSE_TYPES else None
    )


def _value(value: Any) -> Any:
    """An OTLP value, which names its type. Flat exports hold the plain value."""
    if not isinstance(value, dict) or len(value) > 1:
        return value
    if "stringValue" in value:  # Nearly all are.
        return value["stringValue"]
    for kind, inner in value.items():
        kind = kind.replace("_v", "V")
        if kind == "arrayValue":
            return [_value(item) for item in inner.get("values", [])]
        if kind == "kvlistValue":
            return _attributes(inner.get("values"))
        if kind == "intValue":
            return int(inner)
        return inner if kind.endswith("Value") else value
    return None


def _attributes(attributes: Any) -> Data:
    if isinstance(attributes, list):
        return {pair["key"]: _value(pair.get("value")) for pair in attributes}
    return dict(as_dict(attributes))


def _time(record: Data, edge: str) -> float | None:
    value = first(record, f"{edge}TimeUnixNano", f"{edge}_time_unix_nano")
    if value is not None:
        return int(value) / 1e9
    value = first(record, f"{edge}_time", f"{edge}Time")
    if isinstance(value, int | float):
        return value / 1e9 if value > 1e15 else value
    when = parse_time(value)
    return when.timestamp() if when else None


def _otel(record: Data) -> list[Span]:
    ids = record | as_dict(record.get("context"))
    status = as_dict(record.get("status"))
    code = first(status, "code", "status_code") or record.get("status_code")
    failed = code == 2 or str(code).upper().endswith("ERROR")
    events = [
        (event.get("name", ""), _attributes(event.get("attributes")))
        for event in as_list(record.get("events"))
    ]
    span = Span(
        id=first(ids, *_SPAN_ID),
        parent=first(record, "parentSpanId", "parent_span_id", "parent_id"),
        trace_id=first(ids, *TRACE_ID_KEYS),
        name=record.get("name") or "",
        start=_time(record, "start"),
        end=_time(record, "end"),
        attributes=_attributes(record.get("attributes")),
        events=events,
        error=as_text(first(status, "message", "description")) if failed else None,
    )
    return [span]


def _jaeger(record: Data) -> list[Span]:
    tags = _attributes(record.get("tags"))
    parents = [each["spanID"] for each in as_list(record.get("references"))]
    logs = [_attributes(log.get("fields")) for log in as_list(record.get("logs"))]
    failed = tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR"
    span = Span(
        id=record["spanID"],
        parent=parents[0] if parents else record.get("parentSpanID"),
        trace_id=record.get("traceID"),
        name=record["operationName"],
        start=record["startTime"] / 1e6,
        end=(record["startTime"] + record["duration"]) / 1e6,
        attributes=tags,
        events=[(fields.get("event", ""), fields) for fields in logs],
        error=tags.get("otel.status_description", "") if failed else None,
    )
    return [span]


def _observation(record: Data) -> list[Span]:
    """An observation from Langfuse's API, under the names that its SDK exports."""
    metadata = as_dict(decoded(record.get("metadata")))
    cost = first(record, "costDetails", "cost_details") or None
    cost = cost or first(record, "totalCost", "calculatedTotalCost", "total_cost", "cost")
    own = {
        "type": str(record.get("type", "span")).lower(),
        "input": record.get("input"),
        "output": record.get("output"),
        "model.name": first(record, "model", "providedModelName", "provided_model_name"),
        "usage_details": first(record, "usageDetails", "usage_details") or record.get("usage"),
        "cost_details": cost or None,
    }
    attributes = as_dict(decoded(metadata.get("attributes"))) | {
        OBSERVATION + name: value for name, value in own.items() if value is not None
    }
    attributes["metadata"] = metadata
    if session := first(record, "sessionId", "session_id"):
        attributes["session.id"] = session
    said = as_text(first(record, "statusMessage", "status_message"))
    span = Span(
        id=record.get("id"),
        parent=first(record, "parentObservationId", "parent_observation_id"),
        trace_id=first(record, *TRACE_ID_KEYS),
        name=record.get("name") or "",
        start=_time(record, "start"),
        end=_time(record, "end"),
        attributes=attributes,
        error=said if record.get("level") == "ERROR" else None,
    )
    return [span]


def _langfuse_trace(record: Data) -> list[Span]:
    """A trace becomes a span above its observations, since it has an input and an output too."""
    trace = as_dict(record.get("trace")) or record
    rows = [row for row in _observations(record) if isinstance(row, dict)]
    spans = [span for row in rows for span in _observation(row)]
    trace_id = first(trace, "id", "trace_id") or (spans[0].trace_id if spans else None)
    kept = {key: trace.get(key) for key in ("name", "input", "output", "sessionId", "session_id")}
    [top] = _observation(kept | {"id": f"trace {trace_id or id(record)}"})
    top.trace_id = trace_id or top.id
    ids = {span.id for span in spans if span.id}
    for span in spans:
        span.trace_id = span.trace_id or top.trace_id
        if span.parent not in ids and span.trace_id == top.trace_id:
            span.parent = top.id
    return [top, *spans]


def _run(record: Data, parent: Span | None = None) -> list[Span]:
    """A run of LangChain's tracer."""
    about = as_dict(record.get("extra"))
    attributes = {
        "openinference.span.kind": record["run_type"],
        "input.value": record.get("inputs"),
        "output.value": record.get("outputs"),
        "metadata": about.get("metadata"),
        "llm.invocation_parameters": about.get("invocation_params"),
    }
    span = Span(
        id=record.get("id") or f"run {id(record)}",
        parent=parent.id if parent else record.get("parent_run_id"),
        trace_id=parent.trace_id if parent else record.get("trace_id"),
        name=record.get("name") or "",
        start=_time(record, "start"),
        end=_time(record, "end"),
        attributes=attributes,
        error=record.get("error") or None,
    )
    children = as_list(record.get("child_runs"))
    return [span, *(inner for child in children for inner in _run(child, span))]


_DECODERS: dict[str, Any] = {
    "otel": _otel,
    "jaeger": _jaeger,
    "observation": _observation,
    "langfuse trace": _langfuse_trace,
    "run": _run,
}


def _event_name(record: Data) -> str:
    name = first(record, "eventName", "event_name", "event.name")
    if name is None and ("body" in record or "timeUnixNano" in record):
        name = _attributes(record.get("attributes")).get("event.name")
    return as_text(name)


def _announced_agent(record: Data) -> str | None:
    body = _value(record.get("body"))
    found = _STEP_LINE.search(body) if isinstance(body, str) else None
    return "_".join(found[1].lower().split()) if found else None


def _log(record: Data) -> _Log:
    time = first(record, "timeUnixNano", "time_unix_nano", "observedTimeUnixNano")
    body = as_dict(decoded(_value(record.get("body")))) | _attributes(record.get("attributes"))
    return _Log(
        trace_id=first(record, *TRACE_ID_KEYS) or None,
        span_id=first(record, *_SPAN_ID) or None,
        time=None if time is None else int(time) / 1e9,
        name=_event_name(record),
        body=body,
    )


def _model_calls(logs: list[_Log]) -> list[Span]:
    """Message events with no span still tell of model calls: each ends with its choice."""
    spans: list[Span] = []
    ended = True
    for log in logs:
        if not log.name.startswith("gen_ai."):
            continue
        if ended:
            attributes = {"gen_ai.operation.name": "chat", "gen_ai.agent.name": log.agent}
            spans.append(Span(None, None, log.trace_id, "chat", log.time, None, attributes))
        spans[-1].events.append((log.name, log.body))
        ended = log.name == "gen_ai.choice" or "gen_ai.output.messages" in log.body
    return spans
