"""Span after span repeats the conversation so far. Only what each one adds is converted."""

from contextlib import suppress
from typing import Any

from pytest_uaef.adapters.blocks import Entry, Role, is_item
from pytest_uaef.adapters.messages import find_messages, is_message, opened
from pytest_uaef.adapters.values import as_dict, as_list, dig
from pytest_uaef.errors import TraceError


class History:
    """`find_messages`, which remembers the last conversation that it read.

    Its results share their entries, so copy one before it goes into a trace.
    """

    def __init__(self) -> None:
        self._rows: list[Any] = []
        self._entries: list[Entry] = []

    def find(self, data: Any, role: Role) -> list[Entry]:
        rows = rows_of(data)
        if len(rows) == 1 and isinstance(rows[0], list):  # LangChain's batch of one.
            rows = rows[0]
        while rows and is_definition(rows[-1]) and len(rows[-1]) == 2:
            rows = rows[:-1]
        known = self._entries if self._leads_to(rows) else []
        added = rows[len(self._rows) :] if known else rows
        if not is_message(data) and all(map(is_message, added)):
            with suppress(TraceError):  # Reading the whole gives the message's true number.
                if entries := known + find_messages(added, role):
                    self._rows, self._entries = rows, entries
                    return entries
        return find_messages(data, role)

    def _leads_to(self, rows: list[Any]) -> bool:
        size = len(self._rows)
        if not size or rows[:size] != self._rows:
            return False
        # Items of the Responses API may go on with the reply that came last.
        added = (as_dict(opened(row)) for row in rows[size:])
        items = (is_item(row) or row.get("type") == "message" for row in added)
        return self._entries[-1].role != "assistant" or not any(items)


def rows_of(payload: Any) -> list[Any]:
    return as_list(dig(payload, "messages") or payload)


def is_definition(row: Any) -> bool:
    """Langfuse lists the tools on offer among the messages."""
    if not isinstance(row, dict) or row.get("role") != "tool" or "tool_call_id" in row:
        return False
    return bool(dig(row, "content", "function") or dig(row, "content", "input_schema"))
