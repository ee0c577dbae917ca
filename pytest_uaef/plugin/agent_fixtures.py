"""The fixtures behind `uaef_agent`. pytest has no public way to read or change them."""

from collections.abc import Container, Iterable
from typing import Any

import pytest

from pytest_uaef.plugin import fixtures

AGENT = "uaef_agent"
# Only a live agent has a use for these.
_LIVE = (AGENT, "uaef_state", "uaef_user")


def definitions_of(item: pytest.Item) -> dict[str, Any]:
    """By name, the definitions of each fixture that the test uses. The last one is in force."""
    info = getattr(item, "_fixtureinfo", None)
    return info.name2fixturedefs if info else {}


def fixtures_behind(
    item: pytest.Item, names: Iterable[str], without: Container[tuple[str, str]] = ()
) -> list[Any]:
    """The definitions that these fixtures need, nearest first, but for one fixture's request."""
    definitions, found = definitions_of(item), []
    waiting = [(name, len(definitions.get(name, ())) - 1) for name in names]
    for name, place in waiting:
        if place >= 0 and (definition := definitions[name][place]) not in found:
            found.append(definition)
            # A fixture that asks for its own name gets the one that it overrides.
            waiting += [
                (each, place - 1 if each == name else len(definitions.get(each, ())) - 1)
                for each in definition.argnames
                if (name, each) not in without
            ]
    return found


def is_made_for_each_test(item: pytest.Item, name: str = AGENT) -> bool:
    """Whether it is a function-scoped fixture. A wider one cannot ask for one."""
    return any(
        # `parametrize("uaef_agent", ...)` gives ready objects through a fixture of pytest's own.
        each.scope == "function" and not each.func.__module__.startswith("_pytest.")
        for each in definitions_of(item).get(name, ())[-1:]
    )


def drop_agents(items: Iterable[Any]) -> None:
    """Take the user's agent, state and simulator from the tests, with what only they need.

    One is not taken where the test or another fixture asks for it.
    """
    for item in items:
        definitions = definitions_of(item)
        ours = {
            name: own
            for name in _LIVE
            if (
                own := [
                    d for d in definitions.get(name, ()) if d.func.__module__ == fixtures.__name__
                ]
            )
        }
        if not ours:
            continue
        behind = {each.argname for each in fixtures_behind(item, ours)}
        others = [name for name in item.fixturenames if name not in behind]
        roots = [*item._fixtureinfo.initialnames, *others]
        our_requests = {(asker, name) for asker in ("uaef", "uaef_trace") for name in ours}
        needed = {each.argname for each in fixtures_behind(item, roots, our_requests)}
        if dropped := ours.keys() - needed:
            # All tests of a function share these two, but each has made its request from them.
            unused = behind - needed - dropped
            item.fixturenames[:] = [name for name in item.fixturenames if name not in unused]
            definitions.update({name: ours[name] for name in dropped})
            item._initrequest()
