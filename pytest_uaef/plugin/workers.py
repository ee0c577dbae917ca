"""A channel between xdist's controller and each worker, for what is no test report.

A worker that has run its tests waits on it for extra trials, so they work with any scheduler.
"""

from __future__ import annotations

from collections.abc import Generator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pytest_uaef.plugin.activation import LazyPlugin
    from pytest_uaef.plugin.extra_runner import Order

CHANNEL = "uaef_channel"


class ControllerLink:
    """The worker's end."""

    def __init__(self, channel: Any) -> None:
        self._channel = channel

    def send(self, *message: object) -> None:
        with suppress(OSError):  # The controller was interrupted.
            self._channel.send(message)

    def next_round(self) -> list[Order]:
        self.send("idle")
        try:
            orders: list[Order] = self._channel.receive()
        except EOFError:
            return []
        return orders

    def receive_extra(self, payload: str) -> None:
        self.send("trial", payload)


class WorkerLinks:
    """The controller's end, a plugin. A round starts when every worker is idle."""

    def __init__(self, plugin: LazyPlugin) -> None:
        self._plugin = plugin
        self._channels: dict[Any, Any] = {}
        self._idle: set[Any] = set()
        self._scheduler: Any = None
        self._has_begun = self._is_over = self._has_collected = False
        # xdist calls the method that is named after an event, in the main thread, and in order
        # with the reports.
        session: Any = plugin.config.pluginmanager.get_plugin("dsession")
        session.worker_uaef = self._receive

    def connect(self, node: Any) -> None:
        channel = self._channels[node] = node.workerinput[CHANNEL] = node.gateway.newchannel()
        channel.setcallback(lambda sent: node.notify_inproc("uaef", node=node, message=sent))
        node.workerinput["uaef_dist"] = node.config.getoption("dist")

    def pytest_testnodeready(self, node: Any) -> None:
        node.workerinput.pop(CHANNEL, None)  # Other plugins expect plain data there.

    @pytest.hookimpl(wrapper=True)
    def pytest_xdist_make_scheduler(
        self, config: pytest.Config, log: Any
    ) -> Generator[None, Any, Any]:
        from pytest_uaef.plugin.scheduling import LoadScheduling

        chosen = yield
        if type(chosen) is LoadScheduling.__base__:
            chosen = self._scheduler = LoadScheduling(config, log)
        return chosen

    def pytest_testnodedown(self, node: Any, error: object) -> None:
        if self._channels.pop(node, None) is None:
            return
        was_working = self._has_begun and not self._is_over
        self._idle.discard(node)
        if was_working:
            self._plugin.crashed += ["an extra trial"] * bool(error)
            self._is_over = True
        # Not at once: xdist has yet to report the crash and to start another worker.
        node.notify_inproc("uaef", node=node, message=("down",))

    def _receive(self, node: Any, message: tuple[Any, ...]) -> None:
        match message:
            case ("collected", window, ahead, note) if not self._has_collected:
                self._has_collected = True
                self._plugin.say(note)
                if self._scheduler:
                    self._scheduler.window, self._scheduler.ahead = window, frozenset(ahead)
            case ("trial", payload):
                self._plugin.controller.receive_extra(payload)
            case ("idle",) if node in self._channels:
                self._idle.add(node)
        if self._idle and (self._is_over or self._idle == self._channels.keys()):
            self._start_round()

    def _start_round(self) -> None:
        controller = self._plugin.controller
        orders = [] if self._is_over else controller.next_round()
        self._has_begun, self._is_over = True, not orders
        shares: dict[Any, list[Order]] = {node: [] for node in self._idle}
        for order in orders:
            # The worker that ran the test has its fixtures, and its group's.
            owner = controller.worker_of(order[0])
            shares[owner if owner in shares else next(iter(shares))].append(order)
        for node, share in shares.items():
            if share or self._is_over:
                self._idle.remove(node)
                with suppress(OSError):  # Its end is reported next.
                    self._channels[node].send(share)

    def close(self) -> None:
        """Let go of the workers that still wait."""
        for channel in self._channels.values():
            with suppress(OSError):
                channel.close()


def worker_count(config: pytest.Config) -> int:
    """Count the processes that divide the cap on concurrency."""
    count: int = getattr(config, "workerinput", {}).get("workercount", 1)
    return count
