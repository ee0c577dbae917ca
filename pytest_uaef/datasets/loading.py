"""From what the user pointed at to a checked list of cases."""

import glob
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pytest_uaef.datasets.cases import to_cases
from pytest_uaef.datasets.columns import ColumnMap, Columns
from pytest_uaef.datasets.conversations import Entry
from pytest_uaef.datasets.files import read_rows
from pytest_uaef.datasets.ids import with_unique_ids
from pytest_uaef.datasets.row import Row, as_row
from pytest_uaef.errors import DatasetError, EmptyDatasetError, suggest
from pytest_uaef.models import Case

_LIST = "the list of cases"


def load_dataset(
    source: str | os.PathLike[str] | Iterable[Case | dict[str, Any]],
    columns: ColumnMap | None = None,
    sheet: str | int | None = None,
    *,
    base: Path | None = None,
) -> list[Case]:
    """The cases of a file, a glob, or a list of cases or rows, in their order.

    `columns` maps a field to the column that holds it. `sheet` is a workbook sheet's name, or its
    index from 0. Relative paths start at `base`, by default the working directory, except that a
    trace's path starts at its dataset's folder. It comes back absolute, and is not read.

    A source with no case raises `EmptyDatasetError`; any other fault raises `DatasetError`.
    """
    base = Path(base or ".").absolute()
    names = Columns(columns)
    parts: Iterable[tuple[Iterable[Row | Entry], Path]]
    if isinstance(source, str | os.PathLike):
        label = str(base / source)
        parts = ((read_rows(path, sheet, names), path.parent) for path in _find(source, base))
    else:
        label, parts = _LIST, [(_listed(source), base)]
    entries: list[Entry] = []
    folders: list[Path] = []
    for rows, folder in parts:
        entries += to_cases(rows, names)
        folders += [folder] * (len(entries) - len(folders))
    if not entries:
        raise EmptyDatasetError(f"{label} holds no case, so nothing was scored. Add a case.")
    names.check_all_found(label)
    return list(map(_with_absolute_trace, with_unique_ids(entries), folders))


def _with_absolute_trace(case: Case, folder: Path) -> Case:
    if isinstance(case.trace, str | os.PathLike):
        return case.model_copy(update={"trace": folder / case.trace})
    return case


def _find(source: str | os.PathLike[str], base: Path) -> list[Path]:
    path = base / source
    if os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on an overlong name
        return [path]
    if os.path.isdir(path):  # noqa: PTH112
        raise DatasetError(f"{path} is a folder. Name a file, or a glob such as {source}/*.yaml.")
    # Path.glob takes no absolute pattern, and would match hidden files.
    names = glob.glob(os.fspath(source), root_dir=base, recursive=True)  # noqa: PTH207
    # Excel keeps a ~$ lock file beside a workbook that is open.
    found = [p for name in names if (p := base / name).is_file() and not p.name.startswith("~$")]
    if not found:
        siblings = glob.glob("*.*", root_dir=path.parent)  # noqa: PTH207
        hint = suggest(path.name, siblings) if siblings else "Check the path."
        raise DatasetError(f"{path}: no such dataset file. {hint}")
    return sorted(found, key=lambda file: file.parts)


def _listed(source: Any) -> Iterator[Row | Entry]:
    if isinstance(source, Case | Mapping | bytes) or not isinstance(source, Iterable):
        raise DatasetError(
            f"A dataset is a path, a glob or a list of cases, not {type(source).__name__}."
        )
    for number, item in enumerate(source, 1):
        place = f"{_LIST}, row {number}"
        yield Entry(place, item) if isinstance(item, Case) else as_row(place, item)
