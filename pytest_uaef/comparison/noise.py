"""What the trials of a test function show about its noise."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from pytest_uaef.comparison.shared_cases import SharedCase


class Noise(NamedTuple):
    """`is_steady`: no case varies in a run. Unless the baseline has real repeats to show that, most
    unchanged cases must also act as they did there.

    `has_copies`: its equal trials may be one saved answer, read again.
    `has_lucky_rise`: a case rose from a single baseline trial, as noise would make it.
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
    varies = any(case.varies for case in cases)
    recurrence = sum(recurring) / len(recurring) if recurring else 1
    # A classifier repeats its replies from run to run. A few saved answers do so only within one.
    cycles = recurrence <= 0.1 and sum(case.repeats_itself for case in cases) > len(cases) / 2
    has_real_repeats = all(len(case.without_copies.before) > 1 for case in cases)
    return Noise(
        is_steady=not varies and (has_real_repeats or recurrence > 0.5),
        has_copies=not varies or cycles,
        has_lucky_rise=any(c.has_risen and len(c.without_copies.before) == 1 for c in cases),
        judged={name for case in cases for name in case.judge_noise},
    )
