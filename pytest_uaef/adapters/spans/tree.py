"""The one reader of spans. It walks each trace's tree and retells it as messages."""

import re
from copy import deepcopy
from dataclasses import replace
from typing import Any

from pytest_uaef._util.times import parse_time
from pytest_uaef.adapters.blocks import Entry, arguments_field
from pytest_uaef.adapters.builder import TraceBuilder
from pytest_uaef.adapters.spans.conventions import Step
from pytest_uaef.adapters.spans.decode import OBSERVATION
from pytest_uaef.adapters.spans.sessions import Session, Trace, walk
from pytest_uaef.adapters.tools import read_tools
from pytest_uaef.adapters.usage import Spend
from pytest_uaef.adapters.values import as_list
from pytest_uaef.models import ToolCall, as_text

# Where a Swarm's own span has no content, the user's words are inside its first agent's prompt.
_SWARM_BRIEFING = re.compile(
    r"Context:\nUser Request: (.*?)\n\n(?:Other agents available|You have access to swarm)",
    re.DOTALL,
)


def read_session(transcript: TraceBuilder, session: Session) -> None:
    offered: dict[str, list[Any]] = {}
    for trace in session.traces:
        for step in walk(trace.roots):
            # Each model call repeats the tools, as a rule.
            if (offers := step.offers) != offered.get(step.kind):
                offered[step.kind] = offers
                transcript.offer(tool for offer in offers for tool in read_tools(offer))
        _TraceReader(transcript, trace).read()


class _TraceReader:
    def __init__(self, transcript: TraceBuilder, trace: Trace) -> None:
        self.transcript = transcript
        self.trace = trace
        self.steps = list(walk(trace.roots))
        self.has_tool_spans = any(step.kind == "tool" for step in self.steps)
        self.agents = [step for step in walk(trace.roots, into_tools=False) if step.kind == "agent"]
        self.questions: list[str] = []
        self.asked_in: Step | None = None
        self.replied = False
        self.carried_out: set[int] = set()

    def read(self) -> None:
        transcript, trace = self.transcript, self.trace
        since = len(transcript.timeline)
        self._describe()
        if question := self._question():
            transcript.add(question)
        for root in trace.roots:
            self._visit(root, None, None, quiet=False)
        self._close(since)
        starts = [step.span.start for step in self.steps if step.span.start is not None]
        ends = [step.span.end for step in self.steps if step.span.end is not None]
        if starts and ends:
            transcript.note(timestamp=parse_time(min(starts)))
            transcript.state_totals(Spend(latency=max(max(ends) - min(starts), 0)), since)

    def _describe(self) -> None:
        transcript, trace = self.transcript, self.trace
        transcript.join_session(transcript.facts.get("session_id") or trace.session_id)
        transcript.note(trace_id=trace.id)
        for step in [*trace.model_calls[:2], *self.agents[:1]]:
            transcript.instruct(step.system_prompt)
            transcript.note(model=step.model)
        for step in self.steps:
            transcript.note(framework=step.framework)
        # Tools are recorded wherever agents and their model calls both are.
        transcript.tells_calls |= bool(self.agents and trace.model_calls)

    def _question(self) -> Entry | None:
        for step in [*self.trace.outermost[:1], *self.trace.model_calls[:2]]:
            if asked := [entry for entry in step.inputs if entry.role == "user"]:
                briefing = _SWARM_BRIEFING.match(asked[-1].text)
                text = briefing[1] if briefing else asked[-1].text
                return Entry("user", text, timestamp=parse_time(step.span.start))
        return None

    def _visit(self, step: Step, run: Step | None, tool: ToolCall | None, *, quiet: bool) -> bool:
        """Read a step and all in it, and say whether any of that counted tokens.

        `run` is the agent around it and `tool` the call. It is `quiet` inside a model call that
        has been read, which a second instrumentation may have recorded again.
        """
        transcript = self.transcript
        if self._is_tool(step) and not (tool and tool.name == step.tool_name):
            self._read_tool(step, run)
            return False
        agent = step.agent
        if tool and step.kind == "agent" and agent == tool.agent:
            agent = tool.name  # Both bear the framework's default name.
        if step.kind == "agent":
            run, tool = step, None
        with transcript.within(None if tool and agent == "tools" else agent):
            if step.kind == "model" and not quiet:
                quiet = self._read_model_call(step, run)
            counted = [self._visit(child, run, tool, quiet=quiet) for child in step.children]
        if "final_result" in step.attributes and (
            call := transcript.open.find(None, "final_result")
        ):
            transcript.answer_with(call)
        # A parent repeats its children's tokens, and may add those of earlier turns.
        if any(counted) or step.spend is None or step.kind == "embedding":
            return any(counted)
        if step.kind == "model" or step.error is None:
            transcript.charge(step.spend, step.model)
        return True

    def _is_tool(self, step: Step) -> bool:
        """Older Langfuse SDKs give a tool's span no type, so other signs must do."""
        if step.kind != "other" or OBSERVATION + "type" not in step.attributes:
            return step.kind == "tool"
        if self.has_tool_spans:
            return False
        if step.tool_message or "function_call" in step.metadata:
            return True
        name = step.span.name
        if self.transcript.open.find(None, name):
            return True
        named_so = "tool" in name.lower() or "function" in name.lower()
        alone = not (step.children or step.is_node or "ls_integration" in step.metadata)
        return named_so and alone and not self.transcript.open.find(None)

    def _read_model_call(self, step: Step, run: Step | None) -> bool:
        inner = [each for each in walk(step.children, into_tools=False) if each.kind == "model"]
        if len(inner) > 1 and sum(bool(child.outputs) for child in step.children) > 1:
            return False  # It only wraps a loop of calls.
        if inner and not step.outputs:
            return False
        self._catch_up(step, run)
        for entry in step.outputs:
            if entry.role in ("assistant", "tool"):
                when = parse_time(step.span.end)
                self.transcript.add(replace(entry, spend=None, timestamp=when))
                self.transcript.tells_calls |= step.shows_calls
                self.replied = True
        return bool(step.outputs)

    def _catch_up(self, step: Step, run: Step | None) -> None:
        """Take from the history that a model was shown what no span has told."""
        transcript, shown = self.transcript, step.inputs
        asked = [index for index, entry in enumerate(shown) if entry.role == "user"]
        if not transcript.nested and asked:
            self._notice_new_turn([shown[index].text for index in asked], step, run)
        latest = shown[asked[-1] + 1 :] if asked else shown
        last_results = {entry.call_id: entry for entry in latest if entry.role == "tool"}
        for entry in latest:
            ids = {call.id for call in entry.calls}
            if (
                entry.role == "assistant"
                and ids
                and None not in ids
                and transcript.call_ids.isdisjoint(ids)
            ):
                transcript.add(replace(deepcopy(entry), spend=None))
            elif entry.role == "tool" and (entry.call_id or entry.tool):
                call = transcript.open.find(entry.call_id, entry.tool)
                if call and (entry.call_id is None or last_results[entry.call_id] is entry):
                    # A call that waited, and has failed with no span of its own, was refused.
                    refused = entry.declined or (entry.failed and transcript.waits(call))
                    transcript.settle(call, replace(deepcopy(entry), declined=refused))

    def _notice_new_turn(self, questions: list[str], step: Step, run: Step | None) -> None:
        """One trace may hold a whole conversation. Then the user's part of the history grows."""
        known, outside_the_run = self.questions, run is None or run is not self.asked_in
        grew = bool(known) and len(questions) == len(known) + 1 and questions[:-1] == known
        answered = self.transcript.answer is not None and self.transcript.answer in (
            entry.text for entry in step.inputs[-2:-1] if entry.role == "assistant"
        )
        if grew and answered and outside_the_run and not step.inputs[-1].agent:
            self.transcript.add(Entry("user", questions[-1], timestamp=parse_time(step.span.start)))
        if grew or not known:
            self.questions, self.asked_in = questions, run

    def _read_tool(self, step: Step, run: Step | None) -> None:
        transcript, span = self.transcript, step.span
        if step.tool_name == "(merged tools)":  # ADK's summary of parallel calls.
            return
        stated = ToolCall(name=step.tool_name, id=step.call_id, **arguments_field(step.arguments))
        call = self._asked_for(step)
        if call is None:
            transcript.add(Entry("assistant", calls=[call := stated], agent=step.agent))
        elif call.lacks_arguments:
            call.arguments = stated.arguments
        self.carried_out.add(id(call))
        call.timestamp = parse_time(span.start) or call.timestamp
        if span.start is not None and span.end is not None:
            call.execution_time = max(span.end - span.start, 0)
        with transcript.within(None, call):
            for child in step.children:
                self._visit(child, run, call, quiet=False)
        if step.pauses:
            transcript.pause()
            return
        result = step.result
        result.timestamp = parse_time(span.end)
        # If the span has no output, the next model call may show the result.
        if result.failed or result.result is not None or call is stated:
            transcript.settle(call, result)

    def _asked_for(self, step: Step) -> ToolCall | None:
        """The model's call that a tool span carried out: by id, else by name and arguments."""
        waiting = self.transcript.open
        if step.call_id and (call := waiting.find(step.call_id, step.tool_name)):
            return call
        given = _values(step.arguments)
        nearest = alike = None
        for call in waiting.named(step.tool_name):
            if id(call) in self.carried_out:
                continue
            if not given or call.arguments == step.arguments:
                return call
            nearest = nearest or call
            alike = alike or (call if _values(call.arguments) == given else None)
        return alike or nearest

    def _close(self, since: int) -> None:
        """The run ends as its outermost span does, which may not be as the last model call did."""
        transcript, trace = self.transcript, self.trace
        faced = [step for step in trace.outermost[-1:] if step.kind != "model"]
        for step in faced:
            self._read_answer(step, since)
        ending = [*faced, *trace.roots[-1:], *trace.model_calls[-1:], *self.agents[:1]]
        if transcript.open and any(step.pauses for step in self.steps):
            transcript.pause()
        ending = [step for step in ending if step.kind != "tool" and not step.pauses]
        if failures := [step for step in ending if step.error is not None]:
            said = next(filter(None, (step.error for step in failures)), None)
            kind = failures[0].attributes.get("error.type")
            transcript.note(error=said or kind or "The trace ends in a failed span.")

    def _read_answer(self, step: Step, since: int) -> None:
        transcript, outputs = self.transcript, step.outputs
        ends_in_a_reply = outputs and outputs[-1].role == "assistant" and not outputs[-1].calls
        if len(outputs) > 1 and not (self.replied or self.has_tool_spans):
            # No span inside has the content, but this one has the whole history.
            asked = [index for index, entry in enumerate(outputs) if entry.role == "user"]
            turn = deepcopy(outputs[asked[-1] + 1 :] if asked else outputs)
            counted = any(each.spend for each in self.steps)
            transcript.extend(replace(entry, spend=None) if counted else entry for entry in turn)
            transcript.tells_calls = True
        elif ends_in_a_reply and not step.is_node and step.error is None:
            with transcript.within(None if self.replied else step.agent):
                transcript.conclude(outputs[-1].text, since)


def _values(arguments: Any) -> list[str]:
    """Arguments without their names, which a span of a positional call does not have."""
    values = arguments.values() if isinstance(arguments, dict) else as_list(arguments)
    return sorted(map(as_text, values))
