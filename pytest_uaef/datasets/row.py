"""A row of a dataset, and where it stands."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from pytest_uaef.errors import DatasetError

MAX_ROWS = 200_000
MAX_BYTES = 256 * 2**20


class Row(NamedTuple):
    place: str
    cells: dict[str, Any]

    def error(self, column: object, problem: object) -> DatasetError:
        return DatasetError(f"{self.place}, column {column!r}: {problem}")


def as_row(place: str, value: Any) -> Row:
    """Bare text is a case with only an input."""
    if isinstance(value, str):
        return Row(place, {"input": value})
    if not isinstance(value, dict):
        raise DatasetError(
            f"{place}: a case must be a mapping, not {type(value).__name__}. "
            'Write it as {"input": ..., "expected_output": ...}.'
        )
    return Row(place, value)


def check_row_count(place: object, count: int) -> None:
    if count > MAX_ROWS:
        raise DatasetError(f"{place}: more than {MAX_ROWS:,} rows. Split it and use a glob.")


def check_size(place: object, size: int) -> None:
    if size > MAX_BYTES:
        raise DatasetError(
            f"{place}: holds more than {MAX_BYTES // 2**20} MiB. "
            "Split it and use a glob, or keep traces in files of their own."
        )


@lru_cache(maxsize=4096)
def fold(name: object) -> str:
    """A name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", str(name)).casefold()
