"""`agent_timeout` for an agent that runs in this process."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from typing import TypeVar

from pytest_uaef._util.deadlines import within
from pytest_uaef.agents.base import Agent

__tracebackhide__ = True

T = TypeVar("T")


class TimeLimit:
    """Each step of a conversation gets the whole time. A remote agent keeps its own deadline."""

    def __init__(self, agent: Agent, seconds: float | None) -> None:
        self._seconds = None if agent.has_own_deadline else seconds

    def run(self, step: str, task: Callable[[], T]) -> T:
        if self._seconds is None:
            return task()
        message = (
            f"The agent took over {self._seconds:g} s for {step}. "
            "If it needs longer, raise the setting agent_timeout."
        )
        return within(self._seconds, message, task)

    @contextmanager
    def around(self, conversation: AbstractContextManager[T]) -> Iterator[T]:
        """Limit the opening and the closing, in which a factory's code runs."""
        if isinstance(conversation, nullcontext):  # No code runs, and a deadline costs a thread.
            yield conversation.enter_result
            return
        stack = ExitStack()
        try:
            yield self.run("its set-up", partial(stack.enter_context, conversation))
        except BaseException as error:
            close = partial(stack.__exit__, type(error), error, error.__traceback__)
            if not self.run("its clean-up", close):
                raise
        else:
            self.run("its clean-up", stack.close)
