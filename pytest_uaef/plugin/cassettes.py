"""Gives each trial its cassette, and fails the trial whose cassette failed."""

import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import pytest

from pytest_uaef.cassettes.cassette import Cassette
from pytest_uaef.cassettes.current import FINDER, using
from pytest_uaef.cassettes.intercept import intercepting
from pytest_uaef.errors import CassetteError
from pytest_uaef.plugin.activation import uses_uaef
from pytest_uaef.plugin.cassette_places import CassetteFolder, TrialPlace
from pytest_uaef.plugin.item_state import ItemState
from pytest_uaef.plugin.node_ids import fixtures_of
from pytest_uaef.plugin.upcoming import Slot
from pytest_uaef.scoring.inputs import inputs_of
from pytest_uaef.session.eval_session import EvalSession
from pytest_uaef.store.case_ids import CaseRef

__tracebackhide__ = True

_NO_CONTEXT = (
    "The agent called its model from a thread that does not say which of the cases that run side "
    "by side it works for. Start the thread's work with contextvars.copy_context().run, or leave "
    "out ahead=True."
)


class CassettePlugin:
    def __init__(
        self,
        items: list[pytest.Item],
        session: EvalSession,
        state_of: Callable[[pytest.Item], ItemState],
    ) -> None:
        self._session, self._settings, self._state_of = session, session.settings, state_of
        self._fixtures = {name for item in items for name in fixtures_of(item)}
        self._lock = threading.Lock()
        self._folders: dict[str, CassetteFolder] = {}
        self._open: dict[Slot, tuple[Cassette, TrialPlace]] = {}
        self._refreshed: set[Slot] = set()
        # The cassette of the test or wider fixture that pytest runs, and those of running agents.
        self._running: Cassette | None = None
        self._agents: set[Cassette] = set()
        items[0].config.add_cleanup((undo := ExitStack()).close)
        undo.enter_context(intercepting(self._find, offline=self._settings.cassettes == "only"))

    def _find(self) -> Cassette | None:
        if finder := FINDER.get():
            return finder()
        candidates = {*self._agents.copy(), *filter(None, [self._running])}
        if candidates <= {self._running}:
            return self._running
        for cassette in candidates:
            cassette.failure = cassette.failure or CassetteError(_NO_CONTEXT)
        raise CassetteError(_NO_CONTEXT)

    def _folder(self, test: str) -> CassetteFolder:
        if test not in self._folders:
            self._folders[test] = CassetteFolder(self._session.redactor.id(test), self._settings)
        return self._folders[test]

    def _cassette(self, state: ItemState) -> Cassette:
        """A trial that ran ahead has another state than its test, but the same slot."""
        with self._lock:
            if state.slot not in self._open:
                truth = state.case and state.case.ground_truth
                case = CaseRef(state.key.case_id, inputs_of(state.case), truth)
                mode, folder = self._settings.cassettes, self._folder(state.key.test)
                place = TrialPlace(folder, case, state.ids, state.repeat)
                # A test that is retried must not replace its recording with a luckier one.
                mode = "on" if mode == "refresh" and state.slot in self._refreshed else mode
                self._open[state.slot] = Cassette(place, mode, self._settings), place
            return self._open[state.slot][0]

    @contextmanager
    def running_agent(self, state: ItemState) -> Iterator[None]:
        cassette = self._cassette(state)
        self._agents.add(cassette)
        try:
            with using(lambda: cassette), _failure_first(cassette):
                yield
        finally:
            self._agents.discard(cassette)

    @contextmanager
    def _running_as(self, cassette: Cassette | None) -> Iterator[None]:
        outer, self._running = self._running, cassette
        try:
            # Looked up at each call, since an async plugin may keep this context for later tests.
            with using(lambda: self._running):
                yield
        finally:
            self._running = outer

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        if not uses_uaef(item):
            with self._running_as(None):
                return (yield)
        state = self._state_of(item)
        state.cassette = cassette = self._cassette(state)
        # A failure that set-up survives is raised in the test, like an agent's.
        with self._running_as(cassette), _failure_first(cassette, only_if_raised=True):
            return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        cassette = self._state_of(item).cassette if uses_uaef(item) else None
        with self._running_as(cassette), _failure_first(cassette):
            return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, None, None]:
        cassette = self._state_of(item).cassette if uses_uaef(item) else None
        has_failed = bool(cassette and cassette.failure)
        try:
            with self._running_as(cassette), _failure_first(cassette, only_if_raised=has_failed):
                return (yield)
        finally:
            if uses_uaef(item):
                self._close(self._state_of(item))

    def _close(self, state: ItemState) -> None:
        if state.slot not in self._open:
            return
        cassette, place = self._open.pop(state.slot)
        if cassette.failure:
            state.drop_scores(cassette.failure)
        truths = [each.result.ground_truth for each in state.evaluations]
        expected = [state.case and state.case.ground_truth, *truths]
        try:
            traces = [state.trace, *(each.result.trace for each in state.evaluations)]
            state.cassette_use = use = cassette.close(traces, expected)
        except CassetteError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        if cassette.mode == "refresh" and use and use.digest:
            self._refreshed.add(state.slot)
            # The gate's extra trials must not meet the draws from before the refresh.
            if state.repeat == 0:
                place.remove_trials_from(state.markers.repeats.n)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
    ) -> Generator[None, Any, Any]:
        """A wider fixture has its own cassettes, as any test may be its first or its last."""
        if fixturedef.scope == "function":
            return (yield)
        # Finalizers run last to first, so these two stand around the fixture's own.
        fixturedef.addfinalizer((teardown := ExitStack()).close)
        around = self._running_fixture(fixturedef.argname, request, "teardown")
        try:
            with self._running_fixture(fixturedef.argname, request, "fixture"):
                return (yield)
        except CassetteError as error:
            # Later tests get the error too, and not what the fixture made of it.
            fixturedef.cached_result = None, fixturedef.cache_key(request), (error, None)  # type: ignore[arg-type]
            raise
        finally:
            fixturedef.addfinalizer(lambda: teardown.enter_context(around))

    @contextmanager
    def _running_fixture(
        self, fixture: str, request: pytest.FixtureRequest, part: str
    ) -> Iterator[None]:
        if fixture not in self._fixtures:
            # Only a test that asks for it by `getfixturevalue` has a cassette at its set-up.
            with self._running_as(None if part == "teardown" else self._running):
                yield
            return
        name = "::".join(filter(None, [request.node.nodeid, f"{fixture}.{part}"]))
        case = CaseRef(str(getattr(request, "param_index", 0) or ""), [])
        place = TrialPlace(self._folder(name), case, self._session.redactor.case_ids([case]), 0)
        cassette = Cassette(place, self._settings.cassettes, self._settings)
        with self._running_as(cassette), _failure_first(cassette):
            yield
        cassette.close()


@contextmanager
def _failure_first(cassette: Cassette | None, *, only_if_raised: bool = False) -> Iterator[None]:
    """Raise the cassette's failure in place of whatever the agent or its SDK made of it."""
    try:
        yield
    except (Exception, pytest.fail.Exception, pytest.skip.Exception):
        if cassette:
            cassette.raise_failure()
        raise
    if cassette and not only_if_raised:
        cassette.raise_failure()
