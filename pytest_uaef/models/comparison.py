"""What changed between two runs, and what the gate makes of it."""

from typing import Literal, NamedTuple

from pydantic import Field, SkipValidation

from pytest_uaef._util.text import pluralize
from pytest_uaef.models.base import Model
from pytest_uaef.models.numbers import mean
from pytest_uaef.models.run import Run
from pytest_uaef.models.trial import CaseKey, Trial
from pytest_uaef.models.usage import UsageComparison

Gate = Literal["evidence", "threshold", "off"]
Severity = Literal["minor", "moderate", "severe"]
Verdict = Literal["regression", "inconclusive", "noise", "not gated", "unchanged", "improvement"]
ChangeKind = Literal["score", "dropped_tool", "added_tool"]
Obstacle = Literal["cap", "few_baseline_trials", "copies", "state", "no_reruns", "not_asked"]


class Failure(Model):
    """A reason for a red build. `shown` is true if a failed test already reports it."""

    message: str
    shown: bool = False


class MetricComparison(Model):
    """One metric on the cases that both runs scored: all of them, or those of one `test`.

    `evidence` says why a drop counts as a regression: it is `by_broken_cases` if the mean alone
    could be noise. `interval` is the 95% interval of `delta`.
    """

    metric_name: str
    dimension: str | None = None
    test: str | None = None
    baseline_score: float
    current_score: float
    cases: int = 0
    worse: int = 0
    better: int = 0
    interval: tuple[float, float] | None = None
    p_value: float | None = None
    gated: bool = True
    verdict: Verdict = "unchanged"
    severity: Severity | None = None
    evidence: str | None = None
    by_broken_cases: bool = False
    repeats_needed: int | None = None

    @property
    def delta(self) -> float:
        return self.current_score - self.baseline_score

    @property
    def percent_change(self) -> float:
        if self.baseline_score == 0:
            return 100.0 if self.current_score else 0.0
        return 100 * self.delta / self.baseline_score

    @property
    def is_regression(self) -> bool:
        return self.verdict == "regression"

    @property
    def is_improvement(self) -> bool:
        return self.verdict == "improvement"


class Coverage(NamedTuple):
    """A metric that is no longer compared on all of the baseline's cases.

    `baseline_cases` is 0 for a baseline that holds only averages. `unshown` counts the lost cases
    whose trace no longer carries the data.
    """

    metric_name: str
    kept: int
    baseline_cases: int
    unshown: int = 0


class CaseChange(Model):
    """A case that did worse than in the baseline, or that calls other tools, and how that ended.

    `subject` is the metric or the tool. `before` and `now` have each trial's score or, for a tool,
    1 where it was called. A proved change `fails` the build, unless it is one of tools in a case
    that a metric checks. It is `repeatable` if the proof rests on its test showing no noise.

    An open change has the `obstacle` to settling it, and the `trials_needed`, if they are few.
    """

    key: CaseKey
    status: Literal["proved", "open", "recovered"]
    kind: ChangeKind
    subject: str
    before: list[float]
    now: list[float]
    fails: bool = True
    repeatable: bool = False
    obstacle: Obstacle | None = None
    trials_needed: int | None = None

    @property
    def size(self) -> float:
        return abs(mean(self.before) - mean(self.now))

    @property
    def record(self) -> str:
        """Its trials in words, such as "passed 5 of 5, now 0 of 9"."""
        if {*self.before, *self.now} <= {0, 1}:
            verb = "passed" if self.kind == "score" else "called in"
            old, new = (f"{sum(side):.0f} of {len(side)}" for side in (self.before, self.now))
            return f"{self.subject} {verb} {old}, now {new}"
        old, new = (
            "..".join(dict.fromkeys([f"{min(side):.2f}", f"{max(side):.2f}"]))
            for side in (self.before, self.now)
        )
        trials = pluralize(len(self.before), "trial")
        return f"{self.subject} scored {old} in {trials}, now {new} in {len(self.now)}"


class FallenCase(NamedTuple):
    """A case that got worse, by the metric that fell most, with a trial from each run."""

    key: CaseKey
    metric_name: str
    baseline_score: float
    current_score: float
    best_before: Trial
    worst_now: Trial


class Comparison(Model):
    """`metric_comparisons` cover the whole run, and `test_comparisons` each test function.

    `case_changes` and `fallen` have the worst case first. Unless a mean dropped, `fallen` leaves
    out the cases that recovered. `renamed_tests` maps a new name to the old one.
    """

    baseline: SkipValidation[Run] = Field(repr=False, exclude=True)
    current: SkipValidation[Run] = Field(repr=False, exclude=True)
    gate: Gate
    threshold: float
    shared_cases: int = 0
    new_cases: list[CaseKey] = Field(default_factory=list)
    missing_cases: list[CaseKey] = Field(default_factory=list)
    edited_cases: list[CaseKey] = Field(default_factory=list)
    renamed_tests: dict[str, str] = Field(default_factory=dict)
    metric_comparisons: list[MetricComparison] = Field(default_factory=list)
    test_comparisons: list[MetricComparison] = Field(default_factory=list, repr=False)
    not_comparable: list[str] = Field(default_factory=list)
    lost_coverage: list[Coverage] = Field(default_factory=list)
    case_changes: list[CaseChange] = Field(default_factory=list, repr=False)
    fallen: SkipValidation[list[FallenCase]] = Field(default_factory=list, repr=False, exclude=True)
    usage: list[UsageComparison] = Field(default_factory=list)
    failures: list[Failure] = Field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def broken_cases(self) -> list[CaseChange]:
        """The cases that are proved to be worse."""
        return [each for each in self.case_changes if each.fails and each.status == "proved"]

    @property
    def doubtful_cases(self) -> list[CaseChange]:
        """The cases that fell, and neither recovered nor were proved to be worse."""
        return [each for each in self.case_changes if each.fails and each.status == "open"]

    @property
    def rows(self) -> list[MetricComparison]:
        """Those of the whole run, and then those of its tests."""
        return self.metric_comparisons + self.test_comparisons

    @property
    def distinct_rows(self) -> list[MetricComparison]:
        """The `rows`, without a test's own for a metric that regressed in the whole run."""
        whole = {row.metric_name for row in self.metric_comparisons if row.is_regression}
        return [row for row in self.rows if row.test is None or row.metric_name not in whole]

    @property
    def regressions(self) -> list[MetricComparison]:
        return [row for row in self.rows if row.is_regression]

    @property
    def improvements(self) -> list[MetricComparison]:
        return [row for row in self.metric_comparisons if row.is_improvement]
