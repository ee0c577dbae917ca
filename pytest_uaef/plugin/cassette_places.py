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
from pytest_uaef.store.case_ids import CaseIds, CaseRef, Redactions, without_number

_UNSAFE = re.compile(r"[^a-z0-9_.~-]+|^\.|\.$")


def _file_name(text: str) -> str:
    """Keep names apart also on a file system that ignores letter case."""
    safe = _UNSAFE.sub("_", text.lower())[:80]
    return safe if safe == text else f"{safe}-{digest(text, length=8)}"


def _case_in(path: Path) -> Plain:
    with suppress(CassetteError):  # Its own test reports a damaged one.
        return dict(files.read(path, path).get("case", {}))
    return {}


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
        cases = filter(None, map(_case_in, sorted(self.path.glob("*.json"))))
        return list({case["stored_id"]: case for case in cases}.values())

    def remove_outdated(self, case: Plain) -> None:
        """Delete what was recorded when another number of cases was like this one."""
        stem = without_number(case["stored_id"])
        for path in self.path.glob("*.json"):
            old = _case_in(path)
            is_alike = old and without_number(old["stored_id"]) == stem
            if is_alike and old.get("alike") != case.get("alike"):
                path.unlink(missing_ok=True)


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

    def _count_alike(self, case: Plain) -> int:
        inputs = case["inputs"] if self._case.has_inputs else None
        return max(len(self._ids.alike([case["id"], inputs])), 1)

    def owns(self, case: Plain) -> bool:
        """Alike cases are numbered by position, which holds only while no sign says they moved."""
        if case.get("alike", 1) != self._count_alike(case):
            return False
        expected = as_pattern(to_plain(self._case.context))
        return "alike" not in case or could_be_equal(as_pattern(case["expected"]), expected)

    def settle(self, redactor: Redactor | None) -> tuple[Path, Plain | None]:
        identity = self._identity(redactor) if redactor else None
        if not (redactor and identity) or identity["stored_id"] == self._case.id:
            return self._folder.file(self._case.id, self._repeat), None
        if (alike := self._count_alike(identity)) > 1:
            identity |= {"alike": alike, "expected": redactor.redact(to_plain(self._case.context))}
        path = self._folder.file(identity["stored_id"], self._repeat)
        # They would be played again once the dataset is back at their number.
        if (old := _case_in(path)) and not self.owns(old):
            self._folder.remove_outdated(identity)
        return path, identity

    def remove_trials_from(self, first: int) -> None:
        """Delete this case's cassettes of that trial, counted from 0, and of later ones."""
        stem = self.find().name.rpartition("trial")[0]
        for path in self._folder.path.glob(f"{stem}trial*.json"):
            number = path.stem.removeprefix(f"{stem}trial")
            if number.isdecimal() and int(number) > first:
                path.unlink(missing_ok=True)
