"""Rows become cases."""

from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import ValidationError

from pytest_uaef.datasets.cells import READERS, is_blank, read_joined_documents
from pytest_uaef.datasets.columns import Columns
from pytest_uaef.datasets.conversations import Entry, join_sessions, join_turns
from pytest_uaef.datasets.formats import deepeval, translate
from pytest_uaef.datasets.row import Row, as_row
from pytest_uaef.errors import DatasetError, first_problem
from pytest_uaef.models import Case


def to_cases(rows: Iterable[Row | Entry], columns: Columns) -> Iterator[Entry]:
    """One entry for each case, with the rows of a session joined into a conversation."""
    return join_sessions(
        entry
        for row in rows
        for entry in (
            [row] if isinstance(row, Entry) else [_entry(r, columns) for r in translate(row)]
        )
    )


def _entry(row: Row, columns: Columns) -> Entry:
    layout = columns.layout(row)
    fields = _read_fields(row, layout)
    session, turn = fields.pop("session_id", None), fields.pop("turn_id", None)
    if session is None and "session_id" in layout and turn not in (None, "0", "1"):
        raise row.error(layout["session_id"], f"blank on turn {turn}. Fill it in on every turn.")
    if turns := fields.pop("turns", None):
        if "input" in fields:
            raise row.error(layout["input"], "the case also has turns. Make it the first turn.")
        fields = join_turns(_turns(row, turns, columns), fields)
    else:
        _check_input(row, layout, fields)
    try:
        deepeval.record_trace(fields)
        return Entry(row.place, Case(**fields), fields.get("id"), session, turn)
    except ValidationError as error:
        raise DatasetError(f"{row.place}: {first_problem(error)}. Fix that value.") from None


def _read_fields(row: Row, layout: dict[str, str]) -> dict[str, Any]:
    readers = READERS
    if "retrieval_context" in layout:
        readers = readers | {"context_documents": read_joined_documents}
    fields = {}
    rest = dict(row.cells)
    for field, column in layout.items():
        value = rest.pop(column)
        # An empty message, written as "", is a case worth testing.
        if value is not None and (field == "input" or not is_blank(value)):
            try:
                fields[field] = readers[field](value)
            except ValueError as problem:
                raise row.error(column, problem) from None
    other = {str(column): value for column, value in rest.items() if not is_blank(value)}
    fields["metadata"] = other | fields.get("metadata", {})
    return fields


def _check_input(row: Row, layout: dict[str, str], fields: dict[str, Any]) -> None:
    if "input" in fields or "trace" in fields:
        return
    if column := layout.get("input") or layout.get("trace"):
        raise row.error(column, "blank, so the agent has nothing to answer. Fill it in.")
    # With an id and no column that could be the input, the test itself knows what to send.
    if "id" not in fields or len(row.cells) > len(layout):
        names = ", ".join(map(str, list(row.cells)[:12])) or "none"
        raise DatasetError(
            f"{row.place}: no input among its columns ({names}). Add a column named input, "
            'or name yours with columns={"input": ...}.'
        )


def _turns(row: Row, turns: list[Any], columns: Columns) -> list[Entry]:
    entries = []
    for number, turn in enumerate(deepeval.messages_as_turns(row, turns), 1):
        place = f"{row.place}, turn {number}"
        is_case = isinstance(turn, Case)
        entries.append(Entry(place, turn) if is_case else _entry(as_row(place, turn), columns))
    return entries
