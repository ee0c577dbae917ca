"""Items go out as the rows of a sheet, and come back with scores."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from unicodedata import normalize

from pytest_uaef._util.files import file_errors
from pytest_uaef.datasets.columns import Columns
from pytest_uaef.datasets.files import read_rows
from pytest_uaef.datasets.row import Row, fold
from pytest_uaef.errors import DatasetError
from pytest_uaef.models import EvaluationResult, as_text, to_plain
from pytest_uaef.review.item import Label, ReviewError, ReviewItem, conversation
from pytest_uaef.review.queue import ReviewQueue

_NEEDED = ("item", "metric", "score")
_READ = (*_NEEDED, "reviewer", "note")
_NAMES = {name: name for name in _READ} | {"notes": "note", "comment": "note", "comments": "note"}
_WORDS = {"pass": 1.0, "true": 1.0, "yes": 1.0, "fail": 0.0, "false": 0.0, "no": 0.0}
_NUMBER = re.compile(r"((?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]\d+)?)\s*(%?)")
# Excel holds 32,767 UTF-16 units in a cell, and spills the rest into the next row.
_LONGEST_CELL = 16_000


def read_score(text: str) -> float:
    """A number from 0 to 1 with a point or a comma, a percentage, or a word such as pass."""
    if (word := normalize("NFKC", text).strip().casefold()) in _WORDS:
        return _WORDS[word]
    found = _NUMBER.fullmatch(word)
    if found and (score := float(found[1].replace(",", ".")) / (100 if found[2] else 1)) <= 1:
        return score
    raise ReviewError(
        f"{text[:40]!r} is no score. Write pass, fail or a number from 0 to 1: the judge's levels "
        "1 to 5 are 0, 0.25, 0.5, 0.75 and 1."
    )


def sheet_rows(
    queue: ReviewQueue, items: Iterable[ReviewItem], *, blind: bool
) -> Iterator[list[str]]:
    """The header, and a row for each metric to label. The caller guards against formulas.

    `blind` leaves out all that tells what the judge thought, the order of the items too.
    """
    hints = [] if blind else ["judge_score", "queued_because"]
    yield [*_READ, "case", "conversation", "expected", *hints]
    for item in sorted(items, key=lambda item: item.id) if blind else items:
        result = queue.result(item)
        texts = [_fitted(text, item) for text in (conversation(result.trace), expected(result))]
        for metric in item.wanted:
            score = f"{item.scores[metric]:.3g}" if metric in item.scores else ""
            judged = [] if blind else [score, _fitted(item.lead.reason, item)]
            yield [item.id, metric, "", "", "", item.name, *texts, *judged]


def expected(result: EvaluationResult) -> str:
    """The ground truth, a field on each line."""
    stated = to_plain(result.ground_truth) or {}
    return "\n".join(
        f"{name}: {as_text(value)}"
        for name, value in stated.items()
        if name not in ("tags", "metadata")
    )


def _fitted(text: str, item: ReviewItem) -> str:
    if len(text) <= _LONGEST_CELL:
        return text
    half = _LONGEST_CELL // 2
    return f"{text[:half]}\n[cut here: `uaef review show {item.id}` has all]\n{text[-half:]}"


class _SheetColumns(Columns):
    """Lets the datasets' reader find our header, which it takes to be the line with an input."""

    def __init__(self) -> None:
        super().__init__(None)
        self.seen: set[str | None] = set()

    def field(self, column: str) -> str | None:
        self.seen.add(name := _NAMES.get(fold(column)))
        return "input" if name == "item" else name

    def layout(self, row: Row) -> dict[str, str]:
        layout: dict[str, str] = {}
        for column in row.cells:
            name = _NAMES.get(fold(column))
            if name and layout.setdefault(name, column) != column:
                raise row.error(column, f"it repeats {layout[name]!r}. Remove or rename one.")
        for name in (name for name in _NEEDED if name not in layout):
            raise _no_column(row.place, name)
        return layout


def _no_column(place: object, name: str) -> ReviewError:
    return ReviewError(
        f"{place}: no column is named {name}. Keep the header that `uaef review export` wrote."
    )


def import_sheet(queue: ReviewQueue, path: Path, reviewer: str | None = None) -> list[Label]:
    """Store a sheet's labels, and return the new ones. If any row is bad, none is stored.

    Rows with no score are passed over. `reviewer` stands for a blank cell of that column.
    """
    columns, items = _SheetColumns(), {item.id: item for item in queue.items()}
    labels: dict[tuple[str, ...], tuple[Row, Label]] = {}
    for row in _rows(path, columns):
        layout = columns.layout(row)
        if label := _label(queue, items, row, layout, reviewer):
            key = (label.item, label.reviewer, *label.scores)
            first, same = labels.setdefault(key, (row, label))
            if not _alike(label, same):
                raise row.error(
                    layout["score"], f"{first.place} labels the same otherwise. Keep one."
                )
    if not labels:
        raise ReviewError(f"{path}: no row has a score. Fill in the column score, and save it.")
    return [
        queue.save(label)
        for (id, name, metric), (_, label) in labels.items()
        if not _alike(label, items[id].labels_for(metric).get(name))
    ]


def _rows(path: Path, columns: _SheetColumns) -> list[Row]:
    try:
        with file_errors(path, "read"):
            return read_rows(path, None, columns)
    except DatasetError:
        if columns.seen and "item" not in columns.seen:
            raise _no_column(path, "item") from None
        raise


def _alike(label: Label, other: Label | None) -> bool:
    return (
        other is not None
        and label.scores.items() <= other.scores.items()
        and label.note == other.note
    )


def _label(
    queue: ReviewQueue,
    items: dict[str, ReviewItem],
    row: Row,
    layout: dict[str, str],
    reviewer: str | None,
) -> Label | None:
    text = {
        name: "" if (cell := row.cells[at]) is None else str(cell) for name, at in layout.items()
    }
    note, column = text.get("note", ""), "score"
    if not (text["score"] or note):
        return None
    try:
        if not text["score"]:
            raise ReviewError("blank, so the note would be lost. Give a score, or remove the note.")
        score = read_score(text["score"])
        _refuse_split_number(row, layout["score"])
        column = "item"
        if (item := items.get(text["item"].lower())) is None:
            raise ReviewError(f"{queue.store} has no item {text['item'][:40]!r}. Restore the id.")
        column = "reviewer"
        if not (name := text.get("reviewer") or reviewer):
            raise ReviewError("blank. Fill it in, or name the reviewer with --reviewer.")
        queue.reviewer_name(name)
        column = "metric"
        return queue.draft(item, name, {text["metric"]: score}, note)
    except ReviewError as problem:
        raise ReviewError(str(row.error(layout.get(column, column), problem))) from None


def _refuse_split_number(row: Row, column: str) -> None:
    """0,75 without quotes, in a file that is separated by commas, would read as 0."""
    following = next((after for name, after in pairwise(row.cells) if name == column), "")
    digits = str(row.cells.get(following))
    if row.cells[column] == "0" and following != "judge_score" and digits.isdigit():
        raise ReviewError(
            f"0 and then {digits} may be one number, split at its comma. "
            f"Write 0.{digits}, or fail if 0 is meant."
        )
