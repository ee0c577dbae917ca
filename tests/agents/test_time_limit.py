"""`agent_timeout` for agents in this process."""

import asyncio
import io
import pdb
import signal
import time
from contextlib import suppress

import pytest

from pytest_uaef import Case
from pytest_uaef._util.threads import Pool
from pytest_uaef.agents import as_agent, run_case

CASE = Case(input="hello")


def run(agent, case=CASE, timeout=0.1):
    return run_case(as_agent(agent), case, timeout=timeout)


def test_a_coroutine_is_cancelled_and_its_loop_is_kept():
    loops = []

    async def agent(question):
        try:
            return question if loops else await asyncio.Event().wait()
        finally:
            loops.append(asyncio.get_running_loop())

    with pytest.raises(TimeoutError, match="turn 1"):
        run(agent)
    assert len(loops) == 1
    assert run(agent, timeout=20).final_answer == "hello"
    assert loops[0] is loops[1]


def test_a_factory_is_limited_too():
    with pytest.raises(TimeoutError, match="its set-up"):
        run(lambda: time.sleep(20))


def test_an_agent_that_catches_the_interruption_still_fails():
    def agent(question):
        with suppress(BaseException):
            time.sleep(20)
        return question

    with pytest.raises(TimeoutError):
        run(agent)


def test_outside_the_main_thread_a_late_answer_fails():
    with pytest.raises(TimeoutError, match="agent_timeout"):
        Pool(1).submit(lambda: run(lambda _: time.sleep(0.5) or "late", timeout=0.01)).result()


def test_an_agents_own_timeout_is_not_taken_for_ours():
    def agent(_):
        raise TimeoutError("the database")

    with pytest.raises(TimeoutError, match="the database"):
        run(agent, timeout=20)


def test_the_alarm_of_other_plugins_is_left_alone():
    before = signal.getsignal(signal.SIGALRM)
    seen = []
    run(lambda _: seen.append(signal.getsignal(signal.SIGALRM)) or "done", timeout=20)
    assert seen == [before]


def test_a_turn_that_is_in_the_debugger_is_not_stopped():
    class Typist:
        def readline(self):
            time.sleep(0.6)
            return "continue\n"

    debugger = pdb.Pdb(stdin=Typist(), stdout=io.StringIO(), nosigint=True, readrc=False)

    def agent(question):
        return debugger.runcall(lambda: question)

    assert run(agent, timeout=0.3).final_answer == "hello"
