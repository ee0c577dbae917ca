import pytest

from pytest_uaef import AgentTrace, Run, batch_evaluate, compare_runs
from pytest_uaef.diagnosis.call_changes import changes_in
from pytest_uaef.report.summary import summary
from tests.builders import call, joined, reading, run_of


def noisy(before, after, **settings):
    return compare_runs(run_of(before, noisy="a"), run_of(after, noisy="b"), **settings)


@pytest.mark.parametrize(
    ("after", "verdict", "severity"),
    [
        (0.95, "unchanged", None),
        (0.94, "regression", "minor"),
        (0.9, "regression", "moderate"),
        (0.8, "regression", "severe"),
    ],
)
def test_uaefs_classes(after, verdict, severity):
    (row,) = noisy([1] * 8, [after] * 8).metric_comparisons
    assert (row.verdict, row.severity) == (verdict, severity)


def test_improvements_and_a_baseline_of_zero():
    comparison = noisy([0] * 8, [0.1] * 8)
    assert comparison.passed
    assert [row.percent_change for row in comparison.improvements] == [100]


def test_thresholds_can_be_zero_or_a_metrics_own():
    assert not noisy([1] * 8, [0.99] * 8, threshold=0).passed
    assert noisy([1] * 8, [0.9] * 8, metrics={"quality": {"regression_threshold": 15}}).passed


@pytest.mark.parametrize(
    ("before", "after", "evidence"),
    [
        ([1] * 20, [0] * 5 + [1] * 15, "p=0.031"),
        ([1] * 20, [0] * 4 + [1] * 16, None),
        ([1] * 6, [0] * 3 + [1] * 3, None),
        ([1] * 4 + [0, 0], [0] * 4 + [1, 0], None),
        ([1] * 4, [0, 1, 1, 1], None),
        ([[1, 1]] * 4, [[0, 1]] + [[1, 1]] * 3, None),
    ],
)
def test_the_grounds_for_a_noisy_agent(before, after, evidence):
    comparison = noisy(before, after)
    (row,) = comparison.metric_comparisons
    assert comparison.passed is (evidence is None)
    if evidence:
        assert evidence in row.evidence
    else:
        assert (row.verdict, row.repeats_needed > 1) == ("inconclusive", True)
    assert len(comparison.fallen) == row.worse > 0


def test_repeats_that_disagree_show_that_an_agent_is_not_repeatable():
    # A classifier's reply is the same whenever its score is, however noisy it is.
    before, after = [[1, 0]] + [[1, 1]] * 9, [[1, 0], [0, 1], [0, 1]] + [[1, 1]] * 7
    assert compare_runs(run_of(before), run_of(after)).passed


def test_a_deterministic_test_does_not_make_a_noisy_one_repeatable():
    steady = run_of([1] * 40, test="steady")
    before = joined(steady, run_of([1] * 9 + [0], noisy="a", test="model"))
    after = joined(steady, run_of([0, 0] + [1] * 8, noisy="b", test="model"))
    assert compare_runs(before, after).passed


def test_a_drop_in_one_test_function_is_not_hidden_by_the_others():
    wide = run_of([1] * 200, noisy="a", test="wide")
    before = joined(wide, run_of([1] * 8, noisy="a", test="narrow"))
    comparison = compare_runs(before, joined(wide, run_of([0] * 7 + [1], noisy="b", test="narrow")))
    assert [row.test for row in comparison.regressions] == ["narrow"]
    assert "in narrow" in comparison.failures[0].message


@pytest.mark.parametrize(
    ("metrics", "passed"), [(None, True), (["exact_match", "latency_score"], False)]
)
def test_time_is_shown_but_gated_only_when_named(metrics, passed):
    before, after = (
        batch_evaluate(
            [AgentTrace(final_answer="a", latency=s)] * 9,
            [{"expected_output": "a"}] * 9,
            metrics=metrics,
        )
        for s in (2, 8)
    )
    comparison = compare_runs(before, after)
    rows = {row.metric_name: row for row in comparison.metric_comparisons}
    assert rows["latency_score"].percent_change == -75
    assert comparison.passed is passed
    assert (rows["overall"].delta == 0) is passed


def test_a_repeatable_agent_still_has_noisy_timing():
    before, after = (
        batch_evaluate(
            [AgentTrace(final_answer="a", latency=s) for s in seconds],
            [{"expected_output": "a"}] * 6,
            metrics=["exact_match", "latency_score"],
        )
        for seconds in ([2, 2, 2, 2, 2, 3], [9, 9, 2, 2, 2, 2])
    )
    assert compare_runs(before, after).passed


class TestItCannotVouch:
    def failure(self, before, after):
        return compare_runs(before, after).failures[0].message

    def test_with_no_shared_case(self):
        assert "share no case" in self.failure(run_of({"a": 1}), run_of({"b": 1}))

    def test_when_every_metric_changed(self):
        changed = run_of([1], metrics=[reading("quality", version=2)])
        assert "quality changed in version" in self.failure(run_of([1]), changed)

    def test_after_an_error(self):
        assert "1 of 9 trials ended in an error" in self.failure(
            run_of([1] * 9), run_of([1] * 8 + ["?"])
        )

    def test_when_most_cases_are_gone(self):
        assert "4 of the 9 cases" in self.failure(run_of([1] * 9), run_of([1] * 4))
        assert compare_runs(run_of([1] * 8), run_of([1] * 4)).passed

    def test_when_a_metric_is_gone(self):
        assert "b lost coverage" in self.failure(run_of([{"a": 1, "b": 0.4}]), run_of([{"a": 1}]))


def test_tests_that_share_a_dataset_are_told_apart_when_their_file_moves():
    def both(file):
        return joined(
            run_of([1, 1], test=f"{file}::test_a"), run_of([0, 0], test=f"{file}::test_b")
        )

    comparison = compare_runs(both("old.py"), both("new.py"))
    assert comparison.renamed_tests == {f"new.py::test_{x}": f"old.py::test_{x}" for x in "ab"}


@pytest.mark.parametrize(
    ("now", "text"),
    [
        ([call("look", q=9)], 'no longer calls cancel(id="Z7G")'),
        (
            [call("look", q=9), call("cancel", id="Z7")],
            'now calls cancel with id="Z7", was id="Z7G"',
        ),
        (
            [call("look", q=9), call("cancel", "locked", id="Z7G")],
            'cancel(id="Z7G") now fails: locked',
        ),
        ([call("look", q=9), call("cancel", id="Z7G"), call("pay")], "now also calls pay()"),
    ],
)
def test_the_cause_comes_before_harmless_differences(now, text):
    truth = {"expected_tool_calls": [call("cancel", id="Z7G")]}
    before, after = (
        batch_evaluate(
            [AgentTrace(tool_calls=calls)],
            [truth],
            metrics="parameter_quality",
            thresholds={"tool_success": 0},
        )
        for calls in ([call("look", q=1), call("cancel", id="Z7G")], now)
    )
    comparison = compare_runs(before, after)
    assert changes_in(comparison, comparison.fallen[0])[0] == text


def test_placeholders_are_not_compared_across_results():
    before, after = (
        batch_evaluate([AgentTrace(tool_calls=calls)], [{"expected_tool_calls": ["mail", "pay"]}])
        for calls in ([call("mail", to="[EMAIL_1]"), call("pay")], [call("mail", to="[EMAIL_2]")])
    )
    comparison = compare_runs(before, after)
    assert changes_in(comparison, comparison.fallen[0])[:1] == ["no longer calls pay()"]
    assert not any("EMAIL" in each for each in changes_in(comparison, comparison.fallen[0]))


def test_the_summary_of_a_large_run_fits_one_screen():
    def run(score, name):
        cases = [[{f"metric_{m}": score * (1 - m / 99) for m in range(36)}] * 2] * 20
        return joined(*(run_of(cases, noisy=name, test=f"test_{t}") for t in range(6)))

    comparison = compare_runs(run(1, "a"), run(0.5, "b"))
    assert len(summary(comparison.current, comparison)) <= 24
    assert len(summary(comparison.current, comparison, full=True)) > 36


def test_a_small_test_is_repeatable_or_not_by_its_own_cases():
    def both(small, name, small_is_noisy):
        large = run_of([1] * 20, noisy=None if small_is_noisy else name, test="large")
        return joined(large, run_of(small, noisy=name if small_is_noisy else None, test="small"))

    assert not compare_runs(both([1, 1, 1], "a", False), both([1, 0, 1], "b", False)).passed
    assert compare_runs(both([1, 1, 1], "a", True), both([1, 0, 1], "b", True)).passed


def test_the_plain_rule_looks_only_at_the_whole_run():
    wide = run_of([1] * 30, test="wide")
    before, after = (joined(wide, run_of([1, score], test="small")) for score in (1, 0))
    assert compare_runs(before, after, gate="threshold").passed
    assert not compare_runs(before, after).passed


def test_a_baseline_of_averages_may_hold_metrics_that_were_never_asked_for():
    baseline = Run(name="old", average_scores={"a": 1, "b": 1})
    assert compare_runs(baseline, run_of([{"a": 1}])).passed
    skipped = compare_runs(baseline, run_of([{"a": 1, "b": None}]))
    assert skipped.failures[0].message.startswith("b lost coverage")


def test_an_agent_that_stops_showing_its_calls_is_not_green():
    truths = [{"expected_tool_calls": ["pay"]}] * 10
    good = [AgentTrace(tool_calls=["pay"])] * 10
    before, after = (
        batch_evaluate(traces, truths, metrics="tool_trajectory")
        for traces in (good, good[:8] + ["Sorry, something went wrong."] * 2)
    )
    assert (
        "no longer carries its data in 2 of the 10"
        in compare_runs(before, after).failures[-1].message
    )
