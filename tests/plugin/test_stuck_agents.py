"""A Python agent that is cancelled, exits or blocks fails its own test, and no other."""

import pytest

HEAD = """
import asyncio, signal, sqlite3, sys, threading, time
forever = threading.Event().wait
def cases(names): return [Case(id=name, input=name, expected_output=name) for name in names]
"""
TEST = """
@pytest.mark.uaef_dataset(cases({names!r}), agent=agent, ahead={ahead})
@pytest.mark.uaef(exact_match=1)
def test_it(uaef, uaef_trace): uaef.evaluate(uaef_trace)
"""
SHORT = ("-o", "uaef_agent_timeout=0.5")


def write(project, agent, names, ahead):
    project.test(HEAD + agent + TEST.format(names=names, ahead=ahead))


def run_until_exit(project, *arguments):
    return project.pytester.runpytest_subprocess("-p", "uaef", *arguments, timeout=60)


def errors(project):
    return {trial.case_id: trial.error for trial in project.stored().trials if trial.error}


@pytest.mark.parametrize("ahead", [False, True])
def test_cancelled_and_exiting(project, ahead):
    agent = """
async def leave(): sys.exit(3)
async def later(question):
    if question == "b":
        task = asyncio.ensure_future(asyncio.sleep(9))
        task.cancel()
        await task
    if question == "c": await leave()
    if question == "d": await asyncio.gather(leave())
    if question == "f": pytest.skip("not today")
    return question
def agent(question): return sys.exit(4) if question == "e" else later(question)
"""
    write(project, agent, "abcdefg", ahead)
    project.run().assert_outcomes(passed=2, failed=4, skipped=1)
    assert errors(project) == {
        "b": "RuntimeError: The agent was cancelled: CancelledError",
        "c": "RuntimeError: The agent exited: SystemExit: 3",
        "d": "RuntimeError: The agent exited: SystemExit: 3",
        "e": "RuntimeError: The agent exited: SystemExit: 4",
    }


def test_ctrl_c_still_stops_the_session(project):
    write(project, "def agent(question): raise KeyboardInterrupt", "ab", False)
    assert run_until_exit(project).ret == pytest.ExitCode.INTERRUPTED


@pytest.mark.parametrize("extra", [[], ["-n1"]])
def test_a_sync_agent_is_interrupted_in_its_tests_thread(project, extra):
    project.test(
        HEAD
        + """
@pytest.fixture
def uaef_agent():
    database = sqlite3.connect(":memory:")
    def agent(question):
        while question == "b":
            try: forever()
            except Exception: pass
        return database.execute("select ?", [question]).fetchone()[0]
    yield agent
    database.close()

@pytest.mark.uaef_dataset(cases("abc"))
@pytest.mark.uaef(exact_match=1)
def test_it(uaef, uaef_trace): uaef.evaluate(uaef_trace)
"""
    )
    result = run_until_exit(project, "-p", "xdist", *SHORT, *extra)
    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines(
        ["*try: forever()", "*TimeoutError: *0.5 s for turn 1*agent_timeout*"]
    )


@pytest.mark.parametrize("ahead", [False, True])
def test_blocked_in_every_way(project, ahead):
    agent = """
async def later(question):
    await asyncio.sleep(0.01)
    if question == "b": await asyncio.Event().wait()
    if question == "c": await asyncio.to_thread(forever)
    if question == "d": forever()
    await asyncio.sleep(0.01)
    return question
def agent(question): return forever() if question == "e" else later(question)
"""
    write(project, agent, "abcdef", ahead)
    run_until_exit(project, *SHORT).assert_outcomes(passed=2, failed=4)
    found = errors(project)
    assert sorted(found) == list("bcde")
    assert all(error.startswith("TimeoutError: The agent took over") for error in found.values())


def test_exit_waits_for_no_async_agent_that_ran_ahead(project):
    agent = """
waiting = asyncio.Event()
def block(loop):
    loop.call_soon_threadsafe(waiting.set)
    forever()
async def agent(question):
    await (waiting.wait() if question == "a" else asyncio.to_thread(block, asyncio.get_running_loop()))
    return "wrong"
"""
    write(project, agent, "abc", True)
    run_until_exit(project, "-x").assert_outcomes(failed=1)
