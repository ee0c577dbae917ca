"""Runs as plain files.

runs/NAME/                  each run; git ignores these
experiments/                runs that results are added to; git ignores these too
baselines/NAME-ID/          a copy of a marked run, to commit
baselines/EXPERIMENT.txt    which of those is the experiment's baseline
"""

import shutil
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from pytest_uaef._util.files import file_errors, keep_out_of_git, locked, write_atomically
from pytest_uaef.errors import StoreError
from pytest_uaef.models import Run, RunHeader
from pytest_uaef.settings import Settings
from pytest_uaef.store.appendable import (
    Addition,
    AppendableRun,
    Ledger,
    appendable_id,
    is_appendable,
)
from pytest_uaef.store.base import Store
from pytest_uaef.store.blobs import FolderBlobStore
from pytest_uaef.store.documents import Documents, file_name
from pytest_uaef.store.folder import HEADER, RunFolder
from pytest_uaef.store.format import damaged_error
from pytest_uaef.store.listing import Listing
from pytest_uaef.store.names import free_names

_OWN_FOLDERS = ("runs", "baselines", "experiments", "cache", "documents")


def _has_its_own_folder(path: str) -> bool:
    top, slash, _ = path.partition("/")
    return bool(slash) and top.lower() not in _OWN_FOLDERS


def _file_name(name: str) -> str:
    return file_name(name, plain="")  # A committed baseline must check out on any system.


class LocalStore(Store):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._runs = settings.folder / "runs"
        self._baselines = settings.folder / "baselines"
        self._experiments = settings.folder / "experiments"
        self._folders: dict[str, RunFolder] = {}
        self._blobs = FolderBlobStore(settings.folder)
        self._documents = Documents(self._blobs, "", "documents/", _has_its_own_folder)

    def __str__(self) -> str:
        return str(self.settings.folder)

    def _named_folders(self) -> list[tuple[str, Path]]:
        return [
            *((unquote(path.name), path) for path in sorted(self._runs.glob("*/"))),
            *((unquote(p.name).rpartition("-")[0], p) for p in sorted(self._baselines.glob("*/"))),
        ]

    def _experiment(self, run_id: str) -> AppendableRun:
        return AppendableRun(self._blobs, f"{self._experiments.name}/", run_id)

    def _appendable(self, run_id: str) -> RunHeader | None:
        ledger = self._experiment(run_id).ledger()
        return ledger.header if ledger else None

    def _appendable_runs(self) -> Listing:
        runs, errors = [], {}
        for path in self._experiments.glob("*.json"):
            try:
                if header := self._appendable(path.stem):
                    runs.append(header)
            except StoreError as error:
                errors[path.stem] = error
        return Listing(runs, errors)

    def listing(self) -> Listing:
        appendable, errors = self._appendable_runs()
        runs = {run.id: run for run in appendable}
        for name, path in reversed(self._named_folders()):
            # A folder with no header is a name that a run has only just claimed.
            if (path / HEADER).exists():
                try:
                    header = self._header(path)
                    runs[header.id] = header
                except StoreError as error:
                    errors[name] = error
        return Listing.of(runs.values(), errors)

    def _header(self, path: Path) -> RunHeader:
        folder = RunFolder(path, self.settings)
        header = folder.header()
        self._folders[header.id] = folder
        return header

    def open(self, header: RunHeader) -> Run:
        if is_appendable(header):
            return self._experiment(header.id).read(self.settings)
        return self._folders[header.id].read()

    def _free_names(self, wanted: str | None) -> Iterator[str]:
        taken = {name for name, _ in self._named_folders()}
        return free_names(wanted, taken | self._appendable_runs().names)

    def claim(self, wanted: str | None) -> tuple[str, RunFolder]:
        """A name that no other run has or can get, and its empty folder."""
        keep_out_of_git(self._runs)
        names = self._free_names(wanted)
        while True:
            path = self._runs / _file_name(name := next(names))
            try:
                path.mkdir()
            except FileExistsError:
                continue
            return name, RunFolder(path, self.settings)

    def put(self, run: Run, name: str | None) -> None:
        for held in self.listing().runs:
            if (held.id, held.status) == (run.id, run.status):
                run.name = held.name
                return
        with file_errors(self):
            name, folder = self.claim(name)
            try:
                stored = folder.write(run.model_copy(update={"name": name}))
            except BaseException:
                shutil.rmtree(folder.path, ignore_errors=True)
                raise
        run.name, run.redacted = name, stored.redacted

    def _append(self, run: Run, key: str) -> RunHeader:
        experiment = self._experiment(appendable_id(run.experiment))
        addition = Addition(experiment, run, key, self.settings)
        with locked(self._experiments / ".lock"):
            ledger = experiment.ledger() or Ledger.start(
                next(self._free_names(run.experiment)), run
            )
            if addition.enter(ledger):
                self._blobs.write(experiment.key, [ledger.text()])
        return ledger.header

    def delete(self, header: RunHeader) -> bool:
        if is_appendable(header):
            with locked(self._experiments / ".lock"):
                self._experiment(header.id).delete()
            return True
        path, marked = self._folders[header.id].path, self._marked_path(header.experiment)
        if path.parent != self._runs or (marked and self._is_copy(marked, header)):
            return False
        with file_errors(path, "deleted"):
            # Without its header it is no run, however little else gets deleted.
            (path / HEADER).unlink()
            shutil.rmtree(path)
        return True

    def _is_copy(self, path: Path, header: RunHeader) -> bool:
        return RunFolder(path, self.settings).header().id == header.id

    def _pointer(self, experiment: str) -> Path:
        return self._baselines / f"{_file_name(experiment)}.txt"

    def _marked_path(self, experiment: str) -> Path | None:
        pointer = self._pointer(experiment)
        if not pointer.is_file():
            return None
        name = pointer.read_text(encoding="utf-8-sig", errors="replace").strip()
        for path in self._baselines.glob("*/"):
            if path.name == name:
                return path
        raise damaged_error(pointer, "it does not name one of the folders beside it")

    def marked(self, experiment: str) -> RunHeader | None:
        path = self._marked_path(experiment)
        return self._header(path) if path else None

    def _mark(self, run: Run) -> None:
        try:
            earlier = self._marked_path(run.experiment)
        except StoreError:
            earlier = None  # Marking anew is the cure for a damaged pointer.
        path = self._baselines / f"{_file_name(run.name)}-{run.id.replace('-', '')[:8]}"
        with file_errors(f"{self._baselines}: the baseline"):
            RunFolder(path, self.settings).write(run)
            write_atomically(self._pointer(run.experiment), [f"{path.name}\n"])
            if earlier and earlier != path:
                self._retire(earlier)

    def _retire(self, path: Path) -> None:
        """Move a former baseline among the plain runs, unless it is there already."""
        name, _, short_id = path.name.rpartition("-")
        home = self._runs / name
        try:
            kept = RunFolder(home, self.settings).read().id.replace("-", "").startswith(short_id)
        except StoreError:
            kept = False
        spare = self._runs / path.name
        if kept or spare.exists():
            shutil.rmtree(path)
        else:
            keep_out_of_git(self._runs)
            path.rename(spare if home.exists() else home)
