import pytest

from pytest_uaef import list_metrics
from tests.builders import call
from tests.builders import scored as scored_calls
from tests.integrations.samples import TRUTH, measured, side_effects
from tests.metrics.scenes import calls, says, scored, trace, user

PACKAGE = "ragas"

STATEMENTS, CLAIMS = {"statements": ["In Paris.", "Blue."]}, {"claims": ["In Paris.", "Blue."]}


def checked(*verdicts, key="statements", field="verdict"):
    return {key: [{"statement": "s", "reason": f"why {v}", field: v} for v in verdicts]}


def sorted_as(**counts):
    return {key: [{"statement": "s", "reason": "why 0"}] * n for key, n in counts.items()}


@pytest.mark.parametrize(
    ("name", "answers", "value"),
    [
        ("faithfulness", [STATEMENTS, checked(1, 0)], 0.5),
        # The one useful document is second: 1 / 2.
        ("context_precision", [{"reason": f"why {v}", "verdict": v} for v in (0, 1)], 0.5),
        ("context_precision", [{"reason": "", "verdict": 1}], 1),
        ("context_recall", [checked(1, 1, 1, 0, key="classifications", field="attributed")], 0.75),
        ("answer_precision", [CLAIMS, checked(1, 0)], 0.5),
        # One supported claim, and three expected ones that are lacking.
        ("answer_recall", [CLAIMS, checked(1, 0), {"claims": list("abc")}, checked(0, 0, 0)], 0.25),
        # Precision 1 / 2 and recall 1.
        ("answer_correctness", [STATEMENTS, STATEMENTS, sorted_as(TP=1, FP=1, FN=0)], 2 / 3),
    ],
)
def test_scores(name, answers, value):
    score, prompts = measured(f"ragas_{name}", answers)
    assert score.score == pytest.approx(value, abs=0 if value == 1 else 1e-6), score.reasoning
    assert ("why 0" in score.reasoning) == (value < 1)
    assert (TRUTH["expected_output"] in "".join(prompts)) == (name != "faithfulness")
    skipped, prompts = measured(f"ragas_{name}", answers, truth={})
    assert (skipped.status, prompts) == ("skipped", [])


@pytest.mark.parametrize(
    ("name", "answers", "status"),
    [
        ("faithfulness", ["not JSON"], "error"),
        ("faithfulness", [STATEMENTS, checked(7, 7)], "error"),
        ("faithfulness", [{"statements": []}], "skipped"),
        ("answer_correctness", [{"statements": []}], "skipped"),
        ("answer_correctness", [STATEMENTS, STATEMENTS, sorted_as(TP=0, FP=0, FN=0)], "error"),
    ],
)
def test_a_useless_answer_is_never_a_score(name, answers, status):
    assert measured(f"ragas_{name}", answers)[0].status == status


def test_a_later_turn_carries_the_earlier_ones_and_tool_results_stand_in_for_documents():
    run = trace(
        user("The tower?"), says("Yes?"), user("Where?"), calls("f", "FOUND"), says("Paris")
    )
    score, prompts = measured("ragas_faithfulness", [STATEMENTS, checked(1, 1)], run, {})
    assert score.metadata["per_turn"] == [None, 1]
    assert "The tower?" in prompts[0]
    assert "FOUND" in prompts[1]


@pytest.mark.parametrize(
    ("expected", "value"),
    [
        ([{"name": "pay", "arguments": {"to": "a", "sum": 1}}], 1),
        ([{"name": "pay", "arguments": {"to": "a", "sum": 2}}], 0.5),
        ([], 0),
        (["pay"], None),
    ],
)
def test_tool_call_accuracy(expected, value):
    run = trace(calls("pay", to="a", sum=1))
    assert scored("ragas_tool_call_accuracy", run, expected_tool_calls=expected)[0].score == value


def test_all_seven_are_listed():
    assert sum(name.startswith("ragas_") for name in list_metrics()) == 7


def test_it_leaves_no_trace_even_in_an_async_test(tmp_path):
    opted_out = "sys.modules['ragas._analytics'].do_not_track()"
    effects = side_effects(tmp_path, "ragas_faithfulness", [STATEMENTS, checked(1, 0)], opted_out)
    assert effects == (["0.5", "[] None True True"], [])


def test_the_tool_metric_leaves_out_ignored_tools():
    expected, actual = (
        ["get_order", call("refund", amount=5)],
        ["get_user", call("refund", amount=5)],
    )
    assert scored_calls("ragas_tool_call_accuracy", expected, actual).score < 1
    assert (
        scored_calls("ragas_tool_call_accuracy", expected, actual, ignore_tools=["get_*"]).score
        == 1
    )
