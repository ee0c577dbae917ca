"""The cases that both runs scored, with their trials and the metrics that can be compared."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, Self

from pytest_uaef._util.caching import cached_property
from pytest_uaef.comparison.case_matching import behaves_alike
from pytest_uaef.comparison.pairing import Pairing
from pytest_uaef.comparison.trial_order import tests_with_state
from pytest_uaef.models import CaseKey, MetricInfo, Run, Trial
from pytest_uaef.models.numbers import TOLERANCE, mean_by_name
from pytest_uaef.models.trial import gate_trials


class CaseMetrics(NamedTuple):
    """`changed` names the metrics whose version, options or judge differ between the runs."""

    infos: dict[str, MetricInfo]
    changed: frozenset[str]
    gated: frozenset[str]


@dataclass(frozen=True)
class SharedCase:
    """`before` and `after` hold the scored trials that count in means.

    `extra` holds those that the gate asked for, with any that ended in an error. If its test
    `keeps_state` from trial to trial, it has only the trials that were tests.
    """

    key: CaseKey
    before: list[Trial]
    after: list[Trial]
    extra: list[Trial]
    metrics: CaseMetrics
    runs: tuple[Run, Run]
    keeps_state: bool = False
    is_same_draw: bool = False

    def with_baselines_other_draws(self) -> Self:
        """Give the case as unchanged if it played back the baseline's trials and scored the same.

        One unlucky draw would otherwise look like a fall from the mean of five, in every build.
        """

        def draw(trial: Trial) -> tuple[object, ...]:
            scores = (trial.scores.get(name) for name in sorted(self.scored - self.metrics.changed))
            return trial.repeat, trial.cassette and trial.cassette.digest, str(trial.tools), *scores

        if not all(trial.was_played_back for trial in self.after):
            return self
        played = set(map(draw, self.after))
        if not played <= set(map(draw, self.before)):
            return self
        others = [trial for trial in self.before if draw(trial) not in played]
        return replace(self, after=self.after + others, is_same_draw=True)

    def with_extra(self, trial: Trial) -> Self:
        return replace(self, extra=[*self.extra, trial])

    @cached_property
    def now(self) -> list[Trial]:
        """All scored trials of the current run."""
        return self.after + [trial for trial in self.extra if trial.outcome != "error"]

    @property
    def can_rerun(self) -> bool:
        """Whether the run's session could take extra trials of it, for this baseline."""
        baseline, current = self.runs
        could_ask = current.confirm_cap > 0 and current.baseline_id == baseline.id
        would_tell = not (self.keeps_state or self.is_same_draw)
        return could_ask and would_tell and self.after[0].source in ("agent", "test")

    @cached_property
    def scored(self) -> set[str]:
        """The metrics that both runs scored."""
        old, new = ({n for t in side for n in t.scores} for side in (self.before, self.after))
        return old & new

    @cached_property
    def compared(self) -> list[str]:
        """The metrics that a single case is held to. Time is not: it moves with the machine."""
        hidden = {
            n for t in self.after for n in t.unshown if any(n in b.scores for b in self.before)
        }
        names = ((self.scored | hidden) & self.metrics.gated) - self.metrics.changed
        return sorted(name for name in names if self.metrics.infos[name].budget != "time")

    @cached_property
    def changes(self) -> dict[str, float]:
        """The change in the mean of each compared metric that has one."""
        old, new = (mean_by_name(map(held_scores, side)) for side in (self.before, self.after))
        changes = ((name, new[name] - old[name]) for name in self.compared)
        return {name: change for name, change in changes if abs(change) > TOLERANCE}

    @property
    def is_unchanged(self) -> bool:
        """Whether it has the baseline's scores and, where those may be blind, its tools."""
        old, new = [trial.tools for trial in self.before], self.after[0].tools
        return not self.changes and (new is None or None in old or new in old)

    @cached_property
    def has_risen(self) -> bool:
        return sum(self.changes.values()) > TOLERANCE

    def _signature(self, trial: Trial) -> tuple[object, ...]:
        # A judge may give one trace two scores.
        own = (name for name in self.compared if not self.metrics.infos[name].judged)
        return trial.behaviour_digest or id(trial), *(trial.scores.get(name) for name in own)

    def _distinct(self, trials: Iterable[Trial]) -> list[Trial]:
        firsts: dict[Hashable, Trial] = {}
        for trial in trials:
            firsts.setdefault(self._signature(trial), trial)
        return list(firsts.values())

    @cached_property
    def varies(self) -> bool:
        """Whether two trials of one run differ."""
        return any(len(self._distinct(side)) > 1 for side in (self.before, self.now))

    @cached_property
    def varies_in_score(self) -> bool:
        return any(
            len({self._signature(t)[1:] for t in side}) > 1 for side in (self.before, self.now)
        )

    @cached_property
    def repeats_itself(self) -> bool:
        """Whether two trials of the baseline are the same."""
        return len(self._distinct(self.before)) < len(self.before)

    @cached_property
    def recurs(self) -> bool:
        """Whether some trial has the same replies and calls as one of the baseline."""
        old, new = ({t.behaviour_digest for t in side} - {None} for side in (self.before, self.now))
        baseline, current = self.runs
        return bool(old & new) or behaves_alike(baseline, self.before, current, self.after)

    @cached_property
    def judge_noise(self) -> set[str]:
        """The judged metrics that gave the same replies and calls different scores."""
        seen: dict[tuple[str, str | None], float] = {}
        return {
            name
            for name in self.compared
            if self.metrics.infos[name].judged
            for trial in (*self.before, *self.now)
            if (score := trial.scores.get(name)) is not None
            if seen.setdefault((name, trial.behaviour_digest), score) != score
        }

    @cached_property
    def without_copies(self) -> "SharedCase":
        """The case with each distinct trial once. An agent that we called makes no copies."""
        if self.after[0].source == "agent":
            return self
        before = self._distinct(self.before)
        kept = {id(trial) for trial in self._distinct(self.now)}
        after, extra = ([t for t in side if id(t) in kept] for side in (self.after, self.extra))
        return replace(self, before=before, after=after, extra=extra)


def held_scores(trial: Trial) -> dict[str, float]:
    """Give its scores, with 0 where its trace lacks the data: a bare apology is no pass."""
    return dict.fromkeys(trial.unshown, 0.0) | trial.scores if trial.unshown else trial.scores


def scores_in(trials: Iterable[Trial], name: str) -> list[float]:
    """Give the `held_scores` of one metric, from the trials that have it."""
    return [scores[name] for scores in map(held_scores, trials) if name in scores]


def shared_cases(pairing: Pairing, baseline: Run, current: Run) -> Iterator[SharedCase]:
    @cache
    def metrics_of(old_ids: frozenset[str], new_ids: frozenset[str]) -> CaseMetrics:
        old, new = (
            [item for rules in sorted(ids) for item in run.rules[rules].metrics.items()]
            for run, ids in ((baseline, old_ids), (current, new_ids))
        )
        differing = {(n, i.fingerprint) for n, i in old} ^ {(n, i.fingerprint) for n, i in new}
        changed = {name for name, _ in differing} & dict(old).keys() & dict(new).keys()
        gated = (name for name, info in new if info.gated)
        return CaseMetrics(dict(new), frozenset(changed), frozenset(gated))

    extra, stateful = gate_trials(current.trials), set(tests_with_state(baseline))
    for key in pairing.shared:
        keeps_state = pairing.before[key][0].test in stateful
        before, after = (
            [t for t in side[key] if (t.scores or t.unshown) and not (keeps_state and t.extra)]
            for side in (pairing.before, pairing.after)
        )
        if before and after:
            metrics = metrics_of(*(frozenset(t.rules for t in side) for side in (before, after)))
            own = [] if keeps_state else extra.get(key, [])
            case = SharedCase(key, before, after, own, metrics, (baseline, current), keeps_state)
            yield case.with_baselines_other_draws()
