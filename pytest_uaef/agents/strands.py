"""A Strands Agent, Swarm or Graph. It holds its conversation itself, so cases take turns."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from copy import copy, deepcopy
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from pytest_uaef._util.async_bridge import run_sync
from pytest_uaef._util.deadlines import lift_deadline
from pytest_uaef.adapters.objects import to_builtin
from pytest_uaef.agents.approvals import Decision
from pytest_uaef.agents.base import Ask, FrameworkAgent, Turn, is_a
from pytest_uaef.agents.function import collected

__tracebackhide__ = True

# What a conversation changes in an Agent. The private ones vary with the version of Strands.
_STATE = ("messages", "state", "_system_prompt_content", "_model_state", "_interrupt_state")

_locks: "WeakKeyDictionary[Any, threading.Lock]" = WeakKeyDictionary()


class StrandsAgent(FrameworkAgent):
    @property
    def has_one_memory(self) -> bool:
        return any(
            getattr(member, name, None) is not None
            for member in _members(self.agent)
            for name in ("session_manager", "_session_manager")
        )

    @contextmanager
    def conversation(self, session_id: str) -> Iterator[Ask]:
        # Copies would not do: hooks, plugins and a swarm's handoff tool hold on to the original.
        members = sorted(_members(self.agent), key=id)
        lift_deadline()  # The cases before this one have their own.
        with ExitStack() as stack:
            for member in members:
                stack.enter_context(_locks.setdefault(member, threading.Lock()))
            for member in members:
                if is_a(member, "strands", "Agent"):
                    stack.enter_context(_put_back_afterwards(member))
                else:
                    stack.enter_context(_unpaused_afterwards(member))
            yield partial(self._ask, [])

    def _ask(self, events: list[Any], turn: Turn) -> Any:
        """`events` are those of the last run. A resumed run adds to them, as it lacks its calls."""
        if interrupts := events and getattr(events[-1].get("result"), "interrupts", None):
            decision = Decision(turn.input)
            asked = {each.id: each.reason or each.name for each in interrupts}
            responses = [
                {"interruptResponse": {"interruptId": key, "response": decision.value_for(reason)}}
                for key, reason in asked.items()
            ]
            # A result's metrics are the agent's own, and would come to show the later work too.
            events[:] = to_builtin(events)
            with decision.enforced(self.agent, [{"stream": events}], list(asked.values())):
                events += self._events(responses)
        else:
            events[:] = self._events(self._prompt(turn))
        return {"stream": list(events), **_design(self.agent)}

    def _prompt(self, turn: Turn) -> Any:
        prompt = turn.input if isinstance(turn.input, list) else turn.text
        if turn.history and is_a(self.agent, "strands", "Swarm"):
            # A swarm wipes its agents before each task.
            earlier = "\n".join(f"{said['role']}: {said['content']}" for said in turn.history)
            prompt = f"The conversation so far:\n{earlier}\n\nuser: {turn.text}"
        return prompt

    def _events(self, prompt: Any) -> list[Any]:
        # Only the events hold all of a turn: `messages` is trimmed, and lacks sub-agents' work.
        # A loop of its own, as Strands would use, lets hooks block without stalling other cases.
        events: list[Any] = run_sync(collected(self.agent.stream_async(prompt)), may_block=True)
        return events


def _design(agent: Any) -> dict[str, Any]:
    """What the events do not tell. A swarm or a graph has no one model or prompt."""
    if not is_a(agent, "strands", "Agent"):
        return {}
    config = agent.model.get_config()
    return {
        "model": config.get("model_id") if isinstance(config, dict) else None,
        "system": agent.system_prompt,
        "tools": agent.tool_registry.get_all_tool_specs(),
    }


def _members(root: Any) -> list[Any]:
    """The object, its nodes, and the agents that any of them has as a tool."""
    found, waiting = {}, [root]
    while waiting:
        member = waiting.pop()
        if id(member) in found:
            continue
        found[id(member)] = member
        if is_a(member, "strands", "Agent"):
            tools = member.tool_registry.registry.values()
            waiting += [tool.agent for tool in tools if tool.tool_type == "agent"]
        else:
            waiting += [node.executor for node in getattr(member, "nodes", {}).values()]
    return list(found.values())


@contextmanager
def _unpaused_afterwards(group: Any) -> Iterator[None]:
    """A Swarm or Graph that a case leaves paused would take the next case's input for an answer."""
    try:
        yield
    finally:
        if getattr(getattr(group, "_interrupt_state", None), "activated", False):
            group._interrupt_state.deactivate()


@contextmanager
def _put_back_afterwards(agent: Any) -> Iterator[None]:
    kept = {name: vars(agent)[name] for name in _STATE if name in vars(agent)}
    manager, metrics = agent.conversation_manager, agent.event_loop_metrics
    managed = {name: copy(v) if type(v) in (list, dict) else v for name, v in vars(manager).items()}
    vars(agent).update(deepcopy(kept), event_loop_metrics=type(metrics)())
    try:
        yield
    finally:
        vars(agent).update(kept, event_loop_metrics=metrics)
        vars(manager).update(managed)
