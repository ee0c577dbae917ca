"""A case's stubs for the length of one conversation."""

from contextlib import AbstractContextManager

from pytest_uaef.agents.base import Agent
from pytest_uaef.agents.stubs.active import CaseStubs, running
from pytest_uaef.errors import ConfigError
from pytest_uaef.models import Case

__tracebackhide__ = True


def check_stubs(case: Case, agent: Agent) -> CaseStubs:
    """Raise ConfigError if the agent cannot take them."""
    stubs = CaseStubs(case.id, case.tool_stubs)
    if stubs.answers:
        agent.take_stubs(stubs)
    return stubs


def stubs_unused(case: Case) -> ConfigError:
    return CaseStubs(case.id, case.tool_stubs).refusal(
        "only uaef_trace installs stubs, and this test does not use it. Use uaef_trace with the "
        "uaef_dataset marker, or move them to the case's metadata and install them yourself"
    )


def stubs_of(case: Case, agent: Agent) -> AbstractContextManager[None]:
    """They answer while the result is entered."""
    return running(check_stubs(case, agent))
