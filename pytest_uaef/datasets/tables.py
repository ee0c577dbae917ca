"""A grid of text becomes rows: the header is found, and titles and empty rows are passed over."""

from typing import NamedTuple

from pytest_uaef.datasets.columns import Columns
from pytest_uaef.datasets.row import Row
from pytest_uaef.errors import DatasetError

HEADER_WINDOW = 30


class Line(NamedTuple):
    place: str
    cells: list[str]


class Header(NamedTuple):
    """The best header among some lines. It compares by how well it fits."""

    known_fields: int
    width: int
    position: int


def has_text(cells: list[str]) -> bool:
    """A lone code fence is left over from pasting the table out of Markdown."""
    return any(map(str.strip, cells)) and cells != ["```"]


def find_header(lines: list[Line], columns: Columns) -> Header:
    """The line that names the most fields, the input among them; else just the widest line."""
    best = Header(0, 0, 0)
    for position, line in enumerate(lines[:HEADER_WINDOW]):
        names = [cell for cell in line.cells if cell.strip()]
        fields = {columns.field(name) for name in names if len(name) < 200} - {None}
        known = len(fields) if fields & {"input", "turns", "trace"} else 0
        if (known, len(names)) > best[:2]:
            best = Header(known, len(names), position)
    return best


def table_rows(lines: list[Line], columns: Columns, *, overflow_is_error: bool) -> list[Row]:
    """The rows below the header. `lines` holds no empty line."""
    if not lines:
        return []
    found = find_header(lines, columns)
    header = lines[found.position]
    if not found.known_fields:
        seen = ", ".join(cell.strip()[:40] for cell in header.cells[:12])
        raise DatasetError(
            f"{header.place}: no input among its columns ({seen}). Add a header with a column "
            'named input, or name yours with columns={"input": ...}.'
        )
    body = [line for line in lines[found.position + 1 :] if line.cells != header.cells]
    names = _names(header, columns)
    columns.layout(Row(header.place, dict.fromkeys(names)))
    return [_row(line, names, overflow_is_error) for line in body]


def _names(header: Line, columns: Columns) -> list[str]:
    last = max(index for index, cell in enumerate(header.cells) if cell.strip())
    names: dict[str, None] = {}
    for number, cell in enumerate(header.cells[: last + 1], 1):
        name = cell.strip() or f"column {number}"
        if name in names and columns.field(name):
            raise Row(header.place, {}).error(name, "it appears twice. Remove or rename one.")
        names[f"{name} (column {number})" if name in names else name] = None
    return list(names)


def _row(line: Line, names: list[str], overflow_is_error: bool) -> Row:
    cells = dict.fromkeys(names) | dict(zip(names, map(_trim, line.cells), strict=False))
    for number, cell in enumerate(line.cells[len(names) :], len(names) + 1):
        if cell.strip():
            if overflow_is_error:
                raise DatasetError(
                    f"{line.place}, column {number}: the header has only {len(names)}. Put double "
                    "quotes around a cell that holds the separator, or name the column."
                )
            cells[f"column {number}"] = cell
    return Row(line.place, cells)


def _trim(cell: str) -> str | None:
    # Padding is an accident of the table, but the indentation of several lines may be meant.
    text = cell.strip()
    return cell if "\n" in text else text or None
