"""Real Pydantic AI and OpenAI Agents runs."""

import asyncio

import agents
import pydantic_ai
import pytest
from pydantic import BaseModel
from pydantic_ai.models.instrumented import InstrumentationSettings

from pytest_uaef.adapters import to_trace
from tests.adapters.scenario import (
    ANSWER,
    COST,
    QUESTION,
    SCRIPT,
    assert_is_the_scenario,
    handoffs,
    said_by,
    span_recorder,
    stock,
)
from tests.adapters.scripted import Reply, openai_agents_model, pydantic_ai_model


class Count(BaseModel):
    pens: int


def run_pydantic_ai(script, **options):
    def retried(item: str) -> str:
        try:
            return stock(item)
        except ValueError as error:
            raise pydantic_ai.ModelRetry(str(error)) from None

    provider, exporter = span_recorder()
    tools = [pydantic_ai.Tool(retried, name="stock")]
    model = pydantic_ai_model(script)
    agent = pydantic_ai.Agent(model, tools=tools, instructions="Be brief.", **options)
    agent.instrument = InstrumentationSettings(tracer_provider=provider)
    return asyncio.run(agent.run(QUESTION)), exporter


def test_pydantic_ai_in_each_form():
    result, spans = run_pydantic_ai(SCRIPT)
    for native in (result, result.all_messages(), result.all_messages_json(), spans):
        trace = to_trace(native)
        assert_is_the_scenario(trace)
        assert (trace.framework, said_by(trace, "system")) == ("pydantic_ai", ["Be brief."])
        assert trace.cost == pytest.approx(COST)
        assert trace.latency > 0


def test_pydantic_ais_retry_is_no_turn_and_its_output_tool_no_call():
    script = [Reply("Three."), Reply("", [("final_result", {"pens": 3})])]
    result, spans = run_pydantic_ai(script, output_type=Count)
    for native in (result, result.all_messages(), spans):
        trace = to_trace(native)
        assert (trace.final_answer, trace.tool_calls, len(trace.turns)) == ('{"pens": 3}', [], 1)


def run_openai_agents(agent):
    return asyncio.run(agents.Runner.run(agent, QUESTION))


def shop():
    tools = [agents.function_tool(stock)]
    return agents.Agent("shop", model=openai_agents_model(SCRIPT), tools=tools, instructions="Hi.")


def test_an_openai_agents_result():
    trace = to_trace(run_openai_agents(shop()))
    assert_is_the_scenario(trace)
    assert ([tool.name for tool in trace.tools], said_by(trace, "system")) == (["stock"], ["Hi."])
    assert trace.cost == pytest.approx(COST)


def test_an_openai_agents_handoff():
    model = openai_agents_model([Reply("", [("transfer_to_shop", {})])])
    result = run_openai_agents(agents.Agent("triage", model=model, handoffs=[shop()]))
    live, stored = to_trace(result), to_trace(result.to_input_list())
    assert (handoffs(live), handoffs(stored)) == ([("triage", "shop")], [(None, "shop")])
    for trace in (live, stored):
        assert [call.agent for call in trace.tool_calls[1:]] == ["shop"] * 3
        assert trace.final_answer == ANSWER
