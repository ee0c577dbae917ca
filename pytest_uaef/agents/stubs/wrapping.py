"""What the four frameworks' modules share."""

import inspect
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from functools import partial, wraps
from typing import Any, NamedTuple

from pytest_uaef._util.forks import ForkSafeLock

_wrapping = ForkSafeLock()
_wrapped: set[tuple[type, str]] = set()


class Found(NamedTuple):
    """A tool of the agent. `obstacle` says why it cannot be stubbed."""

    name: str
    key: Hashable = None
    obstacle: str | None = None


def wrap_method(kind: type, name: str, wrapper: Callable[..., Any]) -> None:
    """Send a method through `wrapper(original, self, ...)`, once, in the class that defines it."""
    owner = next(each for each in kind.__mro__ if name in vars(each))
    with _wrapping:
        if (owner, name) in _wrapped:
            return
        # Not from vars(): a tracing library's wrapper must bind itself to be called unbound.
        original = getattr(owner, name)

        def plain(*args: Any, **kwargs: Any) -> Any:
            return wrapper(original, *args, **kwargs)

        async def awaited(*args: Any, **kwargs: Any) -> Any:
            return await wrapper(original, *args, **kwargs)

        method = awaited if inspect.iscoroutinefunction(original) else plain
        setattr(owner, name, wraps(original)(method))
        _wrapped.add((owner, name))


def used_by(function: Any) -> Iterator[Any]:
    """The objects that a function's code names. One may be an agent that it hands work to."""
    if isinstance(function, partial):
        yield from (*function.args, *function.keywords.values())
        function = function.func
    if inspect.ismethod(function):
        yield from getattr(function.__self__, "__dict__", {}).values()
        function = function.__func__
    if inspect.isfunction(function) and inspect.isfunction(function := inspect.unwrap(function)):
        names = function.__code__.co_names
        yield from (function.__globals__[name] for name in names if name in function.__globals__)
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The variable has no value yet.
                yield cell.cell_contents
