"""The fixtures. Each hands over to the `CollectionPlugin`."""

from typing import TYPE_CHECKING, Any

import pytest

from pytest_uaef.plugin.activation import PLUGIN

if TYPE_CHECKING:
    from collections.abc import Callable

    from pytest_uaef.models import AgentTrace, Case, Run
    from pytest_uaef.plugin.collection import CollectionPlugin
    from pytest_uaef.plugin.evaluator import Evaluator

__all__ = [
    "_uaef_repeat",
    "uaef",
    "uaef_adapter",
    "uaef_agent",
    "uaef_baseline",
    "uaef_case",
    "uaef_dataset",
    "uaef_design",
    "uaef_judge",
    "uaef_state",
    "uaef_trace",
    "uaef_user",
]


def _collection(request: pytest.FixtureRequest) -> "CollectionPlugin":
    return request.config.stash[PLUGIN].collection


@pytest.fixture
def uaef(
    request: pytest.FixtureRequest,
    uaef_adapter: Any,
    uaef_design: Any,
    uaef_judge: Any,
    uaef_state: Any,
) -> "Evaluator":
    """Scores and records an agent's runs: `uaef.evaluate(run)`."""
    return _collection(request).evaluator(
        request, uaef_adapter, uaef_design, uaef_judge, uaef_state
    )


@pytest.fixture
def uaef_case(request: pytest.FixtureRequest) -> "Case":
    """This test's case from the `uaef_dataset` marker."""
    from pytest_uaef.models.copying import copy_data

    # A copy, so that what the test changes reaches neither its score nor the next repeat.
    return copy_data(_collection(request).item_state(request.node).given_case())


@pytest.fixture
def uaef_trace(
    request: pytest.FixtureRequest,
    uaef_agent: Any,
    uaef_adapter: Any,
    uaef_judge: Any,
    uaef_user: Any,
    uaef_state: Any,
) -> "AgentTrace":
    """The case's recorded trace, or the agent's run of it, turn by turn and timed."""
    return _collection(request).trace(
        request, uaef_agent, uaef_adapter, uaef_judge, uaef_user, uaef_state
    )


@pytest.fixture
def uaef_dataset(request: pytest.FixtureRequest) -> "Callable[..., list[Case]]":
    """Loads a dataset by a path relative to the test file."""
    from functools import partial

    from pytest_uaef.datasets import load_dataset

    return partial(load_dataset, base=request.path.parent)


@pytest.fixture(scope="session")
def uaef_baseline(pytestconfig: pytest.Config) -> "Run | None":
    """The run that --uaef-baseline names, or None."""
    return pytestconfig.stash[PLUGIN].context.baseline


@pytest.fixture(scope="session")
def uaef_agent() -> Any:
    """Override it to give `uaef_trace` an agent."""


@pytest.fixture(scope="session")
def uaef_adapter() -> Any:
    """Override it to choose how runs are read. By default their shape decides."""


@pytest.fixture(scope="session")
def uaef_design() -> Any:
    """Override it to describe the agent. What it leaves out is read from the traces."""


@pytest.fixture(scope="session")
def uaef_judge() -> Any:
    """Override it to choose the judge: a spec, or a `ScriptedJudge`. By default settings do."""


@pytest.fixture(scope="session")
def uaef_user() -> Any:
    """Override it to choose who plays simulated users: a spec, or a function (case, history)."""


@pytest.fixture(scope="session")
def uaef_state() -> Any:
    """Override it to return a function that gives a snapshot, for `expected_state`."""


@pytest.fixture
def _uaef_repeat() -> None:
    """Only a name to parametrize repeats over."""
