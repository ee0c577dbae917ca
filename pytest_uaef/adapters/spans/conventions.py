"""What a span means under the GenAI, OpenInference, OpenLLMetry, ADK and Langfuse conventions."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any, Literal

from pytest_uaef._util.caching import cached_property
from pytest_uaef.adapters.blocks import Entry, Role, result_entry, unwrap_result
from pytest_uaef.adapters.messages import ROLES, find_messages, is_message, opened, read_message
from pytest_uaef.adapters.pauses import PAUSING_ERROR
from pytest_uaef.adapters.spans.attributes import Attributes
from pytest_uaef.adapters.spans.decode import OBSERVATION, Span
from pytest_uaef.adapters.spans.history import History, is_definition, rows_of
from pytest_uaef.adapters.usage import Spend, amount, read_usage
from pytest_uaef.adapters.values import Data, as_dict, as_list, decoded, dig, first
from pytest_uaef.models import as_text

Kind = Literal["model", "tool", "agent", "embedding", "other"]

_KIND_KEYS = (
    *(OBSERVATION + "type", "openinference.span.kind", "gen_ai.operation.name"),
    *("traceloop.span.kind", "llm.request.type"),
)
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("generation", "llm", "chat", "completion", "text_completion"), "model"),
    "generate_content": "model",
    **dict.fromkeys(("tool", "execute_tool"), "tool"),
    **dict.fromkeys(("agent", "invoke_agent"), "agent"),
    **dict.fromkeys(("embedding", "embeddings"), "embedding"),
}
# Any kind of span may have these. The rest hold messages.
_INPUT_VALUES = (OBSERVATION + "input", "input.value", "traceloop.entity.input")
_OUTPUT_VALUES = (OBSERVATION + "output", "output.value", "traceloop.entity.output")
_REQUEST_KEYS = (*_INPUT_VALUES, "gcp.vertex.agent.llm_request", "langfuse.trace.input")
_INPUT_KEYS = ("gen_ai.input.messages", *_REQUEST_KEYS, "gen_ai.prompt")
_OUTPUT_KEYS = (
    *("gen_ai.output.messages", *_OUTPUT_VALUES, "gcp.vertex.agent.llm_response"),
    *("langfuse.trace.output", "gen_ai.completion"),
)
_ARGUMENT_KEYS = (
    *("gen_ai.tool.call.arguments", "gen_ai.tool.arguments", "gen_ai.tool.input"),
    *("tool_arguments", "gcp.vertex.agent.tool_call_args"),
)
_RESULT_KEYS = (
    *("gen_ai.tool.call.result", "gen_ai.tool.output", "tool_response"),
    "gcp.vertex.agent.tool_response",
)
_MODEL_KEYS = (
    *("gen_ai.response.model", "gen_ai.request.model", "llm.model_name"),
    OBSERVATION + "model.name",
)
_SESSION_KEYS = ("session.id", "langfuse.session.id", "gen_ai.conversation.id")
_INPUT_LISTS = ("llm.input_messages.", "gen_ai.prompt.")
_OUTPUT_LISTS = ("llm.output_messages.", "gen_ai.completion.")


class Step:
    """A span with its meaning. Content is parsed only when it is asked for."""

    def __init__(self, span: Span, histories: dict[str, History]) -> None:
        self.span = span
        self.children: list[Step] = []
        self._histories = histories
        self._events: dict[str, list[tuple[Any, Data]]] = {"input": [], "output": []}
        moved: Data = {}
        for name, body in span.events:
            moved = self._read_event(name, body) | moved
        self.attributes = Attributes(moved | span.attributes)

    def _read_event(self, name: str, body: Data) -> Data:
        """Keep an event's messages, and return the span's attributes that it holds."""
        if name == "gen_ai.choice":
            self._events["output"].append(("assistant", body))
        elif name.startswith("gen_ai.") and name.endswith(".message"):
            self._events["input"].append((name.split(".")[1], body))
        elif dig(body, "input", "messages") or dig(body, "output", "messages"):
            return self._read_log_record(body)
        else:  # Newer conventions put the span's attributes on an event.
            return {k: v for k, v in body.items() if k.startswith(("gen_ai.", "exception."))}
        return {}

    def _read_log_record(self, body: Data) -> Data:
        """AgentCore moves a span's content to a log record, and sorts its history by role."""
        moved: Data = {}
        for side in ("input", "output"):
            rows = as_list(dig(body, side, "messages"))
            replies = [row for row in rows if dig(row, "content", "message") is not None]
            for row in replies or rows:
                content = row.get("content")
                if isinstance(content, dict) and first(content, "content", "message") is not None:
                    if replies or side == "input":
                        self._events[side].append((row.get("role"), content))
                elif isinstance(decoded(content), dict) or is_message(_head(decoded(content))):
                    moved.setdefault(f"{side}.value", content)
                else:
                    self._events[side].append((row.get("role"), row))
        return moved

    def _said(self, side: str) -> list[Data]:
        return [_event_message(role, body) for role, body in self._events[side]]

    @cached_property
    def metadata(self) -> Data:
        flat = self.attributes.under(OBSERVATION + "metadata.")
        flat |= self.attributes.under("traceloop.association.properties.")
        nested = self.attributes.data("metadata", OBSERVATION + "metadata")
        return {name: decoded(value) for name, value in (as_dict(nested) | flat).items()}

    @cached_property
    def kind(self) -> Kind:
        attributes = self.attributes
        # OpenInference takes a handoff of the OpenAI Agents SDK for a tool, beside its real call.
        if self.span.name.startswith("handoff to ") and "tool.name" not in attributes:
            return "other"
        for key in _KIND_KEYS:
            if kind := _KINDS.get(str(attributes.get(key)).lower()):
                # A graph's node is called an agent if its name has that word in it.
                return "other" if kind == "agent" and self.is_node else kind
        if "gen_ai.tool.name" in attributes or self.span.name.startswith("execute_tool "):
            return "tool"
        if self.span.name.startswith("invoke_agent") or "pydantic_ai.all_messages" in attributes:
            return "agent"
        unmarked = not any(key in attributes for key in (*_KIND_KEYS, "gen_ai.agent.name"))
        return "model" if unmarked and self.model else "other"

    @property
    def is_node(self) -> bool:
        return "langgraph_node" in self.metadata

    @property
    def model(self) -> str | None:
        return first(self.attributes, *_MODEL_KEYS) or None

    @property
    def session_id(self) -> str | None:
        found = first(self.attributes, *_SESSION_KEYS) or self.metadata.get("thread_id")
        return str(found) if found else None

    @property
    def framework(self) -> str | None:
        if self.is_node:
            return "langgraph"
        if self.attributes.has("pydantic_ai."):
            return "pydantic_ai"
        system = first(self.attributes, "gen_ai.system", "gen_ai.provider.name")
        return {"strands-agents": "strands", "gcp.vertex.agent": "adk"}.get(system)

    @property
    def agent(self) -> str | None:
        name = first(self.attributes, "gen_ai.agent.name", "agent.name", "agent_name")
        if name := name or self.metadata.get("lc_agent_name"):
            return str(name)
        if self.kind == "agent":
            return self.span.name.removeprefix("invoke_agent").strip() or None
        graphs = as_text(self.metadata.get("langgraph_checkpoint_ns")).split("|")[:-1]
        return graphs[-1].partition(":")[0] if graphs else None

    @property
    def error(self) -> str | None:
        """None if the span succeeded, and empty if it failed without a word."""
        attributes = self.attributes
        flagged = "error" in (
            attributes.get("gen_ai.tool.status"),
            attributes.get("tool.status"),
            str(attributes.get(OBSERVATION + "level")).lower(),
        )
        if self.span.error is None and not flagged:
            return None
        said = first(attributes, "exception.message", OBSERVATION + "status_message")
        return as_text(said or self.span.error)

    def _endings(self) -> list[Any]:
        bodies = [body for _, body in self._events["output"]]
        return [*bodies, *as_list(self.attributes.data("gen_ai.output.messages"))]

    @cached_property
    def pauses(self) -> bool:
        """Whether the step stopped to wait for approval. Tracers may record that as an error."""
        attributes = self.attributes
        keys = ("exception.type", "error.type", OBSERVATION + "status_message")
        said = (self.error, *map(attributes.get, keys))
        endings = self._endings() if self.kind == "agent" else []
        return (
            any(PAUSING_ERROR.match(text) for text in said if isinstance(text, str))
            or "pydantic_ai.tool.deferral.name" in attributes
            or bool(dig(decoded(attributes.get("final_result")), "approvals"))
            or any(dig(each, "finish_reason") == "interrupt" for each in endings)
        )

    @cached_property
    def spend(self) -> Spend | None:
        attributes = self.attributes
        spend = (
            read_usage(attributes.data(OBSERVATION + "usage_details"))
            or read_usage(attributes.under("gen_ai.usage."), cache_included=True)
            or read_usage(attributes.under("llm.token_count."), cache_included=True)
            or read_usage(attributes.under("gen_ai.aggregated_usage."), cache_included=True)
        )
        if spend is None and self.kind == "model":
            stated = dig(attributes.data(*_OUTPUT_KEYS), "llm_output", "token_usage")
            spend = next((entry.spend for entry in self.outputs if entry.spend), None)
            spend = spend or read_usage(stated)
        costs = attributes.data(OBSERVATION + "cost_details")
        if isinstance(costs, dict):
            costs = costs.get("total", sum(map(float, costs.values())))
        if cost := amount(costs or first(attributes, "operation.cost", "llm.cost.total")):
            spend = spend or Spend()
            spend.cost = cost
        return spend

    def _sources(self, side: str, keys: tuple[str, ...], lists: tuple[str, ...]) -> Iterator[Any]:
        """What may hold one side's messages, the surest first."""
        attributes = self.attributes
        yield self._said(side)
        # LangChain's own form keeps the reasoning and the names. Other payloads are less sure
        # than the lists that an instrumentation made of them.
        native = self.kind != "model" or '"lc"' in as_text(attributes.get(f"{side}.value"))
        sure = len(keys) if native else 1
        yield from map(attributes.data, filter(attributes.get, keys[:sure]))
        yield from map(attributes.listed, filter(attributes.has, lists))
        yield from map(attributes.data, filter(attributes.get, keys[sure:]))

    def _messages(
        self, side: str, role: Role, keys: tuple[str, ...], lists: tuple[str, ...]
    ) -> list[Entry]:
        # The whole conversation is what a model is given, and what a graph returns.
        whole = (self.kind == "model") == (side == "input")
        find = self._histories[side].find if whole else find_messages
        for source in self._sources(side, keys, lists):
            if source and (found := find(source, role)):
                return found
        return []

    @cached_property
    def inputs(self) -> list[Entry]:
        found = self._messages("input", "user", _INPUT_KEYS, _INPUT_LISTS)
        return [entry for entry in found if entry.role != "tool" or not _is_definition(entry)]

    @cached_property
    def outputs(self) -> list[Entry]:
        found = self._messages("output", "assistant", _OUTPUT_KEYS, _OUTPUT_LISTS)
        if self.error is not None:  # LangChain records an empty reply for a call that failed.
            found = [entry for entry in found if entry.text or entry.calls or entry.reasoning]
        if any(call.id and call.arguments is None for entry in found for call in entry.calls):
            found = deepcopy(found)
            bare = {c.id: c for e in found for c in e.calls if c.id and c.arguments is None}
            # A flattened list leaves out empty arguments. The whole response has them.
            for entry in find_messages(self.attributes.data(*_OUTPUT_VALUES), "assistant"):
                for call in entry.calls:
                    if call.id in bare:
                        bare[call.id].arguments = call.arguments
        # What is left is a structured answer.
        rest = (
            first(self.attributes, *_OUTPUT_VALUES)
            if self.kind == "model" and self.error is None
            else None
        )
        rest = decoded(self.attributes.get("final_result", rest))
        return found or ([Entry("assistant", as_text(rest))] if rest else [])

    @property
    def shows_calls(self) -> bool:
        """Whether the output is the model's whole message. Its text alone would hide any call."""
        listed = any(map(self.attributes.has, _OUTPUT_LISTS))
        return listed or not isinstance(self.attributes.data(*_OUTPUT_KEYS), str)

    @property
    def system_prompt(self) -> str | None:
        request = self.attributes.data(*_REQUEST_KEYS)
        stated = first(self.attributes, "gen_ai.system_instructions", "system_prompt")
        stated = stated or dig(request, "config", "system_instruction")
        stated = stated or first(as_dict(request), "system", "instructions")
        found = [entry for entry in self.inputs if entry.role == "system"]
        found = found or find_messages(stated, "system")
        return found[0].text if found else None

    @property
    def offers(self) -> list[Any]:
        """The tools on offer, as they were recorded, from each place that has some."""
        attributes = self.attributes
        if self.kind == "tool":
            own = {
                "name": self.tool_name,
                "description": first(attributes, "gen_ai.tool.description", "tool.description"),
                "parameters": attributes.get("gen_ai.tool.json_schema"),
            }
            return [own] if own["parameters"] else []
        offers = [first(attributes, "gen_ai.tool.definitions", "gen_ai.agent.tools")]
        if self.kind == "model":
            request = attributes.data(*_REQUEST_KEYS)
            offers += [
                attributes.listed("llm.tools."),
                attributes.listed("llm.request.functions."),
                dig(attributes.data("llm.invocation_parameters"), "tools"),
                dig(request, "tools") or dig(request, "config", "tools"),
                [row["content"] for row in rows_of(request) if is_definition(row)],
            ]
        return [offer for offer in offers if offer]

    @property
    def tool_name(self) -> str:
        name = first(self.attributes, "gen_ai.tool.name", "tool.name", "traceloop.entity.name")
        name = name or dig(self.metadata, "function_call", "name")
        return str(name or self.span.name.removeprefix("execute_tool ") or "tool")

    @property
    def call_id(self) -> str | None:
        found = first(self.attributes, "gen_ai.tool.call.id", "tool.id", "tool_call.id")
        found = found or first(self.metadata, "tool_call_id", "lc_tool_call_id")
        return as_text(found) or (self.tool_message.call_id if self.tool_message else None)

    @cached_property
    def arguments(self) -> Any:
        """What a tool span was given, out of whatever wraps it. None if it does not say."""
        given = first(self.attributes, *_ARGUMENT_KEYS)
        if given is None and self._events["input"]:
            given = self._said("input")[0]["content"]
        if given is None and "gen_ai.input.messages" in self.attributes:
            given = next((call.arguments for e in self.inputs for call in e.calls), None)
        if given is None:
            given = first(self.attributes, *_INPUT_VALUES)
        given = decoded(given)
        if isinstance(given, dict) and "input_str" in given:
            return given.get("inputs") or decoded(given["input_str"])
        if isinstance(given, dict) and given.keys() == {"args", "kwargs"}:
            return [*given["args"], *given["kwargs"].values()] if given["args"] else given["kwargs"]
        return dig(self.metadata, "function_call", "arguments") if given is None else given

    @cached_property
    def tool_message(self) -> Entry | None:
        """The output, if it is a tool message or a LangGraph command that ends in one."""
        output = self.attributes.data("gen_ai.output.messages", *_OUTPUT_VALUES)
        output = as_dict(output).get("output", output)
        if self.kind == "tool":
            output = (as_list(dig(output, "update", "messages") or output) or [None])[-1]
        if not is_message(output) or dig(opened(output), "role") not in (None, "tool", "user"):
            return None
        return next((entry for entry in read_message(output) if entry.role == "tool"), None)

    @property
    def result(self) -> Entry:
        entry = self.tool_message
        if entry is None:
            value = first(self.attributes, *_RESULT_KEYS)
            if value is None and self._events["output"]:
                value = self._said("output")[-1]["content"]
            if value is None:
                value = self.attributes.data(*_OUTPUT_VALUES)
                # LangChain's tracers wrap what a tool returned.
                wrapped = as_dict(value).keys() in ({"output"}, {"output", "kwargs"})
                value = value["output"] if wrapped else value
            entry = result_entry(unwrap_result(decoded(value)), None, None, failed=False)
        if (error := self.error) is not None:
            entry.failed, entry.text = True, error or entry.text
        return entry


def _head(value: Any) -> Any:
    return value[0] if isinstance(value, list) and value else None


def _event_message(role: Any, body: Data) -> Data:
    """A message from an event, whose content may be blocks in JSON text."""
    inner = body.get("message")
    if isinstance(inner, dict):
        return {"role": role, "content": None} | inner
    content = first(body, "message", "content")
    if isinstance(blocks := decoded(content), list) and all(isinstance(b, dict) for b in blocks):
        content = blocks
    kept = {key: body[key] for key in ("id", "tool_calls") if key in body}
    return kept | {"role": role if role in ROLES else "user", "content": content}


def _is_definition(entry: Entry) -> bool:
    return entry.call_id is None and is_definition({"role": entry.role, "content": entry.result})
