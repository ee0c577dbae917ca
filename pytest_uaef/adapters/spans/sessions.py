"""Sorts spans into traces, and traces into conversations."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pytest_uaef._util.caching import cached_property
from pytest_uaef.adapters.spans.conventions import Step
from pytest_uaef.adapters.spans.decode import Span, decode
from pytest_uaef.adapters.spans.history import History
from pytest_uaef.errors import TraceError


def walk(steps: list[Step], *, into_tools: bool = True) -> Iterator[Step]:
    """Each step, then what it holds."""
    waiting = steps[::-1]
    while waiting:
        yield (step := waiting.pop())
        if into_tools or step.kind != "tool":
            waiting += step.children[::-1]


class Trace:
    """The spans of one request, as trees in the order that they started.

    Traces that follow one another are read faster if they share their `histories`.
    """

    def __init__(self, spans: list[Span], histories: dict[str, History] | None = None) -> None:
        histories = defaultdict(History) if histories is None else histories
        self.id = spans[0].trace_id
        # Without times, the order given is all there is to go by.
        if all(span.start is not None for span in spans if span.parent or len(spans) == 1):
            spans = sorted(spans, key=lambda span: (span.start or 0, span.end or 0))
        steps = [Step(span, histories) for span in spans]
        by_id = {step.span.id: step for step in steps if step.span.id}
        roots: list[Step] = []
        for step in steps:
            parent = by_id.get(step.span.parent or "")
            (parent.children if parent else roots).append(step)
        if sum(1 for _ in walk(roots)) != len(steps):
            raise TraceError("Some spans are their own ancestors. Export the trace again.")
        self.roots = [root for root in roots if any(map(_tells_of_an_agent, walk([root])))]
        self.start = _start(spans)

    @cached_property
    def session_id(self) -> str | None:
        # The outermost one: a sub-agent may have a conversation of its own.
        return next(filter(None, (step.session_id for step in walk(self.roots))), None)

    @cached_property
    def model_calls(self) -> list[Step]:
        """The calls that the agents made, without those made inside tools."""
        return [step for step in walk(self.roots, into_tools=False) if step.kind == "model"]

    @cached_property
    def outermost(self) -> list[Step]:
        """The outermost steps that have content: those that faced the caller."""
        found, waiting = [], self.roots[::-1]
        while waiting:
            step = waiting.pop()
            if step.kind in ("tool", "embedding"):
                continue
            if step.inputs or step.outputs:
                found.append(step)
            else:
                waiting += step.children[::-1]
        return found

    def heard(self, role: str) -> list[str]:
        """What the first model call was shown of one role's words."""
        shown = next((step.inputs for step in self.model_calls if step.inputs), [])
        return [entry.text for entry in shown if entry.role == role]

    @property
    def reply(self) -> str | None:
        return next((s.outputs[-1].text for s in reversed(self.model_calls) if s.outputs), None)


def _start(spans: list[Span]) -> float:
    return min((span.start for span in spans if span.start is not None), default=0)


def _tells_of_an_agent(step: Step) -> bool:
    return step.kind in ("model", "tool", "agent") or bool(step.spend or step.outputs)


@dataclass
class Session:
    traces: list[Trace]


def sessions(data: Any) -> list[Session]:
    """The conversations in an export, oldest first."""
    by_trace: dict[str | None, list[Span]] = defaultdict(list)
    spans = decode(data)
    for span in spans:
        by_trace[span.trace_id].append(span)
    histories: dict[str, History] = defaultdict(History)
    in_order = sorted(by_trace.values(), key=_start)
    traces = [trace for each in in_order if (trace := Trace(each, histories)).roots]
    if not spans:
        raise TraceError(
            "The data holds log records but none of their spans. Pass both, as in "
            "load_trace(spans_file, logs_file)."
        )
    if not traces:
        raise TraceError(
            f"None of the {len(spans)} spans is a model call, a tool call or an agent by the "
            "GenAI, OpenInference or Langfuse conventions. Instrument the agent, and export the "
            "whole trace."
        )
    return conversations_of(traces)


def conversations_of(traces: list[Trace]) -> list[Session]:
    """Traces belong together if they share a session id, or if one replays the other's turn."""
    found: list[Session] = []
    named: dict[str, Session] = {}
    by_question: dict[str, list[Session]] = defaultdict(list)
    for trace in traces:
        if trace.session_id:
            session = named.get(trace.session_id)
        else:
            session = _continued(trace, by_question) if found else None
        if session is None:
            found.append(session := Session([]))
        session.traces.append(trace)
        if trace.session_id:
            named[trace.session_id] = session
        elif len(traces) > 1 and (questions := trace.heard("user")):
            by_question[questions[-1]].append(session)
    return found


def _continued(trace: Trace, by_question: dict[str, list[Session]]) -> Session | None:
    questions, replies = trace.heard("user"), trace.heard("assistant")
    candidates = by_question[questions[-2]] if len(questions) > 1 else []
    for index, session in enumerate(candidates):
        # AgentCore's records leave the replies out of the history.
        if not replies or session.traces[-1].reply in (*replies, None):
            return candidates.pop(index)
    return None
