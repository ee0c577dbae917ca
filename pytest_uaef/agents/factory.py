"""A function or a context manager that makes a new agent for each case."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    ExitStack,
    asynccontextmanager,
    contextmanager,
)
from contextvars import Context, copy_context
from typing import Any

from pytest_uaef._util.async_bridge import run_sync
from pytest_uaef.agents.base import Agent, Ask, framework_class
from pytest_uaef.agents.stubs.active import CaseStubs, current_stubs
from pytest_uaef.errors import ConfigError

__tracebackhide__ = True

_OFFERED = ("session_id", "tool_stubs")
_UNSET = object()


def is_factory(function: Callable[..., Any]) -> bool:
    """Whether it can be called with no input, and either has no place for one or opens a `with`."""
    try:
        signature = inspect.signature(function)
        signature.bind(**{name: None for name in _OFFERED if name in signature.parameters})
    except (TypeError, ValueError):  # Some built-in functions have no signature.
        return False
    first = next(iter(signature.parameters.values()), None)
    if first is None or first.name in _OFFERED or first.kind is first.KEYWORD_ONLY:
        return True
    if inspect.isclass(function):
        return issubclass(function, AbstractContextManager | AbstractAsyncContextManager)
    # What contextlib's decorators make is told by its code, which is the same for all.
    code = getattr(getattr(function, "func", function), "__code__", None)
    nothing: Any = None
    return code in (contextmanager(nothing).__code__, asynccontextmanager(nothing).__code__)


class Factory(Agent):
    """`wrap` makes an `Agent` of what `build` gives."""

    def __init__(self, build: Callable[..., Any], wrap: Callable[[Any], Agent]) -> None:
        self._build, self._wrap = build, wrap
        self._wanted = [name for name in _OFFERED if name in inspect.signature(build).parameters]

    def take_stubs(self, stubs: CaseStubs) -> None:
        """They are checked once there is an agent."""

    @contextmanager
    def conversation(self, session_id: str) -> Iterator[Ask]:
        stubs = current_stubs()
        offered = {"session_id": session_id, "tool_stubs": stubs.as_functions()}
        with ExitStack() as stack:
            made = run_sync(self._build(**{name: offered[name] for name in self._wanted}))
            built = _entered(made, stack)
            try:
                agent = self._wrap(built)
            except ConfigError as error:
                if callable(built) or hasattr(built, "compile"):
                    raise error from None
                raise ConfigError(
                    "The agent function takes no input, so it must return a framework's agent or a "
                    f"function, not a {type(built).__name__}. Or give it a parameter for the input."
                ) from None
            if stubs.answers and (framework_class(built) or "tool_stubs" not in self._wanted):
                agent.take_stubs(stubs)
            yield stack.enter_context(agent.conversation(session_id))


def _entered(made: Any, stack: ExitStack) -> Any:
    if framework_class(made):  # Some agents are context managers themselves.
        return made
    manager: Any = made
    if inspect.isgenerator(made):
        manager = contextmanager(lambda: made)()
    elif inspect.isasyncgen(made):
        manager = asynccontextmanager(lambda: made)()
    if not isinstance(manager, AbstractContextManager):
        if not isinstance(manager, AbstractAsyncContextManager):
            return made
        manager = _in_one_task(manager)
    built = manager.__enter__()

    @stack.push
    def leave(*raised: Any) -> None:
        """What it returns is dropped, so that no factory can swallow the agent's exception."""
        manager.__exit__(*raised)

    return built


@contextmanager
def _in_one_task(manager: AbstractAsyncContextManager[Any]) -> Iterator[Any]:
    """Task groups and MCP clients must be left by the task that entered them."""
    import asyncio

    async def enter() -> Any:
        loop = asyncio.get_running_loop()
        ready, over = loop.create_future(), loop.create_future()
        task = loop.create_task(_hold(manager, ready, over))
        try:
            await asyncio.wait([ready, task], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            task.cancel()
            raise
        if not ready.done():
            await task
        return task, over, *ready.result()

    async def leave(raised: Any) -> None:
        if not over.done():
            over.set_result(raised)
        await task

    task, over, built, variables = run_sync(enter())
    # The agent and the check of the final state must see what the factory has set.
    tokens = [variable.set(value) for variable, value in variables.items()]
    try:
        yield built
    except BaseException:
        run_sync(leave(sys.exc_info()))
        raise
    else:
        run_sync(leave((None, None, None)))
    finally:
        for token in tokens:
            token.var.reset(token)


async def _hold(manager: Any, ready: Any, over: Any) -> None:
    import asyncio

    before = copy_context()
    built = await manager.__aenter__()
    ready.set_result((built, _changed(before)))
    try:
        raised = await over
    except asyncio.CancelledError:
        raised = sys.exc_info()
    await manager.__aexit__(*raised)


def _changed(before: Context) -> dict[Any, Any]:
    now = copy_context().items()
    return {name: value for name, value in now if before.get(name, _UNSET) is not value}
