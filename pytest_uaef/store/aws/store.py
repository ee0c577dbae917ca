"""Runs in AWS: a row for each in DynamoDB, and below the prefix in S3:

ID.json         the run as an exported file, or the ledger of a growing experiment
.parts/ID/      what was added to that experiment
.names/NAME     the id of the run that has this name
.documents/     documents whose key is not in a folder of `evaluations/`
"""

from collections import Counter
from collections.abc import Callable
from typing import TypeVar

from pytest_uaef._util.retry import retry
from pytest_uaef.errors import RunNotFoundError, StoreError
from pytest_uaef.models import Run, RunHeader
from pytest_uaef.settings import Settings
from pytest_uaef.store.appendable import (
    Addition,
    AppendableRun,
    Ledger,
    appendable_id,
    is_appendable,
)
from pytest_uaef.store.aws.dynamodb import HEADER, KEY, MARK, Row, Table, own_header, row_of
from pytest_uaef.store.aws.legacy_uaef import experiment_of, original_header, original_run
from pytest_uaef.store.aws.s3 import Bucket
from pytest_uaef.store.base import Store
from pytest_uaef.store.blobs import read_required
from pytest_uaef.store.documents import Documents, file_name
from pytest_uaef.store.export import Layout, indexed, read_indexed
from pytest_uaef.store.format import damaged_error, validate_stored
from pytest_uaef.store.listing import Listing
from pytest_uaef.store.names import free_names
from pytest_uaef.store.serialize import SerializedRun

T = TypeVar("T")

_TRIES = 60


def _is_in_a_folder_of_evaluations(path: str) -> bool:
    return path.startswith("evaluations/") and path.count("/") > 1


def _contended(write: Callable[[], T | None], problem: str) -> T:
    """Repeat a conditional write, which returns None when another writer won."""
    result = retry(
        write, lambda r: r is None, first_pause=0.02, longest_pause=2, attempts=_TRIES, jitter=1
    )
    if result is None:
        raise StoreError(f"{problem}. Try again.")
    return result


class AwsStore(Store):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        storage = settings.storage
        self._region = storage.region or settings.aws.region
        self._table = Table(storage.dynamodb_table_name, self._region)
        self._bucket = Bucket(storage.s3_bucket, self._region, storage.s3_prefix)
        self._documents = Documents(
            self._bucket, "evaluations/", ".documents/", _is_in_a_folder_of_evaluations
        )

    def __str__(self) -> str:
        return str(self._table)

    def check(self) -> None:
        self._table.get("check")
        self._bucket.check()
        super().check()

    def _place(self, row: Row) -> str:
        return f"{self}, row {row[KEY]}"

    def _header(self, row: Row) -> RunHeader:
        if HEADER in row:
            return own_header(row, self._place(row))
        return original_header(row, self._place(row), self.settings)

    def listing(self) -> Listing:
        runs, errors = [], {}
        for row in self._table.rows():
            try:
                runs.append((self._header(row), HEADER in row))
            except StoreError as error:
                errors[str(row.get("run_name") or row["experiment_name"])] = error
        # UAEF gives many experiments the same name.
        names = Counter(run.name for run, _ in runs)
        for run, ours in runs:
            if not ours and names[run.name] > 1:
                run.name += f"-{run.id[:8]}"
        return Listing.of((run for run, _ in runs), errors)

    def _where(self, row: Row) -> tuple[Bucket, str]:
        """The row says where its results are, which may be in an earlier bucket."""
        scheme, _, rest = str(row.get("result_path")).partition("://")
        name, _, key = rest.partition("/")
        if not (scheme == "s3" and name and key):
            raise damaged_error(self._place(row), "result_path is not s3://BUCKET/KEY")
        return Bucket(name, self._region), key

    def _files_of(self, row: Row | None, run_id: str) -> tuple[Bucket, AppendableRun]:
        bucket, key = self._where(row) if row else (self._bucket, "")
        return bucket, AppendableRun(bucket, key[: key.rfind("/") + 1], run_id)

    def open(self, header: RunHeader) -> Run:
        if (row := self._table.get(header.id)) is None:
            raise RunNotFoundError(f"{header.name} has been deleted from {self}.")
        if is_appendable(header):
            return self._files_of(row, header.id)[1].read(self.settings)
        if HEADER not in row:
            place = str(row.get("result_path"))
            return original_run(
                header, lambda: read_required(*self._where(row)), place, self.settings
            )
        bucket, key = self._where(row)
        layout = validate_stored(Layout, row.get("result_layout"), self._place(row))
        run = read_indexed(bucket, key, layout, self.settings)
        if run.id != header.id:
            raise damaged_error(row["result_path"], f"it holds {run.name}, not {header.name}")
        return run

    def _claim(self, wanted: str | None, run_id: str) -> str:
        """A name that no other run has or can get. A run that tries again gets the same."""
        names = free_names(wanted, self.listing().names)
        return next(name for name in names if self._owner(name, run_id) == run_id.encode())

    def _owner(self, name: str, claimant: str) -> bytes:
        key = f".names/{file_name(name)}"

        def claim() -> bytes | None:
            won = self._bucket.replace(key, claimant, None)
            # It is absent while a rival's claim is still on its way.
            return claimant.encode() if won else self._bucket.read(key)

        return _contended(claim, f"{self._bucket}: the name {name!r} cannot be claimed")

    def put(self, run: Run, name: str | None) -> None:
        if row := self._table.get(run.id):
            run.name = self._header(row).name
            return
        named = run.model_copy(update={"name": self._claim(name, run.id)})
        stored, key = SerializedRun(named, self.settings), f"{run.id}.json"
        layout = Layout()
        self._bucket.write(key, indexed(stored, layout))
        # The row goes last: until it is there, the run is not.
        row = row_of(stored.header, f"{self._bucket}/{key}")
        self._table.put(row | {"result_layout": dict(layout)})
        run.name, run.redacted = named.name, stored.header.redacted

    def _append(self, run: Run, key: str) -> RunHeader:
        run_id = appendable_id(run.experiment)
        bucket, experiment = self._files_of(self._table.get(run_id), run_id)
        addition = Addition(experiment, run, key, self.settings)

        def enter() -> RunHeader | None:
            text, tag = bucket.read_tagged(experiment.key)
            if text is None:
                ledger = Ledger.start(self._claim(run.experiment, run_id), run)
            else:
                ledger = Ledger.parsed(text, experiment.place)
            if not addition.enter(ledger) or bucket.replace(experiment.key, ledger.text(), tag):
                experiment.file_receipt(ledger)
                self._table.put(row_of(ledger.header, experiment.place), ledger.version)
                return ledger.header
            return None

        return _contended(enter, f"{experiment.place} has too many writers at once")

    def _appendable(self, run_id: str) -> RunHeader | None:
        row = self._table.get(run_id)
        return self._header(row) if row and HEADER in row else None

    def _marks(self, experiment: str) -> list[Row]:
        """The highest mark is the baseline's, and comes first."""
        marked = (row for row in self._table.rows() if MARK in row)
        rows = (row for row in marked if experiment_of(row, self.settings) == experiment)
        return sorted(rows, key=lambda row: (row[MARK], row[KEY]), reverse=True)

    def marked(self, experiment: str) -> RunHeader | None:
        return next(map(self._header, self._marks(experiment)), None)

    def _mark(self, run: Run) -> None:
        row = self._table.get(run.id) if run.format == 1 else None
        if not (row and self._header(row).format == 1):  # One that is here is never converted.
            self._check_twins(run)
        self.put(run, self.name_for_copy(run))
        earlier = self._marks(run.experiment)
        mark = int(earlier[0][MARK]) + 1 if earlier else 1
        if not self._table.mark(run.id, mark):
            raise RunNotFoundError(f"{run.name} has been deleted from {self}.")
        for row in earlier:
            self._table.unmark(row[KEY], mark)

    def delete(self, header: RunHeader) -> bool:
        row = self._table.get(header.id)
        if row is None or not self._table.delete_unless_marked(header.id):
            return False
        # A row that points at some other object must not get it deleted.
        if str(row.get("result_path")).endswith(f"/{header.id}.json"):
            self._files_of(row, header.id)[1].delete()
        if self._bucket.read(claim := f".names/{file_name(header.name)}") == header.id.encode():
            self._bucket.delete(claim)
        return True
