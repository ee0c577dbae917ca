"""The event loops on which users' async functions run."""

import asyncio
import threading
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import Context, copy_context
from functools import partial
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from pytest_uaef._util.deadlines import (
    DEADLINE,
    Deadline,
    Interrupted,
    LoopBlockedError,
    allow_interruptions,
)
from pytest_uaef._util.threads import Pool

__tracebackhide__ = True

T = TypeVar("T")

# Frameworks run blocking models and tools in the loop's pool. With asyncio's few threads, cases
# that run side by side would queue there, and the wait would count as latency.
_LOOP_THREADS = 256
# Seconds that a cancelled coroutine gets to clean up, and a loop to show that it is not blocked.
_CLEAN_UP, _RESPOND = 2.0, 0.5

# Collecting an unfinished task would run its clean-up, and warn, during some other test.
_DISOWNED: list[asyncio.Task[Any]] = []


class LoopExecutor(ThreadPoolExecutor):
    """A `Pool` of the type that asyncio demands. It passes the context on, and lets exit be."""

    def __init__(self) -> None:
        super().__init__()
        self._pool = Pool(_LOOP_THREADS)

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return self._pool.submit(partial(fn, *args, **kwargs))


class _Call:
    """One awaitable on a loop. `done` gets its value and its exception."""

    def __init__(self, loop: asyncio.AbstractEventLoop, awaitable: Awaitable[Any]) -> None:
        self.done: Future[tuple[Any, BaseException | None]] = Future()
        self._loop, self._awaitable = loop, awaitable
        self._task: asyncio.Task[None] | None = None
        # The task's own context is copied from the callback's.
        loop.call_soon_threadsafe(self._start)

    def _start(self) -> None:
        self._task = self._loop.create_task(self._run())

    async def _run(self) -> None:
        try:
            self.done.set_result((await self._awaitable, None))
        except BaseException as error:
            self.done.set_result((None, error))
            if isinstance(error, KeyboardInterrupt):
                raise

    def cancel(self) -> None:
        def cancel() -> None:
            if self._task:  # One step later, so that the task has begun and reports its end.
                self._loop.call_soon(self._task.cancel)

        with suppress(RuntimeError):  # The loop is closed.
            self._loop.call_soon_threadsafe(cancel, context=Context())

    def result(self) -> Any:
        if not self.done.done():
            raise Interrupted
        value, error = self.done.result()
        if error is not None:
            raise error
        return value


class Loop(ABC):
    """Awaits things for synchronous code, within the caller's deadline."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self._owners: WeakKeyDictionary[asyncio.Task[Any], Deadline | None] = WeakKeyDictionary()

    def _note_owners(self) -> None:
        """Remember under which deadline each task is made. Python 3.11 hides a task's context."""
        factory: Any = self.loop.get_task_factory()

        def new_task(loop: asyncio.AbstractEventLoop, coro: Any, **options: Any) -> Any:
            make = partial(factory, loop) if factory else partial(asyncio.Task, loop=loop)
            task = make(coro, **options)
            self._owners[task] = (options.get("context") or copy_context()).get(DEADLINE)
            return task

        self.loop.set_task_factory(new_task)

    def run(self, awaitable: Awaitable[T]) -> T:
        call, deadline = _Call(self.loop, awaitable), DEADLINE.get()
        # A task that outlives its turn still has that turn's deadline in its context.
        deadline = None if deadline is None or deadline.has_ended else deadline
        with _awaiting(deadline):
            try:
                self._finish(call, deadline)
            finally:
                if not call.done.done():
                    call.cancel()
        result: T = call.result()
        return result

    @abstractmethod
    def _finish(self, call: _Call, deadline: Deadline | None) -> None:
        """Wait until the call ends, or its time is up."""

    def _responds(self) -> bool:
        answer: Future[None] = Future()
        self.loop.call_soon_threadsafe(answer.set_result, None, context=Context())
        return bool(wait([answer], _RESPOND).done)


@contextmanager
def _awaiting(deadline: Deadline | None) -> Iterator[None]:
    """The wait itself is neither interrupted nor abandoned: it ends the call in good order."""
    if deadline is None:
        yield
        return
    token, before = DEADLINE.set(None), deadline.is_awaiting
    deadline.is_awaiting = True
    try:
        yield
    finally:
        deadline.is_awaiting = before
        DEADLINE.reset(token)


def _ends_of(call: _Call, deadline: Deadline | None) -> list[Future[Any]]:
    return [call.done, deadline.expired] if deadline else [call.done]


class BackgroundLoop(Loop):
    """A loop in a thread that exit ignores. Once `blocked` is done, it takes no more work.

    `blocked` then gives the deadline of the code that blocked it, if that has one.
    """

    def __init__(self) -> None:
        super().__init__(asyncio.new_event_loop())
        self.blocked: Future[Deadline | None] = Future()
        self.loop.set_default_executor(LoopExecutor())
        self._note_owners()
        threading.Thread(target=self._serve, name="uaef-async", daemon=True).start()

    def _serve(self) -> None:
        while not self.loop.is_closed():
            with suppress(SystemExit, KeyboardInterrupt):  # A task that raises one stops the loop.
                self.loop.run_forever()

    def _finish(self, call: _Call, deadline: Deadline | None) -> None:
        ends = _ends_of(call, deadline)
        wait([*ends, self.blocked], return_when=FIRST_COMPLETED)
        if call.done.done():
            return
        if not self.blocked.done():
            if self._responds():
                call.cancel()
                wait([call.done], _CLEAN_UP)
                return
            task = asyncio.current_task(self.loop)
            with suppress(InvalidStateError):
                self.blocked.set_result(self._owners.get(task) if task else deadline)
        if deadline is None or self.blocked.result() is not deadline:
            raise LoopBlockedError
        wait(ends, return_when=FIRST_COMPLETED)


class BorrowedLoop(Loop):
    """A loop, such as a fixture's, that runs only while its borrowing thread is in `wait`."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(loop)
        self.was_used = False
        self._thread = threading.current_thread()

    @property
    def can_be_waited_on(self) -> bool:
        """Whether the loop would run while this thread waits for it."""
        is_driven = threading.current_thread() is self._thread or self.loop.is_running()
        return is_driven and asyncio._get_running_loop() is None

    def _finish(self, call: _Call, deadline: Deadline | None) -> None:
        self.was_used, interruptions = True, Deadline.interruptions
        self.wait(_ends_of(call, deadline))
        is_stuck = False
        if not call.done.done():
            is_stuck = self._unblock()
            call.cancel()
            self.wait([call.done], _CLEAN_UP)
            is_stuck = self._unblock() or is_stuck
            self.loop.call_soon_threadsafe(self._disown, deadline, context=Context())
        is_stuck = is_stuck or Deadline.interruptions != interruptions
        if is_stuck and not (deadline and deadline.was_interrupted):
            raise LoopBlockedError

    def _unblock(self) -> bool:
        """Interrupt what blocks the loop once its own time is up. Say whether anything did."""
        was_blocked = False
        while threading.current_thread() is not self._thread and self.loop.is_running():
            task = asyncio.current_task(self.loop)
            if self._responds():
                break
            was_blocked, owner = True, self._owners.get(task) if task else None
            if owner and owner.expired.done() and task is asyncio.current_task(self.loop):
                owner.interrupt()
        return was_blocked

    def _disown(self, deadline: Deadline | None) -> None:
        """Closing the loop would wait for tasks that cannot be cancelled, as in anyio's threads."""
        for task, owner in list(self._owners.items()):
            if owner is deadline and not task.done():
                asyncio.tasks._unregister_task(task)
                _DISOWNED.append(task)

    def wait(self, futures: Sequence[Future[Any]], seconds: float | None = None) -> None:
        """Wait for the first of the futures. The borrowing thread runs the loop meanwhile."""
        if threading.current_thread() is not self._thread:
            wait(futures, seconds, FIRST_COMPLETED)
            return
        if any(future.done() for future in futures):
            return
        allow_interruptions()
        woken = self.loop.create_future()

        def settle() -> None:
            if not woken.done():
                woken.set_result(None)

        def wake(_: object) -> None:
            with suppress(RuntimeError):  # A future may end after the loop is closed.
                self.loop.call_soon_threadsafe(settle, context=Context())

        for future in futures:
            future.add_done_callback(wake)
        if seconds is not None:
            self.loop.call_later(seconds, settle)
        with self._prepared():
            while not woken.done():
                with suppress(SystemExit):  # The task that raised it keeps it for its awaiter.
                    self.loop.run_until_complete(woken)

    @contextmanager
    def _prepared(self) -> Iterator[None]:
        """Closing the loop waits for asyncio's own pool. One that the user chose is kept."""
        before: Any = getattr(self.loop, "_default_executor", None)
        if before is None or getattr(before, "_thread_name_prefix", None) == "asyncio":
            self.loop.set_default_executor(LoopExecutor())
        factory = self.loop.get_task_factory()
        self._note_owners()
        try:
            yield
        finally:
            self.loop.set_task_factory(factory)
            if before is not None:
                self.loop.set_default_executor(before)


@contextmanager
def temporary_loop() -> Iterator[BorrowedLoop]:
    """A new loop that runs in this thread."""
    # With a factory, the runner leaves the thread's current loop as it is.
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        yield BorrowedLoop(runner.get_loop())
