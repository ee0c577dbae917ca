"""Neither a metric nor a test can change what is expected, and an edit is no regression."""

import pytest

from pytest_uaef import AgentTrace, Case, assert_no_regression, batch_evaluate, evaluate, load_run
from pytest_uaef.metrics import Metric


def forget_the_calls(trace, ground_truth):
    ground_truth.expected_tool_calls.clear()
    return 1


def expect_what_was_done(trace, ground_truth):
    ground_truth.expected_tool_calls[0].arguments["order"] = "B2"
    return 1


def do_what_was_expected(trace, ground_truth):
    trace.tool_calls[0].arguments["order"] = "A1"
    return 1


@pytest.mark.parametrize("change", [forget_the_calls, expect_what_was_done, do_what_was_expected])
def test_a_metric_changes_nothing_for_other_metrics_or_repeats(change):
    case = Case(input="q", expected_tool_calls=[{"name": "refund", "arguments": {"order": "A1"}}])
    trace = AgentTrace(tool_calls=[{"name": "refund", "arguments": {"order": "B2"}}])
    metrics = [Metric("changes", change, dimension="business"), "tool_trajectory"]
    run = batch_evaluate([trace] * 2, [case] * 2, metrics=metrics)
    assert run.average_scores == {"changes": 1, "tool_trajectory": 0}
    for truth in (case, *(result.ground_truth for result in run.results)):
        assert truth.expected_tool_calls[0].arguments == {"order": "A1"}


def test_a_test_changes_nothing_for_its_repeats_or_other_tests(project):
    project.test("""
        CASES = [Case(id="a", input="q", expected_tool_calls=["refund"])]

        @pytest.mark.uaef_dataset(CASES)
        @pytest.mark.uaef_repeat(2)
        @pytest.mark.uaef("tool_trajectory")
        @pytest.mark.parametrize("changed", ["case", "result"])
        def test_it(uaef, uaef_case, changed):
            assert uaef_case.expected_tool_calls
            result = uaef.evaluate(AgentTrace(tool_calls=[]))
            (uaef_case if changed == "case" else result.ground_truth).expected_tool_calls.clear()
    """)
    assert project.run().ret == 0
    run = project.stored()
    assert [trial.scores for trial in run.trials] == [{"tool_trajectory": 0}] * 4
    assert [len(each.ground_truth.expected_tool_calls) for each in run.results] == [1] * 4


@pytest.mark.parametrize("to", ["the shop", "ann@example.com"])
@pytest.mark.parametrize("stored", [False, True])
def test_assert_no_regression_does_not_compare_an_edited_case(project, to, stored):
    case = {"id": "a", "input": f"write to {to}", "expected_output": "yes"}
    asked = {"metrics": ["exact_match"]}
    baseline = batch_evaluate(["yes"], [Case(**case)], **asked, persist=True, name="before")
    baseline = load_run("before") if stored else baseline

    def check(answer, **edit):
        assert_no_regression(evaluate(answer, Case(**case | edit), **asked), baseline)

    check("yes")
    with pytest.raises(AssertionError, match="exact_match fell"):
        check("no")
    # Both score 1, as the baseline did.
    for answer, edit in (("no", {"expected_output": "no"}), ("yes", {"input": f"call {to}"})):
        with pytest.raises(AssertionError, match="another input or ground truth"):
            check(answer, **edit)
