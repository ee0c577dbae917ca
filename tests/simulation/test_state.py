"""Snapshots, and the metric `final_state`."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from unittest.mock import ANY

import pytest

from pytest_uaef import AgentTrace, Unordered, evaluate
from pytest_uaef.simulation.state import snapshot_by
from tests.project import assert_clear_error

STATE = {
    "orders": {7: {"status": "refunded", "total": Decimal("12.50"), "on": date(2026, 5, 1)}},
    "refunds": [{"order": 7, "id": "r1"}, {"order": 8, "id": "r2"}],
    "paid": True,
    "note": None,
}


def scored(expected, state=STATE):
    trace = AgentTrace(final_answer="Done.", final_state=snapshot_by(lambda: state)(None))
    return evaluate(trace, {"expected_state": expected}).scores["final_state"]


@pytest.mark.parametrize(
    "expected",
    [
        {"orders": {7: {"status": "refunded"}}, "note": None},
        {"orders": {"7": {"total": 12.5, "on": date(2026, 5, 1)}}},
        {"orders": {7: {"total": pytest.approx(12.49, abs=0.02)}}},
        {"orders": {7: {"total": Decimal("12.5")}}},
        {"refunds": [{"order": 7, "id": ANY}, {"order": 8}]},
        {"refunds": Unordered([{"order": 8}, {"order": 7}])},
    ],
)
def test_what_fits(expected):
    assert scored(expected).score == 1


@pytest.mark.parametrize(
    ("expected", "diff"),
    [
        (
            {"orders": {7: {"status": "open"}}},
            ['orders.7.status="refunded", expected orders.7.status="open"'],
        ),
        ({"paid": 1}, ["paid=true, expected paid=1"]),
        ({"gone": None}, ["no gone, expected gone=null"]),
        ({"gone": ANY}, ['no gone, expected gone="<ANY>"']),
        (
            {"refunds": [{"order": 7}, {"order": 9}]},
            ["refunds[1].order=8, expected refunds[1].order=9"],
        ),
        (
            {"refunds": [{"order": 7}]},
            ["refunds has 2 items, expected 1", 'unexpected refunds[1]={"order": 8, "id": "r2"}'],
        ),
        (
            {"refunds": Unordered([{"order": 9}, {"order": 7}])},
            ['missing refunds=[{"order": 9}]', 'unexpected refunds[1]={"order": 8, "id": "r2"}'],
        ),
    ],
)
def test_what_differs(expected, diff):
    score = scored(expected)
    assert (score.score, score.metadata["diff"]) == (0, diff)


def test_an_empty_mapping_or_list_means_none():
    assert [scored({"orders": {}}).score, scored({"refunds": []}).score] == [0, 0]
    assert scored({"a": {}, "b": []}, {"a": {}, "b": ()}).score == 1


def test_a_snapshot_opens_rows_and_is_a_copy():
    @dataclass
    class Shop:
        rows: object
        log: list

    with closing(sqlite3.connect(":memory:")) as db:
        db.row_factory, log = sqlite3.Row, ["a"]
        taken = snapshot_by(lambda: Shop(db.execute("select 7 as id"), log))(None)
    log.append("b")
    assert taken == {"rows": [{"id": 7}], "log": ["a"]}


SHOP = """
import contextlib, contextvars, os, sqlite3

def refund(db, text):
    db[text] = {"status": os.environ.get("STATUS", "refunded"), "email": "ines@example.com"}
    return "Done."

CASES = [
    Case(id=id, input=id, expected_state={id: {"status": "refunded", "email": "ines@example.com"}})
    for id in ("a", "b", "c")
]

@pytest.fixture
def db():
    return {}
"""
FIXTURE = """
@pytest.fixture
def uaef_state(db):
    return lambda: db
"""
CALLED_FOR_US = """
@pytest.fixture
def uaef_agent(db):
    return lambda text: refund(db, text)

@pytest.mark.uaef_dataset(CASES)
@pytest.mark.uaef(MARKER)
def test_it(uaef, uaef_trace, db):
    db.clear()
    uaef.evaluate(uaef_trace)
"""
CALLED_BY_THE_TEST = """
@pytest.mark.uaef_dataset(CASES)
@pytest.mark.uaef(MARKER)
def test_it(uaef, uaef_case, db):
    uaef.evaluate(refund(db, uaef_case.input))
"""
BOTH = pytest.mark.parametrize("test", [CALLED_FOR_US, CALLED_BY_THE_TEST], ids=["us", "test"])


def shop(project, *parts, marker="final_state=1"):
    project.test("".join([SHOP, *parts]).replace("MARKER", marker))


@BOTH
def test_the_state_is_scored_and_stored_redacted(project, monkeypatch, test):
    shop(project, FIXTURE, test)
    project.run().assert_outcomes(passed=3)
    state = project.stored().results[0].trace.final_state
    assert state == {"a": {"status": "refunded", "email": "[EMAIL_1]"}}
    monkeypatch.setenv("STATUS", "open")
    assert_clear_error(project.run(), 'a.status="open", expected a.status="refunded"', status=1)
    assert "ines@" not in project.files()


def test_a_diff_lists_each_field_and_shows_no_personal_data(project):
    state = '{"a": {"status": "open", "email": "bob@example.com"}}'
    shop(project, FIXTURE.replace("lambda: db", f"lambda: {state}"), CALLED_BY_THE_TEST)
    result = project.run("test_it.py::test_it[a]")
    result.stdout.fnmatch_lines(["state:", "  a.status=*", '  a.email="[[]EMAIL_1]", expected*'])
    assert "@example.com" not in result.text


@BOTH
@pytest.mark.parametrize("marker", ["final_state=1, blocking=False", '"pii_leak"'])
def test_no_snapshot_is_never_green(project, test, marker):
    shop(project, test, marker=marker)
    assert_clear_error(project.run(), "no snapshot was taken", status=1)
    assert {trial.outcome for trial in project.stored().trials} == {"error"}


@pytest.mark.parametrize(
    ("returned", "words"),
    [
        ("db", "must return a function, not a dict"),
        ("lambda: [db]", "must return a mapping, not a list"),
        ("lambda: db['x']", "its function raised KeyError"),
    ],
)
def test_a_bad_fixture_is_an_error_and_no_score(project, returned, words):
    shop(project, FIXTURE.replace("lambda: db", returned), CALLED_FOR_US)
    assert_clear_error(project.run(), words, status=1)
    assert not any(trial.scores for trial in project.stored().trials)


def test_a_recording_is_not_held_to_todays_database(project):
    recorded = 'CASES = [Case(trace=AgentTrace(final_answer="Hi"), expected_state={"a": 1})]\n'
    shop(project, recorded, FIXTURE.replace("lambda: db", "lambda: {'a': 1}"), CALLED_FOR_US)
    assert_clear_error(project.run(), "no snapshot was taken", status=1)


def test_replay_scores_the_stored_snapshot(project):
    shop(project, FIXTURE, CALLED_FOR_US, marker='"pii_leak"')
    project.run().assert_outcomes(passed=3)
    shop(project, FIXTURE.replace("lambda: db", "1 / 0"), CALLED_FOR_US)
    project.run("--uaef-replay=latest").assert_outcomes(passed=3)
    assert [trial.scores for trial in project.stored("run-2").trials] == [{"final_state": 1}] * 3


def test_the_gate_proves_a_wrong_state_and_lets_the_tools_change(project, monkeypatch):
    tool = 'AgentTrace(final_answer="Done.", tool_calls=[os.environ.get("TOOL", "old")])'
    source = "".join([SHOP.replace('"Done."', tool), FIXTURE, CALLED_FOR_US])
    project.test(source.replace("MARKER", '"final_state"'))
    assert project.run("--uaef-set-baseline").ret == 0
    monkeypatch.setenv("TOOL", "new")
    assert project.run("--uaef-baseline=baseline").ret == 0
    monkeypatch.setenv("STATUS", "open")
    assert_clear_error(project.run("--uaef-baseline=baseline"), "final_state", "broke", status=1)


def test_ahead_refuses_one_tests_snapshot_function(project):
    source = "".join([SHOP, FIXTURE, CALLED_FOR_US]).replace("MARKER", "final_state=1")
    project.test(source.replace("dataset(CASES)", "dataset(CASES, agent=str.upper, ahead=True)"))
    assert_clear_error(project.run(), "uaef_state, a function-scoped fixture")


OWN_DATABASE = """
DB = contextvars.ContextVar("db")

def refund_in(db, text):
    db.execute("insert into orders values (?, 'refunded')", [text])
    return "Done."

@contextlib.contextmanager
def plain():
    # SQLite refuses another thread, and a closed connection.
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        db.execute("create table orders (id, status)")
        DB.set(db)
        yield lambda text: refund_in(db, text)

@contextlib.asynccontextmanager
async def awaited():
    DB.set(orders := {})

    async def agent(text):
        orders[text] = "refunded"
        return "Done."

    yield agent
    orders.clear()

@pytest.fixture(scope="module")
def uaef_state():
    def snapshot():
        db = DB.get()
        return {"orders": db.items() if isinstance(db, dict) else db.execute("select * from orders")}

    return snapshot

CASES = [Case(input=id, expected_state={"orders": [[id, "refunded"]]}) for id in "abcdef"]

@pytest.mark.uaef_dataset(CASES, agent=FACTORY, ahead=AHEAD)
@pytest.mark.uaef(final_state=1)
def test_it(uaef, uaef_trace):
    uaef.evaluate(uaef_trace)
"""


@pytest.mark.parametrize("ahead", ["False", "True"])
@pytest.mark.parametrize("factory", ["plain", "awaited"])
def test_each_case_is_read_from_the_database_that_its_factory_holds(project, factory, ahead):
    shop(project, OWN_DATABASE.replace("FACTORY", factory).replace("AHEAD", ahead))
    project.run().assert_outcomes(passed=6)


def test_the_snapshot_may_be_async_and_ask_for_the_session(project):
    project.test("""
        SEEN = {}

        def agent(text, session_id):
            SEEN[session_id] = text
            return "Done."

        @pytest.fixture
        def uaef_state():
            async def snapshot(session_id):
                return {"last": SEEN[session_id]}

            return snapshot

        @pytest.mark.uaef_dataset([Case(input="a", expected_state={"last": "a"})], agent=agent)
        @pytest.mark.uaef(final_state=1)
        def test_it(uaef, uaef_trace):
            uaef.evaluate(uaef_trace)
    """)
    project.run().assert_outcomes(passed=1)
