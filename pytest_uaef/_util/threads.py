"""Threads for work that mostly waits."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextvars import copy_context
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class DeadlineError(Exception):
    """A task was abandoned before it ended."""


def in_own_context(function: Callable[P, T]) -> Callable[P, T]:
    """Each call sees its caller's context variables, and what it sets ends with it."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        __tracebackhide__ = True
        return copy_context().run(function, *args, **kwargs)

    return call


def run_with_deadline(task: Callable[[], T], seconds: float, *aborts: "Future[Any]") -> T:
    """Run a task, and abandon it after `seconds` or when one of `aborts` is done.

    A blocked socket cannot be interrupted, so the task gets a thread that exit ignores.
    """
    future = Pool(1).submit(task)
    if future not in wait([future, *aborts], seconds, FIRST_COMPLETED).done:
        raise DeadlineError
    return future.result()


class Pool:
    """Runs tasks in order, `size` at a time. Unlike the standard pool, it never delays exit.

    Each task runs in a copy of the context that submitted it.
    """

    def __init__(self, size: int) -> None:
        self._size, self._running = size, 0
        self._lock = threading.Lock()
        self._waiting: deque[tuple[Future[Any], Callable[[], Any]]] = deque()

    def submit(self, task: Callable[[], T]) -> "Future[T]":
        future: Future[T] = Future()
        with self._lock:
            self._waiting.append((future, partial(copy_context().run, task)))
            if spare := self._running < self._size:
                self._running += 1
        if spare:
            threading.Thread(target=self._work, name="uaef-pool", daemon=True).start()
        return future

    def cancel_waiting(self) -> None:
        with self._lock:
            while self._waiting:
                self._waiting.pop()[0].cancel()

    def _work(self) -> None:
        __tracebackhide__ = True
        while True:
            with self._lock:
                if not self._waiting:
                    self._running -= 1
                    return
                future, task = self._waiting.popleft()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(task())
                except BaseException as error:  # Such as pytest.skip in an agent.
                    future.set_exception(error)
