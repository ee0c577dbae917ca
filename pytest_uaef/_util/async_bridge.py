"""Getting the value of a user's async function from synchronous code."""

from __future__ import annotations

import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeVar

from pytest_uaef._util.deadlines import DEADLINE, LoopBlockedError, abandonable, allow_interruptions
from pytest_uaef._util.forks import ForkSafeLock, on_fork

if TYPE_CHECKING:
    from pytest_uaef._util.loops import BackgroundLoop, Loop

__tracebackhide__ = True

T = TypeVar("T")

_RETRIES = 3

# With the thread that it is for: the agent's own threads inherit the context too.
_CHOSEN: ContextVar[tuple[Loop, int] | None] = ContextVar("loop", default=None)
_IS_NESTED = ContextVar("nested", default=False)

_starting = ForkSafeLock()
_shared: list[BackgroundLoop] = []
_spare: list[BackgroundLoop] = []
on_fork(after_in_child=_shared.clear)
on_fork(after_in_child=_spare.clear)


def run_sync(value: Any, *, may_block: bool = False) -> Any:
    """`value` itself, or its result if it is awaitable.

    It is awaited on the loop chosen with `using_loop`, or else on one shared background loop. So
    this works inside an async test, and a client that binds itself to the first loop it meets
    keeps working in the next test. Another loop takes what `may_block` the shared one, and what
    an awaitable of ours asks for in turn, since that one holds its loop while it waits.
    """
    if not isinstance(value, Awaitable):
        return value
    import asyncio

    with _loop_for(may_block, asyncio._get_running_loop()) as loop:
        token = _IS_NESTED.set(True)
        try:
            return loop.run(value)
        finally:
            _IS_NESTED.reset(token)


@contextmanager
def using_loop(loop: Loop | None) -> Iterator[None]:
    """Have `run_sync` use this loop, in this thread. None changes nothing."""
    token = _CHOSEN.set((loop, threading.get_ident()) if loop else _CHOSEN.get())
    try:
        yield
    finally:
        _CHOSEN.reset(token)


def again_if_blocked(task: Callable[[], T]) -> T:
    """Run a task, and run it anew, away from the shared loop, if other code blocked its loop."""
    with suppress(LoopBlockedError):
        return task()
    with _spare_loop() as loop, using_loop(loop):
        # A task that chooses its fixtures' loop can be blocked there again.
        for _ in range(_RETRIES - 1):
            with suppress(LoopBlockedError):
                return task()
        return task()


def in_background(task: Callable[[], T]) -> T:
    """Run a task beside others, so that one which blocks costs neither them nor its caller."""
    return abandonable(lambda: again_if_blocked(task))


@contextmanager
def _loop_for(may_block: bool, running: object) -> Iterator[Loop]:
    from pytest_uaef._util.loops import temporary_loop

    chosen = _CHOSEN.get()
    if chosen and chosen[1] == threading.get_ident() and running is None:
        yield chosen[0]
    elif may_block and running is None and DEADLINE.get() and allow_interruptions():
        # Here a deadline can interrupt it, so it lets go of what it holds.
        with temporary_loop() as borrowed:
            yield borrowed
    elif may_block or _IS_NESTED.get() or any(each.loop is running for each in _shared):
        with _spare_loop() as loop:
            yield loop
    else:
        with _starting:
            _shared[:] = [shared := _take(_shared[:])]
        yield shared


@contextmanager
def _spare_loop() -> Iterator[BackgroundLoop]:
    with _starting:
        loop = _take(_spare)
    try:
        yield loop
    finally:
        _spare.append(loop)


def _take(loops: list[BackgroundLoop]) -> BackgroundLoop:
    from pytest_uaef._util.loops import BackgroundLoop

    while loops:
        if not (loop := loops.pop()).blocked.done():
            return loop
    return BackgroundLoop()
