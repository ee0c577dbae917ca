"""Choosing an adapter, mappings, and data that no adapter reads."""

import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_uaef.adapters import Adapter, register_adapter, resolve_adapter, to_trace
from pytest_uaef.adapters import objects as live
from pytest_uaef.errors import ConfigError, TraceError
from pytest_uaef.models import AgentTrace
from tests.adapters.test_records import HISTORY, step, turn
from tests.adapters.test_spans import TWO_TURNS, otlp

LOG = {
    "chat": [{"who": {"kind": "Human"}, "says": "Hi"}, {"who": {"kind": "robot"}, "says": "Hello"}],
    "steps": [
        {"kind": "note"},
        {"kind": "call", "fn": "find", "with": {"id": 7}, "name": "step 2"},
    ],
    "stats": {"seconds": 1.5, "team": "blue"},
}
MAPPING = {
    "messages": {"path": "$.chat[*]", "role_field": "who.kind", "content_field": "says"},
    "tool_calls": {
        "path": "$.steps[?(@.kind == 'call')]",
        "name_field": "fn",
        "arguments_field": "with",
    },
    "metadata": {"latency": "$.stats.seconds", "team": "stats.team"},
}


def test_a_registered_adapter_comes_first_by_shape_and_has_a_name():
    read = lambda data: AgentTrace(final_answer=data["answer"].upper())  # noqa: E731
    register_adapter(Adapter("loud", lambda data: data["loud"], read))
    assert to_trace({"answer": "hi", "loud": True}).final_answer == "HI"
    assert to_trace({"answer": "hi"}, "loud").final_answer == "HI"
    assert to_trace({"answer": "hi"}).final_answer == to_trace("hi").final_answer == "hi"


def test_a_function_may_return_data_for_a_built_in_adapter():
    assert to_trace({"log": HISTORY}, lambda data: data["log"]) == to_trace(HISTORY)


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(ConfigError, match="Did you mean 'langgraph'"):
        resolve_adapter("langraph")


def test_a_named_adapter_refuses_another_format_and_parses_text():
    with pytest.raises(TraceError, match="'otel' was named, but the data is messages"):
        to_trace(HISTORY, "otel")
    assert to_trace(json.dumps(HISTORY), "openai").final_answer == "Hello"


@pytest.mark.parametrize("mapping", [MAPPING, {"schema_mapping": MAPPING}])
def test_a_mapping(mapping):
    trace = to_trace(LOG, mapping)
    assert [(call.name, call.arguments) for call in trace.tool_calls] == [("find", {"id": 7})]
    assert (trace.messages[0].role, trace.final_answer) == ("user", "Hello")
    assert (trace.latency, trace.metadata["team"]) == (1.5, "blue")


def test_a_mapping_tells_no_calls_from_calls_that_it_cannot_find():
    assert to_trace(LOG | {"steps": []}, MAPPING).tool_calls == []
    assert to_trace({"chat": LOG["chat"]}, MAPPING).tool_calls is None
    with pytest.raises(TraceError, match=r"'\$.chat\[\*\]' finds no messages in a dict with"):
        to_trace({"talk": []}, MAPPING)
    with pytest.raises(TraceError, match="finds nothing"):
        to_trace({"talk": []}, {"final_answer": "$.reply"})


@pytest.mark.parametrize(
    ("mapping", "problem"),
    [
        ({"mesages": "$.chat"}, "Did you mean 'messages'"),
        ({"messages": {"path": "$.chat", "role_feild": "who"}}, "Did you mean 'role_field'"),
        ({"messages": "$.chat["}, "is not a JSONPath"),
        ({"latency": "$.seconds"}, "needs messages, tool_calls or final_answer"),
    ],
)
def test_a_bad_mapping_is_refused_before_any_data_is_read(mapping, problem):
    with pytest.raises(ConfigError, match=problem):
        resolve_adapter(mapping)


@pytest.mark.parametrize(
    ("native", "seen"),
    [
        (None, "None"),
        (object(), "a value of type object"),
        ([], "an empty list"),
        ({}, "an empty dict"),
        ({"messages": []}, "a dict with the keys messages"),
        ({"model": "secret"}, "a dict with the keys model"),
        ({"result": {"score": "secret"}}, "a dict with the keys result"),
        ({"verdict": "secret", "ann@secret.example": 1}, "a dict with the keys verdict, ..."),
        ([{"verdict": "secret"}], "a list of 1 whose first item is a dict with the keys verdict"),
    ],
)
def test_an_unknown_shape_is_described_and_not_quoted(native, seen):
    with pytest.raises(TraceError) as raised:
        to_trace(native)
    assert seen in str(raised.value)
    assert "adapter=" in str(raised.value)
    assert "secret" not in str(raised.value)


def test_data_that_is_too_deep_or_too_much_is_refused(monkeypatch):
    endless = {"messages": HISTORY}
    endless["self"] = endless
    for native in (endless, b'{"a":' * 100_000):
        with pytest.raises(TraceError, match="100 levels deep"):
            to_trace(native)
    monkeypatch.setattr(live, "MAX_VALUES", 1000)
    doubled = HISTORY
    for _ in range(60):
        doubled = [doubled, doubled]
    for native in (itertools.repeat("word"), doubled):
        with pytest.raises(TraceError, match="more than 1,000 values"):
            to_trace(native)


def places(data):
    if isinstance(data, list | dict):
        for key in range(len(data)) if isinstance(data, list) else data:
            yield data, key
            yield from places(data[key])


SAMPLES = [
    {"messages": HISTORY, "usage": {"input_tokens": 1, "output_tokens": 1}, "latency": 1},
    [turn(1), turn(2)],
    [step(observation={"finalResponse": {"text": "Hello"}}), {"chunk": {"bytes": "Hello"}}],
    otlp(TWO_TURNS),
]


@given(st.sampled_from(SAMPLES), st.data())
def test_damaged_data_gives_a_trace_with_content_or_a_trace_error(sample, draw):
    damaged = json.loads(json.dumps(sample))
    holder, key = draw.draw(st.sampled_from(list(places(damaged))))
    holder[key] = draw.draw(st.sampled_from([None, -1, 1e999, True, "x", [], {}, [[]], {"a": 1}]))
    try:
        trace = to_trace(damaged)
    except TraceError:
        return
    assert trace.messages
