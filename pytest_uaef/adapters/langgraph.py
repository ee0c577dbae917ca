"""LangGraph and LangChain streams: values, updates, messages and events, with subgraphs."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from pytest_uaef.adapters.blocks import Entry, result_entry
from pytest_uaef.adapters.builder import TraceBuilder
from pytest_uaef.adapters.deltas import Draft, add_langchain_chunk
from pytest_uaef.adapters.messages import framework_of, is_message, opened, read_messages
from pytest_uaef.adapters.pauses import PAUSING_ERROR, interrupt_values
from pytest_uaef.adapters.values import Data, as_dict, as_list, dig, error_text
from pytest_uaef.errors import TraceError
from pytest_uaef.models import ToolCall, as_text

MODES = ("values", "updates", "messages", "custom", "debug", "tasks", "checkpoints")

Namespace = tuple[str, ...]


def _parts(chunk: Any) -> tuple[Namespace, str | None, Any]:
    """A chunk's namespace, mode and payload, whichever of them it states."""
    if isinstance(chunk, dict) and {"type", "ns", "data"} <= chunk.keys():
        return tuple(chunk["ns"]), chunk["type"], chunk["data"]
    namespace: Namespace = ()
    if isinstance(chunk, list) and len(chunk) in (2, 3) and _is_namespace(chunk[0]):
        namespace, chunk = tuple(chunk[0]), chunk[1:] if len(chunk) == 3 else chunk[1]
    if isinstance(chunk, list) and len(chunk) == 2 and chunk[0] in MODES:
        return namespace, chunk[0], chunk[1]
    return namespace, _mode_of(chunk), chunk


def _is_namespace(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(part, str) for part in value)


def _mode_of(payload: Any) -> str | None:
    if isinstance(payload, list):
        paired = len(payload) == 2 and is_message(payload[0]) and not is_message(payload[1])
        return "messages" if paired and isinstance(payload[1], dict) else None
    if not isinstance(payload, dict):
        return None
    if str(payload.get("event")).startswith("on_") and "data" in payload:
        return "events"
    if _is_chunk(opened(payload)):
        return "token"
    if "messages" in payload:
        return "values"
    updates = (update for value in payload.values() for update in as_list(value))
    return "updates" if any(dig(update, "messages") for update in updates) else None


def _is_chunk(message: Any) -> bool:
    return bool(dig(message, "type") == "AIMessageChunk")


def is_stream(data: Any) -> bool:
    return is_one_chunk(data) or (isinstance(data, list) and any(map(_is_stream_chunk, data)))


def is_one_chunk(data: Any) -> bool:
    """A stream of one chunk, saved as JSON Lines, cannot be told from the chunk itself."""
    _, mode, payload = _parts(data)
    if payload is not data:
        return mode is not None
    return mode == "updates" or (mode == "messages" and "langgraph_node" in data[1])


def _is_stream_chunk(chunk: Any) -> bool:
    _, mode, payload = _parts(chunk)
    if mode == "values" and payload is chunk:
        return framework_of(as_list(chunk["messages"])) == "langchain"
    return mode is not None


@dataclass(slots=True, eq=False)
class _Slot:
    entry: Entry
    namespace: Namespace
    node: str | None = None
    draft: Draft | None = None


def _likeness(entry: Entry) -> tuple[Any, ...]:
    return entry.role, entry.text, entry.call_id, tuple(call.id for call in entry.calls)


class _History:
    """The messages of a run, each once, although a stream repeats them at every level."""

    def __init__(self) -> None:
        self.slots: list[_Slot] = []
        self._by_id: dict[str, _Slot] = {}
        self._alike: dict[tuple[Any, ...], list[_Slot]] = defaultdict(list)
        self._streaming: dict[Any, _Slot] = {}

    def merge(
        self, rows: Any, namespace: Namespace, node: str | None = None, *, new: bool = False
    ) -> None:
        """Take in a list of messages. `new` says that it repeats nothing."""
        entries = read_messages(_rows(rows))
        # Only a whole history holds the user's words. There, a message with no id is a repeat.
        whole = not new and len(entries) > 1 and any(entry.role == "user" for entry in entries)
        whole = whole or (not new and node is None)
        claimed: set[_Slot] = set()
        waiting: list[_Slot] = []
        for entry in entries:
            slot = self._known(entry, claimed, whole=whole)
            if slot is None:
                waiting.append(slot := _Slot(entry, namespace, node))
                self._alike[_likeness(entry)].append(slot)
            else:
                self._refresh(slot, entry, namespace)
                if waiting and slot not in claimed:
                    position = self.slots.index(slot)
                    self.slots[position:position], waiting = waiting, []
            claimed.add(slot)
            if entry.id:
                self._by_id[entry.id] = slot
        self.slots += waiting

    def _known(self, entry: Entry, claimed: set[_Slot], *, whole: bool) -> _Slot | None:
        if entry.id in self._by_id:
            return self._by_id[entry.id]
        alike = self._alike.get(_likeness(entry), [])
        if entry.role == "tool" and entry.id and not whole:
            # A tool's own event comes before the state gives its message an id.
            return alike[-1] if alike and not alike[-1].entry.id else None
        free = (s for s in alike if s not in claimed and not (s.entry.id and entry.id))
        return next(free, None) if whole else None

    @staticmethod
    def _refresh(slot: _Slot, entry: Entry, namespace: Namespace) -> None:
        # A later copy may have gained the agent's name, or lost the usage.
        entry.agent, entry.spend = entry.agent or slot.entry.agent, entry.spend or slot.entry.spend
        slot.entry, slot.draft = entry, None
        slot.namespace = min(slot.namespace, namespace, key=len)

    def add_token(self, chunk: Data, namespace: Namespace, about: Data) -> None:
        key = chunk.get("id") or about.get("langgraph_checkpoint_ns")
        if (slot := self._streaming.get(key)) is None:
            slot = _Slot(Entry("assistant"), namespace, about.get("langgraph_node"), Draft())
            self._streaming[key] = slot
            self.slots.append(slot)
            if chunk.get("id"):
                self._by_id[chunk["id"]] = slot
        slot.entry.agent = slot.entry.agent or about.get("lc_agent_name")
        if slot.draft is not None:
            add_langchain_chunk(slot.draft, chunk)

    def finished(self) -> list[_Slot]:
        slots = []
        for slot in self.slots:
            if slot.draft is not None:
                [entry] = read_messages([slot.draft.message()])
                if not (entry.text or entry.calls or entry.reasoning or entry.spend):
                    continue
                self._refresh(slot, entry, slot.namespace)
            slots.append(slot)
        return slots


def _rows(messages: Any) -> list[Any]:
    """A node may give one message, a bare text, or a list that overwrites the state's."""
    if isinstance(messages, dict) and "value" in messages:
        messages = messages["value"]
    rows = [messages] if is_message(messages) else as_list(messages)
    return [["user", row] if isinstance(row, str) else row for row in rows]


class _Reader:
    def __init__(self, transcript: TraceBuilder) -> None:
        self.transcript = transcript
        self.history = _History()
        self.answer: str | None = None
        self._failures: dict[str, Entry] = {}
        # What the graph asked when it paused, and how many messages it had by then.
        self._asked: list[Any] = []
        self._paused_at: int | None = None
        # What the mode "messages" says of each message's source. None once more has been shown.
        self._sources: list[Data] | None = []

    def read(self, chunk: Any) -> None:
        namespace, mode, payload = _parts(chunk)
        if mode in ("values", "updates", "events", "token") or namespace:
            self._sources = None
        if mode == "values":
            self._state(payload, namespace)
        elif mode == "updates":
            self._updates(payload, namespace)
        elif mode == "messages":
            self._message(payload[0], payload[1])
            if self._sources is not None:
                self._sources.append(payload[1])
        elif mode == "token":
            self._message(payload, {})
        elif mode == "events":
            self._event(payload)
        elif dig(payload, "error") and mode is None:
            self.transcript.note(error=error_text(payload["error"]))
        interrupts = dig(chunk, "interrupts") if payload is not chunk else None
        if interrupts or (interrupts := dig(payload, "__interrupt__")) is not None:
            self._pause(interrupt_values(interrupts))

    def _pause(self, asked: list[Any]) -> None:
        earlier = self._asked if self._paused_at == len(self.history.slots) else []
        self._asked, self._paused_at = earlier + asked, len(self.history.slots)

    def _state(self, state: Any, namespace: Namespace) -> None:
        rows = _rows(dig(state, "messages"))
        self.history.merge(rows, namespace)
        if rows and not namespace:
            last = read_messages(rows[-1:])
            replied = last and last[-1].role == "assistant" and not last[-1].calls
            self.answer = last[-1].text if replied else None

    def _updates(self, updates: Any, namespace: Namespace) -> None:
        for node, update in as_dict(updates).items():
            for each in as_list(update):
                if rows := dig(each, "messages"):
                    self.history.merge(rows, namespace, node)
                    self.answer = None

    def _message(self, message: Any, about: Data) -> None:
        self._read_about(about)
        message, namespace = opened(message), _namespace(about)
        if _is_chunk(message):
            self.history.add_token(message, namespace, about)
        else:
            named = {"name": message.get("name") or about.get("lc_agent_name")}
            message = message | named if message.get("type") == "ai" else message
            self.history.merge([message], namespace, about.get("langgraph_node", ""))
        self.answer = None

    def _read_about(self, about: Data) -> None:
        self.transcript.note(model=about.get("ls_model_name"))
        if not _namespace(about):
            self.transcript.join_session(about.get("thread_id"))

    def _event(self, event: Data) -> None:
        kind, data, about = event["event"], as_dict(event["data"]), as_dict(event.get("metadata"))
        outermost = not event.get("parent_ids") and "langgraph_node" not in about
        if kind == "on_chat_model_start":
            prompt = read_messages(as_list(as_list(dig(data, "input", "messages"))[:1] or [[]])[0])
            self.transcript.instruct(next((e.text for e in prompt if e.role == "system"), None))
        elif kind == "on_chat_model_end" and is_message(data.get("output")):
            self._message(opened(data["output"]) | {"type": "ai"}, about)
        elif kind == "on_tool_end" and is_message(data.get("output")):
            self._message(data["output"], about)
        elif kind == "on_tool_error" and PAUSING_ERROR.match(as_text(data.get("error"))):
            self._pause([])
        elif kind == "on_tool_error" and data.get("tool_call_id"):
            call_id = data["tool_call_id"]
            self._failures[call_id] = result_entry(
                as_text(data.get("error")), call_id, event.get("name"), failed=True
            )
        elif outermost:
            self._outermost_event(kind, data)

    def _outermost_event(self, kind: str, data: Data) -> None:
        if kind == "on_chain_start":
            self.history.merge(dig(data, "input", "messages"), (), new=True)
        elif kind == "on_chain_stream":
            self.read(data.get("chunk"))
        elif kind == "on_chain_end":
            self._state(data.get("output"), ())

    def finish(self, agent_nodes: list[str] | None) -> None:
        transcript = self.transcript
        slots = [s for s in self.history.finished() if s.entry.id not in transcript.message_ids]
        if agent_nodes == []:
            speaking = {slot.node for slot in slots if slot.entry.role == "assistant"}
            agent_nodes = [node for node in speaking if node] if len(speaking) > 1 else None
        asked = any(slot.entry.role == "user" and not slot.namespace for slot in slots)
        waiting: dict[Namespace, list[ToolCall]] = {}
        callers: dict[Namespace, ToolCall | None] = {}
        for slot in slots:
            entry, namespace = slot.entry, slot.namespace
            if entry.role == "user" and namespace and asked:
                continue  # A subgraph's own prompt.
            if callers.get(namespace) is None:
                callers[namespace] = self._caller(namespace, entry.agent, waiting)
            agent = slot.node if agent_nodes and slot.node in agent_nodes else None
            with transcript.within(agent, callers[namespace]):
                transcript.add(entry)
            if entry.role == "assistant":
                waiting[namespace] = entry.calls
        for call_id, failure in self._failures.items():
            if call := transcript.open.find(call_id):
                transcript.settle(call, failure)
        # A call beside the one that paused may still give its result.
        later = self.history.slots[self._paused_at :]
        went_on = any(slot.entry.role != "tool" for slot in later) or (
            later and not transcript.open
        )
        if self._paused_at is not None and not went_on:
            transcript.pause(self._asked)
        transcript.message_ids.update(slot.entry.id for slot in slots if slot.entry.id)
        replied = any(slot.entry.role == "assistant" for slot in slots)
        transcript.tells_calls |= replied and self._saw_the_models()
        transcript.answer = self.answer or transcript.answer

    def _saw_the_models(self) -> bool:
        """Without `subgraphs=True`, the mode "messages" has only what a subgraph returns.

        One that ends in a handoff returns nothing, and leaves a gap in the numbers of the steps.
        """
        sources = [about for about in self._sources or () if "langgraph_step" in about]
        if not sources or any("ls_model_type" in about for about in sources):
            return True
        steps = {about["langgraph_step"] for about in sources}
        if max(steps) > len(steps) and any("lc_agent_name" in about for about in sources):
            raise TraceError(
                "The stream lacks some steps of a graph of agents, so calls may be missing. "
                "Stream with subgraphs=True, or pass the graph's state."
            )
        return False

    def _caller(
        self, namespace: Namespace, agent: str | None, waiting: dict[Namespace, list[ToolCall]]
    ) -> ToolCall | None:
        """A subgraph that runs while a graph around it waits for a tool runs inside that tool."""
        for depth in reversed(range(len(namespace))):
            calls = waiting.get(namespace[:depth], [])
            if calls := [call for call in calls if call in self.transcript.open]:
                return next((call for call in calls if agent and agent in call.name), calls[0])
        return None


def _namespace(about: Data) -> Namespace:
    return tuple(as_text(about.get("langgraph_checkpoint_ns")).split("|")[:-1])


def read_stream(transcript: TraceBuilder, data: Any, agent_nodes: list[str] | None = None) -> None:
    """Read a stream. `agent_nodes` are nodes to take for agents; [] means all that speak."""
    transcript.note(framework="langgraph")
    reader = _Reader(transcript)
    for chunk in [data] if is_one_chunk(data) else data:
        reader.read(chunk)
    reader.finish(agent_nodes)
