"""Calling a live agent, and fetching the traces that a deployed one left.

Every test run imports this, so it leaves out the remote kinds.
"""

from pytest_uaef.agents.base import Agent
from pytest_uaef.agents.conversation import run_case
from pytest_uaef.agents.spec import as_agent

__all__ = ["Agent", "as_agent", "run_case"]
