"""Python functions as agents, and what becomes of their replies over several turns."""

import asyncio
import subprocess
import sys
import threading
import time
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_uaef import AgentCoreAgent, AgentTrace, BedrockAgent, Case, HttpAgent, Message
from pytest_uaef.agents import as_agent, run_case
from pytest_uaef.errors import ConfigError, DatasetError, TraceError
from pytest_uaef.settings import Settings
from tests.agents.fakes import ARN, answers, run, side_by_side
from tests.builders import exchange

URL = "http://127.0.0.1:8080/chat"


async def later(text):
    return text.upper()


def pieces(text):
    yield from text.upper()


async def pieces_later(text):
    for piece in text.upper():
        yield piece


class Shouter:
    async def __call__(self, text):
        return text.upper()


@pytest.mark.parametrize(
    "agent", [str.upper, later, pieces, pieces_later, Shouter(), Shouter, partial(later)]
)
def test_every_kind_of_function(agent):
    trace = run(agent, "hi")
    assert [(m.role, m.content) for m in trace.messages] == [("user", "hi"), ("assistant", "HI")]
    assert trace.tool_calls is None


def test_latency_is_measured_to_the_end_of_a_stream_and_for_each_turn():
    def slow(text):
        yield "a"
        time.sleep(0.02)
        yield "b"

    trace = run(slow, "one", "two")
    assert all(turn.latency >= 0.02 for turn in trace.turns)
    assert trace.latency == pytest.approx(sum(turn.latency for turn in trace.turns))


def test_a_function_gets_what_it_asks_for():
    seen = []

    def agent(text, session_id, *, history, turn_id, other=None):
        seen.append((session_id, turn_id, [each["content"] for each in history]))
        return text * 2

    run(agent, "a", "b")
    run(agent, "c")
    assert [each[1:] for each in seen] == [(1, []), (2, ["a", "aa"]), (1, [])]
    assert seen[0][0] == seen[1][0] != seen[2][0]


def test_the_agent_cannot_change_the_case():
    case = Case(input={"city": "Zürich"})
    trace = run_case(as_agent(lambda sent: sent.pop("city")), case)
    assert (case.input, trace.messages[0].content) == ({"city": "Zürich"}, '{"city": "Zürich"}')


def test_blocking_work_of_async_agents_does_not_queue():
    together = threading.Barrier(32)

    async def agent(text):
        await asyncio.to_thread(together.wait, 20)
        return text

    assert len(side_by_side(agent, [["hi"]] * 32)) == 32


def test_an_exception_keeps_its_traceback():
    async def broken(text):
        yield "a"
        raise KeyError("model")

    with pytest.raises(KeyError) as caught:
        run(broken)
    assert caught.traceback[-1].name == "broken"


@pytest.mark.parametrize("agent", [lambda text: None, lambda text: iter(())])
def test_no_output_is_an_error(agent):
    with pytest.raises(TraceError):
        run(agent)


def test_a_case_needs_an_input():
    with pytest.raises(DatasetError, match="no input"):
        run_case(as_agent(str.upper), Case(id="blank"))


@given(
    inputs=st.lists(st.sampled_from(["yes", "no", "go on"]), min_size=1, max_size=5),
    kept=st.integers(1, 5),
    wording=st.sampled_from(["{}", "Question: {}"]),
)
def test_however_much_history_a_reply_repeats_each_turn_counts_once(inputs, kept, wording):
    turns = []

    def agent(text):
        turns.append(exchange(wording.format(text), len(turns)))
        return [{"role": "system", "content": "Be brief."}, *(m for t in turns[-kept:] for m in t)]

    trace = run(agent, *inputs)
    assert [call.arguments["n"] for call in trace.tool_calls] == list(range(len(inputs)))
    assert answers(trace) == [f"answer {n}" for n in range(len(inputs))]
    assert len(trace.messages) == 1 + 4 * len(inputs)


def test_examples_in_the_prompt_are_not_the_agents_work():
    trace = run(lambda text: exchange("An example", 7) + exchange(text, 0))
    assert [call.arguments for call in trace.tool_calls] == [{"n": 0}]


def test_a_turn_in_which_the_agent_prompts_itself_is_kept_whole():
    history = []

    def agent(text):
        history.extend(exchange(text, len(history)) + exchange("Check that.", len(history) + 4))
        return history

    assert [call.arguments["n"] for call in run(agent, "a", "b").tool_calls] == [0, 4, 8, 12]


@pytest.mark.parametrize(
    ("reported", "own"),
    [
        ([(70, 10), (160, 25), (270, 30)], [(70, 10), (90, 15), (110, 5)]),
        ([(70, 10), (90, 15), (110, 20)], None),
        ([(70, 10), (70, 10), (70, 10)], None),
    ],
    ids=["running totals", "each turn's own", "constant"],
)
def test_usage_beside_the_whole_history(reported, own):
    history, usage = [], iter(reported)

    def agent(text):
        history.extend([Message(role="user", content=text), Message(role="assistant", content="k")])
        tokens = dict(zip(("input_tokens", "output_tokens"), next(usage), strict=True))
        return AgentTrace(messages=list(history), **tokens)

    trace = run(agent, "a", "b", "c")
    assert [(turn.input_tokens, turn.output_tokens) for turn in trace.turns] == (own or reported)
    assert trace.input_tokens == sum(tokens for tokens, _ in own or reported)


def test_a_function_with_no_input_makes_an_agent_for_each_case():
    def make(session_id):
        heard = []
        return lambda text: heard.append(text) or f"{session_id} {heard}"

    first, second = run(make, "a", "b"), run(make, "c")
    assert first.final_answer == f"{first.session_id} ['a', 'b']"
    assert second.final_answer == f"{second.session_id} ['c']"
    with pytest.raises(ConfigError, match="takes no input"):
        run(lambda: "an answer")


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: 3, "not a int"),
        (lambda: "user:hunter22@localhost:8080", "starts with http://"),
        (lambda: "http://user:hunter22@:80", "not a URL"),
        (lambda: "http://localhost:port/", "not a URL"),
        (lambda: "arn:aws:lambda:us-east-1:123456789012:function:f", "neither"),
        (lambda: ARN.replace("runtime/", "memory/"), "no AgentCore runtime"),
        (lambda: AgentCoreAgent("shop-AbCdE12345"), "whole ARN"),
        (lambda: AgentCoreAgent(ARN, bearer_token=""), "unset"),
        (lambda: BedrockAgent("my agent", "ALIAS"), "not the name"),
        (lambda: lambda text, database: text, "database"),
        (lambda: HttpAgent(URL, timeout=0), "above 0"),
        (lambda: HttpAgent(URL, field_map={"qeury": "q"}), "Did you mean 'query'"),
        (lambda: HttpAgent(URL, field_map={"query": "session_id.text"}), "two fields"),
        (lambda: HttpAgent(URL, headers={"X-Key": "hunter22\r\nX-Admin: 1"}), "one line"),
        (lambda: HttpAgent(URL, headers={"X-Key": None}), "unset"),
    ],
)
def test_a_bad_agent(make, words):
    with pytest.raises(ConfigError, match=words) as caught:
        as_agent(make())
    assert "hunter22" not in str(caught.value)


def test_the_timeout_comes_from_the_settings_unless_the_agent_has_one():
    settings = Settings(agent_timeout=7)
    specs = [URL, ARN, HttpAgent(URL, timeout=2)]
    assert [as_agent(spec, settings).timeout for spec in specs] == [7, 7, 2]


def test_each_turn_keeps_the_answer_and_calls_of_a_reply_without_messages():
    agent = as_agent(lambda sent: {"final_answer": sent.upper(), "tool_calls": [{"name": sent}]})
    trace = run_case(agent, Case(turns=[Case(input="a"), Case(input="b")]))
    turns = [(turn.final_answer, [call.name for call in turn.tool_calls]) for turn in trace.turns]
    assert turns == [("A", ["a"]), ("B", ["b"])]


def test_no_kind_of_agent_is_imported_until_it_is_named():
    code = "import sys, pytest_uaef.plugin.collection; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    kinds = {f"pytest_uaef.agents.{name}" for name in ("remote", "frameworks", "strands")}
    assert "pytest_uaef.agents" in loaded
    assert kinds.isdisjoint(loaded)
