"""Getting the value of a user's async function from synchronous code."""

from __future__ import annotations

import threading
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any

from pytest_uaef._util.forks import ForkSafeLock, on_fork

if TYPE_CHECKING:
    import asyncio

_starting = ForkSafeLock()
_loops: list[asyncio.AbstractEventLoop] = []
on_fork(after_in_child=_loops.clear)


def run_sync(value: Any) -> Any:
    """`value` itself, or its result if it is awaitable.

    Everything is awaited on one background loop. So this works inside an async test, and a
    client that binds itself to the first loop it meets keeps working in the next test.
    """
    if not isinstance(value, Awaitable):
        return value
    import asyncio

    from pytest_uaef._util.loops import LoopExecutor

    async def outcome() -> tuple[Any, BaseException | None]:
        try:
            return await value, None
        except BaseException as error:  # SystemExit would stop the shared loop.
            return None, error

    with _starting:
        if not _loops:
            _loops.append(asyncio.new_event_loop())
            _loops[0].set_default_executor(LoopExecutor())
            threading.Thread(target=_loops[0].run_forever, name="uaef-async", daemon=True).start()
    result, error = asyncio.run_coroutine_threadsafe(outcome(), _loops[0]).result()
    if error is not None:
        raise error
    return result
