"""Uses of the markers and fixtures that are refused before any test runs."""

from collections.abc import Iterable, Sequence

import pytest

from pytest_uaef.adapters import resolve_adapter
from pytest_uaef.agents import as_agent
from pytest_uaef.agents.stubs.cases import stubs_unused
from pytest_uaef.errors import ConfigError, suggest
from pytest_uaef.models import Case
from pytest_uaef.plugin.activation import uses_uaef
from pytest_uaef.plugin.agent_fixtures import is_made_for_each_test
from pytest_uaef.plugin.item_state import Dataset
from pytest_uaef.plugin.markers import repeats_of, tags_of
from pytest_uaef.plugin.node_ids import CASE, REPEAT, case_of, fixtures_of, parameters_of
from pytest_uaef.plugin.variants import names_in
from pytest_uaef.session.variants import check_name
from pytest_uaef.settings import Settings


def check_parametrized(item: pytest.Item, settings: Settings) -> None:
    names = {"uaef_dataset": CASE, "uaef_repeat": REPEAT}
    callspec = getattr(item, "callspec", None)
    for mark in item.iter_markers():
        if mark.name in names:
            applied = callspec and names[mark.name] in callspec.params
            late = callspec and any(mark is each for each in callspec.marks)
            if late or not (
                applied or (mark.name == "uaef_repeat" and repeats_of(item, settings).n == 1)
            ):
                raise ConfigError(
                    f"{mark.name} makes tests, so it must stand on a plain test function, its "
                    "class or its module: not on a pytest.param or a unittest method."
                )


def check_stubs_are_used(item: pytest.Item) -> None:
    fixtures = fixtures_of(item)
    if "uaef_trace" in fixtures:
        return
    given = parameters_of(item).values() if "uaef" in fixtures else [case_of(item)]
    for case in given:
        if isinstance(case, Case) and case.tool_stubs:
            raise stubs_unused(case)


def check_tags(items: Sequence[pytest.Item], dataset: Dataset | None) -> None:
    """`items` are all those of one test, before any is deselected."""
    if dataset and dataset.error:
        return  # An empty dataset fails its test, and says so.
    marks = {id(mark): mark for item in items for mark in item.iter_markers("uaef")}
    known = {tag for item in items if (case := case_of(item)) for tag in case.tags}
    for tag in sorted({tag for mark in marks.values() for tag in tags_of(mark)} - known):
        hint = suggest(tag, known) if dataset else "Tags are those of a uaef_dataset's cases."
        raise ConfigError(f"no case has the tag {tag!r}, so its floors would never hold. {hint}")


def check_by(config: pytest.Config, tests: Iterable[Sequence[pytest.Item]]) -> None:
    """Only the flag is checked: a project's setting may be meant for its other tests."""
    if name := config.getoption("uaef_by"):
        items = (item for items in tests for item in items if uses_uaef(item))
        check_name(name, names_in(items), "--uaef-by")


def check_test(item: pytest.Item, dataset: Dataset | None, settings: Settings) -> None:
    fixtures = fixtures_of(item)
    if dataset:
        resolve_adapter(dataset.marker.adapter)
        if dataset.marker.agent is not None:
            as_agent(dataset.marker.agent, settings)
        elif dataset.marker.ahead and "uaef_trace" in fixtures:
            _check_agent_lasts(item, settings)
        if dataset.marker.ahead and "uaef_trace" in fixtures and not settings.replay:
            _check_world_lasts(item)
    if settings.replay and "uaef" in fixtures and "uaef_trace" not in fixtures:
        raise ConfigError(
            "--uaef-replay needs the uaef_trace fixture, but this test calls the agent itself. "
            "Use uaef_trace, or deselect the test."
        )


def _check_world_lasts(item: pytest.Item) -> None:
    for name in ("uaef_state", "uaef_user"):
        if is_made_for_each_test(item, name):
            raise ConfigError(
                f"ahead=True would use this test's {name}, a function-scoped fixture, for the "
                'coming cases. Give it scope="module", or remove ahead=True.'
            )


def _check_agent_lasts(item: pytest.Item, settings: Settings) -> None:
    if is_made_for_each_test(item) and not (settings.agent or settings.replay):
        raise ConfigError(
            "ahead=True would run the coming cases on this test's uaef_agent, a function-scoped "
            'fixture, and on the fixtures behind it. Give it scope="module", and have it return a '
            "function that makes the agent if each case needs a new one. Or remove ahead=True."
        )
