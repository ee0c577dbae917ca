"""The trials that this process will run next."""

from collections import deque
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import pytest

from pytest_uaef.models.trial import Extra


class Slot(NamedTuple):
    """One trial of a test. Only an extra one has a `repeat` other than its item's own."""

    item: pytest.Item
    repeat: int | None = None
    extra: Extra | None = None


class Upcoming:
    """`extra` holds the round of extra trials that is under way, the running one first."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self.extra: deque[Slot] = deque()

    def slot_of(self, running: pytest.Item) -> Slot:
        return self.extra[0] if self.extra else Slot(running)

    def after(self, running: Slot, most: int) -> list[Slot]:
        if running.extra:
            return list(islice(self.extra, 1, 1 + most))
        items = running.item.session.items
        if hasattr(self._config, "workerinput"):
            return [Slot(items[index]) for index in self._queued(most)]
        start = self._places.get(running.item, len(items)) + 1
        return list(map(Slot, items[start : start + most]))

    @cached_property
    def _places(self) -> dict[pytest.Item, int]:
        session: Any = self._config.pluginmanager.get_plugin("session")
        return {item: place for place, item in enumerate(session.items)}

    @cached_property
    def _worker(self) -> Any:
        plugins = self._config.pluginmanager.get_plugins()
        return next(each for each in plugins if type(each).__name__ == "WorkerInteractor")

    def _queued(self, most: int) -> list[int]:
        """Give the tests that xdist has sent to this worker, and cannot take back."""
        worker, queued = self._worker, []
        may_be_stolen = self._config.workerinput.get("uaef_dist") == "worksteal"  # type: ignore[attr-defined]
        if hasattr(worker.torun, "lock") and not may_be_stolen:
            with worker.torun.lock() as queue:
                queued = list(islice(queue, most - 1))
        return [index for index in (worker.nextitem_index, *queued) if type(index) is int]
