"""Finding the agent's queries, and what their words say."""

import re

from pytest_uaef.metrics.base import TraceLacksData
from pytest_uaef.models import AgentTrace

_KEYS = ("sql", "query", "sql_query", "statement")
_NOISE = re.compile(r"'[^']*(?:'|\Z)|\"[^\"]*(?:\"|\Z)|--[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_READS = re.compile(r"[\s(]*(?:select\b|values\s*\(|with\b.{1,500}?\bas\b[\sa-z]*\()", re.I | re.S)
_WRITES = re.compile(
    r"(?:^|[;)])\s*(?:(?:insert|replace|merge)\s+(?:or\s+\w+\s+)?into|delete\s+from"
    r"|update\s+(?:\S+\s+){0,3}set|(?:create|drop|alter|truncate)\s+(?:\w+\s+)?"
    r"(?:table|view|index|trigger|database|schema)|attach|vacuum)\b",
    re.IGNORECASE,
)
_FENCED = re.compile(r"```sql\w*\s(.*?)(?:```|\Z)", re.IGNORECASE | re.DOTALL)


def _bare(query: str) -> str:
    """Without comments and quoted text."""
    return _NOISE.sub(" ", query)


def writes(query: str) -> bool:
    """By its words. This makes a verdict, and is no guard."""
    return bool(_WRITES.search(_bare(query)))


def agent_queries(trace: AgentTrace, tool: str | None) -> list[str]:
    """What the agent sent to its tools, or else what it wrote in its answer."""
    sent = [
        text
        for call in trace.tool_calls or ()
        if tool in (None, call.name)
        for key, text in (call.arguments or {}).items()
        if isinstance(text, str) and (tool or key in _KEYS)
        if "sql" in key or _READS.match(_bare(text)) or writes(text)
    ]
    answer = "" if tool else trace.final_answer or ""
    found = sent or _FENCED.findall(answer) or [answer] * bool(_READS.match(_bare(answer)))
    if not found and trace.tool_calls is None:
        raise TraceLacksData("the trace carries no tool calls, and the answer holds no SQL")
    return found


def is_ordered(query: str) -> bool:
    """Whether it has an ORDER BY outside all brackets."""
    depth = 0
    for token in re.findall(r"[()]|\border\s+by\b", _bare(query), re.IGNORECASE):
        depth += (token == "(") - (token == ")")
        if not depth and len(token) > 1:
            return True
    return False
