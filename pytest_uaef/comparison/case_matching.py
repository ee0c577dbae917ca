"""Telling which cases of two runs are the same when redaction hides part of them.

Ids and digests decide wherever they can. Where they differ and one holds a placeholder, the stored
texts are compared, with each placeholder standing for any value.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from itertools import islice

from pytest_uaef.models import CaseKey, Comparison, Run, Trial, to_plain
from pytest_uaef.models.trial import MASKED, by_case
from pytest_uaef.privacy.wildcards import WILDCARD, as_pattern, could_be_equal
from pytest_uaef.settings import Settings
from pytest_uaef.store.case_identity import (
    CaseIdentity,
    CaseText,
    any_order_will_do,
    group_twins,
    readable_results,
)
from pytest_uaef.store.case_ids import is_redacted, without_number
from pytest_uaef.store.digests import behaviour_of
from pytest_uaef.store.redaction import RunRedactor


def redacted_alike(baseline: Run, current: Run, settings: Settings) -> tuple[Run, Run]:
    """Give both runs as they would be stored, with ids that can be matched.

    A baseline of format 1 is redacted again, in memory, since it holds values that today's rules
    find. So is any run of format 1 beside a stored run whose ids it could not match otherwise: only
    a running session knows the ids that format 1 gave its cases.
    """
    baseline, current = map(RunRedactor(settings).run, (baseline, current))

    def beside(run: Run, other: Run, *, is_shown: bool) -> Run:
        if not run.format == 1 < other.format or any(t.format_1_identity for t in run.trials):
            return run
        redactor = RunRedactor(settings.model_copy(update={"keep_pii": False}))
        if any(is_redacted(t.case_id) and not t.format_1_identity for t in other.trials):
            return redactor.run(run, upgrade=True)
        return _with_digests_of(run, redactor.run(run, upgrade=True)) if is_shown else run

    return (
        beside(baseline, current, is_shown=not settings.keep_pii),
        beside(current, baseline, is_shown=False),
    )


def _with_digests_of(old: Run, converted: Run) -> Run:
    """Keep the digests of format 1, which tell more than those of redacted text."""
    for real, trial in zip(old.trials, converted.trials, strict=True):
        trial.case_digest, trial.behaviour_digest = real.case_digest, real.behaviour_digest
    converted.format = old.format
    return converted


def unpaired_twins(comparison: Comparison) -> int:
    """Count the new cases that may be scored cases of the baseline, had format 1 kept the order."""
    baseline, current = comparison.baseline, comparison.current
    if not (comparison.missing_cases and comparison.new_cases):
        return 0
    before, after = by_case(baseline.trials), by_case(current.trials)
    missing = defaultdict(list)
    for test, case_id in comparison.missing_cases:
        trials = before.get(CaseKey(comparison.renamed_tests.get(test, test), case_id), [])
        if any(trial.scores for trial in trials):
            missing[test].append(CaseIdentity.in_run(baseline, trials))

    def is_in_doubt(key: CaseKey) -> bool:
        new = CaseIdentity.in_run(current, after[key])
        return any(
            None in (old.position, new.position) and could_be_same(old, new)
            for old in missing[key.test]
            if not (new.format_1_id and (old.format_1_id or baseline.format == 1))
        )

    return sum(map(is_in_doubt, comparison.new_cases))


def _agree(old: str | None, new: str | None) -> bool:
    return old is None or new is None or could_be_equal(old, new)


def texts_differ(old: CaseIdentity, new: CaseIdentity, baseline_format: int) -> bool:
    """Tell whether a case whose digest changed is known to have another input or ground truth."""
    if baseline_format == 1 and new.format_1_digests:
        return old.digests.isdisjoint(new.format_1_digests)
    if old.format_1_digests and not new.is_masked:
        return old.format_1_digests.isdisjoint(new.digests)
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
    sides = readable_results(baseline, before[0]), readable_results(current, after[0])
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
    matcher.by_key(lambda case: case.format_1_id, lambda case: case.format_1_id or case.id)
    matcher.by_key(lambda case: (case.id, case.digests))
    matcher.by_key(lambda case: case.position, check=could_be_same)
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


def could_be_same(old: CaseIdentity, new: CaseIdentity) -> bool:
    if WILDCARD not in old.pattern + new.pattern or not could_be_equal(old.pattern, new.pattern):
        return False
    first, second = old.text, new.text
    if first.inputs is None or second.inputs is None:
        return _agree(first.question, second.question) and _agree(first.truth, second.truth)
    return _agree(first.inputs, second.inputs) and _agree(first.truth, second.truth)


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
        old_twins, new_twins = (
            group_twins(filter(takes_part, side)) for side in (eligible, self._new)
        )
        hidden = [case for case in new_twins if WILDCARD in case.pattern]
        candidates = {
            old: list(islice((new for new in among if could_be_same(old, new)), len(olds) + 1))
            for old, olds in old_twins.items()
            for among in [new_twins if WILDCARD in old.pattern else hidden]
        }
        wanted = Counter(new for found in candidates.values() for new in found)
        for old, found in candidates.items():
            olds, news = old_twins[old], [each for new in found for each in new_twins[new]]
            is_clear = len(news) <= len(olds) and all(wanted[new] == 1 for new in found)
            if is_clear and any_order_will_do(olds):
                for pair in zip(olds, news, strict=False):
                    self._pair(*pair)

    def _pair(self, old: CaseIdentity, new: CaseIdentity) -> None:
        self.matches[old.id] = new.id
        del self._old[old], self._new[new]
