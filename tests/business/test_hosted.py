"""Real boto3 against a fake on loopback."""

import pytest

from pytest_uaef import AgentTrace, Message, ToolCall, evaluate, list_metrics, to_trace
from pytest_uaef.errors import ConfigError
from pytest_uaef.metrics.hosted import agentcore_evaluator, guardrail
from pytest_uaef.settings import Settings
from tests.business.decisions import run, scored

HELPFUL = agentcore_evaluator("Builtin.Helpfulness")
CUSTOM = "plan_check-AbCdE12345"


def evaluating(fake_aws, *results):
    """Each target gets the next result, and the last one stands for the rest."""
    waiting = list(results)

    def answer(call):
        if call.path.startswith("/evaluators/"):
            return call.reply({"level": "SESSION"})
        (targets,) = call.json.get("evaluationTarget", {"session": [0]}).values()
        given = [waiting.pop(0) if waiting[1:] else waiting[0] for _ in targets]
        return call.reply({"evaluationResults": [each for each in given if each]})

    fake_aws.answer = answer


def conversation(turns):
    messages = []
    for n in range(turns):
        call = ToolCall(name="stock", arguments={"sku": f"Ä{n}"}, result=f"{n} left", id=f"c{n}")
        messages += [
            Message(role="user", content=f"Question {n}"),
            Message(role="assistant", tool_calls=[call]),
            Message(role="assistant", content=f"Answer {n}"),
        ]
    return AgentTrace(messages=messages)


def test_the_spans_that_are_sent_hold_the_whole_run(fake_aws):
    evaluating(fake_aws, {"value": 1, "label": "Good"}, {"value": 0.5, "label": "So-so"})
    trace = conversation(2)
    score = scored(HELPFUL, trace, turns=[{}, {"expected_output": "One left"}])
    assert (score.metric_name, score.score) == ("agentcore_helpfulness", 0.75)
    assert (score.reasoning, score.metadata) == ("So-so", {"labels": ["Good", "So-so"]})
    (request,) = fake_aws.sent("/evaluations/evaluate/Builtin.Helpfulness")
    records = request["json"]["evaluationInput"]["sessionSpans"]
    spans, events = ({r["spanId"] for r in records if ("body" in r) == b} for b in (False, True))
    assert spans == events
    read = to_trace(records)
    assert [turn.final_answer for turn in read.turns] == ["Answer 0", "Answer 1"]
    assert [(c.name, c.arguments, c.result) for c in read.tool_calls] == [
        (c.name, c.arguments, c.result) for c in trace.tool_calls
    ]
    (reference,) = request["json"]["evaluationReferenceInputs"]
    assert reference["expectedResponse"] == {"text": "One left"}
    last = request["json"]["evaluationTarget"]["traceIds"][1]
    assert reference["context"]["spanContext"]["traceId"] == last


def test_tool_calls_go_ten_at_a_time(fake_aws):
    evaluating(fake_aws, {"value": 0}, {"value": 1})
    metric = agentcore_evaluator("Builtin.ToolSelectionAccuracy")
    assert scored(metric, conversation(12)).score == pytest.approx(11 / 12)
    assert [len(r["json"]["evaluationTarget"]["spanIds"]) for r in fake_aws.requests] == [10, 2]
    assert scored(metric, conversation(1).model_copy(update={"tool_calls": None})).trace_lacks_data


def test_a_trajectory_is_sent_with_the_expected_calls_or_not_at_all(fake_aws):
    evaluating(fake_aws, {"value": 1})
    metric = agentcore_evaluator("Builtin.TrajectoryInOrderMatch")
    assert scored(metric, conversation(1)).status == "skipped"
    assert scored(metric, conversation(1), expected_tool_calls=["stock"]).score == 1
    (sent,) = (request["json"] for request in fake_aws.requests)
    assert "evaluationTarget" not in sent
    assert sent["evaluationReferenceInputs"][0]["expectedTrajectory"] == {"toolNames": ["stock"]}


def test_a_custom_evaluator_has_its_own_scale_and_its_level_is_looked_up_once(fake_aws):
    evaluating(fake_aws, {"value": 2, "label": "Poor"})
    metric = agentcore_evaluator(CUSTOM, scale=(1, 5))
    assert [scored(metric, run("Hi")).score for _ in range(2)] == [0.25, 0.25]
    assert (metric.name, len(fake_aws.sent(f"/evaluators/{CUSTOM}"))) == ("agentcore_plan_check", 1)
    others = [{"scale": (5, 1)}, {"labels": {"Poor": 0.1}}]
    others = [agentcore_evaluator(CUSTOM, **options) for options in others]
    assert [scored(each, run("Hi")).score for each in others] == [0.75, 0.1]
    assert len({each.fingerprint(Settings()) for each in [metric, *others]}) == 3


@pytest.mark.parametrize("evaluator", [CUSTOM, "Builtin.Harmfulness"])
def test_an_unknown_direction_is_not_guessed(evaluator):
    with pytest.raises(ConfigError, match=r"scale=\(worst, best\)"):
        agentcore_evaluator(evaluator)


@pytest.mark.parametrize(
    ("second", "reason"),
    [
        ({"errorCode": "ModelError", "errorMessage": "down", "value": 0}, "ModelError: down"),
        ({"label": "Good"}, "no value"),
        ({"value": 4}, "outside"),
        (None, "1 of the 2 results"),
    ],
)
def test_a_bad_result_is_an_error_and_no_score(fake_aws, second, reason):
    evaluating(fake_aws, {"value": 1}, second)
    score = scored(HELPFUL, conversation(2))
    assert (score.status, score.score) == ("error", None)
    assert reason in score.reasoning


@pytest.mark.parametrize("metric", [HELPFUL, guardrail("abc", 1)], ids=["evaluator", "guardrail"])
def test_a_refusal_or_an_empty_reply_is_an_error(fake_aws, metric):
    denied = {"x-amzn-ErrorType": "AccessDeniedException"}
    fake_aws.answer = lambda call: call.reply({"message": "No"}, 403, headers=denied)
    assert "AccessDeniedException" in scored(metric, run("Hi")).reasoning
    fake_aws.answer = lambda call: call.reply({})
    assert scored(metric, run("Hi")).status == "error"


def test_nothing_is_sent_unasked(fake_aws):
    assert not {"guardrail", HELPFUL.name} & {*evaluate(run("Hi")).scores, *list_metrics()}
    assert not fake_aws.requests


def test_a_detection_fails_without_its_text_being_kept(fake_aws):
    def answer(call):
        hit = "Answer 1" in str(call.json)
        entity = {"type": "NAME", "match": "THE-NAME", "action": "NONE", "detected": hit}
        word = {"match": "THE-WORD", "action": "NONE", "detected": hit}
        found = {"sensitiveInformationPolicy": {"piiEntities": [entity]}}
        found["wordPolicy"] = {"customWords": [word]}
        call.reply({"action": "NONE", "assessments": [found], "outputs": [{"text": "THE-NAME"}]})

    fake_aws.answer = answer
    assert scored(guardrail("abc", 1), conversation(1)).score == 1
    score = scored(guardrail("abc", 1), conversation(3))
    assert score.score == 0
    assert score.reasoning == "turn 2: the guardrail found: custom word, personal data NAME"
    assert "THE-" not in score.model_dump_json()
    assert len(fake_aws.sent("/guardrail/abc/version/1/apply")) == 4


def test_what_a_guardrail_is_sent(fake_aws):
    fake_aws.answer = lambda call: call.reply({"action": "GUARDRAIL_INTERVENED", "assessments": []})
    trace = run("Five.", asked="How many?", stock="5 left")
    assert scored(guardrail("abc", "DRAFT", source="INPUT"), trace).score == 0
    evaluate(trace, metrics=[guardrail("abc", 1, grounding=True)], aws={"region": "eu-west-1"})
    asked, grounded = fake_aws.requests
    assert asked["json"]["content"] == [{"text": {"text": "How many?"}}]
    assert [(*p["text"]["qualifiers"], p["text"]["text"]) for p in grounded["json"]["content"]] == [
        ("grounding_source", "5 left"),
        ("query", "How many?"),
        ("guard_content", "Five."),
    ]
    assert "/eu-west-1/" in grounded["headers"]["Authorization"]


@pytest.mark.parametrize(
    ("evaluator", "calls"), [("TrajectoryAnyOrderMatch", 0), ("Helpfulness", 1)]
)
def test_only_tool_evaluators_leave_out_ignored_tools(fake_aws, evaluator, calls):
    evaluating(fake_aws, {"value": 1})
    metric = agentcore_evaluator(f"Builtin.{evaluator}")
    truth = {"expected_tool_calls": ["stock", "order"]}
    evaluate(conversation(1), truth, metrics=[metric], ignore_tools=["stock"])
    (request,) = fake_aws.sent(f"/evaluations/evaluate/Builtin.{evaluator}")
    assert (
        len(to_trace(request["json"]["evaluationInput"]["sessionSpans"]).tool_calls or ()) == calls
    )
    assert "stock" not in str(request["json"].get("evaluationReferenceInputs"))
