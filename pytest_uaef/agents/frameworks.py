"""LangGraph, LangChain, OpenAI Agents and Pydantic AI objects, which keep no state of their own."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from pytest_uaef._util.async_bridge import run_sync
from pytest_uaef.agents.base import Agent, Ask, Turn, is_a
from pytest_uaef.errors import ConfigError

__tracebackhide__ = True

_INPUT_FIELDS = ("messages", "input", "question", "query", "prompt")
_HISTORY_FIELDS = ("chat_history", "history")


@dataclass(frozen=True)
class LangChainAgent(Agent):
    """A compiled graph, or any other runnable."""

    runnable: Any

    @property
    def has_one_memory(self) -> bool:
        return getattr(self.runnable, "memory", None) is not None

    @contextmanager
    def conversation(self, session_id: str) -> Iterator[Ask]:
        config = {"configurable": {"thread_id": session_id, "session_id": session_id}}
        runnable = self.runnable
        saver = getattr(runnable, "checkpointer", None)
        remembers = bool(saver) or is_a(runnable, "langchain_core", "RunnableWithMessageHistory")
        # Async runs both kinds of node and tool, but some checkpointers cannot do it.
        invoke = runnable.ainvoke if _works_async(saver, config) else runnable.invoke
        fields = _input_fields(runnable)
        is_graph = is_a(runnable, "langgraph", "Pregel")
        state: dict[str, Any] = {}

        def ask(turn: Turn) -> Any:
            earlier = [] if remembers else state.get("messages") or turn.history
            sent = _input_for(runnable, fields, turn, earlier)
            if not remembers and "messages" in fields and isinstance(sent, dict):
                sent = state | sent
            output = run_sync(invoke(sent, config))
            if is_graph and isinstance(output, dict):
                state.update(output)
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


@dataclass(frozen=True)
class OpenAiAgent(Agent):
    agent: Any

    @contextmanager
    def conversation(self, session_id: str) -> Iterator[Ask]:
        runner, speaker = import_module("agents").Runner, self.agent
        items: list[Any] = []

        def ask(turn: Turn) -> Any:
            nonlocal speaker, items
            result = run_sync(runner.run(speaker, [*items, {"role": "user", "content": turn.text}]))
            speaker, items = result.last_agent, result.to_input_list()
            return result

        yield ask


@dataclass(frozen=True)
class PydanticAiAgent(Agent):
    agent: Any

    @contextmanager
    def conversation(self, session_id: str) -> Iterator[Ask]:
        messages: list[Any] = []

        def ask(turn: Turn) -> Any:
            result = run_sync(self.agent.run(turn.text, message_history=list(messages)))
            messages[:] = result.all_messages()
            return result

        yield ask
