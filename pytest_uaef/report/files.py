"""Report files. The suffix picks the format."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from pytest_uaef._util.files import file_errors, write_atomically
from pytest_uaef.errors import ConfigError, StoreError

if TYPE_CHECKING:
    from pytest_uaef.report.content import Report

# GitHub drops a step's whole summary if it is longer.
STEP_SUMMARY_BYTES = 1024 * 1024

# Named, not imported: every session checks its paths, and few write a report.
_FORMATS = {
    ".html": "html:html",
    ".md": "markdown:markdown",
    ".csv": "csv:spreadsheet",
    ".json": "files:_exported",
}


def report_format(path: Path) -> str:
    """The suffix of the path's format. GitHub's step summary has none, and is Markdown."""
    suffix = ".md" if _is_step_summary(path) else path.suffix.lower()
    if path.is_dir() or suffix not in _FORMATS:
        *most, last = _FORMATS
        raise ConfigError(
            f"{path}: a report is a file whose name ends in {', '.join(most)} or {last}."
        )
    return suffix


def write(path: Path, report: Report) -> None:
    """Several files from one `Report` share its analysis, and its one request to a model."""
    render: Callable[[Report], Iterable[str]]
    render = resolve_name(f"{__package__}.{_FORMATS[report_format(path)]}")
    with file_errors(f"{path}: the report"):
        (_append if _is_step_summary(path) else write_atomically)(path, render(report))


def _exported(report: Report) -> Iterable[str]:
    from pytest_uaef.store.export import exported

    return exported(report.source, report.settings)


def _is_step_summary(path: Path) -> bool:
    summary = os.environ.get("GITHUB_STEP_SUMMARY")
    return bool(summary) and os.path.realpath(path) == os.path.realpath(summary or "")


def _append(path: Path, blocks: Iterable[str]) -> None:
    """Add as many whole blocks as there is room for."""
    with path.open("ab") as file:
        used = file.tell()
        text = start = b"\n\n" if used else b""
        for block in map(str.encode, blocks):
            if used + len(text) + len(block) > STEP_SUMMARY_BYTES:
                break
            text += block
        if text == start:
            raise StoreError(
                f"{path}: this step's summary is already at GitHub's limit of 1 MiB. "
                "Write the report in a step of its own."
            )
        file.write(text)
