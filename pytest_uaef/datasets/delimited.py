"""CSV and its kin become rows."""

import csv
import io
from collections.abc import Iterator
from itertools import islice

from pytest_uaef.datasets.columns import Columns
from pytest_uaef.datasets.row import MAX_BYTES, Row, check_row_count
from pytest_uaef.datasets.tables import HEADER_WINDOW, Line, find_header, has_text, table_rows
from pytest_uaef.errors import DatasetError

_DELIMITERS = ",;\t|"
_PROBE_CHARACTERS = 100_000


def read_delimited(text: str, place: object, columns: Columns) -> list[Row]:
    """The separator is the one under which the header names the most fields."""

    def fit(delimiter: str) -> tuple[int, int]:
        lines = _lines(text[:_PROBE_CHARACTERS], place, delimiter, strict=False)
        return find_header(list(islice(lines, HEADER_WINDOW)), columns)[:2]

    usual_limit = csv.field_size_limit(MAX_BYTES)
    try:
        lines = list(_lines(text, place, max(_DELIMITERS, key=fit), strict=True))
    finally:
        csv.field_size_limit(usual_limit)
    return table_rows(lines, columns, overflow_is_error=True)


def _lines(text: str, place: object, delimiter: str, *, strict: bool) -> Iterator[Line]:
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    number, line, count = 1, 1, 0

    def here() -> str:
        return f"{place}, row {number}" + (f" (line {line})" if line != number else "")

    try:
        for cells in reader:
            if has_text(cells):
                check_row_count(place, count)
                count += 1
                yield Line(here(), cells)
            number, line = number + 1, reader.line_num + 1
    except csv.Error as error:
        raise DatasetError(
            f"{here()}: a quoted cell does not end where it should ({error}). "
            "Put double quotes around the whole cell, and double those inside it."
        ) from None
