"""Reading, writing and locking files, with errors that name the file."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from uuid import uuid4

from pytest_uaef.errors import StoreError, UaefError


def read_text(path: Path, error: type[UaefError], cure: str = "Check the path.") -> str:
    """A file of the user's. `cure` is for one that cannot be opened."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as fault:
        line = fault.object.count(b"\n", 0, fault.start) + 1
        how = ' ("CSV UTF-8" in Excel)' if path.suffix.lower() == ".csv" else ""
        raise error(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8{how}.") from None
    except OSError as fault:
        raise error(f"{path}: cannot be read ({fault.strerror}). {cure}") from None


@contextmanager
def file_errors(place: object, action: str = "written") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(f"{place} cannot be {action} ({error.strerror or error}).") from None


def write_atomically(path: Path, chunks: Iterable[str], *, synced: bool = True) -> None:
    """A reader, or a kill, never meets half of it.

    A file that is not `synced` is written far sooner, but a power cut may damage it.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid4().hex}.tmp")
    try:
        with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            file.writelines(chunks)
            if synced:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def keep_out_of_git(folder: Path) -> None:
    """Make a folder that ignores itself."""
    if not (folder / ".gitignore").exists():
        write_atomically(folder / ".gitignore", ["*\n"])


@contextmanager
def locked(path: Path, wait: float = 120, cure: str = "Try again.") -> Iterator[None]:
    """SQLite's lock holds across threads and processes on every system, and a kill releases it."""
    import sqlite3

    with file_errors(path.parent):
        keep_out_of_git(path.parent)
    try:
        with closing(sqlite3.connect(path, timeout=wait)) as database:
            database.execute("PRAGMA journal_mode = OFF")
            database.execute("BEGIN EXCLUSIVE")
            yield
    except sqlite3.Error as error:
        raise StoreError(f"{path}: the lock cannot be taken ({error}). {cure}") from None
