"""An experiment that results are added to, at a cost that does not depend on what it holds.

ID.json                     the header, and a ledger of running sums
.parts/ID/PART.jsonl        the results of one addition
.parts/ID/PART.json         its rules and trials
.parts/ID/GENERATION/KEY    a receipt: this key's part has been counted

Replacing the ledger is what counts a part. The ledger carries the newest receipt, and whoever
replaces it files that one first, so no kill can leave a part counted and its key forgotten.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, pairwise
from uuid import uuid4

from pydantic import Field

from pytest_uaef._util.caching import cached_property
from pytest_uaef.models import (
    CaseKey,
    Model,
    Run,
    RunHeader,
    ScoringConfig,
    Trial,
    digest,
    to_json,
    to_plain,
)
from pytest_uaef.models.dimensions import OVERALL
from pytest_uaef.models.judge_usage import summed_usage
from pytest_uaef.models.run import FORMAT
from pytest_uaef.settings import Settings
from pytest_uaef.store.blobs import BlobStore, RangeReader, read_required
from pytest_uaef.store.case_ids import is_redacted, numbered, without_number
from pytest_uaef.store.format import (
    M,
    damaged_error,
    migrate,
    parse,
    plain_header,
    validate_stored,
)
from pytest_uaef.store.results import assemble
from pytest_uaef.store.serialize import SerializedRun


def appendable_id(experiment: str) -> str:
    """It follows from the name, so writers that start at once agree on it."""
    return digest(["experiment", experiment], length=32)


def is_appendable(run: RunHeader) -> bool:
    return run.id == appendable_id(run.experiment)


def snapshot(run: Run) -> Run:
    """A run that may yet change gets an id of its own for what it holds now."""
    if not (is_appendable(run) or run.status == "incomplete"):
        return run
    identity = digest([run.id, run.created_at, run.trial_count], length=32)
    return run.model_copy(update={"id": identity})


class _Receipt(Model):
    key: str = Field(pattern=r"^\w+$")
    part: str = Field(pattern=r"^\w+$")
    number: int


class _Part(Model):
    """Line n of its results lies between `offsets` n and n + 1."""

    rules: dict[str, ScoringConfig] = Field(default_factory=dict)
    trials: list[Trial] = Field(default_factory=list)
    offsets: list[int]
    format: int = 1


class Ledger(Model):
    """`generation` keeps the receipts of a deleted experiment from counting for a new one."""

    header: RunHeader
    generation: str = Field(pattern=r"^\w+$")
    sums: dict[str, tuple[float, int]] = Field(default_factory=dict)
    last: _Receipt | None = None

    @classmethod
    def start(cls, name: str, run: Run) -> "Ledger":
        identity = {"id": appendable_id(run.experiment), "experiment": run.experiment}
        return cls(header=RunHeader(name=name, passed=True, **identity), generation=uuid4().hex)

    @classmethod
    def parsed(cls, text: bytes, place: object) -> "Ledger":
        data = migrate(parse(text, place), place)
        ledger = data.pop("ledger", None)
        return validate_stored(cls, isinstance(ledger, dict) and ledger | {"header": data}, place)

    def text(self) -> str:
        self.header.format = FORMAT
        ledger = {key: to_plain(getattr(self, key)) for key in ("generation", "sums", "last")}
        return json.dumps(plain_header(self.header) | {"ledger": ledger}, indent=2) + "\n"

    @property
    def version(self) -> int:
        return self.last.number if self.last else 0

    def count(self, trials: Iterable[Trial]) -> None:
        """Every trial weighs the same, as in UAEF."""
        header = self.header
        for trial in trials:
            header.trial_count += 1
            header.evaluation_count += trial.evaluations
            header.passed = header.passed and trial.outcome in ("passed", "xfail")
            for name in (*trial.scores, OVERALL) if trial.outcome != "xfail" else ():
                if (score := trial.score(name)) is not None:
                    total, count = self.sums.get(name, (0, 0))
                    self.sums[name] = total + score, count + 1
        means = {name: total / count for name, (total, count) in sorted(self.sums.items())}
        header.overall_average_score = means.pop(OVERALL, None)
        header.average_scores = means


class _Numbering:
    """Numbers cases and repeats in the order in which they were added."""

    def __init__(self) -> None:
        self._repeats: Counter[CaseKey] = Counter()
        self._positions: dict[CaseKey, int] = {}
        self._alike: Counter[tuple[str, str]] = Counter()
        self._renamed: dict[CaseKey, str] = {}

    def place(self, trial: Trial, index: int, version: int) -> None:
        """A trial with no case id takes its index."""
        trial.case_id = trial.case_id or ("" if trial.test else str(index))
        # Redacted ids of two additions may hide different values, so they are different cases.
        if version > 1 and is_redacted(trial.case_id):
            if trial.repeat == 0 or trial.key not in self._renamed:
                stem = without_number(trial.case_id)
                self._alike[trial.test, stem] += 1
                self._renamed[trial.key] = numbered(stem, self._alike[trial.test, stem])
            trial.case_id = self._renamed[trial.key]
        trial.position = self._positions.setdefault(trial.key, len(self._positions))
        trial.repeat = self._repeats[trial.key]
        self._repeats[trial.key] += 1


class AppendableRun:
    """The files of one growing experiment, in `folder` of a shelf."""

    def __init__(self, blobs: BlobStore, folder: str, run_id: str) -> None:
        self.blobs, self.key = blobs, f"{folder}{run_id}.json"
        self.parts = f"{folder}.parts/{run_id}/"
        self.place = f"{blobs}/{self.key}"

    def ledger(self) -> Ledger | None:
        text = self.blobs.read(self.key)
        return None if text is None else Ledger.parsed(text, self.place)

    def receipt_key(self, ledger: Ledger, key: str = "") -> str:
        return f"{self.parts}{ledger.generation}/{key}"

    def file_receipt(self, ledger: Ledger) -> None:
        if ledger.last:
            key = self.receipt_key(ledger, ledger.last.key)
            self.blobs.write(key, [to_json(to_plain(ledger.last))])

    def _model(self, model: type[M], key: str) -> M:
        place = f"{self.blobs}/{key}"
        return validate_stored(model, parse(read_required(self.blobs, key), place), place)

    def _counted(self, ledger: Ledger) -> list[tuple[str, _Part]]:
        with ThreadPoolExecutor(16) as pool:
            keys = self.blobs.keys(self.receipt_key(ledger))
            receipts = [*pool.map(lambda key: self._model(_Receipt, key), keys), ledger.last]
            unique = {each.key: each for each in receipts if each}.values()
            if len(unique) < ledger.version:
                raise damaged_error(
                    self.place, f"{len(unique)} parts where {ledger.version} were stored"
                )
            stems = [self.parts + each.part for each in sorted(unique, key=lambda r: r.number)]
            return list(pool.map(lambda stem: (stem, self._model(_Part, f"{stem}.json")), stems))

    def read(self, settings: Settings) -> Run:
        ledger = Ledger.parsed(read_required(self.blobs, self.key), self.place)
        rules: dict[str, ScoringConfig] = {}
        trials: list[Trial] = []
        lines: list[tuple[str, int, int, Trial]] = []
        numbering, parts = _Numbering(), self._counted(ledger)
        ledger.header.format = min((part.format for _, part in parts), default=FORMAT)
        for stem, part in parts:
            rules |= part.rules
            spans = pairwise(part.offsets)
            for trial in part.trials:
                numbering.place(trial, len(trials), part.format)
                trials.append(trial)
                lines += [(stem, *span, trial) for span in islice(spans, trial.evaluations)]
        # More parts may have come since the ledger was read, so the totals are made anew.
        ledger.sums, ledger.header.trial_count, ledger.header.evaluation_count = {}, 0, 0
        ledger.count(trials)
        if len(lines) != ledger.header.evaluation_count:
            raise damaged_error(self.place, "some of its results are missing")
        files = RangeReader(self.blobs)

        def line(position: int) -> bytes:
            stem, start, end, trial = lines[position]
            own = {"case_id": trial.case_id, "repeat": trial.repeat, "position": trial.position}
            own["experiment_id"] = run.id
            # Of two equal keys JSON keeps the later.
            return files.read(f"{stem}.jsonl", start, end)[:-2] + b"," + to_json(own)[1:].encode()

        run = Run(**dict(ledger.header), rules=rules, trials=trials)
        return assemble(run, line, self.place, settings)

    def delete(self) -> None:
        for key in [self.key, *self.blobs.keys(self.parts)]:
            self.blobs.delete(key)


class Addition:
    """One caller's trials, on their way into an experiment."""

    def __init__(self, experiment: AppendableRun, run: Run, key: str, settings: Settings) -> None:
        self._experiment, self._key = experiment, digest(key, length=32)
        self._stored = SerializedRun(run, settings)

    @cached_property
    def _part(self) -> str:
        """Its files are written once, however often the ledger is tried."""
        name, offsets = uuid4().hex, [0]

        def lines() -> Iterator[str]:
            for line in self._stored.result_lines():
                offsets.append(offsets[-1] + len(line) + 1)
                yield f"{line}\n"

        blobs, stem = self._experiment.blobs, self._experiment.parts + name
        blobs.write(f"{stem}.jsonl", lines())
        part = _Part(
            rules=self._stored.rules, trials=self._stored.trials, offsets=offsets, format=FORMAT
        )
        blobs.write(f"{stem}.json", [to_json(to_plain(part))])
        return name

    def enter(self, ledger: Ledger) -> bool:
        """Count the trials in the ledger, for the caller to store. False if they were before."""
        experiment = self._experiment
        if ledger.last and ledger.last.key == self._key:
            return False
        if experiment.blobs.read(experiment.receipt_key(ledger, self._key)) is not None:
            return False
        receipt = _Receipt(key=self._key, part=self._part, number=ledger.version + 1)
        experiment.file_receipt(ledger)
        header, added = ledger.header, self._stored.header
        header.experiment_objective = added.experiment_objective or header.experiment_objective
        header.agent_design = header.agent_design.merged(added.agent_design)
        header.redacted = dict(Counter(header.redacted) + Counter(added.redacted))
        header.judge_usage = summed_usage([header.judge_usage, added.judge_usage])
        # One unredacted part makes the whole so.
        kept = {"keep_pii": True} if header.settings.get("keep_pii") else {}
        header.settings = added.settings | kept
        ledger.last = receipt
        ledger.count(self._stored.trials)
        return True
