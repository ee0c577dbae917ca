"""Working on a test function's coming cases while pytest runs its tests one at a time."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, Any

import pytest

from pytest_uaef._util.threads import Pool
from pytest_uaef.judge.cache import asking_ahead
from pytest_uaef.models import AgentTrace
from pytest_uaef.plugin.activation import is_dry
from pytest_uaef.plugin.node_ids import CASE, REPEAT, parameters_of, test_of
from pytest_uaef.plugin.upcoming import Slot, Upcoming
from pytest_uaef.plugin.workers import worker_count

if TYPE_CHECKING:
    from pytest_uaef._util.loops import BorrowedLoop

__tracebackhide__ = True

Job = Callable[[], AgentTrace]


class JudgePrefetchPool(Pool):
    def submit(self, task: Callable[[], Any]) -> "Future[Any]":
        return super().submit(partial(asking_ahead, task))


class Prefetcher:
    """`warming` runs the judge's requests, apart from the jobs, so neither starves the other."""

    def __init__(self, config: pytest.Config, upcoming: Upcoming, concurrency: int) -> None:
        size = max(1, concurrency // worker_count(config))
        self._upcoming, self.window = upcoming, 2 * size
        self._jobs, self.warming = Pool(size), JudgePrefetchPool(size)
        self._started: dict[Slot, Future[AgentTrace]] = {}
        self._seen: set[Slot] = set()
        self._group: object = None
        self._unwanted: set[str] = set()
        config.add_cleanup(self.stop)

    def trace(
        self, slot: Slot, job_for: Callable[[Slot], Job | None], loop: "BorrowedLoop | None"
    ) -> AgentTrace | None:
        """Start the coming trials, and give this one's trace if it was among them.

        A job is handed out once. The fixtures' `loop` runs only while a test waits here, so jobs
        that use it go in batches: one that outlasted the wait would count the pause as latency.
        """
        if (group := _group_of(slot.item)) != self._group:
            self.stop()
            self._group = group
        if not (loop and loop.was_used and slot in self._started):
            self._start(slot, job_for)
        future = self._started.pop(slot, None)
        if loop and future:
            loop.wait([future])
            for other in self._started.values() if loop.was_used else ():
                loop.wait([other])
        return future.result() if future else None

    def _start(self, slot: Slot, job_for: Callable[[Slot], Job | None]) -> None:
        for coming in (slot, *self._upcoming.after(slot, self.window - 1)):
            if coming in self._seen:
                continue
            if _group_of(coming.item) != self._group:
                break
            self._seen.add(coming)
            if (coming is slot or not may_be_skipped(coming.item)) and (job := job_for(coming)):
                self._started[coming] = self._jobs.submit(job)

    def wants_warming(self, item: pytest.Item) -> bool:
        return not is_dry(item.config) and test_of(item) not in self._unwanted

    def stop_warming(self, item: pytest.Item) -> None:
        """The test scores something other than what was warmed, so more would be paid for twice."""
        self._unwanted.add(test_of(item))
        self.warming.cancel_waiting()

    def stop(self) -> None:
        self._jobs.cancel_waiting()
        self.warming.cancel_waiting()
        self._started.clear()
        self._seen.clear()
        self._group = None


def _group_of(item: pytest.Item) -> object:
    """Tests of one group differ only in their case and repeat, so their fixtures are alike."""
    values = parameters_of(item)
    return test_of(item), {name: id(v) for name, v in values.items() if name not in (CASE, REPEAT)}


def may_be_skipped(item: pytest.Item) -> bool:
    """Whether its markers may skip it, or expect it to fail."""
    for mark in item.iter_markers():
        conditions = mark.args or [mark.kwargs.get("condition", True)]
        if mark.name == "skip" or (mark.name in ("skipif", "xfail") and any(conditions)):
            return True
    return False
