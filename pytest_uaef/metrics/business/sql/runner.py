"""Running a query beside its reference. A guarded process is kept from one case to the next."""

import atexit
import json
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any

from pytest_uaef._util.files import read_text
from pytest_uaef._util.forks import on_fork
from pytest_uaef.errors import ConfigError, DatasetError, describe_exception
from pytest_uaef.metrics.business.sql import process as sql_process
from pytest_uaef.metrics.business.sql.rows import Row, comparable

# The rows, or why there are none.
Result = list[Row] | str
Runner = Callable[[str], Iterable[Sequence[Any]]]

_SECONDS_TO_BUILD = 60
_MOST_IDLE = 4
# What such a script builds depends on other files, which may change.
_ATTACHES = re.compile(r"\battach\b", re.IGNORECASE)


def run_both(
    database: Path | Runner, reference: str, query: str, seconds: float
) -> tuple[list[Row], Result]:
    """The reference's failure is the dataset's fault, and the other's is the agent's."""
    with _opened(database, seconds) as run:
        if isinstance(expected := run(reference), str):
            raise DatasetError(f"the reference query failed: {expected}. Fix it or the database.")
        return expected, run(query)


def _through(runner: Runner, query: str) -> Result:
    try:
        return comparable(runner(query))
    except Exception as error:
        return describe_exception(error)


@contextmanager
def _opened(database: Path | Runner, seconds: float) -> Iterator[Callable[[str], Result]]:
    if not isinstance(database, Path):
        yield partial(_through, database)
        return
    script = read_text(database, ConfigError) if database.suffix.lower() == ".sql" else None
    process = _idle_process(script) or _Process(script)
    try:
        if not process.is_ready:
            process.build(database)
        yield partial(process.ask, database, seconds)
    except BaseException:
        # After an interrupt, the next case would be given this one's reply.
        process.end()
        raise
    if process.is_reusable:
        _idle.append(process)
    else:
        process.end()


class _Process:
    """It serves the database that one script builds or, with no script, any file."""

    def __init__(self, script: str | None) -> None:
        self.script, self.is_ready = script, script is None
        self.is_reusable = not _ATTACHES.search(script or "")
        command = [sys.executable, "-I", "-S", sql_process.__file__]
        with _lock:
            self.child: Any = Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE)
            _started.add(self)

    def build(self, path: Path) -> None:
        if isinstance(fault := self.ask(path, _SECONDS_TO_BUILD, None), str):
            raise _unusable(path, fault)
        self.is_ready = True

    def ask(self, path: Path, seconds: float, query: str | None) -> Result:
        request = {"seconds": seconds, "query": query}
        if query is None:
            request["script"] = self.script
        elif self.script is None:
            request["uri"] = f"{path.absolute().as_uri()}?mode=ro"
        with suppress(OSError):  # If it has died, its last words say why.
            self.child.stdin.write(f"{json.dumps(request)}\n".encode())
            self.child.stdin.flush()
        if (line := self.child.stdout.readline()).endswith(b"\n"):
            reply = json.loads(line)
            return reply if isinstance(reply, str) else comparable(reply)
        self.is_reusable = False
        words = self.child.stderr.read().decode(errors="replace").strip()
        if words.startswith("Timeout"):
            return f"it ran for over {seconds:g} s"
        if (cause := words.rpartition("\n")[2]) == "MemoryError":
            return f"it needs over {sql_process.MAX_HEAP:,} bytes of memory"
        raise _unusable(path, cause or f"exit status {self.child.wait()}")

    def end(self) -> None:
        self.child.kill()
        self.child.wait()
        self.let_go()

    def let_go(self) -> None:
        """The buffers are passed by: in a fork, they may be half written, and locked for good."""
        with _lock:
            _started.discard(self)
            for pipe in (self.child.stdin, self.child.stdout, self.child.stderr):
                pipe.raw.close()


def _unusable(path: Path, cause: str) -> ConfigError:
    return ConfigError(f"{path} cannot be queried ({cause}). Give a SQLite file or script.")


def _idle_process(script: str | None) -> _Process | None:
    with _lock:
        for process in _idle[::-1]:
            if process.script == script and process.child.poll() is None:
                _idle.remove(process)
                return process
        if len(_idle) >= _MOST_IDLE:
            _idle.pop(0).end()
        return None


def _end_idle() -> None:
    """A busy one may serve a later exit handler. It ends by itself when its input closes."""
    with _lock:
        while _idle:
            _idle.pop().end()


def _disown_all() -> None:
    """A fork must not use or end its parent's processes, nor keep them alive by their pipes."""
    for process in list(_started):
        process.child.returncode = 0
        process.let_go()
    _idle.clear()
    _lock.release()


_started: set[_Process] = set()
_idle: list[_Process] = []
# A fork waits for it, and so inherits no pipe that `_started` does not list.
_lock = threading.RLock()
on_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_disown_all)
atexit.register(_end_idle)
