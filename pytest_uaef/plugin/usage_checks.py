"""Uses of the markers and fixtures that are refused before any test runs."""

import pytest

from pytest_uaef.adapters import resolve_adapter
from pytest_uaef.agents import as_agent
from pytest_uaef.errors import ConfigError
from pytest_uaef.plugin.item_state import Dataset
from pytest_uaef.plugin.markers import repeats_of
from pytest_uaef.plugin.node_ids import CASE, REPEAT, fixtures_of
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


def check_test(item: pytest.Item, dataset: Dataset | None, settings: Settings) -> None:
    fixtures = fixtures_of(item)
    if dataset:
        resolve_adapter(dataset.marker.adapter)
        if dataset.marker.agent is not None:
            as_agent(dataset.marker.agent, settings)
    if settings.replay and "uaef" in fixtures and "uaef_trace" not in fixtures:
        raise ConfigError(
            "--uaef-replay needs the uaef_trace fixture, but this test calls the agent itself. "
            "Use uaef_trace, or deselect the test."
        )
