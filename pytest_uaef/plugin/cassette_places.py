"""Where each trial's cassette lies. No name depends on a redacted value."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from pytest_uaef._util.caching import cached_property
from pytest_uaef.cassettes import files
from pytest_uaef.cassettes.texts import Plain
from pytest_uaef.errors import CassetteError
from pytest_uaef.models import digest, to_plain
from pytest_uaef.privacy import Redactor
from pytest_uaef.privacy.wildcards import as_pattern, could_be_equal
from pytest_uaef.settings import Settings
from pytest_uaef.settings.schema import DEFAULT_FOLDER
from pytest_uaef.store.case_ids import CaseIds, CaseRef, Redactions

_UNSAFE = re.compile(r"[^a-z0-9_.~-]+|^\.|\.$")


def _file_name(text: str) -> str:
    """Keep names apart also on a file system that ignores letter case."""
    safe = _UNSAFE.sub("_", text.lower())[:80]
    return safe if safe == text else f"{safe}-{digest(text, length=8)}"


class CassetteFolder:
    """The cassettes of one test function, or of a fixture. `test` is its redacted node id."""

    def __init__(self, test: str, settings: Settings) -> None:
        file, *names = test.split("::")
        parts = [*file.removesuffix(".py").split("/"), *names]
        self.settings = settings
        self.path = settings.root.joinpath(DEFAULT_FOLDER, "cassettes", *map(_file_name, parts))

    def file(self, case_id: str, repeat: int) -> Path:
        return self.path / f"{_file_name(case_id)}{'.' * bool(case_id)}trial{repeat + 1}.json"

    @cached_property
    def redacted_cases(self) -> list[Plain]:
        """Give the redacted id and inputs of each case whose file is named by them."""
        cases = {}
        for path in sorted(self.path.glob("*.json")):
            with suppress(CassetteError, KeyError):  # Its own test reports a damaged one.
                case = files.read(path, path)["case"]
                cases[case["stored_id"]] = case
        return list(cases.values())


class TrialPlace:
    def __init__(self, folder: CassetteFolder, case: CaseRef, ids: CaseIds, repeat: int) -> None:
        self._folder, self._case, self._ids, self._repeat = folder, case, ids, repeat
        self.inputs = to_plain(case.inputs)

    def find(self) -> Path:
        file = partial(self._folder.file, repeat=self._repeat)
        if file(self._case.id).exists():
            return file(self._case.id)
        redactor = Redactor(self._folder.settings.pii_patterns)
        if (path := file(self._identity(redactor)["stored_id"])).exists():
            return path
        return next(filter(Path.exists, map(file, self._by_recorded_labels())), path)

    def _by_recorded_labels(self) -> Iterator[str]:
        """Find the case if only its calls showed that its input or id holds personal data."""
        case = self._case
        own = as_pattern([self._ids.without_hash(case), self.inputs if case.has_inputs else None])
        for each in self._folder.redacted_cases:
            inputs = each["inputs"] if case.has_inputs else None
            if could_be_equal(as_pattern([each["id"], inputs]), own):
                stored_id = self._stored_id(each["inputs"], lambda _: each["id"])  # noqa: B023
                if stored_id == each["stored_id"]:
                    yield stored_id

    def _stored_id(self, inputs: Any, text: Callable[[str], str], anything: bool = True) -> str:
        return self._ids.stored_id(self._case, Redactions(lambda: inputs, anything, text))

    def _identity(self, redactor: Redactor) -> Plain:
        inputs = redactor.redact(self.inputs)
        stored_id = self._stored_id(inputs, redactor.redact, bool(redactor.counts))
        shown = redactor.redact(self._ids.without_hash(self._case))
        return {"stored_id": stored_id, "id": shown, "inputs": inputs}

    def settle(self, redactor: Redactor | None) -> tuple[Path, Plain | None]:
        identity = self._identity(redactor) if redactor else None
        if identity is None or identity["stored_id"] == self._case.id:
            return self._folder.file(self._case.id, self._repeat), None
        return self._folder.file(identity["stored_id"], self._repeat), identity

    def remove_trials_from(self, first: int) -> None:
        """Delete this case's cassettes of that trial, counted from 0, and of later ones."""
        stem = self.find().name.rpartition("trial")[0]
        for path in self._folder.path.glob(f"{stem}trial*.json"):
            number = path.stem.removeprefix(f"{stem}trial")
            if number.isdecimal() and int(number) > first:
                path.unlink(missing_ok=True)
