"""Which column holds which field."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache

from pytest_uaef.datasets.near_misses import field_meant
from pytest_uaef.datasets.row import Row, fold
from pytest_uaef.errors import DatasetError, suggest

ColumnMap = Mapping[str, str | Sequence[str]]

# Of two names for one field, the earlier wins.
ALIASES = {
    "id": ("id", "case_id", "test_id", "test_case_id"),
    "input": ("question", "query", "input", "inputs", "user_input", "prompt"),
    "expected_output": (
        *("expected_answer", "expected_output", "expected_response", "reference_response"),
        *("reference_answer", "ground_truth", "answer", "expected", "reference"),
    ),
    "expected_tool_calls": (
        *("expected_tool_calls", "expected_tools", "expected_tool_use", "expected_calls"),
        *("expected_trajectory", "reference_tool_calls", "tools"),
    ),
    "expected_arguments": ("expected_arguments",),
    "context_documents": ("context_documents", "context", "contexts", "reference_contexts"),
    "tool_stubs": ("tool_stubs",),
    "expected_state": ("expected_state",),
    "simulated_user": ("simulated_user",),
    "session_id": ("session_id", "conversation_id"),
    "turn_id": ("turn_id", "turn"),
    "turns": ("turns",),
    "trace": ("trace",),
    "actual_output": ("actual_output",),
    "tools_called": ("tools_called",),
    "retrieval_context": ("retrieval_context",),
    "tags": ("tags",),
    "metadata": ("metadata", "additional_metadata"),
}
# Words of their own that lie close to a known name.
_NOT_MISSPELT = frozenset({"content", "contents", "conversation", "conversations", "expectedstage"})
# A short word after a long shared start: expected_status and expected_date are no slips for it.
_STRICTER = {"expectedstate": 0.9}


_FIELDS = {fold(alias): field for field, aliases in ALIASES.items() for alias in aliases}


class Columns:
    """The known column names, led by those of the user's `columns=` map."""

    def __init__(self, names: ColumnMap | None) -> None:
        if not isinstance(names, Mapping | None):
            raise DatasetError('columns= must map fields to columns, as {"input": "Utterance"}.')
        self._fields: dict[str, str | None] = {}
        self._unseen: dict[str, str] = {}
        for key, values in (names or {}).items():
            for value in values if isinstance(values, list | tuple) else [values]:
                field, column = _orient(str(key), str(value))
                self._fields[fold(column)] = None if field == "metadata" else field
                self._unseen[fold(column)] = column
        self._fields |= {name: f for name, f in _FIELDS.items() if name not in self._fields}
        self._rank = {name: rank for rank, name in enumerate(self._fields)}
        self._layouts: dict[tuple[str, ...], dict[str, str]] = {}

    def field(self, column: str) -> str | None:
        return self._fields.get(fold(column))

    def layout(self, row: Row) -> dict[str, str]:
        """The column of each field that the row has. Its other columns are metadata."""
        header = tuple(row.cells)
        if (layout := self._layouts.get(header)) is None:
            layout = self._layouts[header] = self._lay_out(row)
        for column, value in row.cells.items():
            if (name := fold(column)) not in self._fields:
                meant = _misspelt_field(name) or field_meant(name, value)
                if meant and meant not in layout:
                    raise row.error(
                        column,
                        f"unknown column. Did you mean {meant!r}? If not, keep it with "
                        f'columns={{"metadata": "{column}"}}.',
                    )
        return layout

    def check_all_found(self, source: object) -> None:
        """A mapped column that no row had would otherwise pass as "not stated"."""
        if self._unseen and self._layouts:
            column = next(iter(self._unseen.values()))
            seen = {str(name) for header in self._layouts for name in header}
            raise DatasetError(
                f"{source}: columns= names {column!r}, which no row has. {suggest(column, seen)}"
            )

    def _lay_out(self, row: Row) -> dict[str, str]:
        layout: dict[str, str] = {}
        for column in sorted(row.cells, key=lambda name: self._rank.get(fold(name), -1)):
            self._unseen.pop(fold(column), None)
            if field := self.field(column):
                first = layout.setdefault(field, column)
                if first != column and fold(first) == fold(column):
                    raise row.error(column, f"it repeats {first!r}. Remove or rename one.")
        return layout


def _orient(key: str, value: str) -> tuple[str, str]:
    """A pair of the map as (field, column). It is read backwards only when that fits better."""

    def fit(name: str) -> int:
        return (name in ALIASES) + (fold(name) in _FIELDS)

    field, column = (key, value) if fit(key) >= fit(value) else (value, key)
    if not fit(field):
        raise DatasetError(
            f"columns= maps a field to its column, but {key!r} is no field. {suggest(key, ALIASES)}"
        )
    return _FIELDS[fold(field)], column


@lru_cache(maxsize=4096)
def _misspelt_field(name: str) -> str | None:
    if name in _NOT_MISSPELT:
        return None
    # Names that add a word, such as trace_id and answered, are longer than a slip makes them.
    alike = [
        known
        for known in _FIELDS
        if known[0] == name[:1] and abs(len(known) - len(name)) <= 1 + len(known) // 12
        if known not in _STRICTER or get_close_matches(name, [known], cutoff=_STRICTER[known])
    ]
    nearest = get_close_matches(name, alike, n=1, cutoff=0.83)
    return _FIELDS[nearest[0]] if nearest else None
