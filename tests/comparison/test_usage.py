"""The agent's cost, tokens and latency: what is recorded, shown and gated."""

import math

import pytest

from benchmarks.usage_simulation import failure_rate
from pytest_uaef import AgentTrace, Message, batch_evaluate, compare_runs, evaluate
from pytest_uaef.errors import ConfigError
from pytest_uaef.models import ScoringConfig
from pytest_uaef.models.usage import format_amount
from pytest_uaef.report.usage import usage_lines
from pytest_uaef.session.record import make_trial
from pytest_uaef.store.serialize import strip_trace_text
from tests.builders import reading

QUALITY = [reading("quality")]


def trace(**fields):
    return AgentTrace(**{"final_answer": "ok", "metadata": {"quality": 1}} | fields)


def run_of(cases, source="agent", name="run", **shared):
    """Each case is a cost, a dict of a trace's fields, or a list of either for its trials."""
    rows = [
        (case, each if isinstance(each, dict) else {"cost": each})
        for case, trials in enumerate(cases)
        for each in (trials if isinstance(trials, list) else [trials])
    ]
    traces = [trace(**shared | fields) for _, fields in rows]
    run = batch_evaluate(traces, ids=[case for case, _ in rows], metrics=QUALITY, name=name)
    for trial in run.trials:
        trial.source = source
    return run


def compared(before, after, source="agent", limit=25, **settings):
    runs = run_of(before, source, "old"), run_of(after, source)
    return compare_runs(*runs, **{"max_increase": {"cost": limit}} | settings)


def shown(comparison):
    return [line.text for line in usage_lines(comparison.current, comparison)]


def usage_of(*traces):
    results = [evaluate(each, metrics=QUALITY) for each in traces]
    return make_trial(results, ScoringConfig(), alone=True).usage


def test_a_trial_adds_up_what_all_its_traces_know():
    whole = trace(cost=0.5, input_tokens=10, output_tokens=1, latency=2)
    assert usage_of(whole) == {"cost": 0.5, "tokens": 11, "latency": 2}
    assert usage_of(whole, trace(cost=0, input_tokens=5, latency=1)) == {"cost": 0.5, "latency": 3}
    assert usage_of(whole, whole) == usage_of(whole)
    assert usage_of(whole, whole.model_copy(update={"final_answer": "other"}))["cost"] == 1
    assert usage_of(whole, trace(cost=0.1, error="down")) == {}
    assert usage_of() == {}


@pytest.mark.parametrize(("given", "usage"), [(0.2, {"cost": 0.2}), (math.nan, {}), (-1, {})])
def test_a_cost_in_metadata_counts_if_it_is_an_amount(given, usage):
    assert usage_of(trace(metadata={"quality": 1, "cost_usd": given})) == usage


def test_dollars_are_those_that_cost_efficiency_sees():
    reply = {
        "object": "chat.completion",
        "model": "gpt-4o",
        "choices": [{"message": {"role": "assistant", "content": "hi"}}],
        "usage": {"prompt_tokens": 1_000_000, "completion_tokens": 0},
    }
    (trial,) = batch_evaluate([reply], metrics=["cost_efficiency"]).trials
    assert trial.usage == {"cost": 2.5, "tokens": 1_000_000}
    assert trial.scores["cost_efficiency"] == pytest.approx((0.01 / 2.5) ** 0.5)


@pytest.mark.parametrize(
    ("quantity", "value", "text"),
    [
        ("cost", 0, "$0"),
        ("cost", 0.0000031, "$0.0000031"),
        ("cost", 1234.5, "$1,234.50"),
        ("tokens", 12345.6, "12,346"),
        ("tokens", 5, "5"),
        ("latency", 0.00002, "0.020 ms"),
        ("latency", 61, "61.00 s"),
    ],
)
def test_amounts(quantity, value, text):
    assert format_amount(quantity, value) == text


def test_cases_weigh_equally_however_many_trials_they_have():
    slow, fast = {"latency": 9, "cost": 9}, {"latency": 1, "cost": 1}
    run = run_of([[slow] * 30, *[fast] * 19])
    assert [line.text for line in usage_lines(run, None)] == [
        "per agent run: cost $1.40, latency median 1.00 s, p95 1.00 s"
    ]
    run = run_of([{"latency": n} for n in range(1, 21)] + [{"cost": 2}])
    assert [line.text for line in usage_lines(run, None)] == [
        "per agent run: cost $2.00 (1 of 21 cases), latency median 10.50 s, p95 19.00 s (20 of 21 cases)"
    ]


def test_only_shared_cases_with_both_sides_and_counted_trials_are_compared():
    baseline, run = run_of([[1] * 5, [3] * 5, 50, None]), run_of([[1, 99], 3, None, 70, 80])
    run.trials[1].extra = "confirm"
    comparison = compare_runs(baseline, run, max_increase={"cost": 0})
    assert shown(comparison) == ["per agent run: cost $2.00 -> $2.00 (0%, 2 of 4 cases)"]
    assert comparison.passed


def test_without_a_limit_a_rise_is_only_shown_and_unknown_is_never_0():
    comparison = compared([1] * 9, [{"cost": 4, "latency": 2}] * 9, max_increase=None)
    assert comparison.passed
    assert shown(comparison) == [
        "per agent run: cost $1.00 -> $4.00 (+300%)",
        "latency median unknown -> 2.00 s, p95 unknown -> 2.00 s",
    ]
    assert shown(compared([None], [None], max_increase=None)) == []


@pytest.mark.parametrize(
    ("before", "after", "source", "evidence"),
    [
        ([[1] * 5], [4], "agent", "never varied"),
        ([[0] * 5], [0.01], "agent", "never varied"),
        ([[1] * 5] * 4, [4] * 4, "agent", "p<0.001"),
        ([[1] * 5] * 3, [1.3] * 3, "agent", "p=0.005"),
        ([[1e-12] * 5] * 4, [2e-12] * 4, "agent", "p<0.001"),
        ([[1] * 5] * 40, [[20] * 5] + [1] * 39, "agent", "p=0.004"),
        ([1, 2, 3], [4, 8, 12], "recording", "same factor"),
        ([1] * 5, [3, 4, 5, 9, 20], "recording", "every case at least tripled"),
        ([1] * 8, [1.3] * 8, "recording", "p=0.004"),
    ],
)
def test_a_rise_that_noise_cannot_explain_fails(before, after, source, evidence):
    (failure,) = compared(before, after, source).failures
    assert failure.message.startswith("mean cost rose")
    assert evidence in failure.message


@pytest.mark.parametrize(
    ("before", "after", "source"),
    [
        ([[1, 1.1, 0.9, 1, 1]], [4], "agent"),
        ([[1] * 5], [2], "agent"),  # One retry does that.
        ([[1] * 5] * 10, [10] + [1] * 9, "agent"),
        ([1], [4], "agent"),
        ([1, 1, 1], [3, 5, 9], "recording"),
        ([[1] * 5] * 4, [1.5, 2, 1.4, 3], "test"),  # Copies of one saved answer.
    ],
)
def test_a_rise_that_may_be_noise_is_in_doubt(before, after, source):
    comparison = compared(before, after, source)
    assert comparison.passed
    assert shown(comparison)[-1].startswith("in doubt: mean cost rose")
    assert not compared(before, after, source, gate="threshold").passed


@pytest.mark.parametrize("gate", ["evidence", "threshold"])
@pytest.mark.parametrize(("before", "after"), [(0.08, 0.1), (0.08, 0.01), (0, 0), (1, 0)])
def test_a_change_within_the_limit_passes(gate, before, after):
    comparison = compared([[before] * 5] * 10, [after] * 10, gate=gate)
    assert comparison.passed
    assert comparison.usage[0].verdict == "within"


def test_a_rise_from_0_has_no_percentage():
    comparison = compared([0] * 9, [0.5] * 9)
    assert "rose from $0 to $0.5000" in comparison.failures[0].message
    assert shown(comparison) == ["per agent run: cost $0 -> $0.5000"]


@pytest.mark.parametrize(
    ("before", "after", "why"),
    [
        ([None] * 3, [1] * 3, "unknown in old"),
        ([1] * 3, [None] * 3, "this run's traces show no cost"),
        ([None] * 3, [None] * 3, "this run's traces show no cost"),
        ([1] * 3, [1, None, None], "only 1 of 3 shared cases"),
        ([1, None], [None, 1], "only 0 of 2 shared cases"),
    ],
)
def test_a_limit_on_what_is_unknown_fails(before, after, why):
    (failure,) = compared(before, after).failures
    assert why in failure.message
    assert compared(before, after, gate="off").passed


def test_a_baseline_of_averages_cannot_meet_a_limit():
    baseline = run_of([1]).model_copy(update={"trials": [], "results": []})
    (failure,) = compare_runs(baseline, run_of([1]), max_increase={"cost": 5}).failures
    assert "cost has a limit but cannot be compared" in failure.message


def test_the_gate_off_fails_no_rise():
    assert compared([1] * 9, [4] * 9, gate="off").passed


def test_each_quantity_has_its_own_limit():
    def spent(tokens, latency):
        return [{"cost": 1, "input_tokens": tokens, "output_tokens": 0, "latency": latency}] * 12

    limits = {"cost": 5, "tokens": 100, "latency": 10}
    (failure,) = compared(spent(100, 1), spent(150, 1.5), max_increase=limits).failures
    assert failure.message.startswith("mean latency rose 50.0% (1.00 s to 1.50 s)")


def test_a_baseline_whose_later_trials_met_a_warm_cache_is_no_cheaper():
    cached = [[1, 0.3, 0.3, 0.3, 0.3]] * 10
    comparison = compared(cached, [1] * 10)
    assert comparison.passed
    assert shown(comparison) == ["per agent run: cost $1.00 -> $1.00 (0%, first trials)"]
    assert not compared(cached, [1.5] * 10).passed


def test_a_changed_model_or_prompt_is_named():
    def run(model, prompt):
        return run_of([None], model=model, messages=[Message(role="system", content=prompt)])

    baseline = run("small", "Be brief.")
    assert shown(compare_runs(baseline, run("big", "Be kind."))) == [
        "changed: model small -> big, system prompt"
    ]
    assert shown(compare_runs(baseline, run(None, "Be brief."))) == []
    encrypted = strip_trace_text(baseline)
    assert shown(compare_runs(encrypted, run("small", "Be brief."))) == []
    assert shown(compare_runs(encrypted, run("small", "Be kind."))) == ["changed: system prompt"]


def test_the_library_refuses_a_limit_without_a_baseline():
    traces, keywords = [trace(cost=4)] * 9, {"metrics": QUALITY, "max_increase": {"cost": 25}}
    with pytest.raises(ConfigError, match="max_increase limits a rise against a baseline"):
        batch_evaluate(traces, **keywords)
    with pytest.raises(ConfigError, match="cannot honour the setting max_increase"):
        evaluate(traces[0], **keywords)
    assert not batch_evaluate(traces, baseline=run_of([1] * 9), **keywords).passed


def test_noise_seldom_fails_and_a_real_rise_does():
    assert failure_rate("heavy", "live", 1, 0, cases=10, builds=200, seed=7) <= 0.015
    assert failure_rate("heavy", "copied", 1, 25, cases=10, builds=200, seed=7) <= 0.015
    assert failure_rate("heavy", "live", 4, 25, cases=10, builds=50, seed=7) >= 0.8
