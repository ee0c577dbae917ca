"""The real frameworks as agents: one scenario scores the same in each, and cases stay apart."""

import logging
import socket
import threading
import time
from collections import defaultdict
from typing import TypedDict

import agents as openai_agents
import pydantic_ai
import pytest
import strands
import uvicorn
from bedrock_agentcore import BedrockAgentCoreApp
from langchain.agents import create_agent
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.language_models import ParrotFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langchain_core.runnables.history import RunnableWithMessageHistory
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from strands.agent.conversation_manager import SlidingWindowConversationManager
from strands.multiagent import GraphBuilder, Swarm
from strands.session import FileSessionManager

from pytest_uaef import AgentCoreAgent, Case, GroundTruth, HttpAgent, evaluate
from pytest_uaef.agents import as_agent, run_case
from pytest_uaef.errors import ConfigError
from tests.adapters import scripted
from tests.adapters.scripted import Reply
from tests.agents.fakes import ARN, answers, run, side_by_side

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

INPUTS = ["Do you have pens and ink?", "And paper?"]
SCRIPT = [
    Reply("Checking.", [("stock", {"item": "pen"}), ("stock", {"item": "ink"})], 100, 20),
    Reply("We have both.", [], 150, 10),
    Reply("", [("stock", {"item": "card"})], 200, 10),
    Reply("We have card.", [], 250, 5),
]


def stock(item: str) -> str:
    """How many of an item are left."""
    return f"3 of {item}"


def expecting(*items):
    return GroundTruth(expected_tool_calls=[{"name": "stock", "args": {"item": i}} for i in items])


def assert_scores_as_the_scenario(trace):
    assert trace.error is None
    assert [m.content for m in trace.messages if m.role == "user"] == INPUTS
    assert answers(trace) == ["We have both.", "We have card."]
    assert [call.result for call in trace.tool_calls] == ["3 of pen", "3 of ink", "3 of card"]
    assert [(t.input_tokens, t.output_tokens) for t in trace.turns] == [(250, 30), (450, 15)]
    truth = GroundTruth(turns=[expecting("pen", "ink"), expecting("paper")])
    result = evaluate(trace, truth, metrics=["tool_selection_accuracy", "tool_trajectory"])
    assert result.scores["tool_selection_accuracy"].score == 1
    assert result.scores["tool_trajectory"].metadata["per_turn"] == [1, 0]


class SyncOnlySaver(InMemorySaver):
    async def aget_tuple(self, config):
        raise NotImplementedError


def langgraph_graph(checkpointer=None):
    model, graph = scripted.langchain_model(SCRIPT), StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode([stock]))
    graph.add_edge(START, "model").add_edge("tools", "model")
    return graph.add_conditional_edges("model", tools_condition).compile(checkpointer)


def strands_agent(script=SCRIPT, **options):
    options = {"tools": [strands.tool(stock)], "callback_handler": None} | options
    return strands.Agent(scripted.strands_model(script), **options)


def in_a_function(agent, output):
    return lambda text: output(agent, agent(text))


BUILDERS = {
    "langgraph": langgraph_graph,
    "langgraph with a checkpointer": lambda: langgraph_graph(InMemorySaver()),
    "langgraph with a sync checkpointer": lambda: langgraph_graph(SyncOnlySaver()),
    "langchain": lambda: create_agent(scripted.langchain_model(SCRIPT), [stock]),
    "strands": strands_agent,
    "strands, made for each case": lambda: lambda: strands_agent(),
    "strands with a short window": lambda: strands_agent(
        conversation_manager=SlidingWindowConversationManager(2)
    ),
    "a function that returns a result": lambda: in_a_function(strands_agent(), lambda _, r: r),
    "a function that returns the agent": lambda: in_a_function(strands_agent(), lambda a, _: a),
    "openai agents": lambda: openai_agents.Agent(
        "shop",
        model=scripted.openai_agents_model(SCRIPT),
        tools=[openai_agents.function_tool(stock)],
    ),
    "pydantic ai": lambda: pydantic_ai.Agent(scripted.pydantic_ai_model(SCRIPT), tools=[stock]),
}


@pytest.mark.parametrize("name", BUILDERS)
def test_the_scenario_in_process(name):
    assert_scores_as_the_scenario(run(BUILDERS[name](), *INPUTS))


@pytest.fixture(scope="module")
def runtime():
    """A real AgentCore app. Like the service, it takes an ARN's path for /invocations."""
    app, sessions = BedrockAgentCoreApp(), {}

    @app.entrypoint
    def invoke(payload, context):
        script = [SCRIPT[0], RuntimeError("overloaded")] if payload.get("fail") else SCRIPT
        agent = sessions.setdefault(context.session_id, strands_agent(script))
        if payload.get("stream"):
            return events(agent, payload["prompt"])
        return {"response": str(agent(payload["prompt"])), "messages": agent.messages}

    async def events(agent, prompt):
        async for event in agent.stream_async(prompt):
            yield event

    async def service(scope, receive, send):
        await app(scope | {"path": "/" + scope["path"].rpartition("/")[2]}, receive, send)

    listener = socket.create_server(("127.0.0.1", 0))
    config = uvicorn.Config(service, lifespan="off", log_config=None, ws="none")
    server = uvicorn.Server(config)
    threading.Thread(target=server.run, args=[[listener]], daemon=True).start()
    logging.getLogger("bedrock_agentcore.app").handlers.clear()
    yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    server.should_exit = True


@pytest.fixture(params=["url", "arn"])
def deployed(request, runtime, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", runtime)
    if request.param == "arn":
        return lambda **extra: AgentCoreAgent(ARN, extra=extra)
    return lambda **extra: HttpAgent(f"{runtime}/invocations", extra=extra)


@pytest.mark.parametrize("stream", [False, True])
def test_the_scenario_on_agentcore(deployed, stream):
    for trace in side_by_side(deployed(stream=stream), [INPUTS] * 3):
        assert_scores_as_the_scenario(trace)


@pytest.mark.parametrize(("stream", "calls"), [(False, 0), (True, 2)])
def test_a_model_that_fails_on_agentcore(deployed, stream, calls):
    trace = run(deployed(stream=stream, fail=True), *INPUTS)
    assert ("overloaded" if stream else "500") in trace.error
    assert (len(trace.tool_calls or ()), len(trace.turns)) == (calls, 1)


def remembering(name="memory", **options):
    """A Strands agent that answers with all that it has been told."""

    class Remembering(type(scripted.strands_model([]))):
        async def stream(self, messages, *_, **__):
            time.sleep(0.002)
            said = [
                b.get("text", "") for m in messages if m["role"] == "user" for b in m["content"]
            ]
            for event in scripted.converse_events(Reply(" ".join(said))):
                yield event

    return strands.Agent(Remembering(), name=name, callback_handler=None, **options)


def strands_graph():
    builder = GraphBuilder()
    builder.add_node(remembering(), "only")
    builder.set_max_node_executions(1)
    return builder.build()


def remembering_graph(checkpointer=None):
    async def node(state):
        said = [message.text for message in state["messages"] if message.type == "human"]
        return {"messages": [AIMessage(" ".join(said))]}

    return StateGraph(MessagesState).add_node(node).add_edge(START, "node").compile(checkpointer)


def chain(placeholder):
    parts = [
        MessagesPlaceholder(placeholder),
        *([("user", "{topic}")] * (placeholder != "messages")),
    ]
    return ChatPromptTemplate(parts) | (lambda prompt: AIMessage(prompt.to_string()))


def chain_with_its_own_history():
    histories = defaultdict(InMemoryChatMessageHistory)
    keys = {"input_messages_key": "topic", "history_messages_key": "history"}
    return RunnableWithMessageHistory(chain("history"), lambda session: histories[session], **keys)


@pytest.mark.parametrize(
    "make",
    [
        remembering,
        strands_graph,
        lambda: Swarm([remembering()]),
        remembering_graph,
        lambda: remembering_graph(InMemorySaver()),
        lambda: chain("messages"),
        lambda: chain("chat_history"),
        chain_with_its_own_history,
    ],
)
def test_one_object_remembers_a_case_and_no_other(make):
    conversations = [[f"<{n}a>", f"<{n}b>"] for n in range(6)]
    traces = side_by_side(make(), conversations)
    for inputs, trace in zip(conversations, traces, strict=True):
        assert [m.content for m in trace.messages if m.role == "user"] == inputs
        heard = [text for each in conversations for text in each if text in trace.final_answer]
        assert heard == inputs


def test_a_strands_agent_starts_each_case_as_it_was_handed_over_and_is_left_so():
    seed = [{"role": role, "content": [{"text": "seed"}]} for role in ("user", "assistant")]
    agent = remembering(messages=list(seed), state={"cart": 1}, system_prompt="Be brief.")
    agent.add_hook(lambda event: agent.state.set("cart", 2), strands.hooks.AfterInvocationEvent)
    assert answers(run(agent, "a", "b")) == ["seed a", "seed a b"]
    assert answers(run(agent, "c")) == ["seed c"]
    assert (agent.messages, agent.state.get()) == (seed, {"cart": 1})


def test_a_strands_agent_shows_its_design():
    trace = run(strands_agent(system_prompt="Be brief."), *INPUTS)
    assert (trace.model, [tool.name for tool in trace.tools]) == (scripted.MODEL, ["stock"])
    assert [m.content for m in trace.messages if m.role == "system"] == ["Be brief."]
    assert trace.cost > 0


def test_an_agent_that_is_a_tool_forgets_too():
    clerk = remembering("clerk").as_tool(preserve_context=True)
    script = [[Reply("", [("clerk", {"input": text})]), Reply("Done.")] for text in "ab"]
    boss = strands_agent([*script[0], *script[1]], tools=[clerk])
    assert [run(boss).tool_calls[0].result.strip() for _ in "ab"] == ["a", "b"]


def test_a_strands_agent_that_failed_is_ready_for_the_next_case():
    agent = strands_agent([RuntimeError("overloaded"), Reply("Fine.")])
    with pytest.raises(Exception, match="overloaded"):
        run(agent)
    assert (agent.messages, run(agent).final_answer) == ([], "Fine.")


def test_a_session_manager_needs_an_agent_for_each_case(tmp_path):
    def make(session_id):
        return remembering(session_manager=FileSessionManager(session_id, str(tmp_path)))

    with pytest.raises(ConfigError, match="all cases would share"):
        as_agent(make("one"))
    assert [answers(run(make, text, "z")) for text in "ab"] == [["a", "a z"], ["b", "b z"]]


def test_a_chat_model_and_a_graph_without_messages():
    class State(TypedDict):
        question: str
        answer: str

    graph = StateGraph(State).add_node("echo", lambda state: {"answer": state["question"]})
    with pytest.raises(ConfigError, match="not compiled"):
        as_agent(graph.add_edge(START, "echo"))
    shout = ParrotFakeChatModel() | (lambda message: message.text)
    for agent in (graph.compile(), shout):
        assert answers(run(agent, "a", "b")) == ["a", "b"]


def test_a_strands_agent_that_hangs_is_free_for_the_next_case():
    agent, hung = remembering(), threading.Event()

    def hang_once(_):
        if not hung.is_set():
            hung.set()
            threading.Event().wait()

    agent.add_hook(hang_once, strands.hooks.BeforeModelCallEvent)
    with pytest.raises(TimeoutError, match="turn 1"):
        run_case(as_agent(agent), Case(input="a"), timeout=1)
    assert answers(run(agent, "b")) == ["b"]
