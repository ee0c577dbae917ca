"""Background work that could not be done, kept as one redacted file for each evaluation."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pytest_uaef._util.files import keep_out_of_git, write_atomically
from pytest_uaef.errors import ConfigError, StoreError
from pytest_uaef.models import to_json
from pytest_uaef.privacy.encryption import Cipher

MOST_LETTERS = 10_000
# A process that took a letter so many seconds ago is presumed to have died.
_LONGEST_CLAIM = 3600


class DeadLetters:
    """Any number of processes may share the folder."""

    def __init__(self, folder: Path, cipher: Cipher) -> None:
        self.folder, self._cipher = folder.absolute(), cipher

    def check(self) -> None:
        folder = self.folder
        self._cipher.check()
        try:
            if not folder.is_dir():
                keep_out_of_git(folder)
            if not os.access(folder, os.W_OK):
                raise PermissionError(0, "Permission denied")
        except OSError as error:
            raise ConfigError(
                f"{folder}: dead letters cannot be kept here ({error.strerror}). Pass "
                "dead_letters= a folder that can be written to."
            ) from None

    def write(self, name: str, letter: dict[str, Any]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        if len(os.listdir(self.folder)) > MOST_LETTERS:  # noqa: PTH208 - far quicker
            raise StoreError(f"{self.folder} holds {MOST_LETTERS:,} dead letters already")
        # The application may be waiting for this, so it is not synced to the disk.
        sealed = self._cipher.seal(to_json(letter))
        write_atomically(self.folder / f"{name}.json", [sealed, "\n"], synced=False)

    def claim(self) -> Iterator[Path]:
        """Each letter that no other process is retrying. The caller removes it when done."""
        for path in sorted(self.folder.glob("[!.]*.json*")):
            name, _, taken = path.name.partition(".json")
            now = int(time.time())
            if not taken or (taken[1:].isdecimal() and int(taken[1:]) < now - _LONGEST_CLAIM):
                with suppress(FileNotFoundError):
                    yield path.rename(self.folder / f"{name}.json.{now}")

    def read(self, path: Path) -> Any:
        return json.loads(self._cipher.opened(path.read_text(encoding="ascii"), path))
