"""Telling which cases of two runs are the same when redaction hides part of them.

Ids and digests decide wherever they can. Where they differ and one holds a placeholder, the stored
texts are compared, with each placeholder standing for any value.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from pytest_uaef._util.caching import cached_property
from pytest_uaef.errors import StoreError
from pytest_uaef.models import EvaluationResult, Run, Trial, to_plain
from pytest_uaef.models.trial import MASKED
from pytest_uaef.privacy.wildcards import WILDCARD, as_pattern, could_be_equal
from pytest_uaef.store.case_ids import id_pattern, without_number
from pytest_uaef.store.digests import behaviour_of, truth_patterns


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
        return cls(trials, lambda: _text_of(_results(run, scored) if scored else []))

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


def _results(run: Run, trial: Trial) -> list[EvaluationResult]:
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


def _agree(old: str | None, new: str | None) -> bool:
    return old is None or new is None or could_be_equal(old, new)


def texts_differ(old: CaseIdentity, new: CaseIdentity, baseline_format: int) -> bool:
    """Tell whether a case whose digest changed is known to have another input or ground truth."""
    if baseline_format == 1 and new.format_1_digests:
        return old.digests.isdisjoint(new.format_1_digests)
    if not (old.is_masked or new.is_masked):
        return True
    return not (_agree(old.text.inputs, new.text.inputs) and _agree(old.text.truth, new.text.truth))


def behaves_alike(baseline: Run, before: list[Trial], current: Run, after: list[Trial]) -> bool:
    """Tell whether all these trials gave the same replies and made the same calls."""
    old, new = ({trial.behaviour_digest or "" for trial in side} - {""} for side in (before, after))
    if len(old | new) == 1:
        return True
    # One run may have redacted what the other did not.
    if len(old) != 1 or len(new) != 1 or min(old).startswith(MASKED) == min(new).startswith(MASKED):
        return False
    sides = _results(baseline, before[0]), _results(current, after[0])
    texts = (as_pattern(to_plain([behaviour_of(each.trace) for each in side])) for side in sides)
    return all(sides) and could_be_equal(*texts)


def match_cases(
    old: Iterable[CaseIdentity], new: Iterable[CaseIdentity], *, all_ran: bool
) -> dict[str, str]:
    """Give the new id of each old case of one test that has a match. Doubt leaves it without.

    Unless `all_ran`, a case that only looks like an old one may be its twin, so its place must
    agree too.
    """
    matcher = _Matcher(old, new)
    matcher.by_key(lambda case: None if WILDCARD in case.pattern else case.id)
    matcher.by_key(lambda case: case.id, lambda case: case.format_1_id)
    matcher.by_key(lambda case: (case.id, case.digests))
    matcher.by_key(lambda case: case.position, check=_could_be_same)
    if all_ran:
        matcher.by_key(
            lambda case: (without_number(case.id), case.digests) if case.digests else None
        )
    # A case with no text, such as one that ended in an error, looks like any other, so it waits.
    matcher.by_likeness(all_ran, lambda case: case.text != CaseText())
    matcher.by_likeness(all_ran, lambda case: True)
    # What is left of these was edited.
    matcher.by_key(lambda case: case.id)
    matcher.by_key(lambda case: None if case.position is None else (case.pattern, case.position))
    return matcher.matches


def _could_be_same(old: CaseIdentity, new: CaseIdentity) -> bool:
    if WILDCARD not in old.pattern + new.pattern or not could_be_equal(old.pattern, new.pattern):
        return False
    first, second = old.text, new.text
    if first.inputs is None or second.inputs is None:
        return _agree(first.question, second.question) and _agree(first.truth, second.truth)
    return _agree(first.inputs, second.inputs) and _agree(first.truth, second.truth)


def _twins(cases: Iterable[CaseIdentity]) -> dict[CaseIdentity, list[CaseIdentity]]:
    """Group the cases that read the same, each group under its first."""
    groups = defaultdict(list)
    for case in cases:
        groups[case.pattern, case.text].append(case)
    return {group[0]: group for group in groups.values()}


def _any_order_will_do(twins: list[CaseIdentity]) -> bool:
    """Format 1 did not store the order of twins, which is no loss if they all did the same."""
    first, *others = twins
    return all(each.position is None and each.record == first.record for each in others)


_Key = Callable[[CaseIdentity], Hashable | None]


class _Matcher:
    """Each step pairs some of the cases that are left, and only where there is one candidate."""

    def __init__(self, old: Iterable[CaseIdentity], new: Iterable[CaseIdentity]) -> None:
        self._old, self._new = dict.fromkeys(old), dict.fromkeys(new)
        self.matches: dict[str, str] = {}

    def by_key(
        self,
        old_key: _Key,
        new_key: _Key | None = None,
        check: Callable[[CaseIdentity, CaseIdentity], bool] = lambda *_: True,
    ) -> None:
        groups: dict[Hashable, tuple[list[CaseIdentity], ...]] = defaultdict(lambda: ([], []))
        for side, (cases, key) in enumerate(
            [(self._old, old_key), (self._new, new_key or old_key)]
        ):
            for case in cases:
                groups[key(case)][side].append(case)
        for value, (old, new) in groups.items():
            if value is not None and len(old) == len(new) == 1 and check(*old, *new):
                self._pair(*old, *new)

    def by_likeness(self, all_ran: bool, takes_part: Callable[[CaseIdentity], bool]) -> None:
        eligible = [case for case in self._old if all_ran or case.position is None]
        if not (eligible and self._new):
            return
        old_twins, new_twins = (_twins(filter(takes_part, side)) for side in (eligible, self._new))
        hidden = [case for case in new_twins if WILDCARD in case.pattern]
        candidates = {
            old: list(islice((new for new in among if _could_be_same(old, new)), len(olds) + 1))
            for old, olds in old_twins.items()
            for among in [new_twins if WILDCARD in old.pattern else hidden]
        }
        wanted = Counter(new for found in candidates.values() for new in found)
        for old, found in candidates.items():
            olds, news = old_twins[old], [each for new in found for each in new_twins[new]]
            is_clear = len(news) <= len(olds) and all(wanted[new] == 1 for new in found)
            if is_clear and _any_order_will_do(olds):
                for pair in zip(olds, news, strict=False):
                    self._pair(*pair)

    def _pair(self, old: CaseIdentity, new: CaseIdentity) -> None:
        self.matches[old.id] = new.id
        del self._old[old], self._new[new]
