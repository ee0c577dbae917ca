"""Watches a session, and starts the real plugin the moment something uses it.

`CollectionPlugin` works where tests are collected and run; `Controller` where their reports
arrive. Under xdist those are different processes.
"""

from __future__ import annotations

from collections.abc import Generator, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pytest

from pytest_uaef.errors import UaefError
from pytest_uaef.plugin.options import MARKERS, given_flags, has_settings
from pytest_uaef.plugin.workers import CHANNEL, ControllerLink, WorkerLinks

if TYPE_CHECKING:
    from pytest_uaef.plugin.collection import CollectionPlugin
    from pytest_uaef.plugin.context import Context
    from pytest_uaef.plugin.controller import Controller

PLUGIN = pytest.StashKey["LazyPlugin"]()
PAYLOAD = "uaef_payload"

_FIXTURES = frozenset({"uaef", "uaef_case", "uaef_trace", "uaef_baseline"})


def uses_uaef(node: pytest.Item, fixtures: Iterable[str] | None = None) -> bool:
    used = getattr(node, "fixturenames", ()) if fixtures is None else fixtures
    return not _FIXTURES.isdisjoint(used) or any(m.name in MARKERS for m in node.iter_markers())


def is_dry(config: pytest.Config) -> bool:
    return bool(config.option.collectonly or config.getoption("setuponly", False))


class LazyPlugin:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.usage_error: str | None = None
        self.deselected: set[str] = set()
        self.skipped_files: set[str] = set()
        self.uncollected: list[str] = []
        self.crashed: list[str] = []
        self._in_worker = hasattr(config, "workerinput")
        self._retried: set[tuple[object, str]] = set()
        self._started = False
        self._note: str | None = None
        self._workers: WorkerLinks | None = None
        channel = getattr(config, "workerinput", {}).pop(CHANNEL, None)
        self._link = ControllerLink(channel) if channel else None

    @cached_property
    def context(self) -> Context:
        from pytest_uaef.plugin.context import Context

        return Context(self.config)

    @cached_property
    def collection(self) -> CollectionPlugin:
        from pytest_uaef.plugin.collection import CollectionPlugin

        collection = CollectionPlugin(self.context)
        self.config.pluginmanager.register(collection, "uaef-collection")
        return collection

    @cached_property
    def controller(self) -> Controller:
        from pytest_uaef.plugin.controller import Controller

        controller = Controller(self.context, self)
        self.config.pluginmanager.register(controller, "uaef-controller")
        self._started = True
        return controller

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        # Settings from files and variables wait: they must not disturb a run of other tests.
        if given_flags(self.config) and not self._in_worker:
            try:
                _ = self.controller
            except UaefError as error:
                raise pytest.UsageError(f"uaef: {error}") from None

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        if self._workers is None:
            self._workers = WorkerLinks(self)
            self.config.pluginmanager.register(self._workers, "uaef-workers")
        self._workers.connect(node)
        if has_settings(self.config):
            try:
                node.workerinput["uaef"] = self.context.for_workers
            except UaefError as error:
                node.workerinput["uaef"] = {"error": str(error)}

    @pytest.hookimpl(trylast=True)
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if self.usage_error is None and uses_uaef(metafunc.definition, metafunc.fixturenames):
            try:
                self.collection.parametrize(metafunc)
            except UaefError as error:
                self.usage_error = str(error)

    @pytest.hookimpl(wrapper=True)
    def pytest_pycollect_makeitem(self) -> Generator[None, Any, Any]:
        made = yield
        if isinstance(made, list) and made and "collection" in vars(self):
            self.collection.note_items(made)
        return made

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.uncollected.append(report.nodeid)
        elif report.skipped:
            self.skipped_files.add(report.nodeid)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if "context" in vars(self) and (shard := self.context.settings.shard):
            from pytest_uaef.plugin.shards import split

            items[:], others = split(items, shard)
            narrowed = set(self.deselected)
            self.config.hook.pytest_deselected(items=others)
            self.deselected = narrowed

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        self.deselected.update(item.nodeid.partition("[")[0] for item in items if uses_uaef(item))

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if self.usage_error is None and (items := list(filter(uses_uaef, session.items))):
            try:
                self.collection.prepare(items, all_collected=not self.uncollected)
                self._note = self.collection.baseline_cost(items)
                if self._link:
                    ahead = self.collection.look_ahead(session.items)
                    self._link.send("collected", *ahead, self._note)
            except UaefError as error:
                self.usage_error = str(error)
        if self._in_worker:
            # A worker cannot raise a usage error, so it runs nothing and tells the controller.
            output = self.config.workeroutput  # type: ignore[attr-defined]
            output["uaef"] = {"error": self.usage_error, "deselected": list(self.deselected)}
            if self.usage_error:
                session.items.clear()
        elif self.usage_error:
            raise pytest.UsageError(f"uaef: {self.usage_error}")

    def say(self, text: str | None) -> None:
        """Print a line while the tests run."""
        reporter: Any = self.config.pluginmanager.get_plugin("terminalreporter")
        if text and reporter:
            if self.config.get_terminal_writer().width_of_current_line:
                reporter.line("")  # The line of dots is unfinished.
                reporter.currentfspath = None
            reporter.write_line(f"uaef: {text}")

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        output = getattr(node, "workeroutput", {}).get("uaef", {})
        self.usage_error = self.usage_error or output.get("error")
        self.deselected.update(output.get("deselected", ()))

    # Last, so that xdist has sent the payload before it is dropped from the report.
    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        payload = report.__dict__.pop(PAYLOAD, None)
        if self._in_worker:
            return
        attempt = getattr(report, "node", None), report.nodeid
        if report.outcome == "rerun":  # type: ignore[comparison-overlap]
            self._retried.add(attempt)
        elif report.when == "setup":
            self._retried.discard(attempt)
        elif report.when == "???":  # type: ignore[comparison-overlap]
            self.crashed.append(report.nodeid)
        if payload is not None:
            self.controller.receive(payload, report, is_retried=attempt in self._retried)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        stopped = True
        try:
            self.say(None if self._in_worker else self._note)
            outcome = yield
            self._run_extra_trials(session)
            stopped = False
        finally:
            if self._workers:
                self._workers.close()
            if self.skipped_files and not self._in_worker and has_settings(self.config):
                with suppress(UaefError):  # They may be meant for other tests.
                    _ = self.controller
            if self._started and not (self.usage_error or is_dry(self.config)):
                self.controller.finish(session, stopped=stopped)
        if self.usage_error and not self._in_worker:
            raise pytest.UsageError(f"uaef: {self.usage_error}")
        return outcome

    def _run_extra_trials(self, session: pytest.Session) -> None:
        if "collection" in vars(self) and self.collection.extra_runner and not self.usage_error:
            self.collection.extra_runner.run(self._link or self.controller)
            if session.shouldfail and not self._in_worker:
                raise session.Failed(session.shouldfail)
            if session.shouldstop and not self._in_worker:
                raise session.Interrupted(session.shouldstop)
