"""Did the agents work well together? A run of one agent skips all of these."""

from collections import Counter
from math import exp, sqrt
from typing import Annotated

from pydantic import Field, NonNegativeInt

from pytest_uaef.metrics.base import Skip
from pytest_uaef.metrics.judge_input import JudgeInput, TurnView
from pytest_uaef.metrics.judged import judged
from pytest_uaef.metrics.performance import Positive
from pytest_uaef.metrics.registry import metric
from pytest_uaef.metrics.steps import loose_calls
from pytest_uaef.models import AgentTrace
from pytest_uaef.models.numbers import mean


def _work(trace: AgentTrace) -> Counter[str | None]:
    """Messages plus calls, by agent. None has the work that the trace gives to no agent."""
    work: Counter[str | None] = Counter()
    for message in trace.messages:
        if message.role == "assistant":
            work[message.agent] += 1
            work.update(call.agent or message.agent for call in message.tool_calls)
    work.update(call.agent for call in loose_calls(trace))
    return work


def _require_several(trace: AgentTrace) -> None:
    if not trace.handoffs:
        named = {m.agent for m in trace.messages if m.role == "assistant"}
        if len(named.union(call.agent for call in trace.tool_calls or ()) - {None}) < 2:
            raise Skip("the trace shows only one agent")


@metric(dimension="multi_agent", budget="usage")
def agent_utilization(
    trace: AgentTrace, *, shares: dict[str, Positive] | None = None
) -> tuple[float, str]:
    """The work is spread as designed: exp(-deviation / mean) of each agent's work / its share.

    Work is messages plus calls. `shares` gives each agent's intended part, on any scale, and an
    agent in it that did nothing counts as idle. By default, those that worked have equal shares.
    """
    if not shares:
        _require_several(trace)
    work = {agent: count for agent, count in _work(trace).items() if agent}
    shares = shares or dict.fromkeys(work, 1.0)
    if not work or len(shares) < 2:
        raise Skip("the trace shows the work of fewer than two agents")
    if unknown := work.keys() - shares.keys():
        raise ValueError(f"the option shares gives no share to {', '.join(sorted(unknown))}")
    loads = [work.get(agent, 0) / share for agent, share in shares.items()]
    average = mean(loads)
    deviation = sqrt(mean([(load - average) ** 2 for load in loads]))
    counts = ", ".join(f"{agent} {work.get(agent, 0)}" for agent in shares)
    return exp(-deviation / average), f"messages and calls: {counts}"


@judged("multi_agent")
def delegation_quality(scene: TurnView) -> JudgeInput:
    """Each task went to a fitting agent, with what that agent needed to know."""
    return _teamwork(scene)


@judged("multi_agent")
def workflow_completion(scene: TurnView) -> JudgeInput:
    """The agents together reached the expected output. Skipped if none is stated.

    Halved if `metadata["workflow_status"]` is "failed".
    """
    status = str(scene.trace.metadata.get("workflow_status")).lower()
    exhibit = _teamwork(scene, expected=scene.required_goal())
    return exhibit._replace(failed=status == "failed")


@metric(dimension="multi_agent", budget="usage")
def coordination_efficiency(
    trace: AgentTrace,
    *,
    ideal_ratio: Annotated[float, Field(ge=0)] = 0.1,
    expected_handoffs: NonNegativeInt = 0,
) -> tuple[float, str]:
    """Few handoffs for the work done: exp(-5 x the excess of handoffs / work over the ideal).

    Work is messages plus calls. The `expected_handoffs` that the design calls for are free.
    """
    _require_several(trace)
    work = _work(trace).total()
    if trace.handoffs is None or not work:
        raise Skip(f"the trace carries no {'handoffs' if work else 'messages or calls'}")
    handoffs = len(trace.handoffs)
    excess = max(0.0, (handoffs - expected_handoffs) / work - ideal_ratio)
    reason = f"{handoffs} handoffs, {expected_handoffs} expected, in {work} messages and calls"
    return exp(-5 * excess), reason


def _teamwork(scene: TurnView, expected: str = "") -> JudgeInput:
    trace = scene.trace
    _require_several(trace)
    # Some sources list one agent's messages after another's.
    times = [message.timestamp.timestamp() for message in trace.messages if message.timestamp]
    if len(times) == len(trace.messages):
        order = sorted(range(len(times)), key=times.__getitem__)
        trace = trace.model_copy(update={"messages": [trace.messages[i] for i in order]})
    handoffs = "\n".join(
        " ".join(f"{each.from_agent or '?'} -> {each.to_agent}: {each.message or ''}".split())
        for each in trace.handoffs or ()
    )
    tools = "\n".join(f"{t.name}: {t.description}" for t in trace.tools or () if t.description)
    exhibit = TurnView(trace, None, None).conversation_exhibit(tools=tools, expected=expected)
    return exhibit._replace(scored=exhibit.scored | ({"handoffs": handoffs} if handoffs else {}))
