"""A time limit on a user's code that leaves it in its caller's thread."""

import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, wait
from contextlib import suppress
from contextvars import ContextVar
from traceback import walk_stack
from typing import Any, ClassVar, TypeVar

from pytest_uaef._util.threads import Pool, in_own_context

__tracebackhide__ = True

T = TypeVar("T")

# Not SIGALRM, which is pytest-timeout's. Windows has neither.
_SIGNAL: int | None = getattr(signal, "SIGVTALRM", None)
# Seconds between interruptions, since the code may catch one and block again.
_AGAIN = 1.0

DEADLINE: "ContextVar[Deadline | None]" = ContextVar("deadline", default=None)
_ABANDON: "ContextVar[Future[Any] | None]" = ContextVar("abandon", default=None)


class Interrupted(BaseException):
    """Raised in code whose time is up. A retry loop's `except Exception` lets it pass."""


class LoopBlockedError(RuntimeError):
    """A coroutine could not go on, since other code held the event loop that they share."""

    def __init__(self) -> None:
        super().__init__(
            "Another agent or metric blocked the event loop that this one runs on. "
            "In async code, put a blocking call in `await asyncio.to_thread(...)`."
        )


class Deadline:
    """`is_awaiting` is set while an event loop has the work, which it can cancel."""

    interruptions: ClassVar[int] = 0

    def __init__(self, seconds: float, message: str) -> None:
        self.expired: Future[None] = Future()
        self.is_awaiting = self.is_due = self.was_interrupted = self.has_ended = False
        self._seconds, self._message = min(seconds, threading.TIMEOUT_MAX), message
        self._abandon, self.is_in_main = _ABANDON.get(), allow_interruptions()
        self._stop = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._watch, name="uaef-deadline", daemon=True).start()

    def end(self) -> None:
        self.has_ended = True
        self._stop.set()

    def error(self) -> TimeoutError:
        return TimeoutError(self._message)

    def interrupt(self) -> None:
        """Raise `Interrupted` in the main thread, if that is running this deadline's code."""
        if _SIGNAL and signal.getsignal(_SIGNAL) is _on_signal:
            self.is_due = True
            signal.pthread_kill(threading.main_thread().ident or 0, _SIGNAL)

    def _watch(self) -> None:
        if self._stop.wait(self._seconds) or _is_debugging():
            return
        self.expired.set_result(None)
        while not self.has_ended:
            if self._abandon and not self.is_awaiting:
                with suppress(InvalidStateError):
                    self._abandon.set_exception(self.error())
                return
            if self.is_in_main:
                self.interrupt()
            self._stop.wait(_AGAIN)


def allow_interruptions() -> bool:
    """Let deadlines interrupt this thread, and say if they can. Only the main one takes signals."""
    if _SIGNAL is None or threading.current_thread() is not threading.main_thread():
        return False
    # It stays installed, since by default a signal that arrives late ends the process.
    if signal.getsignal(_SIGNAL) == signal.SIG_DFL:
        signal.signal(_SIGNAL, _on_signal)
    return True


def _on_signal(*_: object) -> None:
    # A handler runs in the context of the code that it interrupts, so no other code is hit.
    deadline = DEADLINE.get()
    if deadline and deadline.is_due and not (deadline.has_ended and deadline.is_in_main):
        deadline.is_due, deadline.was_interrupted = False, True
        Deadline.interruptions += 1
        raise Interrupted


def _is_debugging() -> bool:
    stacks = map(walk_stack, sys._current_frames().values())
    modules = (str(frame.f_globals.get("__name__")) for stack in stacks for frame, _ in stack)
    return any(name in ("bdb", "pdb") or name.startswith("_pydevd_") for name in modules)


def within(seconds: float, message: str, task: Callable[[], T]) -> T:
    """Run a task in this thread, and raise TimeoutError(message) if it takes over `seconds`.

    What it awaits is cancelled, and the main thread is interrupted. Another thread is left behind
    if it is `abandonable`, and otherwise fails when it returns.
    """
    deadline = Deadline(seconds, message)
    tokens = DEADLINE.set(deadline), _ABANDON.set(None)
    try:
        try:
            deadline.start()
            result = task()
        finally:
            deadline.has_ended = True
    except (KeyboardInterrupt, LoopBlockedError):
        raise
    except BaseException as error:
        if not deadline.expired.done():
            raise
        # The traceback shows where the time went.
        raise deadline.error().with_traceback(error.__traceback__) from None
    finally:
        deadline.end()
        DEADLINE.reset(tokens[0])
        _ABANDON.reset(tokens[1])
    if deadline.expired.done():
        raise deadline.error()
    return result


def lift_deadline() -> None:
    """End the running task's time limit, before a wait that is not that task's doing."""
    if deadline := DEADLINE.get():
        deadline.end()


@in_own_context
def abandonable(task: Callable[[], T]) -> T:
    """Run a task in a thread of its own, which is left behind if it misses a deadline."""
    abandoned: Future[T] = Future()
    _ABANDON.set(abandoned)
    future = Pool(1).submit(task)
    wait([future, abandoned], return_when=FIRST_COMPLETED)
    return (future if future.done() else abandoned).result()
