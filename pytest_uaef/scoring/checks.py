"""What a run must show by itself: no errors, something measured, `need`, `pass_rate` and means."""

from collections import defaultdict
from dataclasses import dataclass, field
from math import ceil
from typing import NamedTuple

from pytest_uaef._util.text import join_truncated
from pytest_uaef.models import CaseKey, Failure, Floor, Run, ScoringConfig, Trial
from pytest_uaef.models.numbers import mean
from pytest_uaef.models.trial import (
    by_case,
    by_test,
    case_means,
    counted_trials,
    function_name,
    without_extras,
)
from pytest_uaef.scoring.ignored_calls import unchecked_tests
from pytest_uaef.scoring.stacked_floors import each_floor, has_missed, never_scored, scope
from pytest_uaef.scoring.verdict import format_score, is_below
from pytest_uaef.settings import Settings


@dataclass
class Checks:
    """`notes` are misses that were tolerated. `missing` has a trial of each case that failed."""

    failures: list[Failure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    missing: list[Trial] = field(default_factory=list)

    def add(self, message: str, *, blocking: bool, shown: bool = False) -> None:
        if blocking:
            self.failures.append(Failure(message=message, shown=shown))
        else:
            self.notes.append(f"warning: {message}")


def integrity_failures(run: Run) -> list[Failure]:
    failures = []
    if run.status == "incomplete":
        failures.append(f"{run.name} is incomplete: {run.status_reason}")
    trials = without_extras(run.trials)
    if errors := [trial for trial in trials if trial.outcome == "error"]:
        count = f"{len(errors)} of {len(trials)} trials"
        failures.append(f"{count} ended in an error, first {errors[0].key}: {errors[0].error}")
    return [Failure(message=message, shown=True) for message in failures]


def check_run(run: Run, settings: Settings) -> Checks:
    checks = Checks(integrity_failures(run))
    for test, trials in by_test(counted_trials(without_extras(run.trials))).items():
        _check_measured(checks, function_name(test) or run.name, trials, run.rules)
        _check_shares(checks, function_name(test) or run.name, trials, run.rules)
    for message, blocking in unchecked_tests(run):
        checks.add(message, blocking=blocking)
    means = case_means(by_case(run.trials).values()) if settings.fail_under else {}
    for name, minimum in settings.fail_under.items():
        if name not in means:
            checks.add(f"nothing was scored for {name}, which has a fail-under", blocking=True)
        elif is_below(average := mean(means[name]), minimum):
            message = f"the mean {name} of {format_score(average)} is below fail-under {minimum:g}"
            checks.add(message, blocking=True)
    return checks


def _check_measured(
    checks: Checks, test: str, trials: list[Trial], rules: dict[str, ScoringConfig]
) -> None:
    if all(trial.outcome == "error" for trial in trials):
        return
    shown = all(trial.outcome != "passed" for trial in trials)
    measured = {name for t in trials for names in (t.scores, t.rollups, t.missed) for name in names}
    hint = "`uaef show` gives the reasons"
    if not measured:
        message = f"{test}: nothing was scored; every metric was skipped on every case. {hint}"
        checks.add(message, blocking=True, shown=shown)
        return
    for name, blocking in never_scored(trials, rules).items():
        message = f"{test}: nothing was scored for {name}, which has a floor. {hint}"
        checks.add(message, blocking=blocking, shown=shown)


class _Bar(NamedTuple):
    """Floors that are counted together: a marker's with a pass rate, or all those without."""

    pass_rate: float | None
    blocking: bool
    marker: int | None

    @classmethod
    def of(cls, floor: Floor) -> "_Bar":
        marker = None if floor.pass_rate is None else floor.marker
        return cls(floor.pass_rate, floor.blocking, marker)


class _Tally(NamedTuple):
    key: CaseKey
    misses: list[Trial]
    trials: int
    need: int | None
    names: list[str]

    @property
    def passed(self) -> bool:
        return self.trials - len(self.misses) >= (self.need or self.trials)

    def __str__(self) -> str:
        hits = self.trials - len(self.misses)
        return f"{self.key} passed {hits} of {self.trials} trials, and needs {self.need}"


def _tallies(trials: list[Trial], rules: dict[str, ScoringConfig]) -> dict[_Bar, list[_Tally]]:
    tallies = defaultdict(list)
    for key, case in by_case(trials).items():
        held_to = rules[case[0].rules]
        bars = defaultdict(list)
        for name, floor in each_floor(held_to.floors):
            bars[_Bar.of(floor)].append((name, floor))
        for bar, floors in bars.items():
            names = [name + scope(floor) for name, floor in floors]
            misses = [
                t
                for t in case
                if t.outcome == "error" or any(has_missed(t, *each) for each in floors)
            ]
            if misses or any(t.score(name) is not None for t in case for name, _ in floors):
                # When only some of the repeats ran, the same share of them must pass.
                need = held_to.need and ceil(held_to.need * len(case) / held_to.repeats)
                tallies[bar].append(_Tally(key, misses, len(case), need, names))
    return tallies


def _check_shares(
    checks: Checks, test: str, trials: list[Trial], rules: dict[str, ScoringConfig]
) -> None:
    for bar, cases in _tallies(trials, rules).items():
        failed = [case for case in cases if not case.passed]
        passes = len(cases) - len(failed)
        names = ", ".join(sorted({name for case in cases for name in case.names}))
        listed = join_truncated([case.key.case_id or test for case in failed])
        if bar.pass_rate is not None:
            share = passes / len(cases)
            held = f"{test}: {passes} of {len(cases)} cases pass {names}"
            missed = f"; missed: {listed}" if failed else ""
            if not is_below(share, bar.pass_rate):
                checks.notes.append(f"{held}, which meets pass_rate={bar.pass_rate:g}{missed}")
                continue
            below = f"{held} ({format_score(share)}), below pass_rate={bar.pass_rate:g}{missed}"
            if len(trials) == 1 and trials[0].evaluations > 1:
                below += ". A test is one case, however often it evaluates: parametrize it"
            checks.add(below, blocking=bar.blocking)
        elif any(case.need for case in cases):
            for case in failed:
                checks.add(f"{case} for {names}", blocking=bar.blocking)
            if carried := [case for case in cases if case.passed and case.misses]:
                more = f"; so did {len(carried) - 1} more with a miss" if len(carried) > 1 else ""
                checks.notes.append(f"{carried[0]}{more}")
        elif failed and not bar.blocking:
            message = f"{test}: {len(failed)} of {len(cases)} cases miss {names}: {listed}"
            checks.add(message, blocking=False)
        if bar.blocking:
            checks.missing += [case.misses[0] for case in failed]
