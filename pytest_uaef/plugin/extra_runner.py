"""Runs a test again as an extra trial, which no reporter sees."""

from collections import deque
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import Any, Protocol

import pytest

from pytest_uaef.models.trial import Extra
from pytest_uaef.plugin.activation import PAYLOAD
from pytest_uaef.plugin.upcoming import Slot, Upcoming

# A node id, the trial's number and why it runs.
Order = tuple[str, int, Extra]

_REPORTING = ("pytest_runtest_logstart", "pytest_runtest_logfinish", "pytest_exception_interact")


class Orders(Protocol):
    """The controller, in this process or at the other end of a worker's channel."""

    def next_round(self) -> list[Order]: ...
    def receive_extra(self, payload: str) -> None: ...


class ExtraRunner:
    """A plugin that keeps wider fixtures alive past the last test, until `run` has ended."""

    def __init__(self, session: pytest.Session, upcoming: Upcoming) -> None:
        self._session, self._upcoming = session, upcoming
        self._last_test: pytest.Item | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> object:
        if nextitem is not None:
            return None
        self._last_test = item
        # A hook cannot change the arguments of those after it, so it calls them itself.
        arguments = {"item": item, "nextitem": item.parent}
        results = (
            hook.function(*(arguments[name] for name in hook.argnames))
            for hook in reversed(item.config.hook.pytest_runtest_protocol.get_hookimpls())
            if not (hook.wrapper or hook.hookwrapper or hook.plugin is self)
        )
        return next(result for result in results if result is not None)

    def run(self, controller: Orders) -> None:
        """Run round after round, until the controller has no more or the session must stop."""
        items = {item.nodeid: item for item in self._session.items}
        while not self._must_stop and (orders := controller.next_round()):
            slots = deque(Slot(items[nodeid], repeat, extra) for nodeid, repeat, extra in orders)
            self._upcoming.extra = slots
            while slots and not self._must_stop:
                controller.receive_extra(self._run(slots[0].item))
                slots.popleft()
        self._tear_down(None)

    @property
    def _must_stop(self) -> bool:
        return bool(self._session.shouldfail or self._session.shouldstop)

    def _run(self, item: pytest.Item) -> str:
        self._tear_down(item.parent)
        if getattr(item, "_instance", None) is not None:  # A method gets a new `self`.
            del item._instance  # type: ignore[attr-defined]
            item._obj = None  # type: ignore[attr-defined]
        reports: list[pytest.TestReport] = []
        hooks_for = self._session.gethookproxy
        with pytest.MonkeyPatch.context() as patch:
            # Subtests and other plugins' protocols report through `item.ihook` too.
            patch.setattr(self._session, "gethookproxy", lambda p: _Muted(hooks_for(p), reports))
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=item.parent)
        payloads: Iterable[str | None] = (getattr(each, PAYLOAD, None) for each in reports[::-1])
        return next(filter(None, payloads))

    def _tear_down(self, kept: object) -> None:
        """End the fixtures that `kept` does not share. An error counts against the last test."""
        session, last = self._session, self._last_test
        capture: Any = session.config.pluginmanager.get_plugin("capturemanager")
        with capture.item_capture("teardown", last) if capture and last else nullcontext():
            tear_down: Callable[[Any], None] = session._setupstate.teardown_exact
            call = pytest.CallInfo.from_call(
                lambda: tear_down(kept), "teardown", (KeyboardInterrupt, pytest.exit.Exception)
            )
        if call.excinfo and last:
            last.ihook.pytest_runtest_logreport(
                report=pytest.TestReport.from_item_and_call(last, call)
            )


class _Muted:
    """An item's hooks, with those that report a test replaced."""

    def __init__(self, hooks: object, reports: list[pytest.TestReport]) -> None:
        self._hooks, self._reports = hooks, reports

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)

    def __getattr__(self, name: str) -> Any:
        return (lambda **_: None) if name in _REPORTING else getattr(self._hooks, name)
