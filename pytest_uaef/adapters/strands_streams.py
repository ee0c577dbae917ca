"""Strands' event streams, and Converse's, on which they are built."""

from collections import defaultdict
from typing import Any

from pytest_uaef.adapters.blocks import Entry
from pytest_uaef.adapters.builder import TraceBuilder
from pytest_uaef.adapters.deltas import CONVERSE_EVENTS, CUT_SHORT, join_converse
from pytest_uaef.adapters.messages import is_message, read_message
from pytest_uaef.adapters.strands import GROUP_FAILED, is_result, note_pause, read_result
from pytest_uaef.adapters.values import Data, as_dict, dig, error_text, first

_STREAM_KEYS = CONVERSE_EVENTS | {
    *("init_event_loop", "start_event_loop", "force_stop"),
    *("tool_stream_event", "current_tool_use", "event_loop_cycle_id"),
}


def is_stream(data: Any) -> bool:
    return isinstance(data, list) and any(
        isinstance(event, dict)
        and (
            not _STREAM_KEYS.isdisjoint(as_dict(event.get("event")) or event)
            or str(event.get("type")).startswith("multiagent_node")
            or (event.keys() == {"message"} and is_message(event["message"]))
        )
        for event in data
    )


def read_stream(transcript: TraceBuilder, stream: list[Any]) -> None:
    """Each reply comes up to three times. Whole messages say most, then Converse events."""
    events = [event for event in stream if isinstance(event, dict)]
    raw = [each for event in events if (each := _converse_event(event))]
    if not all(event is each for event, each in zip(events, raw, strict=False)) or not raw:
        transcript.note(framework="strands")
    drafts = join_converse(raw)
    if any(event.get("type") == "multiagent_node_stream" for event in events):
        _read_nodes(transcript, events)
    elif any(is_message(event.get("message")) for event in events):
        _read_whole_messages(transcript, events)
    elif drafts:
        transcript.extend(entry for draft in drafts for entry in read_message(draft.message()))
        transcript.tells_calls = True
    elif results := [event["result"] for event in events if is_result(event.get("result"))]:
        read_result(transcript, results[-1])
    elif texts := [event["data"] for event in events if isinstance(event.get("data"), str)]:
        transcript.add(Entry("assistant", "".join(texts)))
    if not transcript.nested:
        _read_ending(transcript, events, cut_short=bool(drafts and not drafts[-1].finished))


def _read_ending(transcript: TraceBuilder, events: list[Data], *, cut_short: bool) -> None:
    for event in events:
        transcript.note(error=error_text(first(event, "force_stop_reason", "error") or None))
    if cut_short:
        transcript.note(error=CUT_SHORT)
    if events and is_result(result := events[-1].get("result")):
        transcript.resume()
        note_pause(transcript, as_dict(result))
    elif events and (paused := dig(events[-1], "tool_interrupt_event", "interrupts")):
        note_pause(transcript, {"stop_reason": "interrupt", "interrupts": paused})


def _converse_event(event: Data) -> Data | None:
    inner = event.get("event", event)
    if "node_id" in event or not isinstance(inner, dict):
        return None
    return inner if "metadata" in inner or not CONVERSE_EVENTS.isdisjoint(inner) else None


def _read_nodes(transcript: TraceBuilder, events: list[Data]) -> None:
    """Nodes that run at once mix their events, so each visit is gathered first."""
    visits: list[tuple[str, list[Any]]] = []
    running: dict[str, list[Any]] = {}
    for event in events:
        kind, name = event.get("type"), event.get("node_id")
        if name and (kind == "multiagent_node_start" or name not in running):
            running[name] = []
            visits.append((name, running[name]))
        if name and kind == "multiagent_node_stream":
            running[name].append(event["event"])
    for name, inner in visits:
        with transcript.within(name, briefed=True):
            read_stream(transcript, inner)
    if dig(events[-1], "result", "status") == "failed":
        transcript.note(error=GROUP_FAILED)


def _read_whole_messages(transcript: TraceBuilder, events: list[Data]) -> None:
    transcript.tells_calls = True
    usage = None
    inside_tools: dict[str, list[Any]] = defaultdict(list)
    cancelled = set()
    for event in events:
        cancelled.add(dig(event, "tool_cancel_event", "tool_use", "toolUseId"))
        if dig(event, "result", "stop_reason") == "interrupt" and not transcript.nested:
            _read_sub_agents(transcript, inside_tools)
            transcript.pause()
        usage = dig(event, "event", "metadata", "usage") or usage
        if streamed := event.get("tool_stream_event"):
            inside_tools[dig(streamed, "tool_use", "toolUseId")].append(streamed.get("data"))
        elif is_message(message := event.get("message")):
            _read_sub_agents(transcript, inside_tools)
            # Older versions keep the usage out of the message.
            for entry in read_message({"usage": usage} | as_dict(message)):
                call = transcript.open.find(entry.call_id) if entry.role == "tool" else None
                if call is None and entry.role == "tool" and entry.call_id in transcript.call_ids:
                    continue  # Its result was read at the pause.
                entry.declined = bool(call and transcript.waits(call) and call.id in cancelled)
                transcript.add(entry)
            usage = None
    _read_sub_agents(transcript, inside_tools)


def _read_sub_agents(transcript: TraceBuilder, inside_tools: dict[str, list[Any]]) -> None:
    for call_id, inner in inside_tools.items():
        if is_stream(inner) and (call := transcript.open.find(call_id)):
            with transcript.within(call.name, call):
                read_stream(transcript, inner)
    inside_tools.clear()
