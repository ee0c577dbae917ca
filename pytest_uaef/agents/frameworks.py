"""LangGraph, LangChain, OpenAI Agents and Pydantic AI objects, which keep no state of their own."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from pytest_uaef._util.async_bridge import run_sync
from pytest_uaef.agents.approvals import Decision
from pytest_uaef.agents.base import Ask, FrameworkAgent, Turn, is_a
from pytest_uaef.agents.interrupts import GraphPauses
from pytest_uaef.errors import ConfigError

__tracebackhide__ = True

_INPUT_FIELDS = ("messages", "input", "question", "query", "prompt")
_HISTORY_FIELDS = ("chat_history", "history")


class LangChainAgent(FrameworkAgent):
    """A compiled graph, or any other runnable."""

    @property
    def has_one_memory(self) -> bool:
        return getattr(self.agent, "memory", None) is not None

    @contextmanager
    def conversation(self, session_id: str) -> Iterator[Ask]:
        config = {"configurable": {"thread_id": session_id, "session_id": session_id}}
        runnable = self.agent
        saver = getattr(runnable, "checkpointer", None)
        remembers = bool(saver) or is_a(runnable, "langchain_core", "RunnableWithMessageHistory")
        # Async runs both kinds of node and tool, but some checkpointers cannot do it.
        prefix = "a" if _works_async(saver, config) else ""
        fields = _input_fields(runnable)
        is_graph = is_a(runnable, "langgraph", "Pregel")
        state: dict[str, Any] = {}

        def call(method: str, *sent: Any, **options: Any) -> Any:
            return run_sync(getattr(runnable, prefix + method)(*sent, config, **options))

        pauses = GraphPauses(runnable, call)

        def as_input(turn: Turn) -> Any:
            earlier = [] if remembers else state.get("messages") or turn.history
            sent = _input_for(runnable, fields, turn, earlier)
            if not remembers and "messages" in fields and isinstance(sent, dict):
                sent = state | sent
            return sent

        def ask(turn: Turn) -> Any:
            if pauses.output is None:
                output = call("invoke", as_input(turn))
            else:
                output = pauses.resume(Decision(turn.input), lambda: as_input(turn))
            if is_graph and isinstance(output, dict):
                state.update(output)
                return pauses.noted(output)
            return output

        yield ask


def _works_async(saver: Any, config: dict[str, Any]) -> bool:
    try:
        if hasattr(saver, "aget_tuple"):
            run_sync(saver.aget_tuple(config))
    except NotImplementedError:
        return False
    return True


def _input_fields(runnable: Any) -> list[str]:
    # Pydantic cannot make a schema of every state that LangGraph accepts.
    if graph := getattr(runnable, "builder", None):
        return list(graph.schemas[graph.input_schema])
    return [name for name in runnable.get_input_schema().model_fields if name != "root"]


def _input_for(runnable: Any, fields: list[str], turn: Turn, earlier: list[Any]) -> Any:
    """Text goes where the runnable takes it. A mapping is taken for the runnable's own input."""
    if isinstance(turn.input, dict):
        return turn.input
    as_messages = import_module("langchain_core.messages").convert_to_messages
    said = turn.input if isinstance(turn.input, list) else [("user", turn.text)]
    if not fields:
        takes_messages = earlier and runnable.InputType not in (str, Any)
        return as_messages([*earlier, *said]) if takes_messages else turn.input
    history = {name: as_messages(earlier) for name in _HISTORY_FIELDS if name in fields}
    others = [name for name in fields if name not in history]
    field = next((n for n in _INPUT_FIELDS if n in fields), others[0] if len(others) == 1 else None)
    if field is None:
        raise ConfigError(
            f"The agent takes {', '.join(fields)}, and the case's input could be any of them. "
            "Make the input a mapping, or pass a function that calls the agent."
        )
    return history | {field: as_messages([*earlier, *said]) if field == "messages" else turn.input}


class OpenAiAgent(FrameworkAgent):
    @contextmanager
    def conversation(self, session_id: str) -> Iterator[Ask]:
        runner = import_module("agents").Runner
        result: Any = None

        def ask(turn: Turn) -> Any:
            nonlocal result
            if getattr(result, "interruptions", None):
                speaker, sent = self.agent, _decided_state(result, Decision(turn.input))
            else:
                speaker = result.last_agent if result else self.agent
                items = result.to_input_list() if result else []
                sent = [*items, {"role": "user", "content": turn.text}]
            result = run_sync(runner.run(speaker, sent))
            return result

        yield ask


def _decided_state(result: Any, decision: Decision) -> Any:
    state = result.to_state()
    for item in result.interruptions:
        if decision.approves:
            state.approve(item)
        else:
            state.reject(item, rejection_message=decision.refusal)
    return state


class PydanticAiAgent(FrameworkAgent):
    @contextmanager
    def conversation(self, session_id: str) -> Iterator[Ask]:
        result: Any = None

        def ask(turn: Turn) -> Any:
            nonlocal result
            sent: dict[str, Any] = {"user_prompt": turn.text}
            if result and is_a(result.output, "pydantic_ai", "DeferredToolRequests"):
                sent = {"deferred_tool_results": _deferred(result.output, Decision(turn.input))}
            history = list(result.all_messages()) if result else []
            result = run_sync(self.agent.run(**sent, message_history=history))
            return result

        yield ask


def _deferred(requests: Any, decision: Decision) -> Any:
    if requests.calls and not decision.is_given:
        raise ConfigError(
            f"The agent waits for the result of {requests.calls[0].tool_name!r}, which it does not "
            "run itself. Give the next turn the input {resume: RESULT}."
        )
    framework = import_module("pydantic_ai")
    verdict = decision.approves or framework.ToolDenied(decision.refusal)
    return framework.DeferredToolResults(
        approvals={call.tool_call_id: verdict for call in requests.approvals},
        calls={call.tool_call_id: decision.given for call in requests.calls},
    )
