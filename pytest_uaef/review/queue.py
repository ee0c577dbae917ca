"""The stored queue. Nothing in it is ever rewritten, so any number of writers may share it.

review/results/ID           the redacted result, a copy that outlives its run
review/entries/ID-HASH      each queueing, with the scores and their fingerprints
review/labels/ID-RANDOM     each label
review/examples/METRIC/HASH each conversation that was given to the judge as an example
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, partial
from typing import Any
from unicodedata import normalize
from uuid import uuid4

from pytest_uaef.errors import StoreError, suggest
from pytest_uaef.metrics.steps import steps_of
from pytest_uaef.models import (
    EvaluationResult,
    Model,
    Run,
    ScoringConfig,
    digest,
    to_json,
    to_plain,
)
from pytest_uaef.models.run import FORMAT
from pytest_uaef.privacy.ids import format_1_id
from pytest_uaef.review.item import (
    PRIORITIES,
    Entry,
    Label,
    Priority,
    ReviewError,
    ReviewItem,
    Verdict,
    conversation,
)
from pytest_uaef.review.triage import is_judged, missed, triage
from pytest_uaef.store import Store
from pytest_uaef.store.case_ids import id_pattern
from pytest_uaef.store.format import M
from pytest_uaef.store.redaction import RunRedactor

# A spreadsheet would read an id of digits alone, or one such as 12e345, as a number.
_ID_MARK = "r"


class ReviewQueue:
    """Results that wait for people's labels, in a store."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._redactor = RunRedactor(store.settings)
        self._known: dict[str, Any] = {}

    def add(
        self,
        result: EvaluationResult,
        *,
        reason: str,
        source: str = "manual",
        rules: ScoringConfig | None = None,
        priority: Priority = "high",
        sampled: bool = False,
    ) -> str:
        """Queue a redacted copy, and return the item's id. The same behaviour is one item.

        Pass the `rules` that scored it. Without their fingerprints its scores could be those of
        any judge, so calibration leaves them out.
        """
        stored, entry = self._prepared(
            result, reason, source, rules or ScoringConfig(), priority, sampled
        )
        self._enter(stored, entry)
        return entry.id

    def add_run(self, run: Run, *, sample: int = 0, seed: int = 0) -> list[str]:
        """Queue a run's failures, its doubtful verdicts and `sample` results drawn from all.

        Items that were queued before get this run's scores too, so labels carry over to a new
        judge or rubric. The ids of the new items are returned.
        """
        if sample < 0:
            raise ReviewError(f"A sample of {sample} cannot be drawn. Use 0 or more.")
        earlier = list(self._all("entries", Entry))
        known, added = {entry.id for entry in earlier}, []
        tests = {self._redactor.id(entry.test) for entry in earlier}
        old = {entry.id: entry for entry in earlier if entry.format == 1}
        old_of_test = cache(partial(self._by_behaviour, old.values()))
        for result, rules, reason, priority, sampled in triage(run, sample, seed):
            if reason is None and self._redactor.id(result.test) not in tests:
                continue
            why = reason or "scored again"
            stored, entry = self._prepared(result, why, run.name, rules, priority, sampled)
            same = old.get(_item_id(result)) if old else None
            if not same and old and entry.id not in known:
                same = old_of_test(stored.test).get(_behaviour_key(stored))
            if same:
                entry.id, entry.conversation = same.id, same.conversation
            if reason or entry.id in known:
                self._enter(stored, entry)
                if entry.id not in known:
                    known.add(entry.id)
                    added.append(entry.id)
        return added

    def items(self, *, pending: bool = False, reviewer: str | None = None) -> list[ReviewItem]:
        """The most urgent first, then the oldest.

        `pending` keeps those with no label or, given a `reviewer`, with none from that reviewer.
        """
        items = self._items("")
        if pending and reviewer is not None:
            name = self.reviewer_name(reviewer)
            items = [item for item in items if name not in item.reviewers]
        elif pending:
            items = [item for item in items if not item.labels]
        return sorted(items, key=lambda i: (PRIORITIES.index(i.lead.priority), i.lead.queued_at))

    def get(self, id: str) -> ReviewItem:
        """The item whose id is, or alone starts with, `id`."""
        found = self._items(id) if id.isalnum() and len(id) < 100 else []
        if len(found) != 1:
            problem = "Several items start with" if found else "No item has the id"
            raise ReviewError(
                f"{problem} {id[:40]!r} in {self.store}. `uaef review list --all` shows the ids."
            )
        return found[0]

    def result(self, item: ReviewItem) -> EvaluationResult:
        """The trace and ground truth, with the scores that it had when first queued."""
        return self._read(f"review/results/{item.id}", EvaluationResult)

    def label(self, id: str, reviewer: str, scores: Mapping[str, float], note: str = "") -> Label:
        """Store scores from 0 to 1. A reviewer's newest counts, and the earlier ones are kept."""
        return self.save(self.draft(self.get(id), reviewer, scores, note))

    def draft(
        self, item: ReviewItem, reviewer: str, scores: Mapping[str, float], note: str = ""
    ) -> Label:
        """A checked and redacted label that is not yet stored."""
        if not scores:
            raise ReviewError(f"The label has no score. Give one for {', '.join(item.wanted)}.")
        for metric, score in scores.items():
            if metric not in item.metrics:
                hint = suggest(metric, item.metrics)
                raise ReviewError(f"The item {item.id} has no metric {metric[:60]!r}. {hint}")
            if not (isinstance(score, int | float) and 0 <= score <= 1):
                raise ReviewError(f"{metric}={score!r}: use a number from 0 to 1, where 1 is best.")
        return Label(
            item=item.id,
            reviewer=self.reviewer_name(reviewer),
            scores={metric: float(score) for metric, score in scores.items()},
            note=self._redactor.value(note.strip()),
        )

    def save(self, label: Label) -> Label:
        self._write(f"review/labels/{label.item}-{uuid4().hex}", label)
        return label

    def reviewer_name(self, reviewer: str) -> str:
        """Give the name as it is stored, in lower case.

        Personal data is refused: a part could merge two reviewers, and a hash confirms a guess.
        """
        name = " ".join(normalize("NFKC", reviewer).lower().split())
        if not (name.isprintable() and 0 < len(name) <= 80):
            raise ReviewError("A label needs its reviewer: a name of 1 to 80 printable characters.")
        if self._redactor.id(name) == name:
            return name
        hashed = format_1_id(name, self.store.settings.pii_patterns)
        if any(label.reviewer == hashed for label in self._all("labels", Label)):
            return hashed
        raise ReviewError(
            "The reviewer's name holds personal data, such as an email address, which is never "
            "stored. Give a name or a handle that no other reviewer uses."
        )

    def mark_example(self, metric: str, item: ReviewItem) -> None:
        self.store.write_document(f"review/examples/{metric}/{item.lead.conversation}", "")

    def examples(self, metric: str) -> set[str]:
        """The digests of the conversations that the metric's judge was given as examples."""
        keys = self.store.documents(f"review/examples/{metric}/")
        return {key.rpartition("/")[2] for key in keys}

    def _by_behaviour(self, entries: Iterable[Entry], test: str) -> dict[str, Entry]:
        """Key a test's entries from 0.1.0 by their results, as those would be redacted today."""
        found: dict[str, Entry] = {}
        for entry in (each for each in entries if self._redactor.id(each.test) == test):
            result = self._read(f"review/results/{entry.id}", EvaluationResult)
            redacted = EvaluationResult.model_validate(self._redactor.lone_result(result).data)
            found.setdefault(_behaviour_key(redacted), entry)
        return found

    def _prepared(
        self,
        result: EvaluationResult,
        reason: str,
        source: str,
        rules: ScoringConfig,
        priority: Priority,
        sampled: bool,
    ) -> tuple[EvaluationResult, Entry]:
        data, redact, _ = self._redactor.lone_result(result)
        stored = EvaluationResult.model_validate(data)
        verdicts = _verdicts(stored, rules)
        faults = {name for name, each in stored.scores.items() if each.status == "error"}
        judged = {each.metric for each in verdicts if each.judged}
        return stored, Entry(
            id=_item_id(stored),
            test=stored.test,
            case_id=stored.case_id,
            reason=redact(reason),
            source=self._redactor.id(source),
            priority=priority,
            sampled=sampled,
            conversation=digest(conversation(stored.trace)),
            wanted=sorted({*judged, *faults, *missed(stored, rules)}),
            verdicts=verdicts,
            format=FORMAT,
        )

    def _enter(self, result: EvaluationResult, entry: Entry) -> None:
        versions = sorted((each.metric, each.fingerprint) for each in entry.verdicts)
        key = f"review/entries/{entry.id}-{digest([versions, entry.priority, entry.sampled])}"
        # The result goes first, so that a kill leaves no entry without one.
        for place, model in ((f"review/results/{entry.id}", result), (key, entry)):
            if self.store.read_document(place) is None:
                self._write(place, model)

    def _items(self, start: str) -> list[ReviewItem]:
        entries, labels = defaultdict(list), defaultdict(list)
        for entry in sorted(self._all("entries", Entry, start), key=lambda each: each.queued_at):
            entries[entry.id].append(entry)
        for label in sorted(self._all("labels", Label, start), key=lambda each: each.created_at):
            labels[label.item].append(label)
        return [ReviewItem(id=id, entries=own, labels=labels[id]) for id, own in entries.items()]

    def _all(self, folder: str, model: type[M], start: str = "") -> Iterator[M]:
        """Nothing is rewritten, so each document is fetched only once."""
        for key in self.store.documents(f"review/{folder}/{start}"):
            if key not in self._known:
                self._known[key] = self._read(key, model)
            yield self._known[key]

    def _write(self, key: str, model: Model) -> None:
        self.store.write_document(key, to_json(to_plain(model)))

    def _read(self, key: str, model: type[M]) -> M:
        hint = "Restore it from a backup, or remove the item's files."
        if (found := self.store.read_model(key, model, hint)) is None:
            raise StoreError(f"{self.store}: {key} is missing. {hint}")
        return found


def _verdicts(result: EvaluationResult, rules: ScoringConfig) -> list[Verdict]:
    return [
        Verdict(
            metric=name,
            score=each.score,
            fingerprint=rules.metrics[name].fingerprint if name in rules.metrics else None,
            floor=rules.floors[name].minimum if name in rules.floors else None,
            judged=is_judged(each),
        )
        for name, each in result.scores.items()
        if each.score is not None
    ]


def _item_id(result: EvaluationResult) -> str:
    return _ID_MARK + digest(_behaviour(result), length=12)


def _behaviour_key(result: EvaluationResult) -> str:
    """As the item's id, without the parts of a redacted case id that format 1 could not give."""
    return _item_id(result.model_copy(update={"case_id": id_pattern(result.case_id)}))


def _behaviour(result: EvaluationResult) -> Any:
    """What a label is about. Call ids, times and usage differ in every run, and are left out."""
    trace, truth = result.trace, result.ground_truth
    steps = [
        (step.kind, step.text, step.agent, step.call and (step.call.name, step.call.arguments))
        for step in steps_of(trace)
    ]
    case = result.case_id or trace.trace_id
    return result.test, case, steps, trace.error, trace.metadata, truth and truth.digest
