"""A run in progress. Each trial goes to disk as it arrives, so a kill loses none."""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from pytest_uaef.errors import StoreError
from pytest_uaef.models import Run, ScoringConfig, Trial, to_json, to_plain
from pytest_uaef.privacy.encryption import Cipher
from pytest_uaef.settings import Settings
from pytest_uaef.store import open_store
from pytest_uaef.store.base import KEPT_HERE
from pytest_uaef.store.folder import RESULTS, RULES, TRIALS, RunFolder, rules_line
from pytest_uaef.store.local import LocalStore
from pytest_uaef.store.names import with_stored_names
from pytest_uaef.store.result_lines import EncodedResult, LineWriter
from pytest_uaef.store.serialize import strip_error, strip_trace_text


class RunWriter:
    """If the store cannot be written, the run moves to a temporary folder: see `store_error`.

    With the store "none", `keep_results` still puts the results in a temporary folder. With
    "aws" the run is recorded locally, and that copy is deleted once `save` has sent it.
    """

    def __init__(self, run: Run, settings: Settings, *, keep_results: bool) -> None:
        self.run = run
        self.store_error: str | None = None
        self._settings, self._cipher = with_stored_names(settings), Cipher(settings)
        run.name, run.experiment = self._settings.run or run.name, self._settings.experiment
        self._folder: RunFolder | None = None
        self._files: dict[str, BinaryIO] = {}
        self._sizes = dict.fromkeys((RESULTS, RULES, TRIALS), 0)
        self._cleanup, self._lines = ExitStack(), LineWriter(self._cipher)
        run.status, run.status_code = "incomplete", "killed"
        run.status_reason = "it was killed, or is still running"
        if settings.store != "none":
            self._guarded(self._claim, retry=False)
        elif keep_results:
            scratch = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="uaef-"))
            self._start(RunFolder(Path(scratch), settings))

    def _claim(self) -> None:
        name = self._settings.run
        if self._settings.store == "aws":
            # Until it is sent, any other name might be that of a different run there.
            name = self.run.name = f"unsent-{self.run.id[:8]}"
        self.run.name, folder = LocalStore(self._settings).claim(name)
        self._start(folder)

    def _start(self, folder: RunFolder) -> None:
        self._files = {name: (folder.path / name).open("ab", buffering=0) for name in self._sizes}
        self._write_header(folder)
        self._folder = folder

    def _write_header(self, folder: RunFolder | None) -> None:
        if folder:
            folder.write_header(strip_trace_text(self.run) if self._cipher.on else self.run)

    def add_rules(self, rules_id: str, rules: ScoringConfig) -> None:
        if rules_id not in self.run.rules:
            self.run.rules[rules_id] = rules
            self._guarded(lambda: self._append({RULES: [rules_line(rules_id, rules)]}))

    def add(self, trial: Trial, results: Sequence[EncodedResult]) -> None:
        self.run.trials.append(trial)
        if self._folder is None:
            return
        trial_line = to_json(to_plain(strip_error(trial) if self._cipher.on else trial))
        result_lines = [self._lines.line(result, trial) for result in results]
        # Results first: a trial on disk always has its own.
        self._guarded(lambda: self._append({RESULTS: result_lines, TRIALS: [trial_line]}))

    def _append(self, lines: dict[str, Sequence[str]]) -> None:
        if self._folder is None:
            return
        blocks = {name: "".join(f"{line}\n" for line in lines[name]).encode() for name in lines}
        for name, block in blocks.items():
            rest = memoryview(block)
            while rest:
                rest = rest[self._files[name].write(rest) :]
        for name, block in blocks.items():
            self._sizes[name] += len(block)

    def _guarded(self, write: Callable[[], None], *, retry: bool = True) -> None:
        try:
            write()
        except OSError as error:
            cause = f"{self._settings.folder} cannot be written ({error.strerror or error})"
            try:
                spare = self._move()
                if retry:
                    write()
                kept = f"{cause}. The run is in {spare}, a path that works as a REF."
                self.store_error = LocalStore(self._settings).unsent(kept, spare)
            except OSError:
                self._folder = None
                self.store_error = f"{cause}, nor can a temporary folder. Make room and run again."

    def _move(self) -> Path:
        self._close_files()
        spare = Path(tempfile.mkdtemp(prefix="uaef-"))
        for name, size in self._sizes.items() if self._folder else ():
            assert self._folder is not None
            with Path(shutil.copy(self._folder.path / name, spare)).open("r+b") as copy:
                copy.truncate(size)
        self._start(RunFolder(spare, self._settings))
        return spare

    def _close_files(self) -> None:
        for file in self._files.values():
            file.close()

    def so_far(self) -> Run:
        """Give a sorted copy of the run, which later trials do not change."""
        nowhere = RunFolder(self._settings.folder / "not-stored", self._settings)
        return (self._folder or nowhere).with_results(self.run.model_copy())

    def finish(self) -> Run:
        """The run, sorted and totalled. Set its status and verdict, then `save` it."""
        self.run = self.so_far().with_totals()
        return self.run

    def save(self) -> None:
        self._guarded(lambda: self._write_header(self._folder))
        if self._settings.store == "aws" and self._folder:
            self._send(self._folder.path)

    def _send(self, path: Path) -> None:
        store = open_store(self._settings)
        try:
            store.put(self.run, self._settings.run)
        except StoreError as error:
            self.store_error = store.unsent(f"{error} {KEPT_HERE}", path)
        else:
            self.store_error = None
            # Reports and hooks still read the results from there.
            self._cleanup.callback(shutil.rmtree, path, ignore_errors=True)

    def close(self) -> None:
        self._close_files()
        self._cleanup.close()
