"""The trials that follow a session's tests: for a new baseline, for the gate, or to replay."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pytest_uaef._util.text import pluralize
from pytest_uaef.models import CaseKey, Failure, Run
from pytest_uaef.models.trial import MOST_ERRORS, Extra, by_case
from pytest_uaef.session.eval_session import EvalSession
from pytest_uaef.settings import Settings


class TrialRequest(NamedTuple):
    key: CaseKey
    repeat: int
    extra: Extra


def may_take_extra_trials(settings: Settings) -> bool:
    return bool(settings.replay) or _tops_up(settings) or _confirms(settings)


def _tops_up(settings: Settings) -> bool:
    return settings.set_baseline and settings.baseline_trials > 1


def _confirms(settings: Settings) -> bool:
    return bool(settings.baseline) and settings.gate == "evidence" and settings.confirm != 0


class ExtraTrials:
    """Plans them in rounds. Add a round's trials to the session before asking for the next.

    `say` is told what is about to be spent. `failure` says why a baseline lacks trials.
    """

    def __init__(
        self, session: EvalSession, replayed: Run | None, say: Callable[[str], None]
    ) -> None:
        self._session, self._settings, self._say = session, session.settings, say
        self._next_repeat: Counter[CaseKey] = Counter()
        self._rounds = self._replay(replayed) if replayed else self._live()
        self.failure: Failure | None = None

    def next_round(self) -> list[TrialRequest]:
        """Give the trials to run next. With none, the run can be finished."""
        return next(self._rounds, [])

    def _replay(self, replayed: Run) -> Iterator[list[TrialRequest]]:
        run, baseline = self._session.run, self._session.baseline
        if baseline and baseline.id == replayed.baseline_id:
            run.confirm_cap = replayed.confirm_cap
        cases = by_case(run.trials)
        yield [
            TrialRequest(trial.key, trial.repeat, trial.extra)
            for trial in replayed.trials
            if trial.extra and trial.extra != "retry"
            if trial.outcome != "error" and trial.key in cases
        ]

    def _live(self) -> Iterator[list[TrialRequest]]:
        for trial in self._session.run.trials:
            self._next_repeat[trial.key] = max(self._next_repeat[trial.key], trial.repeat + 1)
        if _tops_up(self._settings):
            yield from self._for_baseline()
        if _confirms(self._settings) and self._session.baseline and not self.failure:
            yield from self._for_gate(self._session.baseline)

    def _request(self, key: CaseKey, extra: Extra) -> TrialRequest:
        self._next_repeat[key] += 1
        return TrialRequest(key, self._next_repeat[key] - 1, extra)

    def _for_baseline(self) -> Iterator[list[TrialRequest]]:
        for attempt in range(MOST_ERRORS):
            if not (lacking := self._lacking()):
                return
            if attempt == 0:
                self._say(f"taking {pluralize(len(lacking), 'more trial')} for the baseline")
            yield [self._request(key, "baseline") for key in lacking]
        if lacking := self._lacking():
            trials = reversed(self._session.run.trials)
            last = next(t for t in trials if t.key == lacking[0] and t.outcome == "error")
            problem = f"{pluralize(len(lacking), 'trial')}, first {last.key}: {last.error}"
            if not last.lacks_cassette:
                problem += ". If a test cannot run twice, pass --uaef-baseline-trials=1"
            self.failure = Failure(message=f"errors left the baseline without {problem}")

    def _lacking(self) -> list[CaseKey]:
        """Give each case once for every trial that it lacks."""
        return [
            key
            for key, trials in by_case(self._session.run.trials).items()
            if any(trial.scores and trial.source != "recording" for trial in trials)
            for _ in range(self._settings.baseline_trials - len(trials))
        ]

    def _for_gate(self, baseline: Run) -> Iterator[list[TrialRequest]]:
        from pytest_uaef.comparison.planner import GatePlanner  # It needs numpy, a slow import.

        session, redact = self._session, self._session.redactor.run
        planner = GatePlanner(redact(baseline), redact(session.run_so_far()), self._settings)
        session.run.confirm_cap, trials = planner.cap, session.run.trials
        if wanted := planner.next_round():
            self._say(f"checking {pluralize(len(wanted), 'case')}, in at most {planner.cap} trials")
        while wanted:
            seen = len(trials)
            yield [self._request(key, extra) for key, extra in wanted.items()]
            for trial in trials[seen:]:
                planner.add(trial)
            wanted = planner.next_round()
