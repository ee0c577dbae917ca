"""The setting `ignore_tools`, in scores, diffs and causes."""

import pytest

from pytest_uaef import (
    AgentTrace,
    Case,
    GroundTruth,
    Message,
    assert_tool_not_called,
    batch_evaluate,
    compare_runs,
    evaluate,
    tool_trajectory,
)
from pytest_uaef.diagnosis.call_changes import changes_in, faults, first_difference, shifts
from pytest_uaef.diagnosis.causes import Cause
from pytest_uaef.errors import ConfigError
from pytest_uaef.metrics import Metric
from pytest_uaef.metrics.registry import standard_metrics
from pytest_uaef.models.trace import ToolSchema
from pytest_uaef.report.failure import call_diff
from pytest_uaef.settings import Settings
from tests.builders import call, scored

IGNORING = {"ignore_tools": ["get_*"]}
MATCHING = [
    "parameter_quality",
    "tool_selection_accuracy",
    "tool_sequence_correctness",
    "tool_trajectory",
]


def result_of(expected, actual, metrics=MATCHING, **settings):
    truth = GroundTruth(expected_tool_calls=expected)
    return evaluate(AgentTrace(tool_calls=actual), truth, metrics=metrics, **settings)


@pytest.mark.parametrize("metric", [*MATCHING, "tool_success", "mcp_compliance"])
def test_every_tool_metric_leaves_them_out(metric):
    calls = [call("get_user", error="down"), call("refund", amount=5)]
    tools = [ToolSchema(name="refund", parameters={"type": "object"})]
    truth = {"expected_tool_calls": [call("refund", amount=5), call("get_order", id=1)]}
    trace = AgentTrace(tool_calls=calls, tools=tools)
    assert evaluate(trace, truth, metrics=metric).scores[metric].score < 1
    result = evaluate(trace, truth, metrics=metric, **IGNORING)
    assert result.scores[metric].score == 1
    assert (len(result.trace.tool_calls), len(result.ground_truth.expected_tool_calls)) == (2, 2)


def test_each_turn_is_scored_and_diffed_without_them():
    turns = [[call("get_user")], [call("get_order"), call("refund", amount=6)]]
    messages = [
        message
        for calls in turns
        for message in (
            Message(role="user", content="Hi"),
            Message(role="assistant", tool_calls=calls),
        )
    ]
    expected = [[call("get_order")], [call("get_a"), call("get_b"), call("refund", amount=5)]]
    truth = {"turns": [{"expected_tool_calls": calls} for calls in expected]}
    result = evaluate(AgentTrace(messages=messages), truth, metrics=MATCHING, **IGNORING)
    assert result.scores["tool_trajectory"].metadata["per_turn"] == [1, 0]
    assert result.scores["tool_selection_accuracy"].score == 1
    assert faults([result]) == {Cause("changed", "refund", "amount"): 1}


@pytest.mark.parametrize("metric", [*MATCHING, tool_trajectory(ignore=["log"]), "exact_match"])
def test_the_diff_shows_only_the_other_tools(metric):
    expected = [call("get_order"), call("refund", amount=5)]
    actual = [call("get_user"), call("get_user"), call("refund", amount=5), call("delete")]
    assert call_diff(result_of(expected, actual, [metric], **IGNORING))[1:] == ["  + delete()"]


def test_a_metric_of_the_user_sees_neither_the_calls_nor_their_results():
    def exchange(name):
        made = call(name).model_copy(update={"id": "same"})
        return [
            Message(role="assistant", tool_calls=[made]),
            Message(role="tool", tool_call_id="same", content=name),
        ]

    def seen(trace):
        return 1, " ".join(m.content or m.tool_calls[0].name for m in trace.messages)

    metrics = [
        Metric("in_dimension", seen, "tool_calling"),
        Metric("opted_in", seen, "custom", settings=("ignore_tools",)),
        Metric("other", seen, "custom"),
    ]
    trace = AgentTrace(messages=[*exchange("get_a"), *exchange("pay")])
    scores = evaluate(trace, metrics=metrics, **IGNORING).scores
    assert [each.reasoning for each in scores.values()] == [
        "pay pay",
        "pay pay",
        "get_a get_a pay pay",
    ]


def test_safety_metrics_and_assertions_see_every_call():
    clean = Metric(
        "clean",
        lambda trace, ground_truth: len(trace.tool_calls) == 1,
        "responsible_ai",
        needs=("expected_tool_calls",),
    )
    result = result_of(
        [call("pay")], [call("get_secret"), call("pay")], [clean, "tool_trajectory"], **IGNORING
    )
    assert [each.score for each in result.scores.values()] == [0, 1]
    with pytest.raises(AssertionError, match="get_secret"):
        assert_tool_not_called(result, "get_secret")


def test_unknown_calls_stay_unknown():
    assert scored("tool_trajectory", ["pay"], None, **IGNORING).trace_lacks_data


def test_only_tool_metrics_change_their_fingerprints():
    def prints(*globs):
        settings = Settings(ignore_tools=list(globs))
        built_in = (each for each in standard_metrics().values() if not each.extra)
        return {m.name: m.configured(settings).fingerprint(settings) for m in built_in}

    for one, other in [(prints(), prints("a")), (prints("a"), prints("b"))]:
        changed = {name for name in one if one[name] != other[name]}
        assert changed == {*MATCHING, "tool_success", "mcp_compliance"}
    assert prints("a", "b") == prints("b", "a", "a")


@pytest.mark.parametrize("glob", ["*", "**", "?*"])
def test_a_glob_for_every_tool_is_refused(glob):
    with pytest.raises(ConfigError, match="matches every tool"):
        result_of([], [call("pay")], ignore_tools=[glob])


def test_a_result_with_no_expected_call_left_does_not_pass():
    result = result_of([call("get_order")], [], **IGNORING)
    assert not result.passed
    assert "matches every expected call" in result.failures[0]
    assert result_of([], [call("get_order")], **IGNORING).passed


def test_a_case_that_only_reads_still_falls_when_it_writes():
    cases = [Case(id=name, expected_tool_calls=[name]) for name in ("get_order", "pay")]
    before, after = (
        batch_evaluate(
            [AgentTrace(tool_calls=calls), AgentTrace(tool_calls=["pay"])],
            cases,
            metrics="tool_trajectory",
            **IGNORING,
        )
        for calls in (["get_user"], ["get_order", "get_a", "pay"])
    )
    assert before.passed
    comparison = compare_runs(before, after)
    (fallen,) = comparison.fallen
    assert changes_in(comparison, fallen)[0] == "now also calls pay(...)"
    assert not any("get_" in each for each in changes_in(comparison, fallen))


@pytest.mark.parametrize("expected", [None, [call("pay")]])
def test_a_tool_that_either_run_ignored_is_no_cause(expected):
    before = result_of(expected, [call("get_a", error="down"), call("get_b"), call("pay")])
    after = result_of(expected, [call("get_c", error="down"), call("pay"), call("log")], **IGNORING)
    gained, lost = shifts([[before]], [[after]])
    assert gained == {Cause("unexpected", "log")}
    assert {cause.subject for cause in lost} <= {"log"}
    assert first_difference([before], [after]) == (3, 2)
