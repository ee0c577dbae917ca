"""What a stored run knows of a case, and which cases are twins: alike but for a redacted value."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from pytest_uaef._util.caching import cached_property
from pytest_uaef.errors import StoreError
from pytest_uaef.models import EvaluationResult, Run, Trial, to_plain
from pytest_uaef.models.trial import MASKED, by_case, by_test
from pytest_uaef.privacy.wildcards import as_pattern
from pytest_uaef.store.case_ids import id_pattern, is_redacted
from pytest_uaef.store.digests import truth_patterns


class CaseText(NamedTuple):
    """A case as patterns. What is unknown is None. `question` is the user's first message."""

    inputs: str | None = None
    truth: str | None = None
    question: str | None = None


class CaseIdentity:
    """What one run knows of a case. `read` gives its text, and is called only if that is needed."""

    def __init__(self, trials: Sequence[Trial], read: Callable[[], CaseText]) -> None:
        self.id, self.position, self._read = trials[0].case_id, trials[0].position, read
        self._trials = trials
        self.digests = frozenset(trial.case_digest for trial in trials if trial.case_digest)
        old = [trial.format_1_identity for trial in trials if trial.format_1_identity]
        self.format_1_id = old[0][0] if old else None
        self.format_1_digests = frozenset(digest for _, digest in old if digest)

    @classmethod
    def in_run(cls, run: Run, trials: Sequence[Trial]) -> "CaseIdentity":
        scored = next((trial for trial in trials if trial.evaluations), None)
        return cls(trials, lambda: _text_of(readable_results(run, scored) if scored else []))

    @cached_property
    def text(self) -> CaseText:
        return self._read()

    @cached_property
    def pattern(self) -> str:
        return id_pattern(self.id)

    @property
    def record(self) -> list[object]:
        """What the agent did in each trial, and how it was scored."""
        return [(trial.outcome, trial.scores, trial.behaviour_digest) for trial in self._trials]

    @property
    def is_masked(self) -> bool:
        return any(digest.startswith(MASKED) for digest in self.digests)


def readable_results(run: Run, trial: Trial) -> list[EvaluationResult]:
    try:
        return run.results_of(trial)
    except StoreError:  # Such as encrypted ones, without the key.
        return []


def _text_of(results: list[EvaluationResult]) -> CaseText:
    if not results:
        return CaseText()
    inputs, messages = results[0].inputs, results[0].trace.messages
    return CaseText(
        None if inputs is None else as_pattern(to_plain(inputs)),
        as_pattern(truth_patterns([to_plain(result.ground_truth) for result in results])),
        next((as_pattern(each.content) for each in messages if each.role == "user"), None),
    )


def group_twins(cases: Iterable[CaseIdentity]) -> dict[CaseIdentity, list[CaseIdentity]]:
    """Group the cases that read the same, each group under its first."""
    groups = defaultdict(list)
    for case in cases:
        groups[case.pattern, case.text].append(case)
    return {group[0]: group for group in groups.values()}


def any_order_will_do(twins: list[CaseIdentity]) -> bool:
    """Format 1 did not store the order of twins, which is no loss if they all did the same."""
    first, *others = twins
    return all(each.position is None and each.record == first.record for each in others)


def unordered_twins(run: Run) -> int:
    """Count the twins that did not all do the same, and whose order format 1 did not store."""
    unordered = (t for t in run.trials if t.position is None and is_redacted(t.case_id))
    count = 0
    for trials in by_test(unordered).values():
        cases = (CaseIdentity.in_run(run, own) for own in by_case(trials).values())
        groups = group_twins(case for case in cases if case.text != CaseText()).values()
        count += sum(len(twins) for twins in groups if not any_order_will_do(twins))
    return count
