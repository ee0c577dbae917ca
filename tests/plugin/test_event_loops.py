"""An async agent runs on the event loop of its fixtures."""

import pytest

# It answers only while its own loop runs, and only to code on that loop.
BACKEND = """
import asyncio, threading, time, pytest_asyncio

async def serving():
    queue, loop = asyncio.Queue(), asyncio.get_running_loop()
    async def serve():
        while True:
            text, answer = await queue.get()
            answer.done() or answer.set_result(text)
    async def ask(text):
        assert asyncio.get_running_loop() is loop
        with open("calls.txt", "a") as file:
            file.write(text)
        await queue.put((text, answer := loop.create_future()))
        return await answer
    task = asyncio.create_task(serve())
    yield ask
    task.cancel()

def cases(names): return [Case(id=name, input=name, expected_output=name) for name in names]
"""
AGENT = """
{fixture}
async def backend():
    async for ask in serving():
        yield ask

@pytest.fixture(scope={scope!r})
def uaef_agent(backend): return backend

@pytest.fixture(scope="session")
def anyio_backend(): return "asyncio"

pytestmark = [pytest.mark.uaef_dataset(cases("ab"), ahead={ahead}), pytest.mark.uaef(exact_match=1)]

def test_sync(uaef, uaef_trace, anyio_backend): uaef.evaluate(uaef_trace)

{marker}
async def test_async(uaef, uaef_trace, backend):
    uaef.evaluate(uaef_trace)
    assert await backend("-") == "-"
"""


def run(project, *arguments, plugin="asyncio"):
    own = ["-o", "asyncio_default_fixture_loop_scope=function"] if plugin == "asyncio" else []
    return project.run("-p", plugin, *own, "-o", "uaef_agent_timeout=20", *arguments)


def calls(project):
    return "".join(sorted((project.path / "calls.txt").read_text().replace("-", "")))


@pytest.mark.parametrize(
    ("plugin", "scope", "loop_scope", "ahead"),
    [
        ("asyncio", "function", "function", False),
        ("asyncio", "function", "session", False),
        ("asyncio", "module", "module", False),
        ("asyncio", "session", "session", True),
        ("anyio", "function", None, False),
        ("anyio", "module", None, True),
    ],
)
def test_in_sync_and_async_tests_and_extra_trials(project, plugin, scope, loop_scope, ahead):
    fixture = f"@pytest_asyncio.fixture(scope={scope!r}, loop_scope={loop_scope!r})"
    marker = f"@pytest.mark.asyncio(loop_scope={loop_scope!r})"
    if plugin == "anyio":
        fixture, marker = f"@pytest.fixture(scope={scope!r})", "@pytest.mark.anyio"
    project.test(BACKEND + AGENT.format(fixture=fixture, marker=marker, scope=scope, ahead=ahead))
    run(project, "--uaef-set-baseline", plugin=plugin).assert_outcomes(passed=4)
    assert calls(project) == "a" * 10 + "b" * 10
    assert [trial.error for trial in project.stored().trials] == [None] * 20


def test_in_auto_mode_on_a_worker(project):
    project.test(
        BACKEND + AGENT.format(fixture="@pytest.fixture", marker="", scope="function", ahead=False)
    )
    run(project, "--asyncio-mode=auto", "-n1").assert_outcomes(passed=4)


def test_frameworks_factories_and_the_markers_agent_use_it_too(project):
    project.test(
        BACKEND
        + """
import contextlib
from langchain_core.runnables import RunnableLambda

@pytest_asyncio.fixture(autouse=True)
async def backend():
    global ask
    async for ask in serving():
        yield

async def plain(question): return await ask(question)
async def streamed(question): yield await ask(question)
async def factory():
    await ask("-")
    return plain
@contextlib.asynccontextmanager
async def managed():
    await ask("-")
    yield plain
    await ask("-")

@pytest.mark.parametrize("uaef_agent", [streamed, factory, managed, RunnableLambda(plain)])
@pytest.mark.uaef_dataset(cases("a"))
def test_kinds(uaef_trace): assert uaef_trace.final_answer == "a"

@pytest.mark.uaef_dataset(cases("a"), agent=plain)
def test_marker(uaef_trace): assert uaef_trace.final_answer == "a"
"""
    )
    run(project).assert_outcomes(passed=5)


def test_the_agents_own_fixture_decides_and_two_loops_are_explained(project):
    project.test(
        BACKEND
        + """
@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def backend():
    async for ask in serving():
        yield ask

@pytest_asyncio.fixture
async def other(): pass

pytestmark = pytest.mark.uaef_dataset(cases("a"))

class TestOne:
    @pytest.fixture
    def uaef_agent(self, backend): return backend
    def test_it(self, other, uaef_trace): assert uaef_trace.final_answer == "a"

class TestTwo:
    @pytest.fixture
    def uaef_agent(self, other, backend): return backend
    def test_it(self, uaef_trace): pass
"""
    )
    result = run(project)
    result.assert_outcomes(passed=1, failed=1)
    assert "the fixture other, and backend is on another" in result.text


def test_cases_run_together_on_it_and_none_waits_for_a_later_test(project):
    project.test(
        BACKEND
        + """
running = set()

@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def uaef_agent():
    together = asyncio.Barrier(4)
    async def agent(question):
        running.add(question)
        await together.wait()
        await asyncio.sleep(0 if question in "ai" else 0.02)
        running.remove(question)
        return question
    return agent

@pytest.mark.uaef_dataset(cases("abcdefghijkl"), ahead=True)
def test_it(uaef_trace): assert not running
"""
    )
    run(project, "--uaef-concurrency=4").assert_outcomes(passed=12)


@pytest.mark.parametrize("ahead", [False, True])
def test_an_agent_that_fails_on_it_fails_alone_and_lets_it_close(project, ahead):
    project.test(
        BACKEND
        + f"""
import anyio, sys
async def leave(): sys.exit(3)

@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def uaef_agent():
    async for ask in serving():
        async def agent(question):
            await asyncio.sleep(0.01)
            if question in "bh": threading.Event().wait()
            if question == "c": await asyncio.to_thread(threading.Event().wait)
            if question == "d": await asyncio.gather(leave())
            if question == "e": raise asyncio.CancelledError
            if question == "g": await anyio.to_thread.run_sync(threading.Event().wait)
            await asyncio.sleep(0.01)
            return await ask(question)
        yield agent

@pytest.mark.uaef_dataset(cases("abcdefgh"), ahead={ahead})
def test_it(uaef_case, uaef_trace): assert uaef_trace.final_answer == uaef_case.id
"""
    )
    options = ["-oasyncio_default_fixture_loop_scope=function", "-ouaef_agent_timeout=0.5"]
    result = project.pytester.runpytest_subprocess("-puaef", "-pasyncio", *options, timeout=60)
    result.assert_outcomes(passed=2, failed=6)
    for line in (
        "[b] - TimeoutError",
        "[c] - TimeoutError",
        "[g] - TimeoutError",
        "[d] - RuntimeError: The agent exited",
        "[e] - RuntimeError: The agent was cancelled",
    ):
        assert line in result.stdout.str()


def test_an_async_snapshot_of_the_tests_own_run_is_taken_on_its_fixtures_loop(project):
    project.test(f"""{BACKEND}
@pytest_asyncio.fixture
async def uaef_state():
    async for ask in serving():
        async def snapshot(): return dict(order=await ask("paid"))
        yield snapshot

CASES = [Case(input="a", expected_state=dict(order="paid"))]
pytestmark = [pytest.mark.uaef_dataset(CASES), pytest.mark.uaef(final_state=1)]

def test_sync(uaef, uaef_case): uaef.evaluate("Done.")

@pytest.mark.asyncio
async def test_in_thread(uaef, uaef_case): await asyncio.to_thread(uaef.evaluate, "Done.")

@pytest.mark.asyncio
async def test_blocking(uaef, uaef_case): uaef.evaluate("Done.")
""")
    result = run(project)
    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines(
        ["*await asyncio.to_thread(uaef.evaluate*", "FAILED*test_blocking*"]
    )
