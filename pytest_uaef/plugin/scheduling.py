"""xdist's default scheduler, made to tell a worker enough coming tests to keep it busy."""

from itertools import islice, takewhile
from math import ceil
from typing import Any

from xdist import scheduler  # type: ignore[import-untyped]


class LoadScheduling(scheduler.LoadScheduling):  # type: ignore[misc]
    """Keeps a worker's queue `window` tests long, as far as they are among those in `ahead`.

    Other tests are dealt as xdist deals them.
    """

    window = 0
    ahead: frozenset[int] = frozenset()

    def check_schedule(self, node: Any, duration: float = 0) -> None:
        if self.ahead and not node.shutting_down:
            self._send_tests(node, 0)
        super().check_schedule(node, duration)

    def _send_tests(self, node: Any, num: int) -> None:
        if self.ahead:
            left = len(self.pending) + sum(map(len, self.node2pending.values()))
            wanted = min(self.window + 1, ceil(left / len(self.node2pending)))
            room = max(wanted - len(self.node2pending[node]), 0)
            num = max(
                num, len(list(takewhile(self.ahead.__contains__, islice(self.pending, room))))
            )
        super()._send_tests(node, num)
