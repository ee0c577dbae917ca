"""Noticing that a LangGraph graph has paused, and resuming it."""

from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

from pytest_uaef.adapters.values import as_list, dig
from pytest_uaef.agents.approvals import Decision
from pytest_uaef.errors import ConfigError

__tracebackhide__ = True

INTERRUPTS = "__interrupt__"


class GraphPauses:
    """`call(name, ...)` runs a method of the graph with the conversation's config."""

    def __init__(self, graph: Any, call: Callable[..., Any]) -> None:
        self._graph, self._call = graph, call
        self.output: dict[str, Any] | None = None

    def noted(self, output: dict[str, Any]) -> dict[str, Any]:
        """The output. One that stopped at a breakpoint gets the key that LangGraph leaves out."""
        if INTERRUPTS not in output and self._at_breakpoint(output):
            output = output | {INTERRUPTS: []}
        self.output = output if INTERRUPTS in output else None
        if self.output and self._graph.checkpointer and isinstance(output.get("messages"), list):
            return output | {"messages": self._with_inner_messages(output["messages"])}
        return output

    def _with_inner_messages(self, messages: list[Any]) -> list[Any]:
        """A subgraph's messages reach the graph's state only when it ends."""
        found = {getattr(each, "id", None) or id(each): each for each in messages}
        for state in self._states()[1:]:
            for each in as_list(dig(state.values, "messages")):
                if getattr(each, "type", None) in ("ai", "tool") and each.id:
                    found.setdefault(each.id, each)
        return list(found.values())

    def _states(self) -> list[Any]:
        return list(_with_subgraphs(self._call("get_state", subgraphs=True)))

    def _at_breakpoint(self, output: dict[str, Any]) -> bool:
        graphs = [self._graph, *(graph for _, graph in self._graph.get_subgraphs(recurse=True))]
        kinds = ("interrupt_before_nodes", "interrupt_after_nodes")
        if not any(getattr(graph, kind, None) for graph in graphs for kind in kinds):
            return False
        if self._graph.checkpointer:
            return bool(self._call("get_state").next)
        return bool(_open_calls(output))

    def resume(self, decision: Decision, as_input: Callable[[], Any]) -> Any:
        """`as_input` makes a new input of the turn."""
        output = self.output or {}
        if not self._graph.checkpointer:
            raise ConfigError(
                "The graph has paused, and cannot be resumed without a checkpointer. "
                "Compile it with checkpointer=InMemorySaver()."
            )
        states = self._states()
        interrupts = output[INTERRUPTS]
        if not interrupts:
            # A breakpoint in a graph that waits for no tool is a place to wait for the next input.
            if not (decision.approves or any(_open_calls(state.values) for state in states)):
                return self._call("invoke", as_input())
            sent, asked = None, [None]
        else:
            values = {each.id: _value(decision, each) for each in interrupts}
            sent = import_module("langgraph.types").Command(resume=values)
            asked = [each.value for each in interrupts if not _is_review(each.value)]
        paused = [
            {"messages": s.values["messages"], INTERRUPTS: []} for s in states if _has_calls(s)
        ]
        with decision.enforced(self._graph, paused, asked):
            return self._call("invoke", sent)


def _with_subgraphs(state: Any) -> Iterator[Any]:
    yield state
    for task in state.tasks:
        if hasattr(task.state, "tasks"):
            yield from _with_subgraphs(task.state)


def _has_calls(state: Any) -> bool:
    return bool(_open_calls(state.values))


def _open_calls(values: Any) -> set[str]:
    """The ids of the last reply's calls that have no result."""
    answered: set[str] = set()
    for message in reversed(as_list(dig(values, "messages"))):
        if getattr(message, "type", None) != "tool":
            return {call["id"] for call in getattr(message, "tool_calls", ())} - answered
        answered.add(message.tool_call_id)
    return set()


def _is_review(asked: Any) -> bool:
    """Whether LangChain's human-in-the-loop middleware asks."""
    return isinstance(asked, dict) and (
        asked.get("type") == "tool_approval" or {"action_requests", "review_configs"} <= set(asked)
    )


def _value(decision: Decision, interrupt: Any) -> Any:
    asked, schema = interrupt.value, getattr(interrupt, "response_schema", None)
    if decision.is_given:
        return decision.given
    if not _is_review(asked):
        wants_bool = schema is bool or (
            isinstance(schema, dict) and schema.get("type") == "boolean"
        )
        return decision.approves if wants_bool else decision.value_for(asked)
    if "action_requests" not in asked:
        return _verdict(decision, ["approve", "reject"])
    configs = asked["review_configs"]
    return {"decisions": [_verdict(decision, each["allowed_decisions"]) for each in configs]}


def _verdict(decision: Decision, allowed: list[str]) -> dict[str, Any]:
    said = decision.said if isinstance(decision.said, str) else "no"
    kind = "approve" if decision.approves else "reject"
    if allowed == ["respond"]:  # The user is the tool.
        return {"type": "respond", "message": said}
    if kind not in allowed:
        raise ConfigError(
            f"The answer to the paused graph means {kind!r}, but it allows only "
            f"{', '.join(allowed)}. Give the turn the input {{resume: ...}} with its own value."
        )
    return {"type": kind} if decision.approves else {"type": kind, "message": said}
