"""The event stream of Bedrock Agents (InvokeAgent and InvokeInlineAgent)."""

import json
import re
from base64 import b64decode
from typing import Any

from pytest_uaef._util.times import parse_time
from pytest_uaef.adapters.blocks import Entry, result_entry
from pytest_uaef.adapters.builder import TraceBuilder
from pytest_uaef.adapters.usage import Spend, read_usage
from pytest_uaef.adapters.values import Data, as_dict, as_list, decoded, dig, error_text, first
from pytest_uaef.models import ToolCall, as_text

# The prompt holds each message as the text of a Java list.
_JAVA_TEXT = re.compile(r"\[\{text=(.*?)(?:, type=text)?\}\]", re.DOTALL)


def is_stream(data: Any) -> bool:
    return isinstance(data, list) and any(
        dig(event, "chunk", "bytes") is not None or dig(event, "returnControl") or _steps(event)
        for event in data
    )


def _part(event: Any) -> Data:
    """The object around a trace, which says whose it is. People store it at any depth."""
    part = as_dict(event)
    return part["trace"] if isinstance(dig(part, "trace", "trace"), dict) else part


def _steps(event: Any) -> Data:
    part = _part(event)
    steps = as_dict(part.get("trace", part))
    return {kind: step for kind, step in steps.items() if kind.endswith("Trace") and as_dict(step)}


def read_stream(transcript: TraceBuilder, events: list[Any]) -> None:
    transcript.note(framework="bedrock")
    turn = _Turn(transcript)
    for event in map(as_dict, events):
        if turn.is_over and dig(_steps(event), "orchestrationTrace", "modelInvocationInput"):
            turn.finish()
            turn = _Turn(transcript)
        turn.read(event)
    turn.finish()


class _Turn:
    def __init__(self, transcript: TraceBuilder) -> None:
        self.transcript = transcript
        self.since = len(transcript.timeline)
        self.chunks: list[Any] = []
        self.times: list[float] = []
        self.latency: float | None = None
        self.answer: str | None = None
        self.asked = False
        self.agent: str | None = None
        self.collaborators: dict[str, ToolCall] = {}
        self.models: dict[str | None, str] = {}
        self.thoughts: dict[str | None, list[str]] = {}

    @property
    def is_over(self) -> bool:
        return self.answer is not None and bool(self.chunks)

    def read(self, event: Data) -> None:
        transcript = self.transcript
        if (chunk := dig(event, "chunk", "bytes")) is not None:
            self.chunks.append(chunk)
        if (handed_back := event.get("returnControl")) and not transcript.open.find(None):
            inputs = [next(iter(each.values())) for each in handed_back["invocationInputs"]]
            transcript.add(Entry("assistant", calls=[_action(each) for each in inputs]))
        for name, problem in event.items():
            if name.endswith("Exception"):
                transcript.note(error=f"{name}: {error_text(problem)}")
        if steps := _steps(event):
            self._read_steps(steps, _part(event))

    def _read_steps(self, steps: Data, part: Data) -> None:
        transcript = self.transcript
        transcript.tells_calls = True
        chain = as_list(part.get("callerChain"))
        caller = self.collaborators.get(dig(chain[-1], "agentAliasArn")) if chain[1:] else None
        if caller is None:
            transcript.join_session(part.get("sessionId"))
            self.agent = part.get("agentId")
        if when := parse_time(part.get("eventTime")):
            self.times.append(when.timestamp())
            transcript.note(timestamp=when)
        with transcript.within(caller.name if caller else self.agent, caller):
            for kind, step in steps.items():
                if kind == "failureTrace" and not caller:
                    transcript.note(error=step.get("failureReason") or "The agent failed.")
                self._read_model(step, prompts=kind == "orchestrationTrace" and not caller)
                if invocation := step.get("invocationInput"):
                    self._call(invocation, when)
                if observation := step.get("observation"):
                    self._observe(observation)

    def _read_model(self, step: Data, *, prompts: bool) -> None:
        transcript = self.transcript
        agent = transcript.agent
        request = as_dict(step.get("modelInvocationInput"))
        if model := request.get("foundationModel"):
            self.models[agent] = model
        if prompts and request:
            transcript.note(model=model)
            self._read_prompt(as_dict(decoded(request.get("text"))))
        output = as_dict(step.get("modelInvocationOutput"))
        transcript.charge(read_usage(dig(output, "metadata", "usage")), self.models.get(agent))
        thought = dig(step, "rationale", "text")
        if thought := thought or dig(output, "reasoningContent", "reasoningText", "text"):
            self.thoughts.setdefault(agent, []).append(thought)

    def _read_prompt(self, prompt: Data) -> None:
        asked = [row for row in as_list(prompt.get("messages")) if dig(row, "role") == "user"]
        if self.asked or not asked:
            return
        self.asked = True
        self.transcript.instruct(as_text(prompt.get("system")).strip())
        text = as_text(asked[-1].get("content"))
        wrapped = _JAVA_TEXT.fullmatch(text)
        # After control was returned, the last such message is a tool's result.
        if wrapped or not text.startswith("[{"):
            self.transcript.ask(wrapped[1] if wrapped else text, self.since)

    def _thought(self) -> str | None:
        return "\n".join(self.thoughts.pop(self.transcript.agent, [])) or None

    def _call(self, invocation: Data, when: Any) -> None:
        if action := invocation.get("actionGroupInvocationInput"):
            call = _action(action)
        elif lookup := invocation.get("knowledgeBaseLookupInput"):
            call = ToolCall(name="knowledge_base", arguments=lookup)
        elif code := invocation.get("codeInterpreterInvocationInput"):
            call = ToolCall(name="code_interpreter", arguments=code)
        elif other := invocation.get("agentCollaboratorInvocationInput"):
            arguments = {"input": dig(other, "input", "text")}
            call = ToolCall(name=other["agentCollaboratorName"], arguments=arguments)
            self.collaborators[other.get("agentCollaboratorAliasArn")] = call
        else:
            return
        call.id = invocation.get("traceId")
        entry = Entry("assistant", calls=[call], reasoning=self._thought(), timestamp=when)
        self.transcript.add(entry)

    def _observe(self, observation: Data) -> None:
        transcript = self.transcript
        if final := observation.get("finalResponse"):
            if transcript.nested:
                transcript.add(Entry("assistant", final.get("text", ""), reasoning=self._thought()))
            else:
                self.answer = final.get("text", "")
                self.latency = _seconds(dig(final, "metadata", "operationTotalTimeMs"))
            return
        outputs = [value for name, value in observation.items() if name.endswith("Output")]
        output = as_dict(outputs[0] if outputs else observation.get("repromptResponse"))
        name = output.get("agentCollaboratorName")
        call = transcript.open.find(None if name else observation.get("traceId"), name)
        if call is None:
            return
        call.execution_time = _seconds(dig(output, "metadata", "totalTimeMs"))
        value = first(output, "executionError", "text", "executionOutput", "retrievedReferences")
        failed = not outputs or bool(output.get("executionError") or output.get("executionTimeout"))
        value = dig(output, "output", "text") if name else value
        transcript.settle(call, result_entry(value, call.id, call.name, failed=failed))

    def finish(self) -> None:
        # Post-processing and guardrails change the answer after the trace has stated it.
        answer = _chunk_text(self.chunks) if self.chunks else self.answer
        with self.transcript.within(self.agent):
            if answer is not None:
                self.transcript.add(Entry("assistant", answer, reasoning=self._thought()))
        if self.latency is None and len(self.times) > 1:
            self.latency = max(self.times) - min(self.times)
        self.transcript.charge(Spend(latency=self.latency))


def _seconds(milliseconds: float | None) -> float | None:
    return None if milliseconds is None else milliseconds / 1000


def _chunk_text(chunks: list[Any]) -> str:
    """Stored as JSON, the bytes are base64 or already text."""
    if all(isinstance(chunk, bytes) for chunk in chunks):
        return b"".join(chunks).decode(errors="replace")
    try:
        return b"".join(b64decode(chunk, validate=True) for chunk in chunks).decode()
    except ValueError:
        return "".join(chunks)


def _action(action: Data) -> ToolCall:
    parameters = list(as_list(action.get("parameters")))
    for body in as_dict(dig(action, "requestBody", "content")).values():
        parameters += as_list(body.get("properties") if isinstance(body, dict) else body)
    verb = as_text(first(action, "verb", "httpMethod")).upper()
    name = action.get("function") or f"{verb} {action['apiPath']}".strip()
    return ToolCall(name=name, arguments={each["name"]: _typed(each) for each in parameters})


def _typed(parameter: Data) -> Any:
    """Every value is sent as text, beside the name of its type."""
    value = parameter.get("value")
    if not isinstance(value, str) or parameter.get("type", "string") == "string":
        return value
    try:
        return json.loads(value.lower() if parameter["type"] == "boolean" else value)
    except ValueError:
        return value
