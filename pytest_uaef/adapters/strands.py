"""Strands' results and metrics, of one agent or of a Swarm or Graph."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pytest_uaef.adapters.blocks import Entry
from pytest_uaef.adapters.builder import TraceBuilder
from pytest_uaef.adapters.messages import read_message
from pytest_uaef.adapters.usage import Spend, read_usage
from pytest_uaef.adapters.values import Data, as_dict, as_list, dig, error_text, first
from pytest_uaef.models import as_text

GROUP_FAILED = "The Swarm or Graph ended with the status 'failed'."

_GROUP_TYPES = ("multiagent_result", "swarm", "graph")


def is_result(data: Any) -> bool:
    if not isinstance(data, dict):
        return False
    return is_summary(data) or data.get("type") in ("agent_result", *_GROUP_TYPES)


def is_summary(data: Any) -> bool:
    return isinstance(data, dict) and {"accumulated_usage", "traces"} <= data.keys()


def read_result(transcript: TraceBuilder, data: Data) -> None:
    transcript.note(framework="strands")
    if is_summary(data):
        for invocation in _invocations(data):
            _read_invocation(transcript, invocation)
    elif data["type"] == "agent_result":
        _read_visit(transcript, data)
    else:
        _read_group(transcript, data)
    note_pause(transcript, data)


def note_pause(transcript: TraceBuilder, result: Data) -> None:
    if result.get("stop_reason") != "interrupt" and result.get("status") != "interrupted":
        return
    # Calls beside the one that paused have run, but only the metrics show their results yet.
    summaries = [result, *(dig(node, "result") for node in as_dict(result.get("results")).values())]
    for summary in filter(is_summary, (dig(each, "metrics") for each in summaries)):
        for step in _steps(summary["traces"]):
            for entry in read_message(step["message"]) if step.get("message") else []:
                if entry.role == "tool" and transcript.open.find(entry.call_id):
                    transcript.add(entry)
    interrupts = map(as_dict, as_list(result.get("interrupts")))
    transcript.pause(each.get("reason") or each.get("name") for each in interrupts)


@dataclass
class _Invocation:
    steps: list[Data]
    usage: Any


def _invocations(summary: Data) -> list[_Invocation]:
    """An agent's metrics pile up for as long as it lives. This cuts them at each call of it."""
    cycles, calls = summary["traces"], as_list(summary.get("agent_invocations"))
    counts = [len(call["cycles"]) for call in calls]
    if sum(counts) != len(cycles):
        return [_Invocation(list(_steps(cycles)), summary["accumulated_usage"])]
    invocations, start = [], 0
    for call, count in zip(calls, counts, strict=True):
        invocations.append(_Invocation(list(_steps(cycles[start : start + count])), call["usage"]))
        start += count
    return invocations


def _steps(nodes: list[Data]) -> Iterator[Data]:
    for node in nodes:
        yield node
        yield from _steps(as_list(node.get("children")))


def _read_invocation(
    transcript: TraceBuilder, invocation: _Invocation, *, timed: bool = True
) -> None:
    since = len(transcript.timeline)
    for step in invocation.steps:
        for entry in read_message(step["message"]) if step.get("message") else []:
            if entry.role == "tool" and (call := transcript.open.find(entry.call_id)):
                call.execution_time = step.get("duration")
            transcript.add(entry)
            transcript.tells_calls = True
    stated = read_usage(invocation.usage) or Spend()
    ends = [step["end_time"] for step in invocation.steps if step.get("end_time")]
    if ends and timed:
        stated.latency = max(ends) - invocation.steps[0]["start_time"]
    transcript.state_totals(stated, since)


def _read_visit(
    transcript: TraceBuilder, result: Data, later: int = 0, *, timed: bool = True
) -> bool:
    """Read the call that gave `result`, or the one `later` calls before it, if it is on record."""
    since = len(transcript.timeline)
    invocations = _invocations(result["metrics"]) if is_summary(result.get("metrics")) else []
    giving = [
        index
        for index, invocation in enumerate(invocations)
        if any(step.get("message") == result["message"] for step in invocation.steps)
    ]
    index = (giving[-1] if giving else len(invocations) - 1) - later
    if index >= 0:
        _read_invocation(transcript, invocations[index], timed=timed)
    elif not later:
        transcript.extend(last_reply(result["message"]))
    if result.get("structured_output") is not None and not later:
        transcript.conclude(as_text(result["structured_output"]), since)
    return index >= 0


def last_reply(message: Data) -> list[Entry]:
    """A message on its own. Its usage is that of the last model call, not of the run."""
    return read_message(message | {"metadata": None})


def _read_group(transcript: TraceBuilder, group: Data, *, timed: bool = True) -> None:
    results = first(group, "results", "node_results") or {}
    if isinstance(task := group.get("current_task"), str | list):
        transcript.extend(read_message({"role": "user", "content": task}))
    order = _order(group, results)
    remaining = Counter(order)
    for name in order:
        remaining[name] -= 1
        with transcript.within(name):
            transcript.speaks(name)
            _read_node(transcript, as_dict(results.get(name)), remaining[name])
    if len(order) < (group.get("execution_count") or 0):
        transcript.facts["handoffs"] = None
    if group.get("status") == "failed":
        transcript.note(error=GROUP_FAILED)
    if timed and group.get("execution_time"):
        transcript.charge(Spend(latency=group["execution_time"] / 1000))


def _order(group: Data, results: Data) -> list[str]:
    if order := group.get("node_history") or group.get("execution_order"):
        return list(order)
    names = list(results)
    # The results are in order of first visit. Two agents can only have taken turns.
    if len(names) == 2:
        return [names[visit % 2] for visit in range(min(group.get("execution_count") or 2, 1000))]
    if closing := _closing_agent(group, results):
        names.sort(key=lambda name: name == closing)
    return names


def _closing_agent(group: Data, results: Data) -> str | None:
    """The agent that a Swarm came back to for one last reply, if the tokens prove it.

    The Swarm's total counts that agent's first visit twice. If the rest of its tokens are those of
    its last message, its second visit was one model call. A handoff takes two.
    """

    def tokens(holder: Any, *keys: str) -> int:
        return int(dig(holder, *keys, "totalTokens") or 0)

    own = {name: tokens(node, "accumulated_usage") for name, node in results.items()}
    first_visit = tokens(group, "accumulated_usage") - sum(own.values())
    for name, node in results.items():
        last_call = tokens(node, "result", "message", "metadata", "usage")
        if first_visit > 0 and last_call and own[name] == first_visit + last_call:
            return name
    return None


def _read_node(transcript: TraceBuilder, node: Data, later: int) -> None:
    result = node.get("result")
    if dig(result, "type") in _GROUP_TYPES:
        if not later:
            _read_group(transcript, as_dict(result), timed=False)
    elif dig(result, "type") != "agent_result":
        transcript.note(error=error_text(result))
    # The group's own total counts an agent once for each visit.
    elif not _read_visit(transcript, as_dict(result), later, timed=False) and not later:
        transcript.charge(read_usage(node.get("accumulated_usage")))
