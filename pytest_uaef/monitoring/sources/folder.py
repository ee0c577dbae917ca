"""Following a folder of trace files."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pytest_uaef.adapters import series
from pytest_uaef.adapters.bodies import as_one
from pytest_uaef.errors import TraceError
from pytest_uaef.models import digest
from pytest_uaef.monitoring.buffer import Arrival, ConversationBuffer, Group, Unit
from pytest_uaef.monitoring.sources.file_reader import File, Reader, Reading
from pytest_uaef.monitoring.sources.fingerprints import format_of, has_own_adapter, is_record
from pytest_uaef.monitoring.spans import Requests
from pytest_uaef.monitoring.state import State

# With the number or date that log rotation adds.
_NAME = re.compile(r"[^.].*\.(?:(?P<lines>jsonl|ndjson)|json|sse)(?:[.-]\d[\d-]*)?(?:\.gz)?", re.I)


class FolderSource:
    """Reads every trace file below `root`, but for hidden ones and those below `ours`."""

    def __init__(self, root: Path, ours: Path) -> None:
        self._root, self._ours = root.resolve(), ours.resolve()

    def __str__(self) -> str:
        return str(self._root)

    def horizon(self, state: State, now: float) -> float:
        return now

    def arrivals(self, state: State, buffer: ConversationBuffer) -> Iterator[Arrival]:
        files, known = list(self._files()), state.files
        stamps = {file.name: file.stamp for file in files}
        # A file may have been renamed or compressed, so those that changed are known by content.
        loose = {name: old for name, old in known.items() if stamps.get(name) != old.stamp}
        moved = {old.head: old for name, old in loose.items() if old.tail or name not in stamps}
        requests, readings = Requests(buffer), []
        for file in files:
            if file.name not in known or file.name in loose or known[file.name].is_unredacted:
                reading, units = Reader(file, known, moved, buffer, requests).read()
                readings.append(reading)
                yield from buffer.offer(_groups(units, reading, buffer))
        yield from buffer.offer(requests.groups())
        for reading in readings:
            _advance(reading, buffer)
        for name in known.keys() - stamps.keys():
            since = known[name].gone_since = known[name].gone_since or buffer.now
            if buffer.now - since > buffer.timeouts.late:
                del known[name]

    def _files(self) -> Iterator[File]:
        def refuse(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError) or error.filename == str(self._root):
                raise TraceError(
                    f"{error.filename}: the folder cannot be read ({error.strerror}). Check the "
                    "path and its permissions."
                )

        for parent, folders, names in os.walk(self._root, onerror=refuse):
            folders[:] = sorted(f for f in folders if f[0] != "." and Path(parent, f) != self._ours)
            for found in filter(None, map(_NAME.fullmatch, sorted(names))):
                with suppress(OSError):  # It has just been removed, or is a broken link.
                    facts = (path := Path(parent, found[0])).stat()
                    if stat.S_ISREG(facts.st_mode) and facts.st_size:
                        place = path.relative_to(self._root).as_posix()
                        stamp = digest([facts.st_size, facts.st_mtime_ns, facts.st_mode], 8)
                        name = digest(place, length=12)
                        yield File(path, name, place, stamp, facts.st_mtime, bool(found["lines"]))


def _groups(units: list[Unit], reading: Reading, buffer: ConversationBuffer) -> Iterator[Group]:
    """A file holds the records of any number of conversations, or else one stream of events."""
    scope, plain = reading.cursor.key, []
    for unit in units:
        if unit.problem:
            yield Group([unit], may_be_incomplete=reading.cut_short and unit is units[-1])
        elif has_own_adapter(unit.parts[0], buffer):
            yield Group([unit], may_be_incomplete=False, scope=scope)
        else:
            plain.append(unit)
    records = {id(unit.parts[0]): unit for unit in plain if is_record(unit.parts[0])}
    if 2 * len(records) < len(plain):
        is_known = format_of(as_one([unit.parts[0] for unit in plain])) is not None
        if is_known or (reading.by_line and not records):
            yield Group(plain, may_be_incomplete=True, scope=scope)
            return
    for unit in plain:
        if id(unit.parts[0]) not in records:
            yield Group([unit], may_be_incomplete=False, scope=scope)
    for turns in series.group([unit.parts[0] for unit in records.values()]):
        yield Group([records[id(turn)] for turn in turns], may_be_incomplete=False, scope=scope)


def _advance(reading: Reading, buffer: ConversationBuffer) -> None:
    cursor, scored = reading.cursor, set(reading.cursor.units)
    left = [mark for mark in reading.marks if not (mark[0] in scored or buffer.is_done(mark[0]))]
    cursor.stamp = "" if left else reading.file.stamp
    if reading.by_line:
        cursor.offset, cursor.line = left[0][1:] if left else reading.end
    elif not reading.cut_short:
        cursor.units = sorted({mark[0] for mark in reading.marks} - {mark[0] for mark in left})
