"""Finding an agent's tools, and putting a case's stubs in their place."""

import sys
from typing import Any

from pytest_uaef.agents.stubs import langchain, openai_agents, pydantic_ai, strands
from pytest_uaef.agents.stubs.active import CaseStubs
from pytest_uaef.agents.stubs.wrapping import Found
from pytest_uaef.errors import suggest

__tracebackhide__ = True

# By a module that is loaded once the framework is in use. `agents` alone may be the user's own.
_FRAMEWORKS = {
    "langchain_core.tools.base": langchain,
    "strands.tools.decorator": strands,
    "agents.run_context": openai_agents,
    "pydantic_ai.toolsets": pydantic_ai,
}


def wrap_frameworks() -> None:
    for module, framework in _FRAMEWORKS.items():
        if module in sys.modules:
            framework.install()


def install_in(agent: Any, stubs: CaseStubs) -> None:
    """Raise ConfigError unless every stub has a tool whose body it can replace."""
    wrap_frameworks()
    tools = _tools_of(agent)
    for tool in tools:
        if tool.name in stubs.answers and tool.obstacle:
            raise stubs.refusal(tool.obstacle, tool.name)
        if tool.key is not None:
            stubs.names_of.setdefault(tool.key, []).append(tool.name)
    names = {tool.name for tool in tools}
    for name in sorted(stubs.answers.keys() - names):
        hint = f"{suggest(name, names)} " if names else ""
        raise stubs.refusal(
            f"the agent has no tool of that name that a stub can reach. {hint}Tools that a "
            "provider hosts, that are found only during the run (as from an MCP server) or that "
            "your own code runs are out of reach",
            name,
        )


def _tools_of(agent: Any) -> list[Found]:
    """Its own, and those of every agent that it hands work to."""
    seen: dict[int, Any] = {}
    waiting = [agent]
    while waiting:
        if id(value := waiting.pop()) not in seen:
            seen[id(value)] = value
            waiting += [part for each in _FRAMEWORKS.values() for part in each.parts_of(value)]
    return [value for value in seen.values() if type(value) is Found]
