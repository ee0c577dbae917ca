"""The file lock and the cached property, across threads, processes and forks."""

import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from pytest_uaef._util.files import locked
from pytest_uaef.errors import StoreError

PRELUDE = """
import faulthandler, os, sys, threading
from pathlib import Path
from pytest_uaef._util.caching import cached_property
from pytest_uaef._util.files import locked
path = Path(sys.argv[1])
"""
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs fork")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "store" / ".lock"


@pytest.fixture
def start(path, request):
    def start(code):
        command = [sys.executable, "-c", PRELUDE + code, str(path)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return subprocess.Popen(command, cwd=request.config.rootpath, text=True, **pipes)

    return start


def is_free(path):
    try:
        with locked(path, 0):
            return True
    except StoreError:
        return False


def test_another_thread_is_kept_out(path):
    with ThreadPoolExecutor(1) as pool:
        with locked(path):
            assert not pool.submit(is_free, path).result()
        assert pool.submit(is_free, path).result()


def test_a_file_that_sqlite_locked_serves(path):
    path.parent.mkdir()
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA journal_mode = OFF")
        database.execute("BEGIN EXCLUSIVE")
    with locked(path, 0):
        assert not is_free(path)


def test_an_error_under_the_lock_is_passed_on_as_it_is(path):
    with pytest.raises(FileNotFoundError), locked(path):
        raise FileNotFoundError
    assert is_free(path)


@needs_fork
def test_a_kill_frees_it_though_a_forked_child_lives_on(path, start):
    code = """
with locked(path):
    if not os.fork():
        print("forked", flush=True)
    sys.stdin.read()
"""
    with start(code) as holder:
        assert holder.stdout.readline() == "forked\n"
        assert not is_free(path)
        holder.kill()
        holder.wait()
        assert is_free(path)


@needs_fork
def test_a_child_is_not_held_up_by_what_a_thread_of_its_parent_held(start):
    code = """
inside, forked = threading.Event(), threading.Event()

class Slow:
    @cached_property
    def value(self):
        with locked(path):
            inside.set()
            forked.wait()
        return "computed"

threading.Thread(target=lambda: Slow().value).start()
inside.wait()
child = os.fork()
forked.set()
if child:
    os.wait()
else:
    faulthandler.dump_traceback_later(40, exit=True)
    print(Slow().value)
"""
    with start(code) as host:
        assert host.communicate()[0] == "computed\n"
