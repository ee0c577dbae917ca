"""Runs as plain files.

runs/NAME/             each run; git ignores these
experiments/           runs that results are added to; git ignores these too
baselines/EXPERIMENT/  a copy of the experiment's marked run, to commit

Format 1 had a run's folder `baselines/NAME-ID/`, and named it in `baselines/EXPERIMENT.txt`.
"""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import unquote
from uuid import uuid4

from pytest_uaef._util.files import file_errors, keep_out_of_git, locked
from pytest_uaef.errors import DamagedError, StoreError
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
from pytest_uaef.store.baseline import CASES, TRANSCRIPTS, BaselineFolder
from pytest_uaef.store.blobs import FolderBlobStore
from pytest_uaef.store.documents import Documents, file_name
from pytest_uaef.store.folder import HEADER, RunFolder
from pytest_uaef.store.format import damaged_error
from pytest_uaef.store.listing import Listing
from pytest_uaef.store.names import free_names
from pytest_uaef.store.result_lines import StoredLine
from pytest_uaef.store.results import StoredResults

_OWN_FOLDERS = ("runs", "baselines", "experiments", "cache", "documents")


def _has_its_own_folder(path: str) -> bool:
    top, slash, _ = path.partition("/")
    return bool(slash) and top.lower() not in _OWN_FOLDERS


def _file_name(name: str) -> str:
    return file_name(name, plain="")  # A committed baseline must check out on any system.


def _holds_a_baseline(path: Path) -> bool:
    return (path / TRANSCRIPTS).exists() or (path / CASES).exists()


class LocalStore(Store):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._runs = settings.folder / "runs"
        self._baselines = settings.folder / "baselines"
        self._experiments = settings.folder / "experiments"
        self._paths: dict[str, Path] = {}
        self._blobs = FolderBlobStore(settings.folder)
        self._documents = Documents(self._blobs, "", "documents/", _has_its_own_folder)

    def __str__(self) -> str:
        return str(self.settings.folder)

    def _folder(self, path: Path) -> RunFolder | BaselineFolder:
        return (BaselineFolder if _holds_a_baseline(path) else RunFolder)(path, self.settings)

    def _experiment(self, run_id: str) -> AppendableRun:
        return AppendableRun(self._blobs, f"{self._experiments.name}/", run_id)

    def _appendable(self, run_id: str) -> RunHeader | None:
        ledger = self._experiment(run_id).ledger()
        return ledger.header if ledger else None

    def listing(self) -> Listing:
        return self._list([*self._baselines.glob("*/"), *sorted(self._runs.glob("*/"))[::-1]])

    def _list(self, folders: list[Path]) -> Listing:
        """List the appendable runs and those in these folders. Of two copies, the later counts."""
        runs, errors = {}, {}
        for path in [*self._experiments.glob("*.json"), *folders]:
            try:
                if path.parent == self._experiments:
                    header = self._appendable(path.stem)
                elif (path / HEADER).exists() or _holds_a_baseline(path):
                    header = self._header(path)
                else:  # A name that a run has only just claimed.
                    header = None
                if header:
                    runs[header.id] = header
            except StoreError as error:
                errors[self._name_of(path)] = error
        return Listing.of(runs.values(), errors)

    def _name_of(self, path: Path) -> str:
        name = unquote(path.name.removesuffix(".json"))
        is_format_1_baseline = path.parent == self._baselines and not _holds_a_baseline(path)
        return name.rpartition("-")[0] if is_format_1_baseline else name

    def _header(self, path: Path) -> RunHeader:
        header = self._folder(path).header()
        self._paths[header.id] = path
        return header

    def open(self, header: RunHeader) -> Run:
        if is_appendable(header):
            return self._experiment(header.id).read(self.settings)
        path = self._paths[header.id]
        run = self._folder(path).read()
        return self._following_moves(run, path) if path.parent == self._baselines else run

    def _following_moves(self, run: Run, path: Path) -> Run:
        """A baseline's results are read on use, and by then another run may have its place."""
        results, file = run.results, path / (TRANSCRIPTS if _holds_a_baseline(path) else HEADER)
        assert isinstance(results, StoredResults)
        stamp = _stamp(file)
        moved = cache(lambda: LocalStore(self.settings).load(run.id).results)

        def line(index: int) -> tuple[StoredLine, str]:
            current = results if _stamp(file) == stamp else moved()
            assert isinstance(current, StoredResults)
            return current.line(index)

        run.results = StoredResults(line, len(results), self.settings)
        return run

    def _free_names(self, wanted: str | None) -> Iterator[str]:
        taken = {self._name_of(path) for path in self._runs.glob("*/")}
        return free_names(wanted, taken | self._list(list(self._baselines.glob("*/"))).names)

    def claim(self, wanted: str | None) -> tuple[str, RunFolder]:
        """Give a name that no other run has or can get, and its empty folder."""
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
        path, marked = self._paths[header.id], self._marked_path(header.experiment)
        if path.parent != self._runs or (marked and self._folder(marked).header().id == header.id):
            return False
        with file_errors(path, "deleted"):
            # Without its header it is no run, however little else gets deleted.
            (path / HEADER).unlink()
            shutil.rmtree(path)
        return True

    def _marked_path(self, experiment: str) -> Path | None:
        if _holds_a_baseline(path := self._baselines / _file_name(experiment)):
            return path
        pointer = self._baselines / f"{path.name}.txt"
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
        self._check_twins(run)
        path = self._baselines / _file_name(run.experiment)
        with locked(self._runs / ".lock"), file_errors(f"{self._baselines}: the baseline"):
            if (path / TRANSCRIPTS).exists():
                self._retire(path)
            BaselineFolder(path, self.settings).write(run)
            (self._baselines / f"{path.name}.txt").unlink(missing_ok=True)
            self._retire_format_1()

    def _retire(self, path: Path) -> None:
        """Keep the baseline that is about to be replaced as a plain run."""
        try:
            run = BaselineFolder(path, self.settings).read_unchecked()
            if home := self._new_home(run):
                settings = self.settings.model_copy(update={"keep_pii": True})
                RunFolder(home, settings).write(run)
        except DamagedError:
            shutil.copytree(path, self._place_for_damaged(path))

    def _retire_format_1(self) -> None:
        """Move the folders that no experiment points at among the plain runs."""
        pointers = self._baselines.glob("*.txt")
        named = {
            word for each in pointers for word in each.read_text("utf-8-sig", "replace").split()
        }
        for path in list(self._baselines.glob("*/")):
            if path.name not in named and (path / HEADER).exists():
                try:
                    home = self._new_home(RunFolder(path, self.settings).read())
                except DamagedError:
                    home = self._place_for_damaged(path)
                if home:
                    shutil.move(path, home)
                else:
                    shutil.rmtree(path)

    def _new_home(self, run: Run) -> Path | None:
        """Give a free folder among the plain runs, or None if the run is whole there already."""
        homes = [self._runs / _file_name(name) for name in (run.name, f"{run.name}-{run.id[:8]}")]
        for home in homes:
            with suppress(StoreError):
                if RunFolder(home, self.settings).read().id == run.id:
                    return None
        free = (home for home in homes if not home.exists())
        return next(free, self._runs / f"{homes[0].name}-{uuid4().hex[:8]}")

    def _place_for_damaged(self, path: Path) -> Path:
        keep_out_of_git(folder := self.settings.folder / "damaged")
        return folder / f"{path.name}-{uuid4().hex[:8]}"


def _stamp(file: Path) -> object:
    """Give a value that changes when the file is replaced or removed."""
    with suppress(OSError):
        facts = file.stat()
        return facts.st_ino, facts.st_size, facts.st_mtime_ns
    return None
