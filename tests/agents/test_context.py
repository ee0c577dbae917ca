"""An agent sees the context variables of whoever runs its case, and of no other case."""

import asyncio
import threading
from contextvars import ContextVar
from functools import partial

import pytest
from langchain_core.runnables import RunnableLambda

from pytest_uaef import Case
from pytest_uaef._util.threads import Pool
from pytest_uaef.agents import as_agent, run_case

TENANT = ContextVar("tenant", default="nobody")


def plain(_):
    seen = TENANT.get()
    TENANT.set("left behind")
    return seen


async def awaited(question):
    await asyncio.sleep(0)
    return plain(question)


async def in_executor(question):
    return await asyncio.get_running_loop().run_in_executor(None, plain, question)


async def streamed(question):
    yield plain(question)


AGENTS = [plain, awaited, in_executor, streamed, RunnableLambda(plain)]


def answer(agent):
    return run_case(as_agent(agent), Case(input="who?")).final_answer


@pytest.mark.parametrize("agent", AGENTS)
def test_cases_side_by_side_each_see_their_own(agent):
    together, pool = threading.Barrier(4, timeout=20), Pool(4)

    def run():
        together.wait()
        return answer(agent)

    futures = []
    for name in "abcdefgh":
        token = TENANT.set(name)
        futures.append(pool.submit(run))
        TENANT.reset(token)
    assert [future.result() for future in futures] == list("abcdefgh")


@pytest.mark.parametrize("agent", AGENTS)
def test_what_an_agent_sets_ends_with_its_case(agent):
    assert [answer(agent), answer(agent), TENANT.get()] == ["nobody"] * 3


def test_a_pool_thread_keeps_nothing_from_its_last_task():
    pool, go = Pool(1), threading.Event()
    pool.submit(go.wait)
    futures = [pool.submit(partial(plain, None)) for _ in range(2)]
    go.set()
    assert [future.result() for future in futures] == ["nobody"] * 2
