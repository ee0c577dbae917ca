"""Spans and log records, sorted into requests and those into conversations."""

from collections.abc import Iterator
from typing import Any

from pytest_uaef.adapters.registry import translate_errors
from pytest_uaef.adapters.spans.decode import TRACE_ID_KEYS, decode, records_in
from pytest_uaef.adapters.spans.sessions import Trace, conversations_of
from pytest_uaef.adapters.values import first
from pytest_uaef.errors import TraceError
from pytest_uaef.models import digest
from pytest_uaef.monitoring.buffer import ConversationBuffer, Group, Unit


def request_id(trace_id: object) -> str:
    return digest(trace_id, length=12)


def split_export(export: Any, unnamed: str) -> list[tuple[str, Any]]:
    """Each record with its request's id. Those that name no trace get the id `unnamed`."""
    with translate_errors(export):
        named = [(_trace_id(record), record) for _, record in records_in(export)]
    return [(request_id(name) if name else unnamed, record) for name, record in named]


def _trace_id(record: Any) -> Any:
    return first(record, *TRACE_ID_KEYS) or next((span.trace_id for span in decode([record])), None)


class Requests:
    """Gathers the records that have not been scored, wherever each was found."""

    def __init__(self, buffer: ConversationBuffer) -> None:
        self._buffer = buffer
        self.units: dict[str, Unit] = {}

    def add(self, request: str, record: Any, place: str, arrived: float) -> None:
        if not self._buffer.is_done(request):
            unit = self.units.setdefault(request, Unit(request, place, arrived))
            unit.parts.append(record)
            unit.arrived = max(unit.arrived, arrived)

    def groups(self) -> Iterator[Group]:
        """Requests that involve no agent, such as health checks, are passed over."""
        units: dict[Trace, Unit] = {}
        for unit in self.units.values():
            try:
                tree = _tree(unit)
            except TraceError:
                yield Group([unit], may_be_incomplete=True)  # Reading it will say why.
                continue
            if tree.roots:
                units[tree] = unit
            elif self._buffer.is_overdue([unit]):
                self._buffer.dismiss([unit.id])
            else:
                self._buffer.hold([unit])
        for session in conversations_of(sorted(units, key=lambda tree: tree.start)):
            yield Group([units[tree] for tree in session.traces], may_be_incomplete=True)


def _tree(unit: Unit) -> Trace:
    with translate_errors(unit.parts):
        spans = decode(unit.parts)
        unit.lacks_root = all(span.parent for span in spans)
        tree = Trace(spans)
        # What joins requests is read now, so that a malformed one spoils no other.
        _ = tree.session_id or (tree.heard("user"), tree.reply)
    return tree
