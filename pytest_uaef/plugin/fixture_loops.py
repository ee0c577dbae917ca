"""Which event loop a test's async fixtures run on, under pytest-asyncio or anyio."""

import inspect
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import pytest

from pytest_uaef.plugin.agent_fixtures import AGENT, fixtures_behind
from pytest_uaef.plugin.node_ids import fixtures_of, test_of

if TYPE_CHECKING:
    from pytest_uaef._util.loops import BorrowedLoop

_BORROWED = pytest.StashKey[tuple[str, "BorrowedLoop"]]()


class FixtureLoop(NamedTuple):
    """`loop` is the one for the agent. `warning` explains a failure that the choice may cause."""

    loop: "BorrowedLoop | None" = None
    warning: str | None = None


def fixture_loop(request: pytest.FixtureRequest, *, ahead: bool) -> FixtureLoop:
    """The loop of the async fixture nearest to the agent, or else of the test's latest one."""
    item = request.node
    others = fixtures_behind(item, reversed(fixtures_of(item)))
    lasting = [each for each in others if not (ahead and each.scope == "function")]
    for definitions in (fixtures_behind(item, [AGENT]), lasting):
        if loops := _loops_of(definitions, request):
            return _first(loops, item)
    return FixtureLoop()


def state_loop(request: pytest.FixtureRequest) -> "BorrowedLoop | None":
    """The loop of the async fixture nearest to `uaef_state`, if it uses one."""
    loops = _loops_of(fixtures_behind(request.node, ["uaef_state"]), request)
    if (loop := next(iter(loops), None)) is None:
        return None
    from pytest_uaef._util.loops import BorrowedLoop

    return BorrowedLoop(loop)


def _loops_of(definitions: Iterable[Any], request: pytest.FixtureRequest) -> dict[Any, str]:
    loops: dict[Any, str] = {}
    for each in definitions:
        if each.cached_result is not None and (runner := _runner_of(each, request)):
            loop = runner.get_loop() if hasattr(runner, "get_loop") else None
            loops.setdefault(loop, each.argname)
    return loops


def _first(loops: dict[Any, str], item: pytest.Item) -> FixtureLoop:
    (loop, name), *others = loops.items()
    if loop is None:
        warning = f"The fixture {name} runs on trio, and an async agent is run on asyncio."
        return FixtureLoop(None, warning)
    if others:
        warning = (
            f"An async agent runs on the event loop of the fixture {name}, and {others[0][1]} is "
            "on another. If it uses both, give them the same loop_scope."
        )
        return FixtureLoop(_borrowed(loop, item), warning)
    return FixtureLoop(_borrowed(loop, item))


def _borrowed(loop: Any, item: pytest.Item) -> "BorrowedLoop":
    """One object for all cases of a test, so that it knows whether their agent uses it."""
    from pytest_uaef._util.loops import BorrowedLoop

    test, borrowed = item.config.stash.get(_BORROWED, (None, None))
    if borrowed is None or borrowed.loop is not loop or test != test_of(item):
        borrowed = BorrowedLoop(loop)
        item.config.stash[_BORROWED] = test_of(item), borrowed
    return borrowed


def _runner_of(definition: Any, request: pytest.FixtureRequest) -> Any:
    """Neither plugin tells its loop in public, so this follows how each chooses one."""
    function, config = definition.func, request.config
    is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
    is_marked = getattr(function, "_force_asyncio_fixture", False)
    if is_async and not is_marked and "anyio_backend" in request.fixturenames:
        runner = getattr(sys.modules.get("anyio.pytest_plugin"), "_current_runner", None)
        if runner is not None:
            return runner
    mode = config.getoption("asyncio_mode", "absent")
    if mode == "absent":
        return None
    if not (is_marked or (is_async and (mode or config.getini("asyncio_mode")) == "auto")):
        return None
    scope = getattr(function, "_loop_scope", None)
    scope = scope or config.getini("asyncio_default_fixture_loop_scope")
    if scope not in ("function", "class", "module", "package", "session"):
        scope = definition.scope
    try:
        return request.getfixturevalue(f"_{scope}_scoped_runner")
    except pytest.FixtureLookupError:  # pytest-asyncio before 1.1
        return None
