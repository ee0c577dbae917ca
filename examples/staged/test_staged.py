import sqlite3
from contextlib import closing

import pytest
from shop_agent import support_agent


@pytest.fixture
def db():
    # Pydantic AI runs tools in other threads.
    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as db:
        db.execute("create table orders (id, status)")
        db.execute("insert into orders values ('A7', 'delivered'), ('B2', 'shipped')")
        yield db


@pytest.fixture
def uaef_agent(db):
    return support_agent(db)


@pytest.fixture
def uaef_state(db):
    return lambda: {"orders": dict(db.execute("select id, status from orders"))}


@pytest.mark.uaef_dataset("cases.yaml")
@pytest.mark.uaef("final_state", "tool_trajectory")
def test_support(uaef, uaef_trace):
    uaef.evaluate(uaef_trace)
