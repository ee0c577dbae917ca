"""One run as a folder: a header, and three files of JSON lines that only ever grow."""

import json
from collections.abc import Iterable, Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

from pytest_uaef._util.caching import cached_property
from pytest_uaef._util.files import write_atomically
from pytest_uaef.models import Run, RunHeader, ScoringConfig, Trial, to_json, to_plain
from pytest_uaef.settings import Settings
from pytest_uaef.store.format import (
    damaged_error,
    migrate,
    parse,
    plain_header,
    validate_stored,
)
from pytest_uaef.store.results import assemble
from pytest_uaef.store.serialize import SerializedRun

HEADER, RULES, TRIALS, RESULTS = "run.json", "rules.jsonl", "scores.jsonl", "results.jsonl"


def rules_line(rules_id: str, rules: ScoringConfig) -> str:
    return to_json({"id": rules_id, **to_plain(rules)})


class RunFolder:
    def __init__(self, path: Path, settings: Settings) -> None:
        self.path, self._settings = path, settings

    def write_header(self, run: RunHeader) -> None:
        write_atomically(self.path / HEADER, [json.dumps(plain_header(run), indent=2), "\n"])

    def write(self, run: Run) -> RunHeader:
        """The header, which is returned, goes last: a folder without one is not a run yet."""
        stored = SerializedRun(run, self._settings)
        self._write_lines(RESULTS, stored.result_lines())
        self._write_lines(RULES, (rules_line(*item) for item in stored.rules.items()))
        self._write_lines(TRIALS, (to_json(to_plain(trial)) for trial in stored.trials))
        self.write_header(stored.header)
        return stored.header

    def _write_lines(self, name: str, lines: Iterable[str]) -> None:
        write_atomically(self.path / name, (f"{line}\n" for line in lines))

    def header(self) -> RunHeader:
        place = self.path / HEADER
        return validate_stored(RunHeader, migrate(parse(self._bytes(HEADER), place), place), place)

    def read(self) -> Run:
        """The run, without reading any trace. Of a killed run, what it had finished."""
        header = self.header()
        unfinished = header.status == "incomplete"
        # Rules are written before their trial, so reading them second misses none.
        trials = [validate_stored(Trial, *row) for row in self._rows(TRIALS, unfinished)]
        rules = {
            str(data.pop("id", "")): validate_stored(ScoringConfig, data, place)
            for data, place in self._rows(RULES, unfinished)
        }
        if len(trials) != header.trial_count and not (unfinished and header.trial_count == 0):
            problem = f"{len(trials)} trials where {header.trial_count} were stored"
            raise damaged_error(self.path / TRIALS, problem)
        run = self.with_results(Run(**dict(header), rules=rules, trials=trials))
        return run.with_totals() if unfinished else run

    def with_results(self, run: Run) -> Run:
        path = self.path / RESULTS
        return assemble(run, LineFile(path).line, path, self._settings)

    def _bytes(self, name: str) -> bytes:
        try:
            return (self.path / name).read_bytes()
        except OSError as error:
            raise damaged_error(self.path / name, error.strerror or str(error)) from None

    def _rows(self, name: str, unfinished: bool) -> Iterator[tuple[dict[str, Any], str]]:
        *lines, last = self._bytes(name).split(b"\n")
        path = str(self.path / name)
        # A kill can tear the last line.
        for number, line in enumerate(lines if unfinished else [*lines, last], start=1):
            if line.strip():
                place = f"{path}, line {number}"
                if not isinstance(data := parse(line, place), dict):
                    raise damaged_error(place, "expected a JSON object")
                yield data, place


class LineFile:
    """Reads a file's lines by number. The file is indexed when the first is asked for."""

    def __init__(self, path: Path) -> None:
        self._path = path

    @cached_property
    def _offsets(self) -> list[int]:
        with self._path.open("rb") as file:
            return list(accumulate(map(len, file), initial=0))[:-1]

    def line(self, position: int) -> bytes:
        try:
            with self._path.open("rb") as file:
                file.seek(self._offsets[position])
                return file.readline()
        except (OSError, IndexError):
            raise damaged_error(self._path, f"line {position + 1} is missing") from None
