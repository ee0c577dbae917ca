"""Which case of the baseline is which case of the current run."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from functools import cache
from itertools import chain, product
from typing import NamedTuple

from pytest_uaef.comparison.case_matching import could_be_same, match_cases, texts_differ
from pytest_uaef.models import CaseKey, Run, Trial
from pytest_uaef.models.trial import by_case, by_test
from pytest_uaef.store.case_identity import CaseIdentity
from pytest_uaef.store.case_ids import id_shape, is_redacted

Cases = dict[CaseKey, list[Trial]]


class Pairing(NamedTuple):
    """`before` is keyed by the current run's test names and case ids, wherever a case is shared."""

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
    return _paired(baseline, before, current, after, renamed)


def _paired(
    baseline: Run, before: Cases, current: Run, after: Cases, renamed: dict[str, str]
) -> Pairing:
    before = _with_current_ids(baseline, before, current, after)
    both = sorted(before.keys() & after.keys())
    edited = [key for key in both if _is_edited(baseline, before[key], current, after[key])]
    return Pairing(
        before,
        after,
        shared=sorted(set(both).difference(edited)) if edited else both,
        new=sorted(after.keys() - before.keys()),
        missing=sorted(before.keys() - after.keys()),
        edited=edited,
        renamed=renamed,
    )


class FoundCase(NamedTuple):
    """`twins` has the trials of each other case of the baseline that it may be instead."""

    trials: list[Trial]
    is_edited: bool
    twins: list[list[Trial]]


def find_case(baseline: Run, current: Run) -> FoundCase:
    """Find the baseline's trials of the one case that `current` has, as the gate does under -k.

    Without a position, the case's number among its twins is unknown too. If the baseline lacks its
    test, the test counts as renamed if just one other has the case.
    """
    (trial,) = current.trials
    new, is_placed = CaseIdentity.in_run(current, [trial]), trial.position is not None
    tests = {test: by_case(trials) for test, trials in by_test(baseline.trials).items()}
    searched = [trial.test] if trial.test in tests else list(tests) if trial.case_id else []
    found = []
    for test in searched:
        old = {CaseIdentity.in_run(baseline, trials): trials for trials in tests[test].values()}
        for case_id in match_cases(old, [new], all_ran=not is_placed):
            trials = tests[test][CaseKey(test, case_id)]
            # The ids of format 1 are hashes, which tell twins apart.
            others = () if is_placed or baseline.format == 1 else old
            twins = [
                old[each] for each in others if each.id != case_id and could_be_same(each, new)
            ]
            found.append(FoundCase(trials, _is_edited(baseline, trials, current, [trial]), twins))
    return found[0] if len(found) == 1 else FoundCase([], False, [])


def _is_edited(baseline: Run, before: list[Trial], current: Run, after: list[Trial]) -> bool:
    old, new = ({t.case_digest for t in side if t.case_digest} for side in (before, after))
    if not (old and new and old.isdisjoint(new)):
        return False
    sides = CaseIdentity.in_run(baseline, before), CaseIdentity.in_run(current, after)
    return texts_differ(*sides, baseline.format)


def _with_current_ids(baseline: Run, before: Cases, current: Run, after: Cases) -> Cases:
    """Give the baseline's cases the ids that they have now, where redaction changed them."""
    tests = {key.test for key in (*before, *after) if is_redacted(key.case_id)}
    sides: dict[str, tuple[list[CaseIdentity], ...]] = {test: ([], []) for test in tests}
    for side, (run, cases) in enumerate([(baseline, before), (current, after)]):
        for key in (key for key in cases if key.test in tests):
            sides[key.test][side].append(CaseIdentity.in_run(run, cases[key]))
    all_ran = not (baseline.is_narrowed or current.is_narrowed)
    matches = {test: match_cases(*sides[test], all_ran=all_ran) for test in tests}

    def current_key(key: CaseKey) -> CaseKey:
        if key.test not in tests:
            return key
        # Another case may have taken the number of one that is gone.
        gone = f"{key.case_id} (as it was)" if key in after else key.case_id
        return CaseKey(key.test, matches[key.test].get(key.case_id, gone))

    return {current_key(key): trials for key, trials in before.items()} if tests else before


def _renamed(baseline: Run, current: Run) -> dict[str, str]:
    """New test name to old, where a new and a vanished test alone have the same cases, or most.

    Several tests often share a dataset. Then the function's name, the metrics and the ground
    truth tell them apart, or none is paired.
    """
    old, new = by_test(baseline.trials), by_test(current.trials)
    vanished = {test: old[test] for test in old.keys() - new.keys() - {*current.deselected}}
    appeared = {test: new[test] for test in new.keys() - old.keys()}
    likenesses: list[Callable[[list[Trial]], Hashable]] = [
        lambda trials: trials[0].test.rpartition("::")[2],
        lambda trials: frozenset((t.rules, t.case_digest) for t in trials),
        lambda trials: frozenset(t.rules for t in trials),
        lambda trials: frozenset(name for t in trials for name in t.scores),
        lambda trials: None,
    ]
    any_redacted = any(
        is_redacted(t.case_id) for ts in (*vanished.values(), *appeared.values()) for t in ts
    )

    def ids_of(trials: list[Trial]) -> Hashable:
        ids = {trial.case_id for trial in trials}
        return tuple(sorted(map(id_shape, ids) if any_redacted else ids))

    ids = {test: ids_of(trials) for test, trials in (vanished | appeared).items()}

    def have_same_ids(gone: str, come: str) -> bool:
        return ids[gone] == ids[come]

    @cache
    def share_most_cases(gone: str, come: str) -> bool:
        if have_same_ids(gone, come):
            return True
        before = {CaseKey(come, key.case_id): own for key, own in by_case(old[gone]).items()}
        pairing = _paired(baseline, before, current, by_case(new[come]), {})
        return len(pairing.shared) > min(len(pairing.before), len(pairing.after)) / 2

    checks: list[Callable[[str, str], bool]] = [have_same_ids, share_most_cases]
    renamed = {}
    for likeness, fits in product(likenesses, checks):
        alike: dict[Hashable, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for side, tests in enumerate((vanished, appeared)):
            for test, trials in tests.items():
                alike[likeness(trials)][side].append(test)
        pairs = [pair for sides in alike.values() for pair in product(*sides) if fits(*pair)]
        candidates = Counter(chain.from_iterable(pairs))
        for gone, come in pairs:
            if candidates[gone] == candidates[come] == 1:
                renamed[come] = gone
                del vanished[gone], appeared[come]
    return dict(sorted(renamed.items()))
