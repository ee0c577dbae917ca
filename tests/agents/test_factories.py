"""A factory may be a context manager, and one whose parameters have defaults is told apart."""

import asyncio
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from functools import partial

import pytest

from pytest_uaef.agents import as_agent
from pytest_uaef.errors import ConfigError
from tests.adapters.scripted import Reply
from tests.agents import shops
from tests.agents.fakes import answers, run, side_by_side

DATABASE = ContextVar("database")
LOG = []


@pytest.fixture(autouse=True)
def empty_log():
    LOG.clear()


def agent(text):
    if text == "fail":
        raise RuntimeError("the model is down")
    DATABASE.get().append(text)
    return " ".join(DATABASE.get())


def plain():
    token = DATABASE.set([])
    try:
        yield agent
    finally:
        LOG.append(DATABASE.get())
        DATABASE.reset(token)


@contextmanager
def managed(name="shop"):
    yield from plain()


async def plain_async(session_id):
    task = asyncio.current_task()
    with managed() as made:
        yield made
    assert asyncio.current_task() is task


@asynccontextmanager
async def managed_async(name="shop"):
    async with asyncio.timeout(60), asynccontextmanager(plain_async)("id") as made:
        yield made


@pytest.mark.parametrize("make", [plain, managed, managed_async, lambda: managed_async()])
def test_each_case_has_its_own_database_which_is_closed(make):
    traces = side_by_side(make, [[f"{n}a", f"{n}b"] for n in range(4)])
    assert list(map(answers, traces)) == [[f"{n}a", f"{n}a {n}b"] for n in range(4)]
    assert sorted(LOG) == [[f"{n}a", f"{n}b"] for n in range(4)]
    with pytest.raises(RuntimeError, match="the model is down"):
        run(make, "one", "fail")
    assert (LOG[-1], DATABASE.get(None)) == (["one"], None)


def test_an_async_generator_is_a_factory_too():
    assert (answers(run(plain_async, "a")), LOG) == (["a"], [["a"]])


def test_a_factory_cannot_swallow_the_agents_exception():
    @contextmanager
    def make():
        with suppress(RuntimeError):
            yield agent

    with pytest.raises(RuntimeError, match="the model is down"):
        run(make, "fail")


@pytest.mark.parametrize("fails", ["opening", "closing"])
def test_an_async_factory_that_fails(fails):
    @asynccontextmanager
    async def make():
        if fails == "closing":
            yield str
        raise OSError("no database")

    with pytest.raises(OSError, match="no database"):
        run(make)


def test_a_context_manager_that_is_already_made_is_refused():
    with pytest.raises(ConfigError, match=r"agent=make, not agent=make\(\)"):
        as_agent(managed())


def make_shop(model="small"):
    return lambda text: model


@pytest.mark.parametrize(
    "make",
    [
        partial(make_shop, model="small"),
        lambda *, model="small": make_shop(model),
        lambda session_id, model="small": make_shop(model),
    ],
)
def test_a_factory_with_no_place_for_the_input_is_told_apart(make):
    assert answers(run(make)) == ["small"]


@pytest.mark.parametrize(
    "make",
    [
        make_shop,
        lambda name="a": shops.strands_agent([Reply("Hi")], messages=[]),
        lambda name="a": shops.openai([]),
        lambda name="a": shops.graph([]),
    ],
)
def test_a_factory_that_could_be_an_agent_is_explained(make):
    with pytest.raises(ConfigError, match=r"have defaults.*`lambda: make\(\)`"):
        run(make)


def test_its_own_exception_is_explained_and_an_agent_with_a_default_still_works():
    with pytest.raises(KeyError, match="have defaults"):
        run(lambda model="small": {"small": make_shop}[model])
    assert answers(run(lambda text="": text.upper(), "a")) == ["A"]


def test_a_database_for_each_case_with_look_ahead(project):
    project.test("""
        import sqlite3, threading
        from contextlib import closing, contextmanager

        ALL_OPEN = threading.Barrier(3, timeout=30)

        @contextmanager
        def shop():
            with closing(sqlite3.connect(":memory:")) as db:
                db.execute("create table orders (name)")
                ALL_OPEN.wait()

                def agent(text):
                    db.execute("insert into orders values (?)", [text])
                    return " ".join(row[0] for row in db.execute("select * from orders"))

                yield agent

        CASES = [Case(input=name, expected_output=name) for name in "abc"]

        @pytest.mark.uaef_dataset(CASES, agent=shop, ahead=True)
        @pytest.mark.uaef(exact_match=1)
        def test_it(uaef, uaef_trace):
            uaef.evaluate(uaef_trace)
    """)
    project.run().assert_outcomes(passed=3)
