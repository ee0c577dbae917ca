"""What is new in one trace file, since the monitor last read it."""

import json
from collections import Counter
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from pytest_uaef.adapters.bodies import MAX_BYTES, as_one, documents, to_text
from pytest_uaef.adapters.files import opened_file
from pytest_uaef.errors import TraceError
from pytest_uaef.models import digest
from pytest_uaef.monitoring.buffer import ConversationBuffer, Unit
from pytest_uaef.monitoring.sources.fingerprints import (
    fingerprint,
    fingerprint_line,
    has_own_adapter,
    is_export,
    is_record,
)
from pytest_uaef.monitoring.spans import Requests, split_export
from pytest_uaef.monitoring.state import FileCursor

# A log is known by its first line, and by the last few that were read.
_TAIL_LINES, _TAIL_BYTES = 8, 2**20


class File(NamedTuple):
    """`name` is a digest, since a path may hold personal data."""

    path: Path
    name: str
    place: str
    stamp: str
    time: float
    has_lines: bool


@dataclass
class Reading:
    """What a pass found in a file. `marks` has each unit's id, offset and line, in order."""

    file: File
    cursor: FileCursor
    by_line: bool = False
    cut_short: bool = False
    marks: list[tuple[str, int, int]] = field(default_factory=list)
    end: tuple[int, int] = (0, 0)


def _old_hash(content: bytes) -> str:
    """Hash as an older state did, to compare with it. The result is never stored."""
    return sha256(content).hexdigest()[:12]


class Reader:
    """One file's new content as units. Spans go to `requests`, since other files may have more."""

    def __init__(
        self,
        file: File,
        known: dict[str, FileCursor],
        moved: dict[str, FileCursor],
        buffer: ConversationBuffer,
        requests: Requests,
    ) -> None:
        self._file, self._known, self._moved = file, known, moved
        self._buffer, self._requests = buffer, requests
        self._fresh = FileCursor(key=digest([file.name, file.stamp], length=12))
        self._reading = Reading(file, known.get(file.name, self._fresh))
        self._scored = set(self._reading.cursor.units)
        self._units: list[Unit] = []

    def read(self) -> tuple[Reading, list[Unit]]:
        file = self._file
        try:
            with opened_file(file.path) as f:
                first = f.readline(MAX_BYTES + 1)
                is_utf8 = json.detect_encoding(first).startswith("utf-8")
                if file.has_lines and is_utf8 and first.strip() not in (b"{", b"["):
                    self._read_lines(f, first.strip())
                else:
                    self._read_whole(first + f.read(max(MAX_BYTES + 1 - len(first), 0)))
        except TraceError as error:
            self._reading.cut_short = True
            self._add(digest([file.name, file.stamp], length=12), file.place, problem=str(error))
        self._known[file.name] = self._reading.cursor
        return self._reading, self._units

    def _adopt(self, cursor: FileCursor | None, **changes: Any) -> FileCursor:
        cursor = (cursor or self._fresh).model_copy(update=changes | {"gone_since": None})
        self._reading.cursor, self._scored = cursor, set(cursor.units)
        return cursor

    def _read_lines(self, stream: Any, first: bytes) -> None:
        def before(length: int) -> bytes:
            stream.seek(max(length - _TAIL_BYTES, 0))
            return bytes(stream.read(min(length, _TAIL_BYTES)))

        def tail(content: bytes) -> str:
            last = content.rstrip().rsplit(b"\n", _TAIL_LINES)[-_TAIL_LINES:]
            return digest([len(content), [fingerprint_line(line, self._buffer) for line in last]])

        def goes_on(cursor: FileCursor) -> bool:
            content = before(cursor.length)
            return cursor.tail == (
                _old_hash(content[-256:]) if cursor.is_unredacted else tail(content)
            )

        heads = head, _ = fingerprint_line(first, self._buffer), _old_hash(first)
        own = self._known.get(self._file.name)
        same = (c for c in (own, *map(self._moved.get, heads)) if c and c.head in heads)
        found = next(filter(goes_on, same), None)
        start = found or self._fresh
        stream.seek(offset := start.offset)
        lines = stream.readlines(MAX_BYTES)
        length = stream.tell()
        self._adopt(found, head=head, length=length, tail=tail(before(length)))
        if own and own is not found and own.tail:
            self._known[own.key] = own  # Its content may turn up under another name.
        self._reading.by_line = True
        for number, line in enumerate(lines, start=start.line + 1):
            if line.strip():
                self._read_line(line, offset, number)
            offset += len(line)
        self._reading.end = (length, start.line + sum(line.endswith(b"\n") for line in lines))
        if length - start.offset >= MAX_BYTES:
            self._reading.file = self._file._replace(stamp="")

    def _read_line(self, line: bytes, offset: int, number: int) -> None:
        unit = digest([self._reading.cursor.key, offset], length=12)
        place, at = f"{self._file.place}, line {number}", (offset, number - 1)
        try:
            self._take(unit, place, as_one(documents(to_text(line))), at)
        except TraceError as error:
            self._reading.cut_short = not line.endswith(b"\n")
            problem = str(error)
            if isinstance(cause := error.__context__, json.JSONDecodeError):
                problem = (
                    f"Column {cause.colno} is not valid JSON ({cause.msg}). Check that it is whole."
                )
            self._add(unit, place, at=at, problem=problem)

    def _read_whole(self, content: bytes) -> None:
        found = documents(to_text(content))
        data = as_one(found) if found else []
        if has_own_adapter(found[0] if found else None, self._buffer):
            parts = found
        else:
            parts = data if type(data) is list and all(map(is_record, data)) else [data]
        marks = [fingerprint(part, self._buffer) for part in parts]
        head, cursor = digest([len(content), marks]), self._known.get(self._file.name)
        if not (cursor and cursor.head):
            cursor = self._moved.pop(head, None) or self._moved.pop(_old_hash(content), None)
        key = self._adopt(cursor, head=head).key
        repeats: Counter[str] = Counter()

        def unit_id(mark: str) -> str:
            # Not its position, which would change if the file dropped its oldest record.
            repeats[mark] += 1
            return digest([key, mark, repeats[mark]], length=12)

        for part, mark in zip(parts, marks, strict=True):
            unit, in_older_state = unit_id(mark), unit_id(digest(part))
            if self._buffer.forget(in_older_state) or in_older_state in self._scored:
                self._buffer.dismiss([unit])
            self._take(unit, self._file.place, part)

    def _take(self, unit: str, place: str, data: Any, at: tuple[int, int] = (0, 0)) -> None:
        if not is_export(data, self._buffer):
            self._add(unit, place, at=at, parts=[data])
            return
        for request, record in split_export(data, unit):
            self._reading.marks.append((request, *at))
            if request not in self._scored:
                self._requests.add(request, record, place, self._file.time)

    def _add(self, unit: str, place: str, at: tuple[int, int] = (0, 0), **content: Any) -> None:
        self._reading.marks.append((unit, *at))
        if not (unit in self._scored or self._buffer.is_done(unit)):
            self._units.append(Unit(unit, place, self._file.time, **content))
