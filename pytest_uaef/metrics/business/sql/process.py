"""Runs queries on a SQLite database, as a script in a process of its own.

SQLite cannot be interrupted inside one function call, and its heap limit holds for a whole
process. So only a separate process can bound a query's time and memory. It answers each line
of JSON on standard input with another, until a query breaks one of those bounds and so ends it.
"""

import faulthandler
import json
import os
import sqlite3
import sys
from contextlib import closing
from queue import SimpleQueue
from threading import Thread

MAX_HEAP = 256_000_000
MAX_VALUE = 10_000_000
MAX_ROWS = 100_000
MAX_RESULT = 32_000_000

_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE)
_BARRED_FUNCTIONS = ("load_extension", "fts3_tokenizer")


def _authorise(action: int, table: str | None, detail: str | None, *_: object) -> int:
    harmless = action == sqlite3.SQLITE_FUNCTION and detail not in _BARRED_FUNCTIONS
    # The first use of a table-valued function, such as json_each, asks for this. Nothing is
    # written: SQLite itself refuses a statement that updates its schema table.
    declaring = action == sqlite3.SQLITE_UPDATE and table == "sqlite_master"
    return sqlite3.SQLITE_OK if action in _READING or harmless or declaring else sqlite3.SQLITE_DENY


def _connect(uri: str, script: str = "") -> sqlite3.Connection:
    # A later query could read cached statements, in the table sqlite_stmt.
    connection = sqlite3.connect(uri, uri=True, isolation_level=None, cached_statements=0)
    connection.text_factory = lambda data: data.decode(errors="replace")
    connection.executescript(script)
    # A query's failure could undo a transaction that the script left open.
    connection.commit()
    # Sorting in memory, under the heap limit, keeps a query from filling the disk.
    for pragma in (f"hard_heap_limit={MAX_HEAP}", "temp_store=MEMORY", "query_only=ON"):
        connection.execute(f"PRAGMA {pragma}")
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE)
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    connection.set_authorizer(_authorise)
    return connection


def _reply(connection: sqlite3.Connection, query: str) -> list[object] | str:
    rows: list[object] = []
    size = 0
    try:
        with closing(connection.execute(query)) as cursor:
            for row in cursor:
                size += sum(len(cell) + 8 if isinstance(cell, str | bytes) else 8 for cell in row)
                if len(rows) == MAX_ROWS or size > MAX_RESULT:
                    return f"it returns over {MAX_ROWS:,} rows or {MAX_RESULT:,} bytes"
                rows.append(row)
            return rows if cursor.description else "it is not a query"
    except (sqlite3.Error, ValueError) as error:
        return "it does more than read" if "authoriz" in str(error) else str(error)


def _listen(requests: SimpleQueue[bytes]) -> None:
    """The input ends when the parent does, however it does, and then so does any query."""
    # Python cannot shut down while a thread waits on sys.stdin itself.
    with os.fdopen(sys.stdin.fileno(), "rb") as lines:
        for line in lines:
            requests.put(line)
    os._exit(0)


def _main() -> None:
    requests: SimpleQueue[bytes] = SimpleQueue()
    Thread(target=_listen, args=[requests], daemon=True).start()
    for request in map(json.loads, iter(requests.get, None)):
        faulthandler.dump_traceback_later(request["seconds"], exit=True)
        reply: object = []
        if "script" in request:
            built = _connect(":memory:", request["script"])
        elif "uri" in request:
            # Between queries, a file is free to be changed or replaced.
            with closing(_connect(request["uri"])) as connection:
                reply = _reply(connection, request["query"])
        else:
            reply = _reply(built, request["query"])
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(reply, default=bytes.hex), flush=True)


if __name__ == "__main__":
    _main()
