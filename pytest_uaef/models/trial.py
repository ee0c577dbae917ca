"""One go at one case, and the rules that it was held to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from pydantic import Field

from pytest_uaef._util.caching import cached_property
from pytest_uaef.models.base import Model, digest
from pytest_uaef.models.numbers import TOLERANCE, Fraction, mean_by_name

Budget = Literal["time", "usage"]
Quantity = Literal["cost", "tokens", "latency"]
# "agent": we called it. "recording": a case's own trace. "test": whatever the user's code gave.
Source = Literal["agent", "recording", "test"]
# Why a trial ran that is no test: for a new baseline, to confirm that its case fell, in a second
# pass over all cases, or as pytest-rerunfailures' next attempt.
Extra = Literal["baseline", "confirm", "second_pass", "retry"]

MASKED = "~"
# A case gets no more extra trials after so many errors in a row.
MOST_ERRORS = 3
# The value of the setting `by` that groups cases by their tags.
TAG = "tag"


class Floor(Model):
    minimum: Fraction
    pass_rate: Fraction | None = None
    blocking: bool = True
    # Floors of one marker share its pass rate.
    marker: int = 0
    # Its marker's, if that keeps it to the cases with one of them.
    tags: list[str] = Field(default_factory=list)
    # The case's other floors on the same name, the highest first.
    lower: list["Floor"] = Field(default_factory=list)


def minimums(floors: Mapping[str, Floor]) -> dict[str, float]:
    return {name: floor.minimum for name, floor in floors.items()}


class MetricInfo(Model):
    """Two scores are comparable only if their metrics have the same `fingerprint`.

    `source_digest` changes when the function of a user's metric is edited.
    """

    dimension: str
    fingerprint: str
    budget: Budget | None = None
    named: bool = False
    judged: bool = False
    source_digest: str | None = None

    @property
    def gated(self) -> bool:
        return self.budget is None or self.named


class ScoringConfig(Model):
    """What a trial was scored by and held to. Most trials of a test share one."""

    metrics: dict[str, MetricInfo] = Field(default_factory=dict)
    floors: dict[str, Floor] = Field(default_factory=dict)
    repeats: int = 1
    need: int | None = None

    @cached_property
    def id(self) -> str:
        return digest(self, length=10)

    def fails_trial(self, floor: Floor) -> bool:
        """Whether one miss of this floor fails its trial, or is counted over the whole run."""
        return floor.blocking and floor.pass_rate is None and self.need is None


def function_name(test: str) -> str:
    """A test's id without its file."""
    return test.partition("::")[2] or test


class CaseKey(NamedTuple):
    test: str
    case_id: str

    def __str__(self) -> str:
        function = function_name(self.test)
        if function and self.case_id:
            return f"{function}[{self.case_id}]"
        return function or self.case_id


class CassetteUse(Model):
    """What became of a trial's model calls. `digest` is that of its redacted recording."""

    outcome: Literal["played", "sent", "failed"]
    digest: str | None = None


class Trial(Model):
    """One go at one case: a test, with its evaluations averaged.

    `scores` holds the metrics that gave a number, `rollups` the dimensions and the overall score,
    and `missed` the floors that did not hold. `unshown` holds the metrics that had ground truth
    but a trace without the data. An xfail trial is kept, but never counted.

    `tools` names the tools that were called, if the case expects no calls and the trace shows
    them. `usage` has what the agent spent, as far as it is known. `variant` has the case's value
    for each pytest parameter, and for the dataset column that the setting `by` names. `row` is
    then the case's place in its dataset, which all its variants share. `held` has, for a missed
    name with several floors, the highest that did hold. `all_expected_ignored` is its results'.

    A digest starts with `MASKED` if the text behind it holds a placeholder. `format_1_identity`
    is never stored: it lets a running session find its cases in a format 1 baseline.
    """

    test: str = ""
    case_id: str = ""
    repeat: int = 0
    position: int | None = None
    nodeid: str = ""
    outcome: Literal["passed", "failed", "error", "xfail"]
    error: str | None = None
    scores: dict[str, Fraction] = Field(default_factory=dict)
    rollups: dict[str, Fraction] = Field(default_factory=dict)
    missed: list[str] = Field(default_factory=list)
    unshown: list[str] = Field(default_factory=list)
    tags: list[str] = Field(default_factory=list)
    evaluations: int = Field(0, ge=0)
    case_digest: str | None = None
    behaviour_digest: str | None = None
    rules: str
    source: Source | None = None
    extra: Extra | None = None
    tools: list[str] | None = None
    usage: dict[Quantity, float] = Field(default_factory=dict)
    variant: dict[str, str] = Field(default_factory=dict)
    row: int | None = None
    held: dict[str, Fraction] = Field(default_factory=dict)
    all_expected_ignored: bool | None = None
    cassette: CassetteUse | None = None
    format_1_identity: tuple[str, str | None] | None = Field(None, exclude=True, repr=False)

    @property
    def key(self) -> CaseKey:
        return CaseKey(self.test, self.case_id)

    @property
    def was_played_back(self) -> bool:
        return self.cassette is not None and self.cassette.outcome == "played"

    @property
    def lacks_cassette(self) -> bool:
        return self.cassette is not None and self.cassette.outcome == "failed"

    @property
    def counts(self) -> bool:
        """Whether it belongs in means. A trial that ran because of an earlier score does not."""
        if self.extra:
            return self.extra == "baseline" and self.outcome == "passed"
        return self.outcome != "xfail"

    @property
    def has_failed(self) -> bool:
        """A miss that a pass rate tolerated counts too."""
        return self.counts and (self.outcome != "passed" or bool(self.missed))

    def as_extra(self, extra: Extra) -> "Trial":
        """Give it as a trial that is no test, and so misses no floor."""
        update: dict[str, object] = {"extra": extra, "outcome": "passed", "missed": []}
        if self.outcome == "error" or not (self.scores or self.unshown):
            update |= {"outcome": "error", "error": self.error or "nothing was scored"}
        return self.model_copy(update=update)

    def score(self, name: str) -> float | None:
        """The score of a metric, a dimension or `overall`."""
        return self.scores.get(name, self.rollups.get(name))


def counted_trials(trials: Iterable[Trial]) -> Iterator[Trial]:
    return (trial for trial in trials if trial.counts)


def without_extras(trials: Iterable[Trial]) -> list[Trial]:
    """The trials that were tests, and so were held to their floors."""
    return [trial for trial in trials if trial.extra is None]


def gate_trials(trials: Iterable[Trial]) -> dict[CaseKey, list[Trial]]:
    """The extra trials that the gate asked for, by case."""
    cases: dict[CaseKey, list[Trial]] = defaultdict(list)
    for trial in trials:
        if trial.extra in ("confirm", "second_pass"):
            cases[trial.key].append(trial)
    return dict(cases)


def by_case(trials: Iterable[Trial]) -> dict[CaseKey, list[Trial]]:
    """The trials that count, by case."""
    cases: dict[CaseKey, list[Trial]] = defaultdict(list)
    for trial in counted_trials(trials):
        cases[trial.key].append(trial)
    return dict(cases)


def by_test(trials: Iterable[Trial]) -> dict[str, list[Trial]]:
    tests: dict[str, list[Trial]] = defaultdict(list)
    for trial in trials:
        tests[trial.test].append(trial)
    return dict(tests)


def case_means(cases: Iterable[list[Trial]]) -> dict[str, list[float]]:
    """For each metric and rollup, the mean of each case that has it, so cases weigh equally."""
    means: dict[str, list[float]] = defaultdict(list)
    for trials in cases:
        for name, value in mean_by_name(trial.scores | trial.rollups for trial in trials).items():
            means[name].append(value)
    return dict(means)


def pass_counts(
    cases: Iterable[list[Trial]], name: str, rules: dict[str, ScoringConfig]
) -> list[tuple[int, int]]:
    """For each case that `name` applies to: how many trials passed, and of how many."""

    def passed(trial: Trial) -> bool | None:
        held_to, score = rules[trial.rules], trial.score(name)
        if name in trial.missed:
            return False
        if score is not None:
            floor = held_to.floors.get(name)
            return score >= (floor.minimum if floor else 1) - TOLERANCE
        # A test that fails before it evaluates has not said which metrics it would have used.
        return False if trial.outcome == "error" and trial.test in measured else None

    cases = list(cases)
    measured = {
        trial.test
        for trials in cases
        for trial in trials
        if trial.score(name) is not None or name in rules[trial.rules].metrics
    }
    marks = ([mark for mark in map(passed, trials) if mark is not None] for trials in cases)
    return [(sum(case), len(case)) for case in marks if case]
