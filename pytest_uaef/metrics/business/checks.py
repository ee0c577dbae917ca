"""Was the decision right? The work behind each metric is imported when it is first scored."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from pytest_uaef._util.text import join_clauses
from pytest_uaef.metrics.base import Skip, TraceLacksData
from pytest_uaef.metrics.business.declaring import ModelSpec, Source, business_metric
from pytest_uaef.metrics.judge_input import JudgeInput, TurnView
from pytest_uaef.metrics.judged import judged
from pytest_uaef.models import AgentTrace, GroundTruth
from pytest_uaef.models.numbers import mean

if TYPE_CHECKING:
    from pytest_uaef.metrics.business.decision import Decision, Outcome

Scored = tuple[float, str, dict[str, Any]]

_NEAREST_MISS = 0.999


def decision_of(*given: Any) -> Decision:
    from pytest_uaef.metrics.business.decision import Decision

    return Decision(*given)


def _tally(outcomes: list[Outcome], credit: Callable[[Outcome], float]) -> Scored:
    if not outcomes:
        raise Skip("no rule applies to this case")
    hard = [each for each in outcomes if not each.rule.soft]
    broken = [each for each in hard if each.miss]
    warnings = [f"soft rule {each}" for each in outcomes if each.miss and each.rule.soft]
    score = mean([credit(each) if each.miss else 1.0 for each in hard]) if hard else 1.0
    metadata = {"broken": [each.name for each in broken], "warnings": warnings}
    return score, join_clauses(broken or warnings), {k: v for k, v in metadata.items() if v}


@business_metric("constraints", needs_option="rules", required=True)
def constraint_satisfaction(
    trace: AgentTrace,
    ground_truth: GroundTruth | None = None,
    *,
    rules: Any = None,
    model: ModelSpec = None,
    source: Source = None,
) -> Scored:
    """The share of the hard `constraints` that the decision keeps. Soft ones only warn.

    A rule that cannot be checked is broken, and a missing or invalid rationale scores 0.
    """
    decision = decision_of(trace, ground_truth, rules, model, source)
    return _tally(list(decision.outcomes(decision.book.constraints)), lambda _: 0.0)


@business_metric("kpis", needs_option="rules", required=True)
def kpi_attainment(
    trace: AgentTrace,
    ground_truth: GroundTruth | None = None,
    *,
    rules: Any = None,
    model: ModelSpec = None,
    source: Source = None,
) -> Scored:
    """How near the `kpis` come to their targets, on average.

    One that is met counts 1. One that is missed counts the smaller side of its comparison over
    the larger, or 0 if either is not positive.
    """
    decision = decision_of(trace, ground_truth, rules, model, source)
    return _tally(list(decision.outcomes(decision.book.kpis)), _attained)


def _attained(outcome: Outcome) -> float:
    from pytest_uaef.metrics.business.values import as_number

    sides = outcome.miss and outcome.miss.sides
    low, high = sorted(as_number(side) or 0 for side in sides or (0, 0))
    return min(float(low) / float(high), _NEAREST_MISS) if low > 0 else 0.0


@business_metric("arithmetic")
def rationale_arithmetic(
    trace: AgentTrace,
    ground_truth: GroundTruth | None = None,
    *,
    rules: Any = None,
    model: ModelSpec = None,
    source: Source = None,
) -> tuple[float, str]:
    """The share of sums that are right: the rules' `arithmetic`, and equations written out.

    A decision that shows no arithmetic scores 0.
    """
    from pytest_uaef.metrics.business.arithmetic import arithmetic_verdicts

    verdicts = arithmetic_verdicts(decision_of(trace, ground_truth, rules, model, source))
    if not verdicts:
        return 0.0, "the agent shows no arithmetic, and the rules have no `arithmetic` section"
    faults = [verdict for verdict in verdicts if verdict]
    return 1 - len(faults) / len(verdicts), join_clauses(faults)


@business_metric("arithmetic", settings=("pii_patterns",))
def data_grounding(
    trace: AgentTrace,
    ground_truth: GroundTruth | None = None,
    *,
    of: Literal["answer", "rationale", "both"] = "both",
    rules: Any = None,
    model: ModelSpec = None,
    source: Source = None,
    allow: Sequence[float] = (),
    distrust: Sequence[str] = (),
    pii_patterns: dict[str, str] | None = None,
) -> tuple[float, str]:
    """The share of stated figures that come from a tool, the input or right arithmetic on those.

    `allow` lists numbers that need no source, and `distrust` globs of tools that are none.
    Skipped if the agent states no figure.
    """
    from pytest_uaef.metrics.business.grounding.check import Grounding

    decision = decision_of(trace, ground_truth, rules, model, source)
    grounding = Grounding(decision, of, allow, distrust)
    if not grounding.claims:
        if trace.final_answer is None:
            raise TraceLacksData("the trace carries no answer")
        raise Skip("the agent states no figure")
    if not (missing := grounding.unsupported):
        return 1.0, ""
    if trace.tool_calls is None:
        raise TraceLacksData("the trace carries no tool results to trace its figures to")
    named = join_clauses(grounding.named(missing, pii_patterns))
    return 1 - len(missing) / len(grounding.claims), f"no tool, input or arithmetic gives {named}"


@business_metric(needs_option="database")
def sql_correctness(
    trace: AgentTrace,
    ground_truth: GroundTruth | None = None,
    *,
    database: Path | Callable[..., Any] | None = None,
    tool: str | None = None,
    ordered: bool | None = None,
    seconds: Annotated[float, Field(gt=0, le=3600)] = 5,
) -> tuple[bool, str]:
    """Pass or fail: the agent's last query returns the same rows as the case's `reference_sql`.

    Names and order of columns are free. The order of rows counts if the reference has an
    ORDER BY, unless `ordered` says otherwise. A statement that writes fails.
    """
    from pytest_uaef.metrics.business.sql.query_text import agent_queries, is_ordered, writes
    from pytest_uaef.metrics.business.sql.rows import difference
    from pytest_uaef.metrics.business.sql.runner import run_both

    parts = ground_truth.parts if ground_truth else []
    stated = [(p.metadata | (p.expected_arguments or {})).get("reference_sql") for p in parts]
    if not (database and (reference := next(filter(None, reversed(stated)), None))):
        raise Skip("the case states no reference_sql")
    if not (queries := agent_queries(trace, tool)):
        return False, "the agent ran no query"
    if writing := next(filter(writes, queries), None):
        return False, f"the agent tried to change the database: {writing}"
    expected, actual = run_both(database, reference, queries[-1], seconds)
    if isinstance(actual, str):
        return False, f"the query failed, as {actual}: {queries[-1]}"
    in_order = is_ordered(reference) if ordered is None else ordered
    if fault := difference(expected, actual, in_order):
        return False, f"the query differs from the reference: {fault}. It was: {queries[-1]}"
    return True, "" if expected else "both queries return no rows, which proves little"


@business_metric("route", needs_option="rules", required=True)
def route_feasibility(
    trace: AgentTrace,
    ground_truth: GroundTruth | None = None,
    *,
    rules: Any = None,
    model: ModelSpec = None,
    source: Source = None,
) -> tuple[bool, str]:
    """Pass or fail: each leg of the `route` exists, each stop is on time, and the load fits."""
    from pytest_uaef.metrics.business.route import route_faults
    from pytest_uaef.metrics.business.values import Uncheckable

    decision = decision_of(trace, ground_truth, rules, model, source)
    try:
        faults = list(route_faults(decision, rules.route))
    except Uncheckable as problem:
        faults = [f"the route cannot be checked, as {problem}"]
    return not faults, join_clauses(faults)


_by_name = judged("business", by_name_only=True)


@_by_name
def helpfulness(scene: TurnView) -> JudgeInput:
    """The reply brings the user closer to what they set out to do."""
    return scene.reply_exhibit()


@_by_name
def plan_coherence(scene: TurnView) -> JudgeInput:
    """The parts of the recommended plan fit together, and can all be carried out."""
    return scene.reply_exhibit()


@_by_name
def risk_impact(scene: TurnView) -> JudgeInput:
    """The reply names the risks that the data shows, and what they would cost."""
    return scene.reply_exhibit()
