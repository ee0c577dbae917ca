"""From whatever the user named as the agent to an `Agent`."""

import re
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Any

from pytest_uaef.agents.base import Agent, framework_class, is_a
from pytest_uaef.agents.factory import Factory, is_factory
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
    if not framework_class(spec):
        if isinstance(spec, AbstractContextManager | AbstractAsyncContextManager) and (
            not callable(spec) or type(spec).__module__ == "contextlib"
        ):
            raise ConfigError(
                "The agent is a context manager, which serves one case at most. Pass the function "
                "that makes it: agent=make, not agent=make()."
            )
        if callable(spec) and is_factory(spec):
            return Factory(spec, _in_process)
    agent = _in_process(spec)
    if agent.has_one_memory:
        raise ConfigError(
            "The agent keeps its conversation in a memory or session manager, so all cases would "
            "share it. Pass a function that makes the agent: `def make(session_id): ...`."
        )
    return agent


def _in_process(spec: Any) -> Agent:
    from pytest_uaef.agents.frameworks import LangChainAgent, OpenAiAgent, PydanticAiAgent
    from pytest_uaef.agents.strands import StrandsAgent

    kinds: dict[str, Callable[[Any], Agent]] = {
        "langchain_core": LangChainAgent,
        "strands": StrandsAgent,
        "agents": OpenAiAgent,
        "pydantic_ai": PydanticAiAgent,
    }
    if package := framework_class(spec):
        return kinds[package](spec)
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
