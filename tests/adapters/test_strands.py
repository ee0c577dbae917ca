"""Real Strands agents, Swarms and Graphs, and their spans."""

import pytest
from pydantic import BaseModel
from strands import Agent, tool
from strands.multiagent import GraphBuilder, Swarm
from strands.telemetry import get_tracer

from pytest_uaef.adapters import load_trace, to_trace
from pytest_uaef.errors import TraceError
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
from tests.adapters.scripted import MODEL, Reply, converse_events, strands_model


@pytest.fixture
def spans(monkeypatch):
    provider, exporter = span_recorder()
    monkeypatch.setattr(get_tracer(), "tracer", provider.get_tracer("strands"))
    return exporter


def agent(script=SCRIPT, name="shop", tools=()):
    return Agent(
        strands_model(script),
        name=name,
        tools=[tool(stock), *tools],
        system_prompt="Be brief.",
        callback_handler=None,
    )


def test_an_agent_its_result_its_messages_and_its_spans_agree(spans):
    shop = agent()
    result = shop(QUESTION)
    wrapped = {"messages": shop.messages, "metrics_summary": result.metrics.get_summary()}
    for native in (result, shop, shop.messages, result.metrics, wrapped, spans):
        trace = to_trace(native)
        assert_is_the_scenario(trace)
        assert trace.framework == "strands"
    for trace in (to_trace(shop), to_trace(spans)):
        assert (trace.model, said_by(trace, "system")) == (MODEL, ["Be brief."])
        assert [schema.parameters["required"] for schema in trace.tools] == [["item"]]
        assert trace.cost == pytest.approx(COST)
        assert trace.latency > 0


def test_spans_as_the_console_prints_them(spans, tmp_path):
    agent()(QUESTION)
    printed = "\n".join(span.to_json() for span in spans.get_finished_spans())
    (tmp_path / "spans.txt").write_text(printed)
    assert_is_the_scenario(load_trace(tmp_path / "spans.txt"))


def test_a_stream():
    assert_is_the_scenario(to_trace(agent().stream_async(QUESTION)))


def test_a_stored_result_does_not_claim_that_nothing_was_called():
    trace = to_trace(agent()(QUESTION).to_dict())
    assert (trace.final_answer, trace.tool_calls, trace.input_tokens) == (ANSWER, None, None)


def test_a_result_holds_only_its_own_turn_though_the_metrics_pile_up(spans):
    shop = agent([*SCRIPT, Reply("Bye.", [], 7, 2)])
    first, second = shop(QUESTION), shop("Thanks.")
    assert_is_the_scenario(to_trace(first))
    assert (to_trace(second).tool_calls, to_trace(second).input_tokens) == ([], 7)
    for native in (shop, spans):
        assert [turn.input_tokens for turn in to_trace(native).turns] == [450, 7]


def test_spans_of_two_agents_are_two_conversations(spans):
    agent()(QUESTION)
    agent()(QUESTION)
    with pytest.raises(TraceError, match="2 conversations"):
        to_trace(spans)


def test_a_conversation_inside_one_span_keeps_its_turns(spans):
    shop = agent([*SCRIPT, Reply("Bye.", [], 7, 2)])
    with get_tracer().tracer.start_as_current_span("conversation"):
        shop(QUESTION)
        shop("Thanks.")
    trace = to_trace(spans)
    assert said_by(trace, "user") == [QUESTION, "Thanks."]
    assert [turn.input_tokens for turn in trace.turns] == [450, 7]


def test_a_model_that_fails_leaves_its_error_in_the_spans(spans):
    with pytest.raises(Exception, match="overloaded"):
        agent([SCRIPT[0], RuntimeError("overloaded")])(QUESTION)
    trace = to_trace(spans)
    assert "overloaded" in trace.error
    assert (len(trace.tool_calls), trace.final_answer) == (2, None)


def test_an_agent_as_a_tool(spans):
    clerk = agent([Reply("", [("stock", {"item": "pen"})]), Reply("Three.")], "clerk")
    script = [Reply("", [("clerk", {"input": "Count the pens."})]), Reply(ANSWER)]
    streamed = to_trace(agent(script, "boss", [clerk.as_tool()]).stream_async(QUESTION))
    for trace in (streamed, to_trace(spans)):
        assert [call.name for call in trace.tool_calls] == ["clerk", "stock"]
        assert [(h.to_agent, h.message) for h in trace.handoffs] == [("clerk", "Count the pens.")]
        assert (len(trace.turns), trace.final_answer, trace.input_tokens) == (1, ANSWER, 400)


def swarm():
    def pass_to(name):
        return Reply("", [("handoff_to_agent", {"agent_name": name, "message": "Yours."})])

    boss = agent([pass_to("clerk"), Reply("Passed."), Reply(ANSWER)], "boss")
    clerk = agent([SCRIPT[1], pass_to("boss"), Reply("Passed back.")], "clerk")
    return Swarm([boss, clerk])


def test_a_swarm_that_returns_to_its_first_agent(spans):
    team = swarm()
    result = team(QUESTION)
    detailed = [to_trace(result), to_trace(spans), to_trace(swarm().stream_async(QUESTION))]
    for trace in detailed:
        assert [call.agent for call in trace.tool_calls] == ["boss", "clerk", "clerk"]
        assert [handoff.message for handoff in trace.handoffs] == ["Yours.", "Yours."]
    for trace in (*detailed, to_trace(result.to_dict()), to_trace(team.serialize_state())):
        assert handoffs(trace) == [("boss", "clerk"), ("clerk", "boss")]
        assert (trace.final_answer, trace.input_tokens, len(trace.turns)) == (ANSWER, 650, 1)


def test_the_users_words_are_found_without_the_swarms_own_span(spans):
    swarm()(QUESTION)
    inner = [span for span in spans.get_finished_spans() if span.name != "invoke_swarm"]
    assert said_by(to_trace(inner), "user") == [QUESTION]


def test_a_graph(spans):
    builder = GraphBuilder()
    builder.add_node(agent([Reply("Count them.")], "plan"), "plan")
    builder.add_node(agent(SCRIPT, "shop"), "shop")
    builder.add_edge("plan", "shop")
    builder.set_max_node_executions(2)
    result = builder.build()(QUESTION)
    for trace in (to_trace(result), to_trace(spans)):
        assert handoffs(trace) == [("plan", "shop")]
        assert [call.agent for call in trace.tool_calls] == ["shop"] * 3
        assert (trace.final_answer, trace.input_tokens, len(trace.turns)) == (ANSWER, 550, 1)


def test_a_structured_output_is_the_answer_and_no_call():
    class Count(BaseModel):
        pens: int

    result = agent([Reply("", [("Count", {"pens": 3})])])(QUESTION, structured_output_model=Count)
    trace = to_trace(result)
    assert (trace.final_answer, trace.tool_calls) == ('{"pens": 3}', [])


def test_a_stream_that_stops_in_the_middle_of_a_reply_is_an_error():
    events = list(converse_events(Reply(ANSWER)))
    assert to_trace({"stream": iter(events)}).error is None
    assert "middle of a reply" in to_trace(events[:2]).error


@pytest.mark.parametrize("route", ["abca", "abcb", "abac"])
def test_a_stored_swarm_result_ends_with_its_last_speaker(route):
    script = []
    for target in route[1:]:
        script += [Reply("", [("handoff_to_agent", {"agent_name": target, "message": "Go."})])]
        script += [Reply("Passed on.")]
    script.append(Reply("Done."))
    for number, reply in enumerate(script):
        reply.input_tokens += number**2
    model = strands_model(script)
    swarm = Swarm([Agent(model, name=name, callback_handler=None) for name in "abc"])
    trace = to_trace(swarm("Help.").to_dict())
    assert (trace.final_answer, trace.messages[-1].agent) == ("Done.", route[-1])
