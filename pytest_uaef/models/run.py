"""A run: every trial of one pytest session or one batch."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import accumulate
from math import comb
from typing import Any, Literal, Self
from uuid import uuid4

from pydantic import AwareDatetime, Field, SkipValidation

from pytest_uaef._util.caching import cached_property
from pytest_uaef.errors import ConfigError, StoreError, suggest
from pytest_uaef.models.base import Model
from pytest_uaef.models.design import AgentDesign
from pytest_uaef.models.dimensions import OVERALL
from pytest_uaef.models.numbers import Fraction, mean
from pytest_uaef.models.result import EvaluationResult
from pytest_uaef.models.trial import (
    MetricInfo,
    ScoringConfig,
    Trial,
    by_case,
    case_means,
    pass_counts,
)

Status = Literal["complete", "incomplete", "narrowed", "partial", "replayed"]

StatusCode = Literal[
    "killed",
    "interrupted",
    "worker_crashed",
    "collection_error",
    "judge_stopped",
    "extra_trials_failed",
    "max_failures",
    "last_failed",
    "chosen_by_id",
    "file_left_out",
    "deselected",
    "shard",
    "replay",
]

FORMAT = 2


class RunHeader(Model):
    """What is known of a run without reading its trials.

    `status_code` says why it is not complete, and `status_reason` says so in words. A shard that
    ran all of its part is "partial". `deselected` lists the test functions that lost cases, if
    nothing else narrowed the run. `replay_of` names the run whose traces it scored again.

    `passed` is the verdict of its own session, which compared it with `baseline_id`. `failures`
    are the reasons against it that need no baseline. `other_tests_failed` is true if a test failed
    that no trial shows. `confirm_cap` is the most extra trials that its gate could ask for.
    """

    format: int = FORMAT
    name: str
    id: str = Field(default_factory=lambda: uuid4().hex, pattern=r"^[\w-]+$")
    experiment: str = "default"
    experiment_objective: str | None = None
    created_at: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    status: Status = "complete"
    status_code: StatusCode | None = None
    status_reason: str | None = None
    replay_of: str | None = None
    deselected: list[str] = Field(default_factory=list)
    shard: str | None = None
    passed: bool | None = None
    failures: list[str] = Field(default_factory=list)
    other_tests_failed: bool = False
    baseline_id: str | None = None
    confirm_cap: int = 0
    git_commit: str | None = None
    git_dirty: bool | None = None
    trial_count: int = 0
    evaluation_count: int = 0
    average_scores: dict[str, Fraction] = Field(default_factory=dict)
    overall_average_score: Fraction | None = None
    datasets: list[str] = Field(default_factory=list)
    redacted: dict[str, int] = Field(default_factory=dict)
    judge_usage: dict[str, int | float | None] = Field(default_factory=dict)
    agent_design: AgentDesign = Field(default_factory=AgentDesign)
    settings: dict[str, Any] = Field(default_factory=dict)

    @property
    def is_narrowed(self) -> bool:
        """Whether it left tests out on purpose."""
        return self.status in ("narrowed", "partial")


class Run(RunHeader):
    """A run that may hold personal data, unless it is a `RedactedRun`.

    `results` follow the order of `trials`. Those of a stored run are read on use.
    """

    rules: dict[str, ScoringConfig] = Field(default_factory=dict, repr=False)
    trials: list[Trial] = Field(default_factory=list, repr=False)
    results: SkipValidation[Sequence[EvaluationResult]] = Field((), repr=False, exclude=True)

    def with_totals(self) -> Self:
        """The run with its counts and averages worked out from its trials."""
        means = case_means(by_case(self.trials).values())
        metrics = sorted(means.keys() & self.metrics.keys())
        self.trial_count = len(self.trials)
        self.evaluation_count = sum(trial.evaluations for trial in self.trials)
        self.average_scores = {name: mean(means[name]) for name in metrics}
        self.overall_average_score = mean(means[OVERALL]) if OVERALL in means else None
        return self

    @property
    def metrics(self) -> dict[str, MetricInfo]:
        """Every metric that was asked for. It counts as named if any test named it."""
        infos = [item for rules in self.rules.values() for item in rules.metrics.items()]
        return dict(sorted(infos, key=lambda item: (item[0], item[1].named, item[1].fingerprint)))

    @cached_property
    def _first_results(self) -> dict[int, int]:
        starts = accumulate((trial.evaluations for trial in self.trials), initial=0)
        return {id(trial): start for trial, start in zip(self.trials, starts, strict=False)}

    def results_of(self, trial: Trial) -> list[EvaluationResult]:
        if id(trial) not in self._first_results:
            del self._first_results  # It was copied from another run, or the trials have changed.
        start = self._first_results[id(trial)]
        results = [self.results[index] for index in range(start, start + trial.evaluations)]
        if any(
            r.case_id and (r.case_id, r.repeat) != (trial.case_id, trial.repeat) for r in results
        ):
            raise StoreError(
                f"{self.name} is damaged: its results are out of step with its scores at "
                f"{trial.key}. Restore it from version control or a backup."
            )
        return results

    def pass_hat_k(self, metric: str, k: int, *, test: str | None = None) -> float:
        """The chance that k trials of a case all pass (Yao et al. 2024, tau-bench).

        A trial passes at its floor, or at 1 if it has none. An error is a miss. `test` keeps to
        one test function, for a run in which only some are repeated.
        """
        return mean([comb(hits, k) / comb(n, k) for hits, n in self._passes(metric, k, test)])

    def pass_at_k(self, metric: str, k: int, *, test: str | None = None) -> float:
        """The chance that at least one of k trials passes (Chen et al. 2021, Codex)."""
        counts = self._passes(metric, k, test)
        return mean([1 - comb(n - hits, k) / comb(n, k) for hits, n in counts])

    def _passes(self, metric: str, k: int, test: str | None) -> list[tuple[int, int]]:
        trials = (t for t in self.trials if test is None or t.test.endswith(test))
        counts = pass_counts(by_case(trials).values(), metric, self.rules)
        if not counts:
            hint = suggest(metric, self.average_scores)
            raise ConfigError(f"{self.name} has no scores for {metric!r}. {hint}")
        fewest = min(n for _, n in counts)
        if not 1 <= k <= fewest:
            raise ConfigError(
                f"k={k} needs k trials of every case, and a case of {self.name} has {fewest} "
                f"for {metric}. Use a k from 1 to {fewest}, or more repeats."
            )
        return counts


class RedactedRun(Run):
    """A run whose header, ids and results are all redacted, so that it can be written or shown."""
