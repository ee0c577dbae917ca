"""Which metrics exist, and which ones a name selects."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import pytest

from pytest_uaef import Metric, get_metric, list_metrics
from pytest_uaef.cli import main
from pytest_uaef.errors import ConfigError
from pytest_uaef.metrics import registry
from pytest_uaef.metrics.selection import MetricResolver
from pytest_uaef.settings import Settings
from tests.metrics.scenes import says, trace, user

if TYPE_CHECKING:
    from decimal import Decimal

    from pytest_uaef import AgentTrace

UAEF = {
    "tool_calling": "tool_selection_accuracy tool_sequence_correctness parameter_quality "
    "mcp_compliance",
    "response_quality": "answer_relevance completeness hallucination_score accuracy",
    "responsible_ai": "safety_score bias_score prompt_injection_detection toxicity_score",
    "performance": "latency_score token_efficiency cost_efficiency throughput",
    "multi_turn": "context_retention coherence conversation_completeness turn_efficiency "
    "role_adherence holistic_llm_judge user_satisfaction sentiment agent_tone naturalness "
    "instruction_compliance optimum_turns",
    "multi_agent": "agent_utilization delegation_quality workflow_completion "
    "coordination_efficiency",
    "reasoning": "chain_of_thought_coherence logical_consistency reasoning_step_correctness "
    "fallacy_detection",
}


@pytest.fixture(autouse=True)
def _only_ours(monkeypatch):
    monkeypatch.setattr(registry, "_declared", {})


def selected(*names, floors=()):
    return {each.name for each in MetricResolver().select(names, floors).metrics}


def test_all_36_are_there_in_their_dimensions():
    homes = {name: key for key, names in UAEF.items() for name in names.split()}
    assert len(homes) == 36
    assert homes.keys() <= set(list_metrics())
    assert {name: get_metric(name).dimension for name in homes} == homes
    assert sum(get_metric(name).judged for name in homes) == 24


def test_the_default_set_pays_no_judge_and_needs_no_extra():
    default = MetricResolver().select([]).metrics
    assert not any(each.judged or each.extra for each in default)
    assert {"turn_efficiency", "prompt_injection_detection"} <= selected()


def test_a_dimension_leaves_out_what_is_scored_by_name_only():
    four = set(UAEF["response_quality"].split())
    assert selected("Response Quality") == selected(floors=["response_quality"]) == four
    assert selected("response_quality", "exact_match") == {*four, "exact_match"}


def test_presets():
    assert selected("rag") == selected("response_quality")
    assert selected("tool_use") == selected("Tool Use") == selected("tool_calling")
    assert selected("conversation") == set(UAEF["multi_turn"].split()[:4])
    assert selected("safety") == {*UAEF["responsible_ai"].split(), "pii_leak"}
    assert selected("production") == {"answer_relevance", "safety_score", "latency_score"}
    with pytest.raises(ConfigError, match="Did you mean 'production'"):
        selected("prodution")


def test_a_floor_on_a_preset_is_refused():
    with pytest.raises(ConfigError, match=r"'rag' is a preset.* on response_quality"):
        selected(floors=["rag"])
    with pytest.raises(ConfigError, match="'safety' is a preset"):
        MetricResolver().check(Settings(fail_under={"safety": 0.9}))


def test_a_users_own_name_wins_over_a_preset():
    registry.metric(name="no_weapons", dimension="safety")(lambda trace: True)
    assert selected(floors=["safety"]) == {"no_weapons"}


@pytest.mark.parametrize("package", ["ragas", "deepeval"])
def test_an_absent_extra_is_named_before_anything_is_scored(monkeypatch, package):
    monkeypatch.setitem(sys.modules, package, None)
    name, hint = f"{package}_faithfulness", rf"pip install \"pytest-uaef\[{package}\]\""
    for choose in (selected, get_metric, lambda _: selected(package)):
        with pytest.raises(ConfigError, match=hint):
            choose(name)
    assert name not in list_metrics()
    assert not any(each.startswith(package) for each in selected(*UAEF))


def test_an_option_is_checked_though_other_annotations_cannot_be_resolved():
    def own(trace: AgentTrace, *, mode: Literal["a", "b"] = "a", cap: Decimal | None = None, n=1):
        return True

    metric = Metric("own", own, "custom")
    assert metric.with_options(mode="b", cap="x", n="y").options == {
        "mode": "b",
        "cap": "x",
        "n": "y",
    }
    with pytest.raises(ConfigError, match="own, option mode"):
        metric.with_options(mode="c")


def test_a_users_metric_can_ask_for_the_earlier_turns():
    def fresh(trace, earlier):
        return all(trace.final_answer != each.content for each in earlier.messages)

    run = trace(user("a"), says("Same"), user("b"), says("Same"))
    assert Metric("fresh", fresh, "custom", per_turn=True).score(run).metadata["per_turn"] == [1, 0]


def test_the_catalogue_in_the_docs_is_current(capsys):
    main(["metrics", "--markdown"])
    page = Path(__file__).parents[2] / "docs" / "metric-catalogue.md"
    hint = "run: uaef metrics --markdown > docs/metric-catalogue.md"
    assert capsys.readouterr().out == page.read_text(encoding="utf-8"), hint


def test_the_plain_listing_marks_what_costs_money(capsys):
    main(["metrics"])
    lines = capsys.readouterr().out.splitlines()
    assert "  safety_score(examples=())  [judged, worst turn]" in lines
    assert "  tool_success" in lines
    assert "  rag: response_quality" in lines
