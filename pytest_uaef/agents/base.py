"""What every kind of agent offers: a conversation in which to ask it turn by turn."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Any, ClassVar, NamedTuple, Self

from pytest_uaef.agents.stubs.active import CaseStubs
from pytest_uaef.models import AgentTrace, as_text
from pytest_uaef.settings import Settings


class Turn(NamedTuple):
    """`history` has the earlier inputs and answers as chat messages. `turn_id` counts from 1."""

    input: Any
    session_id: str
    turn_id: int
    history: list[dict[str, str]]

    @property
    def text(self) -> str:
        return as_text(self.input)


class Reply(NamedTuple):
    """What came back from a remote agent. With an `error`, `data` is partial or None."""

    data: Any
    latency: float
    error: str | None = None


# It returns the framework's own output, or a Reply.
Ask = Callable[[Turn], Any]


class Agent(ABC):
    """Any number of threads may hold conversations with one."""

    has_own_deadline: ClassVar[bool] = False

    @abstractmethod
    def conversation(self, session_id: str) -> AbstractContextManager[Ask]:
        """Open a conversation that shares nothing with any other. This is not timed."""

    def take_stubs(self, stubs: CaseStubs) -> None:
        """Make sure that no call of a stubbed tool can reach it, or raise ConfigError."""
        raise stubs.refusal("the agent is remote, so its tools would really run")

    def configured(self, settings: Settings | None) -> Self:
        """The agent with what it left open taken from the settings, by default the ambient ones."""
        return self

    @property
    def has_one_memory(self) -> bool:
        """Whether all of its conversations would share what it remembers."""
        return False

    def recorded(self, session_id: str, since: datetime, turns: int) -> AgentTrace | None:
        """The conversation as the agent's host saw it, if the host keeps traces."""
        return None

    def without_secrets(self, error: str) -> str:
        """An error's text without the credentials that the agent was sent."""
        return error


class FrameworkAgent(Agent):
    """A framework's own object, in this process."""

    def __init__(self, agent: Any) -> None:
        self.agent = agent

    def take_stubs(self, stubs: CaseStubs) -> None:
        from pytest_uaef.agents.stubs.installing import install_in

        install_in(self.agent, stubs)


_FRAMEWORK_CLASSES = (
    ("langchain_core", "Runnable"),
    ("strands", "Agent"),
    ("strands", "MultiAgentBase"),
    ("agents", "Agent"),
    ("pydantic_ai", "AbstractAgent"),
)


def framework_class(value: object) -> str | None:
    """The package whose agent this is, if any."""
    return next((pair[0] for pair in _FRAMEWORK_CLASSES if is_a(value, *pair)), None)


def is_a(value: object, package: str, name: str) -> bool:
    """`isinstance` for a class of a framework that may not be installed."""
    return any(
        kind.__name__ == name and kind.__module__.partition(".")[0] == package
        for kind in type(value).__mro__
    )
