"""A Python function as the agent."""

import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import nullcontext
from typing import Any

from pytest_uaef._util.async_bridge import run_sync
from pytest_uaef.agents.base import Agent, Ask, Turn
from pytest_uaef.errors import ConfigError

__tracebackhide__ = True

_OFFERED = ("session_id", "turn_id", "history")


class FunctionAgent(Agent):
    """It is given the input, and `session_id`, `turn_id` and `history` if it asks for them."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        try:
            signature = inspect.signature(function)
        except ValueError:  # Some built-in functions have none.
            signature = inspect.signature(lambda sent: None)
        self.parameters = list(signature.parameters)
        self._wanted = [name for name in self.parameters[1:] if name in _OFFERED]
        if self.parameters not in ([], ["session_id"]):
            try:
                signature.bind(None, **dict.fromkeys(self._wanted))
            except TypeError as error:
                raise ConfigError(
                    f"The agent function cannot be called with a case's input: {error}. After the "
                    f"input, it may take {', '.join(_OFFERED)}."
                ) from None

    def conversation(self, session_id: str) -> nullcontext[Ask]:
        return nullcontext(self._ask)

    def _ask(self, turn: Turn) -> Any:
        extras = {name: getattr(turn, name) for name in self._wanted}
        output = run_sync(self._function(turn.input, **extras))
        if isinstance(output, AsyncIterator):
            output = iter(run_sync(collected(output)))
        if not isinstance(output, Iterator):
            return output
        pieces = list(output)
        is_text = pieces and all(isinstance(piece, str) for piece in pieces)
        return "".join(pieces) if is_text else pieces


async def collected(stream: AsyncIterator[Any]) -> list[Any]:
    return [piece async for piece in stream]
