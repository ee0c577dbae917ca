import random

import pytest

from pytest_uaef import AgentTrace, Case, batch_evaluate, compare_runs, get_metric, list_metrics
from pytest_uaef.diagnosis.causes import Cause, category_of, root_causes
from pytest_uaef.diagnosis.diagnose import Diagnoses
from pytest_uaef.diagnosis.recommendations import recommendations
from pytest_uaef.models import MetricInfo, ToolCall
from pytest_uaef.models.trial import by_case
from pytest_uaef.report.summary import summary
from tests.builders import call, reading, run_of

LOOK, PAY = call("look", id=1), call("pay", items=[{"amount": 5}])
RIGHT = [LOOK, PAY]


def run(*cases, truth=RIGHT, tags=lambda n: [], quality=None, metrics=("parameter_quality",)):
    """A run from each case's calls. `quality` scores a case by its number and its calls."""
    traces = [
        each
        if isinstance(each, AgentTrace)
        else AgentTrace(tool_calls=each, metadata={"quality": quality and quality(n, each)})
        for n, each in enumerate(cases)
    ]
    truths = [Case(id=n, expected_tool_calls=truth, tags=tags(n)) for n in range(len(cases))]
    chosen = [reading("quality")] if quality else list(metrics)
    floors = dict.fromkeys(["quality"] if quality else metrics, 1)
    return batch_evaluate(traces, truths, metrics=chosen, thresholds=floors)


def leading(*runs):
    return Diagnoses(runs[-1], compare_runs(*runs) if len(runs) == 2 else None).leading


def told(*runs):
    found = leading(*runs)
    return [(found.cause(each), len(each.cases)) for each in found.clusters if each.clear]


@pytest.mark.parametrize(
    ("calls", "against_a_baseline", "alone"),
    [
        ([LOOK], "no longer calls pay", "does not call pay"),
        (
            [LOOK, call("pay", items=[{"amount": 6}])],
            "now calls pay with a different items[].amount",
            "calls pay with a wrong items[].amount",
        ),
        (
            [LOOK, ToolCall(name="pay", arguments='{"items": [')],
            "now calls pay with malformed arguments",
            "calls pay with malformed arguments",
        ),
        ([LOOK, call("pay", "declined")], "calls to pay now fail", "calls to pay fail"),
        ([*RIGHT, call("mail")], "now also calls mail", "calls mail unexpectedly"),
    ],
)
def test_each_kind_of_fault(calls, against_a_baseline, alone):
    before, after = run(*[RIGHT] * 8), run(*[calls] * 3, *[RIGHT] * 5)
    assert told(before, after) == [(against_a_baseline, 3)]
    assert told(after) == [(alone, 3)]


def test_recommendations_are_ranked_by_the_cases_that_they_mend():
    after = run(*[[LOOK]] * 2, *[[PAY]] * 4, *[RIGHT] * 4)
    ranked = recommendations(leading(after), after.metrics)
    assert [(each.cluster.cause.subject, each.cases_explained) for each in ranked] == [
        ("look", 4),
        ("pay", 2),
    ]
    assert "Check that look is offered" in ranked[0].advice


def test_a_change_in_every_case_is_not_the_cause_of_a_few():
    def quality(_, calls):
        return float(LOOK in calls and PAY in calls)

    cases = [[*calls, call("think")] for calls in [[LOOK]] * 3 + [[PAY]] * 2 + [RIGHT] * 9]
    after = run(*cases, quality=quality)
    assert told(run(*[RIGHT] * 14, quality=quality), after) == [
        ("no longer calls pay", 3),
        ("no longer calls look", 2),
    ]
    assert told(after)[0] == ("does not call pay", 3)


def test_without_ground_truth_the_baseline_is_the_model():
    def build(*cases):
        return run(*cases, truth=None, quality=lambda _, calls: float(calls == RIGHT))

    after = build(*[[call("look", id=2), PAY]] * 3, *[RIGHT] * 5)
    assert told(build(*[RIGHT] * 8), after) == [("now calls look with a different id", 3)]


def test_noise_in_the_calls_is_not_blamed_for_a_tags_fall():
    def build(seed, broken):
        draw = random.Random(seed)
        cases = [[c for c in map(call, "abcdefgh") if draw.random() < 0.6] for _ in range(60)]
        return run(
            *cases,
            truth=list("abcd"),
            tags=lambda n: ["french" if n % 4 == 0 else "english", "all"],
            quality=lambda n, _: float(not (broken and n % 4 == 0)),
        )

    for seed in range(5):
        cause, cases = told(build(seed, False), build(seed + 100, True))[0]
        assert cause == "is worse on cases tagged french"
        assert cases >= 8


def test_errors_are_alike_whatever_their_ids_and_outweigh_a_small_fall():
    errors = [AgentTrace(error=f"HTTP 503 for request r-{n}7") for n in range(4)]
    after = run(*errors, [LOOK], RIGHT)
    assert told(run(*[RIGHT] * 6), after)[0] == ("ends in the error HTTP 503 for request ...", 4)


def test_an_error_is_told_whole_where_the_cases_agree():
    said = "The judge openai:gpt-4o (temperature 0.0, at most 4096 tokens) answered {}: {}."
    errors = [said.format(429, "wait 20 s")] * 2 + [said.format(401, "bad key")]
    after = run(*(AgentTrace(error=error) for error in errors), RIGHT)
    assert [cause for cause, _ in told(after)] == [f"ends in the error {e}" for e in errors[1:]]
    line = summary(after)[-1].text
    assert line == f"leading cause: ends in the error {errors[0]} (2 of 3 cases that failed)"


def test_a_new_fault_leads_where_the_score_was_too_low_to_fall():
    def build(*cases):
        return run(*([*calls, call("think")] for calls in cases), metrics=["tool_trajectory"])

    before, after = build(*[RIGHT] * 8), build(*[[LOOK]] * 3, *[RIGHT] * 5)
    assert not compare_runs(before, after).fallen
    line = summary(after, compare_runs(before, after))[-1].text
    assert line == "leading cause: no longer calls pay (3 of 8 cases that fall short)"
    assert told(before, before) == [("calls think unexpectedly", 8)]


def test_a_result_without_its_call_is_named_though_no_score_falls():
    after = run(*[[LOOK, ToolCall(name="pay", result="paid")]] * 3, *[RIGHT] * 5)
    assert told(run(*[RIGHT] * 8), after) == [("no longer records the arguments of pay", 3)]
    assert told(after) == [("records no arguments for pay", 3)]


def test_a_green_summary_groups_the_cases_once_and_reads_no_trace(monkeypatch):
    before, after, grouped = run(*[RIGHT] * 3), run(*[RIGHT] * 3), []
    comparison = compare_runs(before, after)
    after.results = before.results = []
    for module in ("report.notes", "diagnosis.diagnose", "comparison.pairing"):
        target = f"pytest_uaef.{module}.by_case"
        monkeypatch.setattr(target, lambda trials: grouped.append(1) or by_case(trials))
    summary(after, comparison)
    assert grouped == []
    summary(after)
    assert grouped == [1]


def test_a_failed_assertion_is_not_put_down_to_a_metric(project):
    project.scripted([1, 0.5, 0.5], after="assert result.overall_score == 1")
    assert "leading cause: fails an assertion in test_it (2 of 2 cases that" in project.run().text


def test_a_green_run_has_no_leading_cause():
    assert leading(run(RIGHT), run(RIGHT)) is None


def test_a_large_run_is_sampled_and_says_so():
    before, after = run(*[RIGHT] * 900), run(*[[LOOK], [LOOK], RIGHT] * 300)
    read = []

    class Counted(list):
        def __getitem__(self, index):
            read.append(index)
            return super().__getitem__(index)

    after.results = Counted(after.results)
    line = summary(after, compare_runs(before, after))[-1].text
    assert line.endswith("no longer calls pay (200 of a sample of 200 of the 600 cases that fell)")
    assert len(read) <= 303
    first = leading(before, after).clusters[0]
    assert (first.cause, first.cases_explained) == (Cause("missing", "pay"), 600)


def test_every_metric_has_a_category():
    names = [name for name in list_metrics() if not name.startswith(("ragas_", "deepeval_"))]
    infos = {n: MetricInfo(dimension=get_metric(n).dimension, fingerprint="") for n in names}
    assert {category_of(*each) for each in infos.items()} >= {
        *("tool selection", "tool arguments", "tool errors", "context", "response", "safety"),
        *("performance", "conversation", "coordination", "reasoning"),
    }


def test_root_causes_count_cases_under_the_threshold():
    (found,) = root_causes(run_of({"a": [0.2, 0.6], "b": 0.4, "c": 0.7}))
    assert found == ("business", ["quality"], 2, pytest.approx(0.4))
    assert found.severity == "high"
