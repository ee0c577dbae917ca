import pytest

from pytest_uaef import AgentTrace, Case, UaefError, batch_evaluate, evaluate
from tests.builders import reading, run_of

TRACE = AgentTrace(metadata={"a": 1, "b": 0.5, "c": 0.2, "d": None})
METRICS = [
    reading("a", dimension="tool_calling"),
    reading("b", dimension="tool_calling"),
    reading("c", dimension="performance"),
    reading("d", dimension="reasoning"),
]


def test_dimensions_are_means_and_overall_weighs_those_that_were_scored():
    result = evaluate(TRACE, metrics=METRICS)
    assert result.dimensions == {"tool_calling": 0.75, "performance": 0.2}
    assert result.overall_score == pytest.approx((0.25 * 0.75 + 0.10 * 0.2) / 0.35)
    weighed = evaluate(TRACE, metrics=METRICS, dimension_weights={"Tool Calling": 0.1})
    assert weighed.overall_score == pytest.approx(0.475)


def test_passed_goes_by_the_floors_or_else_by_uaefs_thresholds():
    assert evaluate(TRACE, metrics=METRICS).failures == [
        "performance 0.200 is below its floor of 0.6"
    ]
    assert evaluate(TRACE, metrics=METRICS, thresholds={"Tool Calling": 0.75}).passed
    assert not evaluate(TRACE, metrics=METRICS, thresholds={"b": 0.6}).passed
    assert evaluate(AgentTrace(final_answer="hi", latency=60)).passed


def test_nothing_scored_is_no_pass_and_no_zero():
    result = evaluate(AgentTrace())
    assert (result.passed, result.overall_score) == (False, None)
    assert result.failures[0].startswith("nothing was scored")


def test_a_floor_that_nothing_was_scored_for_is_no_pass():
    assert not evaluate(TRACE, metrics=METRICS, thresholds={"a": 1, "d": 0.5}).passed


def test_a_batch_keeps_its_order_and_weighs_cases_equally():
    run = run_of({"z": [1, 1, 1], "a": 0})
    assert [(r.case_id, r.repeat) for r in run.results] == [("z", 0), ("z", 1), ("z", 2), ("a", 0)]
    assert (run.average_scores, run.evaluation_count) == ({"quality": 0.5}, 4)


def test_cases_name_their_results():
    run = batch_evaluate(["x", "y"], [Case(id="first", expected_output="x"), None])
    assert [result.case_id for result in run.results] == ["first", "1"]
    assert run.average_scores["exact_match"] == 1


def test_pass_hat_k_and_pass_at_k():
    run = run_of([[1, 1, 0, 0], [1, 1, 1, 0.9]])
    assert run.pass_hat_k("quality", 2) == pytest.approx((1 / 6 + 3 / 6) / 2)
    assert run.pass_at_k("quality", 2) == pytest.approx((5 / 6 + 1) / 2)
    floored = run_of([[1, 1, 0, 0], [1, 1, 1, 0.9]], thresholds={"quality": 0.9})
    assert floored.pass_hat_k("quality", 4) == 0.5
    with pytest.raises(UaefError, match="has 4"):
        run.pass_hat_k("quality", 5)
    with pytest.raises(UaefError, match="Did you mean 'quality'"):
        run.pass_at_k("qualty", 1)


@pytest.mark.parametrize(
    ("arguments", "keywords", "words"),
    [
        ([[]], {}, "nothing was scored"),
        ([["a", "b"], [None]], {}, "2 traces but 1 ground_truths"),
        ([["a"]], {"ids": [1, 2]}, "1 traces but 2 ids"),
        ([[{"role": "user", "content": "hi"}]], {}, "messages of one run"),
        ([["a", 7]], {}, r"traces\[1\]"),
        ([["a"]], {"tool_error_patern": "x"}, "Did you mean 'tool_error_pattern'"),
    ],
)
def test_bad_batches(arguments, keywords, words):
    with pytest.raises(UaefError, match=words):
        batch_evaluate(*arguments, **keywords)


def test_a_bare_reply_gets_the_question_of_its_case():
    case = Case(input="Where is A7?")
    for result in (evaluate("In Leeds.", case), *batch_evaluate(["In Leeds."], [case]).results):
        assert [each.content for each in result.trace.messages] == ["Where is A7?", "In Leeds."]
