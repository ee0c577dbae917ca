"""A marked run as two files, which keep their paths when the baseline moves.

cases.jsonl        for people to review: a sorted line for each case, with what the gate reads
transcripts.jsonl  the whole run: a header line, then its trials, then its results

Reading checks the first against the second, so what was reviewed is what the gate reads.
"""

import json
from collections.abc import Iterator
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

from pytest_uaef._util.files import write_atomically
from pytest_uaef.errors import DamagedError
from pytest_uaef.models import Run, RunHeader, ScoringConfig, Trial, to_json, to_plain
from pytest_uaef.settings import Settings
from pytest_uaef.store.folder import LineFile
from pytest_uaef.store.format import damaged_error, migrate, parse, plain_header, validate_stored
from pytest_uaef.store.results import assemble
from pytest_uaef.store.serialize import SerializedRun

CASES, TRANSCRIPTS = "cases.jsonl", "transcripts.jsonl"
_NEXT_CASES = ".cases.next"

# Two baselines cannot be merged line by line. Both files hold the run's id, so git finds a
# conflict in both, and leaves each whole.
_GIT_FILES = {
    ".gitattributes": f"{CASES} -merge\n{TRANSCRIPTS} -merge -diff linguist-generated\n",
    ".gitignore": f"{_NEXT_CASES}\n.*.tmp\n",
}


class BaselineFolder:
    def __init__(self, path: Path, settings: Settings) -> None:
        self.path, self._settings = path, settings
        self._transcripts = path / TRANSCRIPTS

    def write(self, run: Run) -> None:
        """Replace the baseline. It moves at one instant: when the transcripts are replaced."""
        stored = SerializedRun(run, self._settings)
        header = plain_header(stored.header) | {"rules": to_plain(stored.rules)}
        trials = (to_json(to_plain(trial)) for trial in stored.trials)
        lines = chain([to_json(header)], trials, stored.result_lines())
        cases = _case_lines(stored.header, stored.trials, stored.rules)
        for name, text in _GIT_FILES.items():
            write_atomically(self.path / name, [text])
        self._finish_move()
        write_atomically(self.path / _NEXT_CASES, (f"{json.dumps(each)}\n" for each in cases))
        write_atomically(self._transcripts, (f"{line}\n" for line in lines))
        (self.path / _NEXT_CASES).replace(self.path / CASES)

    def _finish_move(self) -> None:
        """Complete a move that was killed after its transcripts were in place."""
        try:
            is_current = self._read_cases(_NEXT_CASES)[0]["id"] == self.header().id
        except (DamagedError, LookupError, TypeError):
            return
        if is_current:
            (self.path / _NEXT_CASES).replace(self.path / CASES)

    def header(self) -> RunHeader:
        fields = self._header_fields(next(self._lines(), b""))
        fields.pop("rules", None)
        return validate_stored(RunHeader, fields, self._transcripts)

    def read(self) -> Run:
        """Give the run, without reading any trace."""
        run = self.read_unchecked()
        expected = list(_case_lines(run, run.trials, run.rules))
        if any(self._read_cases(name) == expected for name in (_NEXT_CASES, CASES)):
            return run
        if self.header().id != run.id:  # It has just moved.
            return self.read()
        raise self._conflict(f"{CASES} does not match {TRANSCRIPTS}")

    def read_unchecked(self) -> Run:
        place, lines = self._transcripts, self._lines()
        run = validate_stored(Run, self._header_fields(next(lines, b"")), place)
        for number, line in enumerate(islice(lines, run.trial_count), start=2):
            where = f"{place}, line {number}"
            run.trials.append(validate_stored(Trial, parse(line, where), where))
        if len(run.trials) != run.trial_count:
            raise damaged_error(place, "some of its trials are missing")
        file = LineFile(place)
        return assemble(run, lambda at: file.line(1 + run.trial_count + at), place, self._settings)

    def _lines(self) -> Iterator[bytes]:
        try:
            with self._transcripts.open("rb") as file:
                yield from file
        except OSError as error:
            raise damaged_error(self._transcripts, error.strerror or str(error)) from None

    def _header_fields(self, line: bytes) -> dict[str, Any]:
        if line.startswith(b"<<<<<<<"):
            raise self._conflict(f"{TRANSCRIPTS} holds a merge conflict")
        return migrate(parse(line, self._transcripts), self._transcripts)

    def _read_cases(self, name: str) -> list[Any]:
        """Give no lines for a file that is missing or is not JSON."""
        try:
            lines = (self.path / name).read_text(encoding="utf-8-sig").split("\n")
            return [json.loads(line) for line in lines if line.strip()]
        except (OSError, ValueError, RecursionError):
            return []

    def _conflict(self, problem: str) -> DamagedError:
        return DamagedError(
            f"{self.path}: this baseline cannot be used, as {problem}. Take the whole folder from "
            "one commit, or mark a run anew with --uaef-set-baseline alone."
        )


def _case_lines(
    run: RunHeader, trials: list[Trial], rules: dict[str, ScoringConfig]
) -> Iterator[dict[str, Any]]:
    """Leave out what changes in every run, such as wording, timing and the order of repeats."""
    yield {"format": run.format, "run": run.name, "id": run.id, "commit": run.git_commit}
    shown = (trial for trial in trials if trial.counts or trial.outcome == "xfail")
    for key, group in groupby(sorted(shown, key=lambda t: t.key), lambda trial: trial.key):
        case = list(group)
        called = [set(trial.tools) for trial in case if trial.scores and trial.tools is not None]
        scores: dict[str, list[float]] = {}
        for trial in case:
            metrics = rules[trial.rules].metrics
            for name, score in trial.scores.items():
                if name not in metrics or metrics[name].gated:
                    scores.setdefault(name, []).append(round(score, 4))
        line = {
            "test": key.test,
            "case": key.case_id,
            "scores": {name: sorted(scores[name], reverse=True) for name in sorted(scores)},
            "tools": sorted(set.intersection(*called)) if called else None,
            "not_passed": sorted(trial.outcome for trial in case if trial.outcome != "passed"),
            "digest": min((trial.case_digest or "" for trial in case), default=""),
        }
        yield {name: value for name, value in line.items() if value}
