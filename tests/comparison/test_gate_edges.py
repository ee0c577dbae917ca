"""Both sides of each edge in the gate and in the pairing of cases."""

import pytest

from pytest_uaef import AgentTrace, batch_evaluate, compare_runs
from tests.builders import joined, run_of


def test_a_fall_is_repeatable_only_in_a_test_that_is():
    def both(name, first):
        steady = run_of([first] + [1] * 9, test="steady")
        return joined(steady, run_of([first] + [1] * 9, noisy=name, test="model"))

    comparison = compare_runs(both("a", 1), both("b", 0))
    assert [each.key.test for each in comparison.broken_cases] == ["steady"]
    assert [each.key.test for each in comparison.doubtful_cases] == ["model"]
    assert [row.test for row in comparison.regressions] == [None, "steady"]


@pytest.mark.parametrize(
    ("before", "after", "edited"), [("a", "ab", 0), ("ab", "b", 0), ("ab", "bc", 0), ("ab", "c", 1)]
)
def test_a_case_is_edited_only_if_no_trial_kept_its_ground_truth(before, after, edited):
    def run(answers):
        truths = [{"expected_output": each} for each in answers]
        return batch_evaluate(list(answers), truths, ids=["c"] * len(truths), metrics="exact_match")

    comparison = compare_runs(run(before), run(after))
    assert (len(comparison.edited_cases), comparison.shared_cases) == (edited, 1 - edited)


@pytest.mark.parametrize(
    ("gone", "come", "renamed"),
    [("a", "x", {"x": "a"}), ("ab", "x", {}), ("a", "xy", {}), ("ab", "xy", {})],
)
def test_an_ambiguous_rename_is_not_guessed(gone, come, renamed):
    before, after = (joined(*(run_of([1, 1], test=t) for t in tests)) for tests in (gone, come))
    comparison = compare_runs(before, after)
    assert (comparison.renamed_tests, comparison.passed) == (renamed, bool(renamed))


@pytest.mark.parametrize(
    ("gone", "come", "renamed"),
    [
        ({"a": "123"}, {"x": "1234"}, {"x": "a"}),
        ({"a": "1234"}, {"x": "2345"}, {"x": "a"}),
        ({"a": "1234"}, {"x": "3456"}, {}),
        ({"a": "123", "b": "789"}, {"x": "12", "y": "6789"}, {"x": "a", "y": "b"}),
        ({"a": "123", "b": "124"}, {"x": "1234"}, {}),
        ({"a": "1234"}, {"x": "12", "y": "34"}, {}),
    ],
)
def test_a_renamed_test_may_gain_and_lose_cases(gone, come, renamed):
    before, after = (
        joined(*(run_of(dict.fromkeys(ids, 1), test=test) for test, ids in tests.items()))
        for tests in (gone, come)
    )
    assert compare_runs(before, after).renamed_tests == renamed


def test_a_test_that_shares_only_some_ids_is_no_rename():
    def run(test, answers):
        truths = [{"expected_output": each} for each in answers]
        run = batch_evaluate(list(answers), truths, metrics="exact_match")
        for trial in run.trials:
            trial.test = test
        return run

    assert compare_runs(run("old", "abc"), run("new", "abcd")).renamed_tests == {"new": "old"}
    assert compare_runs(run("old", "abc"), run("new", "wxyz")).renamed_tests == {}


def test_a_test_with_other_cases_is_no_rename():
    before, after = run_of({"a": 1, "b": 1}, test="old"), run_of({"a": 1, "c": 1}, test="new")
    assert compare_runs(before, after).renamed_tests == {}


@pytest.mark.parametrize(("trials", "evidence"), [(24, "p=0.040"), (23, None)])
def test_a_p_value_of_exactly_alpha_is_evidence(trials, evidence):
    before, after = run_of([[1] * trials], noisy="a"), run_of([0], noisy="b")
    (row,) = compare_runs(before, after).metric_comparisons
    assert row.evidence == evidence


def test_a_rise_of_exactly_the_threshold_is_no_improvement():
    (row,) = compare_runs(run_of([0.8] * 8), run_of([0.84] * 8)).metric_comparisons
    assert row.verdict == "unchanged"


@pytest.mark.parametrize(("bare", "passed"), [(1, True), (2, False)])
def test_the_thresholds_share_of_a_noisy_agents_cases_may_lose_their_data(bare, passed):
    truths = [{"expected_tool_calls": ["pay"]}] * 20
    old, good = ([AgentTrace(tool_calls=["pay"], final_answer=reply)] * 20 for reply in "ab")
    before, after = (
        batch_evaluate(traces, truths, metrics="tool_trajectory")
        for traces in (old, good[bare:] + ["Sorry."] * bare)
    )
    assert compare_runs(before, after).passed is passed


def test_a_metric_that_is_not_gated_may_lose_its_coverage():
    before, after = (
        batch_evaluate(
            [AgentTrace(final_answer="a", latency=seconds)] * 4, [{"expected_output": "a"}] * 4
        )
        for seconds in (1, None)
    )
    comparison = compare_runs(before, after)
    assert "latency_score" in [each.metric_name for each in comparison.lost_coverage]
    assert comparison.passed
