"""What every store can do."""

import json
import os
import re
import shlex
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path

from pydantic import ValidationError

from pytest_uaef._util.files import keep_out_of_git
from pytest_uaef.errors import (
    ConfigError,
    DamagedError,
    RunNotFoundError,
    StoreError,
    first_problem,
)
from pytest_uaef.models import Run, RunHeader
from pytest_uaef.privacy.encryption import Cipher
from pytest_uaef.privacy.ids import FORMAT_1_HASH
from pytest_uaef.settings import Settings
from pytest_uaef.store.appendable import is_appendable, snapshot
from pytest_uaef.store.baseline import TRANSCRIPTS, BaselineFolder
from pytest_uaef.store.case_identity import unordered_twins
from pytest_uaef.store.documents import Documents
from pytest_uaef.store.export import read_export
from pytest_uaef.store.folder import HEADER, RunFolder
from pytest_uaef.store.format import M
from pytest_uaef.store.listing import Listing
from pytest_uaef.store.names import REFERENCES, is_chosen, run_name, with_stored_names
from pytest_uaef.store.serialize import SerializedRun

KEPT_HERE = "The run is kept on this machine."


class Store(ABC):
    _documents: Documents

    def __init__(self, settings: Settings) -> None:
        self.settings = with_stored_names(settings)
        self._cipher = Cipher(settings)

    def check(self) -> None:
        """Raise, with the fix, if the store cannot be used. It is called before any test runs."""
        self._cipher.check()
        experiment = self.settings.experiment
        if FORMAT_1_HASH.search(experiment) and not self._has_experiment(experiment):
            raise ConfigError(
                "The experiment's name holds what looks like personal data, which is never stored. "
                "Choose another. Write a version of four numbers as v1.2.3.4."
            )

    def _has_experiment(self, experiment: str) -> bool:
        return any(run.experiment == experiment for run in self.listing().runs)

    @abstractmethod
    def listing(self) -> Listing: ...

    @abstractmethod
    def open(self, header: RunHeader) -> Run:
        """The run behind a header that this store gave out."""

    @abstractmethod
    def marked(self, experiment: str) -> RunHeader | None:
        """The experiment's baseline."""

    @abstractmethod
    def put(self, run: Run, name: str | None) -> None:
        """Store a finished run under this name or the next free one, and set `run.name`.

        A run that the store already holds is left as it is.
        """

    @abstractmethod
    def delete(self, header: RunHeader) -> bool:
        """Whether the run was deleted. A baseline never is."""

    @abstractmethod
    def _mark(self, run: Run) -> None: ...

    @abstractmethod
    def _append(self, run: Run, key: str) -> RunHeader: ...

    @abstractmethod
    def _appendable(self, run_id: str) -> RunHeader | None:
        """A quick look for the header of a growing experiment."""

    def mark(self, run: Run) -> None:
        """Make the run its experiment's baseline. The earlier one stays as a plain run.

        Of a growing experiment, a copy of what it holds now is marked.
        """
        if is_appendable(run):
            run = snapshot(run)
            self.put(run, run.name)
        self._mark(run)

    def _check_twins(self, run: Run) -> None:
        """Refuse a baseline that, in format 2, has cases that no later run could pair with."""
        if all(trial.position is not None for trial in run.trials):
            return
        if count := unordered_twins(SerializedRun(run, self.settings).run):
            raise StoreError(
                f"{run.name} cannot be marked: {count} of its cases differ only in a redacted "
                "value but did not do the same, and 0.1.0 did not store their order. Mark a fresh "
                "run: `pytest --uaef-set-baseline`. Or replay the run as 0.1.0 stored it: "
                "`pytest --uaef-replay=RUN --uaef-run=replayed`, then `uaef baseline replayed`."
            )

    def baselines(self, runs: Iterable[RunHeader]) -> tuple[set[str], list[StoreError]]:
        """The ids of the baselines of these runs' experiments, and the marks that are damaged."""
        marked, errors = set(), []
        for experiment in sorted({run.experiment for run in runs}):
            try:
                if header := self.marked(experiment):
                    marked.add(header.id)
            except StoreError as error:
                errors.append(error)
        return marked, errors

    def save(self, run: Run) -> None:
        """Store a finished run, under the name in the settings or else the next free one.

        If the store fails, the error says where the run was kept instead.
        """
        try:
            self.put(run, self.settings.run)
        except StoreError as error:
            raise self.rescue(run, error) from None

    def append(self, run: Run, *, key: str | None = None) -> RunHeader:
        """Add a run's trials to the one growing run of its experiment, and give that one's header.

        A `key` counts once, so repeat the call after any failure. The default is the run's id.
        A trial with no case id takes its position. The cost does not grow with the experiment.
        """
        return self._append(run, run.id if key is None else key)

    def appendable(self, run_id: str) -> RunHeader:
        """The growing experiment with this id. It is an error if results cannot be added to it."""
        header = self._appendable(run_id) if re.fullmatch(r"[0-9a-f]{32}", run_id) else None
        if header and is_appendable(header):
            return header
        for run in self.listing().runs:
            if run.id == run_id:
                kind = "the finished run" if run.trial_count else "UAEF's own experiment"
                raise StoreError(
                    f"{run_id} is {kind} {run.name}, which is never altered. "
                    "Give an experiment_name instead."
                )
        raise RunNotFoundError(
            f"No experiment in {self} has the id {run_id!r}. "
            "Give the experiment_id of an earlier result, or an experiment_name."
        )

    def name_for_copy(self, run: Run) -> str | None:
        """A run from elsewhere keeps a name that was chosen for it, but not its number."""
        return run_name(run.name, self.settings) if is_chosen(run.name) else None

    def rescue(self, run: Run, error: StoreError, *flags: str) -> StoreError:
        """Keep a run that could not be stored. The error gains the command that sends it later."""
        homes = [self.settings.folder / "runs"] if self.settings.store == "aws" else []
        for home in [*homes, None]:
            try:
                if home:
                    keep_out_of_git(home)
                path = Path(tempfile.mkdtemp(prefix="unsent-", dir=home))
                run.name = path.name
                RunFolder(path, self.settings).write(run)
            except (OSError, StoreError):
                continue
            return StoreError(self.unsent(f"{error} {KEPT_HERE}", path, *flags))
        return error

    def unsent(self, error: str, path: Path, *flags: str) -> str:
        named = self.settings.run and "--append" not in flags
        name = [f"--run={self.settings.run}"] if named else []
        target = "aws" if self.settings.store == "aws" else str(self.settings.folder)
        command = shlex.join(["uaef", "copy", str(path), "--to", target, *name, *flags])
        return f"{error} Send it later with: {command}"

    def write_document(self, key: str, text: str) -> None:
        """Keep a text under a slash-separated key, whole or not at all.

        It is encrypted if traces are, but the caller must redact it.
        """
        self._documents.blobs.write(self._documents.place(key), [self._cipher.seal(text)])

    def read_document(self, key: str) -> str | None:
        if (data := self._documents.blobs.read(self._documents.place(key))) is None:
            return None
        return self._cipher.opened(data.decode(errors="replace"), f"The document {key}")

    def read_model(self, key: str, model: type[M], hint: str) -> M | None:
        """A document that holds a model's JSON. `hint` is for one that is damaged."""
        if (text := self.read_document(key)) is None:
            return None
        try:
            return model.model_validate(json.loads(text))
        except (ValueError, RecursionError) as error:
            problem = first_problem(error) if isinstance(error, ValidationError) else "not JSON"
            raise DamagedError(f"{self}: {key} is damaged ({problem}). {hint}") from None

    def documents(self, prefix: str = "") -> list[str]:
        """The keys that start with `prefix`, sorted."""
        return self._documents.keys(prefix)

    def delete_document(self, key: str) -> None:
        """A key that holds nothing is no error."""
        self._documents.blobs.delete(self._documents.place(key))

    def load(self, ref: str) -> Run:
        """The run that a reference means: a name, an id, latest, baseline, git:REV or a path."""
        path = Path(ref)
        # A run's name wins over a file that happens to have it.
        if not (path.is_absolute() and _exists(path)):
            try:
                return self.open(self.find(ref))
            except RunNotFoundError:
                if ref in REFERENCES or not _exists(path):
                    raise
        if (path / TRANSCRIPTS).is_file():
            return BaselineFolder(path, self.settings).read()
        if path.is_dir():
            return RunFolder(path, self.settings).read()
        return read_export(path, self.settings)

    def baseline(self, ref: str | None) -> Run | None:
        """The run to compare with, or None if this run is to set the first baseline.

        A name is excused only while the experiment has no run at all, since it may be mistyped.
        """
        try:
            return self.load(ref) if ref else None
        except RunNotFoundError:
            experiment = self.settings.experiment
            if not self.settings.set_baseline or self.marked(experiment):
                raise
            if ref in REFERENCES or not self._has_experiment(experiment):
                return None
            raise

    def find(self, ref: str) -> RunHeader:
        """As `load`, for a run of this store and without reading it."""
        experiment = self.settings.experiment
        if ref == "baseline":
            if header := self.marked(experiment):
                return header
            raise RunNotFoundError(
                f"The experiment {experiment!r} has no baseline in {self}. "
                "Mark one with --uaef-set-baseline, or with `uaef baseline RUN`."
            )
        return self.listing().find(ref, self.settings, self)


def _exists(path: Path) -> bool:
    # Unlike Path.is_file, it never raises.
    return any(map(os.path.isfile, (path, path / HEADER, path / TRANSCRIPTS)))
