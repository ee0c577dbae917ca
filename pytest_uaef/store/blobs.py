"""Whole files by key. A folder and an S3 prefix both serve as one."""

import os
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Protocol

from pytest_uaef._util.files import file_errors, keep_out_of_git, write_atomically
from pytest_uaef.store.format import damaged_error

_BLOCK = 1 << 19


class BlobStore(Protocol):
    """Keys are safe, relative paths. Every failure is a `StoreError`."""

    def read(self, key: str, span: tuple[int, int] | None = None) -> bytes | None:
        """The file, or its bytes from one offset up to another. None if there is no such file."""

    def write(self, key: str, chunks: Iterable[str]) -> None:
        """A reader, or a kill, never meets half of it."""

    def keys(self, folder: str) -> Iterator[str]:
        """Every key below a folder, which is empty or ends in a slash."""

    def delete(self, key: str) -> None: ...


def read_required(blobs: BlobStore, key: str, span: tuple[int, int] | None = None) -> bytes:
    if (data := blobs.read(key, span)) is None:
        raise damaged_error(f"{blobs}/{key}", "the file is missing or cut short")
    return data


class RangeReader:
    """Reads parts of files. Neighbours come in one request, and a few blocks are remembered."""

    def __init__(self, blobs: BlobStore) -> None:
        self._block = lru_cache(maxsize=32)(
            lambda key, n: read_required(blobs, key, (n * _BLOCK, (n + 1) * _BLOCK))
        )

    def read(self, key: str, start: int, end: int) -> bytes:
        blocks = range(start // _BLOCK, (end - 1) // _BLOCK + 1)
        parts = (self._block(key, n)[max(start - n * _BLOCK, 0) : end - n * _BLOCK] for n in blocks)
        return b"".join(parts)


class FolderBlobStore:
    """The top folder of each key keeps itself out of git."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def __str__(self) -> str:
        return str(self._root)

    def read(self, key: str, span: tuple[int, int] | None = None) -> bytes | None:
        path = self._root / key
        with file_errors(path, "read"):
            try:
                with path.open("rb") as file:
                    file.seek(span[0] if span else 0)
                    return file.read(span[1] - span[0] if span else -1)
            except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
                return None

    def write(self, key: str, chunks: Iterable[str]) -> None:
        with file_errors(self._root / key):
            keep_out_of_git(self._root / key.partition("/")[0])
            write_atomically(self._root / key, chunks)

    def keys(self, folder: str) -> Iterator[str]:
        for parent, _, names in os.walk(self._root / folder):
            inside = Path(parent).relative_to(self._root)
            yield from ((inside / name).as_posix() for name in names if not name.startswith("."))

    def delete(self, key: str) -> None:
        path = self._root / key
        with file_errors(path, "deleted"):
            if path.is_file():
                path.unlink(missing_ok=True)
