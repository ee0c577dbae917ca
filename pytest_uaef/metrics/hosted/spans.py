"""A trace as the spans and event records that AgentCore's Evaluate reads.

They are in Strands' layout, whatever framework ran: one trace for each turn, with a span for the
agent and one for each tool call, and each span's content in a record of its own.
"""

from typing import Any

from pytest_uaef.metrics.base import TraceLacksData
from pytest_uaef.metrics.steps import Step, steps_of
from pytest_uaef.models import AgentTrace, ToolCall, as_text, digest, readable_json

_SCOPE = "strands.telemetry.tracer"
_TICK = 1_000_000
# Only the order of the times counts, so a trace that states none starts in 2025.
_EPOCH = 1_735_689_600


def _blocks(text: str) -> str:
    return readable_json([{"text": text}])


class Session:
    """`trace_ids` has one id for each turn, and `tool_ids` one for each call."""

    def __init__(self, trace: AgentTrace) -> None:
        steps = steps_of(trace)
        starts = [at for at, step in enumerate(steps) if step.kind == "user"]
        if not starts:
            raise TraceLacksData("the trace carries no user message")
        self.id = digest([trace.session_id, [step.text for step in steps]], length=40)
        self.records: list[dict[str, Any]] = []
        self.trace_ids: list[str] = []
        self.tool_ids: list[str] = []
        self._now = int(trace.timestamp.timestamp() if trace.timestamp else _EPOCH) * 10**9
        self._tools = {tool.name: tool for tool in trace.tools or ()}
        self._system = "\n".join(step.text for step in steps if step.kind == "system")
        for start, end in zip(starts, [*starts[1:], len(steps)], strict=True):
            self._add_turn(steps[start:end])

    def _add_turn(self, steps: list[Step]) -> None:
        self.trace_ids.append(digest([self.id, len(self.trace_ids)], length=32))
        root, start = self.trace_ids[-1][:16], self._now
        for at, step in enumerate(steps):
            if step.call:
                self._add_call(step.call, root, steps[at + 1 : at + 2])
        replies = [step.text for step in steps if step.kind == "assistant"]
        asked: list[Any] = [{"role": "system", "content": self._system}] if self._system else []
        asked.append({"role": "user", "content": {"content": _blocks(steps[0].text)}})
        reply = {"message": replies[-1] if replies else "", "finish_reason": "end_turn"}
        attributes = {
            "gen_ai.agent.name": "agent",
            "gen_ai.agent.tools": readable_json(list(self._tools)),
        }
        self._add("invoke_agent agent", (root, None), start, attributes, asked, reply, failed=False)

    def _add_call(self, call: ToolCall, parent: str, following: list[Step]) -> None:
        self.tool_ids.append(span := digest([self.id, "call", len(self.tool_ids)]))
        call_id, failed = call.id or span, call.error is not None
        attributes = {
            "gen_ai.tool.name": call.name,
            "gen_ai.tool.call.id": call_id,
            "gen_ai.tool.status": "error" if failed else "success",
        }
        if offered := self._tools.get(call.name):
            attributes["gen_ai.tool.description"] = offered.description or ""
            attributes["gen_ai.tool.json_schema"] = readable_json(offered.parameters or {})
        arguments = call.raw_arguments or readable_json(call.arguments or {})
        asked = [{"role": "tool", "content": {"content": arguments, "role": "tool", "id": call_id}}]
        outcome = call.error if call.result is None else call.result
        if outcome is None:
            outcome = "".join(step.text for step in following if step.kind == "result")
        result = _blocks(as_text(outcome))
        reply = {"message": result, "id": call_id}
        self._now += _TICK
        name = f"execute_tool {call.name}"
        self._add(name, (span, parent), self._now, attributes, asked, reply, failed=failed)

    def _add(
        self,
        name: str,
        ids: tuple[str, str | None],
        start: int,
        attributes: dict[str, str],
        asked: list[Any],
        reply: dict[str, str],
        *,
        failed: bool,
    ) -> None:
        self._now += _TICK
        shared = {
            "resource": {"attributes": {"service.name": "pytest-uaef"}},
            "scope": {"name": _SCOPE},
            "traceId": self.trace_ids[-1],
            "spanId": ids[0],
            "flags": 1,
        }
        operation = {"gen_ai.operation.name": name.split()[0], "gen_ai.system": "strands-agents"}
        span = {
            **({"parentSpanId": ids[1]} if ids[1] else {}),
            "name": name,
            "kind": "INTERNAL",
            "startTimeUnixNano": start,
            "endTimeUnixNano": self._now,
            "durationNano": self._now - start,
            "attributes": {"session.id": self.id, **operation, **attributes},
            "status": {"code": "ERROR" if failed else "OK"},
        }
        record = {
            "timeUnixNano": self._now,
            "observedTimeUnixNano": self._now,
            "severityNumber": 9,
            "severityText": "",
            "attributes": {"event.name": _SCOPE, "session.id": self.id},
            "body": {
                "input": {"messages": asked},
                "output": {"messages": [{"role": "assistant", "content": reply}]},
            },
        }
        self.records += [shared | span, shared | record]
        self._now += _TICK
