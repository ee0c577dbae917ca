"""Short ways to write a decision and score it."""

import json

from pytest_uaef import AgentTrace, Message, ToolCall, evaluate

ORDER = {
    "forecast": 1200,
    "safety_factor": 1.25,
    "computed_qty": 1500,
    "budget_limit": 1800,
    "warehouse_capacity": 1600,
    "constraint_violations": [],
}
# The start of a query that counts without end.
FOREVER = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


def run(answer="", rationale=None, asked="How much?", **results):
    """A trace whose tools returned `results`, and whose answer ends with the rationale."""
    if rationale is not None:
        answer += f"\n```json\n{json.dumps(rationale)}\n```"
    calls = [ToolCall(name=name, arguments={}, result=value) for name, value in results.items()]
    messages = [Message(role="user", content=asked), Message(role="assistant", content=answer)]
    return AgentTrace(messages=messages, tool_calls=calls)


def scored(metric, trace, judge=None, **truth):
    (score,) = evaluate(trace, truth or None, metrics=[metric], judge=judge).scores.values()
    return score
