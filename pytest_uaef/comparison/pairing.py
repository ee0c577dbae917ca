"""Which case of the baseline is which case of the current run."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import NamedTuple

from pytest_uaef.models import CaseKey, Run, Trial
from pytest_uaef.models.trial import by_case, by_test

Cases = dict[CaseKey, list[Trial]]


class Pairing(NamedTuple):
    """`before` is keyed by the current run's test names, so a renamed test needs no more care."""

    before: Cases
    after: Cases
    shared: list[CaseKey]
    new: list[CaseKey]
    missing: list[CaseKey]
    edited: list[CaseKey]
    renamed: dict[str, str]


def pair_cases(baseline: Run, current: Run) -> Pairing:
    before, after = by_case(baseline.trials), by_case(current.trials)
    # A test that a narrowed run left out has not vanished, and only deselection says which did.
    renamed = {} if current.is_narrowed and not current.deselected else _renamed(baseline, current)
    new_name = {old: new for new, old in renamed.items()}
    before = {CaseKey(new_name.get(k.test, k.test), k.case_id): v for k, v in before.items()}
    both = sorted(before.keys() & after.keys())
    edited = [key for key in both if _is_edited(before[key], after[key])]
    return Pairing(
        before,
        after,
        shared=sorted(set(both).difference(edited)) if edited else both,
        new=sorted(after.keys() - before.keys()),
        missing=sorted(before.keys() - after.keys()),
        edited=edited,
        renamed=renamed,
    )


def _is_edited(before: list[Trial], after: list[Trial]) -> bool:
    old, new = ({t.case_digest for t in side if t.case_digest} for side in (before, after))
    return bool(old and new) and old.isdisjoint(new)


def _renamed(baseline: Run, current: Run) -> dict[str, str]:
    """New test name to old, where a new and a vanished test alone have the same case ids.

    Several tests often share a dataset. Then the function's name, the metrics and the ground
    truth tell them apart, or none is paired.
    """
    old, new = by_test(baseline.trials), by_test(current.trials)
    vanished = {test: old[test] for test in old.keys() - new.keys() - {*current.deselected}}
    appeared = {test: new[test] for test in new.keys() - old.keys()}
    likenesses: list[Callable[[list[Trial]], Hashable]] = [
        lambda trials: trials[0].test.rpartition("::")[2],
        lambda trials: frozenset((t.rules, t.case_digest) for t in trials),
        lambda trials: frozenset(name for t in trials for name in t.scores),
        lambda trials: None,
    ]
    renamed = {}
    for likeness in likenesses:
        alike: dict[Hashable, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for side, tests in enumerate((vanished, appeared)):
            for test, trials in tests.items():
                alike[frozenset(t.case_id for t in trials), likeness(trials)][side].append(test)
        for gone, come in alike.values():
            if len(gone) == len(come) == 1:
                renamed[come[0]] = gone[0]
                del vanished[gone[0]], appeared[come[0]]
    return dict(sorted(renamed.items()))
