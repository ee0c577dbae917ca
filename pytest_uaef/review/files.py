"""Writing the user's own files."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from pytest_uaef._util.files import file_errors, write_atomically
from pytest_uaef.review.item import ReviewError


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # Only double quotes keep every kind of line break.
        style = '"' if not text.replace("\n", "").isprintable() else "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)
# We read 1e5 as a number, unlike PyYAML, so such text needs quotes.
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"-?[\d.]+[eE][-+]?\d+$"), None)


def as_yaml(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def write_new(path: Path, chunks: Iterable[str]) -> None:
    """A file that is there may hold somebody's work, such as labels not yet imported."""
    with file_errors(path):
        if path.exists():
            raise ReviewError(f"{path} exists, and is left as it is. Name a new file.")
        write_atomically(path, chunks)
