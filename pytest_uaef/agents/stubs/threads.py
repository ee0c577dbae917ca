"""Which case started a thread, or gave a pool its task, without passing its context on."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Thread
from typing import Any

from pytest_uaef.agents.stubs.active import ORIGIN, CaseStubs
from pytest_uaef.agents.stubs.wrapping import wrap_method

__tracebackhide__ = True


def follow_threads() -> None:
    wrap_method(Thread, "start", _start)
    wrap_method(ThreadPoolExecutor, "submit", _submit)


def _start(original: Callable[..., Any], thread: Any) -> Any:
    if origin := ORIGIN.get():
        thread.run = partial(_call_for, origin, thread.run)
    return original(thread)


def _submit(original: Callable[..., Any], pool: Any, task: Any, /, *args: Any, **kw: Any) -> Any:
    if origin := ORIGIN.get():
        task = partial(_call_for, origin, task)
    # A worker that the pool starts now will serve others too.
    return _call_for(None, original, pool, task, *args, **kw)


def _call_for(origin: CaseStubs | None, task: Callable[..., Any], /, *args: Any, **kw: Any) -> Any:
    token = ORIGIN.set(origin)
    try:
        return task(*args, **kw)
    finally:
        ORIGIN.reset(token)
