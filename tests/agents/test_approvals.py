"""A paused run is resumed by the next turn, and a call that never ran does not count."""

import json
from typing import TypedDict

import agents as openai_agents
import pydantic_ai
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai.toolsets import FunctionToolset
from strands.telemetry.tracer import get_tracer

from pytest_uaef import GroundTruth, evaluate, to_trace
from pytest_uaef._util.async_bridge import run_sync
from pytest_uaef.agents.approvals import is_clear_yes
from pytest_uaef.errors import ConfigError
from pytest_uaef.models import to_plain
from tests.adapters.scripted import Reply
from tests.agents import shops
from tests.agents.shops import LOOKUP, PAID, PAUSING, REFUND, calling, outcomes, run

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

GO, THREAD = {"messages": [("user", "Refund A1")]}, {"configurable": {"thread_id": "1"}}


@pytest.fixture(autouse=True)
def nothing_paid_yet():
    PAID.clear()


def assert_waits(trace):
    assert (trace.tool_calls, trace.error, PAID) == ([], None, [])
    assert "refund" in trace.final_answer
    assert "A1" in trace.final_answer
    truth = GroundTruth(expected_tool_calls=["refund"])
    scores = evaluate(trace, truth, metrics=["tool_trajectory", "tool_success"]).scores
    assert (scores["tool_trajectory"].score, scores["tool_success"].score) == (0, None)


@pytest.mark.parametrize("name", PAUSING)
def test_a_paused_call_is_no_success_and_the_next_case_starts_anew(name):
    agent = PAUSING[name]([Reply("", [REFUND]), Reply("Hello.")])
    trace = run(agent)
    assert_waits(trace)
    assert_waits(to_trace(json.loads(json.dumps(to_plain(trace)))))
    assert (run(agent, "yes").final_answer, PAID) == ("Hello.", [])


@pytest.mark.parametrize("name", PAUSING)
def test_an_approved_call_counts_once_in_the_turn_in_which_it_ran(name):
    agent = PAUSING[name]([Reply("Hello."), *calling(REFUND), Reply("Bye.")])
    inputs = ["Hi", "Refund A1", "Yes, go ahead.", "Thanks"]
    trace = run(agent, *inputs)
    assert (outcomes(trace), PAID) == ([("refund", "paid")], ["A1"])
    assert [m.content for m in trace.messages if m.role == "user"] == inputs
    assert [len(turn.tool_calls) for turn in trace.turns] == [0, 0, 1, 0]
    assert [turn.final_answer for turn in trace.turns[2:]] == ["Done.", "Bye."]
    assert [turn.input_tokens for turn in trace.turns] == [100] * 4


@pytest.mark.parametrize("name", PAUSING)
def test_without_a_clear_yes_the_call_never_runs(name):
    agent = PAUSING[name]([*calling(REFUND), Reply("Bye.")])
    trace = run(agent, "Refund A1", "Yes, but only half", "Thanks")
    assert (trace.tool_calls, PAID) == ([], [])
    assert [turn.final_answer for turn in trace.turns[1:]] == ["Done.", "Bye."]
    [declined] = [row for m in trace.messages for row in m.metadata.get("declined_calls", ())]
    assert (declined["name"], declined["arguments"]) == REFUND


@pytest.mark.parametrize("name", PAUSING)
def test_each_pause_gets_its_own_answer(name):
    orders = [("refund", {"order": order}) for order in "ABC"]
    trace = run(PAUSING[name](calling(*orders)), "Refund all", "yes", "no", "ok")
    assert [call.arguments["order"] for call in trace.tool_calls] == PAID == ["A", "C"]
    assert (trace.final_answer, trace.input_tokens) == ("Done.", 400)


@pytest.mark.parametrize("name", PAUSING)
def test_a_call_beside_the_paused_one_counts_once(name):
    trace = run(PAUSING[name]([Reply("", [LOOKUP, REFUND]), Reply("Done.")]), "Refund A1", "ok")
    assert sorted(outcomes(trace)) == [("lookup", "found"), ("refund", "paid")]
    assert sum(message.role == "tool" for message in trace.messages) == 2


@pytest.mark.parametrize(
    "name",
    [
        "strands hook",
        "strands tool",
        "strands graph",
        "openai",
        "pydantic",
        "middleware for each call",
    ],
)
def test_a_call_that_ran_beside_the_paused_one_is_kept(name):
    assert outcomes(run(PAUSING[name]([Reply("", [LOOKUP, REFUND])]))) == [("lookup", "found")]


@pytest.mark.parametrize("name", shops.GUARDED)
def test_a_stubbed_tool_still_needs_approval(name):
    stubs = {"refund": [{"result": "first"}, {"result": "second"}]}
    trace = run(PAUSING[name](calling(REFUND, REFUND)), "Refund A1", "no", "yes", stubs=stubs)
    assert (outcomes(trace), PAID) == ([("refund", "first")], [])


@pytest.mark.parametrize(("answer", "paid"), [("no", []), ("yes", ["A1"])])
@pytest.mark.parametrize("name", shops.NESTED_PAUSING)
def test_a_pause_in_an_inner_agent(name, answer, paid):
    trace = run(shops.NESTED_PAUSING[name](calling(REFUND)), "Refund A1", answer)
    assert "A1" in trace.turns[0].final_answer
    assert (paid, trace.final_answer) == (PAID, "Done.")
    assert not any("waiting_calls" in m.metadata for m in trace.turns[1].messages)
    shown = [] if name == "openai agent as tool" else [("refund", "paid")] * len(paid)
    assert [pair for pair in outcomes(trace) if pair[0] == "refund"] == shown
    assert len({call.name for call in trace.tool_calls}) == len(trace.tool_calls)


@pytest.mark.parametrize(
    "said", ["y", "YES!", "Yes, please.", "ok, go ahead", "I approve. Thanks", "Please do it", True]
)
def test_a_clear_yes(said):
    assert is_clear_yes(said)


@pytest.mark.parametrize(
    "said",
    [
        *("", "no", "please", "thanks", "yes?", "not ok", "Don't do it", "yes, if it is free"),
        *("Yesterday", "ok 👎", "yes 50", "I can't approve", "sure...not", False, 1, {"yes": 1}),
    ],
)
def test_no_clear_yes(said):
    assert not is_clear_yes(said)


@pytest.mark.parametrize(
    ("asked", "said", "got"),
    [
        ("Go on?", "Sure!", "yes"),
        ("Go on?", "Approve", "approve"),
        ("Go on?", "no", ""),
        ("Go on?", False, False),
        ("What now: approve or reject?", "reject", ""),
        ("Refund A1, which costs $20?", "hmm", ""),
        ("How about a refund?", "hmm", ""),
        ({"action": "refund", "query": "Where is A1?"}, "hmm", ""),
        ("What is the reason?", "No, stop.", ""),
        ("I found two. Which one?", "The red one", "The red one"),
        ({"question": "Which order?"}, "A1", "A1"),
        ("Go on?", {"resume": {"type": "edit"}}, {"type": "edit"}),
    ],
)
def test_what_the_users_own_interrupt_gets(asked, said, got):
    class State(TypedDict):
        question: str
        answer: str

    builder = StateGraph(State).add_node("n", lambda _: {"answer": repr(interrupt(asked))})
    trace = run(builder.add_edge(START, "n").compile(InMemorySaver()), "Hi", said)
    assert trace.turns[0].final_answer in (asked, json.dumps(asked))
    assert trace.final_answer == repr(got)


def test_a_graph_without_a_checkpointer_cannot_be_resumed():
    assert_waits(run(shops.graph(calling(REFUND), interrupt_before=["tools"])))
    with pytest.raises(ConfigError, match="without a checkpointer"):
        run(shops.reviewed(calling(REFUND), None), "Refund A1", "yes")


def test_a_result_that_pydantic_ai_waits_for():
    def refund(order: str):
        raise pydantic_ai.CallDeferred

    trace = run(shops.pydantic(calling(REFUND), tools=[refund]), "Go", {"resume": "by hand"})
    assert outcomes(trace) == [("refund", "by hand")]
    with pytest.raises(ConfigError, match="waits for the result of 'refund'"):
        run(shops.pydantic(calling(REFUND), tools=[refund]), "Go", "yes")


@pytest.mark.parametrize(
    "record",
    [
        lambda graph: graph.invoke(GO, THREAD),
        lambda graph: graph.invoke(GO, THREAD, version="v2"),
        lambda graph: graph.invoke(GO, THREAD) and graph.get_state(THREAD),
        lambda graph: graph.stream(GO, THREAD, stream_mode="updates"),
        lambda graph: graph.stream(GO, THREAD, stream_mode="values"),
        lambda graph: graph.stream(GO, THREAD, stream_mode="values", version="v2"),
        lambda graph: graph.stream(GO, THREAD, stream_mode=["messages", "updates"], subgraphs=True),
        lambda graph: graph.astream_events(GO, THREAD),
    ],
)
@pytest.mark.parametrize("name", ["interrupt", "middleware"])
def test_a_recorded_graph_that_paused(name, record):
    assert_waits(to_trace(record(PAUSING[name](calling(REFUND)))))


@pytest.mark.parametrize("mode", ["updates", "values"])
def test_a_recorded_graph_that_was_resumed(mode):
    graph = shops.interrupting(calling(REFUND))
    runs = [list(graph.stream(sent, THREAD, stream_mode=mode)) for sent in (GO, Command(resume=1))]
    trace = to_trace(runs[0] + runs[1])
    assert (outcomes(trace), trace.final_answer) == ([("refund", "paid")], "Done.")


def test_recorded_results_that_paused():
    assert_waits(to_trace(shops.strands_hooked(calling(REFUND))("Go")))
    group = to_trace(shops.strands_graph(shops.strands_asking(calling(REFUND)))("Go"))
    assert (group.tool_calls, group.final_answer) == (None, "Refund A1?")
    agent = shops.strands_hooked(calling(REFUND))
    agent("Go")
    assert_waits(to_trace(agent))


def test_a_rejection_in_the_users_own_words_is_no_success():
    agent = PAUSING["openai"](calling(REFUND))
    result = run_sync(openai_agents.Runner.run(agent, "Go"))
    state = result.to_state()
    state.reject(result.interruptions[0], rejection_message="Not today.")
    assert to_trace(run_sync(openai_agents.Runner.run(agent, state))).tool_calls == []


@pytest.mark.parametrize(("answer", "ran"), [("yes", [("refund", "paid")]), ("no", [])])
def test_a_function_that_resumes_its_own_agent(answer, ran):
    graph = shops.reviewed(calling(REFUND))
    agent = PAUSING["strands intervention"](calling(REFUND))
    results = []

    def with_graph(text, turn_id):
        resume = Command(resume={"decisions": [{"type": "approve" if text == "yes" else "reject"}]})
        return graph.invoke(GO if turn_id == 1 else resume, THREAD)

    def with_strands(text):
        for each in results[-1].interrupts if results else ():
            text = [{"interruptResponse": {"interruptId": each.id, "response": text}}]
        results.append(agent(text))
        return results[-1]

    for function in (with_graph, with_strands):
        trace = run(function, "Refund A1", answer)
        assert (outcomes(trace), trace.turn_count, trace.input_tokens) == (ran, 2, 200)


@pytest.fixture
def spans():
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider, exporter


@pytest.mark.parametrize("asks", ["tool", "toolset"])
def test_pydantic_spans_of_a_paused_run(spans, asks):
    tools = FunctionToolset([shops.refund], requires_approval=asks == "tool")
    agent = shops.pydantic(calling(REFUND), toolsets=[tools.approval_required()])
    agent.instrument = pydantic_ai.InstrumentationSettings(tracer_provider=spans[0])
    run(agent)
    assert_waits(to_trace(spans[1]))


@pytest.mark.parametrize("name", ["strands hook", "strands tool"])
def test_strands_spans_of_a_paused_run(spans, monkeypatch, name):
    monkeypatch.setattr(get_tracer(), "tracer", spans[0].get_tracer("strands"))
    agent = PAUSING[name](calling(REFUND), trace_attributes={"session.id": "s"})
    [asked] = agent("Refund A1").interrupts
    assert_waits(to_trace(spans[1]))
    agent([{"interruptResponse": {"interruptId": asked.id, "response": "yes"}}])
    trace = to_trace(spans[1])
    assert (outcomes(trace), trace.final_answer) == ([("refund", "paid")], "Done.")


def test_a_simulated_user_approves_a_stubbed_call_in_a_case_of_its_own(project):
    project.test("""
        from contextlib import asynccontextmanager
        from contextvars import ContextVar
        from tests.agents import shops

        ORDERS = ContextVar("orders")

        @asynccontextmanager
        async def shop():
            ORDERS.set({"open": 1})
            yield shops.reviewed(shops.calling(shops.REFUND))

        def user(case, history):
            asked = 'Approve the call of refund with {"order": "A1"}?' in history[-1]["content"]
            return case.id if asked else None

        @pytest.fixture(scope="session")
        def uaef_user():
            return user

        @pytest.fixture(scope="session")
        def uaef_state():
            return lambda: ORDERS.get()

        CASES = [
            Case(
                id=answer,
                input="Refund A1",
                simulated_user={"goal": "A refund"},
                tool_stubs={"refund": {"result": "ok"}},
                expected_tool_calls=calls,
                expected_state={"open": 1},
                expected_output="Done.",
            )
            for answer, calls in [("yes", ["refund"]), ("maybe", [])]
        ]

        @pytest.mark.uaef_dataset(CASES, agent=shop, ahead=True)
        @pytest.mark.uaef(tool_trajectory=1, final_state=1, exact_match=1)
        def test_it(uaef, uaef_trace):
            uaef.evaluate(uaef_trace)
            assert shops.PAID == []
    """)
    project.run().assert_outcomes(passed=2)


def test_a_waiting_call_is_stored_redacted(project):
    project.test("""
        from tests.agents import shops

        ARGUMENTS = {"order": "jane.doe@example.com", "password": "tulip-meadow"}
        AGENT = shops.reviewed(shops.calling(("refund", ARGUMENTS)))

        @pytest.mark.uaef_dataset([Case(input="Go", expected_tool_calls=[])], agent=AGENT)
        @pytest.mark.uaef(tool_trajectory=1)
        def test_it(uaef, uaef_trace):
            uaef.evaluate(uaef_trace)
    """)
    project.run().assert_outcomes(passed=1)
    stored = project.files()
    assert ("waiting_calls" in stored, "jane.doe" in stored, "tulip" in stored) == (
        True,
        False,
        False,
    )
