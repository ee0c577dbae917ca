"""Adding a case to the user's dataset file."""

import json
import shutil
from pathlib import Path
from textwrap import indent
from typing import Any
from uuid import uuid4

import yaml

from pytest_uaef._util.files import file_errors, write_atomically
from pytest_uaef.datasets import load_dataset
from pytest_uaef.errors import DatasetError, EmptyDatasetError
from pytest_uaef.models import Case, to_plain
from pytest_uaef.review.files import as_yaml
from pytest_uaef.review.item import ReviewError

_LINES, _YAML = (".jsonl", ".ndjson"), (".yaml", ".yml")


def append_case(path: Path, case: Case) -> None:
    """Add to a YAML or JSON Lines file, or start one. Every byte that was there stays.

    The file is replaced only by a text that loads as its old cases and then the new one.
    """
    if path.suffix.lower() not in (*_LINES, *_YAML):
        raise ReviewError(f"{path}: a case can be added only to a .yaml or .jsonl file.")
    real = path.resolve()
    draft = real.with_name(f".{uuid4().hex}{path.suffix}")
    with file_errors(path):
        exists = real.exists()
        earlier = _cases(real) if exists else []
        if any(each.id == case.id for each in earlier):
            raise ReviewError(f"{path} already has the case {case.id!r}. Nothing was added.")
        text = real.read_bytes().decode() if exists else ""
        add = _with_line if path.suffix.lower() in _LINES else _with_item
        body = text.removeprefix("\ufeff")
        try:
            write_atomically(draft, [text[: len(text) - len(body)], add(body, _row(case))])
            if not _loads_as(draft, [*earlier, case]):
                raise ReviewError(
                    f"{path}: adding the case would change how the file reads, so it is left as it "
                    "is. Give each case its own `- ` item and end the file with a line break, or "
                    "name a new file."
                )
            if exists:
                shutil.copymode(real, draft)
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)


def _cases(path: Path) -> list[Case]:
    try:
        return load_dataset(path)
    except EmptyDatasetError:
        return []


def _loads_as(path: Path, cases: list[Case]) -> bool:
    try:
        return load_dataset(path) == cases
    except DatasetError:
        return False


def _row(case: Case) -> dict[str, Any]:
    plain = to_plain(case)
    row = {key: plain.pop(key) for key in ("id", "input") if key in plain}
    if plain.pop("turns", None):
        row["turns"] = [{k: v for k, v in _row(turn).items() if k != "id"} for turn in case.turns]
    return row | dict(plain)


def _spliced(text: str, start: int, end: int, lines: str) -> str:
    before = text[:start]
    if before and not before.endswith("\n"):
        lines = f"\n{lines}"
    return before + (lines.replace("\n", "\r\n") if "\r\n" in text else lines) + text[end:]


def _with_line(text: str, row: dict[str, Any]) -> str:
    return _spliced(text, len(text), len(text), json.dumps(row, ensure_ascii=False) + "\n")


def _with_item(text: str, row: dict[str, Any]) -> str:
    """The text with the row at the end of its list of cases, which may stand under a key."""
    top = yaml.compose(text, Loader=yaml.SafeLoader)
    values = [value for _, value in top.value] if isinstance(top, yaml.MappingNode) else [top]
    lists = [node for node in values if isinstance(node, yaml.SequenceNode)]
    start, end, column = len(text), len(text), 0
    if lists:
        cases: Any = max(lists, key=lambda node: sum(n.id == "mapping" for n in node.value))
        start = end = cases.end_mark.index
        if not cases.value:
            start, column = cases.start_mark.index, 2
        elif not cases.flow_style:
            column = cases.start_mark.column
            # The list ends where the next key begins, after that key's indentation.
            start = end = end if end == len(text) else end - cases.end_mark.column
    # The dumper ends the document after text whose last lines are blank.
    item = as_yaml([row]).replace("\n...\n", "\n")
    return _spliced(text, start, end, indent(item, " " * column))
