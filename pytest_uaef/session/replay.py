"""Scoring a stored run's traces again, without the agent."""

from typing import Any, NamedTuple

from pytest_uaef.errors import StoreError
from pytest_uaef.models import AgentTrace, GroundTruth, Model, Run, Trial, to_plain


class Replayed(NamedTuple):
    trial: Trial
    trace: AgentTrace
    truths: list[GroundTruth | None]

    def ground_truth(self, evaluation: int, live: GroundTruth | None) -> GroundTruth | None:
        """The stored ground truth, whose placeholders agree with the stored trace's."""
        stored = self.truths[min(evaluation, len(self.truths) - 1)]
        truth: GroundTruth | None = _with_matchers(stored, live)
        return truth


class Replay:
    def __init__(self, run: Run) -> None:
        self.run = run
        self._trials = {(t.test, t.case_id, t.repeat): t for t in run.trials}

    def has(self, test: str, case_id: str, repeat: int) -> bool:
        return (test, case_id, repeat) in self._trials

    def find(self, test: str, case_id: str, repeat: int) -> Replayed:
        trial = self._trials[test, case_id, repeat]
        results = self.run.results_of(trial)
        if not results:
            raise StoreError(f"{self.run.name} has no trace for {trial.key}: {trial.error}")
        return Replayed(trial, results[0].trace, [result.ground_truth for result in results])


def _with_matchers(stored: Any, live: Any) -> Any:
    """A matcher is stored as its repr. Where the dataset still has that matcher, put it back."""
    if isinstance(stored, Model) and type(stored) is type(live):
        return stored.model_copy(update=_with_matchers(dict(stored), dict(live)))
    if isinstance(stored, dict) and isinstance(live, dict):
        return {key: _with_matchers(item, live.get(key)) for key, item in stored.items()}
    if isinstance(stored, list) and isinstance(live, list | tuple) and len(stored) == len(live):
        return [_with_matchers(*pair) for pair in zip(stored, live, strict=True)]
    return live if not isinstance(stored, Model) and to_plain(live) == stored else stored
