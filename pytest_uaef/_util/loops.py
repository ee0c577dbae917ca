"""The event loops on which users' async functions run."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from pytest_uaef._util.threads import Pool

T = TypeVar("T")

# Frameworks run blocking models and tools in the loop's pool. With asyncio's few threads, cases
# that run side by side would queue there, and the wait would count as latency.
_LOOP_THREADS = 256


class LoopExecutor(ThreadPoolExecutor):
    """A `Pool` of the type that asyncio demands. It passes the context on, and lets exit be."""

    def __init__(self) -> None:
        super().__init__()
        self._pool = Pool(_LOOP_THREADS)

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return self._pool.submit(partial(fn, *args, **kwargs))
