"""From whatever the user named as the agent to an `Agent`."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pytest_uaef._util.async_bridge import run_sync
from pytest_uaef.agents.base import Agent, Ask, is_a
from pytest_uaef.agents.function import FunctionAgent
from pytest_uaef.errors import ConfigError
from pytest_uaef.settings import Settings

__tracebackhide__ = True

_KINDS = (
    "a function of the input, a LangGraph, LangChain, Strands, OpenAI Agents or Pydantic AI "
    "agent, an http(s) URL, or the ARN of an AgentCore runtime or a Bedrock agent alias"
)
_ALIAS_ARN = re.compile(r"arn:aws[a-z-]*:bedrock:([a-z0-9-]+):\d{12}:agent-alias/([^/]+)/([^/]+)")


def as_agent(spec: Any, settings: Settings | None = None) -> Agent:
    """Check what the user named as the agent. Nothing is called or opened."""
    if isinstance(spec, str):
        spec = _remote(spec.strip())
    if isinstance(spec, Agent):
        return spec.configured(settings)
    agent = _in_process(spec)
    if isinstance(agent, FunctionAgent) and agent.parameters in ([], ["session_id"]):
        return _BuiltPerCase(spec, takes_session=bool(agent.parameters))
    if agent.has_one_memory:
        raise ConfigError(
            "The agent keeps its conversation in a memory or session manager, so all cases would "
            "share it. Pass a function that makes the agent: `def make(session_id): ...`."
        )
    return agent


def _in_process(spec: Any) -> Agent:
    from pytest_uaef.agents.frameworks import LangChainAgent, OpenAiAgent, PydanticAiAgent
    from pytest_uaef.agents.strands import StrandsAgent

    kinds: dict[tuple[str, str], Callable[[Any], Agent]] = {
        ("langchain_core", "Runnable"): LangChainAgent,
        ("strands", "Agent"): StrandsAgent,
        ("strands", "MultiAgentBase"): StrandsAgent,
        ("agents", "Agent"): OpenAiAgent,
        ("pydantic_ai", "AbstractAgent"): PydanticAiAgent,
    }
    for (package, name), wrap in kinds.items():
        if is_a(spec, package, name):
            return wrap(spec)
    if is_a(spec, "langgraph", "StateGraph"):
        raise ConfigError("The agent is a StateGraph that is not compiled. Pass graph.compile().")
    if not callable(spec):
        raise ConfigError(f"The agent must be {_KINDS}, not a {type(spec).__name__}.")
    return FunctionAgent(spec)


def _remote(text: str) -> Agent:
    from pytest_uaef.agents.agentcore import AgentCoreAgent
    from pytest_uaef.agents.bedrock import BedrockAgent
    from pytest_uaef.agents.endpoint import HttpAgent

    if text.lower().startswith(("http://", "https://")):
        return HttpAgent(text)
    if text.startswith("arn:") and ":bedrock-agentcore:" in text:
        return AgentCoreAgent(text)
    if alias := _ALIAS_ARN.fullmatch(text):
        return BedrockAgent(alias[2], alias[3], region=alias[1])
    if text.startswith("arn:"):
        raise ConfigError(
            f"{text} is neither an AgentCore runtime (arn:aws:bedrock-agentcore:REGION:ACCOUNT:"
            "runtime/ID) nor a Bedrock agent alias (arn:aws:bedrock:REGION:ACCOUNT:agent-alias/"
            "AGENT/ALIAS)."
        )
    # A mistyped URL may hold a password, so it is not shown.
    raise ConfigError(
        "An agent given as text must be a URL that starts with http:// or https://, or an ARN."
    )


@dataclass(frozen=True)
class _BuiltPerCase(Agent):
    """A function that takes no input makes a new agent for each case."""

    build: Callable[..., Any]
    takes_session: bool

    @contextmanager
    def conversation(self, session_id: str) -> Iterator[Ask]:
        built = run_sync(self.build(**{"session_id": session_id} if self.takes_session else {}))
        try:
            agent = _in_process(built)
        except ConfigError:
            raise ConfigError(
                "The agent function takes no input, so it must return a framework's agent or a "
                f"function, not a {type(built).__name__}. Or give it a parameter for the input."
            ) from None
        with agent.conversation(session_id) as ask:
            yield ask
