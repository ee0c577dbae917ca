"""Reading, writing and locking files, with errors that name the file."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from pytest_uaef.errors import StoreError, UaefError


def read_text(path: Path, error: type[UaefError], hint: str = "Check the path.") -> str:
    """A file of the user's. `hint` is for one that cannot be opened."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as cause:
        line = cause.object.count(b"\n", 0, cause.start) + 1
        how = ' ("CSV UTF-8" in Excel)' if path.suffix.lower() == ".csv" else ""
        raise error(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8{how}.") from None
    except OSError as cause:
        raise error(f"{path}: cannot be read ({cause.strerror}). {hint}") from None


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
def locked(path: Path, wait: float = 120, hint: str = "Try again.") -> Iterator[None]:
    """Exclude other threads and processes. A kill releases it, and a forked child has no share."""
    from filelock import FileLock, Timeout

    with file_errors(path.parent):
        keep_out_of_git(path.parent)
        try:
            # A soft lock would outlive a kill.
            held = FileLock(path, fallback_to_soft=False).acquire(wait, poll_interval=0.005)
        except Timeout:
            raise StoreError(f"{path}: the lock is taken. {hint}") from None
    with held:
        yield
