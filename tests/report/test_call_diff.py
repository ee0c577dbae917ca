"""The diff lists what the failed metric objects to, and nothing that it accepted."""

import html

import pytest

from pytest_uaef import AgentTrace, GroundTruth, assert_scores, evaluate, tool_trajectory
from tests.builders import call, exchange
from tests.report.runs import unpacked

TEST = """
    def call(name, error=None, **arguments):
        return ToolCall(name=name, arguments=arguments, error=error)

    @pytest.mark.uaef({metric}, checked=1)
    def test_it(uaef):
        expected = [{expected}, call("pay", amount=5, tip=pytest.approx(0.3))]
        actual = [{actual}, call("pay", amount=6, tip=0.1 + 0.2)]
        uaef.evaluate(AgentTrace(tool_calls=actual), dict(expected_tool_calls=expected))
"""
WRONG = "~ pay with amount=6, expected amount=5"


def diff_in(text):
    lines = (line.removeprefix("E").strip() for line in text.splitlines())
    return [line for line in lines if line[:2] in ("- ", "+ ", "~ ", "> ")]


@pytest.mark.parametrize(
    ("options", "expected", "actual"),
    [
        ("", "call('a'), call('b')", "call('b'), call('a')"),
        ("", "call('a')", "call('a', 'timeout'), call('a')"),
        ("", "call('a', x=Unordered([1, 2]))", "call('a', x=[2, 1])"),
        ("arguments='subset'", "call('a', x={'p': 1})", "call('a', x={'p': 1, 'q': 2}, y=3)"),
        ("extra=True", "call('a')", "call('b'), call('a')"),
        ("ignore=['get*']", "call('get_a')", "call('get_b'), call('get_c')"),
        ("unordered=['x']", "call('a', x=[1, 2])", "call('a', x=[2, 1])"),
    ],
)
def test_every_report_agrees_with_the_metric(project, options, expected, actual):
    metric = f"tool_trajectory(name='checked', {options}), 'parameter_quality'"
    project.test(TEST.format(metric=metric, expected=expected, actual=actual))
    result = project.run("--uaef-report=r.html")
    result.assert_outcomes(failed=1)
    assert set(diff_in(result.text)) == {WRONG}
    assert diff_in(project.uaef("show", "latest", "test_it")[1]) == [WRONG]
    page = html.unescape(unpacked(project.path / "r.html"))
    assert WRONG in page
    for wrong in ("~ a with", "> a(", "> b(", "+ a(", "+ b(", "+ get_", "with a wrong tip"):
        assert wrong not in page


def failure(metric, trace, truth):
    result = evaluate(trace, truth, metrics=[metric])
    with pytest.raises(AssertionError) as caught:
        assert_scores(result, tool_calling=1)
    return diff_in(str(caught.value))


@pytest.mark.parametrize(
    ("metric", "lines"),
    [
        ("tool_selection_accuracy", ["- c()"]),
        ("tool_sequence_correctness", ["- c()", "> b()"]),
        ("parameter_quality", ["- c()", "~ a with n=2, expected n=1"]),
        (tool_trajectory(arguments="ignore"), ["- c()"]),
        (tool_trajectory(arguments="ignore", order="in_order"), ["- c()", "> b()"]),
    ],
)
def test_each_metric_shows_only_what_it_checks(metric, lines):
    truth = GroundTruth(expected_tool_calls=[call("a", n=1), call("b"), call("c")])
    assert failure(metric, AgentTrace(tool_calls=[call("b"), call("a", n=2)]), truth) == lines


def test_only_calls_between_the_expected_ones_break_an_exact_order():
    trace, truth = AgentTrace(tool_calls=list("xaybz")), {"expected_tool_calls": ["a", "b"]}
    assert failure(tool_trajectory(order="exact", extra=True), trace, truth) == ["+ y(...)"]


def test_calls_are_held_to_their_own_turn():
    turns = [GroundTruth(expected_tool_calls=[call("look", n=n)]) for n in (2, 1)]
    assert failure("tool_trajectory", exchange("a", 1) + exchange("b", 2), {"turns": turns}) == [
        "~ look with n=1, expected n=2",
        "~ look with n=2, expected n=1",
    ]
