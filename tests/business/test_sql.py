import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_uaef import AgentTrace, ToolCall
from pytest_uaef.errors import ConfigError
from pytest_uaef.metrics.business import sql_correctness
from pytest_uaef.metrics.business.sql.rows import difference
from pytest_uaef.metrics.business.sql.runner import run_both
from tests.business.decisions import FOREVER, run, scored

TOTALS = "SELECT city, SUM(price) FROM sales GROUP BY city"


@pytest.fixture
def database(tmp_path):
    path = tmp_path / "a shop #1?.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("""
            CREATE TABLE sales (city, price);
            INSERT INTO sales VALUES ('Kiel', 0.1), ('Kiel', 0.2), ('Ulm', 2), ('Ulm', NULL);
        """)
    return path


def checked(database, *queries, reference=TOTALS, **options):
    calls = [ToolCall(name="db", arguments={"query": query}) for query in queries]
    metric = sql_correctness(database=database, **options)
    trace = AgentTrace(tool_calls=calls)
    return scored(metric, trace, expected_arguments={"reference_sql": reference})


@pytest.mark.parametrize(
    ("query", "reference", "reason"),
    [
        ("SELECT 2.0, 'Ulm' UNION ALL SELECT 0.3, 'Kiel';", TOTALS, ""),
        ("SELECT value FROM json_each('[1]')", "SELECT 1", ""),
        (f"{TOTALS} ORDER BY 2 DESC", f"SELECT * FROM ({TOTALS} ORDER BY 1)", ""),
        (f"{TOTALS} ORDER BY 2 DESC", f"{TOTALS} ORDER BY 1", "in the wrong order"),
        ("SELECT DISTINCT city FROM sales", "SELECT city FROM sales", "2 rows, not 4"),
        (TOTALS.replace("SUM", "MAX"), TOTALS, 'missing ("Kiel", 0.3); unexpected ("Kiel", 0.2)'),
        ("SELECT 'Ulm'", "SELECT city FROM sales", 'missing ("Kiel") and 2 more'),
        ("SELECT *, 1 FROM sales", TOTALS, "3 columns, not 2"),
        ("SELECT town FROM sales", TOTALS, "no such column: town"),
    ],
)
def test_the_rows_decide(database, query, reference, reason):
    score = checked(database, "SELECT 'exploring'", query, "cheap shoes", reference=reference)
    assert score.score == (not reason)
    assert reason in score.reasoning


@given(st.lists(st.tuples(*[st.integers(0, 2)] * 4), min_size=1), st.permutations(range(4)))
def test_columns_may_come_in_any_order(rows, order):
    moved = [tuple(row[at] for at in order) for row in rows]
    assert not difference(rows, moved, ordered=True)
    assert difference(rows, [(9, *moved[0][1:]), *moved[1:]], ordered=False)


def test_columns_that_are_right_alone_must_also_belong_together():
    assert difference([(1, "a"), (2, "b")], [(1, "b"), (2, "a")], ordered=False)


def test_sql_in_the_answer_and_a_reference_in_a_column(database):
    metric, truth = sql_correctness(database=database), {"metadata": {"reference_sql": TOTALS}}
    assert scored(metric, run(f"Use:\n```sql\n{TOTALS}\n```"), **truth).score == 1
    assert scored(metric, run("I guess 5."), **truth).reasoning == "the agent ran no query"
    assert scored(metric, run("I guess 5.")).status == "skipped"


def test_a_fault_of_the_dataset_is_no_score(database, tmp_path):
    assert checked(database, TOTALS, reference="SELECT town FROM sales").status == "error"
    with pytest.raises(ConfigError, match="no file"):
        checked(tmp_path / "absent.db", TOTALS)


def test_another_database_is_never_sent_a_statement_that_says_it_writes():
    sent = []

    def query(text):
        sent.append(text)
        return [[1]]

    assert checked(query, "SELECT 'drop table x'").score == 1
    assert "tried to change" in checked(query, "/* */ DELETE FROM sales", TOTALS).reasoning
    assert sent == [TOTALS, "SELECT 'drop table x'"]


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM sales",
        "WITH x AS (SELECT 1) INSERT INTO sales VALUES (1, 2) RETURNING *",
        "SELECT 1; DROP TABLE sales",
        "CREATE TEMP TABLE t (a)",
        "UPDATE sqlite_master SET sql = ''",
        "PRAGMA query_only = OFF",
        "ATTACH '{folder}/other.db' AS other",
        "VACUUM INTO '{folder}/copy.db'",
        "SELECT load_extension('{folder}/none')",
    ],
)
def test_the_database_itself_refuses_all_but_reading(database, statement):
    before = database.read_bytes()
    rows, refusal = run_both(database, TOTALS, statement.format(folder=database.parent), 5)
    assert len(rows) == 2
    assert any(each in refusal for each in ("more than read", "one statement", "not be modified"))
    assert database.read_bytes() == before
    assert list(database.parent.glob("*.db*")) == [database]


@pytest.mark.parametrize(
    ("query", "seconds", "reason"),
    [
        (FOREVER + "SELECT count(*) FROM n", 0.3, "ran for over 0.3 s"),
        # One function call, inside which SQLite cannot be interrupted.
        ("SELECT instr(hex(zeroblob(4e6)), hex(zeroblob(2e6)) || 'x')", 0.3, "ran for over"),
        (FOREVER + "SELECT i FROM n", 30, "over 100,000 rows"),
        (FOREVER + "SELECT zeroblob(1e6) || i FROM n ORDER BY 1", 30, "bytes of memory"),
        ("SELECT zeroblob(1e9)", 30, "too big"),
    ],
)
def test_time_and_memory_are_bounded(database, query, seconds, reason):
    score = checked(database, query, seconds=seconds)
    assert score.score == 0
    assert reason in score.reasoning
