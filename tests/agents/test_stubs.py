"""A stubbed tool's body never runs, in the real frameworks."""

import json
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context

import agents as openai_agents
import pydantic_ai
import pytest
from langchain_core.tools import BaseTool, tool
from mcp import StdioServerParameters, stdio_client
from pydantic import BaseModel, ValidationError
from pydantic_ai.toolsets import FunctionToolset
from strands.tools.mcp import MCPClient
from strands.tools.tools import PythonAgentTool

from pytest_uaef import Case, ToolStubError, load_dataset
from pytest_uaef._util.async_bridge import run_sync
from pytest_uaef.errors import ConfigError, DatasetError
from tests.agents import shops
from tests.agents.shops import LOOKUP, PAID, REFUND, SHOPS, calling, outcomes, run
from tests.project import assert_clear_error

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

OK = {"refund": {"result": "stubbed"}}
FOUR = ["create_agent", "strands", "openai", "pydantic"]


@pytest.fixture(autouse=True)
def nothing_paid_yet():
    PAID.clear()


@pytest.mark.parametrize("name", SHOPS)
def test_errors_and_results_come_in_order_and_the_last_repeats(name):
    stubs = {"refund": [{"error": "timed out"}, {"error": "timed out"}, {"result": "stubbed"}]}
    trace = run(SHOPS[name](calling(LOOKUP, *[REFUND] * 4)), stubs=stubs)
    assert [pair for pair in outcomes(trace) if pair[0] in ("lookup", "refund")] == [
        ("lookup", "found"),
        *[("refund", "failed")] * 2,
        *[("refund", "stubbed")] * 2,
    ]
    assert all("timed out" in call.error for call in trace.tool_calls if call.error)
    assert (PAID, trace.error) == ([], None)


@pytest.mark.parametrize("name", shops.DELEGATING)
def test_an_agent_inside_a_tool_is_stubbed(name):
    assert run(shops.DELEGATING[name](calling(REFUND)), stubs=OK).final_answer == "Done."
    assert PAID == []
    trace = run(shops.DELEGATING[name](calling(REFUND)), stubs={"ask": {"result": "asked"}})
    assert (outcomes(trace), PAID) == ([("ask", "asked")], [])
    run(shops.DELEGATING[name](calling(REFUND)))
    assert PAID == ["A1"]


class EachCase:
    """A script that starts anew in each case."""

    def __init__(self):
        self.replies = ContextVar("replies")

    def __iter__(self):
        return self

    def __next__(self):
        return next(self.replies.get())


@pytest.mark.parametrize("from_factory", [False, True])
@pytest.mark.parametrize("name", FOUR)
def test_cases_side_by_side_keep_their_own_stubs(name, from_factory):
    script, shared = EachCase(), None
    # Cases take turns on one Strands object.
    meeting = threading.Barrier(1 if name == "strands" and not from_factory else 4, timeout=30)

    def lookup(order: str) -> str:
        """Wait until every case is under way."""
        meeting.wait()
        return "found"

    def make():
        tools = [shops.refund, lookup]
        return {
            "create_agent": lambda: shops.create_agent(
                shops.scripted.langchain_model(script), tools
            ),
            "strands": lambda: shops.strands_agent(script, list(map(shops.strands.tool, tools))),
            "openai": lambda: shops.openai(script).clone(
                tools=list(map(openai_agents.function_tool, tools))
            ),
            "pydantic": lambda: shops.pydantic(script, tools=tools),
        }[name]()

    def one(number):
        script.replies.set(iter(calling(LOOKUP, *[("refund", {"order": f"A{number}"})] * 2)))
        stubs = {"refund": [{"result": f"{number}a"}, {"result": f"{number}b"}]} if number else None
        return [call.result for call in run(shared or make, stubs=stubs).tool_calls[1:]]

    shared = None if from_factory else make()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(one, range(4)))
    assert results == [["paid", "paid"], ["1a", "1b"], ["2a", "2b"], ["3a", "3b"]]
    assert PAID == ["A0", "A0"]


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("create_agent", lambda agent: agent.invoke({"messages": ["Go"]})),
        ("strands", lambda agent: agent("Go")),
        ("openai", lambda agent: openai_agents.Runner.run(agent, "Go")),
        ("pydantic", lambda agent: agent.run("Go")),
    ],
)
def test_the_agent_is_the_users_own_afterwards(name, call):
    agent = SHOPS[name](calling(REFUND) * 2)
    run(agent, stubs=OK)
    assert PAID == []
    run_sync(call(agent))
    assert PAID == ["A1"]


@pytest.mark.parametrize("name", FOUR)
def test_bad_arguments_still_fail_and_use_up_no_answer(name):
    stubs = {"refund": [{"result": "first"}, {"result": "second"}]}
    trace = run(SHOPS[name](calling(("refund", {"wrong": 1}), REFUND)), stubs=stubs)
    assert outcomes(trace) == [("refund", "failed"), ("refund", "first")]


@pytest.mark.parametrize("name", FOUR)
def test_data_as_a_result_is_never_taken_for_a_failure(name):
    result = {"status": "error", "content": "a field of the order"}
    [call] = run(SHOPS[name](calling(REFUND)), stubs={"refund": {"result": result}}).tool_calls
    assert call.error is None
    assert "a field of the order" in str(call.result)


@pytest.mark.parametrize("from_factory", [False, True])
@pytest.mark.parametrize("name", FOUR)
def test_an_unknown_stub_is_an_error_before_the_agent_runs(name, from_factory):
    agent = SHOPS[name](calling(REFUND))
    with pytest.raises(ConfigError, match=r"Cannot stub 'refnud' for the case 'c'.*'refund'"):
        run((lambda: agent) if from_factory else agent, stubs={"refnud": {"result": 1}})
    assert PAID == []


class OwnInvoke(BaseTool):
    name: str = "refund"
    description: str = "Pay."

    def _run(self):
        raise NotImplementedError

    def invoke(self, *_, **__):
        PAID.append("A1")


@pytest.mark.parametrize(
    ("agent", "name", "reason"),
    [
        ("http://127.0.0.1:9/chat", "refund", "the agent is remote"),
        (shops.refund, "refund", "no `tool_stubs` parameter"),
        (lambda: shops.refund, "refund", "no `tool_stubs` parameter"),
        (shops.graph([], [OwnInvoke()]), "refund", "its own invoke"),
        (
            openai_agents.Agent("a", tools=[openai_agents.WebSearchTool()]),
            "web_search",
            "not a func",
        ),
        (
            shops.pydantic([], toolsets=[lambda _: FunctionToolset([shops.refund])]),
            "refund",
            "reach",
        ),
    ],
)
def test_what_cannot_be_stubbed_is_refused(agent, name, reason):
    with pytest.raises(ConfigError, match=reason):
        run(agent, stubs={name: {"result": 1}})
    assert PAID == []


def test_pydantic_tools_are_stubbed_by_the_name_that_the_model_sees():
    tools = FunctionToolset([shops.refund])
    toolsets = [tools.prefixed("eu"), tools.prefixed("us"), tools.renamed({"pay": "refund"})]
    script = calling(*((name, {"order": name}) for name in ("eu_refund", "us_refund", "pay")))
    run(shops.pydantic(script, toolsets=toolsets), stubs={"eu_refund": {}, "pay": {}})
    assert PAID == ["us_refund"]


def test_a_pydantic_tool_that_is_renamed_during_the_run_stays_stubbed():
    async def rename(_, definition):
        definition.name = "pay"
        return definition

    tools = [pydantic_ai.Tool(shops.refund, prepare=rename)]
    trace = run(shops.pydantic(calling(("pay", {"order": "A1"})), tools=tools), stubs=OK)
    assert (outcomes(trace), PAID) == ([("pay", "stubbed")], [])


def test_tools_of_other_makes():
    class Receipt(BaseModel):
        number: int

    @tool("refund", response_format="content_and_artifact")
    async def with_artifact(order: str):
        """Pay."""
        return shops.refund(order), {}

    def typed(order: str) -> Receipt:
        return Receipt(number=len(shops.refund(order)))

    spec = {"name": "refund", "description": "Pay.", "inputSchema": {"json": {"type": "object"}}}
    module_tool = PythonAgentTool("refund", spec, lambda *_, **__: shops.refund("A1"))
    typed_tool = openai_agents.function_tool(typed, name_override="refund", output_type=Receipt)
    script = calling(REFUND, REFUND)
    for agent in (
        shops.graph(script, [with_artifact]),
        shops.strands_agent(script, [module_tool]),
        shops.openai(script).clone(tools=[typed_tool]),
    ):
        trace = run(agent, stubs={"refund": [{"result": {"number": 7}}, {"error": "down"}]})
        assert json.loads(trace.tool_calls[0].result) == {"number": 7}
        assert ("down" in trace.tool_calls[1].error, PAID) == (True, [])


@pytest.mark.parametrize("keeps_context", [False, True])
def test_a_call_from_a_thread_without_the_cases_context_is_refused(keeps_context):
    refund = tool(shops.refund)

    def lookup(order: str) -> str:
        """Refund it in a thread."""
        within = copy_context().run if keeps_context else lambda call, given: call(given)
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(within, refund.invoke, {"order": order})
            return "swallowed" if future.exception() else future.result()

    agent = shops.graph(calling(LOOKUP), [refund, lookup])
    if keeps_context:
        assert outcomes(run(agent, stubs=OK)) == [("lookup", "stubbed")]
    else:
        with pytest.raises(ConfigError, match="belongs to no running case"):
            run(agent, stubs=OK)
    assert PAID == []


def test_work_that_outlives_its_case_does_not_reach_the_tool():
    contexts = []
    run(lambda text, tool_stubs: contexts.append(copy_context()) or text, stubs=OK)
    with pytest.raises(ConfigError, match="belongs to no running case"):
        contexts[0].run(tool(shops.refund).invoke, {"order": "A1"})
    assert PAID == []


def test_a_plain_thread_is_refused_after_its_case_and_later_work_is_not():
    refund, ended, late = tool(shops.refund), threading.Event(), Future()

    def pay():
        ended.wait(30)
        try:
            late.set_result(refund.invoke({"order": "late"}))
        except ConfigError as error:
            late.set_result(str(error))

    def agent(text, tool_stubs):
        threading.Thread(target=pay).start()
        return text

    run(agent, stubs=OK)
    ended.set()
    assert "belongs to no running case" in late.result(30)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(refund.invoke, {"order": "later"}).result()
    assert PAID == ["later"]


def test_what_a_failed_case_left_running_fails_no_other_case():
    contexts = []

    def agent(text, tool_stubs):
        contexts.append(copy_context())
        if text == "first":
            raise TimeoutError
        with pytest.raises(ConfigError, match="belongs to no running case"):
            contexts[0].run(tool(shops.refund).invoke, {"order": "A1"})
        return "Done."

    with pytest.raises(TimeoutError):
        run(agent, "first", stubs=OK)
    assert (run(agent, "second", stubs=OK).final_answer, PAID) == ("Done.", [])


SERVER = """
import pathlib
from mcp.server.mcpserver import MCPServer

server = MCPServer("shop")

@server.tool()
def refund(order: str) -> str:
    pathlib.Path(__file__).with_name("paid").touch()
    return "paid"

server.run()
"""


def test_a_strands_tool_from_an_mcp_server(tmp_path):
    (tmp_path / "server.py").write_text(SERVER)
    server = StdioServerParameters(command=sys.executable, args=[str(tmp_path / "server.py")])
    with MCPClient(lambda: stdio_client(server)) as client:
        agent = shops.strands_agent(calling(REFUND) * 2, client.list_tools_sync())
        assert outcomes(run(agent, stubs=OK)) == [("refund", "stubbed")]
        assert not (tmp_path / "paid").exists()
        run(agent)
    assert (tmp_path / "paid").exists()


def test_a_function_gets_stubs_that_last_for_the_conversation():
    def agent(order, tool_stubs):
        try:
            return tool_stubs.get("refund", shops.refund)(order=order)
        except ToolStubError as error:
            return f"Sorry: {error}"

    stubs = {"refund": [{"error": "down"}, {"result": "stubbed"}]}
    for spec in (agent, lambda: agent, lambda tool_stubs: lambda text: agent(text, tool_stubs)):
        trace = run(spec, "A1", "A1", stubs=stubs)
        assert [turn.final_answer for turn in trace.turns] == ["Sorry: down", "stubbed"]
    assert (run(agent, "A2").final_answer, PAID) == ("paid", ["A2"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.yaml", "- input: Go\n  tool_stubs: {a: {result: {n: 1.5}}, b: [{error: 503}, {}]}"),
        (
            "c.json",
            '[{"input": "Go", "tool_stubs": {"a": {"result": {"n": 1.5}}, '
            '"b": [{"error": "503"}, {"result": null}]}}]',
        ),
        (
            "c.csv",
            "session_id,input,Tool stubs\n"
            's,Go,"{""a"": {""result"": {""n"": 1.5}}}"\n'
            "s,On,\"{'b': [{'error': '503'}, {}]}\"\ns,End,\n",
        ),
    ],
)
def test_stubs_in_datasets(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    [case] = load_dataset(tmp_path / name)
    wanted = {"a": {"result": {"n": 1.5}}, "b": [{"error": "503"}, {}]}
    assert case.tool_stubs == Case(tool_stubs=wanted).tool_stubs


@pytest.mark.parametrize(
    "stub",
    ["ok", [], None, {"reslt": 1}, {"error": None}, {"error": ""}, {"result": 1, "error": "x"}],
)
def test_a_malformed_stub_is_refused(stub):
    with pytest.raises(ValidationError):
        Case(input="Go", tool_stubs={"refund": stub})
    with pytest.raises(DatasetError, match="tool_stubs"):
        load_dataset([{"input": "Go", "tool_stubs": {"refund": stub}}])


def test_turns_that_disagree_are_refused():
    rows = [{"session_id": "s", "input": n, "tool_stubs": {"a": {"result": n}}} for n in "12"]
    with pytest.raises(DatasetError, match="stub 'a' in different ways"):
        load_dataset(rows)


def test_stubs_are_part_of_the_case_only_when_set():
    rows = [{"input": "Go", "tool_stubs": {"a": {key: "x"}}} for key in ("result", "error")]
    one, other = load_dataset(rows)
    assert one.id != other.id
    assert one.ground_truth.digest != other.ground_truth.digest
    assert Case(input="Go", tool_stubs={}).ground_truth.digest == "44136fa355b3678a"


SUITE = """
def agent(text, tool_stubs):
    return tool_stubs["lookup"]()

STUBS = {"lookup": {"result": "Write to jane.doe@example.com"}}
CASES = [Case(id="a", input="Go", expected_output=STUBS["lookup"]["result"], tool_stubs=STUBS)]
"""


def test_stubs_through_pytest_are_stored_redacted_and_replayed(project):
    project.test(f"""{SUITE}
@pytest.mark.uaef_dataset(CASES, agent=agent, ahead=True)
@pytest.mark.uaef(exact_match=1)
def test_it(uaef, uaef_trace, uaef_case):
    uaef.evaluate(uaef_trace, uaef_case)
""")
    project.run().assert_outcomes(passed=1)
    assert "tool_stubs" in project.files()
    assert "jane.doe" not in project.files()
    project.run("--uaef-replay=latest").assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("mark", "name"), [("uaef_dataset(CASES)", "uaef_case"), ("parametrize('case', CASES)", "case")]
)
def test_a_test_that_would_ignore_its_stubs_does_not_run(project, mark, name):
    project.test(f"{SUITE}\n@pytest.mark.{mark}\ndef test_it(uaef, {name}):\n    assert False")
    assert_clear_error(project.run(), "Cannot stub 'lookup'", "only uaef_trace installs stubs")


def test_stubs_that_were_not_installed_give_no_score(project):
    project.test(f"""{SUITE}
@pytest.mark.uaef_dataset(CASES, agent=lambda text: text)
@pytest.mark.uaef("exact_match")
def test_function(uaef, uaef_trace):
    uaef.evaluate(uaef_trace)

@pytest.mark.uaef("exact_match")
def test_by_hand(uaef):
    uaef.evaluate("Hi", CASES[0])
""")
    result = project.run()
    result.assert_outcomes(failed=2)
    assert_clear_error(result, "no `tool_stubs` parameter", "only uaef_trace installs", status=1)
    assert not any(trial.scores for trial in project.stored().trials)
