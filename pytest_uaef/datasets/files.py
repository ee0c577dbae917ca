"""A file becomes rows, by its suffix."""

from functools import cache
from pathlib import Path
from typing import Any

from pytest_uaef._util.files import read_text
from pytest_uaef._util.yaml import ITEM, Keys, parse_yaml
from pytest_uaef.datasets.columns import Columns
from pytest_uaef.datasets.delimited import read_delimited
from pytest_uaef.datasets.formats import adk
from pytest_uaef.datasets.row import Row, as_row, check_row_count, check_size, fold
from pytest_uaef.datasets.strict_json import parse_json
from pytest_uaef.errors import DatasetError

_WORKBOOKS = (".xlsx", ".xlsm", ".xls")
_WRAPPERS = ("cases", "testcases", "evalcases", "goldens", "conversationalgoldens")
_SCENARIOS = "scenarios"
_LISTS_OF_TEXT = ("context_documents", "retrieval_context", "tags")
_TEXTS = ("id", "input", "expected_output", "actual_output", "session_id", "turn_id", "trace")


def read_rows(path: Path, sheet: str | int | None, columns: Columns) -> list[Row]:
    """A suffix that is not known is read as CSV."""
    check_size(path, path.stat().st_size)
    suffix = path.suffix.lower()
    if suffix in _WORKBOOKS:
        from pytest_uaef.datasets.workbooks import read_workbook

        return read_workbook(path, sheet, columns)
    text = read_text(path, DatasetError, "Make the file readable.")
    if suffix in (".jsonl", ".ndjson"):
        return _json_lines(path, text)
    if suffix == ".json":
        return _document_rows(path, _json(path, text) if text.strip() else None, columns)
    if suffix in (".yaml", ".yml"):
        keep_text = cache(lambda keys: _holds_text(keys, columns))
        data = parse_yaml(text, path, error=DatasetError, keep_text=keep_text)
        return _document_rows(path, data, columns)
    return read_delimited(text, path, columns)


def _json(place: object, text: str) -> Any:
    try:
        return parse_json(text)
    except ValueError as problem:
        raise DatasetError(f"{place}: {problem}") from None


def _json_lines(path: Path, text: str) -> list[Row]:
    # Not splitlines(), which also splits at separators that JSON strings may hold.
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    check_row_count(path, len(lines))
    if lines and lines[0][1].strip() in ("[", "{"):
        raise DatasetError(
            f"{path}, line {lines[0][0]}: a value spans several lines, which JSON Lines does not "
            "allow. Put each case on one line, or name the file .json."
        )
    places = ((f"{path}, line {number}", line) for number, line in lines)
    return [as_row(place, _json(place, line)) for place, line in places]


def _document_rows(path: Path, data: Any, columns: Columns) -> list[Row]:
    if isinstance(data, dict):
        data = _unwrap(Row(str(path), data), columns)
    if not isinstance(data, list | None):
        raise DatasetError(
            f"{path}: the cases must be a list, not {type(data).__name__}. "
            'Write a list of rows, or {"cases": [...]}.'
        )
    rows = data or []
    check_row_count(path, len(rows))
    if adk.is_old_test_file(path.name, rows) and not any(
        columns.field(key) in ("id", "session_id") for key in rows[0]
    ):
        return [Row(str(path), {"turns": rows})]
    return [
        as_row(f"{path}, row {number}", row)
        for number, row in enumerate(rows, 1)
        if row is not None
    ]


def _unwrap(top: Row, columns: Columns) -> Any:
    """The list under a key such as `cases`. Without one, the mapping is itself the only case."""
    lists = [value for key, value in top.cells.items() if fold(key) in _WRAPPERS]
    if not lists and adk.are_scenarios(top.cells.get(_SCENARIOS)):
        return top.cells[_SCENARIOS]
    if not lists:
        return [top.cells] if top.cells else []
    for key in top.cells:
        if key.startswith("expected") and columns.field(key):
            raise top.error(key, "it stands beside the cases, and holds for none. Put it in each.")
    filled = [value for value in lists if value]
    if all(isinstance(value, list) for value in filled):
        return [row for value in filled for row in value]
    return next(value for value in filled if not isinstance(value, list))


def _holds_text(keys: Keys, columns: Columns) -> bool:
    """Whether the YAML value at `keys` is a cell of text, not an argument or other data."""
    while keys and (keys[0] == ITEM or fold(keys[0]) in (*_WRAPPERS, "turns")):
        keys = keys[1:]
    if not keys:
        return True
    field = columns.field(keys[0])
    if field == "simulated_user":  # A fact is said as it is written, such as the code 007.
        return keys[1:2] != ("max_turns",)
    if field in _LISTS_OF_TEXT:
        return keys[1:] in ((), (ITEM,))
    return field in _TEXTS and len(keys) == 1
