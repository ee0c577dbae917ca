import pytest

from pytest_uaef import get_metric, list_metrics
from pytest_uaef.errors import ConfigError
from pytest_uaef.metrics.integrations.deepeval import DEEPEVAL
from tests.builders import call
from tests.builders import scored as scored_calls
from tests.integrations.samples import TRUTH, measured, side_effects
from tests.metrics.scenes import calls, says, scored, trace, user

PACKAGE = "deepeval"

REASON = {"reason": "Because."}
FACTS = [{"truths": ["In Paris."]}, {"claims": ["In Paris.", "Blue."]}]


def verdicts(words):
    return {"verdicts": [{"verdict": w, "reason": "r", "statement": "s"} for w in words.split()]}


@pytest.mark.parametrize(
    ("name", "answers", "value"),
    [
        # The one useful document is second: 1 / 2.
        ("contextual_precision", [verdicts("no yes")], 0.5),
        ("contextual_recall", [verdicts("yes yes yes no")], 0.75),
        ("contextual_relevancy", [verdicts("no no no"), verdicts("yes")], 0.25),
        # "yes" says that the reply agrees with a document, and 1 is best.
        ("hallucination", [verdicts("yes yes")], 1),
        ("hallucination", [verdicts("no no")], 0),
        ("faithfulness", [*FACTS, verdicts("yes no")], 0.5),
        ("answer_relevancy", [{"statements": list("abcd")}, verdicts("yes yes yes no")], 0.75),
    ],
)
def test_scores(name, answers, value):
    score, prompts = measured(f"deepeval_{name}", [*answers, REASON])
    assert (score.score, score.reasoning) == (value, "Because.")
    needs_reference = name in ("contextual_precision", "contextual_recall")
    assert (TRUTH["expected_output"] in "".join(prompts)) == needs_reference
    if name != "answer_relevancy":
        skipped, prompts = measured(f"deepeval_{name}", answers, truth={})
        assert (skipped.status, prompts) == ("skipped", [])


@pytest.mark.parametrize(
    ("name", "answers", "status"),
    [
        ("hallucination", ["not JSON"], "error"),
        ("hallucination", [verdicts("")], "error"),
        ("hallucination", [verdicts("maybe")], "error"),
        ("faithfulness", [FACTS[0], {"claims": []}], "skipped"),
    ],
)
def test_a_useless_answer_is_never_a_score(name, answers, status):
    assert measured(f"deepeval_{name}", answers)[0].status == status


@pytest.mark.parametrize(("lapses", "value"), [([], 1), ([{"index": 3, "reason": "r"}], 0.5)])
def test_role_adherence(lapses, value):
    run = trace(user("Hi"), says("Ahoy"), user("Bye"), calls("log"), says("Regards"))
    truth = {"expected_arguments": {"chatbot_role": "a pirate"}}
    score, prompts = measured("deepeval_role_adherence", [{"verdicts": lapses}, REASON], run, truth)
    assert score.score == value
    assert "a pirate" in prompts[0]
    assert measured("deepeval_role_adherence", [], run, {})[0].status == "skipped"


@pytest.mark.parametrize(("expected", "value"), [(["pay"], 1), (["pay", "log"], 0.5), ([], 0)])
def test_tool_correctness(expected, value):
    run = trace(calls("pay", to="a"))
    assert scored("deepeval_tool_correctness", run, expected_tool_calls=expected)[0].score == value


def test_an_image_marker_in_a_reply_stays_text():
    run = trace(user("Show me"), says("See [DEEPEVAL:IMAGE:tower.png]"))
    score, prompts = measured("deepeval_hallucination", [verdicts("yes yes"), REASON], run)
    assert score.score == 1
    assert "IMAGE:tower.png" in prompts[0]


def test_a_version_that_may_score_the_other_way_round_is_refused(monkeypatch):
    monkeypatch.setitem(vars(DEEPEVAL), "version", "3.9.0")
    with pytest.raises(ConfigError, match=r"a later deepeval than 3\.9\.0"):
        get_metric("deepeval_hallucination")


def test_all_eight_are_listed():
    assert sum(name.startswith("deepeval_") for name in list_metrics()) == 8


def test_it_leaves_no_trace_even_in_an_async_test(tmp_path):
    opted_out = "sys.modules['deepeval.telemetry'].telemetry_opt_out()"
    answers = [verdicts("yes no"), REASON]
    effects = side_effects(tmp_path, "deepeval_hallucination", answers, opted_out)
    assert effects == (["0.5", "[] None True True"], [])


def test_the_tool_metric_leaves_out_ignored_tools():
    expected, actual = (
        ["get_order", call("refund", amount=5)],
        ["get_user", call("refund", amount=5)],
    )
    assert scored_calls("deepeval_tool_correctness", expected, actual).score < 1
    assert (
        scored_calls("deepeval_tool_correctness", expected, actual, ignore_tools=["get_*"]).score
        == 1
    )
