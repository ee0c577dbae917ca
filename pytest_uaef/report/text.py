"""Lines for a terminal. An agent's text can neither move the cursor nor fill the screen."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from pytest_uaef.models import RunHeader

MORE = "and {} more; -v shows all"

Colour = Literal["red", "yellow", "green", "bold"]

# Control characters, lone surrogates, line separators and overrides of the text's direction.
_CONTROLS = "\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_CONTROL, _UNPRINTABLE = re.compile(f"[{_CONTROLS}]"), re.compile(f"[{_CONTROLS}\t\n\r]")


class Line(NamedTuple):
    text: str
    colour: Colour | None = None


def printable(text: str) -> str:
    """One line, with anything that a terminal would obey spelt as an escape."""
    return _UNPRINTABLE.sub(_spelt, text)


def printable_lines(text: str) -> str:
    """The same, but with its line breaks and tabs."""
    return _CONTROL.sub(_spelt, text)


def _spelt(found: re.Match[str]) -> str:
    return found[0].encode("unicode_escape").decode()


def truncate(text: str, width: int) -> str:
    text = printable(text[: width + 1])
    return text if len(text) <= width else f"{text[: width - 3]}..."


def short_commit(run: RunHeader) -> str:
    """A plus stands for uncommitted changes."""
    return f"{run.git_commit[:8]}{'+' if run.git_dirty else ''}" if run.git_commit else "-"


def aligned(rows: Iterable[Sequence[str]], align: str) -> list[str]:
    """Rows in columns. `align` has "<" or ">" for each column."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max((len(r[i]) for r in cells if i < len(r)), default=0) for i in range(len(align))]
    return [
        " ".join(
            f"{cell:{how}{width}}" for cell, how, width in zip(row, align, widths, strict=False)
        ).rstrip()
        for row in cells
    ]
