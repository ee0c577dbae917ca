"""Where tests are collected and run: cases become tests, floors are enforced, results sent on."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import copy_context
from functools import cached_property, partial
from typing import Any, cast

import pytest

from pytest_uaef._util.text import pluralize
from pytest_uaef.adapters import AdapterSpec, register_adapter
from pytest_uaef.agents import as_agent
from pytest_uaef.datasets import load_dataset
from pytest_uaef.errors import ConfigError, EmptyDatasetError, UaefError
from pytest_uaef.metrics import Metric
from pytest_uaef.metrics.registry import from_hook
from pytest_uaef.metrics.selection import MetricResolver
from pytest_uaef.models import AgentTrace, Case
from pytest_uaef.plugin.activation import PAYLOAD, is_dry, uses_uaef
from pytest_uaef.plugin.agent_fixtures import drop_agents
from pytest_uaef.plugin.context import Context
from pytest_uaef.plugin.evaluator import Evaluator
from pytest_uaef.plugin.extra_runner import ExtraRunner
from pytest_uaef.plugin.fixture_loops import state_loop
from pytest_uaef.plugin.gate_report import fail
from pytest_uaef.plugin.item_state import Dataset, ItemState, Shared
from pytest_uaef.plugin.judges import Judges
from pytest_uaef.plugin.markers import MarkerConfig, dataset_marker, marked_tags, repeats_of
from pytest_uaef.plugin.node_ids import (
    CASE,
    REPEAT,
    case_of,
    fixtures_of,
    repeat_id,
    test_of,
    trial_of,
)
from pytest_uaef.plugin.own_scores import as_metric
from pytest_uaef.plugin.payload import SKIPPED, TrialEncoder
from pytest_uaef.plugin.prefetch import Prefetcher, may_be_skipped
from pytest_uaef.plugin.recordable import recordable_names
from pytest_uaef.plugin.traces import TraceSource
from pytest_uaef.plugin.upcoming import Slot, Upcoming
from pytest_uaef.plugin.usage_checks import (
    check_by,
    check_parametrized,
    check_stubs_are_used,
    check_tags,
    check_test,
)
from pytest_uaef.plugin.variants import variants_of
from pytest_uaef.session.extra_trials import may_take_extra_trials
from pytest_uaef.session.replay import Replay
from pytest_uaef.simulation.state import snapshot_by
from pytest_uaef.store.case_ids import CaseIds, CaseRef

__tracebackhide__ = True

_MARKERS = pytest.StashKey[MarkerConfig]()
_STATE = pytest.StashKey[ItemState]()


@contextmanager
def _placed(node: pytest.Item) -> Iterator[None]:
    try:
        yield
    except UaefError as error:
        raise ConfigError(f"{test_of(node)}: {error}") from None


class CollectionPlugin:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._settings = context.settings
        self._encoder, self._judges = TrialEncoder(), Judges(context.config, self._settings)
        replay = Replay(context.replayed, self._settings) if context.replayed else None
        self._shared = Shared(context.session, self._judges, replay)
        self._items: dict[str, list[pytest.Item]] = {}
        self._case_ids: dict[str, CaseIds] = {}
        self._variants: dict[pytest.Item, dict[str, str]] = {}
        self._datasets: dict[str, Dataset] = {}
        self._upcoming = Upcoming(context.config)
        self._ahead = Prefetcher(context.config, self._upcoming, self._settings.concurrency)
        self.extra_runner: ExtraRunner | None = None
        self._with_cassette: Callable[[ItemState], AbstractContextManager[None]]
        self._with_cassette = lambda _: nullcontext()
        self._modules: set[str] = set()
        self._marker_configs: dict[object, MarkerConfig] = {}

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        node = metafunc.definition
        with _placed(node):
            if marker := dataset_marker(node):
                try:
                    cases = load_dataset(
                        marker.source, marker.columns, marker.sheet, base=node.path.parent
                    )
                    order = {case.id: place for place, case in enumerate(cases)}
                    dataset = Dataset(marker, all(c.trace is not None for c in cases), order)
                except EmptyDatasetError as error:
                    cases, dataset = [Case(id="empty")], Dataset(marker, False, {"empty": 0}, error)
                self._datasets[test_of(node)] = dataset
                cases.sort(key=lambda case: case.id)
                _parametrize(metafunc, CASE, cases, [case.id for case in cases])
            if (count := repeats_of(node, self._settings).n) > 1:
                _parametrize(
                    metafunc, REPEAT, list(range(count)), list(map(repeat_id, range(count)))
                )

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if module := getattr(item, "module", None):
            self._modules.add(module.__name__)
        if case := case_of(item):
            item.extra_keyword_matches.update(case.tags)

    @cached_property
    def _resolver(self) -> MetricResolver:
        hook = self._context.config.hook
        for adapters in hook.pytest_uaef_adapters():
            for adapter in adapters:
                register_adapter(adapter)
        return MetricResolver({each.name: each for each in from_hook(hook.pytest_uaef_metrics())})

    def prepare(self, items: list[pytest.Item], *, all_collected: bool) -> None:
        """Refuse any bad marker or setting before the first test runs."""
        checked = set()
        self._context.settle_what_is_kept()
        if self._settings.agent:
            as_agent(self._settings.agent, self._settings)
            if not any("uaef_trace" in fixtures_of(item) for item in items):
                raise ConfigError("--uaef-agent is run by uaef_trace, which no selected test uses.")
        for item in items:
            with _placed(item):
                item.stash[_MARKERS] = self._marker_config(item)
                check_parametrized(item, self._settings)
                check_stubs_are_used(item)
                if (test := test_of(item)) not in checked:
                    checked.add(test)
                    check_tags(self._items.get(test, [item]), self._datasets.get(test))
                    check_test(item, self._datasets.get(test), self._settings)
        if self._settings.replay:
            drop_agents(items)
        # A module that failed to import may declare the metric, and its error says more.
        if all_collected:
            check_by(self._context.config, [items, *self._items.values()])
            in_use = (
                metric for each in self._marker_configs.values() for metric in each.scorer.metrics
            )
            self._resolver.check(self._settings, [*self._recorded(items), *in_use])
        if not is_dry(self._context.config) and any(map(self._needs_default_judge, items)):
            self._judges.get(None)  # It checks the judge that it gives.
        if may_take_extra_trials(self._settings) and not is_dry(self._context.config):
            self.extra_runner = ExtraRunner(items[0].session, self._upcoming)
            self._context.config.pluginmanager.register(self.extra_runner, "uaef-extra-trials")
        if self._settings.cassettes != "off":
            from pytest_uaef.plugin.cassettes import CassettePlugin

            cassettes = CassettePlugin(items, self._context.session, self.item_state)
            self._context.config.pluginmanager.register(cassettes, "uaef-cassettes")
            self._with_cassette = cassettes.running_agent

    def _recorded(self, items: list[pytest.Item]) -> list[Metric]:
        """What the tests record, as metrics, so that settings can name it."""
        settings = self._settings
        if not (settings.fail_under or settings.metrics or settings.dimension_weights):
            return []
        tests = [*items, *(own[0] for own in self._items.values() if uses_uaef(own[0]))]
        names = {name for each in self._marker_configs.values() for name in each.recorded}
        for item in {test_of(each): each for each in tests}.values():
            names.update(recordable_names(item) or ())
        return list(map(as_metric, self._resolver.unknown(names)))

    def look_ahead(self, items: list[pytest.Item]) -> tuple[int, list[int]]:
        """Give how many coming tests can be worked on, and the places of those that gain by it."""
        return self._ahead.window, [at for at, item in enumerate(items) if self._gains(item)]

    def _gains(self, item: pytest.Item) -> bool:
        dataset, case = self._datasets.get(test_of(item)), case_of(item)
        if not (dataset and case and "uaef_trace" in fixtures_of(item)):
            return False
        is_recorded = case.trace is not None or self._settings.replay
        return dataset.marker.ahead or bool(is_recorded and item.stash[_MARKERS].scorer.judged)

    def baseline_cost(self, items: list[pytest.Item]) -> str | None:
        """Say how many agent runs a new baseline will take."""
        settings = self._settings
        if not settings.set_baseline or settings.replay or is_dry(self._context.config):
            return None
        cases = Counter(trial_of(item)[0] for item in items if self._may_run_agent(item))
        runs = sum(max(repeats, settings.baseline_trials) for repeats in cases.values())
        trials = pluralize(settings.baseline_trials, "trial")
        text = f"a baseline takes {trials} of each case: {pluralize(runs, 'agent run')}"
        return f"{text} for {pluralize(len(cases), 'case')}" if cases else None

    def _may_run_agent(self, item: pytest.Item) -> bool:
        dataset, case = self._datasets.get(test_of(item)), case_of(item)
        has_agent = self._settings.agent or (dataset and dataset.marker.agent)
        is_recorded = case and case.trace is not None and not has_agent
        return "uaef" in fixtures_of(item) and not (is_recorded or may_be_skipped(item))

    def _needs_default_judge(self, item: pytest.Item) -> bool:
        """An overriding fixture cannot be asked before its test, so that judge is checked there."""
        definitions = getattr(item, "_fixtureinfo", None) and item._fixtureinfo.name2fixturedefs  # type: ignore[attr-defined]
        ours = definitions and len(definitions.get("uaef_judge", ())) == 1
        chosen = ours or self._context.config.getoption("uaef_judge")
        return bool(item.stash[_MARKERS].scorer.judged and chosen and not may_be_skipped(item))

    def _marker_config(self, item: pytest.Item) -> MarkerConfig:
        marks, module = list(item.iter_markers("uaef")), getattr(item, "module", None)
        tags = marked_tags(item, marks)
        key = (module, id(item.get_closest_marker("uaef_repeat")), tags, *map(id, marks))
        key += (test_of(item) if marks else None,)  # Tests may differ in what they record.
        if key not in self._marker_configs:
            own = [each for each in vars(module or object).values() if isinstance(each, Metric)]
            # A copy with options is meant only where it is passed as an object.
            local = {each.name: each for each in own if not each.options}
            resolver = MetricResolver(
                self._resolver.provided, local, self._modules - {getattr(module, "__name__", "")}
            )
            self._marker_configs[key] = MarkerConfig(
                marks,
                repeats_of(item, self._settings),
                resolver,
                self._settings,
                tags,
                partial(recordable_names, item),
            )
        return self._marker_configs[key]

    def item_state(self, item: pytest.Item) -> ItemState:
        if _STATE not in item.stash:
            item.stash[_STATE] = self._new_state(self._upcoming.slot_of(item))
        return item.stash[_STATE]

    def _new_state(self, slot: Slot) -> ItemState:
        item = slot.item
        dataset = self._datasets.get(test_of(item))
        markers, ids = self._marker_config(item), self._ids_of(item)
        return ItemState(slot, markers, dataset, ids, self._shared, self._variants.get(item, {}))

    def note_items(self, items: list[pytest.Item]) -> None:
        """Remember all tests of one function, before any is deselected."""
        self._items[test_of(items[0])] = items

    def _ids_of(self, item: pytest.Item) -> CaseIds:
        if (test := test_of(item)) not in self._case_ids:
            dataset, items = self._datasets.get(test), self._items.get(test, [item])
            if dataset:
                items = sorted(items, key=lambda each: dataset.order[cast(Case, case_of(each)).id])
            inputs = {trial_of(e)[0].case_id: c.inputs if (c := case_of(e)) else [] for e in items}
            cases = [CaseRef(*each) for each in inputs.items()]
            self._variants |= variants_of(items, self._settings.by, self._context.session.redactor)
            self._case_ids[test] = self._context.session.redactor.case_ids(cases)
        return self._case_ids[test]

    def evaluator(
        self,
        request: pytest.FixtureRequest,
        adapter: AdapterSpec,
        design: Any,
        judge: Any,
        function: Any,
    ) -> Evaluator:
        state = self.item_state(request.node)
        snapshot = None if function is None else snapshot_by(function, state_loop(request))
        return Evaluator(state, adapter, design, judge, snapshot, self._ahead)

    def trace(
        self,
        request: pytest.FixtureRequest,
        agent: Any,
        adapter: AdapterSpec,
        judge: Any,
        user: Any,
        snapshot: Any,
    ) -> AgentTrace:
        state, cassette = self.item_state(request.node), self._with_cassette
        source = TraceSource(state, agent, adapter, judge, user, snapshot, cassette)
        return source.trace(request, self._ahead, self._new_state)

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self, request: pytest.FixtureRequest) -> None:
        state = request.node.stash.get(_STATE, None) if request.scope == "function" else None
        if state and state.shared_context is None:
            state.shared_context = copy_context()

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        if _MARKERS in item.stash:
            self.item_state(item)
        try:
            return (yield)
        except UaefError as error:
            if _STATE not in item.stash:
                raise
            message = item.stash[_STATE].redact(str(error))
        fail(message)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        is_extra = _STATE in item.stash and item.stash[_STATE].slot.extra
        yield from self._call_extra(item.stash[_STATE]) if is_extra else self._call_test(item)

    def _call_extra(self, state: ItemState) -> Generator[None, None, None]:
        """Only its scores count, so no other plugin may retry it or act on its failure."""
        state.raise_deferred()
        try:
            yield
            state.settle_own_scores(is_complete=True)
        except pytest.exit.Exception:
            raise
        except (Exception, pytest.fail.Exception) as error:
            state.note_error(error)

    def _call_test(self, item: pytest.Item) -> Generator[None, None, None]:
        try:
            if _STATE in item.stash:
                item.stash[_STATE].raise_deferred()
            yield
            if _STATE in item.stash and self._marker_config(item) is not item.stash[_STATE].markers:
                raise ConfigError(
                    "A uaef marker was added after the test's set-up began, too late to hold. "
                    "Put it on the test, or add it in pytest_collection_modifyitems."
                )
        except UaefError as error:
            if _STATE not in item.stash:
                raise
            message: str | None = item.stash[_STATE].redact(str(error))
        else:
            message = item.stash[_STATE].close() if _STATE in item.stash else None
        if message:
            fail(message)

    # Outermost, to see each report after xfail has had its say.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if _STATE in item.stash:
            item.stash[_STATE].see(report, call)
            if report.when == "teardown":
                if record := item.stash[_STATE].record():
                    setattr(report, PAYLOAD, self._encoder.encode(record, self._judges.used()))
                elif item.stash[_STATE].was_skipped:
                    setattr(report, PAYLOAD, SKIPPED)
                del item.stash[_STATE]
        return report


def _parametrize(metafunc: pytest.Metafunc, name: str, values: list[Any], ids: list[str]) -> None:
    if name not in metafunc.fixturenames:
        metafunc.fixturenames.append(name)
    metafunc.parametrize(name, values, ids=ids, indirect=True)
