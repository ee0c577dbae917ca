"""A Python function as the agent."""

import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import nullcontext
from functools import partial
from typing import Any

from pytest_uaef._util.async_bridge import run_sync
from pytest_uaef.agents.base import Agent, Ask, Turn, framework_class, is_a
from pytest_uaef.agents.stubs.active import CaseStubs, current_stubs
from pytest_uaef.errors import ConfigError

__tracebackhide__ = True

_OFFERED = ("session_id", "turn_id", "history", "tool_stubs")
_AS_A_FACTORY = (
    "All of the agent function's parameters have defaults, so the first was given the case's "
    "input. If it makes the agent, pass `lambda: make()`, or make its parameters keyword-only."
)


class FunctionAgent(Agent):
    """It is given the input, and those of `_OFFERED` that it has a parameter for."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        try:
            signature = inspect.signature(function)
        except ValueError:  # Some built-in functions have none.
            signature = inspect.signature(lambda sent: None)
        parameters = list(signature.parameters.values())
        self._wanted = [each.name for each in parameters[1:] if each.name in _OFFERED]
        try:
            signature.bind(None, **dict.fromkeys(self._wanted))
        except TypeError as error:
            raise ConfigError(
                f"The agent function cannot be called with a case's input: {error}. After the "
                f"input, it may take {', '.join(_OFFERED)}."
            ) from None
        self._may_be_factory = parameters[0].default is not inspect.Parameter.empty

    def take_stubs(self, stubs: CaseStubs) -> None:
        from pytest_uaef.agents.stubs.installing import wrap_frameworks

        if "tool_stubs" not in self._wanted:
            raise stubs.refusal(
                "the agent is a function with no `tool_stubs` parameter, so its tools would really "
                "run. Add one, or pass the framework's agent itself"
            )
        wrap_frameworks()

    def conversation(self, session_id: str) -> nullcontext[Ask]:
        ask = self._ask_possible_factory if self._may_be_factory else self._ask
        return nullcontext(partial(ask, current_stubs()))

    def _ask_possible_factory(self, stubs: CaseStubs, turn: Turn) -> Any:
        try:
            output = self._ask(stubs, turn)
        except Exception as error:
            error.add_note(_AS_A_FACTORY)
            raise
        if _is_an_agent(output):
            raise ConfigError(f"The agent function gave an agent, not a reply. {_AS_A_FACTORY}")
        return output

    def _ask(self, stubs: CaseStubs, turn: Turn) -> Any:
        offered = turn._asdict() | {"tool_stubs": stubs.as_functions()}
        extras = {name: offered[name] for name in self._wanted}
        output = run_sync(self._function(turn.input, **extras))
        if isinstance(output, AsyncIterator):
            output = iter(run_sync(collected(output)))
        if not isinstance(output, Iterator):
            return output
        pieces = list(output)
        is_text = pieces and all(isinstance(piece, str) for piece in pieces)
        return "".join(pieces) if is_text else pieces


def _is_an_agent(output: Any) -> bool:
    if is_a(output, "strands", "Agent"):  # One that has run is a reply too.
        return not output.event_loop_metrics.cycle_count
    return callable(output) or framework_class(output) is not None


async def collected(stream: AsyncIterator[Any]) -> list[Any]:
    return [piece async for piece in stream]
