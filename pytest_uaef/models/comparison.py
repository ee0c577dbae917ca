"""What changed between two runs, and what the gate makes of it."""

from typing import Literal, NamedTuple

from pydantic import Field, SkipValidation

from pytest_uaef.models.base import Model
from pytest_uaef.models.run import Run
from pytest_uaef.models.trial import CaseKey, Trial
from pytest_uaef.models.usage import UsageComparison

Gate = Literal["evidence", "threshold", "off"]
Severity = Literal["minor", "moderate", "severe"]
Verdict = Literal["regression", "inconclusive", "not gated", "unchanged", "improvement"]


class Failure(Model):
    """A reason for a red build. `shown` is true if a failed test already reports it."""

    message: str
    shown: bool = False


class MetricComparison(Model):
    """One metric on the cases that both runs scored: all of them, or those of one `test`.

    `evidence` says why a drop counts as a regression. `interval` is the 95% interval of `delta`.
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

    `fallen` has the worst case first. `renamed_tests` maps a new name to the old one.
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
    fallen: SkipValidation[list[FallenCase]] = Field(default_factory=list, repr=False, exclude=True)
    usage: list[UsageComparison] = Field(default_factory=list)
    failures: list[Failure] = Field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not self.failures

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
