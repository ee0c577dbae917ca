"""Following a source: score what is new, record that in one write, then pass it on."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Protocol

from pytest_uaef.adapters import AdapterSpec
from pytest_uaef.judge import Judge
from pytest_uaef.models import AgentTrace, digest
from pytest_uaef.monitoring.alerts import AlertRule, Alerts, AlertState
from pytest_uaef.monitoring.archive import Archive
from pytest_uaef.monitoring.buffer import Arrival, ConversationBuffer, Timeouts
from pytest_uaef.monitoring.cloudwatch import (
    OLDEST,
    Point,
    Publisher,
    RefusedError,
    UnconfirmedError,
    gathered,
    points_of,
    requests,
)
from pytest_uaef.monitoring.evaluation import Evaluation, time_of
from pytest_uaef.monitoring.retries import Unfinished, next_retry
from pytest_uaef.monitoring.sampling import conversation_of, is_sampled
from pytest_uaef.monitoring.scoring import StagedScorer
from pytest_uaef.monitoring.state import Checkpoint, State
from pytest_uaef.report.text import Line
from pytest_uaef.scoring.inputs import prepare_input
from pytest_uaef.store.redaction import RunRedactor

BATCH = 200
_MOST_UNSENT_SERIES = 10_000


class Source(Protocol):
    """Its text names it, and with it the monitor's state."""

    def horizon(self, state: State, now: float) -> float:
        """The time up to which the next pass reads. One before `now` calls for another."""

    def arrivals(self, state: State, buffer: ConversationBuffer) -> Iterator[Arrival]: ...


@dataclass(frozen=True)
class MonitorConfig:
    timeouts: Timeouts
    sample_rate: float = 1.0
    rule: AlertRule = field(default_factory=AlertRule)
    adapter: AdapterSpec = None


@dataclass
class PollResult:
    """What one poll did. `problem_count` counts what could not be read, scored or published."""

    counts: Counter[str] = field(default_factory=Counter)
    waiting: int = 0
    unfinished: int = 0
    problem_count: int = 0
    alert_states: list[AlertState] = field(default_factory=list)


class Monitor:
    """A failure or a kill at any point leaves a state from which the next poll goes on.

    One write of the state consumes conversations, counts them for the alerts and puts their
    results in an outbox. Emptying the outbox may be repeated, but for CloudWatch: a request is
    struck off before it is sent, so it counts at most once.

    An evaluation whose judge failed counts as a miss for the alerts, and is tried again at later
    polls. Only its last result is stored and published.
    """

    def __init__(
        self,
        source: Source,
        scorer: StagedScorer,
        judge: Judge | None,
        publisher: Publisher | None,
        plan: MonitorConfig,
        say: Callable[[Line], object],
    ) -> None:
        self._source, self._scorer, self._judge = source, scorer, judge
        self._publisher, self._plan, self._say = publisher, plan, say
        self._privacy = RunRedactor(scorer.settings)
        self._archive = Archive(scorer.settings, scorer.config(judge))
        self.id = digest([scorer.settings.experiment, str(source)])
        self._checkpoint = Checkpoint(self._archive.store, f"monitor/{self.id}.json")
        self._unfinished = Unfinished(self._archive.store, f"monitor/{self.id}-unfinished")
        self._state, self._outcome = State(), PollResult()
        self._last_scored = 0.0
        self._refused = False

    def poll(self, now: float | None = None) -> PollResult:
        """Raises a `UaefError` if the source or the store fails."""
        now = time.time() if now is None else now
        state = self._state = self._checkpoint.load()
        outcome = self._outcome = PollResult()
        self._refused = False
        if count := state.backlog.in_flight:
            self._unconfirmed(count, "The monitor stopped during a request to CloudWatch.")
        self._deliver(now)
        alerts = Alerts(state.windows, self._scorer.minimums, self._plan.rule)
        self._retry(alerts, now)
        while True:
            horizon = self._source.horizon(state, now)
            self._pass(horizon, alerts, now)
            if horizon >= now:
                break
        outcome.unfinished = len(state.retries)
        outcome.alert_states = list(alerts.alert_states(now))
        for name, firing, changed, text in outcome.alert_states:
            self._queue([Point("Alert", name, now, firing)])
            if changed:
                state.notices.append(
                    Line(f"ALERT {text}", "red") if firing else Line(f"RESOLVED {text}", "green")
                )
        self._commit(now)
        return outcome

    def _pass(self, horizon: float, alerts: Alerts, now: float) -> None:
        plan, counts = self._plan, self._outcome.counts
        patterns = self._scorer.settings.pii_patterns
        buffer = ConversationBuffer(
            self._state.progress, plan.timeouts, plan.adapter, horizon, patterns
        )
        batch: list[tuple[Arrival, AgentTrace]] = []
        for arrival in self._source.arrivals(self._state, buffer):
            if arrival.trace is None:
                self._outcome.problem_count += 1
                counts["unreadable"] += 1
                problem = self._privacy.value(f"{arrival.place}: {arrival.problem}")
                self._state.notices.append(Line(f"UNREADABLE {problem}", "yellow"))
                self._queue([Point("Unreadable", None, now, 1)])
            elif is_sampled(conversation_of(arrival.trace) or arrival.id, plan.sample_rate):
                batch.append((arrival, arrival.trace))
            else:
                counts["not sampled"] += 1
            if len(batch) == BATCH:
                self._score(batch, alerts, now)
                self._commit(now)
                batch = []
        self._score(batch, alerts, now)
        buffer.tidy()
        self._outcome.waiting = buffer.waiting
        self._commit(now)

    def _score(self, batch: list[tuple[Arrival, AgentTrace]], alerts: Alerts, now: float) -> None:
        scorer, counts = self._scorer, self._outcome.counts
        prepared = (prepare_input(trace, None, None, scorer.settings) for _, trace in batch)
        finishes = [scorer.start_all(given, self._judge) for given in prepared]
        for (arrival, trace), finish in zip(batch, finishes, strict=True):
            result = finish()
            result.case_id = conversation_of(trace) or arrival.id
            # The time names the audit report, so no two may share one.
            scored_at = self._last_scored = max(time.time(), self._last_scored + 1e-5)
            when = time_of(trace, arrival.arrived)
            name = digest([self.id, arrival.id, scored_at])
            evaluation = Evaluation(id=name, time=when, scored_at=scored_at, result=result)
            counts["scored"] += 1
            counts["older than the alert window"] += when < now - self._plan.rule.window
            self._record(evaluation, alerts, now)

    def _retry(self, alerts: Alerts, now: float) -> None:
        state = self._state
        due = [name for name, retry in state.retries.items() if retry.due <= now]
        for first in range(0, len(due), BATCH):
            started = []
            for name in due[first : first + BATCH]:
                if evaluation := self._unfinished.read(name):
                    finish = self._scorer.resume(evaluation.result, self._judge)
                    started.append((evaluation, finish))
                else:
                    del state.retries[name]
                    self._trouble(f"The unfinished evaluation {name} is gone or damaged.")
            for evaluation, finish in started:
                alerts.count(evaluation.result, evaluation.time, -1)
                evaluation.result = finish()
                self._outcome.counts["tried again"] += 1
                self._record(evaluation, alerts, now)
            self._commit(now)

    def _record(self, evaluation: Evaluation, alerts: Alerts, now: float) -> None:
        state, counts, result = self._state, self._outcome.counts, evaluation.result
        plain, redact = evaluation.redacted(self._privacy)
        state.outbox.append(plain)
        alerts.count(result, evaluation.time)
        last = state.retries.pop(evaluation.id, None)
        if self._scorer.unfinished(result) and (retry := next_retry(last, len(state.retries), now)):
            state.retries[evaluation.id] = retry
        else:
            state.retried += [evaluation.id] if last else []
            self._queue(points_of(result, self._scorer.minimums, evaluation.time))
        if result.errors and result.trace.error is None:
            self._outcome.problem_count += 1
            counts["with errors"] += 1
            if counts["with errors"] == 1:
                state.notices.append(Line(f"ERROR {redact(result.errors[0])}", "yellow"))

    def _queue(self, points: list[Point]) -> None:
        if self._publisher:
            self._state.backlog.series += gathered(points)

    def _commit(self, now: float) -> None:
        self._state.backlog.series = gathered((), self._state.backlog.series)
        self._checkpoint.save(self._state)
        self._deliver(now)

    def _deliver(self, now: float) -> None:
        state = self._state
        if finished := [each for each in state.outbox if each["id"] not in state.retries]:
            self._archive.keep(finished)
        for each in state.outbox:
            if each["id"] in state.retries:
                self._unfinished.write(each)
        for name in state.retried:
            self._unfinished.remove(name)
        for notice in state.notices:
            self._say(notice)
        state.outbox, state.retried, state.notices = [], [], []
        if self._publisher:
            self._publish(self._publisher, now)
        self._checkpoint.save(state)

    def _publish(self, publisher: Publisher, now: float) -> None:
        backlog = self._state.backlog
        series = backlog.series
        backlog.series = [s for s in series if s.minute > now - OLDEST][-_MOST_UNSENT_SERIES:]
        if dropped := sum(s.size for s in series[: len(series) - len(backlog.series)]):
            text = f"{dropped} values are too old for CloudWatch, and are only in the store."
            self._say(Line(text, "yellow"))
        for batch in () if self._refused else requests(backlog.series):
            backlog.series = backlog.series[len(batch) :]
            backlog.in_flight = sum(each.size for each in batch)
            self._checkpoint.save(self._state)
            try:
                publisher.put(batch)
            except UnconfirmedError as error:
                self._unconfirmed(backlog.in_flight, f"{error}.")
                self._refused = True
            except RefusedError as error:
                backlog.series = batch + backlog.series
                self._trouble(f"{error}. The values are kept for the next poll.")
                self._refused = True
            backlog.in_flight = 0
            if self._refused:
                break

    def _unconfirmed(self, count: int, why: str) -> None:
        self._state.backlog.in_flight = 0
        self._trouble(f"{why} Its {count} values may be missing there, and are not sent again.")

    def _trouble(self, text: str) -> None:
        self._outcome.problem_count += 1
        self._say(Line(self._privacy.value(text), "yellow"))
