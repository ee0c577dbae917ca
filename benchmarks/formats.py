"""The benchmark's cases in the other formats of traces that we read."""

import json
from datetime import UTC, datetime
from itertools import groupby
from typing import NamedTuple

from benchmarks.contenders.job import MODEL

EPOCH = 1_800_000_000
ROLES = {"call": "assistant", "result": "tool"}


def steps(messages):
    """As (kind, text, call). The kind is "system", "user", "assistant", "call" or "result"."""
    call = None
    for message in messages:
        if message["role"] == "tool":
            yield "result", message["content"], call
        elif message["content"]:
            yield message["role"], message["content"], None
        for each in message.get("tool_calls") or ():
            name, text = each["function"]["name"], each["function"]["arguments"]
            call = {"id": each["id"], "name": name, "args": json.loads(text)}
            yield "call", text, call


def with_blocks(messages, block):
    roles = ROLES | {"result": "user"}
    (_, system, _), *rest = steps(messages)
    sides = groupby(rest, lambda step: roles.get(step[0], step[0]))
    history = [{"role": role, "content": [block(*step) for step in side]} for role, side in sides]
    return {"system": system, "messages": history}


def anthropic(messages):
    def block(kind, text, call):
        if kind == "call":
            return {
                "type": "tool_use",
                "id": call["id"],
                "name": call["name"],
                "input": call["args"],
            }
        if kind == "result":
            return {"type": "tool_result", "tool_use_id": call["id"], "content": text}
        return {"type": "text", "text": text}

    return with_blocks(messages, block)


def converse_block(kind, text, call):
    if kind == "call":
        return {"toolUse": {"toolUseId": call["id"], "name": call["name"], "input": call["args"]}}
    if kind == "result":
        return {"toolResult": {"toolUseId": call["id"], "content": [{"text": text}]}}
    return {"text": text}


def converse(messages):
    return with_blocks(messages, converse_block)


def langchain_message(kind, text, call):
    if kind == "call":
        return {"type": "ai", "content": "", "tool_calls": [call]}
    if kind == "result":
        return {"type": "tool", "content": text, "tool_call_id": call["id"]}
    return {"type": {"user": "human", "assistant": "ai"}.get(kind, kind), "content": text}


def langgraph(messages):
    return {"messages": [langchain_message(*step) for step in steps(messages)]}


def openai_agents(messages):
    def item(kind, text, call):
        if kind == "call":
            function = {"name": call["name"], "arguments": text}
            return {"type": "function_call", "call_id": call["id"], **function}
        if kind == "result":
            return {"type": "function_call_output", "call_id": call["id"], "output": text}
        return {"role": kind, "content": text}

    return [item(*step) for step in steps(messages)]


def pydantic_ai(messages):
    names = {"assistant": "text", "call": "tool-call", "result": "tool-return"}

    def message(kind, text, call):
        part = {"part_kind": names.get(kind, f"{kind}-prompt")}
        part |= {"args" if kind == "call" else "content": text}
        part |= {"tool_name": call["name"], "tool_call_id": call["id"]} if call else {}
        return {"kind": "response" if kind in ("assistant", "call") else "request", "parts": [part]}

    return [message(*step) for step in steps(messages)]


def bedrock(messages):
    """The events of a Bedrock agent, whose parameters are all text."""

    def events(kind, text, call):
        if kind == "user":
            prompt = json.dumps({"messages": [{"role": "user", "content": text}]})
            step = {"modelInvocationInput": {"text": prompt}}
        elif kind == "call":
            types = {dict: "object", list: "array", int: "integer"}
            parameters = [
                {"name": name, "type": types[type(value)], "value": json.dumps(value)}
                if type(value) in types
                else {"name": name, "type": "string", "value": value}
                for name, value in call["args"].items()
            ]
            action = {"function": call["name"], "parameters": parameters}
            step = {"invocationInput": {"actionGroupInvocationInput": action}}
        elif kind == "result":
            step = {"observation": {"actionGroupInvocationOutput": {"text": text}}}
        else:
            step = {"observation": {"finalResponse": {"text": text}}}
        yield {"trace": {"trace": {"orchestrationTrace": step}}}
        if kind == "assistant":
            yield {"chunk": {"bytes": text}}

    return [event for step in steps(messages[1:]) for event in events(*step)]


class Span(NamedTuple):
    """`kind` is "turn", "node", "model" or "tool". It made the steps from `since` to `at`."""

    kind: str
    trace: str
    id: str
    parent: str | None
    since: int
    at: int

    def tokens(self, *names):
        """A model call's input and output tokens, under these two names."""
        return dict(zip(names, (1500 + 100 * self.at, 60), strict=True))


def spans_of(told, nodes=False):
    """A trace for each turn, children first. With `nodes`, a graph's node wraps each step."""
    asked = [at for at, (kind, _, _) in enumerate(told) if kind == "user"]
    for question, end in zip(asked, [*asked[1:], len(told)], strict=True):
        trace, turn = f"{question:032x}", f"a{question:015x}"
        for at in range(question + 1, end):
            kind, node = "tool" if told[at][0] == "result" else "model", f"b{at:015x}"
            yield Span(kind, trace, f"c{at:015x}", node if nodes else turn, at, at)
            if nodes:
                yield Span("node", trace, node, turn, at, at)
        yield Span("turn", trace, turn, None, question + 1, end - 1)


def otel_span(span, name, attributes):
    return {
        "traceId": span.trace,
        "spanId": span.id,
        "parentSpanId": span.parent,
        "name": name,
        "startTimeUnixNano": str((EPOCH + span.since) * 10**9),
        "endTimeUnixNano": str((EPOCH + span.at + 1) * 10**9),
        "attributes": attributes,
    }


def otlp(records):
    def typed(attributes):
        return [
            {"key": key, "value": {"intValue" if type(value) is int else "stringValue": str(value)}}
            for key, value in attributes.items()
        ]

    spans = [record | {"attributes": typed(record["attributes"])} for record in records]
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def genai_span(span, call, content):
    """What the GenAI conventions say of any span, and `content` under their prefix."""
    usage = span.tokens("usage.input_tokens", "usage.output_tokens")
    operation, own = {
        "turn": ("invoke_agent", {"agent.name": "helper"}),
        "model": ("chat", {"request.model": MODEL, **usage}),
        "tool": ("execute_tool", call and {"tool.name": call["name"], "tool.call.id": call["id"]}),
    }[span.kind]
    named = {"operation.name": operation, "conversation.id": "chat"} | own | content
    return otel_span(span, operation, {f"gen_ai.{key}": value for key, value in named.items()})


def genai(messages):
    """GenAI spans as OTLP JSON. As in life, each model call repeats the history before it."""

    def message(kind, text, call):
        part = {"type": "text", "content": text}
        if kind == "call":
            part = {"type": "tool_call", "id": call["id"], "name": call["name"], "arguments": text}
        if kind == "result":
            part = {"type": "tool_call_response", "id": call["id"], "response": text}
        return {"role": ROLES.get(kind, kind), "parts": [part]}

    def record(span):
        (_, text, call), content = told[span.at], {}
        if span.kind == "tool":
            content = {"tool.call.arguments": json.dumps(call["args"]), "tool.call.result": text}
        if span.kind == "model":
            content["input.messages"] = json.dumps(history[: span.at])
            content["output.messages"] = json.dumps([history[span.at]])
        return genai_span(span, call, content)

    told = list(steps(messages))
    history = [message(*step) for step in told]
    return otlp(map(record, spans_of(told)))


def agentcore(messages):
    """Strands' spans, each with its content in a log record. A history there has no results."""

    def records(span):
        _, text, call = told[span.at]
        if span.kind == "model":
            shown = zip(told[1 : span.at], history[1:], strict=False)
            heard = [row for (kind, _, _), row in shown if kind != "result"]
            reply = history[span.at]["content"]["content"]
        elif span.kind == "tool":
            heard = [{"role": "tool", "content": {"content": json.dumps(call["args"])}}]
            reply = json.dumps([{"text": text}])
        else:
            heard, reply = [history[span.since - 1]], text
        said = [{"role": "assistant", "content": {"message": reply}}]
        body = {"input": {"messages": heard}, "output": {"messages": said}}
        yield (record := genai_span(span, call, {"system": "strands-agents"}))
        ids = {key: record[key] for key in ("traceId", "spanId")}
        yield ids | {"timeUnixNano": record["endTimeUnixNano"], "body": body}

    told = list(steps(messages))
    blocks = [(step[0], json.dumps([converse_block(*step)])) for step in told]
    history = [{"role": ROLES.get(kind, kind), "content": {"content": b}} for kind, b in blocks]
    return [record for span in spans_of(told) for record in records(span)]


def graph_runs(told):
    """LangGraph as a tracer sees it: (span, name, input, output, metadata). Nodes get the state."""
    history = [langchain_message(*step) for step in told]
    for span in spans_of(told, nodes=True):
        at, (kind, _, call) = span.at, told[span.at]
        node = "tools" if kind == "result" else "chatbot"
        about = {"thread_id": "chat", "ls_integration": "langgraph"}
        inside = about | {"langgraph_node": node, "langgraph_checkpoint_ns": f"{node}:{at}"}
        if span.kind == "model":
            yield span, "ChatOpenAI", history[:at], history[at], inside
        elif span.kind == "tool":
            yield span, call["name"], call["args"], history[at], inside
        elif span.kind == "node":
            yield span, node, {"messages": history[1:at]}, {"messages": [history[at]]}, inside
        else:
            question = {"messages": [history[span.since - 1]]}
            yield span, "LangGraph", question, {"messages": history[1 : at + 1]}, about


def langfuse(messages):
    """A page of observations from the API."""

    def observation(span, name, given, made, metadata):
        start, end = (datetime.fromtimestamp(EPOCH + at, UTC) for at in (span.since, span.at + 1))
        model = {"model": MODEL, "usageDetails": span.tokens("input", "output")}
        return {
            "id": span.id,
            "traceId": span.trace,
            "parentObservationId": span.parent,
            "type": {"model": "GENERATION", "tool": "TOOL"}.get(span.kind, "CHAIN"),
            "name": name,
            "startTime": start.isoformat(),
            "endTime": end.isoformat(),
            "input": json.dumps(given),
            "output": json.dumps(made),
            "metadata": metadata,
        } | (model if span.kind == "model" else {})

    return {"data": [observation(*run) for run in graph_runs(list(steps(messages)))], "meta": {}}


def openinference(messages):
    """As OTLP JSON. A model's messages are there twice: in LangChain's form, and flattened."""

    def serialised(message):
        return {"lc": 1, "type": "constructor", "id": [message["type"]], "kwargs": message}

    def flattened(side, shown):
        for number, (kind, text, call) in enumerate(shown):
            fields = {"content": text} | ({"tool_call_id": call["id"]} if call else {})
            if kind == "call":
                parts = {
                    "id": call["id"],
                    "function.name": call["name"],
                    "function.arguments": text,
                }
                fields = {f"tool_calls.0.tool_call.{key}": value for key, value in parts.items()}
            for key, value in ({"role": ROLES.get(kind, kind)} | fields).items():
                yield f"llm.{side}_messages.{number}.message.{key}", value

    def record(span, name, given, made, metadata):
        kind = {"model": "LLM", "tool": "TOOL"}.get(span.kind, "CHAIN")
        own = {"tool.name": name} if kind == "TOOL" else {}
        if kind == "LLM":
            given = {"messages": [list(map(serialised, given))]}
            made = {"generations": [[{"message": serialised(made)}]]}
            own = dict(
                [*flattened("input", told[: span.at]), *flattened("output", [told[span.at]])]
            )
            own["llm.model_name"] = MODEL
            own |= span.tokens("llm.token_count.prompt", "llm.token_count.completion")
        values = {"input.value": given, "output.value": made, "metadata": metadata}
        own |= {key: json.dumps(value) for key, value in values.items()}
        return otel_span(span, name, own | {"openinference.span.kind": kind})

    told = list(steps(messages))
    return otlp(record(*run) for run in graph_runs(told))


TRACES = {
    "OpenAI messages": list,
    "Anthropic messages": anthropic,
    "Converse or Strands messages": converse,
    "LangGraph state": langgraph,
    "OpenAI Agents items": openai_agents,
    "Pydantic AI messages": pydantic_ai,
    "Bedrock Agents events": bedrock,
    "OpenTelemetry spans": genai,
    "AgentCore spans with log records": agentcore,
    "Langfuse observations": langfuse,
    "OpenInference spans": openinference,
}
