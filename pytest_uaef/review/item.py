"""What the queue holds."""

from datetime import UTC, datetime
from statistics import median_low
from typing import Literal, get_args

from pydantic import AwareDatetime, Field

from pytest_uaef.errors import UaefError
from pytest_uaef.metrics.judge_input import shown
from pytest_uaef.metrics.steps import steps_of
from pytest_uaef.models import AgentTrace, CaseKey, Model
from pytest_uaef.models.dimensions import OVERALL
from pytest_uaef.models.numbers import Fraction

Priority = Literal["high", "medium", "low"]
PRIORITIES: tuple[Priority, ...] = get_args(Priority)

# The step between two of the judge's levels, and the lowest label that counts as good.
LEVEL, GOOD = 0.25, 0.75


class ReviewError(UaefError):
    """A label, a sheet of labels or a request to the review queue is wrong."""


def conversation(trace: AgentTrace) -> str:
    """What was said and called, as the judge reads it, without the system prompt."""
    return shown([step for step in steps_of(trace) if step.kind != "system"])


def _now() -> datetime:
    return datetime.now(UTC)


class Verdict(Model):
    """One metric's score. `fingerprint` tells its version and judge, and is None if unknown."""

    metric: str
    score: Fraction
    fingerprint: str | None = None
    floor: Fraction | None = None
    judged: bool = False


class Label(Model):
    """One reviewer's scores, from 0 to 1, by metric or for `overall`."""

    item: str
    reviewer: str
    scores: dict[str, Fraction]
    note: str = ""
    created_at: AwareDatetime = Field(default_factory=_now)


class Entry(Model):
    """One queueing of an item. Scoring it by another judge or version makes another.

    `wanted` are the metrics to label. `conversation` is a digest of what was said and called.
    `sampled` says that it was drawn at random, whatever else spoke for it. An entry that states no
    `format` is from 0.1.0, which redacted less.
    """

    id: str
    test: str = ""
    case_id: str = ""
    reason: str
    source: str
    priority: Priority
    sampled: bool = False
    conversation: str
    wanted: list[str]
    verdicts: list[Verdict]
    format: int = 1
    queued_at: AwareDatetime = Field(default_factory=_now)


class ReviewItem(Model):
    """One behaviour of the agent on one case. `entries` and `labels` have the oldest first."""

    id: str
    entries: list[Entry]
    labels: list[Label]

    @property
    def lead(self) -> Entry:
        """The most urgent entry, which gives the item its priority, reason and source."""
        return min(self.entries, key=lambda entry: PRIORITIES.index(entry.priority))

    @property
    def name(self) -> str:
        return str(CaseKey(self.lead.test, self.lead.case_id)) or self.id

    @property
    def sampled(self) -> bool:
        return any(entry.sampled for entry in self.entries)

    @property
    def wanted(self) -> list[str]:
        """The judged metrics and those that missed a floor, or else `overall`."""
        return sorted({name for entry in self.entries for name in entry.wanted}) or [OVERALL]

    @property
    def metrics(self) -> set[str]:
        """Every name that a label may have."""
        return {OVERALL, *self.wanted, *self.scores}

    @property
    def scores(self) -> dict[str, float]:
        """Each metric's newest score."""
        return {each.metric: each.score for entry in self.entries for each in entry.verdicts}

    @property
    def reviewers(self) -> list[str]:
        return sorted({label.reviewer for label in self.labels})

    def labels_for(self, metric: str) -> dict[str, Label]:
        """Each reviewer's newest label that scores the metric."""
        return {label.reviewer: label for label in self.labels if metric in label.scores}

    def ratings(self, metric: str) -> dict[str, float]:
        return {name: label.scores[metric] for name, label in self.labels_for(metric).items()}

    def consensus(self, metric: str) -> float:
        """The reviewers' median. Of two middle scores it is the lower, which somebody gave."""
        return median_low(self.ratings(metric).values())
