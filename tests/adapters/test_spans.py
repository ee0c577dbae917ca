"""Span trees made by hand, for the cases that a recording seldom holds."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_uaef.adapters import load_traces, to_trace
from pytest_uaef.adapters.messages import find_messages
from pytest_uaef.adapters.spans.history import History
from pytest_uaef.errors import TraceError
from tests.adapters.scenario import said_by


def span(span_id, parent=None, operation=None, *, trace="t", at=0, until=9, **attributes):
    named = {f"gen_ai.{name.replace('__', '.')}": value for name, value in attributes.items()}
    return {
        "traceId": trace,
        "spanId": span_id,
        "parentSpanId": parent,
        "name": operation or "POST /ask",
        "startTimeUnixNano": str(at * 10**9),
        "endTimeUnixNano": str(until * 10**9),
        "attributes": named | ({"gen_ai.operation.name": operation} if operation else {}),
    }


def said(*texts, first="user"):
    roles = [first, "assistant"] * len(texts)
    parts = [[{"type": "text", "content": text}] for text in texts]
    return json.dumps([{"role": r, "parts": p} for r, p in zip(roles, parts, strict=False)])


def chat(span_id, parent, heard, reply, **more):
    content = {"input__messages": said(*heard), "output__messages": said(reply, first="assistant")}
    return span(span_id, parent, "chat", **content, **more)


def otlp(spans):
    def typed(each):
        pairs = [
            {"key": key, "value": {"intValue" if type(value) is int else "stringValue": str(value)}}
            for key, value in each["attributes"].items()
        ]
        return each | {"attributes": pairs}

    scope = {"scope": {"name": "acme.unheard.of"}, "spans": [typed(each) for each in spans]}
    return {"resourceSpans": [{"scopeSpans": [scope]}]}


TWO_TURNS = [
    span("http"),
    span("agent", "http", "invoke_agent", usage__input_tokens=70),
    chat("a", "agent", ["Hi"], "Wait.", at=1, usage__input_tokens=30),
    chat("b", "agent", ["Hi"], "Hello", at=2, usage__input_tokens=40),
    span("agent", None, "invoke_agent", trace="u", at=20, until=23, usage__input_tokens=120),
    chat("c", "agent", ["Hi", "Hello", "Bye"], "Bye!", trace="u", at=21, usage__input_tokens=50),
]


@given(st.permutations(TWO_TURNS))
def test_tokens_are_counted_once_in_whatever_order_the_spans_come(spans):
    trace = to_trace(otlp(spans))
    assert [(t.input_tokens, t.final_answer, t.latency) for t in trace.turns] == [
        (70, "Hello", 9),
        (50, "Bye!", 3),
    ]
    assert (trace.input_tokens, trace.tool_calls) == (120, [])


def test_overlapping_exports_are_read_once():
    assert to_trace([otlp(TWO_TURNS), otlp(TWO_TURNS)]) == to_trace(TWO_TURNS)


def test_an_agent_span_alone_is_read_by_its_attributes():
    content = {"input__messages": said("Hi"), "output__messages": said("Hello", first="assistant")}
    trace = to_trace(otlp([span("http"), span("agent", "http", "invoke_agent", **content)]))
    assert (said_by(trace, "user"), trace.final_answer, trace.tool_calls) == (["Hi"], "Hello", None)


def test_spans_of_no_agent_are_an_error():
    with pytest.raises(TraceError, match="None of the 2 spans is a model call"):
        to_trace(otlp([span("http"), span("db", "http")]))


@pytest.mark.parametrize("content", ['{"qty":2}', {"qty": 2}, {"content": '{"qty":2}'}])
def test_arguments_come_from_the_log_record_or_stay_unknown(content):
    call = span("call", None, "execute_tool", tool__name="order")
    body = {"input": {"messages": [{"role": "tool", "content": content}]}}
    [joined] = to_trace([call, {"traceId": "t", "spanId": "call", "body": body}]).tool_calls
    assert (joined.name, joined.arguments) == ("order", {"qty": 2})
    assert to_trace([call]).tool_calls[0].arguments is None


def test_a_span_with_no_call_id_finds_its_call_by_arguments():
    calls = [{"type": "tool_call", "id": n, "name": "find", "arguments": {"n": n}} for n in "12"]
    output = json.dumps([{"role": "assistant", "parts": calls}])
    failed = span("f", None, "execute_tool", at=1, tool__name="find", tool__call__arguments="2")
    failed["status"] = {"code": "STATUS_CODE_ERROR", "message": "gone"}
    trace = to_trace([span("m", None, "chat", output__messages=output), failed])
    assert [(call.id, call.error) for call in trace.tool_calls] == [("1", None), ("2", "gone")]


def test_conversations_are_told_apart_by_session_or_by_history(tmp_path):
    other = chat("x", None, ["Hi"], "Good day", trace="v", at=10)
    named = [chat("y", None, [n], "Yes", trace=n, at=30, conversation__id="s") for n in "12"]
    spans = [*TWO_TURNS, other, *named]
    with pytest.raises(TraceError, match="3 conversations"):
        to_trace(spans)
    paths = [tmp_path / f"{number}.json" for number in range(len(spans))]
    for path, each in zip(paths, spans, strict=True):
        path.write_text(json.dumps(each))
    asked = [said_by(trace, "user") for trace in load_traces(*paths)]
    assert asked == [["Hi", "Bye"], ["Hi"], ["1", "2"]]


def test_cloudwatchs_wrappers():
    events = {"events": [{"message": json.dumps(each), "timestamp": 0} for each in TWO_TURNS]}
    rows = {"results": [[{"field": "@message", "value": json.dumps(each)}] for each in TWO_TURNS]}
    assert to_trace(events) == to_trace(rows) == to_trace(TWO_TURNS)


def test_spans_that_are_their_own_ancestors():
    with pytest.raises(TraceError, match="their own ancestors"):
        to_trace([span("a", "b", "chat"), span("b", "a", "chat")])


@pytest.mark.parametrize("key", ["observations", "data"])
def test_uaefs_langfuse_shape(key):
    usage = {"usage": {"input": 5, "output": 2}, "cost": 0.25}
    rows = [
        {"type": "span", "name": "search_tool", "input": {"q": "pen"}, "output": "3 pens"},
        {"type": "generation", "name": "llm", "input": "Pens?", "output": "Three.", **usage},
    ]
    trace = to_trace({key: rows, "input": "Pens?", "output": "Three."}, "langfuse")
    [call] = trace.tool_calls
    assert (call.name, call.arguments, call.result) == ("search_tool", {"q": "pen"}, "3 pens")
    assert (said_by(trace, "assistant"), trace.input_tokens, trace.cost) == (
        ["", "Three."],
        5,
        0.25,
    )
    assert to_trace({key: rows[1:]}).tool_calls is None


def test_a_tree_of_langchain_runs():
    def run(kind, name, inputs, outputs, children=()):
        about = {"run_type": kind, "name": name, "child_runs": list(children)}
        return about | {"inputs": inputs, "outputs": outputs}

    usage = {"token_usage": {"prompt_tokens": 5, "completion_tokens": 2}}
    inner = [
        run("tool", "find", {"id": 7}, {"output": "found"}),
        run("llm", "model", {}, {"generations": [[{"text": "Hello"}]], "llm_output": usage}),
    ]
    trace = to_trace({"runs": [run("chain", "agent", {"input": "Hi"}, {"output": "Hello"}, inner)]})
    assert [(call.arguments, call.result) for call in trace.tool_calls] == [({"id": 7}, "found")]
    assert (said_by(trace, "user"), trace.final_answer, trace.input_tokens) == (["Hi"], "Hello", 5)


def test_a_failed_model_call_gives_no_answer():
    failed = span("m", None, "chat", input__messages=said("Hi"))
    failed["attributes"]["output.value"] = '{"generations": []}'
    trace = to_trace([failed | {"status": {"code": 2, "message": "overloaded"}}])
    assert (trace.error, trace.final_answer) == ("overloaded", None)


def test_a_span_without_a_name_is_not_lost():
    nameless = [{key: value for key, value in each.items() if key != "name"} for each in TWO_TURNS]
    assert to_trace(nameless) == to_trace(TWO_TURNS)


def test_conversations_that_were_shown_one_history_share_no_call(tmp_path):
    call = {"type": "tool_call", "id": "1", "name": "find", "arguments": {"n": 1}}
    shown = json.dumps([*json.loads(said("Hi")), {"role": "assistant", "parts": [call]}])
    spans = []
    for name in "ab":
        about = {"trace": name, "conversation__id": name}
        spans.append(span("m", None, "chat", input__messages=shown, **about))
        found = {"tool__name": "find", "tool__call__id": "1", "tool__call__result": name}
        spans.append(span("t", None, "execute_tool", at=1, **found, **about))
    (path := tmp_path / "spans.json").write_text(json.dumps(spans))
    traces = load_traces(path)
    assert [[call.result for call in trace.tool_calls] for trace in traces] == [["a"], ["b"]]


ROWS = [
    {"role": "user", "content": "Hi"},
    {"role": "assistant", "content": "Hello"},
    {"role": "assistant", "type": "message", "content": "Let me look."},
    {"role": "narrator", "content": "Later."},
    {"role": "assistant", "tool_calls": [{"id": "has no name"}]},
    {"type": "reasoning", "summary": [{"text": "Hm."}]},
    {"type": "function_call", "call_id": "1", "name": "find", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "1", "output": "found"},
    {"type": "ai", "content": "Done."},
    ["user", "And?"],
    "no message",
]


@given(
    st.lists(st.tuples(st.integers(0, 9), st.lists(st.sampled_from(ROWS), max_size=3)), max_size=6),
    st.sampled_from([list, lambda rows: {"messages": rows}, lambda rows: {"messages": [rows]}]),
)
def test_a_history_reads_the_same_whatever_was_read_before_it(changes, wrapped):
    def outcome(find):
        try:
            return find(wrapped(rows), "user")
        except TraceError as error:
            return str(error)

    history, rows = History(), []
    for kept, added in changes:
        rows = rows[:kept] + added
        assert outcome(history.find) == outcome(find_messages)
