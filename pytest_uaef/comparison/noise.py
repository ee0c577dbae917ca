"""What the trials of a test function show about its noise."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from pytest_uaef.comparison.shared_cases import SharedCase


class Noise(NamedTuple):
    """`is_steady`: no score varies within a run, and few replies do. Unless the baseline has real
    repeats to show that, most unchanged cases must also act as they did there.

    `has_copies`: its equal trials may be one saved answer, read again.
    `has_lucky_rise`: cases rose from single baseline trials, as noise would make them.
    `judged`: the metrics whose judge gave one trace two scores.
    """

    is_steady: bool
    has_copies: bool
    has_lucky_rise: bool
    judged: set[str]

    def is_repeatable(self, metric: str) -> bool:
        return self.is_steady and metric not in self.judged

    def real_trials(self, case: SharedCase) -> SharedCase:
        is_copied = self.has_copies or case.after[0].source == "recording"
        return case.without_copies if is_copied else case


def noise_by_test(cases: Iterable[SharedCase]) -> dict[str, Noise]:
    """A test with no unchanged case goes by those of the whole run."""
    tests = defaultdict(list)
    for case in cases:
        tests[case.key.test].append(case)
    recurring = {test: [c.recurs for c in own if c.is_unchanged] for test, own in tests.items()}
    everywhere = [flag for flags in recurring.values() for flag in flags]
    return {test: _noise(own, recurring[test] or everywhere) for test, own in tests.items()}


def _noise(cases: list[SharedCase], recurring: list[bool]) -> Noise:
    # A date in the odd reply does not show that a test calls its agent.
    is_wordy = sum(case.varies for case in cases) > len(cases) / 4
    varies = is_wordy or any(case.varies_in_score for case in cases)
    recurrence = sum(recurring) / len(recurring) if recurring else 1
    # A classifier repeats its replies from run to run. A few saved answers do so only within one.
    cycles = recurrence <= 0.1 and sum(case.repeats_itself for case in cases) > len(cases) / 2
    has_real_repeats = all(len(case.without_copies.before) > 1 for case in cases)
    return Noise(
        is_steady=not varies and (has_real_repeats or recurrence > 0.5),
        has_copies=not varies or cycles,
        has_lucky_rise=not has_real_repeats and _rises_like_noise(cases),
        judged={name for case in cases for name in case.judge_noise},
    )


def _rises_like_noise(cases: list[SharedCase]) -> bool:
    """Noise lifts about as many cases as it drops, and keeps making the same mistakes."""
    rose = sum(case.has_risen for case in cases)
    fell = [case.after[0].behaviour_digest for case in cases if case.changes and not case.has_risen]
    known = {trial.behaviour_digest for case in cases for trial in case.before}
    is_rare_and_new = rose + len(fell) <= 3 and known.isdisjoint(fell)
    return 0 < len(fell) <= 5 * rose and not is_rare_and_new
