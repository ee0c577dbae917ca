"""The guarded process serves one case after another."""

import os
import select
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from pytest_uaef.errors import ConfigError
from pytest_uaef.metrics.business.sql import runner as sql_running
from pytest_uaef.metrics.business.sql.runner import run_both
from tests.business.decisions import FOREVER

ALL = "SELECT * FROM t"
ENDLESS = FOREVER + "SELECT count(*) FROM n"
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")


def holding(path, value):
    script = f"CREATE TABLE t (a); INSERT INTO t VALUES ({value});"
    path.unlink(missing_ok=True)
    if path.suffix == ".sql":
        path.write_text(f"BEGIN; {script}")
    else:
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(script)
    return path


def rows(database, query=ALL, seconds=30):
    return run_both(database, ALL, query, seconds)[1]


@pytest.fixture(params=["shop.db", "shop.sql"])
def database(request, tmp_path):
    return holding(tmp_path / request.param, 1)


def test_a_script_is_run_once(tmp_path):
    script = holding(tmp_path / "shop.sql", "random()")
    assert rows(script) == rows(script)


def test_a_changed_database_is_seen(database):
    for value in range(sql_running._MOST_IDLE + 2):
        assert rows(holding(database, value)) == [(value,)]


def test_a_changed_file_that_a_script_attaches_is_seen(tmp_path):
    script = tmp_path / "shop.sql"
    script.write_text(f"ATTACH/**/'{tmp_path / 'a.db'}' AS a; CREATE TABLE t AS SELECT * FROM a.t;")
    for value in (1, 2):
        holding(tmp_path / "a.db", value)
        assert rows(script) == [(value,)]


def test_a_broken_script_is_refused_each_time(tmp_path):
    script = holding(tmp_path / "shop.sql", "nothing at all")
    for _ in range(2):
        with pytest.raises(ConfigError, match=r"shop\.sql cannot be queried.*syntax error"):
            rows(script)


@pytest.mark.parametrize(
    ("query", "seconds"),
    [
        (ENDLESS, 0.3),
        (FOREVER + "SELECT zeroblob(1e6) || i FROM n ORDER BY 1", 30),
        (FOREVER + "SELECT zeroblob(1e6) FROM n", 30),
        ("PRAGMA case_sensitive_like = ON", 30),
        ("CREATE TEMP TABLE t (b)", 30),
        ("DELETE FROM t", 30),
    ],
)
def test_a_query_cannot_affect_the_next_case(database, query, seconds):
    assert isinstance(rows(database, query, seconds), str)
    assert rows(database, "SELECT a, 'a' LIKE 'A' FROM t") == [(1, 1)]


def test_a_query_cannot_read_an_earlier_one(database):
    rows(database, "SELECT 'earlier'")
    assert "earlier" not in str(rows(database, "SELECT sql FROM sqlite_stmt"))


def test_a_process_that_died_is_replaced(database):
    rows(database)
    sql_running._idle[-1].child.kill()
    sql_running._idle[-1].child.wait()
    assert rows(database) == [(1,)]


def test_each_thread_gets_its_own_rows(database):
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda n: rows(database, f"SELECT a * {n} FROM t"), range(100)))
    assert found == [[(n,)] for n in range(100)]


PROGRAM = f"""
import os, sys, threading, time
from pathlib import Path
from pytest_uaef.metrics.business.sql import runner as sql_running

def rows(query):
    return sql_running.run_both(Path(sys.argv[1]), {ALL!r}, query, 60)[1]

def start_an_endless_query():
    threading.Thread(target=rows, args=[{ENDLESS!r}], daemon=True).start()
    time.sleep(0.2)
"""


def python(program, database):
    warnings = ["-W", "error::ResourceWarning", "-W", "ignore::DeprecationWarning"]
    return [sys.executable, *warnings, "-c", PROGRAM + program, database]


@needs_fork
def test_a_fork_and_its_parent_do_not_share_a_process(tmp_path):
    program = """
start_an_endless_query()
before = rows("SELECT * FROM t")
child = os.fork()
assert all(rows(f"SELECT {child + n}") == [(child + n,)] for n in range(100))
if child:
    assert os.waitpid(child, 0)[1] == 0
    assert rows("SELECT * FROM t") == before
"""
    command = python(program, holding(tmp_path / "shop.sql", "random()"))
    done = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert (done.returncode, done.stderr) == (0, "")


@needs_fork
@pytest.mark.parametrize("ending", ["", "os._exit(0)", "os._exit(0) if os.fork() else input()"])
def test_no_process_outlives_the_interpreter(tmp_path, ending):
    # Only the guarded processes hold the pipe, so it closes when the last of them ends.
    reading, writing = os.pipe()
    program = f"""
from functools import partial
sql_running.Popen = partial(sql_running.Popen, pass_fds=[{writing}])
start_an_endless_query()
rows("SELECT 1")
os.close({writing})
{ending}
"""
    command = python(program, holding(tmp_path / "shop.db", 1))
    with subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[writing]) as parent:
        os.close(writing)
        assert parent.wait(30) == 0
        assert select.select([reading], [], [], 10)[0]
    os.close(reading)
