"""Values that hold themselves, or whose shared parts would expand without bound."""

from collections import deque
from dataclasses import dataclass
from types import SimpleNamespace
from unittest import mock

import pytest

from pytest_uaef import (
    AgentTrace,
    Case,
    Message,
    ToolCall,
    UaefError,
    assert_tool_called,
    batch_evaluate,
    compare_runs,
    evaluate,
)
from pytest_uaef.models import digest, to_json, to_plain
from tests.builders import call, scored


@dataclass
class Node:
    links: list


def order(lines=2):
    whole = Node([])
    whole.links += [Node([whole]) for _ in range(lines)]
    return whole


def loop():
    value = {"id": 1}
    value["a"] = value["b"] = value
    return value


def doubled(wrap, times=60):
    value = [1]
    for _ in range(times):
        value = wrap(value)
    return value


def network(make=Node):
    nodes = [make(links=[]) for _ in range(25)]
    for node in nodes:
        node.links += nodes
    return nodes[0]


VALUES = {
    "order": order,
    "dict": loop,
    "lists": lambda: doubled(lambda v: [v, v]),
    "tuples": lambda: doubled(lambda v: (v, v)),
    "wide": lambda: doubled(lambda v: [v] * 1000, 4),
    "deep": lambda: doubled(lambda v: {"a": v, "b": v}, 150),
    "models": lambda: doubled(lambda v: ToolCall(name="f", result=[v, v]), 40),
    "namespaces": lambda: doubled(lambda v: SimpleNamespace(a=v, b=v)),
    "deques": lambda: doubled(lambda v: deque([v, v])),
    "network": network,
}
every_kind = pytest.mark.parametrize("kind", VALUES)


def test_a_cycle_is_marked_where_it_closes():
    mark = "[circular reference]"
    assert to_plain(order()) == {"links": [{"links": [mark]}] * 2}
    assert to_plain([loop()]) == [{"id": 1, "a": mark, "b": mark}]


def test_a_shared_part_is_written_in_full_below_the_limit():
    rows = [list(range(100))] * 2000
    assert to_plain(rows) == rows


def test_digests_tell_large_values_apart_and_ignore_the_order_of_keys():
    one, other = (doubled(wrap) for wrap in (lambda v: [v, v], lambda v: [v, v, 0]))
    assert digest(one) == digest(VALUES["lists"]()) != digest(other)
    assert digest({"a": 1, "b": order()}) == digest({"b": order(), "a": 1})


def test_the_digest_of_a_single_cycle_is_that_of_its_unrolled_form():
    value, unrolled = [], "[nested too deeply]"
    value.append(value)
    for _ in range(101):
        unrolled = [unrolled]
    assert digest(value) == digest(unrolled)


@every_kind
def test_it_is_scored_and_compared_wherever_it_stands(kind):
    def run(amount):
        value = VALUES[kind]()
        made = ToolCall(name="f", arguments={"v": value, "n": amount}, result=value)
        trace = AgentTrace(tool_calls=[made], final_answer="ok", metadata={"v": value})
        expected = [call("f", v=VALUES[kind](), n=1)]
        case = Case(input=value, expected_tool_calls=expected, metadata={"v": value})
        size = len(repr(case))
        assert size < 1_000_000
        return batch_evaluate([trace], [case], metrics=["tool_trajectory", "parameter_quality"])

    before, after = run(1), run(2)
    assert before.average_scores == {"tool_trajectory": 1, "parameter_quality": 1}
    assert after.average_scores == {"tool_trajectory": 0, "parameter_quality": 0.5}
    assert not compare_runs(before, after).passed


@every_kind
def test_a_matcher_still_sees_the_value_itself(kind):
    value = VALUES[kind]()
    actual = [call("f", v=value, n=n) for n in (1, 2)]
    expected = [call("f", v=mock.ANY, n=n) for n in (2, 1)]
    assert scored("tool_trajectory", expected, actual).score == 1
    with pytest.raises(AssertionError, match="was not called"):
        assert_tool_called(AgentTrace(tool_calls=actual), "f", v=[2, 2])


@every_kind
def test_an_adapter_stores_it_or_refuses_it(kind):
    native = {"final_answer": "ok", "tool_calls": [{"name": "f", "result": VALUES[kind]()}]}
    try:
        outcome = to_json(to_plain(evaluate(native).trace.tool_calls[0].result))
    except UaefError as error:
        outcome = str(error)
    words = {"order": "[circular reference]", "dict": "holds itself", "deep": "levels deep"}
    assert words.get(kind, "refers to the same parts") in outcome


def test_calls_that_share_a_large_result_can_be_read_back():
    made = ToolCall(name="f", arguments=dict.fromkeys("abcdefghijklmnopqrstuvwxyz", 1))
    made.result = VALUES["lists"]()
    trace = AgentTrace(messages=[Message(role="assistant", tool_calls=[made] * 3)])
    read = AgentTrace(**to_plain(trace))
    assert [each.arguments for each in read.tool_calls] == [made.arguments] * 3


def test_pytest_stores_and_shows_a_cycle(project):
    project.test("""
        def test_it(uaef):
            order = {"id": 7}
            order["lines"] = [{"order": order}, {"order": order}]
            uaef.evaluate(AgentTrace(tool_calls=[ToolCall(name="get", result=order)]))
    """)
    project.run("--uaef-report=r.html").assert_outcomes(passed=1)
    (result,) = project.stored().results
    assert result.trace.tool_calls[0].result["lines"] == [{"order": "[circular reference]"}] * 2


@pytest.mark.parametrize("kind", ["order", "dict", "lists"])
def test_a_dataset_case_may_hold_it(project, kind):
    project.test(f"""
        from tests.test_shared_values import VALUES

        def row(value):
            calls = [ToolCall(name="f", arguments=dict(v=value, n=1))]
            return Case(input=value, expected_tool_calls=calls, metadata=dict(v=value))

        def agent(value):
            return AgentTrace(tool_calls=[ToolCall(name="f", arguments=dict(v=value, n=2))])

        @pytest.mark.uaef_dataset([row(VALUES["{kind}"]())], agent=agent)
        @pytest.mark.uaef(tool_trajectory=1)
        def test_it(uaef, uaef_trace):
            uaef.evaluate(uaef_trace)
    """)
    result = project.run("--uaef-report=r.html")
    result.assert_outcomes(failed=1)
    assert "~ f with n=2, expected n=1" in result.text
